//! What ties a confined command to its owner, with no helper program and no extra descriptor.
//!
//! A runner starts a short shell script, the prologue, which opens three named pipes in a folder
//! that the jail cannot see:
//!
//! - on `info` it tells the owner which processes it has started;
//! - on `block` it waits until the owner lets the command run;
//! - on `life` a watcher waits. If that pipe closes without a line, the owner has died or given up,
//!   and the watcher kills the command.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sybra_core::Result;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;

use crate::failure::{Attempt, off_runtime};

/// The file in which a command's processes are recorded for whoever reaps them.
const NOTE: &str = "note";

/// The owner's end of one command's pipes. Dropping it kills the command.
pub(crate) struct Tether {
    dir: PathBuf,
    info: BufReader<Receiver>,
    block: File,
    life: File,
}

impl Tether {
    /// Makes the pipes in a new folder under `control_dir`. It blocks.
    pub(crate) fn new(control_dir: &Path) -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let dir = control_dir.join(NEXT.fetch_add(1, Ordering::Relaxed).to_string());
        let make = || -> io::Result<Self> {
            DirBuilder::new().mode(0o700).create(&dir)?;
            let info = Receiver::from_file(named_pipe(&dir.join("info"))?)?;
            let info = BufReader::with_capacity(256, info);
            let (block, life) = (named_pipe(&dir.join("block"))?, named_pipe(&dir.join("life"))?);
            Ok(Self { dir: dir.clone(), info, block, life })
        };
        make().or_cannot(format_args!("make pipes in {}", control_dir.display()))
    }

    /// The folder that holds the pipes.
    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The pipe on which a line break lets the command run.
    pub(crate) fn block(&self) -> Result<File> {
        self.block.try_clone().or_cannot("open the pipe that releases a command")
    }

    /// The prologue's next line. If the prologue has died, none ever comes.
    pub(crate) async fn next_line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.info.read_line(&mut line).await.or_cannot("hear from the sandbox")?;
        Ok(line)
    }

    /// Sends the watcher away and removes the folder, once nothing is left to kill.
    pub(crate) async fn dismiss(mut self) {
        self.life.write_all(b"\n").ok();
        tokio::fs::remove_dir_all(&self.dir).await.ok();
    }
}

/// Opens both ends, so that neither side ever waits for the other to open it.
#[expect(unsafe_code, reason = "rustix has no call for it on macOS")]
fn named_pipe(path: &Path) -> io::Result<File> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` is a C string that outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Records a command's processes in its tether's folder, before it is released. It blocks.
pub(crate) fn write_note(dir: &Path, note: &impl Serialize) -> Result<()> {
    let note = serde_json::to_vec(note).map_err(io::Error::from);
    note.and_then(|note| fs::write(dir.join(NOTE), note)).or_cannot("record a jail's processes")
}

/// The notes of a jail's commands. A command without a whole one was never released.
pub(crate) async fn read_notes<T: DeserializeOwned + Send + 'static>(
    control_dir: &Path,
) -> Result<Vec<T>> {
    let control_dir = control_dir.to_owned();
    off_runtime(move || {
        let dirs = match fs::read_dir(&control_dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            dirs => dirs.or_cannot(format_args!("read {}", control_dir.display()))?,
        };
        let notes = dirs.flatten().filter_map(|dir| fs::read(dir.path().join(NOTE)).ok());
        Ok(notes.filter_map(|note| serde_json::from_slice(&note).ok()).collect())
    })
    .await
}
