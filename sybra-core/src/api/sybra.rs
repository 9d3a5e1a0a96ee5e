//! The handle to one state folder.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::start::Target;
use super::{Session, SessionBuilder};
use crate::model::{
    Answer, AuditEntry, Error, ErrorKind, HostEnv, Outage, Request, Result, SessionId, SessionInfo,
    Settings, Timestamp,
};
use crate::session::{Engine, Order};
use crate::store::{AuditQuery, Selection};

/// All the sessions of one state folder, whichever process owns them.
///
/// It is cheap to clone. The runs that it starts or resumes are tasks on the current tokio runtime,
/// and dropping every handle does not stop them. If the runtime or the process ends first, their
/// jails end too and the sessions read as interrupted; [`shutdown`](Self::shutdown) does the same
/// in good order.
#[derive(Clone)]
pub struct Sybra {
    pub(super) engine: Arc<Engine>,
}

impl Sybra {
    /// Prepares a session on a new branch and worktree of the repository around `repo`.
    pub fn session(&self, repo: impl Into<PathBuf>, prompt: impl Into<String>) -> SessionBuilder {
        SessionBuilder::new(self.engine.clone(), Target::Repository(repo.into()), prompt.into())
    }

    /// Prepares a session that has no repository. Its agent works in an empty folder.
    pub fn conversation(&self, prompt: impl Into<String>) -> SessionBuilder {
        SessionBuilder::new(self.engine.clone(), Target::Nowhere, prompt.into())
    }

    /// The session whose id or branch is `name`, or starts with it.
    pub async fn get(&self, name: impl AsRef<str>) -> Result<Session> {
        Ok(self.handle(self.engine.store.find(name.as_ref().trim()).await?))
    }

    /// The sessions that are not removed, oldest first.
    pub async fn list(&self) -> Result<Vec<SessionInfo>> {
        self.select(Selection::Present).await
    }

    /// The sessions, removed ones too, oldest first.
    pub async fn list_all(&self) -> Result<Vec<SessionInfo>> {
        self.select(Selection::Ready).await
    }

    /// The sessions that have changed since `time`, removed ones too, and all that are live or
    /// escalated. It keeps a [`list`](Self::list) up to date at little cost.
    pub async fn list_since(&self, time: Timestamp) -> Result<Vec<SessionInfo>> {
        self.select(Selection::ActiveSince(time)).await
    }

    /// Every request that waits for a person, oldest first.
    pub async fn inbox(&self) -> Result<Vec<Request>> {
        // Reading a session withdraws the requests of an owner that has died.
        self.select(Selection::Active).await?;
        self.engine.store.requests(None).await
    }

    /// The open request whose id is `id`, or starts with it.
    pub async fn request(&self, id: impl AsRef<str>) -> Result<Request> {
        let id = id.as_ref().trim().to_ascii_lowercase();
        let mut found = self.inbox().await?;
        found.retain(|request| !id.is_empty() && request.id.as_str().starts_with(&id));
        match (found.pop(), found.is_empty()) {
            (Some(request), true) => Ok(request),
            (Some(_), false) => {
                Err(Error::invalid(format!("`{id}` could be any of several requests"))
                    .with_hint("give more of the id"))
            }
            (None, _) => {
                Err(Error::new(ErrorKind::NotFound, format!("there is no open request `{id}`"))
                    .with_hint("run `sybra inbox` to see those that are"))
            }
        }
    }

    /// Answers a request, and returns once the session's status reflects that. Of two answers, the
    /// second fails with [`ErrorKind::NotFound`].
    ///
    /// Approving an escalation is [`Session::resume`], and rejecting one is [`Session::kill`].
    pub async fn answer(&self, request: impl AsRef<str>, mut answer: Answer) -> Result<()> {
        let Request { id: request, session, .. } = self.request(request).await?;
        answer.by.get_or_insert_with(|| self.engine.env.user().to_owned());
        self.engine.order(&session, Order::Answer { request, answer }).await.map(drop)
    }

    /// The entries of the audit log that match, oldest first.
    pub async fn audit(&self, query: AuditQuery) -> Result<Vec<AuditEntry>> {
        self.engine.store.audit_log(query).await
    }

    /// Adds an entry of the caller's own to the audit log.
    pub async fn record(&self, entry: AuditEntry) -> Result<()> {
        self.engine.store.audit(entry).await
    }

    /// The providers that were last seen to be unavailable and are not expected back yet.
    pub async fn outages(&self) -> Result<BTreeMap<String, Outage>> {
        self.engine.store.outages(Timestamp::now()).await
    }

    /// Returns once this `Sybra` owns no session and has no step under way. A program that starts
    /// runs can await this before it exits.
    pub async fn drained(&self) {
        self.engine.tasks.wait().await;
    }

    /// Ends the runs that this `Sybra` owns, allowing their agents `grace` between `SIGTERM` and
    /// `SIGKILL`, and snapshots their work. They can be resumed by another `Sybra`; this one starts
    /// no more. Dropping the future ends only the wait.
    pub async fn shutdown(&self, grace: Duration) {
        self.engine.shutdown.send_replace(Some(grace));
        self.drained().await;
    }

    /// The state folder.
    pub fn state_dir(&self) -> &Path {
        self.engine.store.paths().root()
    }

    /// The settings that it was built with.
    pub fn settings(&self) -> &Settings {
        &self.engine.settings
    }

    /// The environment that it was built with.
    pub fn env(&self) -> &HostEnv {
        &self.engine.env
    }

    /// The names of the registered providers.
    pub fn providers(&self) -> Vec<String> {
        self.engine.plugins.providers.names()
    }

    /// The names of the host tools that a run is offered unless it names its own.
    pub fn host_tools(&self) -> Vec<String> {
        self.engine.plugins.default_tools()
    }

    /// `text`, with every known secret masked, for a caller that stores text of its own.
    pub fn redact(&self, text: &str) -> String {
        self.engine.store.redactor().text(text)
    }

    pub(super) fn handle(&self, id: SessionId) -> Session {
        Session { engine: self.engine.clone(), id }
    }

    async fn select(&self, selection: Selection) -> Result<Vec<SessionInfo>> {
        let mut sessions = Vec::new();
        for record in self.engine.store.sessions(selection).await? {
            sessions.push(self.engine.describe(self.engine.refreshed(record).await?));
        }
        Ok(sessions)
    }
}

impl fmt::Debug for Sybra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sybra").field("state_dir", &self.state_dir()).finish_non_exhaustive()
    }
}
