//! Putting a checkout right after a landing stopped halfway.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use super::checkout::remove;
use super::{Checkout, Journal, Receipt, Staging};
use crate::git::{Delta, Git, to_path};
use crate::model::{ObjectId, Result};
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

/// Takes back whatever part of `changes` has been written, except what the user has staged since.
pub(super) async fn take_back(staging: Staging, git: &Git, mut changes: Vec<Delta>) -> Result<()> {
    let index = read_index(git).await?;
    changes.retain(|file| index.get(&file.path) == file.old.as_ref().map(|old| &old.id));
    blocking(move || staging.revert(&changes)).await
}

async fn read_index(git: &Git) -> Result<HashMap<PathBuf, ObjectId>> {
    let listing = git.call("ls-files").args(["--stage", "-z"]).run().await?.stdout;
    let mut index = HashMap::new();
    for record in listing.split(|byte| *byte == 0) {
        let Some(tab) = memchr::memchr(b'\t', record) else { continue };
        let fields = String::from_utf8_lossy(&record[..tab]);
        let id = fields.split(' ').nth(1).unwrap_or_default().parse()?;
        index.insert(to_path(&record[tab + 1..]), id);
    }
    Ok(index)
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
