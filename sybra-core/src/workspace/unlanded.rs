//! Which of a session's work has landed, whether through Sybra or by the user's own hand.

use super::Site;
use crate::git::{Git, Objects, Range, Sides};
use crate::model::{ObjectId, Result};

/// The most commits of the target that are tried as the one that a change landed in.
const MAX_CANDIDATES: &str = "--max-count=200";
/// The most paths by which those are picked.
const MAX_PATHS: usize = 100;
/// The most files that are named.
const MAX_NAMED: usize = 5;

/// Where the changes of a commit are, besides in its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// In the base or the target.
    Merged,
    /// Pushed, or on some other branch or tag of the user's.
    Copied,
    Nowhere,
}

impl Site<'_> {
    /// The work in the last snapshot that has not landed, in words.
    pub(super) async fn unlanded(&self) -> Result<Vec<String>> {
        let (last, mut work) = (&self.record.last, Vec::new());
        if self.fate(&last.commit).await? == Fate::Nowhere {
            if last.head == last.commit || self.fate(&last.head).await? == Fate::Nowhere {
                work.push(self.describe_commits(&last.head).await?);
            }
            if last.head != last.commit {
                work.push(self.describe_uncommitted().await?);
            }
        }
        let mut stashes = 0;
        let shared = self.record.side.iter().map(|it| it.commit.clone()).collect();
        let shared = self.stores.among(shared).await?;
        for side in self.record.side.iter().filter(|it| !shared.contains(&it.commit)) {
            if side.name == "refs/stash" {
                stashes += 1;
            } else if !self.git()?.contains(&last.head, &side.commit).await?
                && self.fate(&side.commit).await? == Fate::Nowhere
            {
                let name = side.name.replacen("refs/heads/", "branch ", 1);
                work.push(format!("the {}", name.replacen("refs/tags/", "tag ", 1)));
            }
        }
        work.extend((stashes > 0).then(|| count(stashes, "stash", "stashes")));
        Ok(work)
    }

    /// Whether the session did something, and the target has it. One that never began is not done.
    pub(super) async fn is_merged(&self) -> Result<bool> {
        let record = &self.record;
        let commit = &record.last.commit;
        let has_begun = record.merged
            || (*commit != record.start && !self.git()?.contains(&record.base, commit).await?);
        Ok(has_begun && self.fate(commit).await? == Fate::Merged)
    }

    pub(super) async fn fate(&self, commit: &ObjectId) -> Result<Fate> {
        let record = &self.record;
        if *commit == record.base {
            return Ok(Fate::Merged);
        }
        let tips = self.upstream_tips().await?;
        let upstream = Range::of([commit]).without([&record.base, &record.floor]).without(&tips);
        if self.is_empty(upstream, &[]).await? || self.was_applied(commit, &tips).await? {
            return Ok(Fate::Merged);
        }
        let pushed = Range::of([commit]).without(record.landed.iter().map(|it| &it.commit));
        let own = format!("--exclude={}", record.branch);
        let theirs = ["--not", &own, "--exclude=sybra/*", "--branches", "--remotes", "--tags"];
        let tree = self.tree_of(commit).await?;
        let is_copied = record.landed.iter().any(|it| it.tree == tree)
            || self.is_empty(pushed, &theirs).await?;
        Ok(if is_copied { Fate::Copied } else { Fate::Nowhere })
    }

    /// Whether the changes of `commit` were squashed, rebased or picked onto one of `tips`.
    async fn was_applied(&self, commit: &ObjectId, tips: &[ObjectId]) -> Result<bool> {
        let (base, session) = (self.record.base.clone(), commit.clone());
        let changes =
            Objects::with(self.stores.work(), move |it| it.changes(&base, &session)).await?;
        if changes.is_empty() || tips.is_empty() {
            // Commits that change nothing have landed only as the record of what was merged.
            return Ok(changes.is_empty() && self.record.merged);
        }
        let range = Range::of(tips).without([&self.record.base]);
        let touching = self.git()?.call("rev-list").args([MAX_CANDIDATES, "--stdin", "--"]);
        let touching = touching.args(changes.iter().take(MAX_PATHS).map(|change| &change.path));
        let touching = touching.env("GIT_LITERAL_PATHSPECS", "1").input(range).text().await?;
        let mut candidates = touching.lines().map(str::parse).collect::<Result<Vec<ObjectId>>>()?;
        if candidates.is_empty() {
            return Ok(false);
        }
        for tip in tips {
            self.take_in(tip).await?;
            candidates.insert(0, tip.clone());
        }

        let (base, session) = (self.record.base.clone(), commit.clone());
        Objects::with(self.stores.work(), move |objects| {
            objects.write_nothing();
            candidates.retain(|it| objects.has_commit(it));
            for target in &candidates {
                let blend = objects.merge(Sides { base: &base, session: &session, target })?;
                if blend.conflicts.is_empty() && blend.tree == objects.links(target)?.0 {
                    return Ok(true);
                }
            }
            Ok(false)
        })
        .await
    }

    async fn is_empty(&self, range: Range, more: &[&str]) -> Result<bool> {
        let list = self.git()?.call("rev-list").args(["--max-count=1", "--stdin"]).args(more);
        Ok(list.input(range).text().await?.is_empty())
    }

    async fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId> {
        let commit = commit.clone();
        Objects::with(self.stores.work(), move |objects| Ok(objects.links(&commit)?.0)).await
    }

    async fn describe_commits(&self, head: &ObjectId) -> Result<String> {
        let range = Range::of([head]).without([&self.record.base]);
        let list =
            self.git()?.call("rev-list").args(["--no-commit-header", "--format=.%s", "--stdin"]);
        let subjects = list.input(range).text().await?;
        let newest = subjects.lines().next().unwrap_or_default().trim_start_matches('.');
        Ok(match subjects.lines().count() {
            1 => format!("1 commit ({newest:.72})"),
            many => format!("{many} commits (the last: {newest:.72})"),
        })
    }

    async fn describe_uncommitted(&self) -> Result<String> {
        let last = self.record.last.clone();
        let changes =
            Objects::with(self.stores.work(), move |it| it.changes(&last.head, &last.tree)).await?;
        let named =
            changes.iter().take(MAX_NAMED).map(|it| it.path.to_string_lossy().replace('\n', "\\n"));
        let mut named = named.collect::<Vec<_>>().join(", ");
        if changes.len() > MAX_NAMED {
            named +=
                &format!(" and {}", count(changes.len() - MAX_NAMED, "more file", "more files"));
        }
        Ok(format!("uncommitted changes to {named}"))
    }

    /// Git that sees the snapshots, and the user's refs if their repository remains.
    fn git(&self) -> Result<Git> {
        if self.has_repo() { self.reading_git() } else { self.stores.work_git(self.env()) }
    }
}

fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
