//! Claude Code's `stream-json` output. One flat type serves every line, so that each is read in one
//! pass and the large fields that are of no use here are skipped.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use sybra_core::backend::Outcome;
use sybra_core::{Error, ErrorKind, Outage, Timestamp};

use crate::stream::one_line;

/// The errors which say that the credential or its account cannot be used.
const REFUSED_ACCOUNT: [&str; 6] = [
    "account_on_hold",
    "authentication_failed",
    "billing_error",
    "cloud_credential_error",
    "oauth_org_not_allowed",
    "verification_required",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Frame<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub subtype: Cow<'a, str>,
    #[serde(borrow)]
    pub session_id: Cow<'a, str>,

    // `system`
    pub model: Option<String>,
    pub claude_code_version: Option<String>,
    pub error_status: Option<u16>,

    // `assistant` and `user`
    pub message: Option<Said<'a>>,
    pub parent_tool_use_id: Option<String>,
    pub error: Option<String>,

    // `control_request`, `control_cancel_request` and `control_response`
    pub request_id: Option<Cow<'a, str>>,
    pub request: Option<Box<Request>>,
    pub response: Option<Value>,

    // `command_lifecycle`
    pub command_uuid: Option<String>,
    pub state: Option<String>,

    // `rate_limit_event`
    pub rate_limit_info: Option<RateLimit>,

    // `result`
    pub is_error: bool,
    pub result: Option<String>,
    pub errors: Vec<String>,
    pub terminal_reason: Option<String>,
    pub api_error_status: Option<u16>,
    pub startup_failure_reason: Option<String>,
    pub user_message_uuids: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Said<'a> {
    #[serde(borrow, default)]
    pub content: Content<'a>,
}

/// A list of blocks. A bare string is read as one block of text.
#[derive(Default)]
pub(super) struct Content<'a>(pub Vec<Block<'a>>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Block<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    #[serde(alias = "thinking")]
    pub text: String,
    #[serde(alias = "tool_use_id")]
    pub id: String,
    pub name: String,
    pub input: Value,
    pub content: Option<Content<'a>>,
    pub is_error: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Request {
    pub subtype: String,
    pub tool_name: String,
    pub tool_use_id: String,
    pub input: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RateLimit {
    status: Option<String>,
    resets_at: Option<i64>,
}

/// What the lines before a result said about why it failed.
#[derive(Default)]
pub(super) struct Trouble {
    pub error: Option<String>,
    pub limit: Option<RateLimit>,
}

impl Frame<'_> {
    /// How a `result` ended its turn. An outage is told by codes alone, since the model writes text.
    pub fn outcome(self, trouble: Trouble) -> Outcome {
        if self.terminal_reason.as_deref().is_some_and(|reason| reason.starts_with("aborted")) {
            return Outcome::Interrupted;
        }
        if !self.is_error {
            return Outcome::Finished(self.result.unwrap_or_default());
        }
        let outage = match (trouble.error.as_deref(), self.api_error_status) {
            (Some("rate_limit"), _) | (_, Some(429)) => {
                let limit =
                    trouble.limit.filter(|limit| limit.status.as_deref() == Some("rejected"));
                let millis = limit.and_then(|limit| limit.resets_at?.checked_mul(1000));
                Outage::RateLimited { resets_at: millis.map(Timestamp::from_unix_millis) }
            }
            (Some(error), _) if REFUSED_ACCOUNT.contains(&error) => Outage::LoggedOut,
            (_, Some(401 | 402)) => Outage::LoggedOut,
            (Some("server_error" | "overloaded"), _) | (_, Some(500..)) => Outage::Down,
            (error, _) => return Outcome::Failed(self.failure(error)),
        };
        Outcome::Unavailable(outage)
    }

    fn failure(self, error: Option<&str>) -> Error {
        let hint = match (error, self.terminal_reason.as_deref()) {
            (Some("model_not_found"), _) => "choose another model",
            (_, Some("prompt_too_long")) => "send `/compact`, or start a new run with less text",
            _ => "send a message to try again",
        };
        let cause = self.result.or(self.errors.into_iter().next()).unwrap_or(self.subtype.into());
        Error::new(ErrorKind::Agent, format!("claude failed: {}", one_line(&cause))).with_hint(hint)
    }
}

impl Content<'_> {
    /// The text, with a note in place of each image or document.
    pub fn into_text(self) -> String {
        let texts = self.0.into_iter().map(|block| match &*block.kind {
            "text" => block.text,
            other => format!("[{other}]"),
        });
        texts.reduce(|all, text| all + "\n" + &text).unwrap_or_default()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of blocks")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Content(vec![Block { kind: "text".into(), text: text.into(), ..Block::default() }]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(blocks)).map(Content)
    }
}
