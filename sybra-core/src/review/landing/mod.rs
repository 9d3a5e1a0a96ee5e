//! Moving a branch of the user's, and the checkout that has it, so that a crash harms neither.
//!
//! A journal is written first. Then the checkout's index is locked, the new files are made apart from
//! it against a copy of the index, they are put in place, the branch moves, and the copy takes the
//! index's place. Moving the branch is the point of no return: recovery finishes a landing that got
//! that far, and undoes any other.
//!
//! Once a file of the checkout has changed, no filter runs, since it could load that file.

mod checkout;
mod journal;
mod obstacles;
mod staging;
mod undo;

use std::path::Path;

use checkout::Checkout;
pub(crate) use journal::Receipt;
use journal::{Folder, Journal, Stage};
use staging::Staging;

use super::Repo;
use crate::git::{Delta, Git, GitSettings};
use crate::model::{HostEnv, Result};
use crate::store::{FileLock, Paths, WorkspaceRecord, blocking};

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
        let Some(journal) = self.folder.read()? else { return self.close().await.map(|()| None) };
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
    pub async fn close(&self) -> Result<()> {
        self.folder.remove().await
    }

    async fn advance(&self, journal: &mut Journal) -> Result<()> {
        let Receipt { branch, old, new, session, .. } = journal.receipt.clone();
        let mut git = self.folder.watch(self.repo.git.clone());
        let checkout = journal.checkout.clone();
        if let Some(checkout) = &checkout {
            git = checkout.aim(git);
            checkout.lock(&new).await?;
            checkout.check_idle(&self.repo, &branch).await?;
            self.write_files(journal, checkout, &git).await?;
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

    /// Changes the checkout's files, and leaves a draft of the index that goes with them.
    async fn write_files(
        &self,
        journal: &mut Journal,
        checkout: &Checkout,
        git: &Git,
    ) -> Result<()> {
        let (settings, changes) = tokio::try_join!(GitSettings::read(git), self.changes(journal))?;
        let (staging, draft) = (self.folder.staging(checkout), checkout.draft(git)?);
        // Filters can be slow, so the look for what is in the way comes last. Its refusal says more.
        let rendered = staging.render(&draft, &settings, &journal.receipt).await;
        obstacles::check(&checkout.probe(git)?, &checkout.tree, &journal.receipt, changes.clone())
            .await
            .and(rendered)?;
        let (staging, changes) =
            blocking(move || staging.keep(&changes).map(|()| (staging, changes))).await?;

        self.folder.enter(journal, Stage::Writing).await?;
        blocking(move || staging.apply(&changes)).await?;
        checkout.backdate_draft()?;
        obstacles::refresh(&draft.without_filters(&settings)).await
    }

    /// Brings the checkout in line with the branch, and tells whether the branch has moved.
    async fn settle(&self, journal: &Journal) -> Result<bool> {
        let Receipt { branch, new, .. } = &journal.receipt;
        let moved = journal.stage == Stage::Moving && self.repo.branch_has(branch, new).await?;
        if let Some(checkout) = journal.checkout.as_ref().filter(|checkout| checkout.exists()) {
            let settled = match journal.stage {
                Stage::Checking => Ok(()),
                _ if moved => {
                    Ok(undo::finish(checkout, &self.inert_git(checkout).await?, &journal.receipt)
                        .await?)
                }
                _ => self.take_back(journal, checkout).await,
            };
            // Files that cannot be put back yet must not keep the user from running git.
            settled.and(checkout.unlock(new))?;
        }
        if !moved {
            self.close().await?;
        }
        Ok(moved)
    }

    async fn take_back(&self, journal: &Journal, checkout: &Checkout) -> Result<()> {
        checkout.lock(&journal.receipt.new).await?;
        let (git, changes) = tokio::try_join!(self.inert_git(checkout), self.changes(journal))?;
        undo::take_back(self.folder.staging(checkout), &git, changes).await
    }

    /// Git for a checkout that can hold files of the session's.
    async fn inert_git(&self, checkout: &Checkout) -> Result<Git> {
        let git = checkout.aim(self.folder.watch(self.repo.git.clone()));
        let settings = GitSettings::read(&git).await?;
        Ok(git.without_filters(&settings))
    }

    async fn changes(&self, journal: &Journal) -> Result<Vec<Delta>> {
        let Receipt { old, new, .. } = journal.receipt.clone();
        self.repo.objects(move |objects| objects.changes(&old, &new)).await
    }
}

fn lock_file(workspace: &WorkspaceRecord) -> std::path::PathBuf {
    workspace.stores.join("landing.lock")
}
