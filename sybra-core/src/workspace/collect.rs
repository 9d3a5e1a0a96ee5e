//! Collecting garbage in the stores, and in the repositories that they serve.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Workspace;
use super::folders::{self, children, exists};
use super::layout::Layout;
use super::link::{Entry, read_path};
use super::source::read_boundary;
use super::stores::Stores;
use crate::backend::Access;
use crate::git::Git;
use crate::model::{HostEnv, Result, SessionId};
use crate::store::{FileLock, Paths, Selection, Store, blocking};

/// How many packs a store may have before they are joined.
const MAX_PACKS: usize = 20;

/// After this long, nobody is still writing a temporary file.
const STALE: Duration = Duration::from_secs(24 * 60 * 60);

impl Workspace {
    /// The sessions whose folders hold no work of any kind, and that nobody is creating.
    pub fn bare_folders(paths: &Paths) -> Vec<SessionId> {
        let found = children(&paths.sessions());
        let ids = found.iter().filter_map(|dir| dir.file_name()?.to_str()?.parse().ok());
        ids.filter(|id| {
            let layout = Layout::new(paths.session(id), Default::default());
            let creator = layout.paths.creator_lock();
            let places = [layout.tree(), layout.kept(), layout.private(Access::Read).host];
            exists(&creator) && !FileLock::is_held(&creator) && !places.iter().any(|it| exists(it))
        })
        .collect()
    }
}

impl Stores {
    /// The stores of every repository.
    pub fn all(paths: &Paths) -> Vec<Self> {
        let found = children(&paths.repos()).into_iter().map(Self);
        found.filter(|stores| exists(&stores.origin_file())).collect()
    }

    /// The entries among the repository's worktrees that lead to a session which is not `known` and
    /// has no tree.
    pub fn orphan_entries(
        &self,
        paths: &Paths,
        known: impl Fn(&SessionId) -> bool,
    ) -> Vec<PathBuf> {
        let Some(git_dir) = read_path(&self.origin_file()) else { return Vec::new() };
        let is_orphan = |dir: &PathBuf| {
            let id =
                dir.file_name().and_then(|it| it.to_str()?.strip_prefix("sybra-")?.parse().ok());
            id.is_some_and(|id| {
                !known(&id)
                    && !exists(&paths.session(&id).tree())
                    && Entry::new(paths, &git_dir, &id).is_linked()
            })
        };
        children(&git_dir.join("worktrees")).into_iter().filter(is_orphan).collect()
    }

    /// Moves the stores to the trash if no session uses them, and says whether it did.
    pub async fn trash_if_unused(&self, store: &Store) -> Result<bool> {
        if !children(&self.work().join("refs/sessions")).is_empty() {
            return Ok(false);
        }
        // A session that is being created is on record before it takes this lock.
        let _lock = self.lock().await?;
        let mut sessions = store.sessions(Selection::Unready).await?;
        sessions.extend(store.sessions(Selection::Ready).await?);
        if sessions.iter().flat_map(|it| &it.workspace).any(|it| it.stores == self.dir()) {
            return Ok(false);
        }
        folders::trash(store.paths(), self.dir()).map(|()| true)
    }

    /// Deletes the objects that no session has pinned.
    pub async fn prune(&self, env: &HostEnv) -> Result<()> {
        let (git, _lock) = (self.work_git(env)?, self.lock().await?);
        git.call("repack")
            .args(["-a", "-d", "-l", "-n", "-q", "--no-write-bitmap-index"])
            .run()
            .await?;
        // A recent loose object can belong to a merge that is under way.
        let pruned = git.call("prune").arg("--expire=1.hour.ago").run().await;
        // Git has dropped the boundaries that only the base store's refs lead to.
        self.set_boundary(&read_boundary(&self.base())).and(pruned.map(drop))
    }

    /// Joins a store's packs once they are many, and deletes what a crash left half written.
    pub async fn tidy(&self, env: &HostEnv) -> Result<()> {
        let packs = |store: PathBuf| children(&store.join("objects/pack"));
        let is_draft = |file: &PathBuf| {
            file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"tmp_"))
        };
        let mut drafts = children(&self.dir().join("incoming"));
        drafts.extend(packs(self.base()).into_iter().filter(is_draft));
        blocking(move || {
            drafts.iter().filter(|it| is_stale(it)).try_for_each(|it| folders::delete(it))
        })
        .await?;

        for store in [self.base(), self.work()] {
            if packs(store.clone()).len() > 2 * MAX_PACKS {
                let git = Git::new(env, &store)?.without_user_settings();
                let _lock = self.lock().await?;
                let join = git.call("repack").args(["--geometric=2", "-d", "-l", "-n", "-q"]);
                join.arg("--no-write-bitmap-index").run().await?;
            }
        }
        Ok(())
    }
}

fn is_stale(path: &Path) -> bool {
    let age = || path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age > STALE)
}
