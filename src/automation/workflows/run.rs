//! How far a workflow has got with a task, as the task's file records it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::automation::TaskStatus;
use crate::automation::files::fields::{optional, or_default, time, word, words};
use crate::{ObjectId, Timestamp};

/// One pass of a workflow over a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct WorkflowRun {
    /// The workflow.
    #[serde(deserialize_with = "word")]
    pub workflow_id: String,
    /// The step that is at work or waits, or that it ended at.
    #[serde(deserialize_with = "word")]
    pub current_step: String,
    /// Where it stands.
    #[serde(deserialize_with = "word")]
    pub state: WorkflowState,
    /// What a person can [answer](super::Workflows::act), while it waits.
    #[serde(deserialize_with = "or_default")]
    pub actions: Vec<String>,
    /// What its steps and people have set, for conditions and templates.
    #[serde(deserialize_with = "or_default")]
    pub variables: BTreeMap<String, String>,
    /// When it began.
    #[serde(deserialize_with = "time")]
    pub started_at: Option<Timestamp>,
    /// When it ended.
    #[serde(deserialize_with = "time")]
    pub completed_at: Option<Timestamp>,
    /// Whether the agent of its last step was lost and resumed.
    pub recovered: bool,
    /// Its last 50 steps, oldest first.
    #[serde(deserialize_with = "or_default")]
    pub step_history: Vec<StepRecord>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) cursor: Cursor,
    #[serde(flatten)]
    pub(crate) others: BTreeMap<String, Value>,
}

/// What the engine needs in order to go on after a crash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct Cursor {
    /// The task's status once the workflow had begun.
    pub began_in: Option<TaskStatus>,
    /// When the current step began.
    pub since: Option<Timestamp>,
    /// The number that the current step's run has, or is about to have, in the session.
    pub run: Option<u32>,
    pub retries: u32,
    /// The steps since a person last acted.
    pub steps: u32,
    /// The workflows that have started one another since a person last moved the task.
    pub chain: u32,
    /// Whether the status that it ended in can start another workflow.
    pub hands_on: bool,
    /// The revision that was there when it began to wait.
    pub shown: Option<ObjectId>,
    /// The latest word on a revision.
    pub judgement: Option<Judgement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct Judgement {
    pub revision: ObjectId,
    pub approves: bool,
    pub by: String,
}

/// Where a workflow stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WorkflowState {
    /// A step is at work, or is next.
    Running,
    /// It waits for a person.
    Waiting,
    /// It has reached its end, or a person has taken the task over.
    #[default]
    Completed,
    /// It could not go on.
    Failed,
}

words!(WorkflowState, "a workflow's state" {
    Running = "running",
    Waiting = "waiting",
    Completed = "completed",
    Failed = "failed",
});

/// A step that has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct StepRecord {
    /// The step.
    #[serde(deserialize_with = "word")]
    pub step_id: String,
    /// How it ended.
    #[serde(deserialize_with = "word")]
    pub status: StepStatus,
    /// The first 2,000 characters of what it said.
    #[serde(deserialize_with = "or_default")]
    pub output: String,
    /// The session of its agent, if it had one.
    #[serde(deserialize_with = "optional")]
    pub agent_id: Option<String>,
    /// The provider of that agent.
    #[serde(deserialize_with = "optional")]
    pub provider: Option<String>,
    /// When it began.
    #[serde(deserialize_with = "time")]
    pub started_at: Option<Timestamp>,
    /// When it ended.
    #[serde(deserialize_with = "time")]
    pub ended_at: Option<Timestamp>,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StepStatus {
    /// It did its job.
    #[default]
    Completed,
    /// It did not.
    Failed,
    /// It had nothing to do.
    Skipped,
}

words!(StepStatus, "a step's status" {
    Completed = "completed",
    Failed = "failed",
    Skipped = "skipped",
});
