//! Getting a workspace ready for a jail: finding damage, and bringing back a tree that is away.

use super::capture::Look;
use super::checkout::Destination;
use super::folders::{self, exists};
use super::rewind::Move;
use super::source::Source;
use super::{Site, Workspace};
use crate::backend::{Access, Mount};
use crate::model::{Error, ErrorKind, Result, Status};
use crate::process::Cell;
use crate::store::create_private_dir;

impl Workspace {
    /// Readies the tree for a jail that works in it, and returns what that jail must mount. It
    /// starts no process unless the tree is away, the user has moved a branch or git was killed.
    pub async fn enter(&self) -> Result<Vec<Mount>> {
        let mut site = self.site().await?;
        if !site.is_ready().await? {
            site = self.lock().await?;
            if self.store.session(&self.id).await?.status == Status::Removed {
                let message = format!("session {} has been removed", self.id);
                return Err(Error::new(ErrorKind::WrongState, message)
                    .with_hint(format!("run `sybra restore {}` to bring it back", self.id)));
            }
            site.bring_back().await?;
            site.verify().await?;
            site.free_stale_locks().await?;
            if let Err(error) = site.offer_target().await {
                tracing::warn!(session = %self.id, %error, "the agent's target branch is behind");
            }
            if site.unnoticed_tip().await?.is_some() {
                site.refresh(Look::Files).await?;
            }
        }
        let shared = site.shared_paths().into_iter().map(Mount::read);
        Ok(shared.chain(site.layout.working_mounts()).collect())
    }

    /// Says, once, that the tree has lost what the setup script made.
    pub async fn take_setup_debt(&self) -> Result<bool> {
        if !self.site().await?.record.needs_setup {
            return Ok(false);
        }
        let mut site = self.lock().await?;
        let was_owed = std::mem::take(&mut site.record.needs_setup);
        site.save().await.map(|()| was_owed)
    }

    /// Takes away the worktree of a session that holds no work, and says whether it did. The next
    /// [`enter`](Self::enter) makes it again.
    pub async fn park_if_empty(&self) -> Result<bool> {
        let mut site = self.lock().await?;
        if !site.record.checked_out || !site.has_repo() || site.is_in_use().await? {
            return Ok(false);
        }
        let leftovers = site.refresh(Look::Everywhere).await?;
        let record = &site.record;
        let is_theirs = |commit| [&record.start, &record.base].contains(&commit);
        let is_empty = leftovers.gaps.is_empty()
            && leftovers.ignored.iter().all(|path| site.can_be_made_again(path))
            && is_theirs(&record.last.commit)
            && record
                .side
                .iter()
                .all(|it| is_theirs(&it.commit) || Some(&it.commit) == record.offered.as_ref())
            && site.tip(&site.branch_ref()).await?.as_ref() == Some(&record.last.head)
            && site.users_branch().await? == Some(site.branch_ref());
        match is_empty {
            true => site.put_away(Keep::Snapshot).await,
            false => Ok(false),
        }
    }
}

/// What remains of a tree that is put away.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Snapshot,
    /// The folder itself, because a snapshot cannot hold all that is in it.
    Folder,
}

impl Site<'_> {
    async fn is_ready(&self) -> Result<bool> {
        if !self.record.checked_out || self.damage().is_some() || !self.entry().is_linked() {
            return Ok(false);
        }
        let (branch, target) = tokio::try_join!(self.unnoticed_tip(), self.unoffered_tip())?;
        Ok(branch.is_none() && target.is_none() && self.stale_locks().await?.is_empty())
    }

    /// Whether a command is running in the tree.
    pub(super) async fn is_in_use(&self) -> Result<bool> {
        Ok(Cell::reap(&*self.workspace.sandbox, &self.layout.paths.jails()).await? > 0)
    }

    pub(super) fn damage(&self) -> Option<&'static str> {
        if !exists(&self.layout.tree()) {
            Some("its worktree has been deleted")
        } else if self.read_pointer() != Some(self.pointer()) {
            Some("the .git file of its worktree is missing or changed")
        } else if !exists(&self.layout.private(Access::Read).host.join("HEAD")) {
            Some("its git directory has been deleted")
        } else {
            None
        }
    }

    /// Mends what can be mended without a decision, and reports any other damage.
    pub(super) async fn verify(&mut self) -> Result<()> {
        self.undo_interrupted_removal()?;
        self.follow_repo().await?;
        if let Some(damage) = self.damage() {
            let id = self.id();
            return Err(Error::new(
                ErrorKind::Repository,
                format!("session {id} is damaged: {damage}"),
            )
            .with_hint(format!("run `sybra restore {id}` to repair it")));
        }
        let lacks_entry = self.has_repo() && !self.entry().is_linked();
        if lacks_entry { self.relink(&self.source().await?).await } else { Ok(()) }
    }

    pub(super) fn undo_interrupted_removal(&self) -> Result<()> {
        let (tree, kept) = (self.layout.tree(), self.layout.kept());
        let was_interrupted = self.record.checked_out && !exists(&tree) && exists(&kept);
        if was_interrupted { folders::rename(&kept, &tree) } else { Ok(()) }
    }

    /// Takes the tree out of the user's sight. The agent's git directory and the branch stay. It
    /// declines if a command has just started in a tree that is not to be kept.
    pub(super) async fn put_away(&mut self, keep: Keep) -> Result<bool> {
        let (paths, tree, kept) =
            (self.workspace.store.paths(), self.layout.tree(), self.layout.kept());
        if self.record.checked_out {
            if exists(&tree) {
                folders::trash(paths, &kept)?;
                folders::rename(&tree, &kept)?;
                if keep == Keep::Snapshot && self.is_in_use().await? {
                    return folders::rename(&kept, &tree).map(|()| false);
                }
            }
            self.record.kept = keep == Keep::Folder && exists(&kept);
            self.record.checked_out = false;
            self.save().await?;
        }
        self.unlink().await?;
        if !self.record.kept {
            folders::trash(paths, &kept)?;
        }
        Ok(true)
    }

    /// Undoes [`put_away`](Self::put_away).
    pub(super) async fn bring_back(&mut self) -> Result<()> {
        if self.record.checked_out {
            return Ok(());
        }
        self.follow_repo().await?;
        let (source, tree, kept) = (self.source().await?, self.layout.tree(), self.layout.kept());
        self.write_settings(&source)?;
        [self.layout.paths.home(), self.layout.paths.tmp()]
            .iter()
            .try_for_each(|dir| create_private_dir(dir))?;
        if self.record.kept && exists(&kept) {
            folders::trash(self.workspace.store.paths(), &tree)?;
            folders::rename(&kept, &tree)?;
        } else if !self.record.kept || !exists(&tree) {
            self.refill(&source).await?;
        }
        self.write_pointer()?;
        self.replace_lost_git_dirs(&source).await?;
        self.relink(&source).await?;
        (self.record.checked_out, self.record.kept) = (true, false);
        self.save().await
    }

    /// Makes the tree anew: the base on the host, and then the agent's work from inside a jail.
    async fn refill(&mut self, source: &Source) -> Result<()> {
        let (tree, index) = (self.layout.tree(), self.layout.file("index.new"));
        self.record.kept = false;
        self.save().await?;
        folders::trash(self.workspace.store.paths(), &tree)?;
        folders::delete(&index)?;
        folders::delete(&index.with_added_extension("lock"))?;
        let into = Destination { tree: &tree, index: &index };
        self.check_out(source, &self.first_base().await?, into).await?;
        let copied = self.copy_untracked(source, &tree).await?;
        self.record.borrowed.copied.retain(|pattern| !copied.contains(pattern));
        self.record.borrowed.copied.extend(copied);
        self.record.needs_setup = true;
        self.write_excludes()?;
        self.write_pointer()?;
        self.replace_lost_git_dirs(source).await?;
        folders::rename(&index, &self.layout.shadow(Access::Read).host.join("index"))?;
        self.free_stale_locks().await?;
        self.lay(&self.record.last, Move::Resume).await
    }

    /// Gives the tree its entry again, and the branch if that is gone too.
    pub(super) async fn relink(&mut self, source: &Source) -> Result<()> {
        self.unlink().await?;
        self.publish().await?;
        self.save().await?;
        self.link(&source.git).await?;
        self.show(self.record.published.as_ref().unwrap_or(&self.record.last.head)).await
    }
}
