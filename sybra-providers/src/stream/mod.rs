//! Talks to an agent that speaks lines of JSON.
//!
//! A [`Dialogue`] knows one agent's protocol and does no I/O: it is told what happened and answers
//! with [`Effect`]s. [`drive`] carries those out on a process, and [`host`] on one that shows its
//! own interface.

mod drive;
mod lines;
mod native;
#[cfg(test)]
pub(crate) mod tests;

use std::time::Duration;

use serde_json::Value;
use sybra_core::backend::{Input, Message, Outcome};
use sybra_core::{Decision, Error, EventKind, Inquiry, ToolCall};

pub(crate) use drive::drive;
pub(crate) use lines::{Line, Lines};
pub(crate) use native::{Dialog, Native, host};

/// The most that an [`Unknown`](EventKind::Unknown) event keeps.
const UNKNOWN_LIMIT: usize = 64 << 10;

/// What the model is told of a call that was too large to arrive whole.
pub(crate) const TOO_LARGE: &str = "This call is too large to be approved. Split it up.";

/// What the model is told of an edit that comes before its plan is approved.
pub(crate) const PLAN_FIRST: &str = "Nothing may be changed until the plan is approved.";

/// What the model is told when a question is waved through without an answer.
pub(crate) const NO_ANSWER: &str = "The user gave no answer. Use your own judgement.";

/// One process's side of a protocol.
pub(crate) trait Dialogue: Send {
    /// Called once, before anything else.
    fn open(&mut self, out: &mut Effects);

    /// Takes something to pass to the agent.
    fn input(&mut self, input: Input, out: &mut Effects);

    /// Takes a line from the agent.
    fn line(&mut self, line: Line<'_>, out: &mut Effects);

    /// Takes the answer to an [`Effect::Ask`] or [`Effect::Inquire`].
    fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects);

    /// Takes the end of an [`Effect::Wake`].
    fn woken(&mut self, _key: &str, _out: &mut Effects) {}
}

pub(crate) type Effects = Vec<Effect>;

/// Something for the driver to do.
#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Send(Value),
    Emit(EventKind),
    Ask {
        key: String,
        call: ToolCall,
    },
    Inquire {
        key: String,
        inquiry: Inquiry,
    },
    /// Sets an alarm. Asking under the same key, or withdrawing that, clears it.
    #[cfg_attr(not(feature = "acp"), expect(dead_code, reason = "no other protocol needs one"))]
    Wake {
        key: String,
        after: Duration,
    },
    Withdraw {
        key: String,
    },
    Delivered(Message),
    Working,
    Settle(Outcome),
    /// The process is of no further use.
    Fail(Error),
}

impl Effect {
    pub fn notice(message: impl Into<String>) -> Self {
        Self::Emit(EventKind::notice(message))
    }

    /// Keeps a line that was not understood.
    pub fn unknown(line: Line<'_>) -> Self {
        let start = &line.bytes[..line.bytes.len().min(UNKNOWN_LIMIT)];
        let raw = serde_json::from_slice(start);
        let raw = raw.unwrap_or_else(|_| String::from_utf8_lossy(start).into());
        Self::Emit(EventKind::Unknown { raw })
    }

    /// Reports that the conversation to resume was not found.
    pub fn afresh(agent: &str) -> Self {
        Self::notice(format!("{agent} cannot find its earlier conversation, and starts afresh"))
    }

    /// Reports a version that is older than `tested`, or of a later series.
    pub fn if_untested(agent: &str, version: &str, tested: [u32; 3]) -> Option<Self> {
        let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        let [major, minor, patch] = tested;
        let is_tested = numbers.starts_with(&[major, minor]) && numbers.get(2) >= Some(&patch);
        (!is_tested).then(|| {
            Self::notice(format!(
                "{agent} {version:.40} is outside the tested range, {major}.{minor}.{patch} to {major}.{minor}.x"
            ))
        })
    }
}

/// The reason that the model is given for anything but an approval.
pub(crate) fn reason(decision: Decision) -> String {
    match decision {
        Decision::Deny { reason } => reason,
        Decision::Reply { answers } => answers.join("\n"),
        _ => "The user did not approve this.".into(),
    }
}

/// An agent's own account of a failure, as one line of bounded length.
pub(crate) fn one_line(text: &str) -> String {
    format!("{:.400}", text.split_whitespace().take(200).collect::<Vec<_>>().join(" "))
}

/// The name after the slash that a message starts with.
pub(crate) fn command_name(message: &str) -> Option<&str> {
    message.strip_prefix('/')?.split(char::is_whitespace).next()
}
