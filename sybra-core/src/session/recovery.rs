//! What is put right after an owner has died.

use super::Engine;
use crate::model::{AuditEntry, Decision, EventKind, Result, SessionId, Status, Subject};
use crate::process::Cell;
use crate::run::Enclosure;
use crate::store::{FileLock, SessionRecord};

impl Engine {
    /// A session's record, true as of now.
    pub async fn record(&self, id: &SessionId) -> Result<SessionRecord> {
        self.refreshed(self.store.session(id).await?).await
    }

    /// `record`, or if its owner has died, what is recorded once that is noted. It needs no plugin.
    pub async fn refreshed(&self, record: SessionRecord) -> Result<SessionRecord> {
        let lock = self.paths(&record.id).owner_lock();
        if record.owner_pid.is_none() || FileLock::is_held(&lock) {
            return Ok(record);
        }
        crate::store::create_private_dir(self.paths(&record.id).dir())?;
        match FileLock::try_take(&lock)? {
            Some(lock) => self.note_death(&record.id, &lock).await,
            None => Ok(record),
        }
    }

    /// Notes an owner's death and ends whatever its jails and runner left.
    pub(super) async fn recover(&self, id: &SessionId, lock: &FileLock) -> Result<()> {
        let record = self.note_death(id, lock).await?;
        Cell::reap(&*self.sandbox(&record)?, &self.paths(id).jails()).await?;
        if let Some(run) = record.runs.last().filter(|_| record.status != Status::Removed) {
            self.plugins.runners.get(&run.options.runner)?.reap(&Enclosure::label(id)).await?;
        }
        Ok(())
    }

    /// With the lock free, a recorded owner is dead. Its escalation outlives it; its other requests
    /// do not.
    async fn note_death(&self, id: &SessionId, _lock: &FileLock) -> Result<SessionRecord> {
        let record = self.store.session(id).await?;
        if record.owner_pid.is_none() {
            return Ok(record);
        }
        for request in self.store.requests(Some(id)).await? {
            if record.status == Status::Escalated
                && matches!(request.subject, Subject::Escalation { .. })
            {
                continue;
            }
            let (decision, by) = (Decision::deny("the session's owner died"), "sybra");
            self.store.close_request(&request.id).await?;
            self.store.audit(AuditEntry::decided(&request, &decision, by)).await?;
            self.store
                .record(id, EventKind::Answered { request: request.id, decision, by: by.into() })
                .await?;
        }
        self.store.release_slot(id).await?;
        let change = |record: &mut SessionRecord| {
            record.owner_pid = None;
            if !record.status.is_settled() {
                record.status = Status::Interrupted;
            }
            Ok(record.clone())
        };
        self.store.update(id, change).await
    }
}
