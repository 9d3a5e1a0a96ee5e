//! `exec`, `attach`, `peek` and `port`: reaching into a session's sandbox.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use clap::Args;
use futures::StreamExt;
use sybra::backend::{Command, Process, Reader, Terminal};
use sybra::{Error, ErrorKind, Execution, Host, Session};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};

use super::{Id, report};
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::json;
use crate::output::Line;
use crate::terminal::{self, Modes, Signals};
use crate::values::parsed;
use crate::views::session::next_steps;

/// The most output of one stream that `--json` collects.
const JSON_LIMIT: usize = 256 << 20;

/// Run a command in a session's sandbox, in its tree
///
/// The exit code is the command's. Input and output are relayed exactly; on a terminal the command
/// gets a terminal of its own. With `--json` the output is collected into `exit_code`, `stdout` and
/// `stderr`.
#[derive(Debug, Args)]
pub(crate) struct Exec {
    #[command(flatten)]
    id: Id,
    /// Let the command reach this host; repeatable
    #[arg(long, value_name = "HOST[:PORT]", value_parser = parsed::<Host>)]
    allow_host: Vec<Host>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Exec {
    pub async fn run(self, app: &App) -> Outcome {
        let command = Command::new(&self.command[0]).args(&self.command[1..]);
        let mut exec = self.id.session(app).await?.exec(command);
        exec = self.allow_host.into_iter().fold(exec, sybra::Exec::allow_host);
        if app.out.can_ask() {
            exec = exec.terminal(terminal::size());
        }
        let mut signals = Signals::listen()?;
        let (process, execution) = exec.start().await?;
        let abort = process.aborter();
        let mut relay = std::pin::pin!(relay(app, process, execution));
        tokio::select! {
            code = &mut relay => Err(Failure::Exit(code?.try_into().unwrap_or(1))),
            exit = signals.next() => {
                abort();
                // The jail is closed in good order, unless the user insists.
                tokio::select! { _ = relay => {}, _ = signals.next() => {} }
                Err(exit)
            }
        }
    }
}

/// Connects the command to this process's streams until it has ended, and returns its exit code.
async fn relay(app: &App, mut process: Process, execution: Execution) -> Outcome<i32> {
    if let Some(terminal) = process.terminal.take() {
        let _modes = Modes::raw();
        return Ok(tokio::join!(execution.finish(), relay_terminal(terminal)).0?);
    }
    if let Some(mut input) = process.stdin.take() {
        tokio::spawn(async move { tokio::io::copy(&mut tokio::io::stdin(), &mut input).await });
    }
    if app.out.is_json() {
        let (output, code) = tokio::try_join!(process.output(&[], JSON_LIMIT), execution.finish())?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        app.out.show(
            &json::Executed { exit_code: code, stdout: &stdout, stderr: &output.stderr },
            || [],
        )?;
        return Ok(code);
    }
    let (code, stdout, _) = tokio::join!(
        execution.finish(),
        copy(process.stdout.take(), tokio::io::stdout()),
        copy(process.stderr.take(), tokio::io::stderr()),
    );
    match (code?, stdout) {
        (141, Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::CLOSED_PIPE),
        (0, Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(crate::failure::io_error("write the output")(error).into())
        }
        (code, _) => Ok(code),
    }
}

async fn copy(from: Option<Reader>, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let Some(from) = from else { return Ok(()) };
    tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(64 << 10, from), &mut to)
        .await
        .map(drop)
}

/// Returns when the terminal's output ends.
async fn relay_terminal(terminal: Arc<dyn Terminal>) {
    let draw = async {
        let (mut output, mut stdout) =
            (futures::stream::iter(terminal.output()).flatten(), tokio::io::stdout());
        while let Some(bytes) = output.next().await {
            stdout.write_all(&bytes).await.and(stdout.flush().await).ok();
        }
    };
    let keys = async {
        let (mut stdin, mut keys) = (tokio::io::stdin(), [0; 4096]);
        while let Ok(length @ 1..) = stdin.read(&mut keys).await {
            terminal.write(&keys[..length]).await.ok();
        }
    };
    let resize = async {
        let Ok(mut changes) = signal(SignalKind::window_change()) else { return };
        while changes.recv().await.is_some() {
            terminal.resize(terminal::size()).await.ok();
        }
    };
    tokio::select! {
        () = draw => {}
        _ = async { tokio::join!(keys, resize, std::future::pending::<()>()) } => {}
    }
}

/// Join an interactive run
///
/// Leave with tmux's detach key, by default Ctrl-B then D. The run goes on.
#[derive(Debug, Args)]
pub(crate) struct Attach {
    #[command(flatten)]
    id: Id,
}

impl Attach {
    pub async fn run(self, app: &App) -> Outcome {
        attach(app, &self.id.session(app).await?).await
    }
}

pub(super) async fn attach(app: &App, session: &Session) -> Outcome {
    let (id, command) = (session.id(), app.out.during("Starting", session.attach_command()).await?);
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::new(ErrorKind::Unsupported, "attaching needs a terminal")
            .with_hint(format!(
                "run `sybra peek {id}` to see its screen, or `sybra send {id} TEXT`"
            ))
            .into());
    }
    match terminal::lend(&command, None).await? {
        0 => {
            // An owner that is ending the run answers only once it has recorded how.
            session.frame().await.ok();
            report(app, session).await
        }
        code => Err(Error::new(ErrorKind::Io, format!("`{command}` exited with code {code}"))
            .with_hint(format!("run `sybra show {id}` to see whether the run is still live"))
            .into()),
    }
}

/// Print what is on the screen of an interactive run
#[derive(Debug, Args)]
pub(crate) struct Peek {
    #[command(flatten)]
    id: Id,
}

impl Peek {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        let frame = session.frame().await?;
        let value = json::Frame { session: session.id(), frame: &frame };
        app.out.show(&value, || frame.lines().map(Line::from))?;
        app.out.next(next_steps(&session.info().await?));
        Ok(())
    }
}

/// Publish a port of the live sandbox on this machine's loopback
///
/// It prints the address, which works until that sandbox closes.
#[derive(Debug, Args)]
pub(crate) struct Port {
    #[command(flatten)]
    id: Id,
    /// The port inside the sandbox
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
}

impl Port {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        let address = session.publish(self.port).await?;
        let url = format!("http://{address}");
        let value = json::Published {
            session: session.id(),
            port: self.port,
            host_port: address.port(),
            address,
            url: &url,
        };
        app.out.show(&value, || [url.as_str().into()])
    }
}
