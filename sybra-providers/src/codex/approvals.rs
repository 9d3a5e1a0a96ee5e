//! Codex's tool calls and the requests that it makes about them.

use std::collections::HashMap;

use serde_json::{Value, json};
use sybra_core::{Action, Decision, EventKind, Inquiry, Question, ToolCall};

use super::rpc::{Purpose, Rpc, reply};
use super::wire::{Item, Params, command_call};
use crate::stream::{Effect, Effects, NO_ANSWER, reason};

#[derive(Default)]
pub(super) struct Approvals {
    /// Patches that have begun, since a request about one does not say what it changes.
    patches: HashMap<String, ToolCall>,
    /// Why calls were declined, until they are reported as ended.
    reasons: HashMap<String, String>,
    open: HashMap<String, Open>,
}

/// A request of the server's that waits for a decision.
struct Open {
    id: Value,
    thread: String,
    about: About,
}

enum About {
    Call { item: String },
    Questions { ids: Vec<String> },
}

impl Approvals {
    pub fn started(&mut self, call: ToolCall, out: &mut Effects) {
        if matches!(call.action, Action::Edit { .. }) {
            self.patches.insert(call.id.clone(), call.clone());
        }
        out.push(Effect::Emit(EventKind::ToolUse { call }));
    }

    pub fn ended(&mut self, item: Item, out: &mut Effects) {
        let (id, is_error) = (item.id.clone(), item.has_failed());
        self.patches.remove(&id);
        let output = self.reasons.remove(&id).unwrap_or_else(|| item.into_output());
        out.push(Effect::Emit(EventKind::ToolResult { id, output, is_error }));
    }

    /// Takes a request of the server's, and gives its key and what to ask, if it is understood.
    pub fn request(&mut self, id: &Value, method: &str, params: Params) -> Option<Effect> {
        let (key, item) = (id.to_string(), params.item_id);
        let call = match (method, params.kind.as_deref()) {
            ("item/commandExecution/requestApproval", None | Some("command")) => {
                Some(command_call(item.clone(), &params.command?, params.cwd?))
            }
            ("item/fileChange/requestApproval", _) => Some(self.patches.remove(&item)?),
            ("item/tool/requestUserInput", _) => None,
            _ => return None,
        };
        let (about, effect) = match call {
            Some(call) => (About::Call { item }, Effect::Ask { key: key.clone(), call }),
            None => {
                let ids = params.questions.iter().map(|asked| text(&asked["id"])).collect();
                let inquiry = Inquiry::Questions(questions(&params.questions));
                (About::Questions { ids }, Effect::Inquire { key: key.clone(), inquiry })
            }
        };
        self.open.insert(key, Open { id: id.clone(), thread: params.thread_id?, about });
        Some(effect)
    }

    /// Forgets a request that the server no longer waits on.
    pub fn resolved(&mut self, id: &Value) -> Option<Effect> {
        self.open.remove_entry(&id.to_string()).map(|(key, _)| Effect::Withdraw { key })
    }

    pub fn decided(&mut self, key: &str, decision: Decision, rpc: &mut Rpc) -> Option<Effect> {
        let Open { id, thread, about } = self.open.remove(key)?;
        Some(match (about, decision) {
            (About::Call { .. }, Decision::Allow) => reply(&id, json!({ "decision": "accept" })),
            // A decline cannot carry a reason, so that goes ahead of it as a message.
            (About::Call { item }, decision) => {
                let reason = reason(decision);
                let note = format!("The user rejected a tool call, with this reason: {reason}");
                self.reasons.insert(item, reason);
                rpc.inject(Purpose::Explain(id), &thread, "developer", &note)
            }
            (About::Questions { ids }, decision) => {
                let answers = answers(decision, ids.len());
                let answers = answers.into_iter().map(|answer| json!({ "answers": [answer] }));
                reply(&id, json!({ "answers": ids.into_iter().zip(answers).collect::<Value>() }))
            }
        })
    }
}

/// Questions in either of the forms that Codex has for them.
pub(super) fn questions(asked: &[Value]) -> Vec<Question> {
    let question = |asked: &Value| {
        let options = asked["options"].as_array().into_iter().flatten();
        let options = options.map(|option| text(option.get("label").unwrap_or(option)));
        Question::new(text(asked.get("question").unwrap_or(&asked["title"])), options.collect())
    };
    asked.iter().map(question).collect()
}

/// What the model is told for each of `count` questions.
pub(super) fn answers(decision: Decision, count: usize) -> Vec<String> {
    match decision {
        Decision::Reply { answers } => answers,
        Decision::Allow => vec![NO_ANSWER.into(); count],
        decision => vec![reason(decision); count],
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
