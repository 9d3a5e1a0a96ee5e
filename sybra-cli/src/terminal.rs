//! The user's terminal: its size and modes, what is typed, its signals, and lending it to a program.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{
    self, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios,
};
use sybra::Result;
use sybra::backend::{Command, TerminalSize};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::app::App;
use crate::failure::{Failure, Outcome, io_error};
use crate::output::style::BOLD;
use crate::output::{Line, Out};

/// How long the keyboard must be quiet before a question takes an answer.
const QUIET: Duration = Duration::from_millis(300);

/// Whether standard input is a terminal, and this process is not a background job of it.
pub(crate) fn has_keyboard() -> bool {
    let is_ours = |group| group == rustix::process::getpgrp();
    io::stdin().is_terminal() && termios::tcgetpgrp(stdin()).map_or(true, is_ours)
}

pub(crate) fn size() -> TerminalSize {
    let size = termios::tcgetwinsize(stdout()).ok().filter(|it| it.ws_col > 0 && it.ws_row > 0);
    let (columns, rows) = size.map_or((80, 24), |size| (size.ws_col, size.ws_row));
    TerminalSize { columns, rows }
}

/// A change to the terminal's modes, undone on drop.
#[must_use]
pub(crate) struct Modes(Option<Termios>);

impl Modes {
    /// Every key goes through as it is.
    pub fn raw() -> Self {
        Self::change(Termios::make_raw)
    }

    /// What is typed does not show.
    pub fn hidden() -> Self {
        Self::change(|modes| modes.local_modes -= LocalModes::ECHO)
    }

    fn visible() -> Self {
        Self::change(|modes| modes.local_modes |= LocalModes::ECHO)
    }

    fn change(change: impl FnOnce(&mut Termios)) -> Self {
        let saved = termios::tcgetattr(stdin()).ok();
        if let Some(mut modes) = saved.clone() {
            change(&mut modes);
            termios::tcsetattr(stdin(), OptionalActions::Now, &modes).ok();
        }
        Self(saved)
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        if let Some(saved) = &self.0 {
            termios::tcsetattr(stdin(), OptionalActions::Now, saved).ok();
        }
    }
}

/// Asks for a line, which is `None` at the end of input. Nothing that was typed before the question
/// appeared is part of it. Dropping the future takes the question off the screen.
pub(crate) async fn ask(out: &Out, question: &Line) -> Option<String> {
    struct Shown<'a>(&'a Out, usize);
    impl Drop for Shown<'_> {
        fn drop(&mut self) {
            discard_input();
            self.0.erase(self.1);
        }
    }

    out.stop_spinner();
    wait_for_quiet().await?;
    let _modes = Modes::visible();
    out.prompt(question);
    let columns = usize::from(size().columns);
    let rows_before_last = |width: usize| width.saturating_sub(1) / columns;
    let mut shown = Shown(out, rows_before_last(question.width()));
    let answer = read_line().await?;
    shown.1 = rows_before_last(question.clone().plain(&answer).width()) + 1;
    Some(answer.trim().to_owned())
}

/// Discards keys until none comes for a while, so that the end of a word cannot pass for an answer.
async fn wait_for_quiet() -> Option<()> {
    let _key_by_key = Modes::change(|modes| {
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
    });
    while let Ok(keys) = tokio::time::timeout(QUIET, read_line()).await {
        keys?;
    }
    discard_input();
    Some(())
}

/// Asks a question whose answer is no unless it is yes.
pub(crate) async fn confirm(out: &Out, question: &str) -> bool {
    let answer = ask(out, &Line::new(BOLD, question).dim(" [y/N] ")).await;
    answer.is_some_and(|answer| matches!(&*answer.to_lowercase(), "y" | "yes"))
}

/// The next line that is typed. The terminal does the editing, and dropping the future loses nothing.
pub(crate) async fn read_line() -> Option<String> {
    let is_ready = |nanos| {
        let wait = Timespec { tv_sec: 0, tv_nsec: nanos };
        poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&wait)).is_ok_and(|ready| ready > 0)
    };
    while !is_ready(0) {
        tokio::task::spawn_blocking(move || is_ready(200_000_000)).await.ok()?;
    }
    let mut line = [0; 4096];
    let length = rustix::io::read(stdin(), &mut line).ok().filter(|length| *length > 0)?;
    Some(String::from_utf8_lossy(&line[..length]).trim_end_matches('\n').to_owned())
}

/// Drops all that was typed and has not been read.
pub(crate) fn discard_input() {
    termios::tcflush(stdin(), QueueSelector::IFlush).ok();
}

/// The signals that ask a command to end. Once this exists, they no longer do so by themselves.
pub(crate) struct Signals([(u8, Signal); 3]);

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = |number: u8| {
            let signal = signal(SignalKind::from_raw(number.into()));
            signal.map(|signal| (number, signal)).map_err(io_error("listen for signals"))
        };
        // SIGHUP, SIGINT and SIGTERM have these numbers on every Unix.
        Ok(Self([listen(1)?, listen(2)?, listen(15)?]))
    }

    /// Waits for one, and returns the exit that a shell would report for it.
    pub async fn next(&mut self) -> Failure {
        let waits = self.0.iter_mut().map(|(number, signal)| {
            Box::pin(async move { signal.recv().await.map_or(0, |()| *number) })
        });
        Failure::Exit(128 + futures::future::select_all(waits).await.0)
    }
}

/// Prints lines, through the user's pager if they do not fit on the screen.
pub(crate) async fn page(app: &App, lines: Vec<Line>) -> Outcome {
    let (TerminalSize { columns, rows }, env) = (size(), &app.env);
    let height: usize = lines.iter().map(|line| line.width().div_ceil(columns.into()).max(1)).sum();
    let pager = match env.iter().find(|(name, _)| *name == "PAGER") {
        Some(_) => env.get("PAGER"),
        None => env.which("less").map(|_| "less"),
    };
    let Some(pager) = pager.filter(|_| app.out.can_ask() && height + 4 > rows.into()) else {
        return app.out.print(lines);
    };
    // `-R` lets colours through, whatever other options the user has set.
    let options = format!("-R {}", env.get("LESS").unwrap_or("-FX"));
    let command = Command::shell(pager).envs(env.iter()).env("LESS", options);
    match lend(&command, Some(app.out.render(lines.clone()).as_bytes())).await? {
        126 | 127 => app.out.print(lines),
        _ => Ok(()),
    }
}

/// Runs a program on the user's terminal, with `input` in the place of the keyboard if there is
/// any, and returns its exit code.
pub(crate) async fn lend(command: &Command, input: Option<&[u8]>) -> Result<i32> {
    let failed = || io_error(format!("run {}", command.program.display()));
    // Ctrl-C is meant for the program, which must not be left behind on the terminal.
    let _interrupts = signal(SignalKind::interrupt()).map_err(failed())?;
    #[expect(clippy::disallowed_methods, reason = "a runner never shares the user's terminal")]
    let mut child = tokio::process::Command::new(&command.program);
    child.args(&command.args).env_clear().envs(&command.env);
    child.stdin(if input.is_some() { Stdio::piped() } else { Stdio::inherit() });
    let mut child = child.spawn().map_err(failed())?;
    if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
        // A pager that is closed early does not read it all.
        pipe.write_all(input).await.ok();
    }
    Ok(child.wait().await.map_err(failed())?.code().unwrap_or(1))
}
