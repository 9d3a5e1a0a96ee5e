//! The built-in sandboxes, on real processes.
#![cfg(test)]

#[cfg(target_os = "linux")]
mod bubblewrap;
mod conformance;
#[cfg(target_os = "linux")]
mod owner;
mod rig;
mod toolchains;
mod unconfined;
