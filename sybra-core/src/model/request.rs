//! What a session asks a person, and the answers.

use serde::{Deserialize, Serialize};

use super::{Host, RequestId, Risk, SessionId, Timestamp, ToolCall, words};

/// Something that waits for an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Request {
    /// What to pass to `Sybra::answer`.
    pub id: RequestId,
    /// The session that asks.
    pub session: SessionId,
    /// What is asked. In JSON its variant is the key `kind`.
    #[serde(flatten)]
    pub subject: Subject,
    /// How much harm a yes could do.
    pub risk: Risk,
    /// The request in words. A command is given whole.
    pub summary: String,
    /// Why it has that risk class.
    pub reason: String,
    /// When it was asked.
    pub created_at: Timestamp,
}

/// What a [`Request`] is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// The model wants to call a tool.
    Tool {
        /// The call.
        call: ToolCall,
    },
    /// Something in the sandbox wants to reach a host.
    Host {
        /// The host and port.
        host: Host,
    },
    /// The agent has questions, or a plan to be approved.
    Question {
        /// What it wants to know.
        #[serde(flatten)]
        inquiry: Inquiry,
    },
    /// The run cannot go on by itself. Approving continues it, and rejecting kills it.
    Escalation {
        /// Why.
        escalation_reason: Escalation,
    },
}

/// What an agent wants from a person, other than leave to call a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Inquiry {
    /// Questions, to be answered with [`Answer::reply`].
    Questions(Vec<Question>),
    /// A plan, in Markdown, to be approved or rejected.
    Plan(String),
}

/// One question from an agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Question {
    /// The question.
    pub text: String,
    /// The answers that the agent suggests. Any other is accepted too.
    pub options: Vec<String>,
}

impl Question {
    /// A question with suggested answers.
    pub fn new(text: impl Into<String>, options: Vec<String>) -> Self {
        Self { text: text.into(), options }
    }

    /// The option whose number, from 1, a person typed, or else their own words.
    pub fn choose<'a>(&'a self, typed: &'a str) -> &'a str {
        let index = typed.trim().parse().ok().and_then(|number: usize| number.checked_sub(1));
        index.and_then(|index| self.options.get(index)).map_or(typed, String::as_str)
    }
}

/// Why a run needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Escalation {
    /// The run's cost cap, or the day's, is reached.
    BudgetExhausted,
    /// The turn cap is reached.
    TurnsExhausted,
    /// The same tool error came three times running.
    RepeatedFailure,
    /// A tool that the run declared required was denied.
    ToolDenied,
    /// The provider is rate-limited, logged out or down, and no other took over.
    ProviderUnavailable,
    /// The agent has shown no sign of life for too long.
    Stalled,
    /// The run has worked for longer than its timeout.
    TimedOut,
}

words!(Escalation, "an escalation reason" {
    BudgetExhausted = "budget_exhausted",
    TurnsExhausted = "turns_exhausted",
    RepeatedFailure = "repeated_failure",
    ToolDenied = "tool_denied",
    ProviderUnavailable = "provider_unavailable",
    Stalled = "stalled",
    TimedOut = "timed_out",
});

impl Escalation {
    /// Whether only a higher cap answers it.
    pub fn is_cap(self) -> bool {
        matches!(self, Self::BudgetExhausted | Self::TurnsExhausted | Self::TimedOut)
    }
}

/// How a request was settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "decision", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Go ahead.
    Allow,
    /// Do not.
    Deny {
        /// Why, for the model to read.
        reason: String,
    },
    /// The answers to an agent's questions.
    Reply {
        /// One for each question, in order.
        answers: Vec<String>,
    },
}

impl Decision {
    /// A denial, with the reason that the model will read.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny { reason: reason.into() }
    }
}

/// How far an approval reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grant {
    /// This call alone. A host stays open until the agent's process ends.
    #[default]
    Once,
    /// The same call or host for the rest of the run.
    Run,
    /// The same call or host in every session of this repository.
    Repository,
}

/// A person's answer to a [`Request`].
///
/// ```
/// # use sybra_core::{Answer, Grant};
/// Answer::approve().remember(Grant::Run);
/// Answer::reject("use the staging database").by("on-call bot");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[must_use]
pub struct Answer {
    pub(crate) decision: Decision,
    pub(crate) grant: Grant,
    pub(crate) by: Option<String>,
}

impl Answer {
    /// Yes, this once.
    pub fn approve() -> Self {
        Self::new(Decision::Allow)
    }

    /// No. The model reads the reason.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::new(Decision::deny(reason))
    }

    /// Answers an agent's questions, in order.
    pub fn reply(answers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Decision::Reply { answers: answers.into_iter().map(Into::into).collect() })
    }

    /// Makes the answer hold for later requests of the same thing. A rejection is remembered for
    /// the run at most.
    pub fn remember(self, grant: Grant) -> Self {
        Self { grant, ..self }
    }

    /// Names who decided, for the audit log. The default is the host's user.
    pub fn by(self, who: impl Into<String>) -> Self {
        Self { by: Some(who.into()), ..self }
    }

    fn new(decision: Decision) -> Self {
        Self { decision, grant: Grant::Once, by: None }
    }
}
