//! Judging a revision and landing it: diffs, verdicts, merges and pushes.
//!
//! All of it works on objects that have been verified, never on a tree that an agent can write.

mod agent;
mod checks;
mod classify;
mod destination;
mod findings;
mod forge;
mod landing;
mod leftovers;
mod patch;
mod plan;
mod repo;
mod scribe;
mod summary;

use std::path::PathBuf;

pub use agent::AgentReviewer;
pub use checks::Checks;
pub(crate) use destination::Destination;
pub(crate) use findings::{check_verdicts, drain_comments, findings_message};
pub(crate) use forge::{Forge, Wording, gh};
pub(crate) use landing::{Receipt, Turn};
pub(crate) use patch::{Extent, hunks, patch};
pub(crate) use plan::{Draft, MergeOrder, Plan, Strategy};
pub(crate) use repo::{Branch, Repo};
pub(crate) use scribe::Scribe;
pub(crate) use summary::{Summarizer, Summary};

use crate::model::path_text;

/// The first few of `paths`, for a message of one line.
pub(crate) fn list_paths(paths: &[PathBuf]) -> String {
    const NAMED: usize = 8;
    let names: Vec<_> =
        paths.iter().take(NAMED).map(|p| path_text(p).replace('\n', "\\n")).collect();
    match paths.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
