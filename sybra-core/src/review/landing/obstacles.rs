//! Whether a checkout can take a change without losing anything.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Receipt;
use super::checkout::first_on_disk;
use crate::git::{Delta, Git, to_path};
use crate::model::{Error, ErrorKind, FileMode, Result};
use crate::review::list_paths;
use crate::store::blocking;

/// Refuses, naming the files, unless `changes` can be written to `tree`. `git` is aimed at it.
pub(super) async fn check(
    git: &Git,
    tree: &Path,
    receipt: &Receipt,
    changes: Vec<Delta>,
) -> Result<()> {
    let (old, new) = (receipt.old.as_str(), receipt.new.as_str());
    let refuse = |what: &str, paths: &[PathBuf], hint: &str| {
        let (tree, paths) = (tree.display(), list_paths(paths));
        Err(Error::new(ErrorKind::Conflict, format!("the merge would {what} in {tree}: {paths}"))
            .with_hint(hint))
    };

    refresh(git).await?;
    let listing =
        git.call("diff-index").args(["--name-only", "-z", "--ignore-submodules", old, "--"]);
    let listing = listing.run().await?.stdout;
    let dirty: HashSet<_> = listing.split(|byte| *byte == 0).map(to_path).collect();
    let edited = changes.iter().map(|file| &file.path).filter(|path| dirty.contains(*path));
    let edited: Vec<_> = edited.cloned().collect();
    if !edited.is_empty() {
        return refuse(
            "overwrite uncommitted changes",
            &edited,
            "commit or stash them, then merge again",
        );
    }

    let root = tree.to_owned();
    let strays = blocking(move || Ok(in_the_way(&root, &changes))).await?;
    if !strays.is_empty() {
        return refuse(
            "overwrite files that git does not track",
            &strays,
            "move them, then merge again",
        );
    }

    let trial = git.call("read-tree").args(["-m", "-u", "--dry-run", old, new]).run().await;
    trial.map(drop).map_err(|refusal| {
        Error::new(
            ErrorKind::Conflict,
            format!("{} cannot take the merge: {refusal}", tree.display()),
        )
        .with_hint("commit, stash or move what is in the way, then merge again")
    })
}

/// Has git look again at files whose dates have changed, so that it knows which really differ.
pub(super) async fn refresh(git: &Git) -> Result<()> {
    let flags = ["-q", "--ignore-submodules", "--unmerged", "--refresh"];
    git.call("update-index").args(flags).optional().await.map(drop)
}

/// What lies where the change puts a new file, and is not removed by it. Git would overwrite the
/// ignored ones among these without a word.
fn in_the_way(tree: &Path, changes: &[Delta]) -> Vec<PathBuf> {
    let removed = changes.iter().filter(|file| file.new.is_none()).map(|file| file.path.as_path());
    let removed: HashSet<_> = removed.collect();
    // Where letter case does not count, a file that is respelt is found under its new name too.
    let respelt: HashSet<_> = removed
        .iter()
        .filter_map(|path| Some((fold(path), first_on_disk(tree, path)?.1.ino())))
        .collect();

    let mut strays = Vec::new();
    for file in changes {
        let Some((new, (part, found))) = file.new.as_ref().zip(first_on_disk(tree, &file.path))
        else {
            continue;
        };
        if found.is_dir() {
            let stays = file.old.is_some() && new.mode == FileMode::Submodule;
            strays.extend(if stays { None } else { survivor(tree, part, &removed) });
        } else if !(part == file.path && file.old.is_some()
            || respelt.contains(&(fold(part), found.ino())))
        {
            strays.push(part.to_owned());
        }
    }
    strays.dedup();
    strays
}

/// Anything under `folder` that is not among `removed`.
fn survivor(tree: &Path, folder: &Path, removed: &HashSet<&Path>) -> Option<PathBuf> {
    let Ok(entries) = std::fs::read_dir(tree.join(folder)) else { return Some(folder.into()) };
    entries.flatten().find_map(|entry| {
        let path = folder.join(entry.file_name());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            return survivor(tree, &path, removed);
        }
        (!removed.contains(path.as_path())).then_some(path)
    })
}

fn fold(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}
