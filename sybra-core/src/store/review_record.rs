//! What is stored about the review of a session.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Comment, ObjectId, Verdict};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReviewRecord {
    /// The revision that a person last looked at.
    pub seen: Option<Revision>,
    /// Line comments that wait for the next message.
    pub comments: Vec<Comment>,
    /// The revision that reviewers last looked at, and what they said.
    pub judged: Option<(Revision, Vec<Verdict>)>,
    /// Where the session has been pushed, the latest last.
    pub pushes: Vec<PushRecord>,
    /// The commits that were pushed in place of the session's own, such as signed copies.
    pub stand_ins: BTreeMap<ObjectId, ObjectId>,
}

/// A session's work at one moment, with the base that it is measured from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub base: ObjectId,
    pub head: ObjectId,
    pub tree: ObjectId,
    /// `head`, or a commit of the uncommitted work on top of it.
    pub commit: ObjectId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PushRecord {
    pub remote: String,
    pub branch: String,
    pub commit: ObjectId,
}
