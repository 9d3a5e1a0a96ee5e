//! The handle to one session, and what steers its run.

use std::fmt;
use std::sync::Arc;

use super::SessionBuilder;
use super::start::Target;
use crate::model::{Caps, Request, Result, SessionId, SessionInfo, Status};
use crate::session::{Engine, Order};

/// A workspace, if it has one, and a sequence of runs, one live at a time.
///
/// A handle is cheap to clone and works the same in every process. A call that needs an agent to be
/// started makes this process the session's owner; any other goes to the owner that there is.
///
/// Dropping a handle stops nothing. Dropping the future of a call does not undo it: it has either
/// not begun, or runs to its end.
#[derive(Clone)]
pub struct Session {
    pub(super) engine: Arc<Engine>,
    pub(super) id: SessionId,
}

impl Session {
    /// The session's id.
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// The session as it is now.
    pub async fn info(&self) -> Result<SessionInfo> {
        Ok(self.engine.describe(self.engine.record(&self.id).await?))
    }

    /// Waits until no run is under way. While a request waits for a person, one still is.
    pub async fn settled(&self) -> Result<SessionInfo> {
        self.until(Status::is_settled).await
    }

    /// Waits until the session has settled or needs a person.
    pub async fn paused(&self) -> Result<SessionInfo> {
        self.until(|status| status.is_settled() || status.needs_person()).await
    }

    /// Its requests that wait for a person, oldest first.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        self.engine.record(&self.id).await?;
        self.engine.store.requests(Some(&self.id)).await
    }

    /// Prepares a new run, with a conversation and caps of its own, in the same tree.
    pub fn run(&self, prompt: impl Into<String>) -> SessionBuilder {
        SessionBuilder::new(self.engine.clone(), Target::Existing(self.id.clone()), prompt.into())
    }

    /// A provider other than `than` that could run here now, as for a second opinion: it is
    /// installed, has a credential and is in no outage.
    pub async fn other_provider(&self, than: &str) -> Result<Option<String>> {
        let record = self.engine.store.session(&self.id).await?;
        let other = self.engine.other_agent(&record, than, |_| true).await?;
        Ok(other.map(|agent| agent.provider.name().to_owned()))
    }

    /// Sends the next message of the last run, with any queued line comments, and resumes the run if
    /// it has settled. A message is stored before this returns, so no crash loses it.
    ///
    /// It also answers an escalation, except for a cap: then it waits for [`resume`](Self::resume).
    pub async fn send(&self, text: impl Into<String>) -> Result<()> {
        self.engine.complete(self.clone().send_with_comments(text.into())).await
    }

    /// Asks the agent to end its turn. The session settles as idle once it has.
    pub async fn interrupt(&self) -> Result<()> {
        self.order(Order::Interrupt).await
    }

    /// Continues a run that is escalated, interrupted, failed or stopped. A cap that it has
    /// exhausted rises to one and a half times the larger of cap and use.
    pub async fn resume(&self) -> Result<()> {
        self.resume_with(Caps::default()).await
    }

    /// Like [`resume`](Self::resume), with the caps that are set in `caps` replaced. It also changes
    /// the caps of a run that needs no resuming.
    pub async fn resume_with(&self, caps: Caps) -> Result<()> {
        self.order(Order::Continue { caps, by: self.user() }).await
    }

    /// Ends every process of the run: `SIGTERM`, then after the grace period `SIGKILL`. It returns
    /// when they are gone and the work is saved. A session that holds no work loses its worktree
    /// until it is next used.
    pub async fn stop(&self) -> Result<()> {
        self.order(Order::Stop { by: self.user() }).await
    }

    /// Gives up on the run: [`stop`](Self::stop)s it, and marks it as killed.
    pub async fn kill(&self) -> Result<()> {
        self.order(Order::Kill { by: self.user() }).await
    }

    async fn order(&self, order: Order) -> Result<()> {
        self.engine.order(&self.id, order).await.map(drop)
    }

    fn user(&self) -> String {
        self.engine.env.user().to_owned()
    }

    async fn until(&self, reached: fn(Status) -> bool) -> Result<SessionInfo> {
        let mut changes = None;
        loop {
            let record = self.engine.record(&self.id).await?;
            if reached(record.status) {
                return Ok(self.engine.describe(record));
            }
            match &mut changes {
                None => changes = Some(self.engine.store.changes().await),
                Some(changes) => _ = changes.of(&self.id).await,
            }
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.id.as_str()).finish()
    }
}
