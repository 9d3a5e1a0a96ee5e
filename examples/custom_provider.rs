//! A `Provider` for an agent of your own. This one needs no model: each message is a `sed` script
//! to apply to the README, and it asks before it does.

use std::sync::Arc;

use serde_json::json;
use sybra::backend::{
    AgentLaunch, Command, Input, Install, Outcome, Provider, ProviderCapabilities, RunContext,
    async_trait,
};
use sybra::testing::Lab;
use sybra::{Action, Ask, Decision, Error, ErrorKind, EventKind, HostEnv, Result, ToolCall};

struct Sed;

#[async_trait]
impl Provider for Sed {
    fn name(&self) -> &str {
        "sed"
    }

    fn capabilities(&self) -> ProviderCapabilities {
        let mut can = ProviderCapabilities::default();
        can.asks_before_tools = true;
        can
    }

    fn locate(&self, env: &HostEnv) -> Result<Install> {
        let missing = || Error::new(ErrorKind::Agent, "sed is not on PATH").with_hint("install it");
        Ok(Install::new(env.which("sed").ok_or_else(missing)?, Vec::new()))
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()> {
        let Some(Input::Message(message)) = cx.next_input().await else { return Ok(()) };
        let edit = Action::Edit { paths: vec!["README.md".into()] };
        let call = ToolCall::new(&message.id, "Sed", json!({ "script": message.text }), edit);
        cx.emit(EventKind::ToolUse { call: call.clone() }).await;

        let outcome = match cx.ask(call).await {
            Decision::Allow => {
                let sed = Command::new(&cx.spec().install.program);
                let sed = sed.args(["-i", "-e", &message.text, "README.md"]);
                let output = cx.spawn(AgentLaunch::new(sed)).await?.output(b"", 1 << 20).await?;
                match output.success() {
                    true => Outcome::Finished("Edited.".into()),
                    false => Outcome::Failed(Error::new(ErrorKind::Agent, output.stderr.trim())),
                }
            }
            _ => Outcome::Finished("Left as it was.".into()),
        };
        cx.settle(outcome).await;
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let lab = Lab::new().await;
    let sybra = lab.builder().provider(Sed).open().await?;
    let session = sybra.session(lab.repo(), "s/Sample/Example/").provider("sed").ask(Ask::Red);
    let session = session.start().await?;
    session.settled().await?.into_result()?;

    let patch = String::from_utf8_lossy(&session.review().await?.patch().await?).into_owned();
    print!("{patch}");
    assert!(patch.contains("+# Example"));
    Ok(())
}
