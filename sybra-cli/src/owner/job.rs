//! The calls that are made in an owner's process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sybra::{
    Answer, Ask, Caps, ErrorKind, Host, Mode, Request, Result, Session, SessionBuilder, SessionId,
    Sybra, Synced,
};

use super::process::Owner;

/// Something for an owner to do. Each says what it returns.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    /// Makes a session and starts no agent. Returns [`Started`].
    Create(Box<Start>),
    /// Starts a run. Returns [`Started`].
    Start(Box<Start>),
    /// Sends a message. Returns [`Started`].
    Send { session: SessionId, text: String },
    /// Continues a run, with the caps that are set replaced. Returns [`Started`].
    Continue { session: SessionId, caps: Caps },
    /// Answers a request, which for an escalation can start the agent. Returns [`Started`].
    Answer { request: Box<Request>, answer: Answer },
    /// Brings the target in, and hands any conflict to the agent. Returns [`SyncReport`].
    Sync { session: SessionId },
    /// Judges and sends the findings, by these reviewers or the configured ones. Returns the verdicts.
    Refine { session: SessionId, rounds: u32, reviewers: Vec<String> },
    /// Deletes what was removed. Returns `()` at once.
    EmptyTrash,
    /// Works on a task, a loop or the orchestrator.
    Automation(Box<crate::automation::Order>),
}

/// A session or a run to start. What is unset is left to the library.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Start {
    pub place: Place,
    pub prompt: String,
    pub title: Option<String>,
    pub base: Option<String>,
    pub branch: Option<String>,
    pub sandbox: Option<String>,
    pub key: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<Mode>,
    pub plan: bool,
    pub resume: bool,
    pub schema: Option<Value>,
    pub ask: Option<Ask>,
    pub allow: Vec<String>,
    pub require: Vec<String>,
    pub hosts: Vec<Host>,
    pub caps: Caps,
}

/// Where a run works.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Place {
    /// In a new session of the repository around this absolute path.
    Repository(PathBuf),
    Session(SessionId),
    /// In a new session that has no repository.
    #[default]
    Nowhere,
}

/// A session that a job has acted on.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Started {
    pub session: SessionId,
    /// The number of the first event that can be the job's doing.
    pub seq: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SyncReport {
    pub synced: Synced,
    /// Set if a conflict was handed to the agent.
    pub handed: Option<Started>,
}

impl Job {
    pub(super) async fn perform(self, owner: &Owner) -> Result<Value> {
        let plain = async || owner.open(owner.app.builder()?).await;
        Ok(match self {
            Self::Create(start) => {
                let (sybra, place) = (plain().await?, start.place.clone());
                let session = start.builder(&sybra, owner).await?.create().await?;
                place.prewarm(sybra, owner);
                json!(Started { session: session.id().clone(), seq: 1 })
            }
            Self::Start(start) => json!(start.run(owner).await?),
            Self::Send { session, text } => {
                json!(steer(owner, &session, async |_, it| it.send(&*text).await).await?)
            }
            Self::Continue { session, caps } => {
                json!(steer(owner, &session, async |_, it| it.resume_with(caps).await).await?)
            }
            Self::Answer { request, answer } => {
                let give =
                    async |sybra: &Sybra, _: &_| sybra.answer(&request.id, answer.clone()).await;
                json!(steer(owner, &request.session, give).await?)
            }
            Self::Sync { session } => {
                json!(sync(owner, &plain().await?.get(session).await?).await?)
            }
            Self::Refine { session, rounds, reviewers } => {
                let mut settings = owner.app.config()?.settings();
                if !reviewers.is_empty() {
                    settings.reviewers = reviewers;
                }
                let sybra =
                    owner.open(owner.app.builder_with_tools().await?.settings(settings)).await?;
                let session = sybra.get(session).await?;
                owner.announce(&session, session.last_seq().await? + 1)?;
                json!(session.refine(rounds).await?.verdicts())
            }
            Self::Automation(order) => order.perform(owner).await?,
            Self::EmptyTrash => {
                let sybra = plain().await?;
                owner.then(async move { sybra.empty_trash().await });
                Value::Null
            }
        })
    }
}

/// Makes a call that resumes a run, unless the run is live. The library refuses to resume without
/// the run's host tools, before it changes anything, and only then are their servers started.
async fn steer(
    owner: &Owner,
    id: &SessionId,
    call: impl AsyncFn(&Sybra, &Session) -> Result<()>,
) -> Result<Started> {
    let sybra = owner.open(owner.app.builder()?).await?;
    let session = sybra.get(id).await?;
    let seq = session.last_seq().await? + 1;
    match call(&sybra, &session).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let sybra = owner.open(owner.app.builder_with_tools().await?).await?;
            call(&sybra, &sybra.get(id).await?).await?;
        }
        result => result?,
    }
    owner.announce(&session, seq)?;
    Ok(Started { session: id.clone(), seq })
}

async fn sync(owner: &Owner, session: &Session) -> Result<SyncReport> {
    let synced = session.sync().await?;
    // A session that has had no run has no agent to hand a conflict to.
    let has_agent = !session.info().await?.runs.is_empty();
    let handed = match synced.prompt().filter(|_| has_agent) {
        Some(prompt) => {
            Some(steer(owner, session.id(), async |_, it| it.send(&*prompt).await).await?)
        }
        None => None,
    };
    Ok(SyncReport { synced, handed })
}

impl Place {
    /// Gets a tree ready for the repository's next session, after deleting any that was of no use.
    fn prewarm(self, sybra: Sybra, owner: &Owner) {
        let Self::Repository(dir) = self else { return };
        owner.then(async move {
            let emptied = sybra.empty_trash().await;
            sybra.prewarm(dir).await.and(emptied)
        });
    }
}

impl Start {
    async fn run(self, owner: &Owner) -> Result<Started> {
        let sybra = &owner.open(owner.app.builder_with_tools().await?).await?;
        let seq = match &self.place {
            Place::Session(id) => sybra.get(id).await?.last_seq().await? + 1,
            _ => 1,
        };
        let place = self.place.clone();
        let session = self.builder(sybra, owner).await?.start().await?;
        place.prewarm(sybra.clone(), owner);
        owner.announce(&session, seq)?;
        Ok(Started { session: session.id().clone(), seq })
    }

    async fn builder(self, sybra: &Sybra, owner: &Owner) -> Result<SessionBuilder> {
        type B = SessionBuilder;
        let mut it = match self.place {
            Place::Repository(dir) => sybra.session(dir, self.prompt),
            Place::Session(id) => sybra.get(id).await?.run(self.prompt),
            Place::Nowhere => sybra.conversation(self.prompt),
        };
        it = self.title.into_iter().fold(it, B::title);
        it = self.base.into_iter().fold(it, B::base);
        it = self.branch.into_iter().fold(it, B::continue_branch);
        it = self.sandbox.into_iter().fold(it, B::sandbox);
        it = self.key.into_iter().fold(it, B::key);
        it = self.provider.into_iter().fold(it, B::provider);
        it = self.model.into_iter().fold(it, B::model);
        it = self.effort.into_iter().fold(it, B::effort);
        it = self.mode.into_iter().fold(it, B::mode);
        it = if self.plan { it.plan() } else { it };
        it = if self.resume { it.resume_conversation() } else { it };
        it = self.schema.into_iter().fold(it, B::output_schema);
        it = self.ask.into_iter().fold(it, B::ask);
        it = self.allow.into_iter().fold(it, B::allow);
        it = self.require.into_iter().fold(it, B::require);
        it = self.hosts.into_iter().fold(it, B::allow_host);
        it = self.caps.max_cost.into_iter().fold(it, B::max_cost);
        it = self.caps.max_turns.into_iter().fold(it, B::max_turns);
        it = self.caps.timeout.into_iter().fold(it, B::timeout);
        Ok(it.on_progress(owner.progress()))
    }
}
