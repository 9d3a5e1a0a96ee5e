//! The audit log.

use rusqlite::params;

use super::Store;
use super::db::from_json;
use crate::model::{AuditEntry, Result, SessionId, Timestamp};

/// Which entries of the audit log to read. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditQuery {
    /// Only those from this time on.
    pub since: Option<Timestamp>,
    /// Only those before this time.
    pub until: Option<Timestamp>,
    /// Only those whose kind starts with this.
    pub kind: Option<String>,
    /// Only those about this session.
    pub session: Option<SessionId>,
}

impl Store {
    /// Appends an entry. It is queued at once, ahead of every later write, so the future need not
    /// be awaited where speed matters.
    pub fn audit(&self, entry: AuditEntry) -> impl Future<Output = Result<()>> + Send + use<> {
        let json = self.redactor.json(&entry);
        self.db.call(move |db| {
            let session = entry.session.as_ref().map(SessionId::as_str);
            db.prepare_cached(
                "INSERT INTO audit (time, kind, session, entry) VALUES (?, ?, ?, ?)",
            )?
            .execute(params![entry.time.unix_millis(), entry.kind, session, json])?;
            Ok(())
        })
    }

    /// Waits until every entry that is queued has been written, or has failed to be.
    pub async fn caught_up(&self) {
        self.db.call(|_| Ok(())).await.ok();
    }

    /// The matching entries, oldest first.
    pub async fn audit_log(&self, query: AuditQuery) -> Result<Vec<AuditEntry>> {
        let values = (
            query.since.map_or(i64::MIN, Timestamp::unix_millis),
            query.until.map_or(i64::MAX, Timestamp::unix_millis),
            query.kind.unwrap_or_default(),
            query.session.map(|id| id.to_string()),
        );
        let sql = "SELECT entry FROM audit WHERE time >= ?1 AND time < ?2
                   AND substr(kind, 1, length(?3)) = ?3 AND (?4 IS NULL OR session = ?4)
                   ORDER BY time, rowid";
        self.db.call(move |db| db.prepare(sql)?.query_and_then(values, from_json)?.collect()).await
    }
}
