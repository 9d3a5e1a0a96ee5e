//! The task board.

mod change;
mod file;
mod follow;
mod graph;
mod start;
mod task;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

pub use self::change::{NewTask, TaskChange};
pub(super) use self::graph::Graph;
pub(super) use self::start::{LABEL, Need, grant};
pub(super) use self::task::RunState;
pub use self::task::{AgentRun, Note, Priority, Task, TaskStatus, TaskType};
use super::files::{self, Draft, Lock, yaml};
use super::{Automation, Listing, Problem, new_id};
use crate::{AuditEntry, Error, ErrorKind, Result, Timestamp};

/// The task files. A task is named by its id, or by the start of that.
///
/// Whatever returns a task first brings it up to date with its session.
#[derive(Clone, Debug)]
pub struct Tasks(pub(super) Automation);

/// The tasks at a glance.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Board {
    /// How many tasks have each status.
    pub counts: BTreeMap<TaskStatus, usize>,
    /// Those that are being worked on.
    pub in_progress: Vec<Task>,
    /// Those whose plan waits for a person.
    pub plan_review: Vec<Task>,
    /// Those whose work waits for a person.
    pub in_review: Vec<Task>,
    /// Those that are stuck until a person steps in.
    pub human_required: Vec<Task>,
    /// The files that are broken.
    pub problems: Vec<Problem>,
}

impl Tasks {
    /// Every task but chats, oldest first. A task that can never start is also a problem.
    pub async fn list(&self) -> Result<Listing<Task>> {
        let mut listing = self.folder().list().await?;
        if self.follow_all(&listing.items).await? {
            listing = self.folder().list().await?;
        }
        listing.problems.extend(dead_ends(&listing.items).await?);
        let all = listing.items.clone();
        let graph = Graph::new(all.iter().map(AsRef::as_ref));
        listing.items.retain(|task| task.task_type != TaskType::Chat);
        listing.items.sort_by_key(|task| task.created_at);
        Ok(listing.map(|task| Task {
            blocked_by: graph.blockers(&task).cloned().collect(),
            ..Task::clone(&task)
        }))
    }

    /// One task, with its plan and review. A broken file is an error that names its line.
    pub async fn get(&self, id: impl AsRef<str>) -> Result<Task> {
        self.current(&self.folder().resolve(id.as_ref()).await?).await
    }

    /// The same, by its whole id.
    pub(super) async fn current(&self, id: &str) -> Result<Task> {
        let mut task = self.follow(id).await?.with_sidecars().await?;
        for id in &task.depends_on {
            if !self.follow(id).await.is_ok_and(|it| it.status == TaskStatus::Done) {
                task.blocked_by.push(id.clone());
            }
        }
        Ok(task)
    }

    /// Writes a new task. One that names neither a project nor a repository is given
    /// [`AutomationSettings::repository`](super::AutomationSettings), if that is in one.
    pub async fn create(&self, mut task: NewTask) -> Result<Task> {
        if let Some(dir) = self.0.settings().repository.as_ref().filter(|_| !task.0.has_place())
            && let Ok(repository) = self.0.sybra().repository(dir).await
        {
            task = task.repo_dir(repository.path());
        }
        self.create_as(self.0.user(), task).await
    }

    /// Changes a task. Its body and the keys that Sybra does not know stay as they are, unless the
    /// change names them. Closing a task stops its agent, and keeps the work.
    pub async fn update(&self, id: impl AsRef<str>, change: TaskChange) -> Result<Task> {
        let id = self.folder().resolve(id.as_ref()).await?;
        self.update_as(self.0.user(), &id, change, |_, _| Ok(())).await
    }

    /// Deletes a task and the files beside it, even if it is broken. Its agent is stopped, and its
    /// session is kept.
    pub async fn delete(&self, id: impl AsRef<str>) -> Result<()> {
        let id = self.folder().resolve(id.as_ref()).await?;
        let file = self.folder().find(&id).await?;
        let task = self.folder().get(&id).await.unwrap_or(Task { id, file, ..Task::default() });
        let mut paths = vec![task.file.clone(), task.file.with_extension("comments.json")];
        paths.extend(task.sidecars());
        self.folder().remove(paths).await?;
        self.stop_agent(&task).await?;
        self.0.record(task.entry("task.deleted", self.0.user(), &task.title, json!({}))).await
    }

    /// The counts, and the tasks that are under way or wait for a person.
    pub async fn board(&self) -> Result<Board> {
        let Listing { items, problems } = self.list().await?;
        let with = |status| items.iter().filter(move |task| task.status == status);
        let statuses = TaskStatus::WORDS.iter().filter_map(|word| word.parse().ok());
        Ok(Board {
            counts: statuses.map(|status| (status, with(status).count())).collect(),
            in_progress: with(TaskStatus::InProgress).cloned().collect(),
            plan_review: with(TaskStatus::PlanReview).cloned().collect(),
            in_review: with(TaskStatus::InReview).cloned().collect(),
            human_required: with(TaskStatus::HumanRequired).cloned().collect(),
            problems,
        })
    }

    pub(super) async fn create_as(&self, by: &str, NewTask(change): NewTask) -> Result<Task> {
        let (id, now) = (new_id(), Some(Timestamp::now()));
        let change = self.with_whole_ids(&id, change).await?;
        let file = self.folder().dir().join(format!("{id}.md"));
        let agent_mode = self.0.sybra().settings().mode;
        let mut task =
            Task { id, file, agent_mode, created_at: now, updated_at: now, ..Task::default() };
        change.apply(&mut task)?;
        task.closed_at = now.filter(|_| task.status.is_closed());
        // The task can start as soon as its file is there, so its plan must be there first.
        write_sidecars(&task, change).await?;
        let task = self.folder().create(&task.id.clone(), task).await?;
        let data = json!({ "status": task.status });
        self.0.record(task.entry("task.created", by, &task.title, data)).await?;
        self.current(&task.id).await
    }

    /// Applies `change` if `permit` accepts the task as it is and as it would be.
    pub(super) async fn update_as(
        &self,
        by: &str,
        id: &str,
        change: TaskChange,
        permit: impl Fn(&Task, &Task) -> Result<()> + Send + Sync,
    ) -> Result<Task> {
        let before = self.follow(id).await?;
        let change = self.with_whole_ids(&before.id, change).await?;
        let apply = |task: &mut Task| {
            let old = task.clone();
            change.apply(task)?;
            permit(&old, task)
        };
        apply(&mut before.clone())?;
        write_sidecars(&before, change.clone()).await?;
        let task = self.edit(&before.id, by, apply).await?;
        if change.status.is_some_and(TaskStatus::is_closed) {
            self.stop_agent(&task).await?;
        }
        self.current(&task.id).await
    }

    pub(super) fn folder(&self) -> &files::Folder<Task> {
        &self.0.0.tasks
    }

    /// Changes a task's file in the name of `by`.
    pub(super) async fn edit(
        &self,
        id: &str,
        by: &str,
        mut change: impl FnMut(&mut Task) -> Result<()> + Send,
    ) -> Result<Task> {
        loop {
            let mut draft = self.folder().draft(id).await?;
            change(&mut draft.new)?;
            if let Some(task) = Box::pin(self.save(draft, by)).await? {
                return Ok(task);
            }
        }
    }

    /// Dates and writes a draft, and tells the audit log what has happened in it.
    async fn save(&self, mut draft: Draft<Task>, by: &str) -> Result<Option<Task>> {
        let Draft { old, new, .. } = &mut draft;
        let (now, has_moved) = (Timestamp::now(), new.status != old.status);
        let (seen, monitor_notes) = (old.seen.clone(), old.monitor_notes.clone());
        if *old != (Task { seen, monitor_notes, ..new.clone() }) {
            new.updated_at = Some(now);
        } else if new != old {
            new.updated_at = Some(old.changed_at());
        }
        if has_moved {
            new.closed_at = new.status.is_closed().then_some(now);
        }
        let mut entries = follow::ended_runs(old, new);
        if has_moved {
            let why = new.status_reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
            let summary = format!("{}: {} to {}{why}", new.title, old.status, new.status);
            let data = json!({ "from": old.status, "to": new.status });
            entries.push(new.entry("task.status_changed", by, &summary, data));
        }
        let Some(task) = draft.save().await? else { return Ok(None) };
        for entry in entries {
            self.0.record(entry).await?;
        }
        Ok(Some(task))
    }

    /// Where the lock is that whoever starts or drives the task holds.
    pub(super) fn lock_path(&self, id: &str) -> std::path::PathBuf {
        self.0.private(&format!("tasks/{id}.lock"))
    }

    /// Has the task to itself, unless something else is starting or driving it.
    pub(super) async fn claim(&self, id: &str) -> Result<(Task, Lock)> {
        let id = self.folder().resolve(id).await?;
        let lock = Lock::try_take(self.lock_path(&id)).await?.ok_or_else(|| {
            Error::new(ErrorKind::Busy, format!("task {id} is being worked on"))
                .with_hint(format!("run `sybra task get {id}` to see how far it is"))
        })?;
        Ok((self.current(&id).await?, lock))
    }

    /// `change`, with each of its dependencies checked and spelt out.
    async fn with_whole_ids(&self, id: &str, mut change: TaskChange) -> Result<TaskChange> {
        let Some(ids) = change.depends_on.as_mut().filter(|ids| !ids.is_empty()) else {
            return Ok(change);
        };
        for id in ids.iter_mut() {
            *id = self.folder().resolve(id).await?;
        }
        let all = self.folder().list().await?.items;
        if Graph::new(all.iter().map(AsRef::as_ref)).leads_to(ids, id) {
            return Err(Error::invalid(format!("task {id} would depend on itself"))
                .with_hint("drop one dependency of the circle"));
        }
        Ok(change)
    }
}

impl Task {
    /// An entry about this task for the audit log.
    pub(super) fn entry(
        &self,
        kind: &str,
        by: &str,
        summary: &str,
        mut data: serde_json::Value,
    ) -> AuditEntry {
        data["task_id"] = json!(self.id);
        let mut entry = AuditEntry::new(kind, by, summary).with_data(data);
        entry.session.clone_from(&self.agent_session);
        entry
    }
}

/// A problem for each task that can never start.
pub(super) async fn dead_ends(tasks: &[Arc<Task>]) -> Result<Vec<Problem>> {
    let found = Graph::new(tasks.iter().map(AsRef::as_ref)).dead_ends();
    let mut found: Vec<_> = found.into_iter().map(|(task, why)| (task.file.clone(), why)).collect();
    found.sort();
    let locate = |(file, why): (std::path::PathBuf, String)| {
        let text = files::read(&file).ok().flatten().unwrap_or_default().text;
        let head = text.split("\n---").next().unwrap_or_default();
        Problem::new(file, yaml::Outline::line(head, "depends_on"), why)
    };
    files::blocking(move || Ok(found.into_iter().map(locate).collect())).await
}

async fn write_sidecars(task: &Task, change: TaskChange) -> Result<()> {
    let texts = task.sidecars().into_iter().zip(change.sidecars);
    let mut texts = texts.filter_map(|(path, text)| Some((path, text?)));
    files::blocking(move || texts.try_for_each(|(path, text)| files::write(&path, &text))).await
}
