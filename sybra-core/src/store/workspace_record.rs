//! What is stored about a session's workspace.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::ObjectId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkspaceRecord {
    /// The repository's main checkout, or the repository itself if it is bare.
    pub repo: PathBuf,
    /// The repository's common git directory.
    pub git_dir: PathBuf,
    /// The folder, under the state folder's `repos`, that holds its object stores.
    pub stores: PathBuf,
    /// The session's branch, without `refs/heads/`.
    pub branch: String,
    /// The branch that was checked out at creation, where a merge lands by default.
    pub target: Option<String>,
    /// The pinned base of review and merge.
    pub base: ObjectId,
    /// The branches, besides `main` and `master`, that are never pushed to.
    pub protected: Vec<String>,
    /// Whether the worktree exists now.
    pub checked_out: bool,
}
