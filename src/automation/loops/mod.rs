//! Agents that run on a schedule.

mod file;
mod schedule;
mod tick;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use self::file::{Loop, NewLoop};
pub(super) use self::tick::LABEL;
use self::tick::Occasion;
use super::files::Folder;
use super::files::yaml::unknown;
use super::{Automation, Listing, new_id};
use crate::{AuditEntry, AuditQuery, Error, Result, SessionId, Status, Timestamp, Usd};

/// The loop files. A loop is named by its id, the start of that, or its name.
#[derive(Clone, Debug)]
pub struct Loops(pub(super) Automation);

/// One run of a loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LoopRun {
    /// The loop.
    pub loop_id: String,
    /// Its session, unless it could not start.
    pub session: Option<SessionId>,
    /// When it started.
    pub started_at: Timestamp,
    /// How it ended, which is `idle` if it went well, or how it stands.
    pub status: Status,
    /// What it cost.
    pub cost_usd: Usd,
    /// The start of the agent's final message.
    pub result: Option<String>,
    /// Why it did not finish.
    pub error: Option<String>,
    /// The first 20 things that it was not allowed to do.
    pub denied: Vec<String>,
}

impl Loops {
    /// Every loop.
    pub async fn list(&self) -> Result<Listing<Loop>> {
        Ok(self.folder().list().await?.map(|found| self.dated(Loop::clone(&found))))
    }

    /// Writes a new loop. Its first run is one interval from now, or at its next cron time.
    pub async fn create(&self, NewLoop(mut new): NewLoop) -> Result<Loop> {
        let known = self.0.sybra().providers();
        if let Some(name) =
            new.provider.as_ref().filter(|name| !known.contains(&name.to_lowercase()))
        {
            let known = Vec::from_iter(known.iter().map(String::as_str));
            return Err(Error::invalid(unknown(name, "a provider", &known)));
        }
        (new.id, new.created_at) = (new_id(), Some(Timestamp::now()));
        new.updated_at = new.created_at;
        let created = self.folder().create(&new.id.clone(), new).await?;
        self.record("loop.created", &created).await.map(|()| self.dated(created))
    }

    /// Runs a loop once, enabled or not, and returns when it has ended. Its schedule does not move.
    /// Loops take turns, so it first waits for any other that is running.
    ///
    /// If the future is dropped, the run goes on, but is no longer ended at a cap.
    pub async fn run_now(&self, id: impl AsRef<str>) -> Result<LoopRun> {
        let id = self.get(id.as_ref()).await?.id;
        self.tick(&id, Occasion::ByHand).await
    }

    /// Lets a loop run on its schedule, counted from now.
    pub async fn enable(&self, id: impl AsRef<str>) -> Result<Loop> {
        self.switch(id.as_ref(), true).await
    }

    /// Keeps a loop from running on its schedule. A run that is under way goes on.
    pub async fn disable(&self, id: impl AsRef<str>) -> Result<Loop> {
        self.switch(id.as_ref(), false).await
    }

    /// Deletes a loop's file, even if it is broken.
    pub async fn delete(&self, id: impl AsRef<str>) -> Result<()> {
        match self.get(id.as_ref()).await {
            Ok(found) => {
                self.folder().remove(vec![found.file.clone()]).await?;
                self.record("loop.deleted", &found).await
            }
            Err(_) => self.folder().remove(vec![self.folder().find(id.as_ref()).await?]).await,
        }
    }

    /// A loop's runs, oldest first.
    pub async fn history(&self, id: impl AsRef<str>) -> Result<Vec<LoopRun>> {
        let (id, mut query) = (self.get(id.as_ref()).await?.id, AuditQuery::default());
        query.kind = Some("loop.".into());
        let (mut runs, mut unfinished) = (Vec::<LoopRun>::new(), HashMap::new());
        let entries = self.0.sybra().audit(query).await?.into_iter();
        for entry in entries.filter(|entry| entry.data["loop_id"] == *id) {
            let Ok(run) = serde_json::from_value::<LoopRun>(entry.data) else { continue };
            let index =
                entry.session.as_ref().and_then(|it| unfinished.remove(it)).unwrap_or(runs.len());
            unfinished
                .extend(entry.session.filter(|_| entry.kind == "loop.started").zip(Some(index)));
            runs.splice(index..runs.len().min(index + 1), [run]);
        }
        for (session, index) in unfinished {
            if let Ok(session) = self.0.sybra().get(session).await {
                runs[index] = self.describe(&id, &session).await?;
            }
        }
        Ok(runs)
    }

    /// Runs a loop if it is due. A tick that a crash cut short is taken up again.
    pub(super) async fn run_if_due(&self, id: &str) -> Result<()> {
        let is_due = self
            .dated(self.folder().get(id).await?)
            .next_run_at
            .is_some_and(|due| due <= Timestamp::now());
        if is_due { self.tick(id, Occasion::Scheduled).await.map(drop) } else { Ok(()) }
    }

    pub(super) fn folder(&self) -> &Folder<Loop> {
        &self.0.0.loops
    }

    /// The loop whose id is `name` or starts with it, or else the one with that name.
    pub async fn get(&self, name: impl AsRef<str>) -> Result<Loop> {
        let name = name.as_ref();
        let error = match self.folder().resolve(name).await {
            Ok(id) => return Ok(self.dated(self.folder().get(&id).await?)),
            Err(error) => error,
        };
        let mut named = self.list().await?.items;
        named.retain(|it| it.name.eq_ignore_ascii_case(name.trim()));
        named.pop().filter(|_| named.is_empty()).ok_or(error)
    }

    fn dated(&self, mut found: Loop) -> Loop {
        let schedule = found.schedule(self.0.settings().time_zone.as_deref()).ok();
        let due = schedule.and_then(|it| it.due(found.last_tick(&it), Timestamp::now()));
        found.next_run_at = due.filter(|_| found.enabled);
        found
    }

    async fn switch(&self, name: &str, enabled: bool) -> Result<Loop> {
        let switch = |found: &mut Loop| {
            if found.enabled != enabled {
                (found.enabled, found.updated_at) = (enabled, Some(Timestamp::now()));
                found.last_tick_at = found.updated_at.filter(|_| enabled).or(found.last_tick_at);
            }
            Ok(())
        };
        let switched = self.folder().edit(&self.get(name).await?.id, switch).await?;
        self.record(if enabled { "loop.enabled" } else { "loop.disabled" }, &switched).await?;
        Ok(self.dated(switched))
    }

    async fn record(&self, kind: &str, about: &Loop) -> Result<()> {
        let entry = AuditEntry::new(kind, self.0.user(), &about.name);
        self.0.record(entry.with_data(serde_json::json!({ "loop_id": about.id }))).await
    }
}
