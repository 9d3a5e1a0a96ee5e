//! Reading, replacing and locking one file.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::Problem;
use crate::{Error, ErrorKind, Result, Timestamp};

/// The largest file that is read or written.
const SIZE_LIMIT: usize = 8 << 20;

/// The text of a file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    pub path: PathBuf,
    /// Without any byte order mark.
    pub text: String,
    pub has_mark: bool,
    pub modified: Timestamp,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), ..Self::default() }
    }

    /// The file's name without its extension.
    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn problem(&self, line: u32, message: impl std::fmt::Display) -> Problem {
        Problem::new(&self.path, line, message)
    }
}

/// Reads a file, unless there is none.
pub(crate) fn read(path: &Path) -> Result<Option<Source>, Problem> {
    let problem = |cause| Problem::new(path, 1, format!("cannot read it: {cause}"));
    let about = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(about) if !about.is_file() => return Err(Problem::new(path, 1, "it is not a file")),
        about => about.map_err(problem)?,
    };
    let mut bytes = Vec::with_capacity(SIZE_LIMIT.min(about.len() as usize) + 1);
    let file = File::open(path).map_err(problem)?;
    file.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes).map_err(problem)?;
    if bytes.len() > SIZE_LIMIT {
        return Err(Problem::new(path, 1, "it is over 8 MiB"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        return Err(Problem::new(path, line as u32, "this is not UTF-8; save the file as that"));
    }
    let age = about.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Ok(Some(Source {
        has_mark: encoding_rs::Encoding::for_bom(&bytes).is_some(),
        modified: Timestamp::default() + age.unwrap_or_default(),
        ..Source::new(path, text)
    }))
}

/// Replaces a file in one step. A link stays a link, and a new file is private to the user.
pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    if text.len() > SIZE_LIMIT {
        let message = format!("{} would be over 8 MiB", path.display());
        return Err(Error::new(ErrorKind::TooLarge, message).with_hint("shorten the text"));
    }
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let dir = target.parent().unwrap_or(Path::new("."));
    create_dir(dir)?;
    let replace = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(&target) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_data()?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(io_error("write", path))
}

pub(crate) fn create_dir(dir: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(io_error("create", dir))
}

pub(crate) fn io_error(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        Error::new(ErrorKind::Io, format!("cannot {verb} {}: {cause}", path.display()))
            .with_hint("check that the folder exists, is yours to write and has free space")
    }
}

/// Does file work off the async runtime.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let broke = |cause| Error::new(ErrorKind::Io, format!("cannot finish with a file: {cause}"));
    tokio::task::spawn_blocking(work).await.map_err(broke)?
}

/// An exclusive lock between processes, which ends when it is dropped or its holder dies.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    /// Locks the file or folder at `path` if it is free. A missing one is made as a file.
    pub async fn try_take(path: PathBuf) -> Result<Option<Self>> {
        blocking(move || {
            path.parent().map(create_dir).transpose()?;
            let create = |_| OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
            let file = File::open(&path).or_else(create).map_err(io_error("open", &path))?;
            match file.try_lock() {
                Ok(()) => Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(cause)) => Err(io_error("lock", &path)(cause)),
            }
        })
        .await
    }

    /// Waits for the lock. It holds no thread meanwhile, so the future can be dropped.
    pub async fn take(path: PathBuf) -> Result<Self> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = Self::try_take(path.clone()).await? {
                return Ok(lock);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }
}

/// Unlocks by hand: a child between fork and exec shares the descriptor, and would keep it locked.
impl Drop for Lock {
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}
