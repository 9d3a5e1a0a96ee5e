//! Changing a ref in the user's repository, so that a `git` that is killed meanwhile leaves no lock.
//!
//! Git's locks do not say whose they are. So each change first leaves a note of those that it will
//! take, and one is freed only if that change was cut short, the lock appeared just after the note,
//! and it has stood still since.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::folders::{self, children};
use super::{Site, Stores};
use crate::git::{failure, to_path};
use crate::model::Result;
use crate::store::{FileLock, create_private_dir};

/// How soon after its note a change has taken its locks.
const TAKEN_WITHIN: Duration = Duration::from_secs(10);

/// How long the locks must stand still. Git itself gives up on a live one sooner.
const STILL_FOR: Duration = Duration::from_millis(1500);

impl Site<'_> {
    /// Runs `git update-ref` with `options`, on the ref `name`, with its new and old `values`.
    pub(super) async fn update_ref(
        &self,
        options: &[&str],
        name: &str,
        values: &[&str],
    ) -> Result<()> {
        self.stores.free_ref_locks().await;
        let mut locks = vec![format!("{name}.lock"), "reftable/tables.list.lock".into()];
        if options.contains(&"-d") {
            locks.extend(["packed-refs.new".into(), "packed-refs.lock".into()]);
        }
        let note = self.stores.notes().join(uuid::Uuid::new_v4().simple().to_string());
        // A full disk must not keep a session from being removed.
        let held = write_note(&note, locks.iter().map(|it| self.record.git_dir.join(it))).ok();

        let update = self.repo_git()?.call("update-ref").args(options).arg(name).args(values);
        let output = update.output().await?;
        if output.code <= 128 {
            fs::remove_file(&note).ok();
        } else {
            drop(held);
            self.stores.free_ref_locks().await;
        }
        if output.success() { Ok(()) } else { Err(failure("update-ref", &output.stderr)) }
    }
}

impl Stores {
    /// Frees the locks of the changes that were cut short.
    pub async fn free_ref_locks(&self) {
        for note in children(&self.notes()) {
            let Some(noted) = modified(&note) else { continue };
            let Ok(Some(_lock)) = FileLock::try_take(&note) else { continue };
            let listed = fs::read(&note).unwrap_or_default();
            let look = || -> Vec<_> {
                let locks = listed.split(|byte| *byte == 0).map(to_path);
                locks.filter_map(|lock| Some((modified(&lock)?, lock))).collect()
            };
            // A file system can round a time down by a second or two.
            let span = noted - Duration::from_secs(2)..noted + TAKEN_WITHIN;
            let found = look();
            if !found.is_empty() && found.iter().all(|(taken, _)| span.contains(taken)) {
                tokio::time::sleep(STILL_FOR).await;
                if look() == found {
                    found.iter().for_each(|(_, lock)| drop(fs::remove_file(lock)));
                }
            }
            fs::remove_file(&note).ok();
        }
    }

    fn notes(&self) -> PathBuf {
        self.dir().join("changing")
    }
}

/// The note is locked for as long as its change is under way.
fn write_note(note: &Path, locks: impl Iterator<Item = PathBuf>) -> Result<Option<FileLock>> {
    create_private_dir(note.parent().unwrap_or(note))?;
    let held = FileLock::try_take(note)?;
    let paths = Vec::from_iter(locks.map(|lock| lock.as_os_str().as_bytes().to_vec()));
    folders::write(note, paths.join(&0)).map(|()| held)
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().ok()?.modified().ok()
}
