//! Giving a task a session and an agent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::{RunState, Task, TaskStatus, TaskType, Tasks};
use crate::automation::SYBRA;
use crate::automation::tools::{self, Audience};
use crate::{Ask, Error, ErrorKind, Result, Session, SessionBuilder, Status, Sybra};

/// The label of a task's session, whose value is the task's id.
pub(crate) const LABEL: &str = "task";

/// The working time of a run, in minutes, by the task's tags.
const TIME_LIMITS: [(&str, u64); 3] = [("large", 180), ("medium", 45), ("small", 10)];

/// Whether work can be done without a repository.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    Repository,
    AnyFolder,
}

impl Tasks {
    /// Starts an agent on a task that is `todo` and whose dependencies are done, with no workflow.
    /// A task that has been started before goes on in the same worktree.
    ///
    /// This process owns the run. The task becomes `in-progress`, and a headless one then follows
    /// its session. Once the task is claimed, this runs to its end even if the future is dropped.
    pub async fn start(&self, id: impl AsRef<str>) -> Result<Session> {
        self.start_with(id.as_ref(), None).await
    }

    /// Like [`start`](Self::start), from the folder `dir`. If that is in a repository and the task
    /// names no project, the work is done there and not in [`Task::repo_dir`].
    pub async fn start_in(&self, id: impl AsRef<str>, dir: impl Into<PathBuf>) -> Result<Session> {
        self.start_with(id.as_ref(), Some(dir.into())).await
    }

    async fn start_with(&self, id: &str, dir: Option<PathBuf>) -> Result<Session> {
        let (task, lock) = self.claim(id).await?;
        let Task { id, status, .. } = &task;
        if *status != TaskStatus::Todo {
            let message = format!("task {id} is {status}, and only a todo task can start");
            return Err(Error::new(ErrorKind::WrongState, message)
                .with_hint(format!("run `sybra task update {id} --status todo` first")));
        }
        task.refuse_if_held()?;
        let tasks = self.clone();
        let launched = tokio::spawn(async move {
            let _lock = lock;
            tasks.launch(&task, dir.as_deref(), tasks.0.user()).await
        });
        launched
            .await
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start it: {cause}")))?
    }

    /// The task that `session` works on, brought up to date, if it is a task's.
    ///
    /// `serve` and every read keep tasks up to date. Call this after merging or killing a session so
    /// that the task's file says so at once.
    pub async fn of_session(&self, session: &Session) -> Result<Option<Task>> {
        let Some(id) = session.info().await?.labels.remove(LABEL) else { return Ok(None) };
        match self.follow(&id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            task => task.map(Some),
        }
    }

    /// Starts a run of a task that the caller has claimed.
    pub(in crate::automation) async fn launch(
        &self,
        task: &Task,
        repository: Option<&Path>,
        by: &str,
    ) -> Result<Session> {
        let is_talk = matches!(task.task_type, TaskType::Research | TaskType::Chat);
        let need = if is_talk { Need::AnyFolder } else { Need::Repository };
        let session = Box::pin(self.session_for(task, repository, need)).await?;
        let prompt = task.prompt();
        self.run_for(task, &session, &prompt, &[]).start().await?;
        let begin = |task: &mut Task| {
            task.move_to(TaskStatus::InProgress, None);
            (task.seen.status, task.seen.session) = (Some(task.status), Some(RunState::Running));
            task.workflow.iter_mut().for_each(|run| run.cursor.hands_on = false);
            Ok(())
        };
        self.edit(&task.id, by, begin).await?;
        self.note_run(&task.id, None, &prompt).await?;

        let (tasks, followed) = (self.clone(), session.clone());
        tokio::spawn(async move {
            followed.settled().await.ok();
            tasks.of_session(&followed).await.ok();
        });
        Ok(session)
    }

    /// A run with the task's mode, posture, grants and host tools.
    pub(in crate::automation) fn run_for(
        &self,
        task: &Task,
        session: &Session,
        prompt: &str,
        also_allowed: &[String],
    ) -> SessionBuilder {
        let allowed = [&task.allowed_tools, also_allowed].concat();
        let run = session.run(prompt).mode(task.agent_mode);
        let run = grant(self.0.sybra(), run, Audience::Task, task.require_permissions, &allowed);
        task.time_limit().into_iter().fold(run, SessionBuilder::timeout)
    }

    /// Records what the run that has just started was told.
    pub(in crate::automation) async fn note_run(
        &self,
        id: &str,
        role: Option<&str>,
        prompt: &str,
    ) -> Result<()> {
        self.follow(id).await?;
        let describe = |task: &mut Task| {
            if let Some(run) = task.agent_runs.last_mut() {
                (run.role, run.prompt) = (role.map(str::to_owned), Some(self.0.excerpt(prompt)));
            }
            Ok(())
        };
        let task = self.edit(id, SYBRA, describe).await?;
        self.0
            .record(task.entry("agent.started", SYBRA, &task.title, json!({ "role": role })))
            .await
    }

    /// The task's session, unless it has none or that was removed.
    pub(in crate::automation) async fn session(&self, task: &Task) -> Result<Option<Session>> {
        self.0.present(task.agent_session.as_ref()).await
    }

    /// Stops the task's agent, if it has one.
    pub(in crate::automation) async fn stop_agent(&self, task: &Task) -> Result<()> {
        let Some(session) = self.session(task).await? else { return Ok(()) };
        let info = session.info().await?;
        let is_open = matches!(info.status, Status::Escalated | Status::Interrupted);
        if is_open || info.owner_pid.is_some() { session.stop().await } else { Ok(()) }
    }

    /// The task's session, which is made and recorded if need be.
    pub(in crate::automation) async fn session_for(
        &self,
        task: &Task,
        repository: Option<&Path>,
        need: Need,
    ) -> Result<Session> {
        if let Some(session) = self.session(task).await? {
            return Ok(session);
        }
        let project = self.0.projects().of(task).await?;
        let repo = match &project {
            Some(project) => Some(self.0.projects().refreshed(project).await?),
            None => self.repository(task, repository, need).await?,
        };
        let setup = project.as_ref().map_or(&[][..], |project| &project.setup_commands);
        let session = self.create_session(task, repo.as_deref(), setup).await?;
        let branch = session.info().await?.branch;
        let link = |task: &mut Task| {
            if task.continued_branch().is_none() {
                task.branch.clone_from(&branch);
            }
            task.repo_dir = repo.clone().filter(|_| project.is_none());
            task.agent_session = Some(session.id().clone());
            task.seen.session = Some(RunState::Created);
            Ok(())
        };
        self.edit(&task.id, SYBRA, link).await.map(|_| session)
    }

    /// The repository of a task that has no project.
    async fn repository(
        &self,
        task: &Task,
        given: Option<&Path>,
        need: Need,
    ) -> Result<Option<PathBuf>> {
        let own = task.repo_dir.as_deref();
        for dir in given.into_iter().chain(own.or(self.0.settings().repository.as_deref())) {
            match self.0.sybra().repository(dir).await {
                Ok(_) => return Ok(std::path::absolute(dir).ok()),
                Err(error) if error.kind() == ErrorKind::Repository && Some(dir) != own => {}
                Err(error) => return Err(error),
            }
        }
        if need == Need::AnyFolder {
            return Ok(None);
        }
        let message = format!("task {} names no project, and no repository is at hand", task.id);
        Err(Error::new(ErrorKind::Repository, message).with_hint(format!(
            "start it inside a repository, or run `sybra task update {} --project OWNER/REPO`",
            task.id
        )))
    }

    /// Makes a session, or finds the one that an attempt made just before a crash.
    async fn create_session(
        &self,
        task: &Task,
        repo: Option<&Path>,
        setup: &[String],
    ) -> Result<Session> {
        let sybra = self.0.sybra();
        let mut attempt = 0;
        loop {
            attempt += 1;
            let new = match (repo, task.continued_branch()) {
                (Some(repo), Some(branch)) => sybra.session(repo, "").continue_branch(branch),
                (Some(repo), None) => sybra.session(repo, ""),
                (None, _) => sybra.conversation(""),
            };
            let key = json!([LABEL, task.id, task.created_at, repo.map(Path::to_str), attempt]);
            let new = new.title(&task.title).label(LABEL, &task.id).key(key.to_string());
            let session = setup.iter().fold(new, SessionBuilder::setup).create().await?;
            if session.info().await?.status == Status::Created {
                return Ok(session);
            }
        }
    }
}

impl Task {
    /// Refuses to start anything while the task has an agent or waits for another task.
    pub(in crate::automation) fn refuse_if_held(&self) -> Result<()> {
        let id = &self.id;
        let (why, hint) = match (&self.agent_session, self.blocked_by.first()) {
            _ if self.has_workflow() => {
                ("is in a workflow".into(), format!("run `sybra task get {id}` to see its step"))
            }
            (Some(session), _) if self.has_agent() => {
                ("has an agent".into(), format!("run `sybra stop {session}` first"))
            }
            (_, Some(other)) => (
                format!("waits for {}", self.blocked_by.join(", ")),
                format!("finish task {other}, or take it out of `depends_on`"),
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::WrongState, format!("task {id} {why}")).with_hint(hint))
    }

    /// How long each of its runs may work.
    pub(in crate::automation) fn time_limit(&self) -> Option<Duration> {
        let size = TIME_LIMITS.iter().find(|(tag, _)| self.tags.iter().any(|it| it == tag));
        size.map(|(_, minutes)| Duration::from_mins(*minutes))
    }

    /// The branch that was given, or is a pull request's. That of an earlier session is gone with it.
    fn continued_branch(&self) -> Option<&str> {
        let is_fresh = self.agent_session.is_none() && self.agent_runs.is_empty();
        self.branch.as_deref().filter(|_| is_fresh || self.pr_number.is_some())
    }
}

/// Gives a run the posture, the grants and the host tools that a task or a loop asks for.
pub(crate) fn grant(
    sybra: &Sybra,
    run: SessionBuilder,
    audience: Audience,
    require_permissions: Option<bool>,
    allowed: &[String],
) -> SessionBuilder {
    let offered = sybra.host_tools().into_iter().chain(tools::offered(audience, allowed));
    let run = allowed.iter().fold(run.host_tools(offered), |run, rule| run.allow(rule));
    match require_permissions {
        Some(true) => run.ask(Ask::All),
        Some(false) => run.ask(Ask::Never),
        None => run,
    }
}
