//! Finding out whether anything in a folder has changed since a moment, from metadata alone.
//!
//! Whatever is done to a file or a folder sets its change time or its parent's, and no program can
//! set that back. The scan reads no content and follows no link, so it is safe on an agent's tree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};

/// Each level holds a descriptor open. A tree that is deeper counts as changed.
const MAX_DEPTH: usize = 64;

const MAX_THREADS: usize = 8;

/// When `path` last changed, by its file system's clock, as the time since 1970.
pub(super) fn change_time(path: &Path) -> Option<Duration> {
    changed_at(&fs::lstat(path).ok()?)
}

/// Whether nothing in the folder `top` has changed after `time`. The folders in `skipped`, which
/// are named from `top`, are not looked at. What cannot be read counts as changed. It blocks.
pub(super) fn is_unchanged(top: &Path, skipped: &BTreeSet<PathBuf>, time: Duration) -> bool {
    let scan = Scan { skipped, time, state: Mutex::default(), woken: Condvar::new() };
    let Some(pending) = scan.look(fs::CWD, top, Path::new("")) else { return false };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MAX_THREADS).min(pending.len());
    scan.state().pending = pending;
    thread::scope(|scope| {
        for _ in 1..threads {
            thread::Builder::new().spawn_scoped(scope, || scan.work()).ok();
        }
        scan.work();
    });
    !scan.state().has_changed
}

struct Scan<'a> {
    skipped: &'a BTreeSet<PathBuf>,
    time: Duration,
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Default)]
struct State {
    pending: Vec<Folder>,
    /// How many threads are looking at a folder, and so may find more.
    busy: usize,
    has_changed: bool,
}

struct Folder {
    parent: Arc<OwnedFd>,
    /// From the top.
    path: PathBuf,
}

impl Scan<'_> {
    fn work(&self) {
        while let Some(Folder { parent, path }) = self.next() {
            let found = path.file_name().and_then(|name| self.look(parent, name.as_ref(), &path));
            let mut state = self.state();
            state.busy -= 1;
            state.has_changed |= found.is_none();
            state.pending.extend(found.into_iter().flatten());
            self.woken.notify_all();
        }
    }

    fn next(&self) -> Option<Folder> {
        let must_wait = |it: &mut State| it.pending.is_empty() && it.busy > 0;
        let state = self.woken.wait_while(self.state(), must_wait);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        let folder = state.pending.pop().filter(|_| !state.has_changed)?;
        state.busy += 1;
        Some(folder)
    }

    /// The folders in a folder, unless it or one of its files has changed.
    fn look(&self, parent: impl AsFd, name: &Path, path: &Path) -> Option<Vec<Folder>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let dir = Arc::new(fs::openat(parent, name, flags, Mode::empty()).ok()?);
        let is_old = |found: &Stat| changed_at(found).is_some_and(|time| time <= self.time);
        let mut folders = Vec::new();
        for entry in Dir::new(dir.try_clone().ok()?).ok()? {
            let entry = entry.ok()?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            if entry.file_type() != FileType::Directory {
                let found = fs::statat(&dir, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW);
                if FileType::from_raw_mode(found.ok().filter(is_old)?.st_mode).is_dir() {
                    folders.push(path.join(name));
                }
            } else {
                folders.push(path.join(name));
            }
        }
        // Last, to catch a file that was moved away while the others were looked at.
        fs::fstat(&dir).ok().filter(|found| is_old(found) && path.iter().count() < MAX_DEPTH)?;
        folders.retain(|path| !self.skipped.contains(path));
        Some(folders.into_iter().map(|path| Folder { parent: dir.clone(), path }).collect())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn changed_at(found: &Stat) -> Option<Duration> {
    Some(Duration::new(found.st_ctime.try_into().ok()?, found.st_ctime_nsec.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File, Permissions};
    use std::io;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// Whether a scan of `top` notices `change`, which is given the folder around `top`.
    fn notices(change: impl Fn(&Path) -> io::Result<()>) -> bool {
        let dir = tempfile::tempdir().unwrap();
        let (root, skipped) = (dir.path(), BTreeSet::from(["a/skipped".into()]));
        for folder in ["top/a/b", "top/a/skipped", "top/c", "outside"] {
            fs::create_dir_all(root.join(folder)).unwrap();
            fs::write(root.join(folder).join("file"), "old").unwrap();
        }
        symlink(root.join("outside"), root.join("top/link")).unwrap();
        let now = || fs::write(root.join("clock"), "x").ok().and(change_time(&root.join("clock")));
        let time = now().unwrap();
        while now() == Some(time) {}
        assert!(is_unchanged(&root.join("top"), &skipped, time));
        change(root).unwrap();
        !is_unchanged(&root.join("top"), &skipped, time)
    }

    #[test]
    fn every_kind_of_change_is_noticed() {
        let file = |root: &Path| root.join("top/a/b/file");
        assert!(notices(|root| {
            let before = file(root).metadata()?.modified()?;
            fs::write(file(root), "new")?;
            File::open(file(root))?.set_modified(before)
        }));
        assert!(notices(|root| fs::remove_file(file(root))));
        assert!(notices(|root| fs::set_permissions(file(root), Permissions::from_mode(0o755))));
        assert!(notices(|root| fs::rename(root.join("outside"), root.join("top/c/moved"))));
        assert!(notices(|root| fs::remove_dir_all(root.join("top/a/skipped"))));
        assert!(notices(|root| fs::remove_dir_all(root.join("top"))));
    }

    #[test]
    fn links_and_skipped_folders_are_not_entered() {
        assert!(!notices(|root| fs::write(root.join("outside/file"), "new")));
        assert!(!notices(|root| fs::write(root.join("top/a/skipped/more"), "new")));
    }
}
