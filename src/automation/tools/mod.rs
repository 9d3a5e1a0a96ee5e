//! The host tools through which agents see and change things outside their sandbox.
//!
//! What an agent can do is decided here, by which tools it is offered and by what each accepts. None
//! answers a request, changes a cap or a permission, or merges a session.

mod board;
mod limits;
mod pulls;
mod records;

use std::sync::{Arc, LazyLock, OnceLock, Weak};

use async_trait::async_trait;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::files::yaml::unknown;
use super::{Automation, Shared, loops, orchestrator, tasks};
use crate::backend::{HostTool, HostToolCall};
use crate::{Builder, Error, ErrorKind, Result, Risk, SessionId};

/// The most bytes in a tool's arguments, and the most items in a list that it returns.
const INPUT_LIMIT: usize = 256 << 10;
const LIST_LIMIT: usize = 200;

static TOOLS: LazyLock<Vec<Spec>> = LazyLock::new(|| {
    [board::tools(), records::tools(), pulls::tools()].into_iter().flatten().collect()
});

/// The kinds of agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Audience {
    Task,
    Loop,
    Orchestrator,
}

/// When an agent has a tool.
#[derive(Clone, Copy, PartialEq)]
enum Offer {
    Always,
    /// Where its `allowed_tools` hold the tool's very name.
    Named,
    Never,
}

struct Spec {
    name: &'static str,
    description: &'static str,
    risk: Risk,
    /// The offer to each [`Audience`], in order.
    offers: [Offer; 3],
    /// Each argument: its name, with `!` after it if it is required, its type and its meaning.
    arguments: &'static [(&'static str, &'static str, &'static str)],
    run: fn(Call) -> BoxFuture<'static, Result<Value>>,
}

/// One call, and who made it.
struct Call {
    automation: Automation,
    session: SessionId,
    audience: Audience,
    /// The id of the caller's task or loop.
    owner: String,
    input: Value,
}

type Link = Arc<OnceLock<Weak<Shared>>>;

pub(super) fn register(builder: Builder, link: &Link) -> Builder {
    TOOLS.iter().fold(builder, |builder, spec| builder.host_tool(Tool { spec, link: link.clone() }))
}

/// The tools for an agent whose `allowed_tools` are `allowed`.
pub(super) fn offered(audience: Audience, allowed: &[String]) -> impl Iterator<Item = String> {
    let is_offered = move |spec: &&Spec| match spec.offers[audience as usize] {
        Offer::Named => allowed.iter().any(|name| name.eq_ignore_ascii_case(spec.name)),
        offer => offer == Offer::Always,
    };
    TOOLS.iter().filter(is_offered).map(|spec| spec.name.to_owned())
}

struct Tool {
    spec: &'static Spec,
    link: Link,
}

#[async_trait]
impl HostTool for Tool {
    fn name(&self) -> &str {
        self.spec.name
    }

    fn description(&self) -> &str {
        self.spec.description
    }

    fn input_schema(&self) -> Value {
        let (mut properties, mut required) = (json!({}), Vec::new());
        for (name, kind, meaning) in self.spec.arguments {
            required.extend(name.strip_suffix('!'));
            let property = &mut properties[name.trim_end_matches('!')];
            *property = json!({ "type": kind, "description": meaning });
            if *kind == "array" {
                property["items"] = json!({ "type": "string" });
            }
        }
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    fn risk(&self) -> Risk {
        self.spec.risk
    }

    fn is_offered_by_default(&self) -> bool {
        false
    }

    async fn call(&self, HostToolCall { session, input, .. }: HostToolCall) -> Result<String> {
        let closed = || Error::new(ErrorKind::WrongState, "the task board has been closed");
        let automation = Automation(self.link.get().and_then(Weak::upgrade).ok_or_else(closed)?);
        let mut labels = automation.sybra().get(&session).await?.info().await?.labels;
        let (audience, owner) = match labels.remove(tasks::LABEL) {
            Some(task) => (Audience::Task, task),
            None if labels.contains_key(orchestrator::LABEL) => {
                (Audience::Orchestrator, String::new())
            }
            None => (Audience::Loop, labels.remove(loops::LABEL).unwrap_or_default()),
        };
        if self.spec.offers[audience as usize] == Offer::Never {
            return Err(refusal(format!("this agent may not use `{}`", self.spec.name)));
        }
        if input.to_string().len() > INPUT_LIMIT {
            return Err(Error::new(ErrorKind::TooLarge, "the arguments are over 256 KiB"));
        }
        let known = Vec::from_iter(self.spec.arguments.iter().map(|it| it.0.trim_end_matches('!')));
        let mut given = input.as_object().into_iter().flat_map(|object| object.keys());
        if let Some(stray) = given.find(|name| !known.contains(&name.as_str())) {
            return Err(Error::invalid(unknown(stray, "an argument", &known)));
        }
        let sybra = automation.sybra().clone();
        let answer = (self.spec.run)(Call { automation, session, audience, owner, input }).await?;
        Ok(sybra.redact(&answer.to_string()))
    }
}

impl Call {
    fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.input)
            .map_err(|cause| Error::invalid(format!("wrong arguments: {cause}")))
    }

    /// The name that what it does is recorded under.
    fn by(&self) -> String {
        match self.audience {
            Audience::Orchestrator => orchestrator::LABEL.into(),
            _ => format!("agent {}", self.session),
        }
    }
}

fn refusal(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::NeedsPerson, why).with_hint("only a person can do that")
}

/// The last items of a list, and how many were left out.
fn newest(mut items: Vec<Value>) -> Value {
    let left_out = items.drain(..items.len().saturating_sub(LIST_LIMIT)).count();
    json!({ "items": items, "older_left_out": left_out })
}

/// Some keys of a value's JSON.
fn pick(value: impl serde::Serialize, keys: &[&str]) -> Value {
    let mut whole = json!(value);
    let picked = keys.iter().map(|key| (key.to_string(), whole[key].take()));
    Value::Object(picked.filter(|(_, value)| !value.is_null()).collect())
}
