//! The commits and files of a revision, worked out from objects alone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::classify::{Text, flags, is_noise};
use super::leftovers::leftovers;
use crate::git::{Delta, Entry, Objects, RawCommit, Sides, edits};
use crate::model::{
    Commit, Error, ErrorKind, FileChange, FileStatus, Flag, ObjectId, Result, path_text,
};
use crate::store::Snapshot;

/// A file with more changed lines than this is collapsed.
const MANY_LINES: usize = 3_000;

/// A file with more bytes than this in its changed lines is collapsed.
const MANY_BYTES: usize = 512 << 10;

/// All of a review but its lines. It serialises as a review does.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct Summary {
    pub base: ObjectId,
    pub revision: ObjectId,
    pub commits: Vec<Commit>,
    pub files: Vec<FileChange>,
}

/// Builds summaries.
pub(crate) struct Summarizer<'a> {
    pub objects: &'a Objects,
    /// The names of the files and folders that agents read their settings from.
    pub agent_settings: &'a [String],
}

impl Summarizer<'_> {
    /// The whole of a revision. The last summary is kept in the file `cache`.
    pub fn whole(&self, revision: &Snapshot, cache: &Path) -> Result<Summary> {
        let key = serde_json::json!([env!("CARGO_PKG_VERSION"), revision, self.agent_settings]);
        let kept = std::fs::read(cache).ok().and_then(|json| serde_json::from_slice(&json).ok());
        if let Some((_, summary)) = kept.filter(|(of, _): &(serde_json::Value, _)| *of == key) {
            return Ok(summary);
        }
        let commits = self.objects.commits_since(&[&revision.base], &revision.head)?;
        let summary = self.summarize(&revision.base, &revision.base, &commits, revision)?;
        if summary.paths().all(|path| path.to_str().is_some()) {
            keep(cache, &(key, &summary)).ok();
        }
        Ok(summary)
    }

    /// What has changed from `seen` to `revision`, leaving out what came from the target.
    pub fn since(&self, seen: &Snapshot, revision: &Snapshot) -> Result<Summary> {
        let sides = Sides { base: &seen.base, session: &seen.commit, target: &revision.base };
        let start = self.objects.merge(sides)?.tree;
        let commits = self.objects.commits_since(&[&revision.base, &seen.head], &revision.head)?;
        self.summarize(&seen.commit, &start, &commits, revision)
    }

    fn summarize(
        &self,
        base: &ObjectId,
        start: &ObjectId,
        commits: &[RawCommit],
        revision: &Snapshot,
    ) -> Result<Summary> {
        let objects = self.objects;
        let deltas = objects.changes_with_renames(start, &revision.commit)?;
        let uncommitted = objects.changes(&revision.head, &revision.commit)?;
        let uncommitted: HashSet<_> = uncommitted.iter().map(|file| &file.path).collect();
        let generated = objects.marked(&revision.base, "linguist-generated", &deltas)?;

        let mut files = Vec::with_capacity(deltas.len());
        for (delta, generated) in deltas.into_iter().zip(generated) {
            let mut file = self.describe(delta)?;
            file.uncommitted =
                file.old_path.iter().chain([&file.path]).any(|path| uncommitted.contains(path));
            file.collapsed |= file.flags.is_empty() && (generated || is_noise(&file.path));
            files.push(file);
        }

        let mut summary = Summary {
            base: base.clone(),
            revision: revision.commit.clone(),
            commits: vec![],
            files,
        };
        for (commit, found) in commits.iter().zip(leftovers(objects, &summary, commits)?) {
            summary.commits.push(describe_commit(commit, found.into_iter().map(|left| left.path)));
        }
        Ok(summary)
    }

    fn describe(&self, delta: Delta) -> Result<FileChange> {
        let flags = flags(&delta, self.agent_settings);
        let text = Text::read(self.objects, delta.old.as_ref(), delta.new.as_ref())?;
        let Delta { path, old_path, old, new } = delta;
        let mut file = FileChange {
            status: match (&old, &new, &old_path) {
                (None, ..) => FileStatus::Added,
                (_, None, _) => FileStatus::Deleted,
                (.., Some(_)) => FileStatus::Renamed,
                _ => FileStatus::Modified,
            },
            path,
            old_path,
            added: 0,
            removed: 0,
            old_mode: old.as_ref().map(|entry| entry.mode),
            new_mode: new.as_ref().map(|entry| entry.mode),
            old_id: old.map(|entry| entry.id),
            new_id: new.map(|entry| entry.id),
            binary: text.as_ref().is_none_or(|text| flags.is_empty() && text.is_binary()),
            uncommitted: false,
            collapsed: text.is_none(),
            flags,
        };
        if let Some(text) = text.filter(|_| !file.binary) {
            count_lines(&mut file, &text);
        }
        Ok(file)
    }
}

fn count_lines(file: &mut FileChange, text: &Text) {
    let (old, new) = text.lines();
    let (mut added, mut removed) = (Vec::<&[u8]>::new(), Vec::<&[u8]>::new());
    for edit in edits(&text.old, &text.new) {
        removed.extend(&old[edit.old]);
        added.extend(&new[edit.new]);
    }
    (file.added, file.removed) = (added.len() as u32, removed.len() as u32);
    let bytes: usize = added.iter().chain(&removed).map(|line| line.len()).sum();
    file.collapsed = added.len() + removed.len() > MANY_LINES || bytes > MANY_BYTES;
    if [b"<<<<<<< ", b">>>>>>> "].iter().all(|mark| added.iter().any(|l| l.starts_with(*mark))) {
        file.flags.push(Flag::ConflictMarkers);
    }
}

fn describe_commit(commit: &RawCommit, history_only: impl Iterator<Item = PathBuf>) -> Commit {
    let (_, body) = commit.message.trim().split_once('\n').unwrap_or_default();
    Commit {
        id: commit.id.clone(),
        subject: commit.subject().to_owned(),
        body: body.trim().to_owned(),
        author: format!("{} <{}>", commit.author.name, commit.author.email),
        time: commit.author.time,
        history_only: history_only.collect(),
    }
}

fn keep(cache: &Path, value: &impl Serialize) -> std::io::Result<()> {
    let file = tempfile::NamedTempFile::new_in(cache.parent().unwrap_or(cache))?;
    std::fs::write(&file, serde_json::to_vec(value)?)?;
    Ok(file.persist(cache).map(drop)?)
}

impl Summary {
    /// The file that is or was at `path`.
    pub fn file(&self, path: &Path) -> Result<&FileChange> {
        let now = self.files.iter().find(|file| is_named(&file.path, path));
        let was = |file: &&FileChange| file.old_path.as_ref().is_some_and(|p| is_named(p, path));
        now.or_else(|| self.files.iter().find(was)).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("`{}` is not in this change", path_text(path)))
                .with_hint("give its path from the root of the repository, as the review lists it")
        })
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let files = self.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        files.chain(self.commits.iter().flat_map(|commit| &commit.history_only))
    }
}

/// Whether a caller who asks for `asked` means `path`.
pub(super) fn is_named(path: &Path, asked: &Path) -> bool {
    let asked = asked.strip_prefix(".").unwrap_or(asked);
    path == asked || *path_text(path) == *asked.as_os_str()
}

/// The old and the new version of a file.
pub(super) fn versions(file: &FileChange) -> [Option<Entry>; 2] {
    [(file.old_mode, &file.old_id), (file.new_mode, &file.new_id)]
        .map(|(mode, id)| Some(Entry { mode: mode?, id: id.clone()? }))
}
