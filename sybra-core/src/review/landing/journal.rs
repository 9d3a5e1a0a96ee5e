//! The record of a landing under way, from which the next command can finish or undo it.

use std::fs::{self, File};
use std::io::{ErrorKind::NotFound, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Checkout, Staging};
use crate::backend::Command;
use crate::git::Git;
use crate::model::{Context, Error, ErrorKind, ObjectId, Result, SessionId};
use crate::process::Piped;
use crate::store::{Paths, Snapshot, WorkspaceRecord, blocking, create_private_dir};
use crate::workspace::folders;

/// How long recovery waits for a git command that outlived the process that started it.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub workspace: WorkspaceRecord,
    pub checkout: Option<Checkout>,
    pub receipt: Receipt,
    pub stage: Stage,
}

/// What a landing does, and on whose word.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub session: SessionId,
    pub revision: Snapshot,
    /// Whether the revision was all that the session had.
    pub is_all: bool,
    pub by: String,
    pub branch: String,
    pub old: ObjectId,
    pub new: ObjectId,
}

/// The last step that may have begun.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Nothing of the user's has changed, though the index may be locked.
    Checking,
    /// The checkout's files are being written.
    Writing,
    /// The files are written, and the branch is being moved.
    Moving,
}

/// Holds one repository's journal and staged files. It exists only while a landing is unfinished.
pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn of(paths: &Paths, workspace: &WorkspaceRecord) -> Self {
        Self(paths.landings().join(workspace.stores.file_name().unwrap_or_default()))
    }

    pub fn all(paths: &Paths) -> impl Iterator<Item = Self> {
        fs::read_dir(paths.landings()).into_iter().flatten().flatten().map(|dir| Self(dir.path()))
    }

    pub fn read(&self) -> Result<Option<Journal>> {
        let path = self.0.join("journal.json");
        match fs::read(&path) {
            Err(error) if error.kind() == NotFound => Ok(None),
            json => serde_json::from_slice(&json.on_path("read", &path)?)
                .or_fail(ErrorKind::Storage, format_args!("read {}", path.display()))
                .map_err(|error| {
                    error.with_hint("check your checkout with `git status`, then delete it")
                }),
        }
    }

    pub async fn begin(&self, journal: &Journal) -> Result<()> {
        create_private_dir(&self.0)?;
        self.make_pipe().await?;
        self.write(journal).await
    }

    pub async fn enter(&self, journal: &mut Journal, stage: Stage) -> Result<()> {
        journal.stage = stage;
        self.write(journal).await
    }

    async fn write(&self, journal: &Journal) -> Result<()> {
        let json = serde_json::to_vec(journal).or_fail(ErrorKind::Storage, "record the merge")?;
        let dir = self.0.clone();
        let write = move |dir: &Path| {
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            file.write_all(&json)?;
            file.as_file().sync_data()?;
            file.persist(dir.join("journal.json"))?;
            File::open(dir)?.sync_all()
        };
        blocking(move || write(&dir).on_path("write to", &dir)).await
    }

    pub fn staging(&self, checkout: &Checkout) -> Staging {
        Staging::new(&self.0, &checkout.tree)
    }

    /// The journal goes first, since it cannot be acted on with only part of the staged files.
    pub async fn remove(&self) -> Result<()> {
        let dir = self.0.clone();
        blocking(move || {
            folders::delete(&dir.join("journal.json")).and_then(|()| folders::delete(&dir))
        })
        .await
    }

    /// Makes every command of `git` hold a named pipe open. A command outlives this process if
    /// that is killed, and the pipe is how recovery knows, with no process id to go stale.
    pub fn watch(&self, git: Git) -> Git {
        let script = r#"exec 9<>"$1" && [ -p "$1" ] && shift && exec "$@""#;
        git.through(Command::shell(script).arg(self.pipe()))
    }

    /// Waits until no command of an earlier process runs, and keeps any more from starting.
    pub async fn outlast_children(&self) -> Result<()> {
        let retired = self.0.join("retired");
        wait_for_readers(&retired).await?;
        fs::rename(self.pipe(), &retired).ok();
        wait_for_readers(&retired).await?;
        self.make_pipe().await
    }

    fn pipe(&self) -> PathBuf {
        self.0.join("running")
    }

    async fn make_pipe(&self) -> Result<()> {
        let made =
            Piped::output(Command::shell(r#"mkfifo -m 600 "$1""#).arg(self.pipe()), b"").await?;
        if made.success() {
            Ok(())
        } else {
            Err(made.stderr.trim()).on_path("create", &self.pipe())
        }
    }
}

async fn wait_for_readers(pipe: &Path) -> Result<()> {
    let deadline = tokio::time::Instant::now() + ORPHAN_PATIENCE;
    while pipe.metadata().is_ok_and(|found| !found.is_file())
        && File::options().write(true).custom_flags(libc::O_NONBLOCK).open(pipe).is_ok()
    {
        if tokio::time::Instant::now() > deadline {
            return Err(Error::new(
                ErrorKind::Busy,
                "git is still running from an interrupted merge",
            )
            .with_hint(format!("wait for it, or delete {} if it has ended", pipe.display())));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
