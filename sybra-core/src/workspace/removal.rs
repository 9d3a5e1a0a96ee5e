//! Removing a workspace so that it can be restored, and repairing a damaged one.
//!
//! The tree goes, since the last snapshot has its files. The agent's git directory stays in the
//! session's folder, with its branches, stashes and reflogs, until the session expires.

use super::capture::{Leftovers, Look};
use super::enter::Keep;
use super::folders::exists;
use super::unlanded::Fate;
use super::{Site, Workspace};
use crate::backend::Access;
use crate::git::Git;
use crate::model::{Error, ErrorKind, ObjectId, Result};

/// On what ground a workspace is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ground {
    /// All of its work has landed.
    Landed,
    /// The user says so.
    Forced,
}

/// What goes with a workspace.
#[derive(Debug, Default)]
pub(crate) struct Departure {
    pub unlanded: Vec<String>,
    pub ignored: Vec<String>,
}

impl Workspace {
    /// Takes a snapshot, and says what removal would take away.
    pub async fn inventory(&self) -> Result<Departure> {
        let mut site = self.lock().await?;
        let leftovers = site.survey().await?;
        site.departure(leftovers).await
    }

    /// Takes the worktree away. [`release_branch`](Self::release_branch) finishes the job.
    pub async fn remove(&self, ground: Ground) -> Result<Departure> {
        let mut site = self.lock().await?;
        match ground {
            Ground::Landed => site.remove_landed().await,
            Ground::Forced => site.remove_anyway().await,
        }
    }

    /// Deletes the branch of a removed session, and whatever an interrupted removal left. Returns
    /// the branch if it stays, because the user has moved it or checked it out.
    pub async fn release_branch(&self) -> Result<Option<String>> {
        let mut site = self.lock().await?;
        site.put_away(Keep::Folder).await?;
        let Some(published) = site.record.published.clone() else { return Ok(None) };
        if !site.delete_branch(&published).await? {
            return Ok(site.has_repo().then_some(site.record.branch));
        }
        site.record.published = None;
        site.save().await.map(|()| None)
    }

    /// Whether a removal has left anything that [`release_branch`](Self::release_branch) can take.
    pub async fn has_remains(&self) -> Result<bool> {
        let site = self.site().await?;
        let published = &site.record.published;
        Ok(site.entry().is_linked()
            || (!site.record.kept && exists(&site.layout.kept()))
            || (published.is_some() && site.tip(&site.branch_ref()).await? == *published))
    }

    /// Whether the last snapshot is work that the target has.
    pub async fn is_merged(&self) -> Result<bool> {
        self.site().await?.is_merged().await
    }

    /// Whether the worktree has been deleted by hand, and is still listed in the repository.
    pub async fn is_orphaned(&self) -> Result<bool> {
        let Site { record, layout, .. } = self.site().await?;
        Ok(record.checked_out && !exists(&layout.tree()) && !exists(&layout.kept()))
    }

    /// Brings back a workspace that is removed, parked or damaged.
    pub async fn restore(&self) -> Result<()> {
        let mut site = self.lock().await?;
        site.mend().await?;
        site.bring_back().await?;
        // A tree that was kept because it defied a snapshot is back all the same.
        if let Err(error) = site.refresh(Look::Files).await {
            tracing::warn!(session = %self.id, %error, "cannot take a snapshot");
        }
        Ok(())
    }
}

impl Site<'_> {
    async fn remove_landed(&mut self) -> Result<Departure> {
        let id = self.id();
        let busy = || {
            Error::new(ErrorKind::Busy, format!("a command is running in session {id}"))
                .with_hint(format!("wait for it, or run `sybra rm --force {id}`"))
        };
        if self.is_in_use().await? {
            return Err(busy());
        }
        let leftovers = self.survey().await.map_err(|error| {
            let message = format!("cannot tell what work session {id} holds: {error}");
            Error::new(error.kind(), message).with_hint(format!(
                "run `sybra rm --force {id}`, which keeps its files for `restore`"
            ))
        })?;
        let departure = self.departure(leftovers).await?;
        if !departure.unlanded.is_empty() {
            let work = departure.unlanded.join("; ");
            let message = format!("session {id} holds work that has not landed: {work:.2000}");
            return Err(Error::new(ErrorKind::UnlandedWork, message).with_hint(format!(
                "run `sybra merge {id}`, or `sybra rm --force {id}`, which `sybra restore` can undo"
            )));
        }
        if self.put_away(Keep::Snapshot).await? { Ok(departure) } else { Err(busy()) }
    }

    async fn remove_anyway(&mut self) -> Result<Departure> {
        let leftovers = self.survey().await.unwrap_or_else(|error| Leftovers {
            gaps: [format!("files that could not be examined ({error})")].into(),
            ..Leftovers::default()
        });
        let is_whole = leftovers.gaps.is_empty();
        let mut departure = self.departure(leftovers).await.unwrap_or_else(|error| Departure {
            unlanded: vec![format!("work that could not be listed ({error})")],
            ignored: Vec::new(),
        });
        if let Ok(Some(commit)) = self.detached_work().await {
            let name = format!("{}-detached-{}", self.branch_ref(), commit.short());
            self.update_ref(&[], &name, &[commit.as_str()]).await?;
        }
        if !is_whole || !self.put_away(Keep::Snapshot).await? {
            self.put_away(Keep::Folder).await?;
            departure.ignored.clear();
        }
        Ok(departure)
    }

    /// Takes the last snapshot before a removal, and numbers it if it is new.
    async fn survey(&mut self) -> Result<Leftovers> {
        self.mend().await?;
        let has_git_dir = exists(&self.layout.private(Access::Read).host);
        if self.record.kept || (has_git_dir && self.stamp() != self.record.stamp) {
            self.bring_back().await?;
        }
        let leftovers = self.refresh(Look::Everywhere).await?;
        let numbered =
            self.record.checkpoints.last().map_or(&self.record.start, |it| &it.snapshot.commit);
        if *numbered != self.record.last.commit {
            self.number().await?;
        }
        Ok(leftovers)
    }

    async fn departure(&self, leftovers: Leftovers) -> Result<Departure> {
        let mut unlanded = self.unlanded().await?;
        unlanded.extend(leftovers.gaps);
        if let Some(commit) = self.detached_work().await? {
            unlanded.push(format!("your commit {} on a detached HEAD", commit.short()));
        }
        let mut ignored = leftovers.ignored;
        ignored.dedup_by(|path, above| above.ends_with('/') && path.starts_with(&*above));
        Ok(Departure { unlanded, ignored })
    }

    /// A commit that the user made in the worktree, and that only its `HEAD` holds.
    async fn detached_work(&self) -> Result<Option<ObjectId>> {
        let entry = self.entry();
        if !entry.is_linked() || self.users_branch().await?.is_some() {
            return Ok(None);
        }
        let commit = Git::new(self.env(), &entry.dir)?.call("rev-parse").arg("HEAD").id().await?;
        self.fetch(&commit).await?;
        let is_lost = !self.reading_git()?.contains(&self.record.last.head, &commit).await?
            && self.fate(&commit).await? == Fate::Nowhere;
        Ok(is_lost.then_some(commit))
    }

    /// Repairs damage. A tree that is gone counts as put away from then on.
    async fn mend(&mut self) -> Result<()> {
        self.undo_interrupted_removal()?;
        self.follow_repo().await?;
        if !self.record.checked_out || self.damage().is_none() {
            return Ok(());
        }
        if !exists(&self.layout.tree()) {
            return self.put_away(Keep::Snapshot).await.map(drop);
        }
        self.write_pointer()?;
        if self.damage().is_some() {
            let source = self.source().await?;
            self.write_settings(&source)?;
            self.replace_lost_git_dirs(&source).await?;
        }
        Ok(())
    }
}
