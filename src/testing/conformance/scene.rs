//! The lab that the cases run in, and how they steer the agent.

use std::cell::RefCell;
use std::time::Duration;

use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::backend::{
    Command, HostTool, HostToolCall, Provider, ProviderCapabilities, async_trait,
};
use crate::testing::{Lab, ModelRequest, Script, Turn};
use crate::{
    Answer, Ask, Error, ErrorKind, EventKind, Price, Request, Result, Risk, Session,
    SessionBuilder, SessionInfo, Settings, Status, Sybra, Usd,
};

type Shell = dyn Fn(&str) -> Turn + Send + Sync;
type Prompt = dyn Fn(&[&str]) -> String + Send + Sync;

/// The two ways to have an agent run commands.
pub(super) struct Orders {
    pub shell: Box<Shell>,
    pub prompt: Option<Box<Prompt>>,
}

pub(super) struct Scene {
    pub can: ProviderCapabilities,
    pub orders: Orders,
    pub sybra: Sybra,
    pub lab: Lab,
    /// The model's script, and how many tasks it has.
    script: RefCell<(Script, u32)>,
}

impl Scene {
    pub async fn new(lab: Lab, provider: impl Provider, orders: Orders) -> Result<Self> {
        let (can, mut settings) = (provider.capabilities(), Settings::default());
        (settings.provider, settings.ask) = (Some(provider.name().into()), Ask::Never);
        // A model with no price is charged at the highest one, so there must be one.
        settings.prices.set("conformance", Price::new(Usd::dollars(10), Usd::dollars(10)));
        let builder = lab.builder().provider(provider).host_tool(Shout).settings(settings);
        Ok(Self { can, orders, sybra: builder.open().await?, lab, script: RefCell::default() })
    }

    /// A message that has the agent run each of `commands`.
    pub fn task(&self, commands: &[&str]) -> String {
        match &self.orders.prompt {
            Some(prompt) if !self.can.metered => prompt(commands),
            _ => self.cue(commands.iter().map(|command| (self.orders.shell)(command))),
        }
    }

    /// A message that the model answers with `turns`, and then with "done".
    pub fn cue(&self, turns: impl IntoIterator<Item = Turn>) -> String {
        let (script, count) = self.script.take();
        let marker = format!("Do task {count}.");
        let script = script.on(&marker, turns);
        self.lab.model().set(script.clone());
        *self.script.borrow_mut() = (script, count + 1);
        marker
    }

    /// A session that asks for nothing, and has no host tool.
    pub fn session(&self, prompt: &str) -> SessionBuilder {
        self.sybra.conversation(prompt).host_tools([""; 0])
    }

    /// The fullest request that holds `cue`. An agent can also send it in a short one, for a title.
    pub fn request_with(&self, cue: &str) -> Result<ModelRequest> {
        let requests = self.lab.model().requests().into_iter().filter(|it| it.mentions(cue));
        let fullest = requests.max_by_key(|request| request.body.to_string().len());
        fullest.ok_or(fault("the model never got the message"))
    }

    pub async fn answer(&self, request: &Request, answer: Answer) -> Result<()> {
        self.sybra.answer(&request.id, answer).await
    }

    /// Ends whatever a case left running.
    pub async fn clear(&self) -> Result<()> {
        for info in self.sybra.list().await?.iter().filter(|info| info.owner_pid.is_some()) {
            self.sybra.get(&info.id).await?.kill().await.ok();
        }
        Ok(())
    }
}

pub(super) fn fault(what: impl Into<String>) -> Error {
    Error::new(ErrorKind::Agent, what)
}

pub(super) fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(fault(otherwise)) }
}

/// Waits for the run to settle or to need a person, which must leave it in `status`.
pub(super) async fn reaches(session: &Session, status: Status) -> Result<SessionInfo> {
    let info = session.paused().await?;
    if info.status == status {
        return Ok(info);
    }
    let asked = session.requests().await?.pop().map(|request| request.summary);
    let why = info.error.map(|error| format!("{error:#}")).or(asked).unwrap_or_default();
    Err(fault(format!("the run should be {status}, and is {} {why}", info.status).trim_end()))
}

pub(super) async fn next_request(session: &Session) -> Result<Request> {
    let info = session.paused().await?;
    let request = session.requests().await?.pop();
    request.ok_or_else(|| info.error.unwrap_or(fault("the agent did not ask")))
}

/// Waits for the agent's command to make the file `name`.
pub(super) async fn makes(session: &Session, name: &str) -> Result<()> {
    let appears = async {
        while !has(session, name).await? {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    };
    tokio::select! {
        made = appears => made,
        info = session.paused() => Err(info?.error.unwrap_or(fault("the command did not run"))),
    }
}

pub(super) async fn has(session: &Session, name: &str) -> Result<bool> {
    Ok(inside(session, &format!("test -e {name} && echo yes")).await? == "yes")
}

pub(super) async fn inside(session: &Session, script: &str) -> Result<String> {
    Ok(session.exec(Command::shell(script)).output().await?.text())
}

pub(super) async fn history(session: &Session) -> Result<Vec<EventKind>> {
    session.history(1).map_ok(|event| event.kind).try_collect().await
}

struct Shout;

#[async_trait]
impl HostTool for Shout {
    fn name(&self) -> &str {
        "shout"
    }

    fn description(&self) -> &str {
        "Says it louder."
    }

    fn input_schema(&self) -> Value {
        json!({ "type": "object", "properties": { "text": { "type": "string" } } })
    }

    fn risk(&self) -> Risk {
        Risk::Yellow
    }

    async fn call(&self, call: HostToolCall) -> Result<String> {
        Ok(call.input["text"].as_str().unwrap_or_default().to_uppercase())
    }
}
