//! What a new process of an agent is told first.

use std::collections::VecDeque;

use super::Owner;
use crate::backend::Message;
use crate::model::{EventKind, Result};

const CARRY_ON: &str = "You were interrupted. Continue where you left off.";

/// How many of the latest steps a summary of progress holds, and how many characters of each.
const SUMMARY_STEPS: usize = 40;
const STEP_LENGTH: usize = 500;

impl Owner {
    /// The messages that the agent has not had, or if there are none, a word to carry on. An agent
    /// that does not know the conversation is first given the task and the progress so far.
    pub(super) async fn opening(&mut self) -> Result<Vec<Message>> {
        let stored = self.engine.store.messages(&self.id, self.run.number).await?;
        let (mut delivered, mut waiting) = (Vec::new(), Vec::new());
        for (message, was_delivered) in stored {
            let unredacted = self.unsent.iter().position(|unsent| unsent.id == message.id);
            let message = unredacted.map_or(message, |index| self.unsent.swap_remove(index));
            if was_delivered { &mut delivered } else { &mut waiting }.push(message);
        }
        if self.run.provider_session_id.is_none() && !delivered.is_empty() {
            waiting.insert(0, Message::new(handover(&delivered, &self.progress().await?)));
        } else if waiting.is_empty() {
            self.emit(EventKind::User { text: CARRY_ON.into() });
            waiting.push(Message::new(CARRY_ON));
        }
        Ok(waiting)
    }

    /// The latest things that the agent said and did in this run, a line each.
    async fn progress(&mut self) -> Result<String> {
        self.engine.store.append(&self.id, std::mem::take(&mut self.lines)).await?;
        let mut journal = self.engine.store.journal(&self.id, self.run.first_seq);
        let mut steps = VecDeque::new();
        loop {
            let events = journal.read().await?;
            if events.is_empty() {
                return Ok(Vec::from(steps).join("\n"));
            }
            steps.extend(events.into_iter().filter_map(|event| step(event.kind)));
            steps.drain(..steps.len().saturating_sub(SUMMARY_STEPS));
        }
    }
}

fn step(event: EventKind) -> Option<String> {
    let (verb, text) = match event {
        EventKind::Assistant { text } => ("said", text),
        EventKind::ToolUse { call } => ("called", call.summary()),
        EventKind::ToolResult { output, is_error: true, .. } => ("got the error", output),
        _ => return None,
    };
    Some(format!("- It {verb}: {:.STEP_LENGTH$}", text.replace('\n', " ")))
}

fn handover(task: &[Message], progress: &str) -> String {
    let task: Vec<_> = task.iter().map(|message| &*message.text).collect();
    let progress = if progress.is_empty() { "It had not started." } else { progress };
    format!(
        "You are taking over a task from another agent, in the same folder. Its changes are still \
         there, so look at them before you go on.\n\n# The task\n\n{}\n\n# What that agent did \
         last\n\n{progress}",
        task.join("\n\n")
    )
}
