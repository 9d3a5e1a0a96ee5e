//! What every handle of one `Sybra` shares.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use super::Plugins;
use crate::backend::{Mount, Sandbox};
use crate::decide::approvals::Policy;
use crate::decide::risk::Scope;
use crate::gateway::{Address, Network};
use crate::model::{Context, Error, ErrorKind, HostEnv, Result, SessionId, Settings, Status};
use crate::run::{Grounds, JailPlan, Remote, TerminalWatch};
use crate::store::{RunOptions, SessionPaths, SessionRecord, Store, create_private_dir};
use crate::workspace::{Cargo, Workspace};

pub(crate) struct Engine {
    pub store: Store,
    pub env: HostEnv,
    pub settings: Settings,
    pub plugins: Plugins,
    /// Every owner in this process, and every step that must not be cut short.
    pub tasks: TaskTracker,
    /// Set to the grace period when the process is shutting down.
    pub shutdown: watch::Sender<Option<Duration>>,
    network: Arc<Network>,
    terminals: Mutex<HashMap<SessionId, TerminalWatch>>,
}

impl Engine {
    pub fn new(store: Store, env: HostEnv, settings: Settings, plugins: Plugins) -> Arc<Self> {
        let tasks = TaskTracker::new();
        // A closed tracker still takes tasks; closing only lets it be waited for.
        tasks.close();
        Arc::new(Self {
            network: Arc::new(Network::new(&env)),
            store,
            env,
            settings,
            plugins,
            tasks,
            shutdown: watch::Sender::new(None),
            terminals: Mutex::default(),
        })
    }

    /// Runs a step to its end, even if the caller stops waiting for it.
    pub async fn complete<T: Send + 'static>(
        &self,
        step: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let step = self.tasks.spawn(tracing::Instrument::in_current_span(step));
        step.await.or_fail(ErrorKind::Io, "finish a background step")?
    }

    pub fn paths(&self, id: &SessionId) -> SessionPaths {
        self.store.paths().session(id)
    }

    pub fn sandbox(&self, record: &SessionRecord) -> Result<Arc<dyn Sandbox>> {
        self.plugins.sandboxes.get(&record.sandbox)
    }

    /// The session's workspace. It is an error if it has none.
    pub fn workspace(&self, record: &SessionRecord) -> Result<Workspace> {
        self.workspace_if_any(record)?.ok_or_else(|| {
            Error::new(ErrorKind::WrongState, format!("session {} has no repository", record.id))
                .with_hint("only a session that was started in a repository has files to work on")
        })
    }

    pub fn workspace_if_any(&self, record: &SessionRecord) -> Result<Option<Workspace>> {
        record.workspace.as_ref().map(|_| self.new_workspace(record)).transpose()
    }

    pub(super) fn new_workspace(&self, record: &SessionRecord) -> Result<Workspace> {
        let (store, env) = (self.store.clone(), self.env.clone());
        Ok(Workspace::new(store, env, self.sandbox(record)?, record.id.clone()))
    }

    /// Makes the session's tree ready to work in, and gathers what its jail is made from.
    pub(super) async fn site(&self, record: &SessionRecord) -> Result<JailPlan> {
        refuse_removed(record)?;
        let (sandbox, paths) = (self.sandbox(record)?, self.paths(&record.id));
        let tree_mounts = match self.workspace_if_any(record)? {
            Some(workspace) => {
                let mounts = workspace.enter().await?;
                self.set_up_again(record, &workspace).await.map(|()| mounts)?
            }
            None => create_private_dir(&paths.tree()).map(|()| vec![Mount::write(paths.tree())])?,
        };
        let remote = self.remote(record, &*sandbox)?;
        Ok(JailPlan {
            remote,
            session: record.id.clone(),
            address: Address::new(sandbox.capabilities().private_loopback)?,
            sandbox,
            paths,
            tree_mounts,
            repo: record.workspace.as_ref().map(|it| it.repo.clone()).or(record.copy_of.clone()),
            config: record.config.clone(),
            host_env: self.env.clone(),
            limits: self.settings.limits,
            network: self.network.clone(),
        })
    }

    /// What comes back from the session's jails, if they have only copies of its files.
    fn remote(&self, record: &SessionRecord, sandbox: &dyn Sandbox) -> Result<Option<Remote>> {
        if !sandbox.capabilities().copies_files {
            return Ok(None);
        }
        let companion = sandbox.companion().ok_or_else(|| {
            let message =
                format!("the sandbox `{}` copies files and has no companion", sandbox.name());
            Error::new(ErrorKind::Unsupported, message)
        })?;
        let (paths, workspace) = (self.paths(&record.id), self.workspace_if_any(record)?);
        let folders =
            Vec::from_iter((workspace.is_none() && !record.scratch).then(|| paths.tree()));
        let cargo = Cargo { companion, paths, workspace, folders };
        Ok(Some(Remote { cargo, store: self.store.clone() }))
    }

    /// What the requests of a jail at `site` are decided by, so far with nobody to ask.
    pub(super) fn grounds(
        &self,
        record: &SessionRecord,
        site: &JailPlan,
        options: &RunOptions,
    ) -> Result<Grounds> {
        let rules = |texts: &[String]| texts.iter().map(|text| text.parse()).collect::<Result<_>>();
        let protected = record.workspace.iter().flat_map(|workspace| workspace.protected.clone());
        let policy = Policy {
            ask: options.ask,
            allow: rules(&options.allow)?,
            require: rules(&options.require)?,
            hosts: [&options.hosts[..], &record.config.hosts, &self.settings.hosts].concat(),
            unattended: options.unattended,
            scope: Scope {
                tree: site.paths.tree(),
                scratch: vec![site.tmp()],
                protected_branches: protected.collect(),
                settings: self.plugins.settings_names(),
            },
        };
        Ok(Grounds {
            store: self.store.clone(),
            session: record.id.clone(),
            repo: site.repo.clone(),
            policy,
            approver: self.plugins.approver.clone(),
            remembered: Default::default(),
            link: None,
        })
    }

    /// The terminals of the interactive runs that this process owns.
    pub fn terminals(&self) -> MutexGuard<'_, HashMap<SessionId, TerminalWatch>> {
        self.terminals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn refuse_removed(record: &SessionRecord) -> Result<()> {
    if record.status != Status::Removed {
        return Ok(());
    }
    Err(Error::new(ErrorKind::WrongState, format!("session {} has been removed", record.id))
        .with_hint(format!("run `sybra restore {}` to bring it back", record.id)))
}
