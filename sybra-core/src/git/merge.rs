//! Three-way merges of trees, from a base that the caller names.

use std::collections::BTreeSet;
use std::path::PathBuf;

use gix::merge::blob::builtin_driver::text::Labels;
use gix::merge::tree::TreatAsUnresolved;

use super::Objects;
use super::diff::{Delta, Entry, entry, to_path};
use super::objects::from_gix;
use crate::model::{Context, ErrorKind, ObjectId, Result};

/// The commits or trees to merge.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sides<'a> {
    pub base: &'a ObjectId,
    /// The session's work. It comes first between conflict markers.
    pub session: &'a ObjectId,
    /// What it is merged with. Only this side's attributes have a say in how files merge.
    pub target: &'a ObjectId,
}

/// The result of a merge.
#[derive(Clone, Debug)]
pub(crate) struct Blend {
    /// The merged tree. Where there are conflicts, its files hold markers.
    pub tree: ObjectId,
    /// The paths that conflict, in order.
    pub conflicts: Vec<PathBuf>,
    /// What an index holds for those paths: each version under its stage, from 1 to 3.
    pub stages: Vec<(PathBuf, u32, Entry)>,
}

/// What one side has changed. It tells, without a merge, that another side cannot conflict with it.
pub(crate) struct Footprint {
    paths: BTreeSet<PathBuf>,
    adds: bool,
    deletes: bool,
}

impl Footprint {
    pub fn of(changes: Vec<Delta>) -> Self {
        Self {
            adds: changes.iter().any(|file| file.old.is_none()),
            deletes: changes.iter().any(|file| file.new.is_none()),
            paths: changes.into_iter().map(|file| file.path).collect(),
        }
    }

    /// Whether one of `theirs` is at, above or below one of its paths. A deletion could also be part
    /// of moving a folder that the other side adds to.
    pub fn could_meet(&self, theirs: &[Delta]) -> bool {
        theirs.iter().any(|Delta { path, old, new, .. }| {
            (self.deletes && old.is_none())
                || (self.adds && new.is_none())
                || path.ancestors().any(|above| self.paths.contains(above))
                || self
                    .paths
                    .range::<PathBuf, _>(path..)
                    .next()
                    .is_some_and(|it| it.starts_with(path))
        })
    }
}

impl Objects {
    /// Merges and writes the result. No merge driver or filter program runs.
    pub fn merge(&self, sides: Sides<'_>) -> Result<Blend> {
        let tree = |side| self.find_tree(side).map(|tree| tree.id);
        let (base, ours, theirs) = (tree(sides.base)?, tree(sides.session)?, tree(sides.target)?);
        let clean =
            |tree| Blend { tree: from_gix(tree), conflicts: Vec::new(), stages: Vec::new() };
        if base == theirs {
            return Ok(clean(ours));
        }
        let attributes =
            self.attributes(sides.target, &self.changes(sides.base, sides.session)?)?;
        let mut comparer = self.comparer()?;
        let repo = &self.repo;

        let merge = || -> gix::Result<Blend> {
            let mut files = repo.merge_resource_cache(Default::default())?;
            files.attr_stack = attributes;
            let (current, other) = (Some("session".into()), Some("target".into()));
            let mut outcome = gix::merge::plumbing::tree(
                &base,
                &ours,
                &theirs,
                Labels { ancestor: Some("base".into()), current, other },
                repo,
                |bytes| Ok(repo.write_blob(bytes)?.detach()),
                &mut Default::default(),
                &mut comparer,
                &mut files,
                Default::default(),
                repo.tree_merge_options()?.into(),
            )?;
            let written =
                outcome.tree.write(|tree| repo.write_object(tree).map(gix::Id::detach))?;
            let mut blend = clean(written);
            let strictness = TreatAsUnresolved::git();
            if !outcome.has_unresolved_conflicts(strictness) {
                return Ok(blend);
            }

            let index = outcome.index.to_index(strictness, None, repo, Default::default())?;
            for file in index.entries().iter().filter(|file| file.stage_raw() != 0) {
                let version = file.mode.to_tree_entry_mode().and_then(|mode| entry(mode, file.id));
                let path = to_path(file.path(&index));
                blend.stages.extend(version.map(|found| (path.clone(), file.stage_raw(), found)));
                blend.conflicts.push(path);
            }
            if blend.conflicts.is_empty() {
                // A folder that was renamed in two directions conflicts without an unmerged file.
                let places = outcome.conflicts.iter().map(|found| to_path(found.ours.location()));
                blend.conflicts.extend(places.chain([PathBuf::from(".")]).take(1));
            }
            blend.conflicts.dedup();
            Ok(blend)
        };
        merge().or_fail(ErrorKind::Git, "merge")
    }

    /// Keeps all later writes in memory, for merges that are only trials.
    pub fn write_nothing(&mut self) {
        self.repo.objects.enable_object_memory();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FileMode;

    /// Each word is a path after `+`, `-` or `~`.
    fn changes(words: &str) -> Vec<Delta> {
        let file = Entry { mode: FileMode::File, id: "1".repeat(40).parse().unwrap() };
        let change = |word: &str| Delta {
            path: word[1..].into(),
            old_path: None,
            old: (!word.starts_with('+')).then(|| file.clone()),
            new: (!word.starts_with('-')).then(|| file.clone()),
        };
        words.split(' ').map(change).collect()
    }

    #[test]
    fn only_changes_that_are_apart_are_spared_a_merge() {
        for (one, other, could_meet) in [
            ("~a/b +a/c", "~a/bb +a/d", false),
            ("-a/b +c/b", "~a/d", false),
            ("~a/b", "-a/b", true),
            ("+a.txt +a/b/c", "+a", true),
            ("-a/b +c/b", "+a/new", true),
        ] {
            for (ours, theirs) in [(one, other), (other, one)] {
                let found = Footprint::of(changes(ours)).could_meet(&changes(theirs));
                assert_eq!(found, could_meet, "{ours} and {theirs}");
            }
        }
    }
}
