//! Sessions and runs, as they are reported.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Caps, Error, ErrorKind, Escalation, ObjectId, Result, SessionId, Timestamp, Usage, words,
};

/// A session at one moment. The fields from `provider` to `error` repeat those of the last run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionInfo {
    /// The session's id.
    pub id: SessionId,
    /// A line that says what it is for.
    pub title: String,
    /// Where it stands.
    pub status: Status,
    /// The repository, unless the session has no workspace.
    pub repo: Option<PathBuf>,
    /// The session's branch in that repository.
    pub branch: Option<String>,
    /// The branch that a merge lands on by default.
    pub target: Option<String>,
    /// The commit that review and merge start from.
    pub base: Option<ObjectId>,
    /// The worktree, while it exists.
    pub worktree: Option<PathBuf>,
    /// The name of its sandbox.
    pub sandbox: String,
    /// The process that owns it, while it is live.
    pub owner_pid: Option<u32>,
    /// The labels that its creator gave it.
    pub labels: BTreeMap<String, String>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// See [`RunInfo::provider`].
    pub provider: Option<String>,
    /// See [`RunInfo::mode`].
    pub mode: Option<Mode>,
    /// See [`RunInfo::provider_session_id`].
    pub provider_session_id: Option<String>,
    /// See [`RunInfo::result`].
    pub result: Option<String>,
    /// See [`RunInfo::output`].
    pub output: Option<Value>,
    /// See [`RunInfo::usage`].
    #[serde(flatten)]
    pub usage: Usage,
    /// See [`RunInfo::caps`].
    #[serde(flatten)]
    pub caps: Caps,
    /// See [`RunInfo::escalation_reason`].
    pub escalation_reason: Option<Escalation>,
    /// See [`RunInfo::error`].
    pub error: Option<Error>,
    /// Every run, oldest first.
    pub runs: Vec<RunInfo>,
}

impl SessionInfo {
    /// The session if its agent has finished and is idle, and otherwise the reason why not.
    pub fn into_result(self) -> Result<Self> {
        let Self { id, status, .. } = &self;
        match (status, &self.error, self.escalation_reason) {
            (Status::Idle, ..) => Ok(self),
            (Status::Failed, Some(error), _) => Err(error.clone()),
            (Status::Escalated, _, Some(reason)) => {
                Err(Error::new(ErrorKind::NeedsPerson, format!("session {id} escalated: {reason}"))
                    .with_hint(format!("run `sybra continue {id}` or `sybra kill {id}`")))
            }
            _ => Err(Error::new(ErrorKind::WrongState, format!("session {id} is {status}"))
                .with_hint(format!("run `sybra logs {id}` to see what happened"))),
        }
    }
}

/// One conversation with an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RunInfo {
    /// The position in the session, from 1.
    pub number: u32,
    /// The provider's name. It changes when another takes the run over.
    pub provider: String,
    /// The model that was asked for, if any.
    pub model: Option<String>,
    /// How the agent is hosted.
    pub mode: Mode,
    /// The agent's own id for the conversation.
    pub provider_session_id: Option<String>,
    /// The agent's final message.
    pub result: Option<String>,
    /// The final message as JSON, if the run has a schema and the message meets it.
    pub output: Option<Value>,
    /// What it has used.
    #[serde(flatten)]
    pub usage: Usage,
    /// What it may use.
    #[serde(flatten)]
    pub caps: Caps,
    /// Why it needs a person, while it is escalated.
    pub escalation_reason: Option<Escalation>,
    /// Why it failed, if it did.
    pub error: Option<Error>,
    /// Whether a person gave up on it.
    pub killed: bool,
    /// When it was started.
    pub started_at: Timestamp,
}

/// Where a session stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// It has had no run.
    Created,
    /// A run waits for a free slot, or for a provider's limit to reset.
    Queued,
    /// The agent is working.
    Running,
    /// The agent waits for the answer to a request.
    AwaitingInput,
    /// The agent has finished with every message.
    Idle,
    /// The run cannot go on until a person decides.
    Escalated,
    /// Its owner died or shut down mid-run. It can be resumed.
    Interrupted,
    /// The agent died or reported an error. It can be resumed.
    Failed,
    /// It was stopped or killed. It can be resumed.
    Stopped,
    /// Its work has landed.
    Merged,
    /// It was removed, and can be restored for the retention period.
    Removed,
}

words!(Status, "a status" {
    Created = "created",
    Queued = "queued",
    Running = "running",
    AwaitingInput = "awaiting_input",
    Idle = "idle",
    Escalated = "escalated",
    Interrupted = "interrupted",
    Failed = "failed",
    Stopped = "stopped",
    Merged = "merged",
    Removed = "removed",
});

impl Status {
    /// Whether no run is under way: it is neither queued, running nor awaiting input.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::AwaitingInput)
    }

    /// Whether a request is waiting in the inbox.
    pub fn needs_person(self) -> bool {
        matches!(self, Self::AwaitingInput | Self::Escalated)
    }
}

/// How an agent is hosted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// On pipes, with no interface of its own.
    #[default]
    Headless,
    /// In its native interface, on a terminal that a person can join.
    Interactive,
}

words!(Mode, "a mode" { Headless = "headless", Interactive = "interactive" });

/// Which tool calls wait for a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ask {
    /// Every call.
    All,
    /// Every call that is not green.
    #[default]
    Yellow,
    /// Only red calls.
    Red,
    /// None: what the sandbox contains runs, and what would leave it is denied.
    Never,
}

words!(Ask, "an approval posture" { All = "all", Yellow = "yellow", Red = "red", Never = "never" });

/// Why a provider cannot be used for now, from its structured errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "cause", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outage {
    /// A rate or usage limit is reached.
    RateLimited {
        /// When it lifts, if the provider said.
        resets_at: Option<Timestamp>,
    },
    /// The credential was refused, or has no credit.
    LoggedOut,
    /// The service is overloaded or cannot be reached.
    Down,
}

impl std::fmt::Display for Outage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::RateLimited { resets_at: Some(time) } => write!(f, "rate-limited until {time}"),
            Self::RateLimited { resets_at: None } => f.write_str("rate-limited"),
            Self::LoggedOut => f.write_str("refusing the credential"),
            Self::Down => f.write_str("overloaded or unreachable"),
        }
    }
}
