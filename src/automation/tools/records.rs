//! The tools that look at sessions and the audit log.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Offer::{Always, Named, Never};
use super::{Call, Spec, newest, pick, refusal};
use crate::automation::{ActivityQuery, ActivitySummary, tasks};
use crate::{Result, Risk, Timestamp};

/// What a listing tells of each session.
const BRIEF: &[&str] =
    &["id", "title", "status", "labels", "provider", "cost_usd", "turns", "escalation_reason"];

pub(super) fn tools() -> Vec<Spec> {
    vec![
        Spec {
            name: "session_list",
            description: "Lists the agents' sessions, oldest first, with their status and cost.",
            risk: Risk::Green,
            offers: [Named, Always, Always],
            arguments: &[],
            run: |call| Box::pin(list(call)),
        },
        Spec {
            name: "session_get",
            description: "Reads one session: its last result or error, and the requests that wait for a person.",
            risk: Risk::Green,
            offers: [Named, Always, Always],
            arguments: &[("id!", "string", "The session's id")],
            run: |call| Box::pin(get(call)),
        },
        Spec {
            name: "session_stop",
            description: "Stops the agent of a task. Its work is kept, and the task then waits for a person.",
            risk: Risk::Yellow,
            offers: [Never, Named, Always],
            arguments: &[("id!", "string", "The session's id")],
            run: |call| Box::pin(stop(call)),
        },
        Spec {
            name: "audit_log",
            description: "Reads what has happened lately, oldest first, with a summary and the time now.",
            risk: Risk::Green,
            offers: [Named, Always, Always],
            arguments: &[
                ("hours", "integer", "How far back to look. The default is 24"),
                ("type", "string", "Only entries whose type starts with this, such as task."),
                ("task", "string", "Only entries about this task"),
            ],
            run: |call| Box::pin(audit(call)),
        },
    ]
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    id: String,
    hours: Option<u32>,
    #[serde(rename = "type")]
    kind: Option<String>,
    task: Option<String>,
}

async fn list(call: Call) -> Result<Value> {
    let sessions = call.automation.sybra().list().await?;
    Ok(newest(sessions.into_iter().map(|info| pick(info, BRIEF)).collect()))
}

async fn get(call: Call) -> Result<Value> {
    let session = call.automation.sybra().get(call.arguments::<Arguments>()?.id).await?;
    let info = session.info().await?;
    let mut answer =
        pick(&info, &[BRIEF, &["error", "max_cost_usd", "max_turns", "updated_at"]].concat());
    answer["result"] = json!(info.result.map(|text| call.automation.excerpt(&text)));
    let requests = session.requests().await?.into_iter();
    answer["requests"] = requests.map(|it| pick(it, &["id", "kind", "risk", "summary"])).collect();
    Ok(answer)
}

async fn stop(call: Call) -> Result<Value> {
    let session = call.automation.sybra().get(call.arguments::<Arguments>()?.id).await?;
    let info = session.info().await?;
    if !info.labels.contains_key(tasks::LABEL) || info.status.is_settled() {
        return Err(refusal("an agent can stop only the agent of a task, while that is at work"));
    }
    session.stop().await?;
    if let Some(task) = call.automation.tasks().of_session(&session).await? {
        call.automation
            .record(task.entry("agent.stopped", &call.by(), &task.title, json!({})))
            .await?;
    }
    Ok(pick(session.info().await?, BRIEF))
}

async fn audit(call: Call) -> Result<Value> {
    let (Arguments { hours, kind, task, .. }, now) = (call.arguments()?, Timestamp::now());
    let since = Some(now - Duration::from_hours(hours.unwrap_or(24).into()));
    let is_filtered = kind.is_some();
    let mut entries =
        call.automation.tasks().activity(ActivityQuery { since, until: None, kind, task }).await?;
    let summary = ActivitySummary::of(&entries);
    // There is one of these for each tool call, and they would crowd out the rest.
    entries.retain(|it| is_filtered || !it.entry.kind.starts_with("request."));
    let brief = |mut it: crate::automation::Activity| {
        it.entry.summary = format!("{:.300}", it.entry.summary);
        pick(it, &["time", "type", "by", "summary", "session", "task_id"])
    };
    let mut answer = newest(entries.into_iter().map(brief).collect());
    (answer["summary"], answer["now"]) = (json!(summary), json!(now));
    Ok(answer)
}
