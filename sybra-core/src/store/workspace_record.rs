//! What is stored about a session's workspace.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{ObjectId, Timestamp};

/// Only `Workspace` changes this, and only under the workspace's lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkspaceRecord {
    /// The repository's main checkout, or the repository itself if it is bare.
    pub repo: PathBuf,
    /// The repository's common git directory.
    pub git_dir: PathBuf,
    /// The checkout that the session was started from, which can be a linked worktree.
    pub checkout: Option<PathBuf>,
    /// The folder, under the state folder's `repos`, that holds its object stores.
    pub stores: PathBuf,
    /// The session's branch, without `refs/heads/`.
    pub branch: String,
    /// The branch that was checked out at creation, where a merge lands by default.
    pub target: Option<String>,
    /// The existing branch that the session continues, where a push goes by default.
    pub continues: Option<Continued>,
    /// The branches, besides `main` and `master`, that are never pushed to.
    pub protected: Vec<String>,
    /// The full names of the refs whose commits are not the session's own.
    pub upstreams: Vec<String>,
    /// The most commits of history that were to be copied.
    pub history: Option<u32>,
    pub borrowed: Borrowed,

    /// The commit that was first checked out.
    pub start: ObjectId,
    /// The pinned base of review and merge.
    pub base: ObjectId,
    /// What the base never moves back past: the first base, or the last revision that was merged.
    pub floor: ObjectId,
    /// The newest snapshot.
    pub last: Snapshot,
    /// The agent's branches, tags and stashes at that time.
    pub side: Vec<SideRef>,
    /// What the files behind the agent's `HEAD` looked like at that time.
    pub stamp: String,
    /// The numbered snapshots, oldest first.
    pub checkpoints: Vec<CheckpointRecord>,
    /// The revisions that were merged or pushed.
    pub landed: Vec<Snapshot>,
    /// Whether any of them was merged.
    pub merged: bool,

    /// Where the user's branch and the agent's `HEAD` last agreed. `None` while Sybra has no branch
    /// in the user's repository.
    pub published: Option<ObjectId>,
    /// The last commit that the user moved the branch to, and that the agent was given.
    pub noticed: Option<ObjectId>,
    /// Where the agent's copy of the target branch was last put, if it has one.
    pub offered: Option<ObjectId>,

    /// Whether the worktree exists now.
    pub checked_out: bool,
    /// Whether it was put aside whole, because a snapshot could not hold all of it.
    pub kept: bool,
    /// Whether what the setup script made has since been dropped.
    pub needs_setup: bool,
}

/// A session's `HEAD` and files at one moment. Its objects are in the work store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub head: ObjectId,
    /// The commit that is being merged into `head`. It is the second parent of `commit`, whose
    /// message then lists the index's unmerged entries.
    pub merging: Option<ObjectId>,
    /// Every file that is not ignored.
    pub tree: ObjectId,
    /// `head` if nothing is uncommitted, and otherwise a commit of `tree` on top of it. Its author
    /// and date are fixed, so equal content has an equal id.
    pub commit: ObjectId,
    /// The pinned base at that moment.
    pub base: ObjectId,
}

impl Snapshot {
    /// The commit whose history is all that the session has taken in.
    pub fn reach(&self) -> &ObjectId {
        if self.merging.is_some() { &self.commit } else { &self.head }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckpointRecord {
    pub time: Timestamp,
    pub snapshot: Snapshot,
    /// The floor at that time, which tells whether anything has been merged since.
    pub floor: ObjectId,
}

/// A ref of the agent's. Each stash is one, under the name `refs/stash`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SideRef {
    pub name: String,
    pub commit: ObjectId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Continued {
    /// The remote that has the branch, if one is known to.
    pub remote: Option<String>,
    /// Its name there, without `refs/heads/`.
    pub branch: String,
}

/// What the workspace takes from the user's git settings and checkout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Borrowed {
    /// The user's global file of ignore patterns.
    pub excludes: Option<PathBuf>,
    /// Ignore patterns for the files that were copied in, so that none of them can land.
    pub copied: Vec<String>,
    /// The programs that the user's filters name by path.
    pub programs: Vec<PathBuf>,
    /// Where Git LFS keeps its files, from the git directory.
    pub lfs: PathBuf,
}
