//! A jail together with its folder, which lets a later process reap it after a crash.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Piped;
use super::piped::OUTPUT_LIMIT;
use crate::backend::{Command, Jail, JailSpec, Launch, Output, Process, Sandbox, Stdio};
use crate::model::{Context, Result};
use crate::store::{FileLock, blocking, create_private_dir};

/// An open jail. Its folder is locked for as long as it is, so an unlocked one is an orphan.
///
/// Dropping it closes the jail in the background.
pub(crate) struct Cell {
    jail: Arc<dyn Jail>,
    dir: PathBuf,
    lock: Option<FileLock>,
}

impl Cell {
    /// Opens a jail with a new folder under `jails`, as `describe` specifies it.
    pub async fn open(
        sandbox: &dyn Sandbox,
        jails: PathBuf,
        describe: impl FnOnce(&mut JailSpec),
    ) -> Result<Self> {
        create_private_dir(&jails)?;
        // Holding this keeps a reaper away from the folder until its own lock is taken.
        let registering = FileLock::take(jails.join("lock")).await?;
        let dir = jails.join(&uuid::Uuid::new_v4().simple().to_string()[..8]);
        create_private_dir(&dir.join("control"))?;
        let lock = Some(FileLock::take(dir.join("lock")).await?);
        drop(registering);

        let mut spec = JailSpec::new(dir.join("control"));
        describe(&mut spec);
        match sandbox.open(spec).await {
            Ok(jail) => Ok(Self { jail: jail.into(), dir, lock }),
            Err(error) => remove(dir).await.and(Err(error)),
        }
    }

    pub fn jail(&self) -> &Arc<dyn Jail> {
        &self.jail
    }

    /// A folder that lasts as long as the jail, and that nothing inside can see.
    pub fn scratch(&self) -> &Path {
        &self.dir
    }

    /// Starts a command inside, on pipes.
    pub async fn start(&self, command: Command) -> Result<Process> {
        self.jail.start(&Piped, Launch::new(command, Stdio::Pipes)).await
    }

    /// Runs a command inside to its end, as [`Piped::output`] does outside.
    pub async fn output(&self, command: Command, input: &[u8]) -> Result<Output> {
        self.start(command).await?.output(input, OUTPUT_LIMIT).await
    }

    /// Ends everything inside, and removes the folder.
    pub async fn close(mut self) -> Result<()> {
        let closing = close(self.jail.clone(), self.dir.clone(), self.lock.take());
        tokio::spawn(closing).await.unwrap_or(Ok(()))
    }

    /// Whether `jails` has one whose holder has died.
    pub fn has_orphan(jails: &Path) -> bool {
        let mut locks = std::fs::read_dir(jails)
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path().join("lock"));
        locks.any(|lock| lock.exists() && !FileLock::is_held(&lock))
    }

    /// Ends the jails under `jails` whose holders have died, and counts those that are still held.
    pub async fn reap(sandbox: &dyn Sandbox, jails: &Path) -> Result<usize> {
        if !jails.exists() {
            return Ok(0);
        }
        let _registering = FileLock::take(jails.join("lock")).await?;
        let mut held = 0;
        for entry in std::fs::read_dir(jails).on_path("list", jails)?.flatten() {
            let dir = entry.path();
            if FileLock::is_held(&dir.join("lock")) {
                held += 1;
            } else if dir.is_dir() {
                sandbox.reap(&dir.join("control")).await?;
                remove(dir).await?;
            }
        }
        Ok(held)
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        if let (Some(lock), Ok(runtime)) = (self.lock.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(close(self.jail.clone(), self.dir.clone(), Some(lock)));
        }
    }
}

async fn close(jail: Arc<dyn Jail>, dir: PathBuf, _lock: Option<FileLock>) -> Result<()> {
    jail.close().await?;
    remove(dir).await
}

async fn remove(dir: PathBuf) -> Result<()> {
    blocking(move || match std::fs::remove_dir_all(&dir) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.on_path("remove", &dir),
    })
    .await
}
