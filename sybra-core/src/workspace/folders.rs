//! Plain file operations, on folders that an agent can have filled with anything.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind as IoKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::model::{Context, Result};
use crate::store::{Paths, create_private_dir};

/// Whether anything is at `path`, be it only a link that leads nowhere.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Writes a file in a folder of the host's own, and makes the folders above it.
pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    create_private_dir(path.parent().unwrap_or(path))?;
    fs::write(path, content).on_path("write", path)
}

/// Like [`write`], so that a reader sees all of the old content or all of the new.
pub(super) fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    // Git passes over a name that ends in `.lock`, also among refs.
    let draft = path.with_added_extension(format!("{}.lock", uuid::Uuid::new_v4().simple()));
    write(&draft, content)?;
    rename(&draft, path)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).on_path("move", from)
}

/// Copies an index. Git distrusts the entries that are as new as the file, so its time is kept.
pub(super) async fn copy_index(from: &Path, to: &Path) -> Result<()> {
    tokio::fs::copy(from, to).await.on_path("copy", from)?;
    copy_time(from, to)
}

pub(super) fn copy_time(from: &Path, to: &Path) -> Result<()> {
    let copy = || File::open(to)?.set_modified(from.metadata()?.modified()?);
    copy().on_path("date", to)
}

/// Marks a file or folder as used just now.
pub(super) fn touch(path: &Path) -> Result<()> {
    File::open(path).and_then(|it| it.set_modified(SystemTime::now())).on_path("date", path)
}

/// Moves whatever is at `path` to the trash.
pub(crate) fn trash(paths: &Paths, path: &Path) -> Result<()> {
    if !exists(path) {
        return Ok(());
    }
    // A folder can only be moved to another if it can be written.
    open_up(path);
    create_private_dir(&paths.trash())?;
    rename(path, &paths.trash().join(uuid::Uuid::new_v4().simple().to_string()))
}

/// Deletes whatever is at `path`, read-only folders included, and follows no link. It blocks.
pub(crate) fn delete(path: &Path) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let is_folder = path.symlink_metadata()?.is_dir();
        if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    };
    let deleted = attempt().or_else(|_| {
        visit(path, |path, found| {
            if found.is_dir() {
                open_up(path);
            }
        });
        attempt()
    });
    match deleted {
        Err(error) if error.kind() == IoKind::NotFound => Ok(()),
        deleted => deleted.on_path("delete", path),
    }
}

/// The disk space that `path` and all below it take, without following links. It blocks.
pub(crate) fn size(path: &Path) -> u64 {
    let mut bytes = 0;
    visit(path, |_, found| bytes += found.blocks() * 512);
    bytes
}

/// What is in a folder, or nothing if it cannot be listed.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn open_up(path: &Path) {
    if path
        .symlink_metadata()
        .is_ok_and(|it| it.is_dir() && it.permissions().mode() & 0o700 != 0o700)
    {
        fs::set_permissions(path, Permissions::from_mode(0o700)).ok();
    }
}

/// Calls `each` for `top` and all below it, and for a folder before it is listed.
pub(super) fn visit(top: &Path, mut each: impl FnMut(&Path, &Metadata)) {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        each(&path, &found);
        if found.is_dir() {
            pending.extend(children(&path));
        }
    }
}
