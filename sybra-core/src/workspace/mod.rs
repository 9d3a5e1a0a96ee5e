//! A session's worktree: creating it, taking snapshots of it, and putting it back or away.
//!
//! Three git directories look at one tree:
//!
//! - The user's is a linked worktree of their repository ([`link`]).
//! - The agent's is private, and borrows history from the base store ([`stores`]).
//! - The shadow, which the agent never sees, is what snapshots are made with ([`capture`]).
//!
//! The host fills a tree while it is new ([`checkout`]). From then on, only the scripts that
//! [`confined`] runs in a jail touch the tree, the agent's git directory or the shadow, and all
//! that comes out is a pack, which is verified. The host only looks at times ([`scan`]), to save a
//! snapshot that would [`repeat`] the last.

mod base;
mod branch;
mod caches;
mod capture;
mod checkout;
mod collect;
mod confined;
mod copy;
mod create;
mod enter;
mod filters;
pub(crate) mod folders;
mod history;
mod layout;
mod lfs;
mod link;
mod moved;
mod origin;
mod reclaim;
mod refs;
mod relocate;
mod remote;
mod removal;
mod repeat;
mod rewind;
mod scan;
mod settings;
mod source;
mod spare;
mod stale;
mod stores;
mod submodules;
mod unlanded;

use std::path::Path;
use std::sync::Arc;

pub(crate) use caches::Caches;
pub(crate) use origin::{Origin, Start};
pub(crate) use remote::{Cargo, Ferry, Trip};
pub(crate) use removal::{Departure, Ground};
pub(crate) use settings::CONFIG_FOLDERS;
pub(crate) use spare::Spares;
pub(crate) use stores::Stores;

use self::layout::Layout;
use crate::backend::{RepoFile, Sandbox};
use crate::git::{Git, Objects};
use crate::model::{Error, ErrorKind, HostEnv, Result, SessionId};
pub(crate) use crate::store::Snapshot;
use crate::store::{FileLock, RepoConfig, SessionRecord, Store, WorkspaceRecord};

/// The workspace of one session. Any number of these, in any processes, can be in use at once.
#[derive(Clone)]
pub(crate) struct Workspace {
    store: Store,
    env: HostEnv,
    sandbox: Arc<dyn Sandbox>,
    id: SessionId,
}

impl Workspace {
    pub fn new(store: Store, env: HostEnv, sandbox: Arc<dyn Sandbox>, id: SessionId) -> Self {
        Self { store, env, sandbox, id }
    }

    /// The `wanted` files of the pinned base.
    pub async fn files(&self, wanted: fn(&Path) -> bool) -> Result<Vec<RepoFile>> {
        let Site { record, stores, .. } = self.site().await?;
        Objects::with(stores.work(), move |objects| objects.files(&record.base, wanted)).await
    }

    /// The workspace as it is recorded now, to look at.
    async fn site(&self) -> Result<Site<'_>> {
        let SessionRecord { workspace, config, .. } = self.store.session(&self.id).await?;
        let record = workspace.ok_or_else(|| {
            Error::new(ErrorKind::WrongState, format!("session {} has no workspace", self.id))
                .with_hint("start a session in a repository")
        })?;
        Ok(Site::new(self, record, config))
    }

    /// The same under the workspace's lock, to change.
    async fn lock(&self) -> Result<Site<'_>> {
        let lock = self.layout().lock().await?;
        Ok(Site { _lock: Some(lock), ..self.site().await? })
    }

    fn layout(&self) -> Layout {
        Layout::new(self.store.paths().session(&self.id), self.keeper().capabilities())
    }

    /// The sandbox whose jails work on the files that are on the host.
    fn keeper(&self) -> Arc<dyn Sandbox> {
        self.sandbox.companion().unwrap_or_else(|| self.sandbox.clone())
    }
}

/// A workspace together with its record, for the length of one operation.
struct Site<'a> {
    workspace: &'a Workspace,
    layout: Layout,
    stores: Stores,
    config: RepoConfig,
    record: WorkspaceRecord,
    saved: Option<WorkspaceRecord>,
    _lock: Option<FileLock>,
}

impl<'a> Site<'a> {
    fn new(workspace: &'a Workspace, record: WorkspaceRecord, config: RepoConfig) -> Self {
        let (layout, stores) = (workspace.layout(), Stores::of(&record));
        Self { workspace, layout, stores, config, saved: Some(record.clone()), record, _lock: None }
    }

    /// Stores the record, if it has changed.
    async fn save(&mut self) -> Result<()> {
        if self.saved.as_ref() != Some(&self.record) {
            let record = Some(self.record.clone());
            let write = |session: &mut SessionRecord| {
                session.workspace = record;
                Ok(())
            };
            self.workspace.store.update(self.id(), write).await?;
            self.saved = Some(self.record.clone());
        }
        Ok(())
    }

    fn id(&self) -> &'a SessionId {
        &self.workspace.id
    }

    fn env(&self) -> &'a HostEnv {
        &self.workspace.env
    }

    /// Whether the user's repository is still where it was.
    fn has_repo(&self) -> bool {
        self.record.git_dir.join("HEAD").exists()
    }

    /// Git for the user's repository.
    fn repo_git(&self) -> Result<Git> {
        Git::new(self.env(), &self.record.git_dir)
    }

    /// The same, able to read snapshots too. Only for commands that write nothing.
    fn reading_git(&self) -> Result<Git> {
        Ok(self.repo_git()?.borrowing([self.stores.work()]))
    }
}
