//! The user's own programs, prepared as Sybra runs them on the host.

use std::path::Path;

use super::Sybra;
use crate::backend::Command;
use crate::git::Git;
use crate::model::Result;

impl Sybra {
    /// The user's `git` in `dir`, with their settings and credentials, but with no hooks and no
    /// variable that names another repository. Add arguments, and run it with
    /// [`Piped::output`](crate::Piped::output).
    ///
    /// `dir` must not be in a session's tree, where an agent can have planted settings.
    pub fn git(&self, dir: impl AsRef<Path>) -> Result<Command> {
        Git::around(&self.engine.env, dir.as_ref()).map(Git::into_command)
    }

    /// The user's `gh`, set to print plain text and ask nothing.
    pub fn gh(&self) -> Result<Command> {
        crate::review::gh(&self.engine.env)
    }
}
