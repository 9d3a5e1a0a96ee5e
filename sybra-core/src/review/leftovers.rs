//! What a session's commits add and later take away. The diff lacks it, yet it lands with them.

use std::collections::HashSet;
use std::path::PathBuf;

use super::Summary;
use super::classify::{is_binary, lines};
use crate::git::{Delta, Entry, Objects, RawCommit};
use crate::model::{ObjectId, Result};

/// One commit's version of a file, as far as it is found only in history.
pub(super) struct Leftover {
    pub path: PathBuf,
    /// The lines that the commit adds and the revision lacks. None if the file is not text.
    pub lines: Vec<Vec<u8>>,
}

/// The leftovers of each of `commits`, given what `shown` shows.
pub(super) fn leftovers(
    objects: &Objects,
    shown: &Summary,
    commits: &[RawCommit],
) -> Result<Vec<Vec<Leftover>>> {
    let known: HashSet<_> =
        shown.files.iter().flat_map(|file| file.old_id.iter().chain(&file.new_id)).collect();
    let nothing = objects.empty_tree();
    let of_commit = |commit: &RawCommit| {
        let mut found = Vec::new();
        for Delta { path, new, .. } in
            objects.changes(commit.parents.first().unwrap_or(&nothing), &commit.id)?
        {
            let Some(new) = new.filter(|new| !known.contains(&new.id)) else { continue };
            let elsewhere = [&shown.revision, &shown.base].into_iter().chain(&commit.parents);
            found.extend(leftover(objects, path, &new, elsewhere)?);
        }
        Ok(found)
    };
    commits.iter().map(of_commit).collect()
}

fn leftover<'a>(
    objects: &Objects,
    path: PathBuf,
    version: &Entry,
    elsewhere: impl Iterator<Item = &'a ObjectId>,
) -> Result<Option<Leftover>> {
    let mut others = Vec::new();
    for commit in elsewhere {
        match objects.entry(commit, &path)? {
            Some(other) if other.id == version.id => return Ok(None),
            other => others.extend(other),
        }
    }
    let Some(content) = objects.content(version)?.filter(|content| !is_binary(content)) else {
        return Ok(Some(Leftover { path, lines: Vec::new() }));
    };
    let others: Vec<_> =
        others.iter().map(|other| objects.content(other)).collect::<Result<_>>()?;
    let known: HashSet<_> =
        others.iter().flatten().flat_map(|other| lines(other)).map(<[u8]>::trim_ascii).collect();
    let lines: Vec<_> = lines(&content)
        .filter(|line| !line.trim_ascii().is_empty() && !known.contains(line.trim_ascii()))
        .map(|line| line.trim_ascii_end().to_vec())
        .collect();
    Ok((!lines.is_empty() || others.is_empty()).then_some(Leftover { path, lines }))
}
