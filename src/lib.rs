//! Runs coding agents in sandboxed git worktrees, from the prompt to the merge.
//!
//! The agent has no network and holds no key. Its tool calls wait for approval, its spending is
//! capped, and only the revision that was reviewed can land.
//!
//! ```no_run
//! use sybra::{Ask, HostEnv, Merge, Usd};
//!
//! # async fn example() -> sybra::Result<()> {
//! let sybra = sybra::builder("/var/lib/my-tool", HostEnv::capture()).open().await?;
//! let task = sybra.session(".", "Fix the flaky login test");
//! let session = task.ask(Ask::Never).max_cost(Usd::cents(200)).start().await?;
//! session.settled().await?.into_result()?;
//! let approved = session.review().await?.judge().await?;
//! session.merge(&approved, Merge::squash()).await?;
//! session.remove().await?;
//! # Ok(()) }
//! ```
//!
//! # The main types
//!
//! - [`Sybra`] is one state folder. Any number of processes can open it, and there is no daemon: the
//!   process that starts a run owns it, and the others can follow, answer or stop it.
//! - A [`Session`] is a branch, a worktree and the runs of agents in it. [`SessionBuilder`] chooses
//!   the agent, [what it must ask](Ask) and [what it may spend](Caps).
//! - [`Session::events`] is one typed stream of [`Event`]s, the same for every agent.
//! - A call that needs a person is a [`Request`] in [`Sybra::inbox`], until it gets an [`Answer`].
//!   An [`Approver`](backend::Approver) can decide in code instead.
//! - A [`Review`] shows one revision. Approving it gives an [`Approved`], which is the only input to
//!   [`Session::merge`] and [`Session::push`].
//! - An [`Error`] has a [kind](ErrorKind) to branch on, a line of cause and a hint.
//!
//! Agents, sandboxes, runners and reviewers are traits, in [`backend`].
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `acp` | a provider for any agent that speaks the Agent Client Protocol |
//! | `automation` | tasks, workflows, loops and an orchestrator |
//! | `kubernetes` | the Kubernetes sandbox |
//! | `schema` | `schemars::JsonSchema` for the types that are serialised |
//! | `testing` | a scratch machine, a scripted model and the conformance suites, for tests that need no account |

#![warn(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

#[cfg(feature = "automation")]
pub mod automation;
#[cfg(feature = "testing")]
pub mod testing;

use std::path::PathBuf;

pub use sybra_core::*;

/// The built-in agents.
pub mod providers {
    #[cfg(feature = "acp")]
    pub use sybra_providers::{Acp, ModelApi};
    pub use sybra_providers::{Claude, Codex};
}

/// The built-in sandboxes. [`builder`] registers them all, and a session chooses one by name.
///
/// To set one up, register it again:
///
/// ```
/// use sybra::HostEnv;
/// use sybra::sandboxes::Container;
///
/// let env = HostEnv::capture();
/// let container = Container::new(&env).image("localhost/agents");
/// let builder = sybra::builder("state", env).sandbox(container);
/// ```
///
/// The crate [`sybra_sandbox`] says what each confines, and how to use one without an agent.
pub mod sandboxes {
    pub use sybra_sandbox::*;
}

/// A [`Builder`] with the built-in providers and sandboxes, keeping its state in `state_dir`.
///
/// The default provider is Claude Code, and the default sandbox is the platform's own.
pub fn builder(state_dir: impl Into<PathBuf>, env: HostEnv) -> Builder {
    let builder = Builder::new(state_dir, env.clone());
    let builder = builder.provider(providers::Claude::new()).provider(providers::Codex::new());
    let builder = builder.sandbox(sandboxes::native(&env)).sandbox(sandboxes::Container::new(&env));
    #[cfg(feature = "kubernetes")]
    let builder = builder.sandbox(sandboxes::Kubernetes::new(&env));
    builder.sandbox(sandboxes::Unconfined::new(&env))
}

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;

    #[doc = include_str!("../docs/agents.md")]
    struct Agents;

    #[doc = include_str!("../docs/extending.md")]
    struct Extending;

    #[doc = include_str!("../docs/embedding.md")]
    struct Embedding;

    #[doc = include_str!("../docs/interactive.md")]
    struct Interactive;

    #[doc = include_str!("../docs/review.md")]
    struct Review;

    #[doc = include_str!("../docs/workspaces.md")]
    struct Workspaces;
}
