//! Reads and changes the tasks, the loops and the orchestrator.

use sybra::automation::{Listing, LoopRun, NewTask, Problem, Task, TaskChange};
use sybra::{Error, ErrorKind, Result, SessionId};

use super::orders::started;
use crate::app::App;
use crate::automation::Order as Job;
use crate::owner::{self, Started};
use crate::ui::message::{Chore, LoopEntry, Report};

/// How many of a loop's runs are kept for the screen.
const RUNS: usize = 50;

pub(super) async fn tasks(app: &App) -> Result<Listing<Task>> {
    app.automation().await?.tasks().list().await
}

pub(super) async fn loops(app: &App) -> Result<(Vec<LoopEntry>, Vec<Problem>)> {
    let loops = app.automation().await?.loops();
    let (Listing { items, problems, .. }, mut entries) = (loops.list().await?, Vec::new());
    for spec in items {
        let mut runs = loops.history(&spec.id).await?;
        runs.drain(..runs.len().saturating_sub(RUNS));
        entries.push(LoopEntry { spec, runs });
    }
    Ok((entries, problems))
}

pub(super) async fn orchestrator(app: &App) -> Result<Option<SessionId>> {
    let session = app.automation().await?.orchestrator().session().await?;
    Ok(session.map(|session| session.id().clone()))
}

pub(super) async fn perform(app: &App, chore: Chore) -> Result<Report> {
    let (automation, repo) = (app.automation().await?, app.repo()?);
    let (tasks, loops) = (automation.tasks(), automation.loops());
    let text = match chore {
        Chore::CreateTask { title, body } => {
            format!("Created the task {}", tasks.create(NewTask::new(title).body(body)).await?.id)
        }
        Chore::StartTask(task) => {
            // The board shows the tasks of every repository.
            let repo = tasks.get(&task).await?.repo_dir.unwrap_or(repo);
            let Started { session, .. } =
                owner::order(app, &Job::StartTask { task, repo }.into()).await?;
            return started(app, session).await;
        }
        Chore::MoveTask(id, status) => {
            let task = tasks.update(&id, TaskChange::default().status(status)).await?;
            format!("Moved {id} to {}", task.status)
        }
        Chore::RunLoop(id) => {
            let run: LoopRun = owner::order(app, &Job::RunLoop { id, repo }.into()).await?;
            match run.error {
                Some(why) => return Err(Error::new(ErrorKind::Agent, why)),
                None => format!("The loop has run, for {}", run.cost_usd),
            }
        }
        Chore::EnableLoop(id) => format!("Enabled {}", loops.enable(id).await?.name),
        Chore::DisableLoop(id) => format!("Disabled {}", loops.disable(id).await?.name),
        Chore::Instruct(text) => {
            owner::order::<Started>(app, &Job::Say { text, repo }.into()).await?;
            return Ok(Report::default());
        }
        Chore::StopOrchestrator => {
            automation.orchestrator().stop().await?;
            "Stopped the orchestrator".into()
        }
    };
    Ok(Report { text: Some(text), ..Report::default() })
}
