//! The traits that Sybra is extended through, and the types that they exchange.
//!
//! | Trait | Answers |
//! |---|---|
//! | [`Provider`] | how to drive an agent |
//! | [`Sandbox`] | what a process may touch |
//! | [`Runner`] | what hosts a process |
//! | [`Reviewer`] | whether a change is good |
//! | [`Approver`] | whether a request needs a person |
//! | [`HostTool`] | what an agent can have done outside its sandbox |
//! | [`Credentials`] | where keys come from |
//!
//! All are object-safe and use [`async_trait`](macro@async_trait). Those with a name are registered
//! on the builder and recorded in a session by that name.
//!
//! ```
//! use sybra_core::backend::{ReviewContext, Reviewer, async_trait};
//! use sybra_core::{Builder, HostEnv, Result, Verdict};
//!
//! struct SmallChanges;
//!
//! #[async_trait]
//! impl Reviewer for SmallChanges {
//!     fn name(&self) -> &str {
//!         "small"
//!     }
//!
//!     async fn review(&self, cx: &dyn ReviewContext) -> Result<Verdict> {
//!         Ok(match cx.files().iter().map(|file| file.added).sum() {
//!             0..=400_u32 => Verdict::pass("it is small"),
//!             lines => Verdict::fail(format!("{lines} new lines are too many: split the work")),
//!         })
//!     }
//! }
//!
//! let builder = Builder::new("state", HostEnv::capture()).reviewer(SmallChanges);
//! ```

mod approver;
mod command;
mod credentials;
mod host_tool;
mod process;
mod provider;
mod reviewer;
mod route;
mod runner;
mod sandbox;

pub use approver::{Advice, Approver};
pub use async_trait::async_trait;
pub use command::Command;
pub use credentials::Credentials;
pub use host_tool::{HostTool, HostToolCall};
pub use process::{Connection, Output, Process, Reader, Writer};
pub use provider::{
    AgentLaunch, Hook, HookReply, Input, Install, Message, Outcome, Provider, ProviderCapabilities,
    RepoFile, RunContext, RunSpec, Transcript,
};
pub use reviewer::{Consultation, ReviewContext, Reviewer};
pub use route::{Billing, Meter, ModelCall, ModelRoute, Reading};
pub use runner::{Launch, Runner, RunnerCapabilities, Stdio, Terminal, TerminalSize};
pub use sandbox::{Access, Confined, Jail, JailSpec, Mount, Sandbox, SandboxCapabilities, Signal};

pub(crate) use self::sealed::Sealed;

mod sealed {
    /// Keeps other crates from implementing a trait, so that it can gain methods.
    pub trait Sealed {}
}
