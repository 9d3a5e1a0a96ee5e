//! `interrupt`, `stop`, `continue`, `kill` and `export`: steering a run.

use clap::Args;
use sybra::backend::Command;

use super::run::Limits;
use super::{Id, report};
use crate::app::App;
use crate::failure::Outcome;
use crate::json;
use crate::owner::{self, Job, Started};

/// Ask the agent to end its turn
#[derive(Debug, Args)]
pub(crate) struct Interrupt {
    #[command(flatten)]
    id: Id,
}

impl Interrupt {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        session.interrupt().await?;
        app.out.say("Asked the agent to end its turn.");
        report(app, &session).await
    }
}

/// End every process of the run: SIGTERM, ten seconds, SIGKILL
///
/// The work is kept, and `sybra send` or `sybra continue` resumes the run.
#[derive(Debug, Args)]
pub(crate) struct Stop {
    #[command(flatten)]
    id: Id,
}

impl Stop {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        app.out.during("Stopping", session.stop()).await?;
        report(app, &session).await
    }
}

/// Resume a run that is escalated, interrupted, failed or stopped
///
/// A cap that the run has exhausted rises to 1.5 times the larger of cap and use, unless a flag
/// sets it.
#[derive(Debug, Args)]
pub(crate) struct Continue {
    #[command(flatten)]
    id: Id,
    #[command(flatten)]
    limits: Limits,
}

impl Continue {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        let job = Job::Continue { session: session.id().clone(), caps: self.limits.caps() };
        app.out.during("Resuming", owner::order::<Started>(app, &job)).await?;
        report(app, &session).await
    }
}

/// Give up on a run: stop it and mark it as killed
#[derive(Debug, Args)]
pub(crate) struct Kill {
    #[command(flatten)]
    id: Id,
}

impl Kill {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        app.out.during("Stopping", session.kill()).await?;
        report(app, &session).await
    }
}

/// Print the command that goes on in plain claude or codex
///
/// It copies the conversation to where that command finds it. The command runs with no sandbox and
/// no caps.
#[derive(Debug, Args)]
pub(crate) struct Export {
    #[command(flatten)]
    id: Id,
}

impl Export {
    pub async fn run(self, app: &App) -> Outcome {
        let resume = self.id.session(app).await?.export().await?;
        let enter = resume.dir.iter().map(|dir| format!("{} && ", Command::new("cd").arg(dir)));
        let command = format!("{}{resume}", enter.collect::<String>());
        let argv: Vec<_> = resume.argv().map(|word| word.to_string_lossy()).collect();
        app.out.warn("this command runs the agent with no sandbox and no caps");
        let dir = resume.dir.as_ref().map(|dir| dir.to_string_lossy());
        let value = json::Exported { command: &command, argv, dir };
        app.out.show(&value, || [command.as_str().into()])
    }
}
