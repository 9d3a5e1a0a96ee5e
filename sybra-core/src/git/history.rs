//! The commits between two points.

use std::collections::HashMap;

use super::Objects;
use super::objects::{from_gix, to_gix};
use crate::model::{Context, Error, ErrorKind, ObjectId, Result, Timestamp};

/// The most commits that a session may have on top of its base.
const MAX_COMMITS: usize = 10_000;

/// The largest commit object, which is mostly its message.
const MAX_COMMIT_SIZE: u64 = 1 << 20;

/// A commit object.
#[derive(Clone, Debug)]
pub(crate) struct RawCommit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    pub author: Author,
    pub message: String,
    /// Whether the fields above say all there is to it, with no extra header.
    pub plain: bool,
}

impl RawCommit {
    /// The first line of its message.
    pub fn subject(&self) -> &str {
        self.message.trim().lines().next().unwrap_or_default()
    }
}

/// Who wrote a commit, and when.
#[derive(Clone, Debug)]
pub(crate) struct Author {
    pub name: String,
    pub email: String,
    pub time: Timestamp,
    /// The time with its zone, as `GIT_AUTHOR_DATE` takes it.
    pub date: String,
}

impl Objects {
    /// The commits that `head` has and none of `known` has, parents before their children.
    pub fn commits_since(&self, known: &[&ObjectId], head: &ObjectId) -> Result<Vec<RawCommit>> {
        let walk =
            self.repo.rev_walk([to_gix(head)]).with_hidden(known.iter().copied().map(to_gix));
        let mut unplaced = HashMap::new();
        for step in walk.all().or_fail(ErrorKind::Git, "read the history")? {
            let id = from_gix(step.or_fail(ErrorKind::Git, "read the history")?.id);
            unplaced.insert(id.clone(), self.raw_commit(&id)?);
            if unplaced.len() > MAX_COMMITS {
                return Err(too_large(format!("the session has over {MAX_COMMITS} commits")));
            }
        }

        // Dates are the agent's to choose, so the order comes from the graph alone.
        let mut ordered = Vec::with_capacity(unplaced.len());
        let mut path = Vec::from_iter(unplaced.remove(head));
        while let Some(commit) = path.last() {
            match commit.parents.iter().find_map(|parent| unplaced.remove(parent)) {
                Some(parent) => path.push(parent),
                None => ordered.extend(path.pop()),
            }
        }
        Ok(ordered)
    }

    pub fn raw_commit(&self, id: &ObjectId) -> Result<RawCommit> {
        if self.repo.find_header(to_gix(id)).is_ok_and(|header| header.size() > MAX_COMMIT_SIZE) {
            return Err(too_large(format!("the message of commit {} is over 1 MiB", id.short())));
        }
        let read = || -> gix::Result<_> {
            let object = self.repo.find_commit(to_gix(id))?;
            let commit = object.decode()?;
            let author = commit.author()?;
            let time = author.time().unwrap_or_default();
            Ok(RawCommit {
                id: id.clone(),
                tree: from_gix(commit.tree()),
                parents: commit.parents().map(from_gix).collect(),
                author: Author {
                    name: author.name.to_string(),
                    email: author.email.to_string(),
                    time: Timestamp::from_unix_millis(time.seconds.saturating_mul(1000)),
                    date: format!("@{time}"),
                },
                message: commit.message.to_string(),
                plain: commit.extra_headers.is_empty(),
            })
        };
        read().or_fail(ErrorKind::Git, format_args!("read commit {id}"))
    }

    /// Whether `commit` is `ancestor` or has it in its history.
    pub fn descends(&self, commit: &ObjectId, ancestor: &ObjectId) -> Result<bool> {
        let answer = self.repo.is_ancestor(to_gix(ancestor), to_gix(commit));
        answer.or_fail(ErrorKind::Git, "read the history")
    }

    /// The id of the tree that has no files.
    pub fn empty_tree(&self) -> ObjectId {
        from_gix(self.repo.empty_tree().id)
    }
}

fn too_large(message: String) -> Error {
    Error::new(ErrorKind::TooLarge, message).with_hint("have the agent squash its commits")
}
