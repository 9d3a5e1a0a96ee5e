//! The jobs that `serve` runs side by side. Each reads afresh what it acts on.

use std::sync::Arc;

use serde_json::json;

use super::dispatch::{self, Action};
use super::{monitor, pulls};
use crate::automation::files::Lock;
use crate::automation::workflows::Variables;
use crate::automation::{Automation, Note, SYBRA, Task, for_later, is_passing};
use crate::{Result, Status, Timestamp};

/// Does what a task calls for. While another process drives it, this waits, ready to take over.
pub(super) async fn take_up(automation: Automation, id: String) -> Result<()> {
    let (tasks, workflows) = (automation.tasks(), automation.workflows());
    let claim = Lock::take(tasks.lock_path(&id)).await?;
    let (task, all) = (tasks.current(&id).await?, workflows.all().await?.items);
    match dispatch::action(&task, &all) {
        None => return Ok(()),
        Some(Action::Continue) => {}
        Some(Action::Begin(_)) => {
            let begin = |task: &mut Task| {
                if let Some(Action::Begin(workflow)) = dispatch::action(task, &all) {
                    task.begin(&workflow, Variables::new(), Timestamp::now());
                }
                Ok(())
            };
            tasks.edit(&id, SYBRA, begin).await?;
        }
        Some(Action::Launch) => {
            let launched = tasks.launch(&task, None, SYBRA).await;
            return give_up_on_error(&automation, &id, launched.map(drop).map_err(for_later)).await;
        }
    }
    workflows.drive(&id, claim).await.map(drop)
}

/// Resumes the run of a task whose agent's owner has died. It keeps the caps that it had.
pub(super) async fn recover(automation: Automation, id: String) -> Result<()> {
    let tasks = automation.tasks();
    let Some(session) = tasks.session(&tasks.follow(&id).await?).await? else { return Ok(()) };
    if session.info().await?.status != Status::Interrupted {
        return Ok(());
    }
    if let Err(error) = session.resume().await.map_err(for_later) {
        if is_passing(&error) {
            return Err(error);
        }
        session.stop().await?;
        tasks.follow(&id).await?;
        return give_up_on_error(&automation, &id, Err(error)).await;
    }
    tasks.follow(&id).await?;
    let text = "its agent was lost, and has been resumed".into();
    let note = Note { at: Timestamp::now(), kind: "recovered".into(), text };
    comment(&automation, &id, |_| Some(note.clone())).await
}

/// Stops the agent of a task that a person has closed in its file.
pub(super) async fn dismiss(automation: Automation, task: Arc<Task>) -> Result<()> {
    automation.tasks().stop_agent(&task).await?;
    automation.tasks().follow(&task.id).await.map(drop)
}

/// Writes the monitors' notes on these tasks.
pub(super) async fn inspect(automation: Automation, tasks: Vec<Arc<Task>>) -> Result<()> {
    for task in tasks {
        let note = |task: &Task| monitor::note(task, automation.settings(), Timestamp::now());
        comment(&automation, &task.id, note).await?;
    }
    Ok(())
}

/// Catches up with what no event tells of: a pull request that was opened, changed or merged.
pub(super) async fn sweep(automation: Automation) -> Result<()> {
    let tasks = automation.tasks().folder().list().await?.items;
    automation.tasks().follow_all(&tasks).await?;
    let is_on = automation.settings().watch_pull_requests;
    for task in tasks.iter().filter(|task| is_on && pulls::is_watched(task)) {
        if let Err(error) = pulls::look(&automation, task).await {
            tracing::warn!("cannot follow the pull request of task {}: {error:#}", task.id);
        }
    }
    Ok(())
}

async fn comment(
    automation: &Automation,
    id: &str,
    note: impl Fn(&Task) -> Option<Note> + Sync,
) -> Result<()> {
    let mut made = None;
    let add = |task: &mut Task| {
        made = note(task);
        made.iter().for_each(|note| task.add_note(note.clone()));
        Ok(())
    };
    let task = automation.tasks().edit(id, SYBRA, add).await?;
    let Some(Note { kind, text, .. }) = made else { return Ok(()) };
    let summary = format!("{}: {text}", task.title);
    automation.record(task.entry(&format!("monitor.{kind}"), SYBRA, &summary, json!({}))).await
}

/// Hands a task to a person if its agent cannot start, so that it is not tried for ever.
async fn give_up_on_error(automation: &Automation, id: &str, result: Result<()>) -> Result<()> {
    match result {
        Err(error) if !is_passing(&error) => {
            let reason = automation.excerpt(&format!("its agent cannot start: {error:#}"));
            let halt = |task: &mut Task| {
                task.halt(reason.clone(), Timestamp::now());
                Ok(())
            };
            let task = automation.tasks().edit(id, SYBRA, halt).await?;
            automation.record(task.entry("agent.start_failed", SYBRA, &reason, json!({}))).await
        }
        result => result,
    }
}
