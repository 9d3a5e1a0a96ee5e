//! The one stream of events, the same for every agent.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Decision, Request, RequestId, SessionId, Status, Timestamp, ToolCall, Usage};

/// One entry in a session's transcript.
///
/// Text in an event comes from an agent or its tools. Known secrets have been redacted, but escape
/// sequences and markup have not: escape it for wherever it is shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Event {
    /// The position in the session's transcript: 1, 2, 3, with no gaps.
    pub seq: u64,
    /// When it was recorded.
    pub time: Timestamp,
    /// The session that it belongs to.
    pub session: SessionId,
    /// What happened. In JSON its variant is the key `type`.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What an [`Event`] reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The agent has started or resumed its conversation.
    Init {
        /// The agent's own id for the conversation, by which it is resumed.
        provider_session_id: String,
        /// The model, if the agent names it.
        model: Option<String>,
        /// The agent's version, if it names one.
        version: Option<String>,
    },
    /// A message was sent to the agent.
    User {
        /// The message.
        text: String,
    },
    /// The model wrote to the user.
    Assistant {
        /// The whole text.
        text: String,
    },
    /// Part of a text that an [`Assistant`](Self::Assistant) event will repeat whole.
    Delta {
        /// The new part.
        text: String,
    },
    /// The model's reasoning, where the agent shows it.
    Thinking {
        /// The reasoning.
        text: String,
    },
    /// The model called a tool. It may not have been approved yet.
    ToolUse {
        /// The call.
        #[serde(flatten)]
        call: ToolCall,
    },
    /// A tool call ended.
    ToolResult {
        /// The [`ToolCall::id`].
        id: String,
        /// What the model is shown.
        output: String,
        /// Whether it failed or was denied.
        is_error: bool,
    },
    /// The agent has finished with the messages it was sent.
    Result {
        /// Its final message, or the cause of its failure.
        text: String,
        /// Whether it failed.
        is_error: bool,
        /// The run's totals.
        #[serde(flatten)]
        usage: Usage,
    },
    /// The session's status changed.
    Status {
        /// The new status.
        status: Status,
    },
    /// A request began to wait for a person.
    Request {
        /// The request.
        request: Box<Request>,
    },
    /// A request no longer waits.
    Answered {
        /// The [`Request::id`].
        request: RequestId,
        /// The outcome. A request that was withdrawn counts as denied.
        #[serde(flatten)]
        decision: Decision,
        /// Who or what decided.
        by: String,
    },
    /// A call or a connection was refused without asking anyone.
    Denied {
        /// What was attempted.
        summary: String,
        /// Why it was refused.
        reason: String,
    },
    /// A model response was counted.
    Usage {
        /// The run's totals.
        #[serde(flatten)]
        usage: Usage,
    },
    /// Another provider took the run over.
    Failover {
        /// The provider that became unavailable.
        from: String,
        /// The one that continues.
        to: String,
    },
    /// Output of the repository's setup script.
    Output {
        /// One or more lines.
        text: String,
    },
    /// Something that the user should know, such as a setting that was left out.
    Notice {
        /// The note.
        message: String,
    },
    /// A message from the agent that Sybra does not understand. It ends nothing.
    Unknown {
        /// The message, or a string if it was not JSON.
        raw: Value,
    },
}

impl EventKind {
    /// A [`Notice`](Self::Notice).
    pub fn notice(message: impl Into<String>) -> Self {
        Self::Notice { message: message.into() }
    }
}
