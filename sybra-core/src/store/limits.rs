//! What limits runs across sessions and processes: slots, the day's spend and provider outages.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, params};

use super::db::begin;
use super::{FileLock, Store};
use crate::model::{Outage, Result, SessionId, Timestamp, Usd};

impl Store {
    /// Joins the queue for a slot, if the session is not in it, and says whether it is now among
    /// the first `limit`. A place whose owner has died is given up.
    pub async fn claim_slot(&self, session: &SessionId, limit: Option<u32>) -> Result<bool> {
        let (session, paths) = (session.clone(), self.paths.clone());
        let job = move |db: &mut rusqlite::Connection| {
            let db = begin(db)?;
            db.execute("INSERT OR IGNORE INTO slots (session) VALUES (?)", [session.as_str()])?;
            let queue: Vec<String> = db
                .prepare("SELECT session FROM slots ORDER BY place")?
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            let mut free = limit.unwrap_or(u32::MAX);
            for ahead in queue.iter().take_while(|id| limit.is_some() && *id != session.as_str()) {
                if !FileLock::is_held(&paths.session(&ahead.parse()?).owner_lock()) {
                    db.execute("DELETE FROM slots WHERE session = ?", [ahead])?;
                } else {
                    free = free.saturating_sub(1);
                }
            }
            db.commit()?;
            Ok(free > 0)
        };
        self.db.call(job).await
    }

    /// Leaves the queue, and wakes those that wait in it.
    pub async fn release_slot(&self, session: &SessionId) -> Result<()> {
        let (id, notifier) = (session.to_string(), self.notifier.clone());
        let job = move |db: &mut rusqlite::Connection| {
            let released = db.execute("DELETE FROM slots WHERE session = ?", [id])? > 0;
            if released && db.prepare("SELECT 1 FROM slots")?.exists([])? {
                notifier.slot_freed();
            }
            Ok(())
        };
        self.db.call(job).await
    }

    /// Moves the spend of the day that holds `now` from `before` to `after`.
    pub async fn spend(&self, now: Timestamp, before: Usd, after: Usd) -> Result<()> {
        let change = to_column(after) - to_column(before);
        let sql = "INSERT INTO spend (day, spent) VALUES (?1, max(?2, 0))
                   ON CONFLICT DO UPDATE SET spent = max(min(spent + ?2, 1 << 61), 0)";
        self.db.call(move |db| Ok(db.prepare_cached(sql)?.execute([day(now), change])?)).await?;
        Ok(())
    }

    /// What all sessions have spent on the day that holds `now`, and its cap if that was raised.
    pub async fn spent_today(&self, now: Timestamp) -> Result<(Usd, Option<Usd>)> {
        let sql = "SELECT spent, raised_cap FROM spend WHERE day = ?";
        let row: Option<(i64, Option<i64>)> = self
            .db
            .call(move |db| Ok(db.query_row(sql, [day(now)], |row| row.try_into()).optional()?))
            .await?;
        let (spent, cap) = row.unwrap_or_default();
        let usd = |nanos: i64| Usd::nanos(nanos.unsigned_abs());
        Ok((usd(spent), cap.map(usd)))
    }

    pub async fn raise_daily_cap(&self, now: Timestamp, cap: Usd) -> Result<()> {
        let sql = "INSERT INTO spend (day, raised_cap) VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET raised_cap = ?2";
        self.db.call(move |db| Ok(db.execute(sql, [day(now), to_column(cap)])?)).await?;
        Ok(())
    }

    /// Records that a provider is not to be chosen before `until`.
    pub async fn set_outage(&self, provider: &str, outage: Outage, until: Timestamp) -> Result<()> {
        let provider = provider.to_owned();
        let sql = "REPLACE INTO outages (provider, until, outage) VALUES (?, ?, ?)";
        self.db
            .call(move |db| {
                let outage = serde_json::to_string(&outage)?;
                db.execute(sql, params![provider, until.unix_millis(), outage])?;
                Ok(())
            })
            .await
    }

    pub async fn clear_outage(&self, provider: &str) -> Result<()> {
        let (provider, sql) = (provider.to_owned(), "DELETE FROM outages WHERE provider = ?");
        self.db.call(move |db| Ok(db.execute(sql, [provider])?)).await?;
        Ok(())
    }

    /// The outages that still hold at `now`, by provider.
    pub async fn outages(&self, now: Timestamp) -> Result<BTreeMap<String, Outage>> {
        self.db
            .call(move |db| {
                db.prepare("SELECT outage, provider FROM outages WHERE until > ?")?
                    .query_and_then([now.unix_millis()], |row| {
                        Ok((row.get(1)?, super::db::from_json(row)?))
                    })?
                    .collect()
            })
            .await
    }
}

fn day(time: Timestamp) -> i64 {
    time.unix_millis().div_euclid(86_400_000)
}

/// Clamped so that the sum of two never overflows.
fn to_column(amount: Usd) -> i64 {
    amount.as_nanos().min(1 << 61).cast_signed()
}
