//! `review`, `diff` and `comment`: looking at what a session changed.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use sybra::{Error, ErrorKind, Ruling, Session, Verdict};

use super::Id;
use crate::app::App;
use crate::failure::Outcome;
use crate::follow::{Follower, unless_left};
use crate::json;
use crate::owner::{self, Job};
use crate::views::stream::Detail;
use crate::views::{change, count};
use crate::{terminal, values};

/// How often a session is looked at for a new turn while the reviewers are at work.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Debug, Args)]
struct Scope {
    #[command(flatten)]
    id: Id,
    /// Show only what changed since the revision last seen
    #[arg(long)]
    since_seen: bool,
}

impl Scope {
    /// The whole review, and the part of it to show.
    async fn review(
        &self,
        app: &App,
        session: &Session,
    ) -> Outcome<(sybra::Review, sybra::Review)> {
        let whole = app.out.during("Taking a snapshot", session.review()).await?;
        let shown = if self.since_seen { whole.since_seen().await? } else { whole.clone() };
        Ok((whole, shown))
    }
}

/// Show the commits and files, and mark this revision as seen
///
/// Uncommitted work is included. The exit code is 1 if a reviewer does not pass the change.
#[derive(Debug, Args)]
pub(crate) struct Review {
    #[command(flatten)]
    scope: Scope,
    /// Also have a reviewer judge it: `checks` or `agent`; repeatable
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
    /// First send the reviewers' findings to the agent and judge again, at most N times
    #[arg(long, value_name = "N")]
    refine: Option<u32>,
}

impl Review {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, out) = (self.scope.id.session(app).await?, &app.out);
        let refined = match self.refine {
            Some(rounds) => Some(refine(app, &session, rounds, self.reviewer.clone()).await?),
            None => None,
        };
        let (whole, shown) = self.scope.review(app, &session).await?;
        let verdicts = match refined {
            Some(verdicts) => verdicts,
            None if self.reviewer.is_empty() => Vec::new(),
            None => out.during("Judging", whole.verdicts(&self.reviewer)).await?,
        };
        whole.mark_seen().await?;

        let (info, width) = (session.info().await?, out.width());
        let judgements = verdicts.iter().flat_map(|verdict| change::verdict(verdict, width));
        let lines = || change::summary(&info, &shown, width).into_iter().chain(judgements);
        out.show(&json::Judged { review: &shown, verdicts: &verdicts }, lines)?;

        let id = session.id();
        if let Some(verdict) =
            verdicts.iter().find(|it| matches!(it.ruling, Ruling::Failed | Ruling::Broke))
        {
            let name = &verdict.reviewer;
            return Err(Error::new(
                ErrorKind::Rejected,
                format!("`{name}` did not pass the change"),
            )
            .with_hint(format!(
                "run `sybra review {id} --reviewer {name} --refine 2` to have the agent fix it"
            ))
            .into());
        }
        out.next(match whole.files().is_empty() {
            true => {
                vec![(format!("send {id} TEXT"), "give it work"), (format!("rm {id}"), "remove it")]
            }
            false => {
                vec![(format!("diff {id}"), "read the patch"), (format!("merge {id}"), "land it")]
            }
        });
        Ok(())
    }
}

/// Has an owner run the cycle, and meanwhile follows the agent's turns.
async fn refine(
    app: &App,
    session: &Session,
    rounds: u32,
    reviewers: Vec<String>,
) -> Outcome<Vec<Verdict>> {
    let job = Job::Refine { session: session.id().clone(), rounds, reviewers };
    if app.out.is_json() {
        return Ok(owner::order(app, &job).await?);
    }
    let mut follower =
        Follower::new(app, session, session.last_seq().await? + 1, Detail::Short).await?;
    let cycle = async {
        let turns = async {
            loop {
                follower.until_settled().await?;
                app.out.spin("Judging");
                let seen = session.last_seq().await?;
                while session.last_seq().await? == seen && session.info().await?.status.is_settled()
                {
                    tokio::time::sleep(LOOK_AGAIN).await;
                }
            }
        };
        tokio::select! {
            verdicts = owner::order(app, &job) => Ok(verdicts),
            failure = turns => failure,
        }
    };
    let verdicts = unless_left(app, session, cycle).await?;
    app.out.stop_spinner();
    follower.catch_up().await?;
    app.out.print(["".into()])?;
    Ok(verdicts?)
}

/// Print a session's patch, and mark this revision as seen
///
/// On a terminal it is coloured and paged with $PAGER. To a pipe it is exact. Lockfiles, generated,
/// huge and binary files are a line of notice unless they are asked for.
#[derive(Debug, Args)]
pub(crate) struct Diff {
    #[command(flatten)]
    scope: Scope,
    /// Only this file, by its path from the root of the repository
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Collapse nothing, so that `git apply` reproduces the revision
    #[arg(long, conflicts_with = "file")]
    full: bool,
}

impl Diff {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, out) = (self.scope.id.session(app).await?, &app.out);
        let (whole, shown) = self.scope.review(app, &session).await?;
        let patch = match &self.file {
            _ if self.full => shown.full_patch().await?,
            Some(file) => shown.file_patch(file).await?,
            None => shown.patch().await?,
        };
        whole.mark_seen().await?;
        if out.is_json() {
            let patch = String::from_utf8_lossy(&patch);
            return out.show(
                &json::Patch { base: shown.base(), revision: shown.revision(), patch: &patch },
                || [],
            );
        }
        if !out.is_terminal() {
            return out.data(&patch);
        }
        if patch.is_empty() {
            out.say("No files changed.");
        }
        terminal::page(app, change::patch(&patch)).await?;
        let id = session.id();
        out.next([
            (format!("merge {id}"), "land it"),
            (format!("comment {id} PATH:LINE TEXT"), "ask for a change"),
        ]);
        Ok(())
    }
}

/// Queue a line comment for the next `sybra send`
#[derive(Debug, Args)]
pub(crate) struct Comment {
    #[command(flatten)]
    id: Id,
    /// The file, from the root of the repository, and a line of it as the session has it
    #[arg(value_name = "PATH:LINE", value_parser = place)]
    place: (PathBuf, u32),
    /// The comment, or `-` to read it from standard input
    text: String,
}

impl Comment {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, (path, line)) = (self.id.session(app).await?, self.place);
        let comment = sybra::Comment::new(path, line, values::text_or_stdin(self.text).await?);
        session.comment(comment).await?;
        let queued = session.comments().await?;
        app.out.show(&queued, || [format!("{} queued.", count(queued.len(), "comment")).into()])?;
        app.out.next([(format!("send {}", session.id()), "send what is queued to the agent")]);
        Ok(())
    }
}

fn place(text: &str) -> Result<(PathBuf, u32), &'static str> {
    let parts =
        text.rsplit_once(':').and_then(|(path, line)| Some((path.into(), line.parse().ok()?)));
    parts.ok_or("write it like src/main.rs:42")
}
