//! Putting a [`Sybra`] together.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;

use super::Sybra;
use crate::backend::{Approver, Credentials, HostTool, Provider, Reviewer, Runner, Sandbox};
use crate::model::{HostEnv, Result, Settings};
use crate::process::{Piped, Pty, Tmux};
use crate::review::{AgentReviewer, Checks};
use crate::session::{Engine, Plugins};
use crate::store::Store;
use crate::workspace::Workspace;

/// Gathers the backends and settings of a [`Sybra`].
///
/// A backend replaces any that was registered under the same name. Unless the settings name others,
/// the first provider and the first sandbox are the defaults.
#[must_use]
pub struct Builder {
    state_dir: PathBuf,
    env: HostEnv,
    settings: Settings,
    plugins: Plugins,
}

impl Builder {
    /// A builder with the built-in runners and reviewers, and no provider or sandbox. That is enough
    /// to read sessions. `sybra::builder` adds the built-in providers and sandboxes.
    ///
    /// `state_dir` is created if need be, and any number of processes can share it.
    pub fn new(state_dir: impl Into<PathBuf>, env: HostEnv) -> Self {
        let (settings, plugins) = (Settings::default(), Plugins::new());
        let tmux = Tmux::new(&env);
        Self { state_dir: state_dir.into(), env, settings, plugins }
            .runner(Piped)
            .runner(Pty)
            .runner(tmux)
            .reviewer(Checks::default())
            .reviewer(AgentReviewer::default())
    }

    /// Replaces the settings. The default is [`Settings::default`].
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Registers an agent.
    pub fn provider(mut self, provider: impl Provider) -> Self {
        self.plugins.providers.add(provider.name().to_owned(), Arc::new(provider));
        self
    }

    /// Registers a sandbox.
    pub fn sandbox(mut self, sandbox: impl Sandbox) -> Self {
        self.plugins.sandboxes.add(sandbox.name().to_owned(), Arc::new(sandbox));
        self
    }

    /// Registers a runner.
    pub fn runner(mut self, runner: impl Runner) -> Self {
        self.plugins.runners.add(runner.name().to_owned(), Arc::new(runner));
        self
    }

    /// Registers a reviewer. [`Settings::reviewers`] says which ones judge a revision.
    pub fn reviewer(mut self, reviewer: impl Reviewer) -> Self {
        self.plugins.reviewers.add(reviewer.name().to_owned(), Arc::new(reviewer));
        self
    }

    /// Registers a function that agents can have run outside their sandbox. By default every run
    /// is offered it, unless the run [names its tools](super::SessionBuilder::host_tools).
    pub fn host_tool(mut self, tool: impl HostTool) -> Self {
        self.plugins.tools.add(tool.name().to_owned(), Arc::new(tool));
        self
    }

    /// Sets the policy that sees each request before a person does. The default is none.
    pub fn approver(mut self, approver: impl Approver) -> Self {
        self.plugins.approver = Some(Arc::new(approver));
        self
    }

    /// Adds a source of keys. Sources are asked in order, after the host's environment.
    pub fn credentials(mut self, source: impl Credentials + 'static) -> Self {
        self.plugins.credentials.push(Arc::new(source));
        self
    }

    /// Opens the state folder. It starts no agent and resumes none, but it finishes or undoes any
    /// merge whose process died.
    pub async fn open(self) -> Result<Sybra> {
        let store = Store::open(self.state_dir, &self.env).await?;
        Workspace::follow_state(&store).await?;
        let engine = Engine::new(store, self.env, self.settings, self.plugins);
        engine.complete(super::land::recover(engine.clone()).map(Ok)).await?;
        Ok(Sybra { engine })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("state_dir", &self.state_dir)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
