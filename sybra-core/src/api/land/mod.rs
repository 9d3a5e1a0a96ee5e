//! Getting a session's work into a branch, and the target's work into a session.

mod conflicts;
mod merge;
mod push;
mod sync;

pub use conflicts::Conflict;
pub(super) use merge::recover;
pub use merge::{Merge, Merged};
pub use push::{PullRequest, Push, Pushed};
pub use sync::Synced;

use crate::model::{Error, ErrorKind, SessionId};
use crate::review::list_paths;

fn conflict(session: &SessionId, branch: &str, paths: &[std::path::PathBuf]) -> Error {
    let message = format!("session {session} conflicts with `{branch}` in {}", list_paths(paths));
    Error::new(ErrorKind::Conflict, message).with_hint(format!(
        "run `sybra sync {session}` to bring its target in and have the agent resolve that"
    ))
}

fn nothing_to_land(session: &SessionId) -> Error {
    Error::new(ErrorKind::WrongState, format!("session {session} has no changes to land"))
        .with_hint(format!("run `sybra send {session}` to give it work, or `sybra rm {session}`"))
}
