//! Putting a snapshot's `HEAD` and files into a tree.

use std::ffi::OsString;
use std::path::PathBuf;

use super::capture::Look;
use super::checkout::Destination;
use super::confined::flag;
use super::folders::{self, exists};
use super::source::Source;
use super::{Site, Snapshot, Workspace};
use crate::backend::{Access, Command, Mount};
use crate::model::{Error, ErrorKind, ObjectId, Result, SessionId};

impl Workspace {
    /// Takes a checkpoint, then puts `HEAD`, the files and the base at a snapshot that the work
    /// store holds. Ignored files stay. No agent may be running.
    pub async fn move_to(&self, to: &Snapshot) -> Result<Snapshot> {
        let mut site = self.lock().await?;
        site.move_to(to).await?;
        Ok(site.record.last)
    }

    /// Moves to the checkpoint with this number, and returns the number of the one taken first.
    pub async fn rewind(&self, number: u32) -> Result<u32> {
        let mut site = self.lock().await?;
        let record = &site.record;
        let found = (number as usize).checked_sub(1).and_then(|at| record.checkpoints.get(at));
        let checkpoint = found.ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("session {} has no checkpoint {number}", self.id),
            )
            .with_hint(format!("run `sybra checkpoints {}` to list them", self.id))
        })?;
        // What has been merged since stays the base, so a review shows that it would be undone.
        let is_current = checkpoint.floor == record.floor;
        let base = if is_current { &checkpoint.snapshot.base } else { &record.floor }.clone();
        site.move_to(&Snapshot { base, ..checkpoint.snapshot.clone() }).await?;
        Ok(site.record.checkpoints.len() as u32)
    }

    /// Makes the empty tree of a session that has no workspace a repository of its own, at
    /// `revision`. Returns the paths that its jails must be able to read.
    pub async fn copy_into(
        &self,
        revision: &Snapshot,
        scratch: &SessionId,
    ) -> Result<Vec<PathBuf>> {
        let site = self.site().await?;
        let (source, scratch) = (site.source().await?, self.store.paths().session(scratch));
        let (tree, git_dir) = (scratch.tree(), scratch.tree().join(".git"));
        site.agent_git_dir(&source).create(&git_dir)?;
        let into = Destination { tree: &tree, index: &git_dir.join("index") };
        site.check_out(&source, &site.first_base().await?, into).await?;
        site.copy_untracked(&source, &tree).await?;

        let script = site.moving(revision, Move::Rewind).dir(&tree).env("PRIVATE", git_dir);
        let script = script.env("INDEX", "").envs([("HOME", &tree), ("TMPDIR", &tree)]);
        let lenders = [site.layout.private(Access::Read), site.layout.shadow(Access::Read)];
        let mounts = lenders.into_iter().chain([Mount::write(tree)]).collect();
        site.deliver(site.cell(scratch.jails(), mounts).await?, script, &[&revision.commit])
            .await?;
        Ok(site.shared_paths())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Move {
    /// `HEAD` moves, and a merge or rebase that is under way gives way to the snapshot's.
    Rewind,
    /// The files return to a git directory that is as it was left.
    Resume,
}

impl Site<'_> {
    pub(super) async fn move_to(&mut self, to: &Snapshot) -> Result<()> {
        self.bring_back().await?;
        self.free_stale_locks().await?;
        let leftovers = self.refresh(Look::Files).await?;
        // A nested repository's history and a submodule's edits are left where they are.
        if let Some(gap) = leftovers.gaps.iter().find(|gap| gap.starts_with("the file")) {
            let message =
                format!("{gap} cannot be saved in a checkpoint, and could be overwritten");
            return Err(Error::new(ErrorKind::UnlandedWork, message)
                .with_hint("make it readable, or move it out of the worktree"));
        }
        self.number().await?;
        self.stores.pin(self.id(), &to.commit)?;
        self.lay(to, Move::Rewind).await?;
        let (snapshot, _) = self.capture(Look::Files).await?;
        self.conclude(Snapshot { base: to.base.clone(), ..snapshot }).await
    }

    /// Changes a tree that the shadow's index describes into `snapshot`.
    pub(super) async fn lay(&self, snapshot: &Snapshot, how: Move) -> Result<()> {
        let script = self.moving(snapshot, how);
        self.deliver(self.writing_cell().await?, script, &[&snapshot.commit]).await.map(drop)
    }

    fn moving(&self, to: &Snapshot, how: Move) -> Command {
        let shadow = self.layout.shadow(Access::Read).inner;
        let lenders = [&shadow, &self.layout.private(Access::Read).inner];
        let lenders = std::env::join_paths(lenders.map(|lender| lender.join("objects")));
        self.script(include_str!("scripts/move.sh"))
            .envs([("NEW_HEAD", to.head.as_str()), ("NEW_TREE", to.tree.as_str())])
            .env("NEW_COMMIT", to.commit.as_str())
            .env("MERGING", to.merging.as_ref().map_or("", ObjectId::as_str))
            .env("RESUME", flag(how == Move::Resume))
            .env("INDEX", shadow.join("index"))
            .env("LENDERS", lenders.unwrap_or_else(|_| OsString::new()))
    }

    /// The newest commit that is known to be the user's own, and so safe to check out on the host.
    pub(super) async fn first_base(&self) -> Result<ObjectId> {
        let theirs = self.stores.among(vec![self.record.base.clone()]).await?;
        Ok(theirs.into_iter().next().unwrap_or_else(|| self.record.start.clone()))
    }

    /// Makes the agent's git directory and the shadow again, if they were deleted by hand.
    pub(super) async fn replace_lost_git_dirs(&self, source: &Source) -> Result<()> {
        let paths = self.workspace.store.paths();
        let (private, shadow) =
            (self.layout.private(Access::Read), self.layout.shadow(Access::Read));
        if !exists(&shadow.host.join("HEAD")) {
            folders::trash(paths, &shadow.host)?;
            self.create_shadow(source)?;
        }
        if exists(&private.host.join("HEAD")) {
            return Ok(());
        }
        if exists(&private.host) {
            folders::rename(&private.host, &self.layout.displaced())?;
        }
        self.agent_git_dir(source).create(&private.host)?;
        let (head, side) = (&self.record.last.head, self.record.side.iter().rev());
        let refs = side.clone().flat_map(|it| [&*it.name, it.commit.as_str()]);
        let script = self.script(include_str!("scripts/rebuild.sh")).arg(head.as_str()).args(refs);
        let commits: Vec<_> = side.map(|it| &it.commit).chain([head]).collect();
        self.deliver(self.writing_cell().await?, script, &commits).await.map(drop)
    }
}
