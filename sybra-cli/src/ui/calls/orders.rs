//! Carries out what the user has decided. Whatever can start an agent goes to a detached owner.

use sybra::{
    Answer, Grant, Merge, Merged, PullRequest, Pushed, Request, Result, Review, Session, SessionId,
    Subject,
};

use super::automation;
use crate::app::App;
use crate::commands::inbox;
use crate::owner::{self, Job, Started, SyncReport};
use crate::ui::message::{Landing, Order, Report};
use crate::views::list;

pub(super) async fn perform(app: &App, order: Order) -> Result<Report> {
    let session = async |id: &SessionId| app.session(id.as_str()).await;
    let steer = async |job| owner::order::<Started>(app, &job).await;
    let text = match order {
        Order::Start(start) => return started(app, steer(Job::Start(start)).await?.session).await,
        Order::Send(session, text) => {
            format!("Sent to {}", steer(Job::Send { session, text }).await?.session)
        }
        Order::Answer(request, answer) => {
            let text = answered(&request, &answer);
            inbox::give(app, &request, answer).await.map(|()| text)?
        }
        Order::Continue(session, caps) => {
            format!("Resumed {}", steer(Job::Continue { session, caps }).await?.session)
        }
        Order::Interrupt(id) => {
            session(&id).await?.interrupt().await?;
            "Asked the agent to end its turn".into()
        }
        Order::Stop(id) => {
            session(&id).await?.stop().await?;
            format!("Stopped {id}")
        }
        Order::Remove(id) => {
            session(&id).await?.remove().await?;
            owner::order::<()>(app, &Job::EmptyTrash).await?;
            format!("Removed {id}; `sybra restore {id}` brings it back")
        }
        Order::Sync(session) => return sync(app, session).await,
        Order::Comment(id, comment) => {
            session(&id).await?.comment(comment).await?;
            "Queued the comment; m sends it".into()
        }
        Order::MarkSeen(review) => return review.mark_seen().await.map(|()| Report::default()),
        Order::Land { session: id, review, how, text } => {
            land(app, &session(&id).await?, &review, how, text).await?
        }
        Order::Automation(chore) => return automation::perform(app, chore).await,
    };
    Ok(Report { text: Some(text), ..Report::default() })
}

fn answered(request: &Request, answer: &Answer) -> String {
    let is_yes = answer.clone().remember(Grant::Once) == Answer::approve();
    let summary = request.summary.lines().next().unwrap_or_default();
    match (&request.subject, is_yes) {
        (Subject::Escalation { .. }, true) => format!("Resumed {}", request.session),
        (Subject::Escalation { .. }, false) => format!("Killed the run of {}", request.session),
        (Subject::Question { .. }, _) => format!("Answered {}", request.session),
        (_, true) => format!("Approved {summary:.60}"),
        (_, false) => format!("Rejected {summary:.60}"),
    }
}

/// Reports a new run, and any promise that its sandbox or agent does not keep.
pub(super) async fn started(app: &App, id: SessionId) -> Result<Report> {
    let sybra = app.sybra().await?;
    let info = sybra.get(&id).await?.info().await?;
    let gaps = sybra.guarantees(Some(&info.sandbox), info.provider.as_deref())?;
    let gaps: Vec<_> = gaps.iter().map(|gap| gap.promise.to_string()).collect();
    let warning = format!("Started {id}, which drops promises: {}", gaps.join(", "));
    Ok(Report {
        text: Some(format!("Started {id}")),
        warning: (!gaps.is_empty()).then_some(warning),
        session: Some(id),
    })
}

async fn sync(app: &App, session: SessionId) -> Result<Report> {
    let SyncReport { synced, handed } = owner::order(app, &Job::Sync { session }).await?;
    let (branch, conflicts) = (&synced.branch, list(&synced.conflicts));
    let text = match synced.up_to_date {
        true => format!("Already up to date with {branch}"),
        false => format!("Brought in {branch}"),
    };
    let next = if handed.is_some() { "the agent is on it" } else { "start an agent to resolve it" };
    let warning = format!("{branch} conflicts in {conflicts}: {next}");
    Ok(Report {
        text: Some(text),
        warning: (!conflicts.is_empty()).then_some(warning),
        session: None,
    })
}

/// Lands the revision of `review`, whatever the session has done since.
async fn land(
    app: &App,
    session: &Session,
    review: &Review,
    how: Landing,
    text: Option<String>,
) -> Result<String> {
    let approved = review.approve_as(app.env.user()).await?;
    let merge = match how {
        Landing::Merge => Merge::default(),
        Landing::Squash => text.into_iter().fold(Merge::squash(), Merge::message),
        Landing::PullRequest => {
            let request = text.into_iter().fold(PullRequest::default(), PullRequest::title);
            let Pushed { remote, branch, url, .. } =
                session.pull_request(&approved, request).await?;
            return Ok(format!("Pushed to {remote}/{branch} {}", url.unwrap_or_default()));
        }
    };
    let Merged { branch, commit, previous, .. } = session.merge(&approved, merge).await?;
    Ok(match commit == previous {
        true => format!("{branch} has the whole change already"),
        false => format!("Merged into {branch}, which is now at {}", commit.short()),
    })
}
