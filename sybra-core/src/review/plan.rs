//! Which commits carry a revision onto another commit. Only trees are written here.
//!
//! Every plan ends in the same tree: the three-way merge from the pinned base. The session's
//! history decides how the change is split up, never what it is.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::git::{Author, Objects, RawCommit, Sides};
use crate::model::{ObjectId, Result};
use crate::store::Snapshot;

/// How a session's commits appear on the branch that they land on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// As they are, joined by a merge commit unless the branch can move forward to them and keep
    /// its own commits as first parents.
    #[default]
    Merge,
    /// As they are, on a branch that is the session's own.
    Publish,
    /// As one commit.
    Squash,
    /// Copied one by one onto the branch.
    Rebase,
}

/// What to plan.
pub(crate) struct MergeOrder {
    pub revision: Snapshot,
    pub onto: ObjectId,
    pub strategy: Strategy,
    /// The session's title, from which the default messages are made.
    pub title: String,
    /// The message of the commit that stands for the whole change.
    pub message: Option<String>,
}

/// The commits to write, in the order of these fields.
#[derive(Debug)]
pub(crate) struct Plan {
    /// The session's own commits, which keep their trees and their shape.
    pub kept: Vec<RawCommit>,
    /// The commit that `line` starts from: the last of `kept`, if there are any.
    pub start: ObjectId,
    /// New commits, each on top of the one before.
    pub line: Vec<Draft>,
    /// A commit that joins all that to the commit that it names.
    pub join: Option<(ObjectId, Draft)>,
}

/// A commit that has yet to be written.
#[derive(Debug)]
pub(crate) struct Draft {
    pub tree: ObjectId,
    pub message: String,
    /// The default is the user.
    pub author: Option<Author>,
    /// The commit of uncommitted work that this is the user's copy of, with the same parent.
    pub stands_for: Option<ObjectId>,
    /// The second parent, if it completes a merge that the agent left uncommitted.
    pub joins: Option<ObjectId>,
}

impl Draft {
    pub fn new(tree: &ObjectId, message: impl Into<String>) -> Self {
        let (tree, message) = (tree.clone(), message.into());
        Self { tree, message, author: None, stands_for: None, joins: None }
    }

    pub fn copy_of(commit: &RawCommit, tree: &ObjectId) -> Self {
        Self { author: Some(commit.author.clone()), ..Self::new(tree, &commit.message) }
    }
}

impl Plan {
    /// Whether there is nothing to add to the commit that it was made for.
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty() && self.line.is_empty()
    }
}

impl MergeOrder {
    /// Whether the revision changes nothing of its base.
    pub fn is_empty(&self, objects: &Objects) -> Result<bool> {
        Ok(objects.raw_commit(&self.revision.base)?.tree == self.revision.tree)
    }

    /// The plan, or the paths that conflict. It is empty if `onto` has the whole change already.
    pub fn plan(&self, objects: &Objects) -> Result<Result<Plan, Vec<PathBuf>>> {
        let Self { revision: Snapshot { base, head, commit, .. }, onto, .. } = self;
        let unresolved = self.unresolved(objects)?;
        if !unresolved.is_empty() {
            return Ok(Err(unresolved));
        }
        let blend = objects.merge(Sides { base, session: commit, target: onto })?;
        if !blend.conflicts.is_empty() {
            return Ok(Err(blend.conflicts));
        }
        let mut plan = Plan { kept: Vec::new(), start: onto.clone(), line: Vec::new(), join: None };
        let before = objects.raw_commit(onto)?.tree;
        if blend.tree == before {
            return Ok(Ok(plan));
        }

        let commits = objects.commits_since(&[base], head)?;
        let has_commits = !commits.is_empty();
        let has_base = objects.descends(head, base)?;
        let can_keep = match self.strategy {
            Strategy::Squash => {
                plan.line.push(Draft::new(&blend.tree, self.whole_message(&commits)));
                return Ok(Ok(plan));
            }
            // Keeping the commits would claim for the branch whatever the base has and it lacks.
            Strategy::Merge | Strategy::Publish => {
                (has_commits || (has_base && base == onto))
                    && objects.descends(onto, base)?
                    && objects.descends(self.revision.reach(), base)?
            }
            Strategy::Rebase => {
                has_base && base == onto && commits.iter().all(|c| c.parents.len() == 1)
            }
        };

        let rest = self.uncommitted_message(&commits);
        let strays = self.strategy == Strategy::Merge && first_parent_below(&commits, head) != onto;
        if can_keep {
            // Whatever else is being merged has not been reviewed, so only the base is joined.
            let (stands_for, joins) = (Some(commit.clone()), (!has_base).then(|| base.clone()));
            let uncommitted = Draft { stands_for, joins, ..Draft::new(&self.revision.tree, rest) };
            plan.line.extend((commit != head).then_some(uncommitted));
            (plan.kept, plan.start) = (commits, head.clone());
        } else {
            plan.line = self.replay(objects, &commits, before, Draft::new(&blend.tree, rest))?;
        }
        let wants_join = self.strategy == Strategy::Merge && has_commits && self.message.is_some();
        if wants_join || (can_keep && (base != onto || strays)) {
            let message = self.message.clone().unwrap_or_else(|| format!("Merge: {}", self.title));
            plan.join = Some((onto.clone(), Draft::new(&blend.tree, message)));
        }
        Ok(Ok(plan))
    }

    /// The paths that still conflict in a merge that the session is in the middle of.
    fn unresolved(&self, objects: &Objects) -> Result<Vec<PathBuf>> {
        if self.revision.merging.is_none() {
            return Ok(Vec::new());
        }
        let listing = objects.raw_commit(&self.revision.commit)?.message;
        let mut paths: Vec<_> =
            listing.lines().filter_map(|line| Some(line.split_once('\t')?.1.into())).collect();
        paths.dedup();
        Ok(paths)
    }

    /// Copies `commits` onto `tree`, and ends in the tree of `last`. From the first one that does
    /// not apply by itself, such as one whose conflict a later merge resolved, they become one.
    fn replay(
        &self,
        objects: &Objects,
        commits: &[RawCommit],
        mut tree: ObjectId,
        last: Draft,
    ) -> Result<Vec<Draft>> {
        let Snapshot { base, head, commit: whole, .. } = &self.revision;
        let own: HashSet<_> = commits.iter().map(|commit| &commit.id).collect();
        let rewrote_base = !objects.descends(self.revision.reach(), base)?;
        let commits: Vec<_> = commits.iter().filter(|commit| commit.parents.len() < 2).collect();
        let mut line = Vec::new();
        for (position, commit) in commits.iter().enumerate() {
            let parent =
                commit.parents.first().filter(|parent| !rewrote_base || own.contains(parent));
            let step = Sides { base: parent.unwrap_or(base), session: &commit.id, target: &tree };
            let blend = objects.merge(step)?;
            if !blend.conflicts.is_empty() {
                let messages: Vec<_> =
                    commits[position..].iter().map(|c| c.message.trim()).collect();
                line.push(Draft {
                    message: messages.join("\n\n"),
                    ..Draft::copy_of(commit, &last.tree)
                });
                return Ok(line);
            }
            line.extend((blend.tree != tree).then(|| Draft::copy_of(commit, &blend.tree)));
            tree = blend.tree;
        }
        match line.last_mut() {
            _ if tree == last.tree => {}
            Some(end) if whole == head => end.tree = last.tree,
            _ => line.push(last),
        }
        Ok(line)
    }

    fn whole_message(&self, commits: &[RawCommit]) -> String {
        let commits: Vec<_> = commits.iter().filter(|commit| commit.parents.len() < 2).collect();
        match (&self.message, &commits[..]) {
            (Some(message), _) => message.clone(),
            (None, []) => self.title.clone(),
            (None, [only]) if only.id == self.revision.commit => only.message.clone(),
            (None, _) => commits.iter().fold(format!("{}\n", self.title), |message, commit| {
                format!("{message}\n* {}", commit.subject())
            }),
        }
    }

    fn uncommitted_message(&self, commits: &[RawCommit]) -> String {
        match &self.message {
            Some(message) if commits.is_empty() || self.strategy == Strategy::Rebase => {
                message.clone()
            }
            _ => self.title.clone(),
        }
    }
}

/// Where the line of first parents from `head` leaves `commits`.
fn first_parent_below<'a>(commits: &'a [RawCommit], head: &'a ObjectId) -> &'a ObjectId {
    let first: HashMap<_, _> = commits.iter().map(|it| (&it.id, it.parents.first())).collect();
    std::iter::successors(Some(head), |id| *first.get(id)?).last().unwrap_or(head)
}
