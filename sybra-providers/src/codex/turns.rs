//! Follows messages and turns, to know when Codex has nothing left to do.

use std::collections::{HashMap, VecDeque};

use serde_json::json;
use sybra_core::backend::{Message, Outcome};

use super::rpc::{Purpose, Rpc};
use crate::stream::{Effect, Effects};

/// Something to say to the model.
pub(super) enum Saying {
    User(Message),
    /// An answer or a verdict on a plan, which Codex takes as a message.
    Reply {
        id: String,
        text: String,
    },
}

impl Saying {
    pub fn reply(text: String) -> Self {
        Self::Reply { id: uuid::Uuid::new_v4().to_string(), text }
    }

    pub fn id_and_text(&self) -> (&str, &str) {
        match self {
            Self::User(message) => (&message.id, &message.text),
            Self::Reply { id, text } => (id, text),
        }
    }

    fn delivered(self, out: &mut Effects) {
        if let Self::User(message) = self {
            out.push(Effect::Delivered(message));
        }
    }
}

#[derive(Default)]
pub(super) struct Turns {
    /// What has yet to be sent.
    pub waiting: VecDeque<Saying>,
    /// What has been sent and is not in the conversation yet, with the turn that took it.
    sent: HashMap<String, (Saying, Option<String>)>,
    /// What the running turn could not take.
    deferred: Vec<Saying>,
    /// The running turn of each thread, subagents' included.
    running: HashMap<String, String>,
    /// The latest turn that ended early. Messages that it had taken went with it.
    abandoned: Option<String>,
    pub is_interrupting: bool,
    /// How the run will settle, once it is at rest.
    pub outcome: Option<Outcome>,
}

impl Turns {
    pub fn sent(&mut self, saying: Saying) {
        self.sent.insert(saying.id_and_text().0.to_owned(), (saying, None));
    }

    pub fn accepted(&mut self, id: &str, turn: &str) {
        if let Some((_, taken_by)) = self.sent.get_mut(id) {
            *taken_by = Some(turn.to_owned());
        }
        self.drop_abandoned();
    }

    /// A message that an idle thread refuses would be refused again, so it counts as delivered.
    pub fn refused(&mut self, id: &str, thread: &str, failure: Outcome, out: &mut Effects) {
        let Some((saying, _)) = self.sent.remove(id) else { return };
        if self.running.contains_key(thread) {
            return self.deferred.push(saying);
        }
        saying.delivered(out);
        self.outcome = Some(failure);
    }

    pub fn recorded(&mut self, id: &str, out: &mut Effects) {
        if let Some((saying, _)) = self.sent.remove(id) {
            saying.delivered(out);
        }
    }

    pub fn started(&mut self, thread: String, turn: String, rpc: &mut Rpc, out: &mut Effects) {
        if self.is_interrupting {
            out.push(interrupt(&thread, &turn, rpc));
        }
        self.running.insert(thread, turn);
    }

    pub fn ended(&mut self, thread: &str, rpc: &mut Rpc, out: &mut Effects) {
        self.running.remove(thread);
        self.waiting.extend(self.deferred.drain(..));
        if self.is_interrupting {
            // An interrupt leaves the turn's commands running.
            let params = json!({ "threadId": thread });
            out.push(rpc.call(Purpose::Tidy, "thread/backgroundTerminals/clean", params));
        }
    }

    /// Takes the outcome of a turn of the main thread.
    pub fn concluded(&mut self, turn: String, outcome: Outcome) {
        if !matches!(outcome, Outcome::Finished(_)) {
            self.abandoned = Some(turn);
            self.drop_abandoned();
        }
        self.outcome = Some(outcome);
    }

    pub fn interrupt(&mut self, rpc: &mut Rpc, out: &mut Effects) {
        self.is_interrupting = true;
        self.waiting.clear();
        self.deferred.clear();
        out.extend(self.running.iter().map(|(thread, turn)| interrupt(thread, turn, rpc)));
    }

    pub fn is_quiet(&self) -> bool {
        self.sent.is_empty() && self.running.is_empty()
    }

    fn drop_abandoned(&mut self) {
        self.sent.retain(|_, (_, turn)| turn.is_none() || *turn != self.abandoned);
    }
}

fn interrupt(thread: &str, turn: &str, rpc: &mut Rpc) -> Effect {
    rpc.call(Purpose::Tidy, "turn/interrupt", json!({ "threadId": thread, "turnId": turn }))
}
