//! The engine of Sybra: sessions, workspaces, the gateway, review and the traits that backends
//! implement.
//!
//! Most programs depend on the `sybra` crate, which re-exports all of this and wires in the
//! built-in agents and sandboxes. Depend on `sybra-core` alone to write a [`backend`], or to
//! watch and answer sessions that other processes run, which needs none:
//!
//! ```
//! use sybra_core::{Answer, Builder, HostEnv, Risk};
//!
//! # #[tokio::main]
//! # async fn main() -> sybra_core::Result<()> {
//! # let state_dir = tempfile::tempdir()?;
//! let sybra = Builder::new(state_dir.path(), HostEnv::capture()).open().await?;
//! for session in sybra.list().await? {
//!     println!("{} is {} and has cost {}", session.id, session.status, session.usage.cost);
//! }
//! for request in sybra.inbox().await? {
//!     if request.risk == Risk::Red {
//!         sybra.answer(&request.id, Answer::reject("not at night")).await?;
//!     }
//! }
//! # Ok(()) }
//! ```
//!
//! A [`Builder`] opens a [`Sybra`], which is one state folder. That starts and finds each
//! [`Session`], which gives its [`Events`] and a [`Review`] of its work.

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
