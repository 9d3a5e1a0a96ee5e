//! `workflow`: listing, checking, running and answering.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use sybra::automation::{self, Task, WorkflowState};
use sybra::{Error, ErrorKind, Timestamp};

use super::task::Id;
use super::{Order, views, warn_of};
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::follow::Follower;
use crate::output::style::{DIM, ID};
use crate::output::{Line, table};
use crate::owner;
use crate::terminal::Signals;
use crate::views::stream::Detail;
use crate::views::{done, heading};

/// How often the task is looked at between its agents.
const GLANCE: Duration = Duration::from_millis(100);

/// Take tasks through graphs of agents, commands, reviewers and people
///
/// A workflow is a YAML file in $SYBRA_HOME/workflows. Two are built in.
#[derive(Debug, Args)]
pub(crate) struct Workflow {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// List the workflows, in the order in which their triggers are tried
    #[command(visible_alias = "ls")]
    List,
    /// Report the mistakes in workflows, by line
    Check {
        /// An id or a file [default: all]
        #[arg(value_name = "WORKFLOW")]
        workflows: Vec<PathBuf>,
    },
    /// Take a task through a workflow, until that ends or waits for you
    Run {
        /// The workflow's id
        workflow: String,
        #[command(flatten)]
        task: Id,
        /// Return once it has begun
        #[arg(long, short)]
        detach: bool,
    },
    /// Answer the workflow that waits on a task, and follow it on
    Act {
        #[command(flatten)]
        task: Id,
        /// One of those that `sybra task get` shows, such as merge or revise
        action: String,
        /// What the agent should know; the same as `--set note=TEXT`
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
        /// Set the variable `human.KEY`; repeatable
        #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
        set: Vec<(String, String)>,
        /// Return once the answer is taken
        #[arg(long, short)]
        detach: bool,
    },
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}

impl Workflow {
    pub async fn run(self, app: &App) -> Outcome {
        let (workflows, out) = (app.automation().await?.workflows(), &app.out);
        match self.verb {
            Verb::List => {
                let listing = workflows.list().await?;
                let head = heading(["ID", "TRIGGER", "FROM", "NAME"]);
                let rows = [head].into_iter().chain(listing.items.iter().map(row));
                out.show(&listing.items, || table(rows.collect(), out.width()))?;
                warn_of(app, &listing.problems);
                Ok(())
            }
            Verb::Check { workflows: named } => check(app, named).await,
            Verb::Run { workflow, task: Id { id }, detach } => {
                let order = Order::RunWorkflow { workflow, task: id.clone(), repo: app.repo()? };
                follow(app, &id, order, detach).await
            }
            Verb::Act { task: Id { id }, action, note, set: mut values, detach } => {
                values.extend(note.map(|text| ("note".into(), text)));
                follow(
                    app,
                    &id,
                    Order::Act { task: id.clone(), action, values, repo: app.repo()? },
                    detach,
                )
                .await
            }
        }
    }
}

fn row(workflow: &automation::Workflow) -> [Line; 4] {
    let file = workflow.file.as_ref().and_then(|file| file.file_name());
    [
        Line::new(ID, &workflow.id),
        workflow.trigger().unwrap_or("-").into(),
        Line::new(DIM, file.map_or("built in".into(), |name| name.to_string_lossy())),
        workflow.name.as_str().into(),
    ]
}

async fn check(app: &App, mut named: Vec<PathBuf>) -> Outcome {
    let (workflows, mut problems) = (app.automation().await?.workflows(), Vec::new());
    if named.is_empty() {
        let listing = workflows.list().await?;
        (named, problems) =
            (listing.items.into_iter().filter_map(|it| it.file).collect(), listing.problems);
    }
    for workflow in &named {
        problems.extend(workflows.check(workflow).await?);
    }
    app.out.show(&problems, || problems.iter().map(|problem| problem.to_string().into()))?;
    if !problems.is_empty() {
        return Err(Failure::Exit(1));
    }
    app.out.say(done("No mistakes."));
    Ok(())
}

/// Has an owner drive the task, shows its steps and agents meanwhile, and exits as it ends.
async fn follow(app: &App, id: &str, order: Order, detach: bool) -> Outcome {
    let (tasks, job, is_over) = (app.automation().await?.tasks(), order.into(), Cell::new(false));
    let (before, mut signals) = (tasks.get(id).await?, Signals::listen()?);
    let drive = async {
        let driven = owner::order::<()>(app, &job).await;
        is_over.set(true);
        Ok::<_, Failure>(driven?)
    };
    let has_begun = async {
        while tasks.get(id).await?.workflow == before.workflow {
            tokio::time::sleep(GLANCE).await;
        }
        Ok(())
    };
    let work = async {
        if detach {
            return tokio::select! { driven = drive => driven, begun = has_begun => begun };
        }
        tokio::try_join!(drive, narrate(app, &before, &is_over)).map(drop)
    };
    tokio::select! {
        outcome = work => outcome?,
        exit = signals.next() => {
            app.out.say_all(["".into(), "The workflow goes on, without this terminal.".into()]);
            return Err(exit);
        }
    }

    let task = tasks.get(id).await?;
    app.out.show(&task, || [views::standing(&task)])?;
    app.out.next(views::next_steps(&task));
    match task.workflow.as_ref().filter(|_| !detach).map(|run| run.state) {
        Some(WorkflowState::Waiting) => Err(Failure::NEEDS_PERSON),
        Some(WorkflowState::Failed) => {
            let why = task.status_reason.unwrap_or("the workflow failed".into());
            let hint = format!("run `sybra task get {}` to see its steps", task.id);
            Err(Error::new(ErrorKind::WrongState, why).with_hint(hint).into())
        }
        _ => Ok(()),
    }
}

/// Prints each step as it ends, and each agent as it works.
async fn narrate(app: &App, before: &Task, is_over: &Cell<bool>) -> Outcome {
    if app.out.is_json() {
        return Ok(());
    }
    let (automation, mut told) = (app.automation().await?, Some(Timestamp::now()));
    let session =
        async |task: &Task| automation.sybra().get(task.agent_session.as_ref()?).await.ok();
    let mut shown = match session(before).await {
        Some(session) => Some((session.id().clone(), session.last_seq().await?)),
        None => None,
    };
    loop {
        let (is_last, task) = (is_over.get(), automation.tasks().get(&before.id).await?);
        let history = task.workflow.iter().flat_map(|run| &run.step_history);
        let steps = Vec::from_iter(history.filter(|step| step.ended_at > told));
        app.out.print(steps.iter().map(|step| views::step(step).cut(app.out.width())))?;
        told = steps.last().map_or(told, |step| step.ended_at);
        if is_last {
            return Ok(());
        }
        if let Some(session) = session(&task).await
            && !session.info().await?.status.is_settled()
        {
            let seq = shown.filter(|(id, _)| id == session.id()).map_or(0, |(_, seq)| seq) + 1;
            Follower::new(app, &session, seq, Detail::Short).await?.until_settled().await?;
            shown = Some((session.id().clone(), session.last_seq().await?));
        }
        tokio::time::sleep(GLANCE).await;
    }
}
