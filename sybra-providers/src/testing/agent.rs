//! A provider whose messages are shell scripts.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use sybra_core::backend::{
    Credentials, Input, Install, Message, ModelRoute, Outcome, Provider, ProviderCapabilities,
    RunContext,
};
use sybra_core::{
    Action, Decision, Error, ErrorKind, EventKind, HostEnv, Inquiry, Outage, Question, Result,
    ToolCall,
};

use super::shell::Shell;

/// An agent with no model, which needs no install and no key. Each message is a shell script: it is
/// asked about as one `Bash` call and run in the jail, and its output is the final message.
///
/// A line that is one of these directives splits the message into steps:
///
/// | Directive | The agent |
/// |---|---|
/// | `@say TEXT` | says the text |
/// | `@ask QUESTION` | asks the question, and says the answer |
/// | `@plan TEXT` | asks for the plan to be approved, and says the answer |
/// | `@next` | does nothing, which separates two calls |
/// | `@events N` | says `event 1` to `event N` |
/// | `@fail TEXT` | settles as failed |
/// | `@unavailable` | settles as rate-limited, or with `logged-out` or `down` after it, as that |
/// | `@crash` | dies |
/// | `@stall` | goes silent until it is interrupted |
/// | `@linger` | carries on and settles, but never exits |
#[derive(Clone, Debug)]
pub struct ScriptedAgent {
    name: String,
}

impl ScriptedAgent {
    /// The agent, under the name `scripted`.
    pub fn new() -> Self {
        Self { name: "scripted".into() }
    }

    /// The same under another name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }
}

impl Default for ScriptedAgent {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Provider for ScriptedAgent {
    fn name(&self) -> &str {
        &self.name
    }

    fn capabilities(&self) -> ProviderCapabilities {
        let mut can = ProviderCapabilities::default();
        (can.asks_before_tools, can.resumes) = (true, true);
        can
    }

    fn locate(&self, _: &HostEnv) -> Result<Install> {
        // Not every `sh` accepts `--version`, and nothing else is done with this program.
        Ok(Install::new("/bin/echo", Vec::new()))
    }

    fn program(&self) -> &str {
        "/bin/sh"
    }

    async fn route(&self, _: &HostEnv, _: &dyn Credentials) -> Result<Option<Arc<dyn ModelRoute>>> {
        Ok(None)
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()> {
        let shell = Shell::spawn(&*cx).await?;
        let id = cx.spec().resume.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let model = cx.spec().model.clone();
        cx.emit(EventKind::Init { provider_session_id: id, model, version: None }).await;

        let mut actor = Actor { cx: &*cx, shell, lingers: false };
        actor.serve().await?;
        if actor.lingers {
            pending::<()>().await;
        }
        actor.shell.close().await;
        Ok(())
    }
}

struct Actor<'a> {
    cx: &'a dyn RunContext,
    shell: Shell,
    lingers: bool,
}

impl Actor<'_> {
    /// Performs each message in turn, until the inputs end.
    async fn serve(&mut self) -> Result<()> {
        let (cx, mut queue) = (self.cx, VecDeque::new());
        loop {
            let Some(message) = queue.pop_front() else {
                let input = tokio::select! {
                    input = cx.next_input() => input,
                    error = self.shell.death() => return Err(error),
                };
                match input {
                    Some(Input::Message(message)) => queue.push_back(message),
                    Some(_) => cx.settle(Outcome::Interrupted).await,
                    None => return Ok(()),
                }
                continue;
            };
            cx.delivered(&message).await;
            let outcome = tokio::select! {
                outcome = self.perform(&message.text) => outcome?,
                input = queue_until_stopped(cx, &mut queue) => match input {
                    Some(_) => Outcome::Interrupted,
                    None => return Ok(()),
                },
            };
            if outcome == Outcome::Interrupted {
                self.shell.interrupt().await;
            }
            if queue.is_empty() || !matches!(outcome, Outcome::Finished(_)) {
                queue.clear();
                cx.settle(outcome).await;
            }
        }
    }

    async fn perform(&mut self, message: &str) -> Result<Outcome> {
        let mut last = String::new();
        let mut said = true;
        for step in steps(message) {
            match step {
                Step::Call(script) => (last, said) = (self.call(script.trim()).await?, false),
                Step::Say(text) => (last, said) = (self.say(text.into()).await, true),
                Step::Inquire(inquiry) => {
                    let answer = match self.cx.inquire(inquiry).await {
                        Decision::Reply { answers } => answers.join("\n"),
                        Decision::Deny { reason } => reason,
                        _ => "approved".into(),
                    };
                    (last, said) = (self.say(answer).await, true);
                }
                Step::Events(count) => {
                    for number in 1..=count {
                        (last, said) = (self.say(format!("event {number}")).await, true);
                    }
                }
                Step::Settle(outcome) => return Ok(outcome),
                Step::Crash => return Err(self.shell.crash().await),
                Step::Stall => return Err(self.shell.death().await),
                Step::Linger => self.lingers = true,
                Step::Next => {}
            }
        }
        if !said && !last.is_empty() {
            last = self.say(last).await;
        }
        Ok(Outcome::Finished(last))
    }

    async fn say(&self, text: String) -> String {
        self.cx.emit(EventKind::Assistant { text: text.clone() }).await;
        text
    }

    async fn call(&mut self, script: &str) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let action = Action::Exec { command: script.into(), dir: self.cx.spec().workdir.clone() };
        let call = ToolCall::new(&id, "Bash", json!({ "command": script }), action);
        self.cx.emit(EventKind::ToolUse { call: call.clone() }).await;
        let (output, code) = match self.cx.ask(call).await {
            Decision::Allow => self.shell.run(script).await?,
            Decision::Deny { reason } => (reason, 1),
            _ => ("denied".into(), 1),
        };
        self.cx
            .emit(EventKind::ToolResult { id, output: output.clone(), is_error: code != 0 })
            .await;
        Ok(output)
    }
}

/// Queues messages, and returns the first input that is not one.
async fn queue_until_stopped(cx: &dyn RunContext, queue: &mut VecDeque<Message>) -> Option<Input> {
    loop {
        match cx.next_input().await {
            Some(Input::Message(message)) => queue.push_back(message),
            other => return other,
        }
    }
}

enum Step<'a> {
    Call(String),
    Say(&'a str),
    Inquire(Inquiry),
    Events(u64),
    Settle(Outcome),
    Crash,
    Stall,
    Linger,
    Next,
}

fn steps(message: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for line in message.split_inclusive('\n') {
        match (directive(line), steps.last_mut()) {
            (Some(step), _) => steps.push(step),
            (None, Some(Step::Call(script))) => script.push_str(line),
            (None, _) if line.trim().is_empty() => {}
            (None, _) => steps.push(Step::Call(line.into())),
        }
    }
    steps
}

fn directive(line: &str) -> Option<Step<'_>> {
    let line = line.trim().strip_prefix('@')?;
    let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
    Some(match word {
        "say" => Step::Say(rest),
        "ask" => Step::Inquire(Inquiry::Questions(vec![Question::new(rest, Vec::new())])),
        "plan" => Step::Inquire(Inquiry::Plan(rest.into())),
        "events" => Step::Events(rest.parse().ok()?),
        "fail" => Step::Settle(Outcome::Failed(Error::new(ErrorKind::Agent, rest))),
        "unavailable" => Step::Settle(Outcome::Unavailable(match rest {
            "logged-out" => Outage::LoggedOut,
            "down" => Outage::Down,
            _ => Outage::RateLimited { resets_at: None },
        })),
        "crash" => Step::Crash,
        "stall" => Step::Stall,
        "linger" => Step::Linger,
        "next" => Step::Next,
        _ => return None,
    })
}
