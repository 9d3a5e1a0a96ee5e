//! What hosts a process: pipes or a terminal.

use std::path::PathBuf;

use async_trait::async_trait;
use futures::stream::BoxStream;

use super::{Command, Process};
use crate::model::Result;

/// Starts processes.
///
/// An implementation must give the process exactly the command's environment, no descriptor but its
/// standard three, and a session of its own. The process must not die when the thread that asked
/// for it ends.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// The name that it is registered and recorded under.
    fn name(&self) -> &str;

    /// What it can host.
    fn capabilities(&self) -> RunnerCapabilities;

    /// Starts a process, or refuses a [`Stdio`] that it cannot give.
    async fn start(&self, launch: Launch) -> Result<Process>;

    /// Removes what a process started under this [`Launch::label`] left when its owner died.
    async fn reap(&self, label: &str) -> Result<()> {
        let _ = label;
        Ok(())
    }
}

/// What a [`Runner`] can host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunnerCapabilities {
    /// [`Stdio::Pipes`] and [`Stdio::Private`].
    pub pipes: bool,
    /// [`Stdio::Terminal`].
    pub terminal: bool,
}

/// A command, and how it is to be hosted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// What to run.
    pub command: Command,
    /// What its standard streams are.
    pub stdio: Stdio,
    /// A name for whatever the runner creates, such as `sybra-1f3a9c2e`.
    pub label: String,
    /// A private folder for the runner's own files, which no sandbox can see. Runners of terminals
    /// are always given one.
    pub scratch: Option<PathBuf>,
}

impl Launch {
    /// `command`, hosted on `stdio`.
    pub fn new(command: Command, stdio: Stdio) -> Self {
        Self { command, stdio, label: "sybra".into(), scratch: None }
    }
}

/// What a process's standard streams are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stdio {
    /// Ordinary pipes.
    Pipes,
    /// Streams that no other process can reopen through `/proc`, for an agent's protocol.
    Private,
    /// A fresh terminal.
    Terminal(TerminalSize),
}

/// The size of a terminal in characters. The default is 200 by 50.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TerminalSize {
    /// The width.
    pub columns: u16,
    /// The height.
    pub rows: u16,
}

impl Default for TerminalSize {
    fn default() -> Self {
        Self { columns: 200, rows: 50 }
    }
}

/// The terminal that a process runs on.
#[async_trait]
pub trait Terminal: Send + Sync + 'static {
    /// Delivers bytes as if they were typed.
    async fn write(&self, bytes: &[u8]) -> Result<()>;

    /// Changes the size.
    async fn resize(&self, size: TerminalSize) -> Result<()>;

    /// What is on the screen now, or was when the process ended, as plain lines.
    async fn frame(&self) -> Result<String>;

    /// Bytes that draw the screen as it is, and then all that the process writes until it ends.
    /// `None` if the terminal is watched through [`attach`](Self::attach) instead.
    fn output(&self) -> Option<BoxStream<'static, Vec<u8>>>;

    /// A command that joins this terminal from the user's own, if there is one. Run it with the
    /// environment of the user's terminal, which tells it whether that is already a multiplexer's.
    fn attach(&self) -> Option<Command> {
        None
    }
}
