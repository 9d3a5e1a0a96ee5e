//! The dialogue with `codex app-server`, which is JSON-RPC with one object on a line.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use sybra_core::backend::{Input, Outcome, RunSpec};
use sybra_core::{Action, Decision, EventKind, Inquiry, Mode, Question, Timestamp};

use super::approvals::{self, Approvals};
use super::rpc::{Purpose, Rpc, reply};
use super::turns::{Saying, Turns};
use super::wire::{self, Failure, Frame, Item, Params};
use super::{NAME, TESTED, instructions, launch};
use crate::stream::{
    Dialogue, Effect, Effects, Line, PLAN_FIRST, TOO_LARGE, command_name, one_line, reason,
};

/// Notifications that repeat what is known or concern only a screen. The server is asked not to send
/// them.
const CHATTER: [&str; 23] = [
    "configWarning",
    "deprecationNotice",
    "item/agentMessage/delta",
    "item/commandExecution/outputDelta",
    "item/commandExecution/terminalInteraction",
    "item/fileChange/outputDelta",
    "item/fileChange/patchUpdated",
    "item/mcpToolCall/progress",
    "item/plan/delta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
    "mcpServer/startupStatus/updated",
    "remoteControl/status/changed",
    "skills/changed",
    "thread/goal/cleared",
    "thread/readState/changed",
    "thread/settings/updated",
    "thread/started",
    "thread/status/changed",
    "thread/tokenUsage/updated",
    "turn/diff/updated",
    "turn/plan/updated",
];

/// The most characters that a turn's input may have.
const INPUT_LIMIT: usize = 1 << 20;

/// The key of the inquiry about a plan.
pub(super) const PLAN: &str = "plan";

/// What the dialogue needs to know of its run.
#[derive(Default)]
pub(super) struct Setup {
    model: Option<String>,
    effort: Option<String>,
    instructions: Option<String>,
    resume: Option<String>,
    skills: PathBuf,
    is_planning: bool,
    /// Whether Codex's own interface opens the thread.
    is_interactive: bool,
}

impl From<&RunSpec> for Setup {
    fn from(spec: &RunSpec) -> Self {
        Self {
            model: spec.model.clone(),
            effort: spec.effort.as_deref().map(str::to_ascii_lowercase),
            instructions: spec.instructions.clone(),
            resume: spec.resume.clone(),
            skills: launch::settings_folder(spec).join(instructions::SKILLS),
            is_planning: spec.plan,
            is_interactive: spec.mode == Mode::Interactive,
        }
    }
}

#[derive(Default)]
pub(super) struct AppServer {
    setup: Setup,
    rpc: Rpc,
    turns: Turns,
    approvals: Approvals,
    version: Option<String>,
    /// The main thread, once it is open.
    thread: Option<String>,
    /// The path of each skill by its name, once they are listed.
    skills: Option<HashMap<String, Value>>,
    /// Questions, or a plan, that the model has put without waiting for the answer.
    inquiries: HashMap<String, Vec<Question>>,
    /// The final message and the plan of the running turn.
    text: String,
    plan: Option<String>,
    resets_at: Option<Timestamp>,
    is_settled: bool,
}

impl AppServer {
    pub fn new(setup: Setup) -> Self {
        Self { setup, ..Self::default() }
    }

    /// Sends what can be sent, and settles if nothing is left.
    pub fn advance(&mut self, out: &mut Effects) {
        let is_quiet = |this: &Self| this.turns.is_quiet() && this.rpc.is_quiet();
        if self.turns.is_interrupting {
            if !is_quiet(self) {
                return;
            }
            (self.turns.is_interrupting, self.turns.outcome) = (false, Some(Outcome::Interrupted));
        }
        while let (Some(thread), Some(_)) = (&self.thread, &self.skills)
            && let Some(saying) = self.turns.waiting.pop_front()
        {
            self.say(&thread.clone(), saying, out);
        }
        let Some(outcome) = self.turns.outcome.as_ref().filter(|_| is_quiet(self)) else { return };
        let awaits_answer = matches!(outcome, Outcome::Finished(_)) && !self.inquiries.is_empty();
        if !self.is_settled && !awaits_answer {
            self.is_settled = true;
            self.inquiries.clear();
            out.push(Effect::Settle(outcome.clone()));
        }
    }

    /// Starts a turn, or joins the one that is running.
    fn say(&mut self, thread: &str, saying: Saying, out: &mut Effects) {
        let (id, mut text) = saying.id_and_text();
        let skill = command_name(text).and_then(|name| self.skills.as_ref()?.get_key_value(name));
        let skill =
            skill.map(|(name, path)| json!({ "type": "skill", "name": name, "path": path }));
        if text.chars().count() > INPUT_LIMIT {
            out.push(self.rpc.inject(Purpose::Tidy, thread, "user", text));
            text = "(My message is the one above.)";
        }
        let input: Value =
            [json!({ "type": "text", "text": text })].into_iter().chain(skill).collect();
        let Setup { model, effort, is_planning, .. } = &self.setup;
        let params = json!({
            "threadId": thread,
            "clientUserMessageId": id,
            "input": input,
            "sandboxPolicy": { "type": "externalSandbox", "networkAccess": "enabled" },
            "collaborationMode": {
                "mode": if *is_planning { "plan" } else { "default" },
                "settings": { "model": model, "reasoning_effort": effort },
            },
        });
        out.push(self.rpc.call(Purpose::Say(id.to_owned()), "turn/start", params));
        self.turns.sent(saying);
    }

    /// The parameters name no folder, since that would mark the repository as trusted. They are given
    /// again on resuming, since the agent can write the saved thread.
    pub fn thread_params(&self) -> Value {
        json!({
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
            "sandbox": "danger-full-access",
            "modelProvider": "sybra",
            "model": self.setup.model,
            "developerInstructions": self.setup.instructions,
        })
    }

    fn open_thread(&mut self, resume: Option<String>) -> Effect {
        let mut params = self.thread_params();
        let Some(thread) = resume else {
            return self.rpc.call(Purpose::Start, "thread/start", params);
        };
        (params["threadId"], params["excludeTurns"]) = (thread.into(), true.into());
        self.rpc.call(Purpose::Resume, "thread/resume", params)
    }

    pub fn opened(&mut self, result: &Value, out: &mut Effects) {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let id = text(&result["thread"]["id"]).unwrap_or_default();
        self.thread = Some(id.clone());
        self.setup.model = text(&result["model"]);
        let (model, version) = (self.setup.model.clone(), self.version.clone());
        out.push(Effect::Emit(EventKind::Init { provider_session_id: id, model, version }));
        out.extend(self.version.as_ref().and_then(|it| Effect::if_untested(NAME, it, TESTED)));
    }

    pub fn initialized(&mut self, result: &Value, out: &mut Effects) {
        let agent = result["userAgent"].as_str().unwrap_or_default();
        self.version = agent.split(['/', ' ']).nth(1).map(str::to_owned);
        out.push(Effect::Send(json!({ "method": "initialized" })));
        let params = json!({ "extraRoots": [self.setup.skills.to_string_lossy()] });
        out.push(self.rpc.call(Purpose::AddSkills, "skills/extraRoots/set", params));
    }

    /// Takes the answer to an inquiry that a person tells the model in a message of their own.
    pub fn told(&mut self, key: &str, decision: Decision) {
        if let Some(questions) = self.inquiries.remove(key) {
            self.answer(key, &questions, decision);
            self.turns.outcome = None;
        }
    }

    fn response(&mut self, purpose: Purpose, result: Result<Value, Failure>, out: &mut Effects) {
        match (purpose, result) {
            (Purpose::Initialize, Ok(result)) => self.initialized(&result, out),
            (Purpose::AddSkills, _) => {
                if !self.setup.is_interactive {
                    out.push(self.open_thread(self.setup.resume.clone()));
                }
                out.push(self.rpc.call(Purpose::ListSkills, "skills/list", json!({})));
            }
            (Purpose::ListSkills, result) => {
                let result = result.unwrap_or_default();
                let listed = result["data"][0]["skills"].as_array().into_iter().flatten();
                let named =
                    listed.filter_map(|it| Some((it["name"].as_str()?.into(), it["path"].clone())));
                self.skills = Some(named.collect());
            }
            (Purpose::Start | Purpose::Resume, Ok(result)) => self.opened(&result, out),
            (Purpose::Resume, Err(_)) => out.extend([Effect::afresh(NAME), self.open_thread(None)]),
            (Purpose::Initialize | Purpose::Start, Err(failure)) => {
                let error = failure.into_error("codex cannot start a conversation");
                out.push(Effect::Fail(error.with_hint("run `sybra doctor` to check the agent")));
            }
            (Purpose::Say(id), Ok(result)) => {
                self.turns.accepted(&id, result["turn"]["id"].as_str().unwrap_or_default());
            }
            (Purpose::Say(id), Err(failure)) => {
                let failure = Outcome::Failed(failure.into_error("codex refused a message"));
                self.turns.refused(&id, self.thread.as_deref().unwrap_or_default(), failure, out);
            }
            (Purpose::Explain(id), _) => out.push(reply(&id, json!({ "decision": "decline" }))),
            (Purpose::Tidy, _) => {}
        }
    }

    /// Takes a decoded line, or returns `None` if it is not understood.
    fn frame(&mut self, frame: Frame<'_>, line: Line<'_>, out: &mut Effects) -> Option<()> {
        let Some(id) = frame.id else { return self.notification(&frame.method, frame.params, out) };
        if frame.method.is_empty() {
            let purpose = self.rpc.answered(&id)?;
            self.response(purpose, frame.error.map_or(Ok(frame.result), Err), out);
            return Some(());
        }
        match self.approvals.request(&id, &frame.method, frame.params)? {
            Effect::Ask { key, .. } if line.is_abridged => {
                self.decided(&key, Decision::deny(TOO_LARGE), out);
            }
            Effect::Ask { key, call }
                if self.setup.is_planning && matches!(call.action, Action::Edit { .. }) =>
            {
                self.decided(&key, Decision::deny(PLAN_FIRST), out);
            }
            asking => out.push(asking),
        }
        Some(())
    }

    fn notification(&mut self, method: &str, params: Params, out: &mut Effects) -> Option<()> {
        let is_main = params.thread_id == self.thread;
        match method {
            "item/started" => {
                if let Some(call) = params.item?.into_call() {
                    self.approvals.started(call, out);
                }
            }
            "item/completed" => return self.item(params.item?, is_main, out),
            "turn/started" => {
                out.extend(std::mem::take(&mut self.is_settled).then_some(Effect::Working));
                self.turns.started(params.thread_id?, params.turn?.id, &mut self.rpc, out);
            }
            "turn/completed" => {
                self.turns.ended(&params.thread_id?, &mut self.rpc, out);
                if let Some(turn) = params.turn.filter(|_| is_main) {
                    self.concluded(turn, out);
                }
            }
            "serverRequest/resolved" => out.extend(self.approvals.resolved(&params.request_id)),
            "account/rateLimits/updated" => self.resets_at = wire::reset_time(&params.rate_limits),
            "error" if params.will_retry => {
                out.push(Effect::notice("a model request failed; trying again"));
            }
            // The end of the turn repeats it.
            "error" => {}
            "warning" => out.push(Effect::notice(one_line(&params.message?))),
            _ => return CHATTER.contains(&method).then_some(()),
        }
        Some(())
    }

    fn item(&mut self, item: Item, is_main: bool, out: &mut Effects) -> Option<()> {
        match item.kind.as_str() {
            "commandExecution" | "fileChange" | "mcpToolCall" => self.approvals.ended(item, out),
            _ if !is_main => {}
            "userMessage" => self.turns.recorded(&item.client_id.unwrap_or_default(), out),
            "agentMessage" => self.message(item, out),
            "plan" => self.plan = Some(item.text),
            "reasoning" if !item.summary.is_empty() => {
                out.push(Effect::Emit(EventKind::Thinking { text: item.summary.join("\n\n") }));
            }
            "contextCompaction" => out.push(Effect::notice("the conversation was compacted")),
            "reasoning" | "sleep" | "subAgentActivity" | "collabAgentToolCall" => {}
            _ => return None,
        }
        Some(())
    }

    fn message(&mut self, item: Item, out: &mut Effects) {
        let questions = approvals::questions(&item.questions.unwrap_or_default());
        if !questions.is_empty() {
            self.inquiries.insert(item.id.clone(), questions.clone());
            out.push(Effect::Inquire { key: item.id, inquiry: Inquiry::Questions(questions) });
        } else if !item.text.is_empty() {
            if item.delivery.is_none() {
                self.text.clone_from(&item.text);
            }
            out.push(Effect::Emit(EventKind::Assistant { text: item.text }));
        }
    }

    fn concluded(&mut self, turn: wire::Turn, out: &mut Effects) {
        let id = turn.id.clone();
        let outcome = turn.outcome(std::mem::take(&mut self.text), self.resets_at);
        if let (Some(plan), Outcome::Finished(_)) = (self.plan.take(), &outcome) {
            self.inquiries.insert(PLAN.into(), Vec::new());
            out.push(Effect::Inquire { key: PLAN.into(), inquiry: Inquiry::Plan(plan) });
        }
        self.turns.concluded(id, outcome);
    }

    /// What to tell the model of the answer to an inquiry that it did not wait for.
    fn answer(&mut self, key: &str, questions: &[Question], decision: Decision) -> String {
        if key != PLAN {
            let answers = approvals::answers(decision, questions.len());
            let pairs = questions.iter().zip(answers);
            let pairs = pairs.map(|(question, answer)| format!("> {}\n{answer}", question.text));
            return pairs.collect::<Vec<_>>().join("\n\n");
        }
        if decision != Decision::Allow {
            return format!("The plan is not approved: {}", reason(decision));
        }
        self.setup.is_planning = false;
        "The plan is approved. Implement it.".into()
    }
}

impl Dialogue for AppServer {
    fn open(&mut self, out: &mut Effects) {
        let params = json!({
            "clientInfo": { "name": "sybra", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": { "experimentalApi": true, "optOutNotificationMethods": CHATTER },
        });
        out.push(self.rpc.call(Purpose::Initialize, "initialize", params));
    }

    fn input(&mut self, input: Input, out: &mut Effects) {
        match input {
            Input::Message(message) => {
                // The message supersedes a plan that still waits.
                out.extend(
                    self.inquiries.remove(PLAN).map(|_| Effect::Withdraw { key: PLAN.into() }),
                );
                self.turns.waiting.push_back(Saying::User(message));
                self.is_settled = false;
            }
            _ if self.is_settled => {}
            _ => {
                out.extend(self.inquiries.drain().map(|(key, _)| Effect::Withdraw { key }));
                self.turns.interrupt(&mut self.rpc, out);
            }
        }
        self.advance(out);
    }

    fn line(&mut self, line: Line<'_>, out: &mut Effects) {
        if line.parse(&mut String::new()).and_then(|frame| self.frame(frame, line, out)).is_none() {
            // The server would wait for ever for the answer to a request. An error denies it.
            let raw: Value = line.parse(&mut String::new()).unwrap_or_default();
            if let (Some(id), Some(_)) = (raw.get("id"), raw.get("method")) {
                let error = json!({ "code": -32601, "message": "unsupported" });
                out.push(Effect::Send(json!({ "id": id, "error": error })));
            }
            out.push(Effect::unknown(line));
        }
        self.advance(out);
    }

    fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects) {
        match self.inquiries.remove(key) {
            Some(questions) => {
                let answer = self.answer(key, &questions, decision);
                self.turns.waiting.push_back(Saying::reply(answer));
            }
            None => out.extend(self.approvals.decided(key, decision, &mut self.rpc)),
        }
        self.advance(out);
    }
}
