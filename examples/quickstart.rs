//! Has an agent do a task in the current repository, and lands the result if its checks pass.

use sybra::{Ask, EventKind, HostEnv, Merge, Usd};

#[tokio::main]
async fn main() -> sybra::Result<()> {
    let task = std::env::args().nth(1).unwrap_or("Fix the failing test".into());
    let state = std::env::home_dir().unwrap_or_default().join(".sybra");
    let sybra = sybra::builder(state, HostEnv::capture()).open().await?;
    let session =
        sybra.session(".", task).ask(Ask::Never).max_cost(Usd::cents(200)).start().await?;

    let mut events = session.events();
    while let Some(event) = events.recv().await? {
        if let EventKind::ToolUse { call } = event.kind {
            println!("{}", call.summary().escape_debug());
        }
    }
    let cost = session.settled().await?.into_result()?.usage.cost;

    let approved = session.review().await?.judge().await?;
    session.merge(&approved, Merge::squash()).await?;
    session.remove().await?;
    println!("Landed, for {cost}.");
    Ok(())
}
