//! The one error type: a kind to branch on, a line of cause and a next step.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// The result of everything in Sybra that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed or was refused.
///
/// Branch on [`kind`](Self::kind); show [`message`](Self::message) and [`hint`](Self::hint).
/// `{}` prints the message, and `{:#}` adds the hint. An error is plain data, so that it reads the
/// same in a process that only follows a session as in the one that owns it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

/// What went wrong, in the terms a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, a setting or a file that people edit is wrong.
    InvalidInput,
    /// No session, request, plugin or file has that name.
    NotFound,
    /// The folder is not in a git repository that has a commit.
    Repository,
    /// A backend cannot honour the request.
    Unsupported,
    /// The agent is not installed, or it died or spoke nonsense.
    Agent,
    /// There is no credential for the model, or it was refused.
    Credentials,
    /// The sandbox cannot start. Nothing ran.
    Sandbox,
    /// The sandbox was taken away while it was in use. Trying again can help.
    SandboxLost,
    /// The repository's configuration has not been approved in its current form.
    Untrusted,
    /// The repository's setup script failed.
    Setup,
    /// The session is not in a state that allows this.
    WrongState,
    /// Something else holds what this needs. Trying again later can help.
    Busy,
    /// The run has escalated, and a person must decide.
    NeedsPerson,
    /// The session has changed since it was reviewed, or never was.
    Unreviewed,
    /// A reviewer did not pass the change.
    Rejected,
    /// Two changes collide. Nothing was modified.
    Conflict,
    /// This would drop work that has not landed.
    UnlandedWork,
    /// The branch may never be pushed to.
    ProtectedBranch,
    /// Input is past a stated limit.
    TooLarge,
    /// The time allowed ran out. Trying again later can help.
    TimedOut,
    /// Git, or a program that works on the repository, failed.
    Git,
    /// The state folder is damaged, or was written by a newer Sybra.
    Storage,
    /// The operating system refused.
    Io,
}

impl Error {
    /// An error whose `message` is one line, in lower case, that names the cause.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let error = Self { kind, message: message.into(), hint: None };
        let hint = error.lacks_space().then(|| "free some disk space, and try again".into());
        Self { hint, ..error }
    }

    /// An error of the kind [`ErrorKind::InvalidInput`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// Adds the next step that the user should take. On a full disk, that is always to free space.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        if !self.lacks_space() {
            self.hint = Some(hint.into());
        }
        self
    }

    /// Any step can meet a full disk, and git and the sandbox tell of one only in words.
    fn lacks_space(&self) -> bool {
        ["No space left on device", "Disk quota exceeded", "Out of diskspace"]
            .iter()
            .any(|words| self.message.contains(words))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause. It can quote a user or an agent, so escape it like any outside text.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The next step, where there is one. It can name a command of the `sybra` program, which works
    /// on any state folder that `SYBRA_HOME` names.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// Whether the same call can succeed later with nothing changed.
    pub fn is_temporary(&self) -> bool {
        matches!(self.kind, ErrorKind::Busy | ErrorKind::TimedOut | ErrorKind::SandboxLost)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) if f.alternate() => write!(f, "{}; {hint}", self.message),
            _ => f.write_str(&self.message),
        }
    }
}

/// A line that reads well from `unwrap`, or from a `main` that returns it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{self:#}");
        let escaped = text
            .chars()
            .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() });
        write!(f, "{} ({:?})", escaped.collect::<String>(), self.kind)
    }
}

/// So that `?` works in a backend. An error that names the file is of more use.
impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, cause.to_string())
    }
}

/// Turns another crate's error into ours, saying what was being attempted.
pub(crate) trait Context<T> {
    /// `attempt` completes the sentence "cannot ...".
    fn or_fail(self, kind: ErrorKind, attempt: impl Display) -> Result<T>;

    /// The same for a file operation, as in `.on_path("read", &path)`.
    fn on_path(self, verb: &str, path: &std::path::Path) -> Result<T>
    where
        Self: Sized,
    {
        self.or_fail(ErrorKind::Io, format_args!("{verb} {}", path.display())).map_err(|error| {
            error.with_hint("check that the folder exists, is yours to write and has free space")
        })
    }
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_fail(self, kind: ErrorKind, attempt: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(kind, format!("cannot {attempt}: {cause}")))
    }
}
