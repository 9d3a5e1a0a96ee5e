//! The sandboxes that Sybra's agents run in.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod doors;
mod environment;
mod failure;
mod host;
mod mounts;
mod probe;
mod processes;
mod tether;

use std::sync::Arc;

#[cfg(target_os = "linux")]
pub use bubblewrap::Bubblewrap;
use sybra_core::HostEnv;
use sybra_core::backend::Sandbox;

/// The sandbox of this platform: bubblewrap on Linux and Seatbelt on macOS.
pub fn native(env: &HostEnv) -> Arc<dyn Sandbox> {
    Arc::new(Bubblewrap::new(env))
}
