//! Small questions about a repository's objects and refs.

use super::objects::{from_gix, to_gix};
use super::{Git, Objects};
use crate::model::{Context, ErrorKind, ObjectId, Result};

impl Objects {
    /// Whether `id` is a commit that this repository holds.
    pub fn has_commit(&self, id: &ObjectId) -> bool {
        let id = to_gix(id);
        id.kind() == self.repo.object_hash()
            && self
                .repo
                .find_header(id)
                .is_ok_and(|found| found.kind() == gix::object::Kind::Commit)
    }

    /// A commit's tree and parents.
    pub fn links(&self, commit: &ObjectId) -> Result<(ObjectId, Vec<ObjectId>)> {
        let read = || -> gix::Result<_> {
            let commit = self.repo.find_commit(to_gix(commit))?;
            Ok((from_gix(commit.tree_id()?), commit.parent_ids().map(from_gix).collect()))
        };
        read().or_fail(ErrorKind::Git, format_args!("read commit {commit}"))
    }

    /// What the ref with this full name points at. Refs in a reftable are not found.
    pub fn ref_target(&self, name: &str) -> Result<Option<ObjectId>> {
        let read = || -> gix::Result<_> {
            let found = self.repo.try_find_reference(name)?;
            found.map(|mut found| Ok(from_gix(found.peel_to_id()?))).transpose()
        };
        read().or_fail(ErrorKind::Git, format_args!("read {name}"))
    }
}

impl Git {
    /// Whether `commit` is `ancestor` or has it in its history.
    pub async fn contains(&self, commit: &ObjectId, ancestor: &ObjectId) -> Result<bool> {
        let ask =
            self.call("merge-base").args(["--is-ancestor", ancestor.as_str(), commit.as_str()]);
        Ok(commit == ancestor || ask.optional().await?.is_some())
    }

    /// The newest commit that `commit` shares with any of `tips`.
    pub async fn fork(&self, commit: &ObjectId, tips: &[ObjectId]) -> Result<Option<ObjectId>> {
        if tips.is_empty() {
            return Ok(None);
        }
        let ask =
            self.call("merge-base").arg(commit.as_str()).args(tips.iter().map(ObjectId::as_str));
        ask.optional().await?.map(|found| found.text().parse()).transpose()
    }
}
