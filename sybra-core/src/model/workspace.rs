//! What creating, rewinding and cleaning up workspaces report.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Error, ObjectId, SessionId, Timestamp};

/// A step in the creation of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

/// A numbered snapshot of a session's `HEAD` and files. One is taken whenever a run settles, and
/// before a rewind or a sync.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Checkpoint {
    /// The position in the session, from 1.
    pub number: u32,
    /// When it was taken.
    pub time: Timestamp,
    /// The commit that `HEAD` was at.
    pub head: ObjectId,
    /// The first line of that commit's message.
    pub subject: String,
    /// The revision, as a review names it.
    pub revision: ObjectId,
    /// Whether it holds changes that were not committed.
    pub uncommitted: bool,
    /// How many files differed from the base.
    pub files: usize,
}

/// What removing a session did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Removal {
    /// The session.
    pub session: SessionId,
    /// The work that had not landed, in words. It comes back if the session is restored.
    pub unlanded: Vec<String>,
    /// The ignored files and folders that were in the worktree. They are not kept.
    pub ignored: Vec<String>,
    /// The session's branch, if it stays because the user has moved it or checked it out.
    pub kept_branch: Option<String>,
    /// From when on `gc` deletes the session for good.
    pub restorable_until: Timestamp,
}

/// What a collection did, or in a dry run would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GcReport {
    /// Whether this is only a forecast.
    pub dry_run: bool,
    /// The sessions that were removed, and can be restored: those whose work had been merged, and
    /// those that had no work and whose worktree had been deleted by hand.
    pub removed: Vec<SessionId>,
    /// The ignored files and folders that went with each of those, if any. They are not kept.
    pub ignored: BTreeMap<SessionId, Vec<String>>,
    /// The removed sessions that were past the retention period, and are gone for good.
    pub expired: Vec<SessionId>,
    /// The sessions whose creation was cut short, and has been undone.
    pub abandoned: Vec<SessionId>,
    /// The branches, worktree entries and folders that were left over, in words.
    pub orphans: Vec<String>,
    /// The ignored build folders that were deleted.
    pub reclaimed: Vec<Reclaimed>,
    /// The disk space of each session that remains, the largest first.
    pub sessions: Vec<DiskUse>,
    /// The bytes of all copied history and snapshots.
    pub store_bytes: u64,
    /// The bytes of the spare trees that were dropped.
    pub spare_bytes: u64,
    /// The bytes that were in the trash, or went there.
    pub trash_bytes: u64,
    /// What could not be collected. The rest was.
    pub errors: Vec<Error>,
}

/// The disk space that a session takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DiskUse {
    /// The session.
    pub session: SessionId,
    /// Its worktree, home and git directory together.
    pub bytes: u64,
}

/// A build folder that a collection deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Reclaimed {
    /// The session.
    pub session: SessionId,
    /// The folder, from the top of the worktree.
    pub path: PathBuf,
    /// The disk space that it took.
    pub bytes: u64,
}
