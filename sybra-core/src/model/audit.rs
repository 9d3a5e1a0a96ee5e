//! The record of who decided what.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Decision, Request, SessionId, Timestamp};

/// One line of the audit log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AuditEntry {
    /// When it happened.
    pub time: Timestamp,
    /// What happened, as `noun.verb`: `request.approved`, `session.merged`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The session concerned, if any.
    pub session: Option<SessionId>,
    /// Who or what decided: a user's name, `policy`, `approver`, `timeout`, `sybra`, or
    /// `terminal` for an answer given in the agent's own interface.
    pub by: String,
    /// The entry in words.
    pub summary: String,
    /// Details, which depend on the kind.
    pub data: Value,
}

impl AuditEntry {
    /// An entry dated now, with no session and no details.
    pub fn new(kind: impl Into<String>, by: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            time: Timestamp::now(),
            kind: kind.into(),
            session: None,
            by: by.into(),
            summary: summary.into(),
            data: Value::Null,
        }
    }

    /// An entry about a request.
    pub(crate) fn of_request(kind: &str, request: &Request, by: &str) -> Self {
        let data = json!({ "request": request.id, "risk": request.risk });
        Self::new(kind, by, &request.summary).about(&request.session).with_data(data)
    }

    /// The entry for how a request was settled.
    pub(crate) fn decided(request: &Request, decision: &Decision, by: &str) -> Self {
        let (kind, detail) = match decision {
            Decision::Allow => ("request.approved", None),
            Decision::Deny { reason } => ("request.rejected", Some(("reason", json!(reason)))),
            Decision::Reply { answers } => ("request.answered", Some(("answers", json!(answers)))),
        };
        let mut entry = Self::of_request(kind, request, by);
        if let Some((key, value)) = detail {
            entry.data[key] = value;
        }
        entry
    }

    /// Names the session concerned.
    #[must_use]
    pub fn about(self, session: &SessionId) -> Self {
        Self { session: Some(session.clone()), ..self }
    }

    /// Adds details.
    #[must_use]
    pub fn with_data(self, data: Value) -> Self {
        Self { data, ..self }
    }
}
