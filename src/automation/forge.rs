//! Pull requests, through the user's own `gh`.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::{Automation, Project, Task};
use crate::backend::Command;
use crate::{Error, ErrorKind, Piped, Result};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// What is asked about each pull request.
const FIELDS: &str = "--json=number,title,url,state,isDraft,author,headRefName,headRefOid,\
    mergeable,reviewDecision,statusCheckRollup";

/// The `gh` program, aimed at one repository.
pub(super) struct Forge {
    gh: Command,
}

/// A pull request.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Pull {
    pub number: u64,
    pub title: String,
    pub url: String,
    /// `open`, `closed` or `merged`.
    pub state: String,
    pub draft: bool,
    pub author: String,
    pub branch: String,
    /// The commit that its branch is at.
    pub head: String,
    /// `mergeable`, `conflicting` or `unknown`.
    pub mergeable: String,
    pub review: String,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Check {
    pub name: String,
    pub result: CheckResult,
    pub url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CheckResult {
    Passed,
    Failed,
    Pending,
}

impl Forge {
    /// The forge of a project, or without one of the repository around `dir`.
    pub fn new(of: &Automation, project: Option<&Project>, dir: Option<&Path>) -> Result<Self> {
        let mut gh = of.sybra().gh()?;
        gh.env.remove(std::ffi::OsStr::new("GH_REPO"));
        let gh = match (project, dir.or(of.settings().repository.as_deref())) {
            (Some(project), _) if project.is_clone() => gh.env("GH_REPO", &project.url),
            (Some(project), _) => gh.dir(&project.clone_path),
            (None, Some(dir)) => gh.dir(dir),
            (None, None) => {
                return Err(Error::new(ErrorKind::NotFound, "there is no repository to ask about")
                    .with_hint("run `sybra project create --url URL` to add one"));
            }
        };
        Ok(Self { gh })
    }

    pub async fn of_task(of: &Automation, task: &Task) -> Result<Self> {
        Self::new(of, of.projects().of(task).await?.as_ref(), task.repo_dir.as_deref())
    }

    /// The newest 100 open pull requests.
    pub async fn list(&self) -> Result<Vec<Pull>> {
        let pulls = self.json(&["list", "--state=open", "--limit=100", FIELDS]).await?;
        Ok(pulls.as_array().into_iter().flatten().map(Pull::from).collect())
    }

    pub async fn view(&self, number: u64) -> Result<Pull> {
        Ok(Pull::from(&self.json(&["view", &number.to_string(), FIELDS]).await?))
    }

    /// The open pull request from a branch of the repository itself.
    pub async fn find(&self, branch: &str) -> Result<Option<u64>> {
        let head = format!("--head={branch}");
        let pulls = self.json(&["list", &head, "--json=number,isCrossRepository"]).await?;
        let own = pulls.as_array().into_iter().flatten().find(|it| it["isCrossRepository"] != true);
        Ok(own.and_then(|pull| pull["number"].as_u64()))
    }

    pub async fn body(&self, number: u64) -> Result<String> {
        let pull = self.json(&["view", &number.to_string(), "--json=body"]).await?;
        Ok(pull["body"].as_str().unwrap_or_default().to_owned())
    }

    /// Runs `gh pr` with `input` as its standard input.
    pub async fn run(&self, args: &[&str], input: &str) -> Result<String> {
        let gh = self.gh.clone().arg("pr").args(args);
        let output = Piped::output_within(gh, input.as_bytes(), TIME_LIMIT).await;
        let output = output.map_err(|error| error.with_hint("check the network, and try again"))?;
        if output.success() {
            return Ok(output.text());
        }
        let said = output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        Err(Error::new(ErrorKind::Git, format!("gh pr {} failed: {said:.1000}", args[0]))
            .with_hint("check `gh auth status`, and that you may do this in the repository"))
    }

    async fn json(&self, args: &[&str]) -> Result<Value> {
        serde_json::from_str(&self.run(args, "").await?).map_err(|cause| {
            Error::new(ErrorKind::Git, format!("cannot read the answer of gh: {cause}"))
        })
    }
}

impl From<&Value> for Pull {
    fn from(pull: &Value) -> Self {
        Self {
            number: pull["number"].as_u64().unwrap_or_default(),
            title: text(pull, &["title"]),
            url: text(pull, &["url"]),
            state: text(pull, &["state"]).to_lowercase(),
            draft: pull["isDraft"] == true,
            author: text(&pull["author"], &["login"]),
            branch: text(pull, &["headRefName"]),
            head: text(pull, &["headRefOid"]),
            mergeable: text(pull, &["mergeable"]).to_lowercase(),
            review: text(pull, &["reviewDecision"]).to_lowercase(),
            checks: latest_runs(&pull["statusCheckRollup"]).map(Check::from).collect(),
        }
    }
}

/// The forge also lists the runs of a check that a later one has replaced, which have often been
/// cancelled. One that has not started is the latest.
fn latest_runs(rollup: &Value) -> impl Iterator<Item = &Value> {
    let mut runs = Vec::from_iter(rollup.as_array().into_iter().flatten());
    runs.sort_by_cached_key(|run| {
        let started = text(run, &["startedAt"]);
        (started.starts_with('2'), Reverse(started))
    });
    let mut seen = HashSet::new();
    runs.into_iter().filter(move |run| {
        seen.insert((text(run, &["workflowName"]), text(run, &["name", "context"])))
    })
}

/// A check is either a check run or a commit status, which name their fields differently.
impl From<&Value> for Check {
    fn from(check: &Value) -> Self {
        let result = match &*text(check, &["conclusion", "state"]) {
            "SUCCESS" | "NEUTRAL" | "SKIPPED" => CheckResult::Passed,
            "" | "PENDING" | "EXPECTED" | "STALE" => CheckResult::Pending,
            _ => CheckResult::Failed,
        };
        let (name, url) =
            (text(check, &["name", "context"]), text(check, &["detailsUrl", "targetUrl"]));
        Self { name, result, url }
    }
}

/// The first of `keys` that holds some text.
fn text(object: &Value, keys: &[&str]) -> String {
    let mut texts = keys.iter().filter_map(|key| object[key].as_str());
    texts.find(|text| !text.is_empty()).unwrap_or_default().to_owned()
}

/// The number in the last address of a pull request in `text`.
pub(super) fn pull_in(text: &str) -> Option<u64> {
    text.rsplit_once("/pull/")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
