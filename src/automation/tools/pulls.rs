//! The tools that work on pull requests. Those that write are red, and off until they are named.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Offer::{Always, Named, Never};
use super::{Audience, Call, Spec};
use crate::automation::forge::Forge;
use crate::{AuditEntry, Error, ObjectId, Result, Risk};

const PROJECT: (&str, &str, &str) = ("project", "string", "The project's id, if there are several");
const NUMBER: (&str, &str, &str) = ("number!", "integer", "The pull request's number");
const HEAD: (&str, &str, &str) =
    ("head!", "string", "The `head` that you judged, as pr_list gave it");

pub(super) fn tools() -> Vec<Spec> {
    vec![
        Spec {
            name: "pr_list",
            description: "Lists the open pull requests of each project, with their authors, checks and conflicts.",
            risk: Risk::Green,
            offers: [Named, Always, Always],
            arguments: &[PROJECT],
            run: |call| Box::pin(list(call)),
        },
        Spec {
            name: "pr_checks",
            description: "Reads the state and the checks of one pull request.",
            risk: Risk::Green,
            offers: [Named, Always, Always],
            arguments: &[NUMBER, PROJECT],
            run: |call| Box::pin(checks(call)),
        },
        Spec {
            name: "pr_comment",
            description: "Comments on a pull request, in the user's name.",
            risk: Risk::Red,
            offers: [Named, Named, Never],
            arguments: &[NUMBER, ("body!", "string", "The comment, in Markdown"), PROJECT],
            run: |call| Box::pin(write(call, "comment")),
        },
        Spec {
            name: "pr_approve",
            description: "Approves a pull request, in the user's name.",
            risk: Risk::Red,
            offers: [Never, Named, Never],
            arguments: &[NUMBER, HEAD, ("body", "string", "A remark"), PROJECT],
            run: |call| Box::pin(write(call, "review")),
        },
        Spec {
            name: "pr_merge",
            description: "Merges a pull request, unless it has changed since you looked at it.",
            risk: Risk::Red,
            offers: [Never, Named, Never],
            arguments: &[
                NUMBER,
                HEAD,
                ("method", "string", "squash, which is the default, merge or rebase"),
                PROJECT,
            ],
            run: |call| Box::pin(write(call, "merge")),
        },
    ]
}

#[derive(Deserialize)]
struct Arguments {
    project: Option<String>,
    #[serde(default)]
    number: u64,
    head: Option<ObjectId>,
    #[serde(default)]
    body: String,
    method: Option<String>,
}

/// The repositories that a call can mean: a task's own, a project, or else the default.
async fn forges(call: &Call) -> Result<Vec<(Option<String>, Forge)>> {
    let automation = &call.automation;
    if call.audience == Audience::Task {
        let task = automation.tasks().current(&call.owner).await?;
        return Ok(vec![(task.project_id.clone(), Forge::of_task(automation, &task).await?)]);
    }
    let projects = match call.arguments::<Arguments>()?.project {
        Some(id) => vec![automation.projects().get(id).await?],
        None => automation.projects().list().await?.items,
    };
    if projects.is_empty() {
        return Ok(vec![(None, Forge::new(automation, None, None)?)]);
    }
    projects
        .iter()
        .map(|it| Ok((Some(it.id.clone()), Forge::new(automation, Some(it), None)?)))
        .collect()
}

async fn forge(call: &Call) -> Result<Forge> {
    let mut forges = forges(call).await?;
    let only = forges.pop().filter(|_| forges.is_empty()).map(|(_, forge)| forge);
    only.ok_or_else(|| {
        Error::invalid("there are several projects").with_hint("name one in `project`")
    })
}

async fn list(call: Call) -> Result<Value> {
    let mut all = Vec::new();
    for (project, forge) in forges(&call).await? {
        all.push(match forge.list().await {
            Ok(pulls) => json!({ "project": project, "pull_requests": pulls }),
            Err(error) => json!({ "project": project, "error": error.message() }),
        });
    }
    Ok(all.into())
}

async fn checks(call: Call) -> Result<Value> {
    Ok(json!(forge(&call).await?.view(call.arguments::<Arguments>()?.number).await?))
}

async fn write(call: Call, verb: &str) -> Result<Value> {
    let (Arguments { number, head, body, method, .. }, forge) =
        (call.arguments()?, forge(&call).await?);
    let pull = forge.view(number).await?;
    if verb != "comment" && head.is_none_or(|head| head.as_str() != pull.head) {
        return Err(Error::invalid(format!("pull request {number} is not at that `head`"))
            .with_hint("look at it again"));
    }
    let (kind, flags) = match (verb, method.as_deref().unwrap_or("squash")) {
        ("comment", _) => ("pr.commented", vec!["--body-file=-".into()]),
        ("review", _) => ("pr.approved", vec!["--approve".into(), "--body-file=-".into()]),
        (_, method @ ("squash" | "merge" | "rebase")) => {
            ("pr.merged", vec![format!("--{method}"), format!("--match-head-commit={}", pull.head)])
        }
        _ => return Err(Error::invalid("`method` is squash, merge or rebase")),
    };
    let number = number.to_string();
    let args = Vec::from_iter([verb, &number].into_iter().chain(flags.iter().map(String::as_str)));
    forge.run(&args, &call.automation.sybra().redact(&body)).await?;
    let entry = AuditEntry::new(kind, call.by(), format!("{} {}", pull.url, pull.title));
    call.automation
        .record(entry.about(&call.session).with_data(json!({ "head": pull.head })))
        .await?;
    Ok(json!({ "done": kind, "url": pull.url }))
}
