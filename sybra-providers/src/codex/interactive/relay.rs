//! Passes messages between the interface and the server, and lets the dialogue take part.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use sybra_core::backend::Input;
use sybra_core::{Decision, EventKind, Inquiry};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Bytes;

use super::{plan, rules};
use crate::codex::NAME;
use crate::codex::dialogue::{AppServer, PLAN};
use crate::stream::{Dialog, Dialogue, Effect, Effects, Line, Native, one_line};

/// A message, by who sent it.
pub(super) enum Heard {
    Server(Bytes),
    Interface(Bytes),
}

pub(super) struct Relay {
    dialogue: AppServer,
    interface: mpsc::UnboundedSender<Value>,
    /// The conversation that the first thread should be.
    resume: Option<String>,
    is_up: bool,
    /// The interface's open requests, with their own ids and their methods, by the ids they were sent
    /// under. Those are strings, and the dialogue's are numbers.
    forwarded: HashMap<String, (Value, String)>,
    /// What waits for a decision, by its key.
    asked: HashMap<String, Asked>,
    /// The ids of the dialogue's messages. Any other was typed.
    said: HashSet<String>,
    /// The mode, model and effort that the person chose last.
    chosen: Option<Value>,
    /// The parameters of the latest `turn/completed`.
    ended: Value,
}

#[derive(Default)]
struct Asked {
    /// The server's request. There is none for a plan or a question that a message answers.
    request: Option<Value>,
    questions: usize,
    dialog: Option<Dialog>,
    /// What the interface answered with. It goes on to the server if the decision agrees.
    answer: Option<(Decision, Value)>,
}

impl Relay {
    pub fn new(
        dialogue: AppServer,
        resume: Option<String>,
        interface: mpsc::UnboundedSender<Value>,
    ) -> Self {
        let (forwarded, asked, said, chosen, ended, is_up) = Default::default();
        Self { dialogue, interface, resume, is_up, forwarded, asked, said, chosen, ended }
    }

    /// Lets the dialogue act on `request` or on something else, and notes what it asks and says.
    fn step(
        &mut self,
        request: Option<&Value>,
        out: &mut Effects,
        act: impl FnOnce(&mut AppServer, &mut Effects),
    ) {
        let mut effects = Effects::new();
        act(&mut self.dialogue, &mut effects);
        for mut effect in effects {
            let asked =
                |questions| Asked { request: request.cloned(), questions, ..Asked::default() };
            match &mut effect {
                Effect::Inquire { key, inquiry: Inquiry::Questions(questions) } => {
                    self.asked.insert(key.clone(), asked(questions.len()));
                }
                Effect::Ask { key, .. } | Effect::Inquire { key, .. } => {
                    self.asked.insert(key.clone(), asked(0));
                }
                Effect::Withdraw { key } => drop(self.close(key)),
                Effect::Settle(_) => self.asked.clear(),
                Effect::Send(message) if message["method"] == "turn/start" => {
                    let params = &mut message["params"];
                    self.said.insert(text(&params["clientUserMessageId"]).into());
                    if let Some(chosen) = &self.chosen {
                        params["collaborationMode"] = chosen.clone();
                    }
                }
                // The interface is told much that the transcript has no use for.
                Effect::Emit(EventKind::Unknown { .. }) if request.is_none() => continue,
                _ => {}
            }
            out.push(effect);
        }
    }

    fn server_said(&mut self, mut message: Value, line: Line<'_>, out: &mut Effects) {
        let (is_call, has_id) = (message.get("method").is_some(), message.get("id").is_some());
        if !is_call && let Some((id, method)) = self.forwarded.remove(text(&message["id"])) {
            if let Some(result) = message.get_mut("result") {
                self.responded(&method, result, out);
            }
            message["id"] = id;
            return self.tell(message);
        }
        let item = &message["params"]["item"];
        if message["method"] == "item/completed"
            && item["type"] == "userMessage"
            && item["clientId"].as_str().is_some_and(|id| !self.said.remove(id))
        {
            out.push(Effect::Emit(EventKind::User { text: words(&item["content"]) }));
        }
        if message["method"] == "turn/completed" {
            self.ended = message["params"].clone();
        }
        let request = (is_call && has_id).then_some(&message);
        self.step(request, out, |dialogue, out| dialogue.line(line, out));
        if !has_id && let Some(message) = plan::as_message(message) {
            self.tell(message);
        }
    }

    /// Takes the result of one of the interface's requests.
    fn responded(&mut self, method: &str, result: &mut Value, out: &mut Effects) {
        let thread = &result["thread"];
        let is_main = thread["ephemeral"] != true && thread["parentThreadId"].is_null();
        match method {
            "initialize" => self.dialogue.initialized(result, out),
            "review/start" => result["reviewThreadId"] = self.ended["threadId"].clone(),
            "model/list" => rules::without_offers(result),
            _ if rules::opens_thread(method) && is_main => {
                self.is_up = true;
                self.dialogue.opened(result, out);
                let is_afresh = self.resume.take().is_some_and(|wanted| thread["id"] != wanted);
                out.extend(is_afresh.then(|| Effect::afresh(NAME)));
                self.step(None, out, AppServer::advance);
            }
            _ => {}
        }
    }

    fn interface_said(&mut self, mut message: Value, out: &mut Effects) {
        let method = text(&message["method"]).to_owned();
        let Some(id) = message.get("id").cloned() else {
            // The dialogue has sent this one.
            return out.extend((method != "initialized").then_some(Effect::Send(message)));
        };
        if method.is_empty() {
            return self.answered(&id, &message["result"]);
        }
        if method == "review/start" {
            let params = rules::review_as_turn(&message["params"]);
            message = json!({ "method": "turn/start", "params": params });
        }
        if let Some(params) = message.get_mut("params") {
            if let Err(reason) = rules::confine(&method, params, self.dialogue.thread_params()) {
                return self
                    .tell(json!({ "id": id, "error": { "code": -32600, "message": reason } }));
            }
            if params["collaborationMode"].is_object() {
                self.chosen = Some(params["collaborationMode"].clone());
            }
        }
        let is_speech = matches!(method.as_str(), "turn/start" | "turn/steer");
        message["id"] = id.to_string().into();
        self.forwarded.insert(id.to_string(), (id, method));
        let is_open = |asked: &&mut Asked| asked.request.is_none() && asked.dialog.is_some();
        match self.asked.values_mut().find(is_open).filter(|_| is_speech) {
            Some(asked) => asked.answer(meaning(&message["params"], asked.questions), message),
            None => out.push(Effect::Send(message)),
        }
    }

    /// Takes the interface's response to a request of the server's. Any yes is for this once.
    fn answered(&mut self, id: &Value, result: &Value) {
        if id == PLAN {
            let dialog = self.asked.get_mut(PLAN).and_then(|asked| asked.dialog.take());
            return drop(dialog.map(|dialog| dialog.send(plan::decision(answer_to(PLAN, result)))));
        }
        let Some(asked) = self.asked.get_mut(&id.to_string()) else { return };
        let Some(request) = &asked.request else { return };
        let (decision, result) =
            match (request["params"]["questions"].as_array(), &result["decision"]) {
                (Some(questions), _) => {
                    let answer = |question: &Value| answer_to(text(&question["id"]), result);
                    (
                        Decision::Reply { answers: questions.iter().map(answer).collect() },
                        result.clone(),
                    )
                }
                (None, given) if text(given).starts_with("accept") => {
                    (Decision::Allow, json!({ "decision": "accept" }))
                }
                (None, _) => {
                    (Decision::deny("rejected in the terminal"), json!({ "decision": "cancel" }))
                }
            };
        asked.answer(decision, json!({ "id": id, "result": result }));
    }

    /// Forgets what was asked. The server closes the dialogs of its own requests.
    fn close(&mut self, key: &str) -> Option<Asked> {
        if key == PLAN {
            self.tell(plan::resolved(&self.ended));
        }
        self.asked.remove(key)
    }

    fn tell(&self, message: Value) {
        self.interface.send(message).ok();
    }
}

impl Asked {
    fn answer(&mut self, decision: Decision, message: Value) {
        if let Some(dialog) = self.dialog.take() {
            dialog.send(decision.clone()).ok();
            self.answer = Some((decision, message));
        }
    }
}

impl Native for Relay {
    type Heard = Heard;

    fn is_up(&self) -> bool {
        self.is_up
    }

    fn input(&mut self, input: Input, out: &mut Effects) {
        self.step(None, out, |dialogue, out| dialogue.input(input, out));
    }

    fn heard(&mut self, heard: Heard, out: &mut Effects) {
        let (Heard::Server(bytes) | Heard::Interface(bytes)) = &heard;
        let line = Line { bytes, is_abridged: false };
        match (line.parse(&mut String::new()).filter(Value::is_object), &heard) {
            (Some(message), Heard::Server(_)) => self.server_said(message, line, out),
            (Some(message), Heard::Interface(_)) => self.interface_said(message, out),
            (None, _) => out.push(Effect::unknown(line)),
        }
    }

    fn show(&mut self, key: String, dialog: Dialog) {
        let Some(asked) = self.asked.get_mut(&key) else { return };
        asked.dialog = Some(dialog);
        if let Some(mut request) = asked.request.clone() {
            // "Don't ask again" would be a rule that the policy never sees.
            if let Some(offered) = request.pointer_mut("/params/availableDecisions") {
                *offered = json!(["accept", "cancel"]);
            }
            self.tell(request);
        } else if key == PLAN {
            self.tell(plan::question(&self.ended));
        }
    }

    fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects) {
        if let (PLAN, Decision::Allow, Some(chosen)) = (key, &decision, &mut self.chosen) {
            chosen["mode"] = "default".into();
        }
        match self.close(key) {
            Some(Asked { request, answer: Some((given, message)), .. })
                if request.is_none() || given == decision =>
            {
                self.dialogue.told(key, decision);
                out.push(Effect::Send(message));
            }
            _ => self.step(None, out, |dialogue, out| dialogue.decided(key, decision, out)),
        }
    }
}

/// What a typed message says to open questions, or if there are none, to a plan.
fn meaning(params: &Value, questions: usize) -> Decision {
    let words = words(&params["input"]);
    match questions {
        0 if params["collaborationMode"]["mode"] == "default" => Decision::Allow,
        0 => Decision::deny(one_line(&words)),
        _ => Decision::Reply { answers: vec![words; questions] },
    }
}

/// What the interface's `result` says to one question: the choice, and any note.
fn answer_to(question: &str, result: &Value) -> String {
    let parts = result["answers"][question]["answers"].as_array().into_iter().flatten();
    parts.map(text).collect::<Vec<_>>().join("\n")
}

/// The text in a message's content.
fn words(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
