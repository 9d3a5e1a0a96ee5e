//! The real agents: the conformance suite, and what Claude Code and Codex do beyond it. Only the model is scripted.

/// Makes a test of each case for each agent.
macro_rules! for_each_agent {
    ($($case:ident),+ $(,)?) => {
        for_each_agent!(@in claude, Claude, $($case),+);
        for_each_agent!(@in codex, Codex, $($case),+);
    };
    (@in $module:ident, $agent:ident, $($case:ident),+) => {
        mod $module {
            $(#[tokio::test]
            async fn $case() {
                super::$case(super::Agent::$agent).await;
            })+
        }
    };
}

mod acp;
mod approvals;
mod conformance;
mod conversation;
mod limits;
mod settings;
mod stream;

use serde_json::json;
use sybra::testing::{Hold, Lab, ModelRequest, Script, ScriptedModel, Turn};
use sybra::{Answer, Ask, EventKind, Session, SessionBuilder, Status, Sybra};

use crate::supervision::{
    has_file, history, inside, next_request, result, settles_as, soon, until,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
}

impl Agent {
    pub fn name(self) -> &'static str {
        self.pick("claude", "codex")
    }

    pub fn pick<T>(self, claude: T, codex: T) -> T {
        if self == Self::Claude { claude } else { codex }
    }

    /// Hands `task` to a subagent, and waits for it where the agent would not.
    pub fn delegate(self, task: &str) -> Turn {
        let name = task.to_lowercase();
        self.pick(
            Turn::tool("Agent", json!({ "description": "help", "prompt": task })),
            Turn::tool(
                "collaboration.spawn_agent",
                json!({ "task_name": name, "message": task, "fork_turns": "none" }),
            ),
        )
    }
}

/// A lab with its state folder open, for one agent.
pub struct Bench {
    pub agent: Agent,
    pub sybra: Sybra,
    pub lab: Lab,
}

impl Bench {
    async fn new(agent: Agent, turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::scripted(agent, Script::new(turns)).await
    }

    pub async fn scripted(agent: Agent, script: Script) -> Self {
        Self::of(agent, Lab::with_script(script).await).await
    }

    pub async fn of(agent: Agent, lab: Lab) -> Self {
        Self { agent, sybra: lab.open().await, lab }
    }

    /// A session in the repository that asks for nothing.
    pub fn session(&self, prompt: &str) -> SessionBuilder {
        self.sybra.session(self.lab.repo(), prompt).provider(self.agent.name()).ask(Ask::Never)
    }

    /// The same with no repository, which is quicker.
    pub fn chat(&self, prompt: &str) -> SessionBuilder {
        self.sybra.conversation(prompt).provider(self.agent.name()).ask(Ask::Never)
    }

    pub async fn answer(&self, session: &Session, answer: Answer) -> sybra::Request {
        let request = next_request(session).await;
        self.sybra.answer(&request.id, answer).await.unwrap();
        request
    }

    /// The turns that propose `plan`, once the model has been asked for one.
    pub fn proposal(&self, plan: &str) -> Vec<Turn> {
        // Claude Code chooses the name of the plan's file, and tells only the model.
        let prompt = self.last_request().body.to_string();
        let file = prompt.split(' ').find(|word| word.contains("/plans/")).unwrap_or_default();
        self.agent.pick(
            vec![Turn::write(file, plan), Turn::tool("ExitPlanMode", json!({}))],
            vec![Turn::text(format!("<proposed_plan>\n{plan}</proposed_plan>"))],
        )
    }

    pub fn last_request(&self) -> ModelRequest {
        self.lab.model().requests().pop().expect("the model was asked something")
    }

    pub fn request_count(&self) -> usize {
        self.lab.model().requests().len()
    }
}

fn write(file: std::path::PathBuf, content: &str) {
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, content).unwrap();
}

async fn notices(session: &Session) -> Vec<String> {
    let notices = history(session).await.into_iter().filter_map(|event| match event {
        EventKind::Notice { message } => Some(message),
        _ => None,
    });
    notices.collect()
}

/// The output of every tool call, joined.
pub async fn outputs(session: &Session) -> String {
    let outputs = history(session).await.into_iter().filter_map(|event| match event {
        EventKind::ToolResult { output, .. } => Some(output + "\n"),
        _ => None,
    });
    outputs.collect()
}

/// Waits until the agent's process has ended, so that the next message resumes its conversation.
pub async fn rested(session: &Session) {
    until("the owner letting go", async || session.info().await.unwrap().owner_pid.is_none()).await;
}

async fn assert_nothing_unknown(session: &Session) {
    for event in history(session).await {
        assert!(!matches!(event, EventKind::Unknown { .. }), "{event:?}");
    }
}

pub async fn assert_nothing_unusual(session: &Session) {
    assert_nothing_unknown(session).await;
    assert_eq!(notices(session).await, [""; 0]);
}
