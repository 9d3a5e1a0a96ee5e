//! A started process, whichever runner hosts it.

use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Terminal;
use crate::model::{Context, Error, ErrorKind, Result};

/// The reading end of a process's output.
pub type Reader = Box<dyn AsyncRead + Send + Sync + Unpin>;

/// The writing end of a process's input. Drop it to send end of file.
pub type Writer = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// A two-way byte stream into or out of a jail.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// The most that [`Process::output`] keeps of standard error. The start is what is dropped.
const STDERR_TAIL: usize = 64 << 10;

/// A started process. It has either the three streams or a terminal.
///
/// Dropping it closes the streams and stops nothing: a confined process ends with its jail.
#[non_exhaustive]
pub struct Process {
    /// Standard input.
    pub stdin: Option<Writer>,
    /// Standard output.
    pub stdout: Option<Reader>,
    /// Standard error.
    pub stderr: Option<Reader>,
    /// The terminal that it runs on.
    pub terminal: Option<Arc<dyn Terminal>>,
    exit: Shared<BoxFuture<'static, i32>>,
    abort: Arc<dyn Fn() + Send + Sync>,
}

impl Process {
    /// A process with no streams yet. `exit` gives its exit code, or 128 plus the signal that ended
    /// it. `abort` kills its process group, and does nothing once it has ended.
    pub fn new(
        exit: impl Future<Output = i32> + Send + 'static,
        abort: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let (exit, abort) = (exit.boxed().shared(), Arc::new(abort));
        Self { stdin: None, stdout: None, stderr: None, terminal: None, exit, abort }
    }

    /// The exit code, or 128 plus the signal. Any number of tasks can wait, and cancel freely.
    pub fn wait(&self) -> impl Future<Output = i32> + Send + use<> {
        self.exit.clone()
    }

    /// A function that kills the process and its group. To end what runs in a jail, close the jail.
    pub fn aborter(&self) -> impl Fn() + Send + Sync + use<> {
        let abort = self.abort.clone();
        move || abort()
    }

    /// Feeds `input`, reads both outputs to their end and waits.
    ///
    /// Past `limit` bytes of standard output, the process is aborted and the error is
    /// [`ErrorKind::TooLarge`]. Dropping the future drops the process.
    pub async fn output(mut self, input: &[u8], limit: usize) -> Result<Output> {
        let (stdin, stdout, stderr) = (self.stdin.take(), self.stdout.take(), self.stderr.take());
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A process may exit without reading; its exit code says whether that is a failure.
                stdin.write_all(input).await.ok();
            }
            Ok(())
        };
        let result = tokio::try_join!(feed, read_all(stdout, limit), read_tail(stderr).map(Ok));
        let ((), stdout, stderr) = result.inspect_err(|_| (self.abort)())?;
        Ok(Output { code: self.wait().await, stdout, stderr })
    }

    /// Takes standard error, and gives the last 64 KiB of it once it ends.
    pub fn stderr_tail(&mut self) -> impl Future<Output = String> + Send + use<> {
        read_tail(self.stderr.take())
    }
}

async fn read_all(reader: Option<Reader>, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(reader) = reader {
        let mut reader = reader.take((limit as u64).saturating_add(1));
        reader.read_to_end(&mut bytes).await.or_fail(ErrorKind::Io, "read a program's output")?;
    }
    if bytes.len() > limit {
        return Err(Error::new(ErrorKind::TooLarge, format!("a program wrote over {limit} bytes")));
    }
    Ok(bytes)
}

async fn read_tail(reader: Option<Reader>) -> String {
    let mut tail = Vec::new();
    if let Some(mut reader) = reader {
        while reader.read_buf(&mut tail).await.is_ok_and(|read| read > 0) {
            tail.drain(..tail.len().saturating_sub(STDERR_TAIL));
        }
    }
    String::from_utf8_lossy(&tail).into_owned()
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("exit", &self.exit.peek()).finish_non_exhaustive()
    }
}

/// All that a finished process wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The exit code, or 128 plus the signal.
    pub code: i32,
    /// Standard output.
    pub stdout: Vec<u8>,
    /// The last 64 KiB of standard error.
    pub stderr: String,
}

impl Output {
    /// Whether the exit code is 0.
    pub fn success(&self) -> bool {
        self.code == 0
    }

    /// Standard output as text, without the line break at its end.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end_matches(['\r', '\n']).to_owned()
    }
}
