//! The pinned base, and the two ways in which it moves.

use super::history::Depth;
use super::source::Source;
use super::{Site, Snapshot, Workspace};
use crate::backend::Access;
use crate::model::{Error, ErrorKind, ObjectId, Result};

impl Workspace {
    /// Makes a commit of the user's repository available in both stores, and so inside a jail.
    pub async fn take_in(&self, commit: &ObjectId) -> Result<()> {
        self.site().await?.take_in(commit).await
    }

    /// Copies a commit of the work store into the user's repository, to be merged or pushed.
    pub async fn hand_over(&self, commit: &ObjectId) -> Result<()> {
        self.site().await?.send(commit).await
    }

    /// Records that a revision was merged, in any manner. It becomes the base, so that later work
    /// is reviewed and merged by itself.
    pub async fn landed(&self, revision: &Snapshot) -> Result<()> {
        let mut site = self.lock().await?;
        let record = &mut site.record;
        record.merged = true;
        record.floor = revision.commit.clone();
        record.base = revision.commit.clone();
        record.last.base = revision.commit.clone();
        site.remember(revision).await
    }

    /// Records that a revision was pushed. Removal no longer loses it, but the base stays, since
    /// the target does not have it yet.
    pub async fn pushed(&self, revision: &Snapshot) -> Result<()> {
        self.lock().await?.remember(revision).await
    }
}

impl Site<'_> {
    async fn remember(&mut self, revision: &Snapshot) -> Result<()> {
        self.stores.pin(self.id(), &revision.commit)?;
        if !self.record.landed.contains(revision) {
            self.record.landed.push(revision.clone());
        }
        self.save().await
    }

    /// The base of a session whose [reach](Snapshot::reach) is now `head`.
    ///
    /// It is always the floor or a commit that the user put upstream. So whatever the agent does to
    /// its history or to `MERGE_HEAD`, the difference from the base is all that a merge would change.
    pub(super) async fn base_for(&self, head: &ObjectId) -> Result<ObjectId> {
        let (base, floor, before) =
            (&self.record.base, &self.record.floor, self.record.last.reach());
        if head == before || !self.has_repo() {
            return Ok(base.clone());
        }
        let git = self.reading_git()?;
        let fork = git.fork(head, &self.upstream_tips().await?).await?;
        let Some(fork) = fork.filter(|fork| fork != base) else { return Ok(base.clone()) };

        // The base moves back only if the session has dropped upstream commits that it had.
        let moves = !git.contains(base, &fork).await?
            || (git.contains(before, base).await? && !git.contains(head, base).await?);
        if !moves {
            return Ok(base.clone());
        }
        if git.contains(floor, &fork).await? {
            return Ok(floor.clone());
        }
        self.take_in(&fork).await?;
        Ok(fork)
    }

    pub(super) async fn upstream_tips(&self) -> Result<Vec<ObjectId>> {
        let mut tips = Vec::new();
        for name in &self.record.upstreams {
            tips.extend(self.tip(name).await?);
        }
        tips.dedup();
        Ok(tips)
    }

    pub(super) async fn take_in(&self, commit: &ObjectId) -> Result<()> {
        let is_there = !self.stores.among(vec![commit.clone()]).await?.is_empty();
        if is_there && !self.stores.is_shallow() {
            return Ok(());
        }
        let source = self.source().await?;
        self.stores.take_history(&source, commit, Depth::Since(&self.record.start)).await?;
        if !is_there {
            self.take_extras(&source, commit).await?;
        }
        if self.stores.is_shallow() && self.record.checked_out {
            let mounts = vec![self.layout.private(Access::Write)];
            let cell = self.cell(self.layout.paths.jails(), mounts).await?;
            self.run(cell, self.script("share_boundary").dir("/"), &[]).await?;
        }
        Ok(())
    }

    /// Takes in the large files and the submodules of `commit`, as far as the user has them.
    async fn take_extras(&self, source: &Source, commit: &ObjectId) -> Result<()> {
        self.stores.share_lfs(source, commit).await?;
        for (path, commit) in self.submodules(commit).await? {
            if let Some(submodule) = self.take_submodule(source, &path, &commit).await? {
                Box::pin(self.take_extras(&submodule, &commit)).await?;
            }
        }
        Ok(())
    }

    /// The user's repository, from the checkout that the session was started in if that remains.
    pub(super) async fn source(&self) -> Result<Source> {
        let record = &self.record;
        if !self.has_repo() {
            let message = format!("the repository {} is gone", record.repo.display());
            return Err(Error::new(ErrorKind::Repository, message)
                .with_hint("if it has moved, run this again from its new place"));
        }
        if let Some(checkout) = &record.checkout
            && let Ok(source) = Source::around(self.env(), checkout).await
            && source.git_dir == record.git_dir
        {
            return Ok(source);
        }
        Source::around(self.env(), &record.repo).await
    }
}
