//! How the system's errors become Sybra's.

use std::fmt::Display;

use sybra_core::{Error, ErrorKind, Result};

/// Says what was being attempted when something failed.
pub(crate) trait Attempt<T> {
    /// `attempt` completes the sentence "cannot ...".
    fn or_cannot(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Display> Attempt<T> for Result<T, E> {
    fn or_cannot(self, attempt: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(ErrorKind::Sandbox, format!("cannot {attempt}: {cause}")))
    }
}

/// Runs work that blocks on a thread where it may.
pub(crate) async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_cannot("finish a step of the sandbox")?
}

/// The answer of a jail that has been closed.
pub(crate) fn closed() -> Error {
    Error::new(ErrorKind::WrongState, "the jail is closed")
}
