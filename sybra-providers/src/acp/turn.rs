//! One prompt, from when it is sent until the agent answers it: its text, calls and requests.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    ContentChunk, MessageId, PermissionOption, PermissionOptionKind as Choice, RequestId,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionUpdate, ToolCallId, ToolCallStatus, ToolCallUpdateFields,
};
use sybra_core::backend::Message;
use sybra_core::{Action, Decision, EventKind};

use super::calls::{Call, text_of};
use super::opening::Setup;
use super::rpc::reply;
use crate::stream::{Effect, Effects, TOO_LARGE, reason};

/// How long a request that says too little waits for an update that says more. An agent can send the
/// two in either order.
const DETAILS_WAIT: Duration = Duration::from_secs(2);

/// A longer text is reported in parts.
const TEXT_LIMIT: usize = 8 << 20;

const NOT_ONCE: &str = "This call cannot be approved, since it offers no approval for just once.";

#[derive(Default)]
pub(super) struct Turn {
    tree: PathBuf,
    has_host_tools: bool,
    /// The notice for a call that runs unasked, until it is given.
    warning: Option<String>,
    /// The message, until the agent shows that it has it.
    undelivered: Option<Message>,
    pub is_cancelled: bool,
    /// The text so far, whether it is reasoning, and the message that it is part of.
    draft: (String, (bool, Option<MessageId>)),
    pub last_text: String,
    /// What was rejected and why, which the protocol has no way to say within the turn.
    pub rejections: Vec<String>,
    calls: HashMap<ToolCallId, Progress>,
    requests: HashMap<String, Request>,
}

struct Progress {
    call: Call,
    is_abridged: bool,
    is_reported: bool,
    was_asked: bool,
    rejection: Option<String>,
}

struct Request {
    id: RequestId,
    call: ToolCallId,
    fields: ToolCallUpdateFields,
    options: Vec<PermissionOption>,
    /// What is being decided, or `None` while details are awaited.
    summary: Option<String>,
}

impl Turn {
    pub fn new(setup: &Setup, message: Option<Message>) -> Self {
        let Setup { agent, asks, workdir, tools_url, .. } = setup;
        Self {
            tree: workdir.clone(),
            has_host_tools: tools_url.is_some(),
            warning: asks.then(|| format!("{agent} is declared to ask first, but did not for")),
            undelivered: message,
            ..Self::default()
        }
    }

    pub fn update(&mut self, update: SessionUpdate, is_abridged: bool, out: &mut Effects) {
        let (id, status) = match update {
            SessionUpdate::AgentMessageChunk(chunk) => return self.write(chunk, false, out),
            SessionUpdate::AgentThoughtChunk(chunk) => return self.write(chunk, true, out),
            SessionUpdate::ToolCall(told) => {
                let (id, status) = (told.tool_call_id.clone(), told.status);
                self.progress(&id).call = Call::announced(told);
                (id, Some(status))
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let (id, status) = (update.tool_call_id, update.fields.status);
                self.progress(&id).call.update(update.fields);
                (id, status)
            }
            _ => return,
        };
        self.flush(out);
        self.progress(&id).is_abridged |= is_abridged;
        match status {
            Some(ToolCallStatus::Completed) => self.ended(&id, false, out),
            Some(ToolCallStatus::Failed) => self.ended(&id, true, out),
            _ => {
                let waiting =
                    self.requests.iter().filter(|(_, it)| it.call == id && it.summary.is_none());
                let waiting: Vec<_> = waiting.map(|(key, _)| key.clone()).collect();
                for key in waiting {
                    self.ask(&key, false, out);
                }
            }
        }
    }

    pub fn request(
        &mut self,
        id: RequestId,
        request: RequestPermissionRequest,
        is_abridged: bool,
        out: &mut Effects,
    ) {
        self.flush(out);
        let RequestPermissionRequest { tool_call, options, .. } = request;
        let (key, call, fields) = (format!("{id:?}"), tool_call.tool_call_id, tool_call.fields);
        let progress = self.progress(&call);
        (progress.was_asked, progress.is_abridged) = (true, progress.is_abridged || is_abridged);
        self.requests.insert(key.clone(), Request { id, call, fields, options, summary: None });
        if self.ask(&key, false, out).is_none() {
            out.push(Effect::Wake { key, after: DETAILS_WAIT });
        }
    }

    /// Takes the end of the wait for details.
    pub fn woken(&mut self, key: &str, out: &mut Effects) {
        self.ask(key, true, out);
    }

    pub fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects) {
        let Some(Request { id, call, options, summary, .. }) = self.requests.remove(key) else {
            return;
        };
        // An answer for always would end the asking, so it is never given.
        let option =
            |kind| options.iter().find(|it| it.kind == kind).map(|it| it.option_id.clone());
        let chosen = match (decision, option(Choice::AllowOnce)) {
            (Decision::Allow, Some(once)) => Some(once),
            (decision, _) => {
                let why =
                    if decision == Decision::Allow { NOT_ONCE.into() } else { reason(decision) };
                let what = summary.unwrap_or_default();
                self.rejections.push(format!("A tool call ({what:.200}) was rejected: {why}"));
                self.progress(&call).rejection = Some(why);
                option(Choice::RejectOnce)
            }
        };
        out.push(chosen.map_or(cancelled(&id), |option| {
            let outcome =
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option));
            reply(&id, RequestPermissionResponse::new(outcome))
        }));
    }

    /// Answers every open request as cancelled.
    pub fn withdraw(&mut self, out: &mut Effects) {
        for (key, request) in self.requests.drain() {
            out.extend([Effect::Withdraw { key }, cancelled(&request.id)]);
        }
    }

    /// Reports the text so far, and that the agent has the message.
    pub fn flush(&mut self, out: &mut Effects) {
        out.extend(self.undelivered.take().map(Effect::Delivered));
        let (text, (is_thought, _)) = std::mem::take(&mut self.draft);
        if is_thought {
            out.push(Effect::Emit(EventKind::Thinking { text }));
        } else if !text.trim().is_empty() {
            self.last_text.clone_from(&text);
            out.push(Effect::Emit(EventKind::Assistant { text }));
        }
    }

    fn write(&mut self, chunk: ContentChunk, is_thought: bool, out: &mut Effects) {
        let part_of = (is_thought, chunk.message_id);
        if self.draft.1 != part_of || self.draft.0.len() > TEXT_LIMIT || self.undelivered.is_some()
        {
            self.flush(out);
        }
        self.draft.0.push_str(text_of(&chunk.content).unwrap_or_default());
        self.draft.1 = part_of;
    }

    /// Has a request decided, unless it says too little and may yet say more.
    fn ask(&mut self, key: &str, is_due: bool, out: &mut Effects) -> Option<()> {
        let request = self.requests.get_mut(key)?;
        let progress = self.calls.get_mut(&request.call)?;
        let told = progress.call.with(request.fields.clone());
        // What it was announced as counts too, since one call can make requests of several kinds.
        if self.has_host_tools && told.is_host_tool() && progress.call.is_host_tool() {
            self.decided(key, Decision::Allow, out);
            return Some(());
        }
        let call = told.understood(&self.tree);
        if call.action == Action::Unknown && !is_due {
            return None;
        }
        request.summary = Some(call.summary());
        if !std::mem::replace(&mut progress.is_reported, true) {
            out.push(Effect::Emit(EventKind::ToolUse { call: call.clone() }));
        }
        match progress.is_abridged {
            true => self.decided(key, Decision::deny(TOO_LARGE), out),
            false => out.push(Effect::Ask { key: key.into(), call }),
        }
        Some(())
    }

    fn ended(&mut self, id: &ToolCallId, is_error: bool, out: &mut Effects) {
        for (key, request) in self.requests.extract_if(|_, request| request.call == *id) {
            out.extend([Effect::Withdraw { key }, cancelled(&request.id)]);
        }
        let Some(progress) = self.calls.remove(id) else { return };
        let call = progress.call.understood(&self.tree);
        let acts = matches!(call.action, Action::Exec { .. } | Action::Edit { .. });
        let warning = self.warning.take_if(|_| acts && !is_error && !progress.was_asked);
        let warning =
            warning.map(|start| Effect::notice(format!("{start} {:.200}", call.summary())));
        out.extend((!progress.is_reported).then_some(Effect::Emit(EventKind::ToolUse { call })));
        let output = progress.rejection.unwrap_or_else(|| progress.call.output());
        out.push(Effect::Emit(EventKind::ToolResult { id: id.to_string(), output, is_error }));
        out.extend(warning);
    }

    fn progress(&mut self, id: &ToolCallId) -> &mut Progress {
        self.calls.entry(id.clone()).or_insert_with(|| Progress {
            call: Call::unannounced(id.clone()),
            is_abridged: false,
            is_reported: false,
            was_asked: false,
            rejection: None,
        })
    }
}

pub(super) fn cancelled(id: &RequestId) -> Effect {
    reply(id, RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled))
}
