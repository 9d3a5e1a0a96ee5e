//! Workflows: finding them, starting one on a task, and answering one that waits.

mod agent;
mod check;
mod condition;
mod definition;
mod driver;
mod landing;
mod progress;
mod run;
mod script;
mod steps;
mod template;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use serde_json::json;

pub(super) use self::condition::{PULL_ISSUE, Variables};
pub(super) use self::definition::Event;
pub use self::definition::Workflow;
use self::progress::{Outcome, Report};
use self::run::Judgement;
pub use self::run::{StepRecord, StepStatus, WorkflowRun, WorkflowState};
use super::files::{self, Document, Lock, Source, yaml};
use super::{Automation, Listing, Problem, Task};
use crate::{Error, ErrorKind, Result, Timestamp};

/// The actions by which a person approves the revision that they were shown, and the one by which
/// they reject it.
const APPROVALS: [&str; 3] = ["approve", "merge", "pr"];
const REJECTION: &str = "reject";

/// The most characters in a value that a person gives.
const VALUE_LIMIT: usize = 60_000;

static BUILT_IN: LazyLock<[Arc<Workflow>; 2]> = LazyLock::new(|| {
    [include_str!("builtin/implement.yaml"), include_str!("builtin/repair-pr.yaml")].map(|text| {
        let workflow = Workflow::parse(&Source::new("", text)).expect("a built-in is correct");
        Arc::new(Workflow { file: None, ..workflow })
    })
});

/// The workflows: the files in `workflows` in the state folder, and those built in. A file replaces
/// the built-in of the same id.
#[derive(Clone, Debug)]
pub struct Workflows(pub(super) Automation);

impl Workflows {
    /// Every workflow, in the order in which triggers are tried.
    pub async fn list(&self) -> Result<Listing<Workflow>> {
        Ok(self.all().await?.map(Arc::unwrap_or_clone))
    }

    /// The mistakes in a workflow, which is named by its id or by the path of its file.
    pub async fn check(&self, workflow: impl AsRef<Path>) -> Result<Vec<Problem>> {
        let (path, providers) = (workflow.as_ref().to_owned(), self.0.sybra().providers());
        let is_file = tokio::fs::metadata(&path).await.is_ok_and(|about| !about.is_dir());
        let Some(path) = (if is_file { Some(path) } else { self.file_of(&path).await? }) else {
            return Ok(Vec::new());
        };
        files::blocking(move || {
            let source = match files::read(&path) {
                Ok(source) => source.unwrap_or_default(),
                Err(problem) => return Ok(vec![problem]),
            };
            let checked = Workflow::parse(&source);
            Ok(checked.map_or_else(|all| all, |it| check::strangers(&it, &source, &providers)))
        })
        .await
    }

    /// Takes a task through a workflow, whatever its trigger, and returns the task once the workflow
    /// has ended or waits for a person. This process owns its agents.
    ///
    /// Progress is in the task's file. If the future is dropped or the process dies, `serve` goes on
    /// from there, and so does another call with the same workflow.
    pub async fn run(&self, workflow: impl AsRef<str>, task: impl AsRef<str>) -> Result<Task> {
        let workflow = self.find(workflow.as_ref()).await?;
        let (task, lock) = self.0.tasks().claim(task.as_ref()).await?;
        let is_cut_short = task.is_in(WorkflowState::Running)
            && task.workflow.as_ref().is_some_and(|run| run.workflow_id == workflow.id);
        if !is_cut_short {
            task.refuse_if_held()?;
            let begin = |task: &mut Task| {
                task.seen.status = None;
                task.begin(&workflow, Variables::new(), Timestamp::now());
                Ok(())
            };
            self.0.tasks().edit(&task.id, self.0.user(), begin).await?;
        }
        self.drive(&task.id, lock).await
    }

    /// Answers the workflow that waits on a task, and then goes on like [`run`](Self::run). Each of
    /// `values` becomes the variable `human.KEY`.
    ///
    /// `approve`, `merge` and `pr` approve the task's work for landing. They are refused with
    /// [`ErrorKind::Unreviewed`] if it has changed since the wait began, until it has been
    /// [seen](crate::Review::mark_seen) again.
    pub async fn act(
        &self,
        task: impl AsRef<str>,
        action: impl AsRef<str>,
        values: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Task> {
        let values: Vec<_> = values.into_iter().collect();
        let (tasks, by) = (self.0.tasks(), self.0.user());
        let id = waiting(&tasks.get(task).await?).map(|(id, _)| id.to_owned())?;
        // Whoever brought it to the wait may not have let go yet.
        let lock = Lock::take(tasks.lock_path(&id)).await?;
        let task = tasks.current(&id).await?;
        let (_, run) = waiting(&task)?;
        let workflow = self.find(&run.workflow_id).await?;
        let step = driver::current_step(&workflow, run)?;
        let actions = Vec::from_iter(step.config.human_actions.iter().map(String::as_str));
        let action = action.as_ref().trim();
        let action =
            *actions.iter().find(|it| it.eq_ignore_ascii_case(action)).ok_or_else(|| {
                Error::invalid(yaml::unknown(action, &format!("an action of task {id}"), &actions))
            })?;

        let mut report = Report::done(action);
        report.judgement = self.judgement(&task, run, &action.to_lowercase()).await?;
        report.variables.insert("human_action".into(), action.into());
        let values = values.iter().map(|(key, value)| (key, self.0.sybra().redact(value)));
        let values =
            values.map(|(key, it)| (format!("human.{key}"), format!("{it:.VALUE_LIMIT$}")));
        report.variables.extend(values);
        let answer = |task: &mut Task| {
            waiting(task)?;
            let run = task.workflow.get_or_insert_default();
            run.variables.retain(|name, _| !name.starts_with("human."));
            task.status_reason = None;
            task.advance(&workflow, step, Outcome::from(report.clone()), Timestamp::now());
            Ok(())
        };
        tasks.edit(&id, by, answer).await?;
        let summary = format!("{}: {action}", task.title);
        self.0
            .record(task.entry("workflow.answered", by, &summary, json!({ "action": action })))
            .await?;
        self.drive(&id, lock).await
    }

    /// The same as [`list`](Self::list), without copies.
    pub(super) async fn all(&self) -> Result<Listing<Arc<Workflow>>> {
        let Listing { items: files, mut problems } = self.0.0.workflows.list().await?;
        let mut items = Vec::<Arc<Workflow>>::new();
        for workflow in files.into_iter().chain(BUILT_IN.iter().cloned()) {
            let is_broken = |it: &Problem| it.file.file_stem() == Some(workflow.id.as_ref());
            match (items.iter().any(|it| it.id == workflow.id), &workflow.file) {
                (false, None) if problems.iter().any(is_broken) => {}
                (false, _) => items.push(workflow),
                (true, None) => {}
                (true, Some(file)) => {
                    let message = format!("another workflow has the id `{}`", workflow.id);
                    problems.push(Problem::new(file, 1, message));
                }
            }
        }
        items.sort_by(|a, b| b.trigger.priority.cmp(&a.trigger.priority).then(a.id.cmp(&b.id)));
        Ok(Listing { items, problems })
    }

    /// The workflow `id`. While any file is broken, one that is not found may be that one.
    pub(super) async fn find(&self, id: &str) -> Result<Arc<Workflow>> {
        let Listing { items, mut problems } = self.all().await?;
        if let Some(workflow) = items.iter().find(|workflow| workflow.id == id) {
            return Ok(workflow.clone());
        }
        let own = problems.iter().position(|it| it.file.file_stem() == Some(id.as_ref()));
        let known = Vec::from_iter(items.iter().map(|workflow| &*workflow.id));
        let missing = yaml::unknown(id, "a workflow", &known);
        Err(match (own, problems.first()) {
            (Some(index), _) => problems.swap_remove(index).into(),
            (None, Some(other)) => Error::invalid(missing).with_hint(format!("correct {other}")),
            (None, None) => Error::new(ErrorKind::NotFound, missing),
        })
    }

    /// The file of the workflow `id`, even if it is broken. A built-in has none.
    async fn file_of(&self, id: &Path) -> Result<Option<PathBuf>> {
        let id = id.to_string_lossy();
        match self.find(&id).await {
            Ok(workflow) => Ok(workflow.file.clone()),
            Err(error) => self.0.0.workflows.find(&id).await.map(Some).map_err(|_| error),
        }
    }

    /// What `action` says about the task's work.
    async fn judgement(
        &self,
        task: &Task,
        run: &WorkflowRun,
        action: &str,
    ) -> Result<Option<Judgement>> {
        let (approves, by) = (APPROVALS.contains(&action), self.0.user().to_owned());
        let (Some(shown), Some(session)) = (&run.cursor.shown, self.0.tasks().session(task).await?)
        else {
            return Ok(None);
        };
        if !approves && action != REJECTION {
            return Ok(None);
        }
        let mut revision = session.review().await?.revision().clone();
        if approves && revision != *shown {
            revision = session.seen().await?.revision().clone();
        }
        Ok(Some(Judgement { revision, approves, by }))
    }
}

fn waiting(task: &Task) -> Result<(&str, &WorkflowRun)> {
    let run = task.workflow.as_ref().filter(|run| run.state == WorkflowState::Waiting);
    run.map(|run| (&*task.id, run)).ok_or_else(|| {
        Error::new(
            ErrorKind::WrongState,
            format!("no workflow waits for an answer on task {}", task.id),
        )
        .with_hint(format!("run `sybra task get {}` to see where it stands", task.id))
    })
}
