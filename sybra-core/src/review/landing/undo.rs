//! Putting a checkout right after a landing stopped halfway.
//!
//! The user may have worked in it since, so a file is touched only if it provably holds nothing of
//! theirs: it is missing, or is what the landing wrote, or is the start of that.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::checkout::{first_on_disk, remove};
use super::obstacles::refresh;
use super::{Checkout, Journal, Receipt};
use crate::git::{Delta, Entry, Git, index_info, to_path};
use crate::model::{FileMode, ObjectId, Result};
use crate::store::blocking;

/// Gives the checkout the index that goes with its files, now that the branch has moved.
pub(super) async fn finish(checkout: &Checkout, git: &Git, receipt: &Receipt) -> Result<()> {
    let Receipt { old, new, .. } = receipt;
    if checkout.is_locked_for(new) {
        return checkout.adopt_draft();
    }
    if !checkout.is_claimed_for(new) {
        return Ok(());
    }
    // The user has removed the lock, so the index may have changed since the draft was made.
    checkout.discard_draft()?;
    checkout.lock(new).await?;
    if git.call("rev-parse").arg("HEAD").text().await? != new.as_str() {
        return Ok(());
    }
    let carried =
        checkout.draft(git)?.call("read-tree").args(["-m", "-i", old.as_str(), new.as_str()]);
    if carried.output().await?.success() { checkout.adopt_draft() } else { Ok(()) }
}

/// Takes back whatever part of `changes` has been written.
pub(super) async fn take_back(
    checkout: &Checkout,
    git: &Git,
    commit: &ObjectId,
    mut changes: Vec<Delta>,
) -> Result<()> {
    checkout.lock(commit).await?;
    let index = Index::read(git).await?;
    changes.retain(|file| index.ids.get(&file.path) == file.old.as_ref().map(|old| &old.id));

    let as_old = matching(checkout, git, changes.iter().map(|f| (&f.path, &f.old))).await?;
    changes.retain(|file| !as_old.contains(&file.path));
    let as_new = matching(checkout, git, changes.iter().map(|f| (&f.path, &f.new))).await?;
    let mut written = Vec::new();
    for file in &changes {
        let found =
            first_on_disk(&checkout.tree, &file.path).filter(|(part, _)| *part == file.path);
        let is_ours = match found.map(|(_, found)| found.file_type()) {
            None => true,
            Some(kind) if kind.is_dir() => true,
            Some(_) if as_new.contains(&file.path) => true,
            Some(kind) => kind.is_file() && is_cut_short(git, &checkout.tree, file).await?,
        };
        written.extend(is_ours.then(|| file.path.clone()));
    }

    let tree = checkout.tree.clone();
    let missing = blocking(move || {
        written.iter().try_for_each(|path| erase(&tree, path))?;
        written.retain(|path| index.present.contains(path) && first_on_disk(&tree, path).is_none());
        Ok(written
            .iter()
            .flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat())
            .collect::<Vec<_>>())
    })
    .await?;
    let restore = checkout.draft(git)?.call("checkout-index").args(["--index", "-z", "--stdin"]);
    restore.input(missing).run().await?;
    checkout.adopt_draft()
}

/// What the checkout's own index holds.
struct Index {
    ids: HashMap<PathBuf, ObjectId>,
    /// The paths that a sparse checkout does not leave out.
    present: HashSet<PathBuf>,
}

impl Index {
    async fn read(git: &Git) -> Result<Self> {
        let listing = git.call("ls-files").args(["-t", "--stage", "-z"]).run().await?.stdout;
        let mut index = Self { ids: HashMap::new(), present: HashSet::new() };
        for record in listing.split(|byte| *byte == 0) {
            let Some(tab) = memchr::memchr(b'\t', record) else { continue };
            let (fields, path) =
                (String::from_utf8_lossy(&record[..tab]), to_path(&record[tab + 1..]));
            index.ids.insert(path.clone(), fields.split(' ').nth(2).unwrap_or_default().parse()?);
            index.present.extend(fields.starts_with('H').then_some(path));
        }
        Ok(index)
    }
}

/// The paths whose files are exactly the given versions, as git sees it through filters.
async fn matching<'a>(
    checkout: &Checkout,
    git: &Git,
    versions: impl Iterator<Item = (&'a PathBuf, &'a Option<Entry>)> + Send,
) -> Result<HashSet<PathBuf>> {
    let (mut paths, mut info) = (HashSet::new(), Vec::new());
    for (path, version) in versions {
        if let Some(version) = version.as_ref().filter(|entry| entry.mode != FileMode::Submodule) {
            info.extend(index_info(path, 0, version));
            paths.insert(path.clone());
        }
    }
    let probe = checkout.probe(git)?;
    probe.call("update-index").args(["-z", "--index-info"]).input(info).run().await?;
    refresh(&probe).await?;
    let differing = probe.call("diff-files").args(["--name-only", "-z"]).run().await?.stdout;
    for path in differing.split(|byte| *byte == 0) {
        paths.remove(&to_path(path));
    }
    Ok(paths)
}

/// Whether the file is the start of one of its versions: git was stopped while writing it.
async fn is_cut_short(git: &Git, tree: &Path, file: &Delta) -> Result<bool> {
    let Ok(found) = tokio::fs::read(tree.join(&file.path)).await else { return Ok(false) };
    if found.is_empty() {
        return Ok(true);
    }
    let mut path = OsString::from("--path=");
    path.push(&file.path);
    for version in file.new.iter().chain(&file.old) {
        let whole = git.call("cat-file").arg("--filters").arg(&path).arg(version.id.as_str());
        if whole.output().await.is_ok_and(|whole| whole.stdout.starts_with(&found)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Removes the file at `path`, and then the folders on that path that are empty.
fn erase(tree: &Path, path: &Path) -> Result<()> {
    match first_on_disk(tree, path) {
        Some((part, _)) if part != path => return Ok(()),
        Some((_, found)) if !found.is_dir() => remove(&tree.join(path))?,
        _ => {}
    }
    for folder in path.ancestors().filter(|folder| !folder.as_os_str().is_empty()) {
        std::fs::remove_dir(tree.join(folder)).ok();
    }
    Ok(())
}

/// Removes the locks that `git update-ref` leaves if it is killed.
pub(super) async fn free_refs(journal: &Journal) {
    let Receipt { branch, new, .. } = &journal.receipt;
    let common = &journal.workspace.git_dir;
    let own = journal.checkout.as_ref().map_or(common, |checkout| &checkout.git_dir);
    let locks = [
        common.join(format!("refs/heads/{branch}.lock")),
        common.join("reftable/tables.list.lock"),
        own.join("HEAD.lock"),
    ];
    for lock in locks {
        let identity = || lock.metadata().and_then(|found| found.modified()).ok();
        let Some(before) = identity() else { continue };
        // A git command that is alive holds such a lock for an instant.
        tokio::time::sleep(Duration::from_millis(500)).await;
        let is_ours = |held: String| new.as_str().starts_with(held.trim_end());
        if identity() == Some(before) && std::fs::read_to_string(&lock).is_ok_and(is_ours) {
            remove(&lock).ok();
        }
    }
}
