//! `sybra ui`: the dashboard.
//!
//! Three parts meet in the loop of this file. [`state`] turns keys and news into a new state and a
//! list of effects, without I/O. [`draw`] shows a state. [`calls`] carries the effects out beside
//! the loop, and each comes back as a message. The loop sleeps until there is one.

mod calls;
mod draw;
mod message;
mod state;
#[cfg(test)]
mod tests;
mod tty;

use std::time::Instant;

use clap::Args;
use crossterm::event::Event;
use futures::FutureExt;
use sybra::backend::TerminalSize;
use sybra::{Error, ErrorKind, Result, SessionId};

use self::calls::Calls;
use self::message::{Effect, Message};
use self::state::State;
use self::tty::Tty;
use crate::app::App;
use crate::failure::Outcome;
use crate::terminal::{self, Signals};

/// The most messages that are taken in between two frames.
const BURST: usize = 256;

/// Watch and steer every session on one screen
///
/// It has the sessions, the inbox, reviews, the task board, the loops and the orchestrator's
/// console. `?` lists the keys. Agents belong to background processes, so quitting stops nothing.
#[derive(Debug, Args)]
pub(crate) struct Ui {}

impl Ui {
    pub async fn run(self, app: &App) -> Outcome {
        check_terminal(app)?;
        let sybra = app.sybra().await?;
        let mut state = State::new(app.repo()?, sybra.providers());
        let mut calls = Calls::new(app, sybra);
        serve(app, &mut state, &mut calls).await?;

        // An order that was given just before quitting is not lost.
        let mut signals = Signals::listen()?;
        tokio::select! {
            finished = app.out.during("Finishing", calls.finish()) => Ok(finished?),
            exit = signals.next() => Err(exit),
        }
    }
}

/// Holds the terminal until the user quits.
async fn serve(app: &App, state: &mut State, calls: &mut Calls<'_>) -> Outcome {
    let mut signals = Signals::listen()?;
    let mut tty = Tty::take(app.out.has_colour())?;
    loop {
        let TerminalSize { columns, rows } = terminal::size();
        state.update(Message::Input(Event::Resize(columns, rows)), Instant::now());
        tty.draw(state)?;
        calls.watch(state.watch());
        let effects = state.effects();
        let needs_frame = effects.iter().any(Effect::clears_screen);
        for effect in effects {
            match effect {
                Effect::Load(load) => calls.load(load),
                Effect::Order(order) => calls.order(*order),
                Effect::Quit => return Ok(()),
                Effect::Redraw => tty.clear()?,
                Effect::Suspend => tty.lend(async { tty::suspend() }).await?,
                Effect::Attach(id) => {
                    if let Err(error) = attach(app, &mut tty, &id).await {
                        state.update(Message::Failed(error), Instant::now());
                    }
                    // A Ctrl-C that was meant for the agent is not one for the dashboard.
                    signals = Signals::listen()?;
                }
            }
        }
        if needs_frame {
            continue;
        }
        let message = tokio::select! {
            biased;
            exit = signals.next() => return Err(exit),
            input = tty.input() => Message::Input(input?),
            message = calls.next() => message,
        };
        state.update(message, Instant::now());
        // News is taken in bulk. Each key gets a frame, so the next acts on what that one showed.
        for message in std::iter::from_fn(|| calls.next().now_or_never()).take(BURST) {
            state.update(message, Instant::now());
        }
    }
}

/// Gives the terminal to the session's agent until the user detaches.
async fn attach(app: &App, tty: &mut Tty, id: &SessionId) -> Result<()> {
    let command = app.session(id.as_str()).await?.attach_command().await?;
    match tty.lend(terminal::lend(&command, None)).await?? {
        0 => Ok(()),
        code => Err(Error::new(ErrorKind::Io, format!("`{command}` exited with code {code}"))),
    }
}

fn check_terminal(app: &App) -> Result<()> {
    let cause = if app.out.is_json() {
        "the dashboard has no JSON output"
    } else if !app.out.is_terminal() || !terminal::has_keyboard() {
        "the dashboard needs a terminal"
    } else if app.env.get("TERM") == Some("dumb") {
        "the dashboard cannot draw on a dumb terminal"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Unsupported, cause)
        .with_hint("in a script, use `sybra ls --json` and `sybra inbox --json`"))
}
