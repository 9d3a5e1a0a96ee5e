//! Runs coding agents in sandboxed git worktrees, from the prompt to the merge.
//!
//! A [`Session`] is a branch, a worktree and the agent that works there. The agent has no network
//! and holds no key; its tool calls wait for approval, its spending is capped, and only the revision
//! that was reviewed can land.
//!
//! ```no_run
//! use sybra::{HostEnv, Usd};
//!
//! # async fn example() -> sybra::Result<()> {
//! let sybra = sybra::builder("/var/lib/my-tool", HostEnv::capture()).open().await?;
//! let session = sybra.session(".", "Fix the flaky login test").max_cost(Usd::cents(200)).start().await?;
//! session.settled().await?.into_result()?;
//! # Ok(()) }
//! ```

#![warn(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

#[cfg(feature = "automation")]
pub mod automation;
#[cfg(feature = "testing")]
pub mod testing;

use std::path::PathBuf;

pub use sybra_core::*;

/// The built-in agents.
pub mod providers {
    pub use sybra_providers::Claude;
}

/// The built-in sandboxes.
pub mod sandboxes {
    pub use sybra_sandbox::*;
}

/// A [`Builder`] with the built-in providers and sandboxes, keeping its state in `state_dir`.
///
/// The default provider is Claude Code, and the default sandbox is the platform's own.
pub fn builder(state_dir: impl Into<PathBuf>, env: HostEnv) -> Builder {
    let builder = Builder::new(state_dir, env.clone()).provider(providers::Claude::new());
    #[cfg(target_os = "linux")]
    let native = sandboxes::Bubblewrap::new(&env);
    #[cfg(not(target_os = "linux"))]
    let native = sandboxes::Seatbelt::new(&env);
    builder.sandbox(native).sandbox(sandboxes::Unconfined::new(&env))
}
