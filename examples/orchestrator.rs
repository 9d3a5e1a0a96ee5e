//! An orchestrator of your own: one agent splits a job, others do the parts, and each part lands as
//! it finishes. Keys make it safe to run again after a crash.

use futures::stream::{FuturesUnordered, TryStreamExt};
use serde_json::json;
use sybra::testing::{Lab, Script, Turn};
use sybra::{Ask, Merge, Result, Session, Settings, Status, Sybra, Usd};

async fn split(sybra: &Sybra, job: &str) -> Result<Vec<String>> {
    let planner = sybra.conversation(format!("Split this into independent parts: {job}")).key(job);
    let planner = planner.output_schema(json!({ "type": "array", "items": { "type": "string" } }));
    let plan = planner.ask(Ask::Never).start().await?.settled().await?.into_result()?;
    Ok(serde_json::from_value(plan.output.unwrap_or_default()).expect("it met the schema"))
}

async fn land(session: Session) -> Result<()> {
    let info = session.settled().await?;
    if info.status != Status::Merged {
        let info = info.into_result()?;
        session
            .merge(&session.review().await?.approve_as("orchestrator").await?, Merge::squash())
            .await?;
        println!("Landed \"{}\" for {}.", info.title.escape_debug(), info.usage.cost);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let script = Script::new([])
        .on("Split this", [Turn::text(r#"["Write the guide", "Write the reference"]"#)])
        .on("Write the guide", [Turn::write("guide.md", "Start here.\n")])
        .on("Write the reference", [Turn::write("reference.md", "Everything.\n")]);
    let lab = Lab::with_script(script).await;
    let mut settings = Settings::default();
    (settings.max_concurrent, settings.daily_cost_cap) = (Some(2), Some(Usd::dollars(20)));
    let sybra = lab.builder().settings(settings).open().await?;

    let parts = FuturesUnordered::new();
    for part in split(&sybra, "Document the project").await? {
        parts
            .push(land(sybra.session(lab.repo(), &part).key(&part).ask(Ask::Never).start().await?));
    }
    parts.try_collect::<()>().await?;

    assert_eq!(lab.sh("ls").await, "README.md\nguide.md\nreference.md");
    Ok(())
}
