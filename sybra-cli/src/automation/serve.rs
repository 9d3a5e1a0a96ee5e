//! `serve` and `console`: the scheduler, and the conversation with the orchestrator.

use clap::Args;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tracing::level_filters::LevelFilter;

use super::Order;
use super::order::open_to_run;
use crate::app::App;
use crate::commands::run::{conclude, watch};
use crate::failure::{Outcome, io_error};
use crate::json;
use crate::output::Line;
use crate::output::style::HINT;
use crate::owner::{self, Started, while_notifying};
use crate::terminal::Signals;
use crate::views::done;
use crate::views::session::{next_steps, standing};

/// Start ready tasks, drive workflows, and run loops, the monitors and the orchestrator
///
/// It stays in the foreground and logs to standard error. On a signal it ends its agents in good
/// order; the next `serve` resumes them, as it does after a crash. A task that names no repository
/// is done in the current one.
#[derive(Debug, Args)]
pub(crate) struct Serve;

impl Serve {
    pub async fn run(self, app: &App) -> Outcome {
        let named = app.env.get("SYBRA_LOG_LEVEL").and_then(|level| level.parse().ok());
        let level = named.or(app.config()?.logging.level).unwrap_or(LevelFilter::INFO);
        if !app.out.is_json() {
            owner::log::to_stderr(level);
        }
        let (mut signals, automation) = (Signals::listen()?, open_to_run(app, app.repo()?).await?);
        let sybra = automation.sybra();
        let served = while_notifying(app, sybra, automation.serve(signals.next())).await;
        sybra.shutdown(sybra.settings().stop_grace).await;
        served?;
        app.out.show(&json::Stopped { stopped: true }, || [])
    }
}

/// Talk to the orchestrator, which triages and dispatches tasks, and start it if need be
///
/// It stays started when you leave, and `sybra serve` then tells it of new and stalled tasks. It
/// cannot approve requests, raise caps, loosen permissions or land work.
#[derive(Debug, Args)]
pub(crate) struct Console {
    /// One message [default: each line of standard input]
    #[arg(group = "what")]
    text: Option<String>,
    /// Only start it
    #[arg(long, group = "what")]
    start: bool,
    /// Stop it
    #[arg(long, group = "what")]
    stop: bool,
}

impl Console {
    pub async fn run(self, app: &App) -> Outcome {
        let (orchestrator, out) = (app.automation().await?.orchestrator(), &app.out);
        if self.stop {
            orchestrator.stop().await?;
            return out
                .show(&json::Stopped { stopped: true }, || [done("The orchestrator is stopped.")]);
        }
        let session = orchestrator.start().await?;
        if self.start {
            out.show(&session.info().await?, || [done("The orchestrator is started.")])?;
            out.next([
                ("serve".into(), "have it told of new tasks"),
                ("console".into(), "talk to it"),
            ]);
            return Ok(());
        }
        if let Some(text) = self.text {
            return conclude(app, &session, Some(say(app, text).await?), &[]).await;
        }

        if out.can_ask() {
            out.say(
                "Ask the orchestrator anything, or tell it what to do. Ctrl-D leaves it started.",
            );
        }
        let (mut signals, mut lines) = (Signals::listen()?, BufReader::new(stdin()).lines());
        loop {
            if out.can_ask() {
                out.prompt(&Line::new(HINT, "you> "));
            }
            let line = tokio::select! {
                line = lines.next_line() => line.map_err(io_error("read standard input"))?,
                exit = signals.next() => return Err(exit),
            };
            let Some(text) = line else { return out.show(&session.info().await?, || []) };
            if text.trim().is_empty() {
                continue;
            }
            let info = watch(app, &session, say(app, text).await?).await?;
            if info.status != sybra::Status::Idle {
                out.say(standing(&info));
                out.next(next_steps(&info));
            }
        }
    }
}

/// Sends a message, and returns the number of its first event.
async fn say(app: &App, text: String) -> Outcome<u64> {
    let Started { seq, .. } =
        owner::order(app, &Order::Say { text, repo: app.repo()? }.into()).await?;
    Ok(seq)
}
