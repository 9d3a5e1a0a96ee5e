//! The agents that Sybra can run: [`Claude`], [`Codex`] and, with the feature `acp`, any that speaks
//! the Agent Client Protocol.
//!
//! Each is a [`Provider`](sybra_core::backend::Provider). It finds the user's own install, starts it
//! in the jail with settings that the agent cannot change, and turns its protocol into Sybra's
//! events and requests. It also tells the gateway how to reach its model and count the cost.
//! `sybra::builder` registers the first two.
//!
//! ```
//! use sybra_core::backend::Provider;
//! use sybra_providers::Claude;
//!
//! let claude = Claude::new();
//! assert!(claude.capabilities().asks_before_tools);
//! assert!(claude.prices().get("claude-opus-5-6").is_some());
//! ```
//!
//! All are tested as the real programs, against the scripted model of the feature `testing`.
//! None has been run against a vendor's real API.

#![warn(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

#[cfg(feature = "acp")]
mod acp;
mod api;
mod bundle;
mod claude;
mod codex;
mod install;
mod stream;
#[cfg(feature = "testing")]
pub mod testing;

use sybra_core::backend::ProviderCapabilities;

#[cfg(feature = "acp")]
pub use acp::{Acp, ModelApi};
pub use claude::Claude;
pub use codex::Codex;

/// The name of the MCP server under which an agent sees the host tools.
const TOOL_SERVER: &str = "sybra";

/// What Claude Code and Codex can do.
fn capabilities() -> ProviderCapabilities {
    let mut can = ProviderCapabilities::default();
    (can.asks_before_tools, can.metered, can.resumes) = (true, true, true);
    (can.plans, can.effort, can.interactive) = (true, true, true);
    can
}

/// Property tests take the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases: 128,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..Config::default()
    }
}
