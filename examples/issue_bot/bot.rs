//! From an issue to a pull request.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sybra::{
    Answer, Ask, PullRequest, Result, Session, SessionId, SessionInfo, Status, Sybra, Usd,
};
use tokio::sync::watch;

#[derive(Deserialize)]
pub struct Issue {
    number: u64,
    title: String,
    #[serde(default)]
    body: String,
}

#[derive(Clone, Serialize)]
pub struct Job {
    issue: String,
    title: String,
    /// The pull request's address or what went wrong, once either is known.
    outcome: Option<Result<String, String>>,
}

#[derive(Clone)]
pub struct Bot {
    pub sybra: Sybra,
    pub jobs: watch::Sender<BTreeMap<SessionId, Job>>,
    repo: PathBuf,
}

impl Bot {
    /// Takes up whatever an earlier process left unfinished.
    pub async fn start(sybra: Sybra, repo: &Path) -> Result<Self> {
        let bot = Self { sybra, jobs: watch::Sender::default(), repo: repo.into() };
        for info in bot.sybra.list().await? {
            bot.attend(bot.sybra.get(info.id).await?).await?;
        }
        Ok(bot)
    }

    /// Puts an agent to work. Thanks to the key, an issue that is sent twice gets one session.
    pub async fn take(&self, Issue { number, title, body }: Issue) -> Result<SessionId> {
        let prompt = format!("Resolve this issue, and commit your work.\n\n# {title}\n\n{body}");
        let session = (self.sybra.session(&self.repo, prompt).title(title))
            .key(format!("issue-{number}"))
            .label("issue", number.to_string())
            .ask(Ask::Red)
            .max_cost(Usd::dollars(2))
            .start()
            .await?;
        self.attend(session).await
    }

    /// Answers a request. To approve an escalation resumes the run, so its job starts over.
    pub async fn answer(&self, request: &str, answer: Answer) -> Result<SessionId> {
        let session = self.sybra.get(self.sybra.request(request).await?.session).await?;
        self.sybra.answer(request, answer.by("the bot's page")).await?;
        self.attend(session).await
    }

    /// Sees a session through in the background, unless that is under way or has succeeded.
    async fn attend(&self, session: Session) -> Result<SessionId> {
        let SessionInfo { id, title, mut labels, .. } = session.info().await?;
        let Some(issue) = labels.remove("issue") else { return Ok(id) };
        let mut job = Job { issue, title, outcome: None };
        let is_due = self.jobs.send_if_modified(|jobs| match jobs.get(&id) {
            Some(Job { outcome: None | Some(Ok(_)), .. }) => false,
            _ => {
                jobs.insert(id.clone(), job.clone());
                true
            }
        });
        if is_due {
            let all = self.jobs.clone();
            tokio::spawn(async move {
                let outcome = deliver(&session, &job.issue).await;
                job.outcome = Some(outcome.map_err(|error| format!("{error:#}")));
                all.send_modify(|jobs| drop(jobs.insert(session.id().clone(), job)));
            });
        }
        Ok(id)
    }
}

/// Waits for the agent, has it answer the reviewers up to twice, and publishes what they approved.
async fn deliver(session: &Session, issue: &str) -> Result<String> {
    if session.info().await?.status == Status::Interrupted {
        session.resume().await?;
    }
    session.settled().await?.into_result()?;
    let approved = session.refine(2).await?;
    let body = format!("Closes #{issue}.\n\nApproved by: {}.", approved.by());
    let pushed = session.pull_request(&approved, PullRequest::default().body(body)).await?;
    session.remove().await?;
    Ok(pushed.url.unwrap_or_default())
}
