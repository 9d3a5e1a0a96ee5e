//! What Codex's server writes. One flat type serves every line, so that each is read in one pass.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use sybra_core::backend::Outcome;
use sybra_core::{Action, Error, ErrorKind, Outage, Timestamp, ToolCall};

use crate::stream::one_line;

/// The folders whose shells the agent cannot have written.
const SYSTEM_FOLDERS: [&str; 5] =
    ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin"];

/// A notification has a method, a response has an id, and a request has both.
#[derive(Deserialize)]
pub(super) struct Frame<'a> {
    pub id: Option<Value>,
    #[serde(borrow, default)]
    pub method: Cow<'a, str>,
    #[serde(default)]
    pub params: Params,
    #[serde(default)]
    pub result: Value,
    pub error: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Params {
    pub thread_id: Option<String>,
    pub item: Option<Item>,
    pub turn: Option<Turn>,
    pub item_id: String,
    pub kind: Option<String>,
    pub command: Option<String>,
    pub cwd: Option<PathBuf>,
    pub questions: Vec<Value>,
    pub request_id: Value,
    pub rate_limits: Value,
    pub will_retry: bool,
    pub message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Item {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub status: Option<String>,
    pub client_id: Option<String>,
    pub text: String,
    pub delivery: Option<String>,
    pub questions: Option<Vec<Value>>,
    pub summary: Vec<String>,
    command: String,
    cwd: PathBuf,
    aggregated_output: Option<String>,
    exit_code: Option<i64>,
    changes: Vec<Value>,
    server: String,
    tool: String,
    arguments: Value,
    result: Value,
    error: Option<Failure>,
}

#[derive(Deserialize)]
pub(super) struct Turn {
    pub id: String,
    pub status: String,
    error: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Failure {
    message: String,
    codex_error_info: Value,
}

impl Item {
    /// The tool call that this item is, if it is one.
    pub fn into_call(self) -> Option<ToolCall> {
        match self.kind.as_str() {
            "commandExecution" => Some(command_call(self.id, &self.command, self.cwd)),
            "fileChange" => {
                let named =
                    self.changes.iter().flat_map(|it| [&it["path"], &it["kind"]["move_path"]]);
                let paths = named.filter_map(Value::as_str).map(PathBuf::from).collect();
                let input = json!({ "changes": self.changes });
                Some(ToolCall::new(self.id, "Edit", input, Action::Edit { paths }))
            }
            "mcpToolCall" => {
                let tool = format!("mcp__{}__{}", self.server, self.tool);
                Some(ToolCall::new(self.id, tool, self.arguments, Action::Other))
            }
            _ => None,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.status.as_deref() != Some("completed") || self.exit_code.is_some_and(|code| code != 0)
    }

    /// What a finished call gave.
    pub fn into_output(self) -> String {
        let blocks = self.result["content"].as_array().into_iter().flatten();
        let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
        let said = self.aggregated_output.or(self.error.map(|error| error.message));
        said.unwrap_or_else(|| texts.join("\n"))
    }
}

pub(super) fn command_call(id: String, line: &str, dir: PathBuf) -> ToolCall {
    let command = unwrapped(line).unwrap_or_else(|| line.to_owned());
    ToolCall::new(id, "Bash", json!({ "command": command }), Action::Exec { command, dir })
}

/// The script of `bash -c SCRIPT`. The model can name the shell, so only the system's own is hidden.
fn unwrapped(line: &str) -> Option<String> {
    let [shell, flag, script] = shlex::split(line)?.try_into().ok()?;
    let shell = Path::new(&shell);
    let is_system = SYSTEM_FOLDERS.iter().any(|folder| shell.parent() == Some(Path::new(folder)));
    let is_shell = ["bash", "sh", "zsh"].iter().any(|name| shell.ends_with(name));
    (is_system && is_shell && matches!(&*flag, "-c" | "-lc")).then_some(script)
}

/// When the windows that are used up have all reset.
pub(super) fn reset_time(limits: &Value) -> Option<Timestamp> {
    let windows = [&limits["primary"], &limits["secondary"]].into_iter();
    let full = windows.filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
    let seconds = full.filter_map(|window| window["resetsAt"].as_i64()).max()?;
    Some(Timestamp::from_unix_millis(seconds.checked_mul(1000)?))
}

impl Turn {
    /// How a turn ended. An outage is told by codes alone, since the model writes text.
    pub fn outcome(self, text: String, resets_at: Option<Timestamp>) -> Outcome {
        let failure = match self.status.as_str() {
            "completed" => return Outcome::Finished(text),
            "interrupted" => return Outcome::Interrupted,
            _ => self.error.unwrap_or_default(),
        };
        Outcome::Unavailable(match failure.code() {
            ("usageLimitExceeded" | "rateLimitExceeded", _) | (_, Some(429)) => {
                Outage::RateLimited { resets_at }
            }
            ("unauthorized", _) | (_, Some(401..=403)) => Outage::LoggedOut,
            (code, _) if code.ends_with("SpendLimitExceeded") => Outage::LoggedOut,
            ("serverOverloaded" | "internalServerError", _) | (_, Some(500..)) => Outage::Down,
            (code, None) if code.ends_with("ConnectionFailed") => Outage::Down,
            _ => return Outcome::Failed(failure.into_error("codex failed")),
        })
    }
}

impl Failure {
    /// The name of the cause, and the HTTP status that came with it.
    fn code(&self) -> (&str, Option<u64>) {
        match self.codex_error_info.as_object().and_then(|object| object.iter().next()) {
            Some((name, details)) => (name, details["httpStatusCode"].as_u64()),
            None => (self.codex_error_info.as_str().unwrap_or_default(), None),
        }
    }

    pub fn into_error(self, what: &str) -> Error {
        let hint = match self.code() {
            ("modelNotFound", _) | (_, Some(404)) => "choose another model",
            ("contextWindowExceeded", _) => "start a new run with less text",
            _ => "send a message to try again",
        };
        Error::new(ErrorKind::Agent, format!("{what}: {}", one_line(&self.message))).with_hint(hint)
    }
}
