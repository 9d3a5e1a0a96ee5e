//! Locks between processes, which the kernel releases when their holder dies.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::blocking;
use crate::model::{Context, Result};

/// An exclusive lock on a file, held until it is dropped.
#[derive(Debug)]
pub(crate) struct FileLock(File);

impl FileLock {
    /// Waits for the lock, creating the file if need be.
    pub async fn take(path: PathBuf) -> Result<Self> {
        blocking(move || {
            let file = open(&path).on_path("open", &path)?;
            file.lock().on_path("lock", &path)?;
            Ok(Self(file))
        })
        .await
    }

    /// Takes the lock if it is free. It can also miss while [`is_held`](Self::is_held) looks.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path).on_path("open", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).on_path("lock", path),
        }
    }

    /// Whether anyone, this process included, holds the lock.
    pub fn is_held(path: &Path) -> bool {
        let Ok(file) = File::open(path) else { return false };
        let held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        drop(Self(file));
        held
    }
}

/// Unlocks by hand: a child between fork and exec shares the descriptor, and would keep it locked.
impl Drop for FileLock {
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}
