//! Requests to Codex's server, each remembered by what it was for.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::stream::Effect;

/// Why a request was made, which says what to do with its response.
#[derive(Debug)]
pub(super) enum Purpose {
    Initialize,
    AddSkills,
    Start,
    Resume,
    ListSkills,
    /// To hand over the message with this id.
    Say(String),
    /// To give the reason for declining this request of the server's.
    Explain(Value),
    /// Nothing depends on the response, except that the run is not at rest before it.
    Tidy,
}

#[derive(Default)]
pub(super) struct Rpc {
    last_id: u64,
    open: HashMap<u64, Purpose>,
}

impl Rpc {
    pub fn call(&mut self, purpose: Purpose, method: &str, params: Value) -> Effect {
        self.last_id += 1;
        self.open.insert(self.last_id, purpose);
        Effect::Send(json!({ "id": self.last_id, "method": method, "params": params }))
    }

    /// Adds a message to what a thread's model reads next.
    pub fn inject(&mut self, purpose: Purpose, thread: &str, role: &str, text: &str) -> Effect {
        let content = [json!({ "type": "input_text", "text": text })];
        let items = [json!({ "type": "message", "role": role, "content": content })];
        self.call(purpose, "thread/inject_items", json!({ "threadId": thread, "items": items }))
    }

    pub fn answered(&mut self, id: &Value) -> Option<Purpose> {
        self.open.remove(&id.as_u64()?)
    }

    pub fn is_quiet(&self) -> bool {
        self.open.is_empty()
    }
}

/// The answer to a request of the server's.
pub(super) fn reply(id: &Value, result: Value) -> Effect {
    Effect::Send(json!({ "id": id, "result": result }))
}
