//! Puts a plan to the person as a question, since nothing but a key can close Codex's own offer to
//! implement one, and the inbox may answer first.

use serde_json::{Value, json};
use sybra_core::Decision;

use crate::codex::dialogue::PLAN;

const YES: &str = "Yes";

/// Makes a plan look like any other message, so that the interface makes no offer of its own.
pub(super) fn as_message(mut notification: Value) -> Option<Value> {
    if let Some(kind) = notification.pointer_mut("/params/item/type").filter(|it| **it == "plan") {
        *kind = "agentMessage".into();
    }
    (notification["method"] != "item/plan/delta").then_some(notification)
}

/// The request that asks about the plan of the turn that has `ended`.
pub(super) fn question(ended: &Value) -> Value {
    let options = [
        json!({ "label": YES, "description": "Approve it and start" }),
        json!({ "label": "No", "description": "Go on planning" }),
    ];
    let question = json!({ "id": PLAN, "header": "Plan", "question": "Implement this plan?", "options": options });
    let params = json!({
        "threadId": ended["threadId"],
        "turnId": ended["turn"]["id"],
        "itemId": PLAN,
        "isBlocking": true,
        "questions": [question],
    });
    json!({ "id": PLAN, "method": "item/tool/requestUserInput", "params": params })
}

/// The notification that closes the question.
pub(super) fn resolved(ended: &Value) -> Value {
    let params = json!({ "threadId": ended["threadId"], "requestId": PLAN });
    json!({ "method": "serverRequest/resolved", "params": params })
}

/// A yes with a note attached is not yet an approval of the plan as it stands.
pub(super) fn decision(answer: String) -> Decision {
    if answer == YES { Decision::Allow } else { Decision::deny(answer) }
}
