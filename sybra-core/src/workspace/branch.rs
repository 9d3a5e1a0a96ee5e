//! Keeping the session's branch in the user's repository, and the agent's `HEAD`, in step.
//!
//! Whichever of the two has moved since they last agreed, the other follows. If both have, neither
//! does: the agent gets the user's commits as `user/<branch>`, and merging that ends the quarrel.

use super::Site;
use super::confined::flag;
use crate::git::{Objects, Range, failure, relay};
use crate::model::{Error, ErrorKind, ObjectId, Result};

impl Site<'_> {
    pub(super) fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.record.branch)
    }

    /// Where a ref of the user's points, if it and the repository exist.
    pub(super) async fn tip(&self, name: &str) -> Result<Option<ObjectId>> {
        if !self.has_repo() {
            return Ok(None);
        }
        if self.record.git_dir.join("reftable").exists() {
            let find = self.repo_git()?.call("rev-parse").args(["--quiet", "--verify", name]);
            return find.optional().await?.map(|found| found.text().parse()).transpose();
        }
        let name = name.to_owned();
        Objects::with(&self.record.git_dir, move |objects| objects.ref_target(&name)).await
    }

    /// Moves the user's branch to the last snapshot's `HEAD`, unless the user has moved it too.
    pub(super) async fn publish(&mut self) -> Result<()> {
        if !self.has_repo() {
            return Ok(());
        }
        let (name, head) = (self.branch_ref(), self.record.last.head.clone());
        let tip = self.tip(&name).await?;
        if tip.as_ref() != Some(&head) {
            if let Some(tip) = &tip
                && !self.may_leave(tip).await?
            {
                return Ok(());
            }
            self.send(&head).await?;
            self.show(&head).await?;
            let old = tip.as_ref().map_or("", ObjectId::as_str);
            let reason = ["-m", "sybra: follow the session"];
            self.update_ref(&reason, &name, &[head.as_str(), old]).await?;
        }
        self.record.published = Some(head);
        Ok(())
    }

    /// Whether the branch can move on from `tip` without undoing what the user did to it.
    async fn may_leave(&self, tip: &ObjectId) -> Result<bool> {
        let Some(agreed) = &self.record.published else { return Ok(false) };
        let git = self.reading_git()?;
        Ok(tip == agreed
            || (git.contains(&self.record.last.head, tip).await?
                && !git.contains(agreed, tip).await?))
    }

    /// Deletes the branch if it is at `tip` and is checked out nowhere. Says whether it is gone.
    pub(super) async fn delete_branch(&self, tip: &ObjectId) -> Result<bool> {
        if !self.has_repo() {
            return Ok(false);
        }
        let (git, name) = (self.repo_git()?, self.branch_ref());
        // Deleting a ref locks the file that all refs share, and listing reads every worktree.
        let _lock = self.stores.lock().await?;
        let look = git.call("for-each-ref").args(["--format=%(objectname)%(worktreepath)", &name]);
        match look.text().await? {
            found if found == tip.as_str() => {
                self.update_ref(&["-d"], &name, &[tip.as_str()]).await.map(|()| true)
            }
            found => Ok(found.is_empty()),
        }
    }

    /// Copies a commit from the work store into the user's repository.
    pub(super) async fn send(&self, commit: &ObjectId) -> Result<()> {
        let record = &self.record;
        let likely = [&record.start, &record.base].into_iter().chain(&record.published);
        let mut theirs: Vec<_> = likely.chain(&record.offered).cloned().collect();
        let theirs = Objects::with(&record.git_dir, |objects| {
            theirs.retain(|id| objects.has_commit(id));
            Ok(theirs)
        })
        .await?;
        if theirs.contains(commit) {
            return Ok(());
        }
        if theirs.is_empty() && self.stores.is_shallow() {
            let message = format!("the repository no longer has commit {}", record.start.short());
            return Err(Error::new(ErrorKind::Repository, message).with_hint("fetch it again"));
        }
        let range = Range::of([commit]).without(&theirs);
        let packer = self.stores.work_git(self.env())?.pack(range, &[]).await?;
        let unpacker = self.repo_git()?.call("unpack-objects").arg("-q").start().await?;
        let output = relay(packer, unpacker).await?;
        if output.success() { Ok(()) } else { Err(failure("unpack-objects", &output.stderr)) }
    }

    /// Where the user has moved the branch, if the agent has not been told.
    pub(super) async fn unnoticed_tip(&self) -> Result<Option<ObjectId>> {
        let record = &self.record;
        let known = [record.published.as_ref(), record.noticed.as_ref(), Some(&record.last.head)];
        Ok(self.tip(&self.branch_ref()).await?.filter(|tip| !known.contains(&Some(tip))))
    }

    /// Takes in what the user has done to the branch.
    pub(super) async fn adopt_branch(&mut self) -> Result<()> {
        let Some(tip) = self.unnoticed_tip().await? else { return Ok(()) };
        let agreed = self.record.published.clone().unwrap_or_else(|| self.record.last.head.clone());
        self.fetch(&tip).await?;
        // A commit made in the worktree has changed its index, and a reset is meant to keep files.
        let files_lag =
            self.shows(&agreed).await? && !self.reading_git()?.contains(&agreed, &tip).await?;
        let script = self
            .script(include_str!("scripts/adopt.sh"))
            .envs([("TIP", tip.as_str()), ("AGREED", agreed.as_str())])
            .envs([("BRANCH", &*self.record.branch), ("FILES", flag(files_lag))]);
        if self.deliver(self.writing_cell().await?, script, &[&tip]).await?.text() != "adopted" {
            self.record.noticed = Some(tip);
            return self.save().await;
        }
        (self.record.published, self.record.noticed) = (Some(tip.clone()), None);
        self.save().await?;
        if files_lag { self.show(&tip).await } else { Ok(()) }
    }

    /// Copies a commit from the user's repository into the work store, where siblings cannot see it.
    pub(super) async fn fetch(&self, commit: &ObjectId) -> Result<()> {
        let git = self.reading_git()?;
        let fork = git.fork(commit, &self.upstream_tips().await?).await?;
        if let Some(fork) = &fork {
            self.take_in(fork).await?;
        }
        let known = [&self.record.start, &self.record.last.head].into_iter().chain(&fork);
        let packer = git.pack(Range::of([commit]).without(known), &[]).await?;
        let pack = self.stores.quarantine(self.env(), packer).await?;
        let lock = self.stores.lock().await?;
        pack.install(&lock)?;
        self.stores.pin(self.id(), commit)
    }

    /// Where the target branch is, if the agent has a copy of it that is elsewhere.
    pub(super) async fn unoffered_tip(&self) -> Result<Option<ObjectId>> {
        let (Some(target), Some(offered)) = (&self.record.target, &self.record.offered) else {
            return Ok(None);
        };
        Ok(self.tip(&format!("refs/heads/{target}")).await?.filter(|tip| tip != offered))
    }

    /// Brings the agent's copy of the target branch up to date, for it to merge or rebase onto.
    pub(super) async fn offer_target(&mut self) -> Result<()> {
        let tip = self.unoffered_tip().await?;
        let (Some(new), Some(old), Some(target)) = (tip, &self.record.offered, &self.record.target)
        else {
            return Ok(());
        };
        self.take_in(&new).await?;
        let script = self.script(include_str!("scripts/offer.sh"));
        let script =
            script.envs([("TARGET", &**target), ("OLD", old.as_str()), ("NEW", new.as_str())]);
        self.run(self.writing_cell().await?, script, &[]).await?;
        self.record.offered = Some(new);
        self.save().await
    }
}
