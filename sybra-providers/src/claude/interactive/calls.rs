//! Holds each tool call at the points that it passes on its way to running.
//!
//! A call waits at the first until it is decided or left to a person. Only then can it come to
//! Claude Code's dialog, which the person or a decision from elsewhere closes. It waits again just
//! before it runs, so whatever happened in between, it runs only if the decision was to allow it.

use serde_json::{Value, json};
use sybra_core::Decision;

use super::{Reply, text};
use crate::claude::tools::EXIT_PLAN;
use crate::stream::{Dialog, one_line};

/// The most calls that can be under way. The hook of a further one fails, which blocks it.
const CALL_LIMIT: usize = 1024;

const UNASKED: &str = "This call has not been approved.";

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

struct Call {
    id: String,
    tool: String,
    /// The input as the dialog has it, which is all that tells one dialog from another.
    input: Value,
    /// The response to `can_use_tool`.
    verdict: Option<Value>,
    dialog: Option<Dialog>,
    waiting: Option<(Point, Reply)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Point {
    Start,
    Dialog,
    Run,
}

impl Calls {
    /// Takes a new call, and says whether it is to be asked about.
    pub fn begun(&mut self, id: &str, tool: &str, reply: Reply) -> bool {
        let is_new = self.0.len() < CALL_LIMIT && self.find(id).is_none();
        self.0.extend(is_new.then(|| Call {
            id: id.into(),
            tool: tool.into(),
            input: Value::Null,
            verdict: None,
            dialog: None,
            waiting: Some((Point::Start, reply)),
        }));
        is_new
    }

    /// Lets a call go on to its dialog.
    pub fn show(&mut self, id: &str, dialog: Dialog) {
        if let Some(call) = self.find(id).filter(|call| call.verdict.is_none()) {
            call.dialog = Some(dialog);
            call.pass();
        }
    }

    /// Says whether a call is allowed already, and so needs no dialog.
    pub fn checking(&mut self, id: &str, input: &Value, reply: Reply) {
        let is_allowed = self.find(id).is_some_and(|call| {
            call.input.clone_from(input);
            call.verdict.as_ref().is_some_and(|verdict| refusal(verdict).is_none())
        });
        reply.send(json!({ "isAllowed": is_allowed })).ok();
    }

    /// A dialog has opened.
    pub fn prompting(&mut self, tool: &str, input: &Value, reply: Reply) {
        let is_meant = |call: &&mut Call| call.tool == tool && call.input == *input;
        match self.0.iter_mut().filter(is_meant).find(|call| call.waiting.is_none()) {
            Some(call) => call.wait(Point::Dialog, reply),
            None => drop(reply.send(json!({}))),
        }
    }

    /// A call is about to run. If it is still undecided, the person has said yes in its dialog.
    pub fn running(&mut self, id: &str, answers: &Value, reply: Reply) {
        let Some(call) = self.find(id).filter(|it| it.verdict.is_some() || it.dialog.is_some())
        else {
            return drop(reply.send(json!({ "refusal": UNASKED })));
        };
        let questions = call.input["questions"].as_array().filter(|_| answers.is_object());
        let answer = questions.map_or(Decision::Allow, |questions| {
            let answer = |asked: &Value| text(&answers[text(&asked["question"])]).to_owned();
            Decision::Reply { answers: questions.iter().map(answer).collect() }
        });
        call.dialog.take().map(|dialog| dialog.send(answer));
        call.pass();
        call.wait(Point::Run, reply);
        // No other dialog is this call's.
        call.input = Value::Null;
    }

    /// Takes a verdict. Answers from elsewhere cannot go through a hook, so this gives the line that
    /// has the plugin put them in the call's place.
    pub fn decided(&mut self, id: &str, mut verdict: Value) -> Option<Value> {
        let call = self.find(id)?;
        let is_running = matches!(call.waiting, Some((Point::Run, _)));
        call.dialog = None;
        if let (Some(input), false) = (verdict.get("updatedInput"), is_running) {
            let result = json!({ "questions": input["questions"], "answers": input["answers"] });
            return Some(json!({ "type": "answer", "id": id, "result": result }));
        }
        // A plan's dialog takes an approval only together with an input.
        if call.tool == EXIT_PLAN && refusal(&verdict).is_none() {
            verdict["updatedInput"] = json!({});
        }
        call.verdict = Some(verdict);
        call.respond();
        None
    }

    /// A call has its result. If it is still undecided, the person has said no in its dialog.
    pub fn ended(&mut self, id: &str, output: &str) {
        for mut call in self.0.extract_if(.., |call| call.id == id) {
            let said = output.split_once("the user said:").map(|(_, said)| one_line(said));
            let reason = said.unwrap_or_else(|| "rejected in the terminal".into());
            call.dialog.take().map(|dialog| dialog.send(Decision::deny(reason)));
            call.pass();
        }
    }

    /// Takes no more answers from the dialogs that are open.
    pub fn close_dialogs(&mut self) {
        self.0.iter_mut().for_each(|call| call.dialog = None);
    }

    fn find(&mut self, id: &str) -> Option<&mut Call> {
        self.0.iter_mut().find(|call| call.id == id)
    }
}

impl Call {
    fn wait(&mut self, point: Point, reply: Reply) {
        self.waiting = Some((point, reply));
        self.respond();
    }

    /// Lets go of the hook that waits, with no opinion. Just before a run, that refuses it.
    fn pass(&mut self) {
        self.waiting.take().map(|(_, reply)| reply.send(json!({})));
    }

    /// Gives the verdict to the hook that waits, once there are both.
    fn respond(&mut self) {
        let Some(verdict) = &self.verdict else { return };
        let Some((point, reply)) = self.waiting.take() else { return };
        let response = match (point, refusal(verdict)) {
            (Point::Start, None) => json!({}),
            (Point::Start, Some(reason)) => json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
            (Point::Dialog, _) => json!({ "hookSpecificOutput": {
                "hookEventName": "PermissionRequest",
                "decision": verdict,
            }}),
            (Point::Run, reason) => json!({ "isAllowed": reason.is_none(), "refusal": reason }),
        };
        reply.send(response).ok();
    }
}

/// Why a verdict does not let its call run.
fn refusal(verdict: &Value) -> Option<&str> {
    (verdict["behavior"] != "allow").then(|| verdict["message"].as_str().unwrap_or(UNASKED))
}
