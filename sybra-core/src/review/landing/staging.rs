//! Changing a checkout's files by copying, so that no program runs among half-changed ones.
//!
//! Git writes the new files into a folder of their own, while the user's filters still see the
//! checkout as it was. The old files are kept beside them. From then on, going forward and going
//! back need no git.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Receipt;
use super::checkout::{first_on_disk, remove};
use crate::git::{Delta, Git, GitSettings};
use crate::model::{Context, Result};
use crate::store::create_private_dir;

/// Both versions of the files that a landing changes in `tree`. All but `render` block.
#[derive(Clone)]
pub(super) struct Staging {
    tree: PathBuf,
    old: PathBuf,
    new: PathBuf,
}

impl Staging {
    pub fn new(folder: &Path, tree: &Path) -> Self {
        Self { tree: tree.into(), old: folder.join("old"), new: folder.join("new") }
    }

    /// Has git write the files that change, and bring the index of `draft` up to date.
    pub async fn render(&self, draft: &Git, settings: &GitSettings, of: &Receipt) -> Result<()> {
        create_private_dir(&self.new)?;
        let git = draft.clone().work_tree(&self.new).filtering_in(&self.tree, settings);
        let write = git.call("read-tree").args(["-m", "-u", of.old.as_str(), of.new.as_str()]);
        write.run().await.map(drop)
    }

    /// Keeps the files that are about to be replaced.
    pub fn keep(&self, changes: &[Delta]) -> Result<()> {
        let mut replaced = changes.iter().filter(|file| file.old.is_some()).map(|file| &file.path);
        replaced.try_for_each(|path| transfer(&self.tree, &self.old, path, link))
    }

    /// Changes the checkout. A link would not do here: an edit would change both files, and could
    /// not be told from what the landing wrote.
    pub fn apply(&self, changes: &[Delta]) -> Result<()> {
        for file in changes.iter().filter(|file| file.old.is_some()) {
            erase(&self.tree, &file.path, file.new.is_none())?;
        }
        changes.iter().try_for_each(|file| transfer(&self.new, &self.tree, &file.path, copy))
    }

    /// Takes back whatever part of `changes` has been applied.
    ///
    /// The user may have worked in the checkout since, so a file is touched only if it provably
    /// holds nothing of theirs: it is one of its two versions, or the start of one.
    pub fn revert(&self, changes: &[Delta]) -> Result<()> {
        for Delta { path, old, .. } in changes {
            let is_ours = match kind(&self.tree, path) {
                Some(found) if !found.is_dir() => [&self.new, &self.old]
                    .into_iter()
                    .filter(|side| kind(side, path) == Some(found))
                    .any(|side| starts(&self.tree.join(path), &side.join(path)).unwrap_or(false)),
                _ => true,
            };
            if is_ours {
                erase(&self.tree, path, old.is_none())?;
            }
        }
        let mut missing = changes.iter().filter(|it| first_on_disk(&self.tree, &it.path).is_none());
        missing.try_for_each(|file| transfer(&self.old, &self.tree, &file.path, link))
    }
}

/// What is at exactly `path` in `root`, with no link on the way.
fn kind(root: &Path, path: &Path) -> Option<fs::FileType> {
    first_on_disk(root, path).filter(|(part, _)| *part == path).map(|(_, found)| found.file_type())
}

/// Gives `to` what `from` has at `path`, if anything. It replaces no file and follows no link. Of a
/// submodule, it makes only the folder.
fn transfer(
    from: &Path,
    to: &Path,
    path: &Path,
    write: fn(&Path, &Path) -> io::Result<()>,
) -> Result<()> {
    let Some(kind) = kind(from, path) else { return Ok(()) };
    let (source, target) = (from.join(path), to.join(path));
    let attempt = || {
        match first_on_disk(to, path) {
            None => fs::create_dir_all(target.parent().unwrap_or(to))?,
            Some((_, found)) if !found.is_dir() => return Err(io::ErrorKind::AlreadyExists.into()),
            Some(_) if kind.is_dir() => return Ok(()),
            Some(_) => remove_folders(&target)?,
        }
        if kind.is_dir() {
            fs::create_dir(&target)
        } else if kind.is_symlink() {
            symlink(source.read_link()?, &target)
        } else {
            write(&source, &target)
        }
    };
    attempt().on_path("write", &target)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to).map(drop)
}

fn link(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| copy(from, to))
}

/// Removes a folder that holds nothing but folders.
fn remove_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_type()?.is_dir() {
            remove_folders(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}

/// Removes the file or empty folder at `path`, and if it is to stay away, the empty ones above it.
fn erase(tree: &Path, path: &Path, for_good: bool) -> Result<()> {
    match first_on_disk(tree, path) {
        Some((part, _)) if part != path => return Ok(()),
        Some((_, found)) if !found.is_dir() => remove(&tree.join(path))?,
        _ => {}
    }
    let folders = path.ancestors().take(if for_good { usize::MAX } else { 1 });
    for folder in folders.filter(|folder| !folder.as_os_str().is_empty()) {
        fs::remove_dir(tree.join(folder)).ok();
    }
    Ok(())
}

/// Whether the file `part` is the start of the file `whole`, or both are the same link.
fn starts(part: &Path, whole: &Path) -> io::Result<bool> {
    if let Ok(target) = part.read_link() {
        return Ok(target == whole.read_link()?);
    }
    let (mut part, mut whole) = (BufReader::new(File::open(part)?), File::open(whole)?);
    loop {
        let found = part.fill_buf()?;
        let mut expected = vec![0; found.len()];
        whole.read_exact(&mut expected)?;
        if found.is_empty() || found != expected {
            return Ok(found.is_empty());
        }
        part.consume(expected.len());
    }
}
