//! What a workflow file says.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::Timestamp;
use crate::automation::TaskStatus;
use crate::automation::files::fields::{list, optional, or_default, word, words};
use crate::automation::files::yaml::Unknown;

/// A graph of steps that carries out a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Workflow {
    /// What names it. The default is the name of its file.
    #[serde(deserialize_with = "word")]
    pub id: String,
    /// What to call it.
    #[serde(deserialize_with = "word")]
    pub name: String,
    /// What it does.
    #[serde(deserialize_with = "word")]
    pub description: String,
    /// Its file, unless it is built in.
    #[serde(skip_deserializing)]
    pub file: Option<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) trigger: Trigger,
    #[serde(skip_serializing, deserialize_with = "or_default")]
    pub(crate) steps: Vec<Step>,
    #[serde(skip)]
    pub(crate) modified: Timestamp,
    #[serde(flatten, skip_serializing)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub(super) unknown: Unknown,
}

impl Workflow {
    /// The event that starts it, such as `task.created`. Without one it runs only by hand.
    pub fn trigger(&self) -> Option<&'static str> {
        self.trigger.on.map(Event::as_str)
    }

    /// The ids of its steps. It starts at the first.
    pub fn steps(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|step| &*step.id)
    }

    pub(super) fn step(&self, id: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.id == id)
    }

    /// Its conditions, if it can do more for a task than the task's own grants allow.
    pub(crate) fn guarded_conditions(&self) -> impl Iterator<Item = &Condition> {
        let grants = self.steps.iter().any(|step| {
            !step.config.allowed_tools.is_empty() || matches!(step.kind, Kind::Merge | Kind::Pr)
        });
        let branches = self.steps.iter().flat_map(|step| &step.next).flat_map(|next| &next.when);
        self.trigger.conditions.iter().chain(branches).filter(move |_| grants)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct Trigger {
    #[serde(deserialize_with = "optional")]
    pub on: Option<Event>,
    #[serde(deserialize_with = "or_default")]
    pub priority: i64,
    #[serde(deserialize_with = "or_default")]
    pub conditions: Vec<Condition>,
    #[serde(flatten, skip_serializing)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub unknown: Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Created,
    StatusChanged,
    Pull,
}

words!(Event, "an event" {
    Created = "task.created",
    StatusChanged = "task.status_changed",
    Pull = "pr.event",
});

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct Step {
    pub id: String,
    #[serde(default, deserialize_with = "word")]
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default, deserialize_with = "or_default")]
    pub config: Config,
    #[serde(default, deserialize_with = "or_default")]
    pub next: Vec<Transition>,
    #[serde(flatten)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct Transition {
    pub when: Option<Condition>,
    /// Empty to end the workflow.
    #[serde(deserialize_with = "word")]
    pub goto: String,
    #[serde(flatten)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub unknown: Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    RunAgent,
    WaitHuman,
    SetStatus,
    Condition,
    Shell,
    VerifyCommits,
    RequireSidecar,
    LinkPrAndReview,
    EnsurePrClosesIssue,
    Evaluate,
    Review,
    Sync,
    Merge,
    Pr,
}

words!(Kind, "a step type" {
    RunAgent = "run_agent",
    WaitHuman = "wait_human",
    SetStatus = "set_status",
    Condition = "condition",
    Shell = "shell",
    VerifyCommits = "verify_commits",
    RequireSidecar = "require_sidecar",
    LinkPrAndReview = "link_pr_and_review",
    EnsurePrClosesIssue = "ensure_pr_closes_issue",
    Evaluate = "evaluate",
    Review = "review",
    Sync = "sync",
    Merge = "merge",
    Pr = "pr",
});

/// The settings of a step. Each type reads its own.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "StepConfig"))]
#[serde(default)]
pub(crate) struct Config {
    #[serde(deserialize_with = "optional")]
    pub role: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub mode: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub model: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub provider: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub prompt: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub instructions: Option<String>,
    #[serde(deserialize_with = "list")]
    pub allowed_tools: Vec<String>,
    pub needs_worktree: bool,
    pub max_retries: u32,
    pub reuse_agent: bool,
    #[serde(deserialize_with = "optional")]
    pub wait_for_status: Option<TaskStatus>,
    #[serde(deserialize_with = "optional")]
    pub status: Option<TaskStatus>,
    #[serde(deserialize_with = "optional")]
    pub status_reason: Option<String>,
    #[serde(deserialize_with = "list")]
    pub human_actions: Vec<String>,
    #[serde(deserialize_with = "optional")]
    pub command: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub dir: Option<String>,
    pub timeout_sec: Option<u32>,
    #[serde(deserialize_with = "optional")]
    pub sidecar: Option<Sidecar>,
    #[serde(deserialize_with = "list")]
    pub reviewers: Vec<String>,
    pub squash: bool,
    #[serde(deserialize_with = "optional")]
    pub into: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub message: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub title: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub body: Option<String>,
    pub draft: bool,
    #[serde(flatten)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub unknown: Unknown,
}

impl Config {
    pub const KEYS: &[&str] = &[
        "role",
        "mode",
        "model",
        "provider",
        "prompt",
        "instructions",
        "allowed_tools",
        "needs_worktree",
        "max_retries",
        "reuse_agent",
        "wait_for_status",
        "status",
        "status_reason",
        "human_actions",
        // The Go Sybra accepts this key and never reads it.
        "check",
        "command",
        "dir",
        "timeout_sec",
        "sidecar",
        "reviewers",
        "squash",
        "into",
        "message",
        "title",
        "body",
        "draft",
    ];

    /// The settings that are templates, by key.
    pub fn templates(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = [
            ("mode", &self.mode),
            ("prompt", &self.prompt),
            ("instructions", &self.instructions),
            ("status_reason", &self.status_reason),
            ("command", &self.command),
            ("dir", &self.dir),
            ("message", &self.message),
            ("title", &self.title),
            ("body", &self.body),
        ];
        all.into_iter().filter_map(|(key, text)| Some((key, text.as_deref()?)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sidecar {
    Plan,
    PlanCritique,
    CodeReview,
}

words!(Sidecar, "a sidecar" {
    Plan = "plan",
    PlanCritique = "plan_critique",
    CodeReview = "code_review",
});
