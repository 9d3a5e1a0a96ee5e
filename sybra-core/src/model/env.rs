//! The host's environment as a value, and the secrets in it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

/// The environment variables that Sybra may consult: where programs are, the user's home, keys.
///
/// Sybra reads no variable by itself. Pass [`capture`](Self::capture) for the process's own, or
/// collect one from pairs. No variable enters a sandbox unless it is on an allowlist.
#[derive(Clone, Default)]
pub struct HostEnv(Arc<BTreeMap<OsString, OsString>>);

impl HostEnv {
    /// This process's environment, as it is now.
    pub fn capture() -> Self {
        std::env::vars_os().collect()
    }

    /// A copy with one variable set.
    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Arc::make_mut(&mut self.0).insert(name.into(), value.into());
        self
    }

    /// A copy with one variable unset.
    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.0).remove(OsStr::new(name));
        self
    }

    /// A variable's value, unless it is unset, empty or not Unicode.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str()
    }

    /// A variable's value, unless it is unset or empty.
    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Every variable.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<&Path> {
        self.get_os("HOME").map(Path::new)
    }

    /// The folders on `PATH`. Relative ones are left out, since a repository could supply them.
    pub fn path(&self) -> impl Iterator<Item = PathBuf> {
        self.get_os("PATH").into_iter().flat_map(std::env::split_paths).filter(|d| d.is_absolute())
    }

    /// The first executable file called `name` on [`path`](Self::path).
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        self.path().map(|dir| dir.join(name)).find(|file| {
            file.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0)
        })
    }

    /// The name that decisions are recorded under when no other is given.
    pub fn user(&self) -> &str {
        self.get("USER").or_else(|| self.get("LOGNAME")).unwrap_or("user")
    }
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for HostEnv {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

/// Shows the names alone.
impl fmt::Debug for HostEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// A key or token. `Debug` hides it, and its memory is zeroed on drop.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    /// Wraps a key or token.
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into().into())
    }

    /// The text itself.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}
