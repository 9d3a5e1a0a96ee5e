//! `task`, which is also `sybra-cli`.

use clap::{Args, Subcommand};
use sybra::automation::{self, TaskStatus};

use super::activity::Audit;
use super::fields::Fields;
use super::{Order, Project, deleted, views, warn_of};
use crate::app::App;
use crate::commands::run::launch;
use crate::failure::Outcome;
use crate::values::parsed;

/// Keep a board of tasks for agents; `sybra-cli VERB` is the same command
///
/// A task is a Markdown file in $SYBRA_HOME/tasks, which you can also edit by hand.
#[derive(Debug, Args)]
pub(crate) struct Task {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Add a task; without --project, it is done in the current repository
    Create {
        /// What is to be done, in a line
        #[arg(long, allow_hyphen_values = true)]
        title: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// List the tasks, oldest first
    #[command(visible_alias = "ls")]
    List(Filter),
    /// Show one task
    #[command(visible_alias = "show")]
    Get(Id),
    /// Change a task; `--status in-progress` has `sybra serve` start it
    Update {
        #[command(flatten)]
        id: Id,
        /// What is to be done, in a line
        #[arg(long, allow_hyphen_values = true)]
        title: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a task and stop its agent; its session is kept
    Delete(Id),
    /// Start an agent on a task that is todo, and follow it
    Start {
        #[command(flatten)]
        id: Id,
        /// Return once the agent has started
        #[arg(long, short)]
        detach: bool,
    },
    /// Count the tasks, and show those that are under way or wait for you
    Board,
    Project(Project),
    Audit(Audit),
}

#[derive(Debug, Args)]
pub(super) struct Id {
    /// The task's id, or the start of it
    #[arg(value_name = "TASK")]
    pub id: String,
}

#[derive(Debug, Args)]
struct Filter {
    /// Only those with this status
    #[arg(long, value_parser = parsed::<TaskStatus>)]
    status: Option<TaskStatus>,
    /// Only those with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only those of this project
    #[arg(long, value_name = "OWNER/REPO")]
    project: Option<String>,
}

impl Task {
    pub async fn run(self, app: &App) -> Outcome {
        let (automation, out) = (app.automation().await?, &app.out);
        let tasks = automation.tasks();
        match self.verb {
            Verb::Create { title, fields } => {
                if app.names_repo() {
                    automation.sybra().repository(app.repo()?).await?;
                }
                let change = fields.into_change(Some(title)).await?;
                changed(app, &tasks.create(change.into()).await?).await
            }
            Verb::Update { id, title, fields } => {
                changed(app, &tasks.update(id.id, fields.into_change(title).await?).await?).await
            }
            Verb::List(filter) => filter.list(app).await,
            Verb::Get(Id { id }) => show(app, &tasks.get(id).await?),
            Verb::Delete(Id { id }) => {
                tasks.delete(&id).await?;
                deleted(app, "task", &id)
            }
            Verb::Start { id: Id { id: task }, detach } => {
                launch(app, &Order::StartTask { task, repo: app.repo()? }.into(), detach).await
            }
            Verb::Board => {
                let board = tasks.board().await?;
                out.show(&board, || views::board(&board, out.width()))?;
                warn_of(app, &board.problems);
                Ok(())
            }
            Verb::Project(project) => project.run(app).await,
            Verb::Audit(audit) => audit.run(app).await,
        }
    }
}

impl Filter {
    async fn list(self, app: &App) -> Outcome {
        let (mut listing, out) = (app.automation().await?.tasks().list().await?, &app.out);
        let is_empty = listing.items.is_empty();
        let is_among = |wanted: &Option<String>, all: &[String]| {
            wanted
                .as_ref()
                .is_none_or(|wanted| all.iter().any(|it| it.eq_ignore_ascii_case(wanted)))
        };
        listing.items.retain(|task| {
            self.status.is_none_or(|status| status == task.status)
                && is_among(&self.tag, &task.tags)
                && is_among(&self.project, task.project_id.as_slice())
        });
        out.show(&listing.items, || views::tasks(&listing.items, out.width()))?;
        warn_of(app, &listing.problems);
        if is_empty {
            out.say("There are no tasks.");
            out.next([("task create --title TITLE".into(), "add one")]);
        }
        Ok(())
    }
}

pub(super) fn show(app: &App, task: &automation::Task) -> Outcome {
    app.out.show(task, || views::details(task, app.out.width()))?;
    app.out.next(views::next_steps(task));
    Ok(())
}

async fn changed(app: &App, task: &automation::Task) -> Outcome {
    app.out.show(task, || [views::standing(task)])?;
    if let Some(id) = &task.project_id
        && let Err(error) = app.automation().await?.projects().get(id).await
    {
        app.out.warn(&format!("{error:#}"));
    }
    app.out.next(views::next_steps(task));
    Ok(())
}
