//! `inbox`, `approve`, `reject` and `answer`: the requests that wait for a person.

use clap::Args;
use sybra::{Answer, Grant, Inquiry, Request, Result, Subject};

use super::report;
use crate::app::App;
use crate::failure::Outcome;
use crate::output::Line;
use crate::owner::{self, Job, Started};
use crate::views::request::{card, how_to_answer};
use crate::views::{age, session};

/// What the model reads when a person gives no reason.
pub(crate) const DEFAULT_REASON: &str = "the user did not allow this";

/// List every request that waits for you, across sessions
#[derive(Debug, Args)]
pub(crate) struct Inbox {}

impl Inbox {
    pub async fn run(self, app: &App) -> Outcome {
        let (requests, out) = (app.sybra().await?.inbox().await?, &app.out);
        if out.is_json() {
            return out.show(&requests, || []);
        }
        for (index, request) in requests.iter().enumerate() {
            let info = app.session(request.session.as_str()).await?.info().await?;
            let title =
                session::name(&info).dim(format_args!(" · {} ago", age(request.created_at)));
            let top = (index > 0).then(Line::default).into_iter().chain([title.cut(out.width())]);
            out.print(top.chain(card(request, out.width())).chain([how_to_answer(request)]))?;
        }
        if requests.is_empty() {
            out.say("Nothing waits for you.");
            out.next([("ls".into(), "see the sessions")]);
        }
        Ok(())
    }
}

#[derive(Debug, Args)]
struct Which {
    /// The request's id, or the start of it
    #[arg(value_name = "REQUEST")]
    request: String,
}

impl Which {
    async fn answer(&self, app: &App, done: &str, answer: Answer) -> Outcome {
        let request = app.sybra().await?.request(&self.request).await?;
        app.out.during("Answering", give(app, &request, answer)).await?;
        let summary = match &request.subject {
            Subject::Question { inquiry: Inquiry::Plan(_) } => "the plan",
            _ => &request.summary,
        };
        app.out.say(Line::from(done).plain(" ").dim(summary).cut(app.out.width()));
        report(app, &app.session(request.session.as_str()).await?).await
    }
}

/// Approve a request; approving an escalation continues the run
#[derive(Debug, Args)]
pub(crate) struct Approve {
    #[command(flatten)]
    which: Which,
    /// Approve the same for the rest of the run
    #[arg(long)]
    always: bool,
    /// Approve the same in every session of the repository
    #[arg(long)]
    save: bool,
}

impl Approve {
    pub async fn run(self, app: &App) -> Outcome {
        let grant = if self.save { Grant::Repository } else { for_the_run(self.always) };
        self.which.answer(app, "Approved", Answer::approve().remember(grant)).await
    }
}

/// Reject a request; rejecting an escalation kills the run
#[derive(Debug, Args)]
pub(crate) struct Reject {
    #[command(flatten)]
    which: Which,
    /// Why, for the model to read
    #[arg(long, value_name = "TEXT", default_value = DEFAULT_REASON, allow_hyphen_values = true)]
    reason: String,
    /// Reject the same for the rest of the run
    #[arg(long)]
    always: bool,
}

impl Reject {
    pub async fn run(self, app: &App) -> Outcome {
        let answer = Answer::reject(self.reason).remember(for_the_run(self.always));
        self.which.answer(app, "Rejected", answer).await
    }
}

/// Answer an agent's questions
#[derive(Debug, Args)]
pub(crate) struct Reply {
    #[command(flatten)]
    which: Which,
    /// One answer for each question, in order
    #[arg(value_name = "TEXT", required = true)]
    answers: Vec<String>,
}

impl Reply {
    pub async fn run(self, app: &App) -> Outcome {
        self.which.answer(app, "Answered", Answer::reply(self.answers)).await
    }
}

/// Answers a request. An escalation can outlive its owner, so its answer goes through a new one.
pub(crate) async fn give(app: &App, request: &Request, answer: Answer) -> Result<()> {
    if !matches!(request.subject, Subject::Escalation { .. }) {
        return app.sybra().await?.answer(&request.id, answer).await;
    }
    let job = Job::Answer { request: Box::new(request.clone()), answer };
    owner::order::<Started>(app, &job).await.map(drop)
}

fn for_the_run(always: bool) -> Grant {
    if always { Grant::Run } else { Grant::Once }
}
