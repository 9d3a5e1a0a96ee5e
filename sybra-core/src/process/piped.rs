//! The runner of processes that have no terminal.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio as Stream;
use std::time::Duration;

use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;
use tokio_util::sync::CancellationToken;

use super::spawner::on_spawner;
use crate::backend::{Command, Launch, Output, Process, Runner, RunnerCapabilities, Stdio};
use crate::model::{Context, Error, ErrorKind, Result};

/// The most standard output that [`Piped::output`] collects.
pub(crate) const OUTPUT_LIMIT: usize = 256 << 20;

/// The [`Runner`] named `piped`: it hosts a process on pipes or socket pairs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Piped;

/// Whether a child can reach the terminal of this process.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Session {
    Own,
    Shared,
}

impl Piped {
    /// Runs a command on the host to its end, with `input` on standard input, and collects up to
    /// 256 MiB of output. Dropping the future closes its streams and lets it finish.
    pub async fn output(command: Command, input: &[u8]) -> Result<Output> {
        start(command, Stdio::Pipes, Session::Own).await?.output(input, OUTPUT_LIMIT).await
    }

    /// Like [`output`](Self::output), but a command that takes longer than `limit` is killed, and
    /// the error is [`ErrorKind::TimedOut`].
    pub async fn output_within(command: Command, input: &[u8], limit: Duration) -> Result<Output> {
        let message = format!("{} did not finish in {limit:?}", command.program.display());
        let process = start(command, Stdio::Pipes, Session::Own).await?;
        let abort = process.aborter();
        let output = tokio::time::timeout(limit, process.output(input, OUTPUT_LIMIT)).await;
        output.inspect_err(|_| abort()).map_err(|_| Error::new(ErrorKind::TimedOut, message))?
    }

    /// Like [`output`](Self::output), for the user's own programs that may have to ask for a
    /// passphrase: the command can open the user's terminal.
    pub(crate) async fn attended(command: Command, input: &[u8]) -> Result<Output> {
        start(command, Stdio::Pipes, Session::Shared).await?.output(input, OUTPUT_LIMIT).await
    }
}

#[async_trait]
impl Runner for Piped {
    fn name(&self) -> &str {
        "piped"
    }

    fn capabilities(&self) -> RunnerCapabilities {
        RunnerCapabilities { pipes: true, terminal: false }
    }

    async fn start(&self, launch: Launch) -> Result<Process> {
        if let Stdio::Terminal(_) = launch.stdio {
            return Err(Error::new(ErrorKind::Unsupported, "the piped runner has no terminal")
                .with_hint("use the runner `pty` or `tmux`"));
        }
        start(launch.command, launch.stdio, Session::Own).await
    }
}

async fn start(command: Command, stdio: Stdio, session: Session) -> Result<Process> {
    let program = command.program.clone();
    on_spawner(move || spawn(&command, stdio, session))
        .await
        .or_fail(ErrorKind::Io, format_args!("start {}", program.display()))
}

fn spawn(command: &Command, stdio: Stdio, session: Session) -> io::Result<Process> {
    let mut builder = prepare(command, session);
    builder.stdin(Stream::piped()).stdout(Stream::piped()).stderr(Stream::piped());

    let mut sockets = None;
    if stdio == Stdio::Private {
        let ((stdin, their_stdin), (stdout, their_stdout)) = (socket_pair()?, socket_pair()?);
        builder.stdin(their_stdin).stdout(their_stdout);
        sockets = Some((stdin, stdout));
    }

    let mut child = builder.spawn()?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let mut process = supervise(child);
    process.stderr = stderr.map(|pipe| Box::new(pipe) as _);
    (process.stdin, process.stdout) = match sockets {
        Some((stdin, stdout)) => (Some(Box::new(stdin) as _), Some(Box::new(stdout) as _)),
        None => (stdin.map(|pipe| Box::new(pipe) as _), stdout.map(|pipe| Box::new(pipe) as _)),
    };
    Ok(process)
}

/// All of a child but its standard streams.
pub(super) fn prepare(command: &Command, session: Session) -> tokio::process::Command {
    #[expect(clippy::disallowed_methods, reason = "this is the spawner")]
    let mut builder = tokio::process::Command::new(&command.program);
    builder.args(&command.args).env_clear().envs(&command.env);
    builder.current_dir(command.dir.as_deref().unwrap_or(Path::new("/")));
    isolate(&mut builder, session);
    builder
}

fn socket_pair() -> io::Result<(tokio::net::UnixStream, OwnedFd)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((tokio::net::UnixStream::from_std(ours)?, theirs.into()))
}

/// Reaps the child in a task of its own. That task also does the killing, so a signal can never
/// reach a process id that has been reused.
pub(super) fn supervise(mut child: Child) -> Process {
    let abort = CancellationToken::new();
    let aborted = abort.clone();
    let exit = tokio::spawn(async move {
        if aborted.run_until_cancelled(child.wait()).await.is_none() {
            if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                kill_process_group(group, Signal::KILL).ok();
            }
            child.start_kill().ok();
        }
        let status = child.wait().await.ok()?;
        status.code().or(status.signal().map(|signal| 128 + signal))
    });
    let killed = 128 + Signal::KILL.as_raw();
    Process::new(async move { exit.await.ok().flatten().unwrap_or(killed) }, move || abort.cancel())
}

/// Gives the child its own session, and none of the descriptors that the host program left open.
#[expect(unsafe_code, reason = "there is no safe way to run between fork and exec")]
fn isolate(builder: &mut tokio::process::Command, session: Session) {
    let between_fork_and_exec = move || {
        if session == Session::Own {
            rustix::process::setsid()?;
            // These must act on the child even if this process ignores them, as a background job does.
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                // SAFETY: the default action involves no handler.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
        }
        #[cfg(target_os = "linux")]
        // SAFETY: the call takes no pointers, and only marks descriptors.
        if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) }
            == 0
        {
            return Ok(());
        }
        let open_max = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        for fd in 3..open_max.unwrap_or(u64::MAX).min(1 << 16) as i32 {
            // SAFETY: the call takes no pointers, and fails harmlessly where `fd` is not open.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        Ok(())
    };
    // SAFETY: the closure makes plain system calls only; it neither allocates nor locks.
    unsafe { builder.pre_exec(between_fork_and_exec) };
}
