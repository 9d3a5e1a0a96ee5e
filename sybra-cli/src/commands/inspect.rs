//! `ls`, `show`, `path`, `logs` and `wait`: looking at sessions.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use clap::Args;
use sybra::{Error, ErrorKind, SessionInfo, Status};

use super::Id;
use crate::app::App;
use crate::failure::Outcome;
use crate::follow::{Follower, exit_for, sign_off, unless_left};
use crate::json;
use crate::values;
use crate::views::session::{details, listing, next_steps, standing};
use crate::views::stream::Detail;

/// List the sessions, oldest first
///
/// It lists those of every repository, or with `--repo` those of one.
#[derive(Debug, Args)]
pub(crate) struct Ls {
    /// Include removed sessions
    #[arg(long, short)]
    all: bool,
}

impl Ls {
    pub async fn run(self, app: &App) -> Outcome {
        let (sybra, out) = (app.sybra().await?, &app.out);
        let mut sessions = if self.all { sybra.list_all().await? } else { sybra.list().await? };
        if app.names_repo() {
            let repository = sybra.repository(app.repo()?).await?;
            sessions.retain(|session| session.repo.as_deref() == Some(repository.path()));
        }
        let Some(newest) = sessions.last() else {
            out.show(&sessions, || [])?;
            out.say("There are no sessions.");
            out.next([("run PROMPT".into(), "start one")]);
            return Ok(());
        };
        out.show(&sessions, || listing(&sessions, out.width()))?;
        out.next([match sessions.iter().any(|session| session.status.needs_person()) {
            true => ("inbox".into(), "see what waits for you"),
            false => (format!("show {}", newest.id), "see one in full"),
        }]);
        Ok(())
    }
}

/// Show one session, and what its work would conflict with
#[derive(Debug, Args)]
pub(crate) struct Show {
    #[command(flatten)]
    id: Id,
}

impl Show {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, out) = (self.id.session(app).await?, &app.out);
        let conflicts = out.during("Looking for conflicts", session.conflicts()).await;
        let shown = json::Inspected {
            session: session.info().await?,
            conflicts_error: conflicts.clone().err(),
            conflicts: conflicts.unwrap_or_default(),
        };
        out.show(&shown, || details(&shown.session, &shown.conflicts, out.width()))?;
        if let Some(error) = &shown.conflicts_error {
            out.warn(&format!("conflicts were not looked for: {error:#}"));
        }
        let is_behind = shown.conflicts.iter().any(|conflict| conflict.session.is_none());
        let sync = is_behind.then(|| (format!("sync {}", session.id()), "bring the target in"));
        out.next(sync.into_iter().chain(next_steps(&shown.session)));
        Ok(())
    }
}

/// Print the path of a session's worktree
#[derive(Debug, Args)]
pub(crate) struct Path {
    #[command(flatten)]
    id: Id,
}

impl Path {
    pub async fn run(self, app: &App) -> Outcome {
        let SessionInfo { id, status, worktree, repo, .. } =
            self.id.session(app).await?.info().await?;
        let path = worktree.ok_or_else(|| {
            let hint = match (repo, status) {
                (None, _) => "only a session that was started in a repository has one".into(),
                (_, Status::Removed) => format!("run `sybra restore {id}` to bring it back"),
                _ => format!("run `sybra exec {id} -- true` to bring it back"),
            };
            Error::new(ErrorKind::WrongState, format!("session {id} has no worktree"))
                .with_hint(hint)
        })?;
        match app.out.is_json() {
            true => app.out.show(&path, || []),
            false => app.out.data(&[path.as_os_str().as_bytes(), b"\n"].concat()),
        }
    }
}

/// Print a session's events; with `--json`, one a line
#[derive(Debug, Args)]
pub(crate) struct Logs {
    #[command(flatten)]
    id: Id,
    /// Go on until the session settles; on a terminal, requests are asked in place
    #[arg(long, short)]
    follow: bool,
    /// Start at the event with this number
    #[arg(long, value_name = "SEQ", default_value_t = 1)]
    from: u64,
    /// Show whole tool calls and results, and the model's reasoning
    #[arg(long)]
    full: bool,
}

impl Logs {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        let detail = if self.full { Detail::Full } else { Detail::Short };
        let mut follower = Follower::new(app, &session, self.from.max(1), detail).await?;
        match self.follow {
            true => unless_left(app, &session, follower.until_settled()).await?,
            false => follower.catch_up().await?,
        }
        sign_off(app, &session.info().await?, Ok(()))
    }
}

/// Wait until a session settles or needs a person
///
/// The exit code is 3 if it needs a person, and 1 if it failed, was interrupted or was stopped.
#[derive(Debug, Args)]
pub(crate) struct Wait {
    #[command(flatten)]
    id: Id,
    /// Fail after this long: seconds, or a span like 90s, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    timeout: Option<Duration>,
}

impl Wait {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        let paused = tokio::time::timeout(self.timeout.unwrap_or(Duration::MAX), session.paused());
        let info = match app.out.during("Waiting", paused).await {
            Ok(info) => info?,
            Err(_) => session.info().await?,
        };
        let SessionInfo { id, status, .. } = &info;
        app.out.show(&info, || [standing(&info)])?;
        if !status.is_settled() && !status.needs_person() {
            let error = Error::new(ErrorKind::TimedOut, format!("session {id} is still {status}"));
            return Err(error.with_hint(format!("wait again, or run `sybra stop {id}`")).into());
        }
        app.out.next(next_steps(&info));
        exit_for(&info)
    }
}
