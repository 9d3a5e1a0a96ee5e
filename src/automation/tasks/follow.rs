//! Keeping a task in step with its session, whichever process owns that.
//!
//! A task moves only when its session has changed since it was last seen, so a status that a person
//! has set stays.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::{AgentRun, RunState, Task, TaskStatus, Tasks};
use crate::automation::{SYBRA, WorkflowState, forge};
use crate::{
    AuditEntry, AuditQuery, ErrorKind, Mode, Result, SessionId, SessionInfo, Status, Timestamp,
};

/// What is known of a task's session.
struct Sighting {
    state: RunState,
    runs: Vec<AgentRun>,
    /// What the task's status says about that state.
    reason: Option<String>,
    pull: Option<u64>,
}

/// The latest merge and the latest pull request of sessions, from the audit log.
struct Landings {
    merged: HashMap<SessionId, AuditEntry>,
    proposed: HashMap<SessionId, AuditEntry>,
}

impl Tasks {
    /// A task, brought up to date.
    pub(in crate::automation) async fn follow(&self, id: &str) -> Result<Task> {
        let task = self.folder().get(id).await?;
        let landings = self.landings([&task]).await?;
        Ok(Box::pin(self.catch_up(&task, &landings)).await?.unwrap_or(task))
    }

    /// Brings tasks up to date, and says whether any was not. One that breaks meanwhile is passed by.
    pub(in crate::automation) async fn follow_all(&self, tasks: &[Arc<Task>]) -> Result<bool> {
        let landings = &self.landings(tasks.iter().map(AsRef::as_ref)).await?;
        let steps = tasks.iter().map(|task| async move {
            match self.catch_up(task, landings).await {
                Err(error) if error.kind() == ErrorKind::Storage => Err(error),
                changed => Ok(!matches!(changed, Ok(None))),
            }
        });
        let steps = stream::iter(Vec::from_iter(steps)).buffer_unordered(16);
        steps.try_fold(false, |any, changed| async move { Ok(any || changed) }).await
    }

    /// The task as it is after a change, if it needs one.
    async fn catch_up(&self, task: &Task, landings: &Landings) -> Result<Option<Task>> {
        let sighting = self.sight(task, landings).await?;
        if (sighting.is_none() && !task.was_moved()) || followed(task, sighting) == *task {
            return Ok(None);
        }
        loop {
            // Looking again under the lock keeps an older sighting from overwriting a newer one.
            let mut draft = self.folder().draft(&task.id).await?;
            let landings = self.landings([&draft.old]).await?;
            draft.new = followed(&draft.old, self.sight(&draft.old, &landings).await?);
            if let Some(task) = self.save(draft, SYBRA).await? {
                return Ok(Some(task));
            }
        }
    }

    async fn landings(&self, tasks: impl IntoIterator<Item = &Task>) -> Result<Landings> {
        let sessions: Vec<_> = tasks.into_iter().filter_map(Task::followed_session).collect();
        let latest = async |kind: &str| -> Result<_> {
            let mut query = AuditQuery::default();
            query.kind = Some(kind.into());
            query.session = match sessions[..] {
                [] => return Ok(HashMap::new()),
                [one] => Some(one.clone()),
                _ => None,
            };
            let entries = self.0.sybra().audit(query).await?.into_iter();
            Ok(entries.filter_map(|entry| Some((entry.session.clone()?, entry))).collect())
        };
        let merged = latest("session.merged").await?;
        Ok(Landings { merged, proposed: latest("session.proposed").await? })
    }

    async fn sight(&self, task: &Task, landings: &Landings) -> Result<Option<Sighting>> {
        let Some(id) = task.followed_session() else { return Ok(None) };
        let info = match self.0.sybra().get(id).await {
            Ok(session) => Some(session.info().await?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let started = info.iter().flat_map(|info| &info.runs).map(|run| run.started_at).max();
        let is_landed = landings.merged.get(id).is_some_and(|merge| Some(merge.time) >= started);
        let state = match info.as_ref().map_or(RunState::Removed, state_of) {
            RunState::Removed if is_landed => RunState::Merged,
            state => state,
        };
        Ok(Some(Sighting {
            state,
            runs: info.as_ref().map(|info| self.runs_of(info, state)).unwrap_or_default(),
            reason: reason(id, state, info.as_ref()).map(|text| self.0.excerpt(&text)),
            pull: landings.proposed.get(id).and_then(|entry| forge::pull_in(&entry.summary)),
        }))
    }

    fn runs_of(&self, info: &SessionInfo, last: RunState) -> Vec<AgentRun> {
        let describe = |run: &crate::RunInfo| {
            let is_last = run.number as usize == info.runs.len();
            let state = match last {
                RunState::Merged | RunState::Removed if is_last => RunState::Idle,
                _ if is_last => last,
                _ if run.killed => RunState::Killed,
                _ if run.error.is_some() => RunState::Failed,
                _ if run.result.is_some() => RunState::Idle,
                _ => RunState::Stopped,
            };
            let said = run.error.as_ref().map(ToString::to_string).or_else(|| run.result.clone());
            let said = said.or(run.escalation_reason.map(|reason| reason.to_string()));
            AgentRun {
                agent_id: info.id.to_string(),
                run: Some(run.number),
                mode: run.mode.to_string(),
                provider: run.provider.clone(),
                state: state.to_string(),
                started_at: Some(run.started_at),
                cost_usd: run.usage.cost,
                result: said.map(|text| self.0.excerpt(&text)),
                session_id: run.provider_session_id.clone(),
                ..AgentRun::default()
            }
        };
        info.runs.iter().map(describe).collect()
    }
}

impl Task {
    fn followed_session(&self) -> Option<&SessionId> {
        self.agent_session.as_ref().filter(|_| !self.status.is_closed() || self.has_agent())
    }

    /// Whether someone has moved it from where automation left it, while no step is at work.
    pub(in crate::automation) fn was_moved(&self) -> bool {
        self.seen.status.is_some() && !self.is_handled() && !self.is_in(WorkflowState::Running)
    }
}

fn state_of(info: &SessionInfo) -> RunState {
    match info.status {
        Status::Created => RunState::Created,
        // An interactive agent that rests is still there.
        Status::Idle if info.mode == Some(Mode::Interactive) && info.owner_pid.is_some() => {
            RunState::Running
        }
        Status::Idle => RunState::Idle,
        Status::Escalated => RunState::Escalated,
        Status::Interrupted => RunState::Interrupted,
        Status::Failed => RunState::Failed,
        Status::Stopped if info.runs.last().is_some_and(|run| run.killed) => RunState::Killed,
        Status::Stopped => RunState::Stopped,
        Status::Merged => RunState::Merged,
        Status::Removed => RunState::Removed,
        _ => RunState::Running,
    }
}

fn reason(id: &SessionId, state: RunState, info: Option<&SessionInfo>) -> Option<String> {
    Some(match state {
        RunState::Escalated => format!("{:#}", info?.clone().into_result().err()?),
        RunState::Interrupted => format!("its agent was lost; run `sybra continue {id}`"),
        RunState::Failed => format!("its agent failed: {:#}", info?.clone().into_result().err()?),
        RunState::Stopped => "its agent was stopped".into(),
        RunState::Killed => "its agent was killed".into(),
        RunState::Removed => format!("its session was removed; `sybra restore {id}` undoes that"),
        _ => return None,
    })
}

/// `task` as it must be, given how its session stands.
fn followed(task: &Task, sighting: Option<Sighting>) -> Task {
    let mut task = task.clone();
    if task.was_moved() {
        task.end_workflow(WorkflowState::Completed, Timestamp::now());
        task.seen.status = None;
    }
    let Some(Sighting { state, runs, reason, pull }) = sighting else { return task };
    let (before, count) = (task.seen.session.replace(state), task.agent_runs.len());
    runs.into_iter().for_each(|run| record(&mut task.agent_runs, run));
    task.pr_number = task.pr_number.or(pull);
    let is_new_run = task.agent_runs.len() > count;
    if (before == Some(state) && !is_new_run) || task.status.is_closed() {
        return task;
    }

    let before = if is_new_run { Some(RunState::Running) } else { before };
    let is_given_up = match state {
        RunState::Killed => true,
        RunState::Stopped => before.is_some_and(RunState::is_open),
        RunState::Removed => task.pr_number.is_none() || task.has_workflow(),
        _ => false,
    };
    let is_requeued = matches!(task.status, TaskStatus::New | TaskStatus::Todo) && !is_new_run;
    let was_moved_mid_run = before.is_some_and(RunState::is_open)
        && !is_new_run
        && task.status != TaskStatus::InProgress;
    let status = match state {
        RunState::Merged => TaskStatus::Done,
        _ if is_requeued => return task,
        _ if is_given_up => TaskStatus::HumanRequired,
        _ if task.has_workflow() => {
            if task.is_in(WorkflowState::Running) && (reason.is_some() || !is_new_run) {
                task.status_reason = reason.filter(|_| state.is_open());
            }
            return task;
        }
        RunState::Stopped | RunState::Removed | RunState::Created => return task,
        _ if was_moved_mid_run => return task,
        RunState::Idle => TaskStatus::InReview,
        RunState::Failed => TaskStatus::HumanRequired,
        _ => TaskStatus::InProgress,
    };
    if is_given_up {
        task.end_workflow(WorkflowState::Failed, Timestamp::now());
    } else if task.is_in(WorkflowState::Waiting) {
        task.end_workflow(WorkflowState::Completed, Timestamp::now());
    }
    if task.agent_mode == Mode::Headless {
        task.move_to(status, reason);
        if !task.is_in(WorkflowState::Running) {
            task.seen.status = Some(status).filter(|_| state.is_open());
        }
    }
    task
}

/// Adds or renews the record of a run. How one ended is not changed by what befalls its session.
fn record(runs: &mut Vec<AgentRun>, run: AgentRun) {
    let is_it = |known: &&mut AgentRun| (&known.agent_id, known.run) == (&run.agent_id, run.run);
    let Some(known) = runs.iter_mut().find(is_it) else { return runs.push(run) };
    let is_over = known.state.parse().is_ok_and(|state: RunState| !state.is_open());
    let is_resumed = run.state.parse().is_ok_and(RunState::is_open);
    let is_same =
        run.cost_usd == known.cost_usd && (run.result.is_none() || run.result == known.result);
    if is_over && !is_resumed && is_same {
        return;
    }
    let AgentRun { role, prompt, others, result, .. } = std::mem::take(known);
    let result = run.result.clone().or(result.filter(|_| !is_resumed));
    *known = AgentRun { role, prompt, others, result, ..run };
}

/// An entry for each run that has ended between `old` and `new`.
pub(super) fn ended_runs(old: &Task, new: &Task) -> Vec<AuditEntry> {
    let runs = new.agent_runs.iter().enumerate();
    let changed = runs.filter(|(index, run)| {
        old.agent_runs
            .get(*index)
            .is_none_or(|was| (&was.state, was.cost_usd) != (&run.state, run.cost_usd))
    });
    let entry = |(_, run): (usize, &AgentRun)| {
        let kind = match run.state.parse().ok()? {
            RunState::Idle => "agent.completed",
            state if RunState::is_setback(state) => "agent.failed",
            _ => return None,
        };
        let summary = format!("{}: {} after {}", new.title, run.state, run.cost_usd);
        let data = json!({ "run": run.run, "state": run.state, "cost_usd": run.cost_usd });
        Some(new.entry(kind, &run.provider, &summary, data))
    };
    changed.filter_map(entry).collect()
}
