//! Requests decided in code, and a host tool that does for the agent what its sandbox cannot.

use serde_json::{Value, json};
use sybra::backend::{Advice, HostTool, HostToolCall, async_trait};
use sybra::testing::{Lab, Script, Turn};
use sybra::{Error, Request, Result, Risk, Subject};

/// Reads tickets with credentials that the agent never holds.
struct Tickets;

#[async_trait]
impl HostTool for Tickets {
    fn name(&self) -> &str {
        "read_ticket"
    }

    fn description(&self) -> &str {
        "Returns the text of a ticket."
    }

    fn input_schema(&self) -> Value {
        json!({ "type": "object", "properties": { "id": { "type": "integer" } }, "required": ["id"] })
    }

    fn risk(&self) -> Risk {
        Risk::Yellow
    }

    async fn call(&self, call: HostToolCall) -> Result<String> {
        match call.input["id"].as_u64() {
            Some(7) => Ok("The greeting is misspelt.".into()),
            _ => Err(Error::invalid("there is no such ticket")),
        }
    }
}

fn policy(request: &Request) -> Advice {
    match (&request.subject, request.risk) {
        (Subject::Host { host }, _) if host.name().ends_with(".example.com") => Advice::Allow,
        (Subject::Question { .. }, _) => Advice::Ask,
        (_, Risk::Red) => Advice::Deny(format!("This bot allows nothing red: {}.", request.reason)),
        _ => Advice::Allow,
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let turns =
        [Turn::host_tool("read_ticket", json!({ "id": 7 })), Turn::shell("sudo make install")];
    let lab = Lab::with_script(Script::new(turns)).await;
    let sybra = lab.builder().approver(policy).host_tool(Tickets).open().await?;
    sybra.session(lab.repo(), "Fix ticket 7").start().await?.settled().await?.into_result()?;

    for entry in sybra.audit(Default::default()).await? {
        println!("{:<17} {:<9} {}", entry.kind, entry.by, entry.summary.escape_debug());
    }
    let last = lab.model().requests().pop().expect("the agent called its model");
    assert!(last.mentions("The greeting is misspelt.") && last.mentions("allows nothing red"));
    Ok(())
}
