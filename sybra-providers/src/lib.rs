//! The agents that Sybra can run: [`Claude`] and [`Codex`].
//!
//! Each is a [`Provider`](sybra_core::backend::Provider). It finds the user's own install, starts it
//! in the jail with settings that the agent cannot change, and turns its protocol into Sybra's
//! events and requests. It also tells the gateway how to reach its model and count the cost.
//! `sybra::builder` registers both.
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
//! Both are tested as the real programs, against the scripted model of the feature `testing`.
//! Neither has been run against a vendor's real API.

#![warn(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

mod api;
mod bundle;
mod claude;
mod install;
mod stream;
#[cfg(feature = "testing")]
pub mod testing;

pub use claude::Claude;

/// The name of the MCP server under which an agent sees the host tools.
const TOOL_SERVER: &str = "sybra";
