//! What creating, rewinding and cleaning up workspaces report.

use serde::{Deserialize, Serialize};

/// A step in the creation of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// History is being copied for the sandbox to read. Only the first session of a repository
    /// copies much.
    CopyingHistory,
    /// The worktree is being filled.
    CheckingOut,
    /// The repository's setup script is running.
    RunningSetup,
    /// A line for the user: the setup script's output, or a note on what was left out.
    Output(String),
}
