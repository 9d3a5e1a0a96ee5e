//! Stand-ins for tests that need no account.
//!
//! [`ScriptedModel`] is a model API on loopback, so that the real agents run and do what a
//! [`Script`] says. [`ScriptedAgent`] is a whole provider that runs shell scripts, and can crash or
//! stall on request.
//!
//! ```
//! use sybra_providers::testing::{Script, ScriptedModel, Turn};
//!
//! # #[tokio::main] async fn main() -> sybra_core::Result<()> {
//! let script = Script::new([Turn::shell("cargo test"), Turn::text("All green.")])
//!     .on("add a note", [Turn::write("NOTES.md", "hello\n")]);
//! let model = ScriptedModel::start(script).await?;
//! let env: sybra_core::HostEnv = model.env().into_iter().collect();
//! assert_eq!(env.get("ANTHROPIC_BASE_URL"), Some(model.url()));
//! # Ok(()) }
//! ```

mod agent;
mod messages;
mod model;
mod responses;
mod script;
mod shell;

pub use agent::ScriptedAgent;
pub use model::{ModelRequest, ScriptedModel};
pub use script::{Hold, Script, Turn};
