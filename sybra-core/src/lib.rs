//! The engine of Sybra: sessions, workspaces, the gateway, review and the traits that backends
//! implement.
//!
//! Most programs depend on the `sybra` crate, which re-exports all of this and wires in the
//! built-in agents and sandboxes. Depend on `sybra-core` alone to write a [`backend`].

#![warn(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

#[cfg(windows)]
compile_error!("Sybra does not run on native Windows: build and run it in WSL2 (`wsl --install`)");

mod api;
pub mod backend;
mod decide;
mod gateway;
mod git;
mod model;
mod process;
mod review;
mod run;
mod session;
mod store;
mod workspace;

pub use api::*;
pub use gateway::McpServer;
pub use model::*;
pub use process::{Piped, Pty, Tmux};
pub use review::{AgentReviewer, Checks};
pub use store::AuditQuery;
