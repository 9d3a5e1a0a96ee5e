//! Sources of keys besides the environment.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

use crate::backend::{Command, Credentials};
use crate::model::{Context, Error, ErrorKind, Result, Secret};
use crate::process::Piped;
use crate::store::{blocking, create_private_dir};

const KEY_LIMIT: usize = 16 << 10;

/// Long enough for a person to unlock a password manager.
const COMMAND_TIME: Duration = Duration::from_secs(120);

/// [`Credentials`] from a command that prints one key, such as a password manager's.
#[derive(Clone, Debug)]
pub struct KeyCommand {
    name: String,
    command: Command,
}

impl KeyCommand {
    /// Runs `command` on the host, for at most two minutes, whenever the variable `name` is needed.
    pub fn new(name: impl Into<String>, command: Command) -> Self {
        Self { name: name.into(), command }
    }

    async fn run(&self) -> Result<Secret> {
        let output = Piped::output_within(self.command.clone(), &[], COMMAND_TIME).await?;
        if !output.success() {
            let said = output.stderr.trim().lines().last().unwrap_or("it printed no error");
            return Err(Error::invalid(format!("exit code {}, {said}", output.code)));
        }
        checked(&output.text())
    }
}

#[async_trait]
impl Credentials for KeyCommand {
    async fn get(&self, name: &str) -> Result<Option<Secret>> {
        if name != self.name {
            return Ok(None);
        }
        let key = self
            .run()
            .await
            .or_fail(ErrorKind::Credentials, format_args!("get {name} from its command"));
        key.map(Some).map_err(|error| {
            error.with_hint("check that the command prints the key and nothing else")
        })
    }
}

/// [`Credentials`] kept in a file that only the user can read.
#[derive(Clone, Debug)]
pub struct KeyFile(PathBuf);

impl KeyFile {
    /// The file at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Stores `key` as the variable `name`, in the place of any earlier one.
    pub async fn store(&self, name: &str, key: &Secret) -> Result<()> {
        let (name, key) = (name.to_owned(), checked(key.expose())?);
        self.change(move |keys| keys.insert(name, key.expose().to_owned())).await.map(drop)
    }

    /// Removes the variable `name`, and says whether it was there.
    pub async fn forget(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        Ok(self.change(move |keys| keys.remove(&name)).await?.is_some())
    }

    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut BTreeMap<String, String>) -> T + Send + 'static,
    ) -> Result<T> {
        let path = self.0.clone();
        blocking(move || {
            let mut keys = read(&path)?;
            let value = change(&mut keys);
            let dir = path.parent().unwrap_or(Path::new("."));
            create_private_dir(dir)?;
            // A temporary file has mode 0600 from the start.
            let mut file = tempfile::NamedTempFile::new_in(dir).on_path("write", &path)?;
            writeln!(file, "{:#}", serde_json::json!(keys)).on_path("write", &path)?;
            file.as_file().sync_all().on_path("write", &path)?;
            file.persist(&path).on_path("write", &path)?;
            Ok(value)
        })
        .await
    }
}

#[async_trait]
impl Credentials for KeyFile {
    async fn get(&self, name: &str) -> Result<Option<Secret>> {
        let path = self.0.clone();
        Ok(blocking(move || read(&path)).await?.remove(name).map(Secret::new))
    }
}

fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(BTreeMap::new()),
        // The parser's own message could quote a key.
        bytes => serde_json::from_slice(&bytes.on_path("read", path)?).map_err(|_| {
            Error::new(ErrorKind::Credentials, format!("{} is damaged", path.display()))
                .with_hint("delete it, then run `sybra login`")
        }),
    }
}

/// A key goes into an HTTP header, so it is one word of printable ASCII.
fn checked(text: &str) -> Result<Secret> {
    let key = text.trim_start_matches('\u{feff}').trim();
    if key.is_empty() || key.len() > KEY_LIMIT || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::invalid("that is not a key: a key is one word on one line")
            .with_hint("paste the key alone"));
    }
    Ok(Secret::new(key))
}
