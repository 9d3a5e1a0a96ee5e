//! The tools that read and change tasks.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Offer::{Always, Named, Never};
use super::{Audience, Call, Spec, limits, newest, pick};
use crate::automation::{Priority, Task, TaskChange, TaskStatus};
use crate::{Result, Risk};

/// What a listing tells of each task.
const BRIEF: &[&str] =
    &["id", "title", "status", "status_reason", "priority", "tags", "project_id", "blocked_by"];

pub(super) fn tools() -> Vec<Spec> {
    vec![
        Spec {
            name: "task_list",
            description: "Lists the tasks on the board, oldest first, and the ids of the projects.",
            risk: Risk::Green,
            offers: [Named, Always, Always],
            arguments: &[("status", "string", "Only tasks with this status, such as todo")],
            run: |call| Box::pin(list(call)),
        },
        Spec {
            name: "task_get",
            description: "Reads one task, with its plan, review and runs.",
            risk: Risk::Green,
            offers: [Named, Always, Always],
            arguments: &[("id!", "string", "The task's id")],
            run: |call| Box::pin(get(call)),
        },
        Spec {
            name: "task_report",
            description: "Saves a plan, a critique or a review on your own task, or says where it stands.",
            risk: Risk::Green,
            offers: [Always, Never, Never],
            arguments: &[
                ("plan", "string", "The plan, in Markdown"),
                ("plan_critique", "string", "A critique of the plan"),
                ("code_review", "string", "A review of the work"),
                (
                    "status",
                    "string",
                    "planning, plan-review, in-review, testing, test-plan-review or human-required",
                ),
                ("status_reason", "string", "Why"),
            ],
            run: |call| Box::pin(report(call)),
        },
        Spec {
            name: "task_create",
            description: "Adds a task to the board. It is `new` until it has been triaged.",
            risk: Risk::Yellow,
            offers: [Named, Named, Always],
            arguments: &[
                ("title!", "string", "What is to be done, in a line"),
                ("body", "string", "The details, in Markdown"),
                ("priority", "string", "low, medium, high or urgent"),
                ("tags", "array", "Free words"),
                ("project", "string", "The id of its project"),
                ("depends_on", "array", "The ids of the tasks that must be done first"),
            ],
            run: |call| Box::pin(create(call)),
        },
        Spec {
            name: "task_update",
            description: "Triages a task that has not started. The status todo dispatches it.",
            risk: Risk::Yellow,
            offers: [Never, Named, Always],
            arguments: &[
                ("id!", "string", "The task's id"),
                ("title", "string", "A clearer title"),
                ("priority", "string", "low, medium, high or urgent"),
                ("tags", "array", "All its tags"),
                ("project", "string", "The id of its project, if it has none"),
                ("depends_on", "array", "The ids of all the tasks that must be done first"),
                ("status", "string", "new, todo, planning, human-required or cancelled"),
                ("status_reason", "string", "Why"),
            ],
            run: |call| Box::pin(update(call)),
        },
    ]
}

/// The arguments of all these tools. Each tool takes those that its schema names.
#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    id: String,
    title: Option<String>,
    body: Option<String>,
    priority: Option<Priority>,
    tags: Option<Vec<String>>,
    project: Option<String>,
    depends_on: Option<Vec<String>>,
    status: Option<TaskStatus>,
    status_reason: Option<String>,
    plan: Option<String>,
    plan_critique: Option<String>,
    code_review: Option<String>,
}

/// The task that a call names, and the change that it asks for.
async fn change(call: &Call) -> Result<(String, TaskChange)> {
    fn set<T>(
        change: TaskChange,
        value: Option<T>,
        setter: fn(TaskChange, T) -> TaskChange,
    ) -> TaskChange {
        value.into_iter().fold(change, setter)
    }
    let mut given: Arguments = call.arguments()?;
    if let Some(id) = &mut given.project {
        *id = call.automation.projects().get(&id).await?.id;
    }
    let text = |text: Option<String>| text.map(|text| call.automation.sybra().redact(&text));
    let change = set(TaskChange::default(), text(given.title), TaskChange::title);
    let change = set(change, text(given.body), TaskChange::body);
    let change = set(change, given.priority, TaskChange::priority);
    let change = set(change, given.tags, TaskChange::tags);
    let change = set(change, given.project, TaskChange::project);
    let change = set(change, given.depends_on, TaskChange::depends_on);
    let change = set(change, given.status, TaskChange::status);
    let change = set(change, text(given.status_reason), TaskChange::status_reason);
    let change = set(change, text(given.plan), TaskChange::plan);
    let change = set(change, text(given.plan_critique), TaskChange::plan_critique);
    Ok((given.id, set(change, text(given.code_review), TaskChange::code_review)))
}

async fn list(call: Call) -> Result<Value> {
    let Arguments { status, .. } = call.arguments()?;
    let tasks = call.automation.tasks().list().await?.items.into_iter();
    let tasks = tasks.filter(|task| status.is_none_or(|status| task.status == status));
    let mut answer = newest(tasks.map(|task| pick(task, BRIEF)).collect());
    let projects = call.automation.projects().list().await?.items;
    answer["projects"] = projects.into_iter().map(|project| project.id).collect();
    Ok(answer)
}

async fn get(call: Call) -> Result<Value> {
    let task = call.automation.tasks().get(call.arguments::<Arguments>()?.id).await?;
    let details = ["body", "plan", "plan_critique", "code_review", "task_type", "agent_mode"];
    let history =
        ["depends_on", "pr_number", "issue", "agent_session", "agent_runs", "monitor_notes"];
    let mut answer = pick(&task, &[BRIEF, &details, &history].concat());
    let progress = task.workflow.map(|run| pick(run, &["workflow_id", "current_step", "state"]));
    answer["workflow"] = json!(progress);
    Ok(answer)
}

async fn report(call: Call) -> Result<Value> {
    let (_, change) = change(&call).await?;
    let permit = |old: &Task, new: &Task| limits::check_report(&call.session, old, new);
    Ok(pick(
        call.automation.tasks().update_as(&call.by(), &call.owner, change, permit).await?,
        BRIEF,
    ))
}

async fn create(call: Call) -> Result<Value> {
    let (tasks, mut change) =
        (call.automation.tasks(), change(&call).await?.1.status(TaskStatus::New));
    if call.audience == Audience::Task {
        // What a task's agent asks for is done where that task is, and no more freely.
        let own = tasks.current(&call.owner).await?;
        change = change.require_permissions(own.require_permissions.filter(|asks| *asks));
        change = own.repo_dir.into_iter().fold(change, TaskChange::repo_dir);
        change = change.project(own.project_id.unwrap_or_default());
    }
    let mut new = Task::default();
    change.apply(&mut new)?;
    limits::check_routing(&call.automation.workflows().all().await?, &Task::default(), &new)?;
    Ok(pick(tasks.create_as(&call.by(), change.into()).await?, BRIEF))
}

async fn update(call: Call) -> Result<Value> {
    let (id, change) = change(&call).await?;
    let workflows = call.automation.workflows().all().await?;
    let permit = |old: &Task, new: &Task| {
        limits::check_triage(old, new)?;
        limits::check_routing(&workflows, old, new)
    };
    Ok(pick(call.automation.tasks().update_as(&call.by(), &id, change, permit).await?, BRIEF))
}
