//! The built-in sandboxes, on real processes.
#![cfg(test)]

#[cfg(target_os = "linux")]
mod bubblewrap;
mod conformance;
#[cfg(target_os = "linux")]
mod owner;
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "some tests are for Linux"))]
mod rig;
mod toolchains;
mod unconfined;
