//! `loop`: agents on a schedule.

use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};
use sybra::automation::{self, LoopRun, NewLoop};
use sybra::{Error, ErrorKind, Result};

use super::views::fields;
use super::{Order, deleted, warn_of};
use crate::app::App;
use crate::failure::Outcome;
use crate::output::style::{DIM, ID, of_status};
use crate::output::{Line, table};
use crate::views::{clock, heading};
use crate::{owner, values};

/// Run agents on a schedule, while `sybra serve` runs
///
/// A loop is a YAML file in $SYBRA_HOME/loop-agents. It never waits for a person: what it may not do
/// is denied and reported.
#[derive(Debug, Args)]
pub(crate) struct Loop {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
    Create(Box<Create>),
    /// List the loops
    #[command(visible_alias = "ls")]
    List,
    /// Run a loop now, without moving its schedule
    Run(Id),
    /// List a loop's runs and their costs
    History(Id),
    /// Let a loop run on its schedule
    Enable(Id),
    /// Keep a loop from running on its schedule
    Disable(Id),
    /// Delete a loop
    Delete(Id),
}

#[derive(Debug, Args)]
struct Id {
    /// The loop's id, the start of that, or its name
    #[arg(value_name = "LOOP")]
    id: String,
}

/// Add a loop
#[derive(Debug, Args)]
#[command(group = ArgGroup::new("schedule").required(true))]
struct Create {
    /// What to call it
    #[arg(long)]
    name: String,
    /// What each run is told, such as /babysit-prs, or `-` to read it from standard input
    #[arg(long)]
    prompt: String,
    /// The time between runs, from a minute up: seconds, or a span like 30m
    #[arg(long, value_name = "SPAN", group = "schedule", alias = "interval-sec", value_parser = values::duration)]
    interval: Option<Duration>,
    /// Minute, hour, day, month and weekday, such as "0 9 * * 1-5"
    #[arg(long, value_name = "PATTERN", group = "schedule")]
    cron: Option<String>,
    /// The time zone of --cron, such as Europe/Warsaw [default: this machine's]
    #[arg(long, value_name = "ZONE", conflicts_with = "interval")]
    timezone: Option<String>,
    /// A tool or pattern that it may use, such as pr_merge; repeatable
    #[arg(long, value_name = "RULE", visible_alias = "allowed-tools")]
    allow: Vec<String>,
    /// With false, it may do whatever its sandbox contains; with true, only what --allow names
    #[arg(long, value_name = "BOOL")]
    require_permissions: Option<bool>,
    /// The agent
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Keep it from running until it is enabled
    #[arg(long)]
    disabled: bool,
}

impl Loop {
    pub async fn run(self, app: &App) -> Outcome {
        let (loops, out) = (app.automation().await?.loops(), &app.out);
        let found = match self.verb {
            Verb::Create(create) => loops.create(create.describe().await?).await?,
            Verb::Enable(Id { id }) => loops.enable(id).await?,
            Verb::Disable(Id { id }) => loops.disable(id).await?,
            Verb::Delete(Id { id }) => {
                loops.delete(&id).await?;
                return deleted(app, "loop", &id);
            }
            Verb::Run(Id { id }) => return run_now(app, id).await,
            Verb::History(Id { id }) => {
                let runs = loops.history(id).await?;
                let head = heading(["STARTED", "SESSION", "STATUS", "COST", "DENIED", "RESULT"]);
                return out.show(&runs, || {
                    table([head].into_iter().chain(runs.iter().map(run_row)).collect(), out.width())
                });
            }
            Verb::List => {
                let listing = loops.list().await?;
                out.show(&listing.items, || listed(&listing.items, out.width()))?;
                warn_of(app, &listing.problems);
                return Ok(());
            }
        };
        out.show(&found, || listed(std::slice::from_ref(&found), out.width()))?;
        out.next([
            (format!("loop run {}", found.id), "try it now"),
            ("serve".into(), "run it on its schedule"),
        ]);
        Ok(())
    }
}

impl Create {
    async fn describe(self) -> Result<NewLoop> {
        let mut it = NewLoop::new(self.name, values::text_or_stdin(self.prompt).await?);
        it = self.interval.into_iter().fold(it, NewLoop::every);
        it = self.cron.into_iter().fold(it, NewLoop::cron);
        it = self.timezone.into_iter().fold(it, NewLoop::time_zone);
        it = self.require_permissions.into_iter().fold(it, NewLoop::require_permissions);
        it = self.provider.into_iter().fold(it, NewLoop::provider);
        it = self.model.into_iter().fold(it, NewLoop::model);
        Ok(if self.disabled { it.disabled() } else { it }.allowed_tools(self.allow))
    }
}

async fn run_now(app: &App, id: String) -> Outcome {
    let (job, out) = (Order::RunLoop { id, repo: app.repo()? }.into(), &app.out);
    let run: LoopRun = out.during("Running", owner::order(app, &job)).await?;
    let details = [
        ("session", run.session.as_ref().map(ToString::to_string)),
        ("cost", Some(run.cost_usd.to_string())),
        ("denied", Some(run.denied.join("\n"))),
        ("result", run.result.clone()),
    ];
    out.show(&run, || fields(details, out.width()))?;
    out.next(run.session.iter().map(|id| (format!("logs {id}"), "see what it did")));
    run.error.map_or(Ok(()), |why| Err(Error::new(ErrorKind::Agent, why).into()))
}

fn listed(loops: &[automation::Loop], width: usize) -> Vec<Line> {
    let row = |it: &automation::Loop| {
        let every = format!("every {} s", it.interval_sec.unwrap_or_default());
        [
            Line::new(ID, &it.id),
            it.cron.clone().unwrap_or(every).into(),
            it.next_run_at.map_or(Line::new(DIM, "disabled"), |time| clock(time).into()),
            it.last_run_cost.map_or("-".into(), |cost| cost.to_string()).into(),
            it.name.as_str().into(),
        ]
    };
    let head = heading(["ID", "SCHEDULE", "NEXT RUN", "LAST COST", "NAME"]);
    table([head].into_iter().chain(loops.iter().map(row)).collect(), width)
}

fn run_row(run: &LoopRun) -> [Line; 6] {
    let said = run.error.as_deref().or(run.result.as_deref()).and_then(|text| text.lines().next());
    [
        Line::new(DIM, clock(run.started_at)),
        Line::new(ID, run.session.as_ref().map_or("-", |id| id.as_str())),
        Line::new(of_status(run.status), run.status),
        run.cost_usd.to_string().into(),
        run.denied.len().to_string().into(),
        said.unwrap_or_default().into(),
    ]
}
