//! Moving a branch of the user's, and the checkout that has it, so that a crash harms neither.
//!
//! A journal is written first. Then the checkout's index is locked, its files are updated against a
//! copy of the index, the branch moves, and the copy takes the index's place. Moving the branch is
//! the point of no return: recovery finishes a landing that got that far, and undoes any other.

mod checkout;
mod journal;
mod obstacles;
mod undo;

use std::path::Path;

use checkout::Checkout;
pub(crate) use journal::Receipt;
use journal::{Folder, Journal, Stage};

use super::Repo;
use crate::git::Delta;
use crate::model::{HostEnv, Result};
use crate::store::{FileLock, Paths, WorkspaceRecord};

/// The right to land in one repository. Others wait until it is dropped.
pub(crate) struct Turn {
    repo: Repo,
    folder: Folder,
    _lock: FileLock,
}

impl Turn {
    /// Waits for the turn. Call [`recover`](Self::recover) before anything else.
    pub async fn wait(paths: &Paths, repo: Repo) -> Result<Self> {
        let _lock = FileLock::take(lock_file(&repo.workspace)).await?;
        Ok(Self { folder: Folder::of(paths, &repo.workspace), repo, _lock })
    }

    /// The turns of the repositories in which a landing was cut short.
    pub fn abandoned(paths: &Paths, env: &HostEnv) -> Vec<Self> {
        let take = |folder: Folder| {
            let workspace = folder.read().ok()??.workspace;
            let _lock = FileLock::try_take(&lock_file(&workspace)).ok()??;
            Some(Self { repo: Repo::new(env, &workspace).ok()?, folder, _lock })
        };
        Folder::all(paths).filter_map(take).collect()
    }

    /// Finishes or undoes a landing that was cut short. If it is finished, record the receipt and
    /// then call [`close`](Self::close).
    pub async fn recover(&self) -> Result<Option<Receipt>> {
        let Some(journal) = self.folder.read()? else { return self.close().map(|()| None) };
        self.folder.outlast_children().await?;
        if journal.stage == Stage::Moving {
            undo::free_refs(&journal).await;
        }
        Ok(self.settle(&journal).await?.then_some(journal.receipt))
    }

    /// Moves the branch as the receipt says. After an error nothing has changed. After a success,
    /// record the receipt and then call [`close`](Self::close).
    pub async fn land(&self, receipt: Receipt, state: &Path) -> Result<()> {
        let checkout = Checkout::holding(&self.repo, &receipt.branch, state).await?;
        let workspace = self.repo.workspace.clone();
        let mut journal = Journal { workspace, checkout, receipt, stage: Stage::Checking };
        self.folder.begin(&journal).await?;
        let Err(error) = self.advance(&mut journal).await else { return Ok(()) };
        match self.settle(&journal).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(error),
            Err(stuck) => Err(error.with_hint(format!(
                "the checkout is not yet put back ({stuck}); fix that and run any sybra command"
            ))),
        }
    }

    /// Drops the journal.
    pub fn close(&self) -> Result<()> {
        self.folder.remove()
    }

    async fn advance(&self, journal: &mut Journal) -> Result<()> {
        let Receipt { branch, old, new, session, .. } = journal.receipt.clone();
        let mut git = self.folder.watch(self.repo.git.clone());
        let checkout = journal.checkout.clone();
        if let Some(checkout) = &checkout {
            git = checkout.aim(git);
            checkout.lock(&new).await?;
            checkout.check_idle(&self.repo, &branch).await?;
            let draft = checkout.draft(&git)?;
            obstacles::check(
                &draft,
                &checkout.tree,
                &journal.receipt,
                self.changes(journal).await?,
            )
            .await?;
            self.folder.enter(journal, Stage::Writing).await?;
            draft.call("read-tree").args(["-m", "-u", old.as_str(), new.as_str()]).run().await?;
        }
        self.folder.enter(journal, Stage::Moving).await?;
        let (reason, name) = (format!("sybra: merge {session}"), format!("refs/heads/{branch}"));
        git.call("update-ref")
            .args(["-m", &reason, &name, new.as_str(), old.as_str()])
            .run()
            .await?;
        checkout
            .map_or(Ok(()), |checkout| checkout.adopt_draft().and_then(|()| checkout.unlock(&new)))
    }

    /// Brings the checkout in line with the branch, and tells whether the branch has moved.
    async fn settle(&self, journal: &Journal) -> Result<bool> {
        let Receipt { branch, new, .. } = &journal.receipt;
        let moved = journal.stage == Stage::Moving && self.repo.branch_has(branch, new).await?;
        if let Some(checkout) = journal.checkout.as_ref().filter(|checkout| checkout.exists()) {
            let git = checkout.aim(self.folder.watch(self.repo.git.clone()));
            let settled = match journal.stage {
                Stage::Checking => Ok(()),
                _ if moved => Ok(undo::finish(checkout, &git, &journal.receipt).await?),
                _ => undo::take_back(checkout, &git, new, self.changes(journal).await?).await,
            };
            // Files that cannot be put back yet must not keep the user from running git.
            settled.and(checkout.unlock(new))?;
        }
        if !moved {
            self.close()?;
        }
        Ok(moved)
    }

    async fn changes(&self, journal: &Journal) -> Result<Vec<Delta>> {
        let Receipt { old, new, .. } = journal.receipt.clone();
        self.repo.objects(move |objects| objects.changes(&old, &new)).await
    }
}

fn lock_file(workspace: &WorkspaceRecord) -> std::path::PathBuf {
    workspace.stores.join("landing.lock")
}
