//! What a task is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::automation::files::fields::{list, number, optional, or_default, time, word, words};
use crate::automation::files::yaml::Unknown;
use crate::automation::{WorkflowRun, WorkflowState};
use crate::{Mode, SessionId, Timestamp, Usd};

/// A piece of work. The fields up to `monitor_notes` are the keys of its file's front matter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Task {
    /// The name of its file, without `.md`.
    #[serde(deserialize_with = "word")]
    pub id: String,
    /// A line that says what it is.
    #[serde(deserialize_with = "word")]
    pub title: String,
    /// The title in up to 40 lower-case letters, digits and hyphens.
    #[serde(deserialize_with = "word")]
    pub slug: String,
    /// Where it stands.
    #[serde(deserialize_with = "word")]
    pub status: TaskStatus,
    /// Why it stands there.
    #[serde(deserialize_with = "optional")]
    pub status_reason: Option<String>,
    /// The kind of work.
    #[serde(deserialize_with = "word")]
    pub task_type: TaskType,
    /// How its agent is hosted. The status of an interactive task is the user's to move.
    #[serde(deserialize_with = "word")]
    pub agent_mode: Mode,
    /// The tools and patterns that its agent may use unasked. An empty list grants nothing.
    #[serde(deserialize_with = "list")]
    pub allowed_tools: Vec<String>,
    /// Whether every tool call waits for a person, or none does. By default the settings decide.
    pub require_permissions: Option<bool>,
    /// Its place in the queue. A task with none comes last.
    #[serde(deserialize_with = "optional")]
    pub priority: Option<Priority>,
    /// Free words. `small`, `medium` and `large` also limit an agent's working time.
    #[serde(deserialize_with = "list")]
    pub tags: Vec<String>,
    /// The ids of the tasks that must be done first.
    #[serde(deserialize_with = "list")]
    pub depends_on: Vec<String>,
    /// The [`Project`](crate::automation::Project) that it is done in.
    #[serde(deserialize_with = "optional")]
    pub project_id: Option<String>,
    /// The repository that it is done in, if it has no project.
    #[serde(deserialize_with = "optional")]
    pub repo_dir: Option<PathBuf>,
    /// The branch of its work. If one is given before the task starts, the work continues it.
    #[serde(deserialize_with = "optional")]
    pub branch: Option<String>,
    /// Its pull request.
    #[serde(deserialize_with = "number")]
    pub pr_number: Option<u64>,
    /// The address of the issue that it answers.
    #[serde(deserialize_with = "optional")]
    pub issue: Option<String>,
    /// Whether reviewers passed its work when they last looked.
    #[serde(deserialize_with = "or_default")]
    pub reviewed: bool,
    /// When it should be done. Among tasks of one priority, the earliest starts first.
    #[serde(deserialize_with = "time")]
    pub due_date: Option<Timestamp>,
    /// When it was made.
    #[serde(deserialize_with = "time")]
    pub created_at: Option<Timestamp>,
    /// When Sybra last changed it, other than by a note.
    #[serde(deserialize_with = "time")]
    pub updated_at: Option<Timestamp>,
    /// When it became done or cancelled.
    #[serde(deserialize_with = "time")]
    pub closed_at: Option<Timestamp>,
    /// The session that holds its work.
    #[serde(deserialize_with = "optional")]
    pub agent_session: Option<SessionId>,
    /// Every run, oldest first.
    #[serde(deserialize_with = "or_default")]
    pub agent_runs: Vec<AgentRun>,
    /// The workflow that is working on it, or last did.
    pub workflow: Option<WorkflowRun>,
    /// What the monitors have said about it, oldest first.
    #[serde(deserialize_with = "or_default")]
    pub monitor_notes: Vec<Note>,
    /// The text after the front matter.
    #[serde(skip_deserializing)]
    pub body: String,
    /// The text of `ID.plan.md`. Like the next two, it is left out of listings.
    #[serde(skip_deserializing)]
    pub plan: Option<String>,
    /// The text of `ID.plan-critique.md`.
    #[serde(skip_deserializing)]
    pub plan_critique: Option<String>,
    /// The text of `ID.review.md`.
    #[serde(skip_deserializing)]
    pub code_review: Option<String>,
    /// Those of `depends_on` that are not done.
    #[serde(skip_deserializing)]
    pub blocked_by: Vec<String>,
    /// Its file.
    #[serde(skip_deserializing)]
    pub file: PathBuf,
    #[serde(rename = "sybra_seen", deserialize_with = "or_default")]
    pub(crate) seen: Seen,
    #[serde(flatten, skip_serializing)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub(crate) unknown: Unknown,
    /// When its file was last written.
    #[serde(skip)]
    pub(crate) modified: Timestamp,
}

impl Task {
    /// What all its runs have cost.
    pub fn cost(&self) -> Usd {
        self.agent_runs.iter().map(|run| run.cost_usd).sum()
    }

    pub(crate) fn is_in(&self, state: WorkflowState) -> bool {
        self.workflow.as_ref().is_some_and(|run| run.state == state)
    }

    /// Whether a workflow is running or waiting.
    pub(crate) fn has_workflow(&self) -> bool {
        self.is_in(WorkflowState::Running) || self.is_in(WorkflowState::Waiting)
    }

    /// Whether its session was last seen with a run that has not ended.
    pub(crate) fn has_agent(&self) -> bool {
        self.seen.session.is_some_and(RunState::is_open)
    }

    /// Whether automation has already acted on the status that it has.
    pub(crate) fn is_handled(&self) -> bool {
        self.seen.status == Some(self.status)
    }

    pub(crate) fn move_to(&mut self, status: TaskStatus, reason: Option<String>) {
        (self.status, self.status_reason) = (status, reason);
    }

    /// What an agent is told, where no workflow says otherwise.
    pub(crate) fn prompt(&self) -> String {
        let plan = self.plan.as_ref().map(|plan| format!("\n\n## Plan\n\n{plan}"));
        format!("# {}\n\n{}{}", self.title, self.body, plan.unwrap_or_default())
    }
}

/// What automation has acted on, so that it acts on each change once, also across a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct Seen {
    pub status: Option<TaskStatus>,
    pub session: Option<RunState>,
    /// The trouble of the pull request, and its commit.
    pub pull: Option<String>,
}

/// Where a task stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum TaskStatus {
    /// It waits for triage.
    New,
    /// It is ready to start, once those that it depends on are done.
    #[default]
    Todo,
    /// A plan is being written.
    Planning,
    /// Its plan waits for a person.
    PlanReview,
    /// It is being worked on.
    InProgress,
    /// Its work waits for a person.
    InReview,
    /// Its work is being tested.
    Testing,
    /// Its test plan waits for a person.
    TestPlanReview,
    /// It cannot go on until a person steps in.
    HumanRequired,
    /// Its work has landed.
    Done,
    /// It will not be done.
    Cancelled,
}

words!(TaskStatus, "a status" {
    New = "new",
    Todo = "todo",
    Planning = "planning",
    PlanReview = "plan-review",
    InProgress = "in-progress",
    InReview = "in-review",
    Testing = "testing",
    TestPlanReview = "test-plan-review",
    HumanRequired = "human-required",
    Done = "done",
    Cancelled = "cancelled",
});

impl TaskStatus {
    /// Whether it is done or cancelled.
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }
}

/// The kind of work that a task is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskType {
    /// A change to a repository.
    #[default]
    Normal,
    /// A fault to be found and fixed.
    Debug,
    /// A question to be answered. It needs no repository.
    Research,
    /// A conversation. It needs no repository, is not listed, and starts only by hand.
    Chat,
}

words!(TaskType, "a task type" {
    Normal = "normal",
    Debug = "debug",
    Research = "research",
    Chat = "chat",
});

/// How soon a task should start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Before those that have none.
    Low,
    /// Before low ones.
    Medium,
    /// Before medium ones.
    High,
    /// Before all others.
    Urgent,
}

words!(Priority, "a priority" { Low = "low", Medium = "medium", High = "high", Urgent = "urgent" });

/// How a task's session stands, as far as the task is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunState {
    Created,
    Running,
    Escalated,
    Interrupted,
    Idle,
    Failed,
    Stopped,
    Killed,
    Merged,
    Removed,
}

words!(RunState, "a state" {
    Created = "created",
    Running = "running",
    Escalated = "escalated",
    Interrupted = "interrupted",
    Idle = "idle",
    Failed = "failed",
    Stopped = "stopped",
    Killed = "killed",
    Merged = "merged",
    Removed = "removed",
});

impl RunState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Escalated | Self::Interrupted)
    }

    pub fn is_setback(self) -> bool {
        matches!(self, Self::Failed | Self::Stopped | Self::Killed)
    }
}

/// One run of an agent for a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct AgentRun {
    /// The session that it ran in.
    #[serde(deserialize_with = "word")]
    pub agent_id: String,
    /// Its position in that session, from 1.
    pub run: Option<u32>,
    /// The `role` of its workflow step.
    #[serde(deserialize_with = "optional")]
    pub role: Option<String>,
    /// How it was hosted.
    #[serde(deserialize_with = "word")]
    pub mode: String,
    /// The provider's name.
    #[serde(deserialize_with = "word")]
    pub provider: String,
    /// `running`, `escalated`, `interrupted`, `idle`, `failed`, `stopped` or `killed`.
    #[serde(deserialize_with = "word")]
    pub state: String,
    /// When it was started.
    #[serde(deserialize_with = "time")]
    pub started_at: Option<Timestamp>,
    /// What it has cost.
    #[serde(deserialize_with = "or_default")]
    pub cost_usd: Usd,
    /// The start of what it was told.
    pub prompt: Option<String>,
    /// The start of its final message, or of why it did not finish.
    pub result: Option<String>,
    /// The agent's own id for the conversation.
    #[serde(deserialize_with = "optional")]
    pub session_id: Option<String>,
    #[serde(flatten)]
    pub(crate) others: BTreeMap<String, Value>,
}

/// A monitor's comment on a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Note {
    /// When it was made.
    pub at: Timestamp,
    /// `stalled`, `recovered` or `keeps_failing`.
    pub kind: String,
    /// The comment.
    pub text: String,
}
