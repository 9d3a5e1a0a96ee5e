//! `sync`, `merge`, `push` and `pr`: getting a session's work into a branch.

use clap::Args;
use sybra::{Approved, Error, ErrorKind, Merged, PullRequest, Pushed, Session, Synced};

use super::{Id, run};
use crate::app::App;
use crate::failure::Outcome;
use crate::follow::{exit_for, sign_off};
use crate::json;
use crate::output::Line;
use crate::output::style::{BOLD, YELLOW};
use crate::owner::{self, Job, SyncReport};
use crate::views::session::next_steps;
use crate::views::{change, done, list};
use crate::{terminal, values};

/// Bring the target branch's newer commits into a session
///
/// A conflict goes to the agent, which is followed as by `sybra send`.
#[derive(Debug, Args)]
pub(crate) struct Sync {
    #[command(flatten)]
    id: Id,
    /// Return once a conflict has been handed to the agent
    #[arg(long, short)]
    detach: bool,
}

impl Sync {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, out) = (self.id.session(app).await?, &app.out);
        let (id, job) = (session.id(), Job::Sync { session: session.id().clone() });
        let SyncReport { synced, handed } = out.during("Syncing", owner::order(app, &job)).await?;
        let Synced { branch, conflicts, .. } = &synced;
        out.print([match (synced.up_to_date, conflicts.is_empty()) {
            (true, _) => format!("Already up to date with {branch}.").into(),
            (_, true) => done(format!("Brought in {branch} at {}", synced.commit.short())),
            _ => Line::new(YELLOW, format_args!("! {branch} conflicts in {}", list(conflicts))),
        }])?;

        let followed = handed.as_ref().filter(|_| !self.detach);
        let info = match followed {
            Some(started) => run::watch(app, &session, started.seq).await?,
            None => session.info().await?,
        };
        out.show(&json::Done { what: &synced, status: info.status }, || [])?;
        if handed.is_none() && !conflicts.is_empty() {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("session {id} has no agent to resolve the conflict"),
            )
            .with_hint(format!("run `sybra run --session {id} 'Resolve the merge conflict'`"))
            .into());
        }
        if handed.is_none() {
            out.next([(format!("review {id}"), "see the change on its new base")]);
            return Ok(());
        }
        sign_off(app, &info, if followed.is_some() { exit_for(&info) } else { Ok(()) })
    }
}

#[derive(Debug, Args)]
struct Approval {
    #[command(flatten)]
    id: Id,
    /// Approve the current revision, seen or not
    #[arg(long, short)]
    yes: bool,
}

impl Approval {
    /// The user's approval of the revision last seen, or of one that is shown and confirmed now.
    async fn get(&self, app: &App, question: &str) -> Outcome<(Session, Approved)> {
        let (session, out) = (self.id.session(app).await?, &app.out);
        let review = async { if self.yes { session.review().await } else { session.seen().await } };
        let review = match out.during("Taking a snapshot", review).await {
            Err(unseen) if unseen.kind() == ErrorKind::Unreviewed && out.can_ask() => {
                let review = session.review().await?;
                out.print(change::summary(&session.info().await?, &review, out.width()))?;
                out.say("");
                if !terminal::confirm(out, question).await {
                    return Err(unseen.into());
                }
                review
            }
            review => review?,
        };
        review.mark_seen().await?;
        let approved =
            out.during("Running the required reviewers", review.approve_as(app.env.user())).await?;
        Ok((session, approved))
    }
}

/// Land the revision last seen on a local branch
///
/// It refuses if the session has changed since `sybra review` or `sybra diff`, or was never seen;
/// on a terminal it then shows the summary and asks.
#[derive(Debug, Args)]
pub(crate) struct Merge {
    #[command(flatten)]
    approval: Approval,
    /// Land the whole change as one commit
    #[arg(long)]
    squash: bool,
    /// Copy the commits onto the branch, with no merge commit
    #[arg(long, conflicts_with = "squash")]
    rebase: bool,
    /// The branch to land on [default: the one checked out at creation]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// The message of the squashed commit or the merge commit
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

impl Merge {
    pub async fn run(self, app: &App) -> Outcome {
        let mut how = match (self.squash, self.rebase) {
            (true, _) => sybra::Merge::squash(),
            (_, true) => sybra::Merge::rebase(),
            _ => sybra::Merge::default(),
        };
        how = self.into.into_iter().fold(how, sybra::Merge::onto);
        how = self.message.into_iter().fold(how, sybra::Merge::message);
        let (session, approved) = self.approval.get(app, "Merge this?").await?;
        // No spinner: signing may ask for a passphrase on the terminal.
        let merged = session.merge(&approved, how).await?;
        let (Merged { branch, commit, previous, .. }, info) = (&merged, session.info().await?);
        let line = match commit == previous {
            true => done(format!("{branch} has the whole change already")),
            false => done("Merged into ").with(BOLD, branch).dim(format_args!(
                " {}..{}",
                previous.short(),
                commit.short()
            )),
        };
        app.out.show(&json::Done { what: &merged, status: info.status }, || [line])?;
        app.out.next(next_steps(&info));
        Ok(())
    }
}

/// Push the revision last seen to a remote
///
/// It never pushes to main, master or the remote's default branch. It refuses an unseen revision as
/// `sybra merge` does.
#[derive(Debug, Args)]
pub(crate) struct Push {
    #[command(flatten)]
    to: Destination,
}

#[derive(Debug, Args)]
struct Destination {
    #[command(flatten)]
    approval: Approval,
    /// The branch on the remote [default: the session's]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The remote [default: the one that git would use]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
}

impl Destination {
    fn push(&self) -> sybra::Push {
        let to = self.branch.iter().fold(sybra::Push::default(), sybra::Push::branch);
        self.remote.iter().fold(to, sybra::Push::remote)
    }
}

impl Push {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, approved) = self.to.approval.get(app, "Push this?").await?;
        show_pushed(app, &session.push(&approved, self.to.push()).await?)?;
        app.out.next([(format!("pr {}", session.id()), "open a pull request")]);
        Ok(())
    }
}

/// Push, and open or update a pull request with `gh`
#[derive(Debug, Args)]
pub(crate) struct Pr {
    #[command(flatten)]
    to: Destination,
    /// The title [default: the session's]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// The description, or `-` to read it from standard input [default: a list of the commits]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
}

impl Pr {
    pub async fn run(self, app: &App) -> Outcome {
        let mut request = self.title.into_iter().fold(PullRequest::default(), PullRequest::title);
        if let Some(body) = self.body {
            request = request.body(values::text_or_stdin(body).await?);
        }
        if self.draft {
            request = request.draft();
        }
        let (session, approved) =
            self.to.approval.get(app, "Open a pull request for this?").await?;
        show_pushed(app, &session.pull_request(&approved, request.push(self.to.push())).await?)?;
        let id = session.id();
        app.out.next([
            (format!("send {id} TEXT"), "ask for changes"),
            (format!("rm {id}"), "remove the session"),
        ]);
        Ok(())
    }
}

fn show_pushed(app: &App, pushed: &Pushed) -> Outcome {
    let Pushed { remote, branch, commit, url, .. } = pushed;
    let line = done(format!("Pushed {} to ", commit.short()))
        .with(BOLD, format_args!("{remote}/{branch}"));
    app.out.show(pushed, || [line].into_iter().chain(url.as_deref().map(Line::from)))
}
