//! Reading and writing session records.

use rusqlite::{Connection, params};

use super::db::{Fault, begin, from_json};
use super::journal::{JournalWriter, Line};
use super::{SessionRecord, Store};
use crate::model::{Error, ErrorKind, EventKind, Result, SessionId, Status, Timestamp};

/// Which sessions to list.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Selection {
    /// Those that are ready and not removed.
    Present,
    /// Those that are ready.
    Ready,
    /// Those recorded as having a run under way, or escalated.
    Active,
    /// Those, and any other whose record has changed since this time.
    ActiveSince(Timestamp),
    /// Those still being created, or whose creator died.
    Unready,
}

impl Store {
    /// Adds a session, unless one already has its key: then that one is returned.
    pub async fn insert(&self, record: SessionRecord) -> Result<Option<SessionRecord>> {
        self.db
            .call(move |db| {
                let db = begin(db)?;
                if let Some(existing) = with_key(&db, record.key.as_deref())? {
 return Ok(Some(existing));
}
                db.execute(
                    "INSERT INTO sessions (id, key, status, ready, record) VALUES (?, ?, '', 0, '')",
                    params![record.id.as_str(), record.key],
                )?;
                save(&db, &record)?;
                db.commit()?;
                Ok(None)
            })
            .await
    }

    pub async fn session(&self, id: &SessionId) -> Result<SessionRecord> {
        let id = id.clone();
        self.db.call(move |db| load(db, &id)).await
    }

    pub async fn session_with_key(&self, key: &str) -> Result<Option<SessionRecord>> {
        let key = key.to_owned();
        self.db.call(move |db| with_key(db, Some(&key))).await
    }

    /// The sessions, oldest first.
    pub async fn sessions(&self, selection: Selection) -> Result<Vec<SessionRecord>> {
        let active = "status IN ('queued', 'running', 'awaiting_input', 'escalated')";
        let condition = match selection {
            Selection::Present => "ready AND status != 'removed'",
            Selection::Ready => "ready",
            Selection::Active => active,
            Selection::ActiveSince(time) => {
                &format!("ready AND ({active} OR updated >= {})", time.unix_millis())
            }
            Selection::Unready => "NOT ready",
        };
        let query = format!("SELECT record FROM sessions WHERE {condition} ORDER BY +rowid");
        self.db.call(move |db| db.prepare(&query)?.query_and_then([], from_json)?.collect()).await
    }

    /// The one session that has `name` as its id or branch, or as a prefix of either. Where several
    /// do, an exact match wins, and then one that is not removed.
    pub async fn find(&self, name: &str) -> Result<SessionId> {
        let wanted = name.to_owned();
        let found: Vec<(String, u8)> = self
            .db
            .call(move |db| {
                let mut query = db.prepare(
                    "SELECT id, 2 * NOT (id = ?1 OR branch IS ?1) + (status = 'removed') AS rank
                     FROM sessions WHERE ready AND ?1 != '' AND (
                         id BETWEEN lower(?1) AND lower(?1) || 'g'
                         OR branch BETWEEN ?1 AND ?1 || char(1114111))
                     ORDER BY rank LIMIT 6",
                )?;
                let rows = query.query_map([wanted], |row| row.try_into())?;
                Ok(rows.collect::<Result<_, _>>()?)
            })
            .await?;
        let best: Vec<_> =
            found.iter().filter(|(_, rank)| *rank == found[0].1).map(|(id, _)| &**id).collect();
        match best[..] {
            [id] => id.parse(),
            [] => Err(no_session(name)),
            _ => Err(Error::invalid(format!("`{name}` could be any of {}", best.join(", ")))
                .with_hint("give more of the id")),
        }
    }

    /// Changes a record in one transaction; nothing is written if `change` fails. A new status is
    /// journaled in the same step, so a reader that sees either also sees the other.
    pub async fn update<T: Send + 'static>(
        &self,
        id: &SessionId,
        change: impl FnOnce(&mut SessionRecord) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (id, store) = (id.clone(), self.clone());
        let job = move |db: &mut Connection| {
            let journal = JournalWriter::lock(&store, &id)?;
            let db = begin(db)?;
            let mut record = load(&db, &id)?;
            let before = record.status;
            let value = change(&mut record)?;
            record.updated_at = Timestamp::now();
            save(&db, &record)?;
            if matches!(record.status, Status::Merged | Status::Removed) {
                // An escalation outlives its owner, but not the work that it was about.
                db.execute("DELETE FROM requests WHERE session = ?", [id.as_str()])?;
            }
            db.commit()?;
            if record.status != before {
                let event = EventKind::Status { status: record.status };
                journal.append(vec![Line::new(event, &store.redactor)])?;
            }
            store.notifier.changed(&id);
            Ok(value)
        };
        self.db.call(job).await
    }

    /// Forgets a session and its transcript. Its audit entries stay.
    pub async fn delete(&self, id: &SessionId) -> Result<()> {
        let (id, journal) = (id.clone(), self.paths.journal(id));
        self.db
            .call(move |db| {
                db.execute("DELETE FROM sessions WHERE id = ?", [id.as_str()])?;
                std::fs::remove_file(journal).ok();
                Ok(())
            })
            .await
    }
}

fn with_key(db: &Connection, key: Option<&str>) -> Result<Option<SessionRecord>, Fault> {
    let mut query = db.prepare("SELECT record FROM sessions WHERE key = ?")?;
    query.query_and_then([key], from_json)?.next().transpose()
}

fn load(db: &Connection, id: &SessionId) -> Result<SessionRecord, Fault> {
    let mut query = db.prepare_cached("SELECT record FROM sessions WHERE id = ?")?;
    let record = query.query_and_then([id.as_str()], from_json)?.next();
    record.unwrap_or_else(|| Err(no_session(id.as_str()).into()))
}

fn save(db: &Connection, record: &SessionRecord) -> Result<(), Fault> {
    let branch = record.workspace.as_ref().map(|workspace| &workspace.branch);
    let json = serde_json::to_string(record)?;
    db.prepare_cached(
        "UPDATE sessions SET branch = ?, status = ?, ready = ?, updated = ?, record = ? WHERE id = ?",
    )?
    .execute(params![
        branch,
        record.status.as_str(),
        record.ready, record.updated_at.unix_millis(),
        json,
        record.id.as_str()
    ])?;
    Ok(())
}

fn no_session(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no session `{name}`"))
        .with_hint("run `sybra ls --all` to list them")
}
