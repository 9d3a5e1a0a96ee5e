//! Copying the user's history into the base store.

use std::collections::{BTreeMap, BTreeSet};

use super::folders;
use super::source::{Source, read_boundary};
use super::stores::{Stores, named_commits, write_ref};
use crate::git::{Objects, Range};
use crate::model::{ObjectId, Result};

/// How much of a commit's history to copy.
#[derive(Clone, Copy, Debug)]
pub(super) enum Depth<'a> {
    /// At most this many commits. `None` is all of them, or one where the files of the others
    /// would have to be downloaded.
    Newest(Option<u32>),
    /// What connects it to this commit, which the store has.
    Since(&'a ObjectId),
}

impl Stores {
    /// Makes `commit` and its history, as deep as asked, available in the base store.
    pub(super) async fn take_history(
        &self,
        source: &Source,
        commit: &ObjectId,
        depth: Depth<'_>,
    ) -> Result<()> {
        let _lock = self.lock().await?;
        let is_whole = !self.is_shallow()
            && source.promisor().is_none()
            && source.boundary().is_empty()
            && !matches!(depth, Depth::Newest(Some(_)));
        let is_there = !self.among(vec![commit.clone()]).await?.is_empty();
        if is_whole && !is_there {
            let known = named_commits(&self.base().join("refs/bases"));
            self.pack_from(source, Range::of([commit]).without(&known)).await?;
        } else if !is_whole && (!is_there || matches!(depth, Depth::Since(_))) {
            self.take_part(source, commit, depth).await?;
        }
        write_ref(&self.base(), &format!("refs/bases/{commit}"), commit)
    }

    /// Copies some commits, and moves the boundary to where the copied history then ends.
    async fn take_part(&self, source: &Source, commit: &ObjectId, depth: Depth<'_>) -> Result<()> {
        let mut listed = list(source, self, commit, depth).await?;
        if listed.is_empty() {
            listed = list(source, self, commit, Depth::Newest(Some(1))).await?;
        }
        let named = listed.keys().chain(listed.values().flatten()).cloned().collect();
        let present = self.among(named).await?;
        let missing: Vec<_> = listed.keys().filter(|id| !present.contains(id)).cloned().collect();

        let cut_there = source.boundary();
        let is_cut = |id: &ObjectId| {
            let lacks = |parent| !listed.contains_key(parent) && !present.contains(parent);
            listed.get(id).is_none_or(|parents| cut_there.contains(id) || parents.iter().any(lacks))
        };
        let mut boundary = read_boundary(&self.base());
        if !missing.is_empty() {
            source.complete(&missing).await?;
            boundary.extend(missing.iter().filter(|id| is_cut(id)).cloned());
            self.set_boundary(&boundary)?;
            self.pack_from(source, Range::of(&missing).without(&present)).await?;
        }
        boundary.retain(is_cut);
        self.set_boundary(&boundary)
    }

    /// Has the user's git write a pack straight into the base store, which saves indexing it.
    async fn pack_from(&self, source: &Source, range: Range) -> Result<()> {
        let objects = self.base().join("objects");
        let git = source.git.clone().borrowing([source.git_dir.clone()]);
        let pack = git.call("pack-objects").env("GIT_OBJECT_DIRECTORY", &objects);
        let pack = pack.env("GIT_SHALLOW_FILE", self.base().join("shallow"));
        let pack = pack.env("GIT_NO_LAZY_FETCH", "1");
        let pack = pack.args(["--revs", "--quiet", "--non-empty", "--delta-base-offset"]);
        pack.arg(objects.join("pack/pack")).input(range).run().await.map(drop)
    }

    /// Those of `commits` that the base store has.
    pub(super) async fn among(&self, commits: Vec<ObjectId>) -> Result<BTreeSet<ObjectId>> {
        Objects::with(self.base(), |objects| {
            Ok(commits.into_iter().filter(|id| objects.has_commit(id)).collect())
        })
        .await
    }

    pub(super) fn set_boundary(&self, commits: &BTreeSet<ObjectId>) -> Result<()> {
        [self.work(), self.base()].iter().try_for_each(|store| match store.join("shallow") {
            file if commits.is_empty() => folders::delete(&file),
            file => folders::replace(&file, Vec::from(Range::of(commits))),
        })
    }
}

/// The commits to copy, each with its parents.
async fn list(
    source: &Source,
    stores: &Stores,
    commit: &ObjectId,
    depth: Depth<'_>,
) -> Result<BTreeMap<ObjectId, Vec<ObjectId>>> {
    let limit = match depth {
        Depth::Since(known) => Some(format!("^{known}")),
        Depth::Newest(_) if source.promisor().is_some() => Some("--max-count=1".to_owned()),
        Depth::Newest(count) => count.map(|count| format!("--max-count={}", count.max(1))),
    };
    let git = source.git.clone().borrowing([stores.base()]);
    let lines =
        git.call("rev-list").args(["--parents", commit.as_str()]).args(limit).text().await?;
    let parse = |line: &str| {
        let mut ids = line.split(' ').map(str::parse).collect::<Result<Vec<ObjectId>>>()?;
        Ok((ids.remove(0), ids))
    };
    lines.lines().map(parse).collect()
}
