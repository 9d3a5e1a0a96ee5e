//! The runner of processes on a terminal that the caller embeds.

mod screen;

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use portable_pty::{PtySize, native_pty_system};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, InputModes, OptionalActions, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio_util::sync::CancellationToken;

use self::screen::Screen;
use super::piped::{Session, prepare, supervise};
use super::spawner::on_spawner;
use super::terminal::{self, ended};
use crate::backend::{
    Command, Launch, Process, Runner, RunnerCapabilities, Terminal, TerminalSize,
};
use crate::model::{Context, ErrorKind, Result};

/// The most that is read after the process has ended, while something that it left still writes.
const LAST_OUTPUT_LIMIT: usize = 256 << 10;

/// The [`Runner`] named `pty`: it hosts a process on a pseudo-terminal, for a program to embed.
///
/// The first subscriber to [`Terminal::output`] gets every byte, and the process waits for it as it
/// would for a slow terminal. One that reads nothing for five seconds is no longer waited for. That
/// one, like any other that falls 256 KiB behind, skips ahead to a drawing of the current screen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pty;

#[async_trait]
impl Runner for Pty {
    fn name(&self) -> &str {
        "pty"
    }

    fn capabilities(&self) -> RunnerCapabilities {
        RunnerCapabilities { pipes: false, terminal: true }
    }

    async fn start(&self, launch: Launch) -> Result<Process> {
        let size = terminal::size_of(&launch, self)?;
        let program = launch.command.program.clone();
        on_spawner(move || spawn(&launch.command, size))
            .await
            .or_fail(ErrorKind::Io, format_args!("start {}", program.display()))
    }
}

fn spawn(command: &Command, size: TerminalSize) -> io::Result<Process> {
    let (master, slave) = open(size)?;
    let terminal = Arc::new(PtyTerminal {
        master,
        screen: Arc::new(Screen::new(size)),
        typing: tokio::sync::Mutex::default(),
        ended: CancellationToken::new(),
    });
    let mut builder = prepare(command, Session::Own);
    builder.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave.try_clone()?);
    adopt_terminal(&mut builder);
    let child = supervise(builder.spawn()?);

    let drained = tokio::spawn(terminal.clone().drain(child.wait(), slave));
    let exit = child.wait();
    let mut process = Process::new(
        async move {
            drained.await.ok();
            exit.await
        },
        child.aborter(),
    );
    process.terminal = Some(terminal);
    Ok(process)
}

/// The two ends of a new terminal. The child is not started through `portable_pty`, which would add
/// to its environment and put the home folder in the place of a missing one.
#[expect(unsafe_code, reason = "`portable_pty` gives out only a raw descriptor")]
fn open(size: TerminalSize) -> io::Result<(AsyncFd<OwnedFd>, OwnedFd)> {
    let size = PtySize { rows: size.rows, cols: size.columns, ..PtySize::default() };
    let pair = native_pty_system().openpty(size).map_err(io::Error::other)?;
    let (master, name) = (pair.master.as_raw_fd().zip(pair.master.tty_name()))
        .ok_or_else(|| io::Error::other("the new terminal has no name"))?;
    // SAFETY: `pair` keeps the descriptor open until this function returns.
    let master = unsafe { BorrowedFd::borrow_raw(master) }.try_clone_to_owned()?;
    rustix::io::ioctl_fionbio(&master, true)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(name, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&slave)?;
    modes.input_modes |= InputModes::IUTF8;
    termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
    // SAFETY: an owned descriptor stays open, and the same, until it is dropped.
    Ok((unsafe { AsyncFd::register(master) }?, slave))
}

/// Makes standard input the child's controlling terminal.
#[expect(unsafe_code, reason = "there is no safe way to run between fork and exec")]
fn adopt_terminal(builder: &mut tokio::process::Command) {
    let between_fork_and_exec = || Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?);
    // SAFETY: the closure makes plain system calls only; it neither allocates nor locks.
    unsafe { builder.pre_exec(between_fork_and_exec) };
}

struct PtyTerminal {
    master: AsyncFd<OwnedFd>,
    screen: Arc<Screen>,
    /// Held during a write, so that two are never interleaved.
    typing: tokio::sync::Mutex<()>,
    ended: CancellationToken,
}

impl PtyTerminal {
    /// Draws all that the process writes. Holding `_slave` keeps the terminal alive for a process
    /// that closes its streams and opens `/dev/tty` later.
    async fn drain(self: Arc<Self>, exit: impl Future<Output = i32>, _slave: OwnedFd) {
        tokio::select! {
            _ = exit => {}
            () = self.follow() => {}
        }
        let (mut buffer, mut last) = ([0; 4096], Vec::new());
        while last.len() < LAST_OUTPUT_LIMIT
            && let Ok(length @ 1..) = rustix::io::read(&self.master, &mut buffer)
        {
            last.extend(&buffer[..length]);
        }
        self.screen.end_with(&last);
        self.ended.cancel();
    }

    /// Reads until the terminal is gone. Cancelling loses nothing.
    async fn follow(&self) {
        let mut buffer = vec![0; screen::CHUNK];
        loop {
            self.screen.room().await;
            let read = |master: &OwnedFd| Ok(rustix::io::read(master, &mut buffer)?);
            match self.master.async_io(Interest::READABLE, read).await {
                Ok(length @ 1..) => self.screen.draw(&buffer[..length]),
                _ => return,
            }
            tokio::task::yield_now().await;
        }
    }

    async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        let _typing = self.typing.lock().await;
        while !bytes.is_empty() {
            let write = |master: &OwnedFd| Ok(rustix::io::write(master, bytes)?);
            bytes = &bytes[self.master.async_io(Interest::WRITABLE, write).await?..];
        }
        Ok(())
    }
}

#[async_trait]
impl Terminal for PtyTerminal {
    async fn write(&self, bytes: &[u8]) -> Result<()> {
        let written = self.ended.run_until_cancelled(self.write_all(bytes)).await;
        written.ok_or_else(ended)?.or_fail(ErrorKind::Io, "write to the terminal")
    }

    async fn resize(&self, size: TerminalSize) -> Result<()> {
        if self.ended.is_cancelled() {
            return Err(ended());
        }
        let size = terminal::usable(size);
        self.screen.resize(size);
        let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&self.master, size).or_fail(ErrorKind::Io, "resize the terminal")
    }

    async fn frame(&self) -> Result<String> {
        Ok(self.screen.frame())
    }

    fn output(&self) -> Option<BoxStream<'static, Vec<u8>>> {
        Some(self.screen.subscribe())
    }
}
