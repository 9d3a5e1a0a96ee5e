//! Claude Code in its own interface.
//!
//! Nothing is typed into the terminal or read from it. A plugin makes the interface speak
//! `stream-json` over the hook URL, so that the headless dialogue serves here too, and two hooks hold
//! each tool call until it is decided.

mod calls;
mod front_matter;
mod settings;

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use sybra_core::backend::{AgentLaunch, Hook, Input, RunContext};
use sybra_core::{Decision, EventKind, Result};
use tokio::sync::mpsc;
use tokio::time::timeout;

use self::calls::Calls;
pub(super) use self::settings::{asked_tools, fill};
use super::NAME;
use super::headless::Headless;
use crate::stream::{Dialog, Dialogue, Effect, Effects, Line, Native, host};

/// The most bytes in one reply to the plugin, which takes 4 MiB once they are escaped.
const CHUNK: usize = 1 << 20;

/// How long the plugin's poll is held. It gives up after ten minutes.
const POLL_LIMIT: Duration = Duration::from_secs(120);

/// Takes the response to a hook.
type Reply = sybra_core::backend::HookReply;

pub(super) async fn run(cx: &dyn RunContext, mut launch: AgentLaunch) -> Result<()> {
    launch.command = settings::adapt(launch.command, cx.spec());
    let process = cx.spawn(launch).await?;
    let ((outbox, outgoing), (polls, polled)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let interface = Interface {
        dialogue: Headless::new(cx.spec().into()),
        calls: Calls::default(),
        polls,
        is_up: false,
    };
    tokio::select! {
        result = host(NAME, cx, process, outbox, hooks(cx), interface) => result,
        result = feed(outgoing, polled) => result,
    }
}

fn hooks(cx: &dyn RunContext) -> impl Stream<Item = Hook> {
    stream::unfold(cx, |cx| async move { Some((cx.next_hook().await?, cx)) }).fuse()
}

/// Answers the plugin's polls with lines of JSON, for ever.
async fn feed(
    mut lines: mpsc::UnboundedReceiver<Value>,
    mut polls: mpsc::UnboundedReceiver<Reply>,
) -> Result<()> {
    let mut unsent = String::new();
    while let Some(poll) = polls.recv().await {
        if unsent.is_empty()
            && let Ok(Some(line)) = timeout(POLL_LIMIT, lines.recv()).await
        {
            unsent = line.to_string() + "\n";
        }
        let end = unsent.floor_char_boundary(CHUNK);
        if poll.send(unsent[..end].into()).is_ok() {
            unsent.drain(..end);
        }
    }
    std::future::pending().await
}

struct Interface {
    dialogue: Headless,
    calls: Calls,
    polls: mpsc::UnboundedSender<Reply>,
    is_up: bool,
}

impl Interface {
    /// Lets the dialogue act, and gives the calls what concerns them.
    fn step(&mut self, out: &mut Effects, act: impl FnOnce(&mut Headless, &mut Effects)) {
        let mut effects = Effects::new();
        act(&mut self.dialogue, &mut effects);
        for effect in effects {
            match &effect {
                Effect::Send(line) if line["type"] == "control_response" => {
                    let Value::String(id) = &line["response"]["request_id"] else { continue };
                    let answer = self.calls.decided(id, line["response"]["response"].clone());
                    out.extend(answer.map(Effect::Send));
                    continue;
                }
                Effect::Emit(EventKind::ToolResult { id, output, .. }) => {
                    self.calls.ended(id, output);
                }
                Effect::Settle(_) => self.calls = Calls::default(),
                _ => {}
            }
            out.push(effect);
        }
    }

    fn line(&mut self, line: &Value, out: &mut Effects) {
        let bytes = line.to_string().into_bytes();
        self.step(out, |dialogue, out| {
            dialogue.line(Line { bytes: &bytes, is_abridged: false }, out)
        });
    }

    fn before_call(&mut self, hook: &Value, reply: Reply, out: &mut Effects) {
        let id = text(&hook["tool_use_id"]);
        if self.calls.begun(id, text(&hook["tool_name"]), reply) {
            let request = json!({
                "subtype": "can_use_tool",
                "tool_use_id": id,
                "tool_name": hook["tool_name"],
                "input": hook["tool_input"],
            });
            self.line(
                &json!({ "type": "control_request", "request_id": id, "request": request }),
                out,
            );
        }
    }
}

impl Native for Interface {
    type Heard = Hook;

    fn is_up(&self) -> bool {
        self.is_up
    }

    fn input(&mut self, input: Input, out: &mut Effects) {
        // The dialogue knows nothing of a turn that the person began.
        if input == Input::Interrupt {
            self.calls.close_dialogs();
            out.push(Effect::Send(json!({ "type": "interrupt" })));
        }
        self.step(out, |dialogue, out| dialogue.input(input, out));
    }

    fn heard(&mut self, Hook { body, reply, .. }: Hook, out: &mut Effects) {
        let id = text(&body["id"]);
        match text(body.get("hook_event_name").unwrap_or(&body["type"])) {
            "PreToolUse" => return self.before_call(&body, reply, out),
            "checking" => return self.calls.checking(id, &body["input"], reply),
            "PermissionRequest" => {
                return self.calls.prompting(text(&body["tool_name"]), &body["tool_input"], reply);
            }
            "running" => return self.calls.running(id, &body["answers"], reply),
            "poll" => return drop(self.polls.send(reply)),
            "up" => {
                self.is_up = true;
                self.step(out, Headless::open);
            }
            "typed" => out.push(Effect::Emit(EventKind::User { text: text(&body["text"]).into() })),
            "notice" => out.push(Effect::notice(text(&body["text"]))),
            "working" => out.push(Effect::Working),
            _ => self.line(&body, out),
        }
        reply.send(json!({})).ok();
    }

    fn show(&mut self, key: String, dialog: Dialog) {
        self.calls.show(&key, dialog);
    }

    fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects) {
        self.step(out, |dialogue, out| dialogue.decided(key, decision, out));
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
