//! The dialogue with a headless Claude Code.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Value, json};
use sybra_core::backend::{Input, Message, Outcome, RunSpec};
use sybra_core::{Action, Decision, Error, ErrorKind, EventKind};

use super::tools::{self, Places};
use super::wire::{Frame, Request, Trouble};
use super::{NAME, TESTED, launch};
use crate::TOOL_SERVER;
use crate::stream::{
    Dialogue, Effect, Effects, Line, NO_ANSWER, PLAN_FIRST, TOO_LARGE, command_name, reason,
};

pub(super) const ARGUMENTS: [&str; 5] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--permission-prompt-tool=stdio",
];

/// The built-in commands that a message can name. The others change settings or the conversation.
const BUILT_IN: [&str; 6] =
    ["code-review", "compact", "context", "init", "security-review", "simplify"];

/// Types and `system` subtypes that repeat what is known or concern only a screen.
const CHATTER: [&str; 13] = [
    "attachment",
    "background_tasks_changed",
    "keep_alive",
    "session_state_changed",
    "status",
    "stream_event",
    "task_notification",
    "task_progress",
    "task_started",
    "task_updated",
    "thinking_tokens",
    "tool_progress",
    "ui_invalidate",
];

/// What the dialogue needs to know of its run.
#[derive(Default)]
pub(super) struct Setup {
    pub places: Places,
    pub resume: Option<String>,
    pub is_planning: bool,
}

impl From<&RunSpec> for Setup {
    fn from(spec: &RunSpec) -> Self {
        let (workdir, home) = (spec.workdir.clone(), spec.home.clone());
        let places = Places { workdir, home, settings: launch::settings_folder(spec) };
        Self { places, resume: spec.resume.clone(), is_planning: spec.plan }
    }
}

#[derive(Default)]
pub(super) struct Headless {
    setup: Setup,
    conversation: Option<String>,
    /// The commands that a message can name, once Claude Code has listed them.
    commands: Option<HashSet<String>>,
    /// Messages that wait for that list, and those behind them.
    waiting: VecDeque<Message>,
    /// Messages that have been sent and have no result yet.
    sent: Vec<Sent>,
    /// Whether Claude Code reports what becomes of each message.
    tracks_messages: bool,
    asked: HashMap<String, Asked>,
    trouble: Trouble,
    /// How the run will settle, once no message is left.
    outcome: Option<Outcome>,
}

struct Sent {
    message: Message,
    is_started: bool,
    is_delivered: bool,
}

enum Asked {
    Tool,
    Plan,
    Questions { input: Value },
}

impl Headless {
    pub fn new(setup: Setup) -> Self {
        Self { setup, ..Self::default() }
    }

    fn send_waiting(&mut self, out: &mut Effects) {
        while let Some(message) = self.waiting.pop_front() {
            let is_command = match (command_name(&message.text), &self.commands) {
                (Some(_), None) => return self.waiting.push_front(message),
                (Some(name), Some(known)) => known.contains(name),
                (None, _) => false,
            };
            // Without `client_composed`, `/name` is run and `@path` is replaced by the file.
            out.push(Effect::Send(json!({
                "type": "user",
                "uuid": message.id,
                "client_composed": !is_command,
                "message": { "role": "user", "content": message.text },
            })));
            self.sent.push(Sent { message, is_started: false, is_delivered: false });
        }
    }

    fn settle_if_done(&mut self, out: &mut Effects) {
        if self.sent.is_empty() && self.waiting.is_empty() {
            out.extend(self.outcome.take().map(Effect::Settle));
        }
    }

    /// Takes a decoded line, and says whether it was understood.
    fn frame(&mut self, frame: Frame<'_>, line: Line<'_>, out: &mut Effects) -> bool {
        match (&*frame.kind, &*frame.subtype) {
            ("assistant" | "user", _) => self.said(frame, out),
            ("result", _) => self.result(frame, out),
            ("command_lifecycle", _) => self.lifecycle(&frame, out),
            ("control_request", _) => {
                let (Some(key), Some(request)) = (frame.request_id, frame.request) else {
                    return false;
                };
                return self.request(key.into(), *request, line, out);
            }
            ("control_cancel_request", _) => {
                let key = frame.request_id.unwrap_or_default().into_owned();
                self.asked.remove(&key);
                out.push(Effect::Withdraw { key });
            }
            ("control_response", _) => self.response(&frame.response.unwrap_or_default(), out),
            ("rate_limit_event", _) => self.trouble.limit = frame.rate_limit_info,
            ("system", "init") => self.init(frame, out),
            ("system", "api_retry") => {
                let status = frame.error_status.map(|status| format!(" with status {status}"));
                let status = status.unwrap_or_default();
                out.push(Effect::notice(format!("a model request failed{status}; trying again")));
            }
            ("system", "compact_boundary") => {
                out.push(Effect::notice("the conversation was compacted"));
            }
            ("system", name) | (name, _) => return CHATTER.contains(&name),
        }
        true
    }

    /// Claude Code repeats this for every turn.
    fn init(&mut self, frame: Frame<'_>, out: &mut Effects) {
        let id = frame.session_id.into_owned();
        if self.conversation.as_ref() == Some(&id) {
            return;
        }
        self.conversation = Some(id.clone());
        let is_afresh = self.setup.resume.take().is_some_and(|wanted| wanted != id);
        let version = frame.claude_code_version;
        let untested = version.as_ref().and_then(|it| Effect::if_untested(NAME, it, TESTED));
        let init = EventKind::Init { provider_session_id: id, model: frame.model, version };
        out.push(Effect::Emit(init));
        out.extend(untested.into_iter().chain(is_afresh.then(|| Effect::afresh(NAME))));
    }

    fn said(&mut self, frame: Frame<'_>, out: &mut Effects) {
        let is_main_model = frame.kind == "assistant" && frame.parent_tool_use_id.is_none();
        if is_main_model {
            self.deliver_started(out);
            self.trouble.error = frame.error;
        }
        // A failed request comes as a message too, and its result repeats the text.
        let is_spoken = is_main_model && self.trouble.error.is_none();
        for block in frame.message.into_iter().flat_map(|said| said.content.0) {
            let has_text = is_spoken && !block.text.is_empty();
            out.push(Effect::Emit(match &*block.kind {
                "text" if has_text => EventKind::Assistant { text: block.text },
                "thinking" if has_text => EventKind::Thinking { text: block.text },
                "tool_use" => EventKind::ToolUse {
                    call: self.setup.places.call(block.id, block.name, block.input),
                },
                "tool_result" => EventKind::ToolResult {
                    id: block.id,
                    output: block.content.unwrap_or_default().into_text(),
                    is_error: block.is_error == Some(true),
                },
                _ => continue,
            }));
        }
    }

    /// A message is certain to be saved once something has come after it.
    fn deliver_started(&mut self, out: &mut Effects) {
        for sent in self.sent.iter_mut().filter(|sent| sent.is_started && !sent.is_delivered) {
            sent.is_delivered = true;
            out.push(Effect::Delivered(sent.message.clone()));
        }
    }

    fn lifecycle(&mut self, frame: &Frame<'_>, out: &mut Effects) {
        self.tracks_messages = true;
        let is_meant = |sent: &Sent| Some(&sent.message.id) == frame.command_uuid.as_ref();
        let Some(at) = self.sent.iter().position(is_meant) else { return };
        match frame.state.as_deref() {
            Some("started") => self.sent[at].is_started = true,
            Some("cancelled") => {
                self.deliver_started(out);
                self.sent.remove(at);
                self.outcome.get_or_insert(Outcome::Interrupted);
                self.settle_if_done(out);
            }
            _ => {}
        }
    }

    /// One result can answer several messages, and a later message can already be on its way.
    fn result(&mut self, frame: Frame<'_>, out: &mut Effects) {
        if frame.startup_failure_reason.as_deref() == Some("resume_target_not_found") {
            return abandon_conversation(out);
        }
        for sent in &mut self.sent {
            sent.is_started |= match &frame.user_message_uuids {
                Some(answered) => answered.contains(&sent.message.id),
                None => !self.tracks_messages,
            };
        }
        self.deliver_started(out);
        self.sent.retain(|sent| !sent.is_started);
        self.outcome = Some(frame.outcome(std::mem::take(&mut self.trouble)));
        self.settle_if_done(out);
    }

    fn response(&mut self, response: &Value, out: &mut Effects) {
        if response["request_id"] != "initialize" {
            return;
        }
        let listed = response["response"]["commands"].as_array().into_iter().flatten();
        let names = listed.filter(|command| command["builtin"] != true).flat_map(|command| {
            command["aliases"].as_array().into_iter().flatten().chain([&command["name"]])
        });
        self.commands =
            Some(names.filter_map(Value::as_str).chain(BUILT_IN).map(Into::into).collect());
        self.send_waiting(out);
    }

    fn request(
        &mut self,
        key: String,
        request: Request,
        line: Line<'_>,
        out: &mut Effects,
    ) -> bool {
        if request.subtype != "can_use_tool" {
            return false;
        }
        let call = self.setup.places.call(request.tool_use_id, request.tool_name, request.input);
        if call.tool.starts_with(&format!("mcp__{TOOL_SERVER}__")) {
            out.push(permit(&key, json!({ "behavior": "allow" })));
        } else if line.is_abridged {
            out.push(deny(&key, TOO_LARGE));
        } else if self.setup.is_planning && matches!(call.action, Action::Edit { .. }) {
            out.push(deny(&key, PLAN_FIRST));
        } else if let Some(inquiry) = tools::inquiry(&call) {
            let is_plan = call.tool == tools::EXIT_PLAN;
            let asked = if is_plan { Asked::Plan } else { Asked::Questions { input: call.input } };
            self.asked.insert(key.clone(), asked);
            out.push(Effect::Inquire { key, inquiry });
        } else {
            self.asked.insert(key.clone(), Asked::Tool);
            out.push(Effect::Ask { key, call });
        }
        true
    }
}

impl Dialogue for Headless {
    fn open(&mut self, out: &mut Effects) {
        out.push(control("initialize", json!({ "subtype": "initialize" })));
    }

    fn input(&mut self, input: Input, out: &mut Effects) {
        if let Input::Message(message) = input {
            self.waiting.push_back(message);
            return self.send_waiting(out);
        }
        if !self.sent.is_empty() {
            let id = uuid::Uuid::new_v4().to_string();
            out.push(control(&id, json!({ "subtype": "interrupt", "cancel_queued": true })));
        } else if !self.waiting.is_empty() {
            self.outcome = Some(Outcome::Interrupted);
        }
        self.waiting.clear();
        self.settle_if_done(out);
    }

    fn line(&mut self, line: Line<'_>, out: &mut Effects) {
        if line.parse(&mut String::new()).is_some_and(|frame| self.frame(frame, line, out)) {
            return;
        }
        // Claude Code would wait for ever for the answer to a request.
        let raw: Value = line.parse(&mut String::new()).unwrap_or_default();
        if raw["type"] == "control_request" {
            let error = json!({ "subtype": "error", "request_id": raw["request_id"], "error": "unsupported" });
            out.push(Effect::Send(json!({ "type": "control_response", "response": error })));
        }
        out.push(Effect::unknown(line));
    }

    fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects) {
        let Some(asked) = self.asked.remove(key) else { return };
        out.push(match (asked, decision) {
            (Asked::Questions { input }, Decision::Reply { answers }) => {
                let input = tools::answered(input, answers);
                permit(key, json!({ "behavior": "allow", "updatedInput": input }))
            }
            (Asked::Questions { .. }, Decision::Allow) => deny(key, NO_ANSWER),
            (asked, Decision::Allow) => {
                self.setup.is_planning &= !matches!(asked, Asked::Plan);
                permit(key, json!({ "behavior": "allow" }))
            }
            (_, decision) => deny(key, &reason(decision)),
        });
    }
}

/// Names a conversation that does not exist, so that the next process starts afresh.
fn abandon_conversation(out: &mut Effects) {
    let provider_session_id = uuid::Uuid::new_v4().to_string();
    out.push(Effect::Emit(EventKind::Init { provider_session_id, model: None, version: None }));
    let error = Error::new(ErrorKind::Agent, "claude cannot read its saved conversation");
    out.push(Effect::Fail(error.with_hint("resume the session to start a new conversation")));
}

fn control(id: &str, request: Value) -> Effect {
    Effect::Send(json!({ "type": "control_request", "request_id": id, "request": request }))
}

fn permit(key: &str, verdict: Value) -> Effect {
    let response = json!({ "subtype": "success", "request_id": key, "response": verdict });
    Effect::Send(json!({ "type": "control_response", "response": response }))
}

fn deny(key: &str, reason: &str) -> Effect {
    permit(key, json!({ "behavior": "deny", "message": reason }))
}
