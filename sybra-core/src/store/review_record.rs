//! What is stored about the review of a session.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::model::{Comment, ObjectId, Verdict};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReviewRecord {
    /// The revision that a person last looked at.
    pub seen: Option<Snapshot>,
    /// Line comments that wait for the next message.
    pub comments: Vec<Comment>,
    /// The revision that reviewers last looked at, and what they said.
    pub judged: Option<(Snapshot, Vec<Verdict>)>,
    /// Where the session has been pushed, the latest last.
    pub pushes: Vec<PushRecord>,
    /// The commits that were pushed in place of the session's own, such as signed copies.
    pub stand_ins: BTreeMap<ObjectId, ObjectId>,
    /// For each revision that was merged, where that left the branch.
    pub merged_as: BTreeMap<ObjectId, ObjectId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PushRecord {
    pub remote: String,
    pub branch: String,
    pub commit: ObjectId,
}
