//! User messages, kept until the agent has them.

use rusqlite::params;

use super::Store;
use crate::backend::Message;
use crate::model::{Result, SessionId};

impl Store {
    pub async fn add_message(
        &self,
        session: &SessionId,
        run: u32,
        message: &Message,
    ) -> Result<()> {
        let (session, id) = (session.clone(), message.id.clone());
        let text = self.redactor.text(&message.text);
        let sql = "INSERT INTO messages (id, session, run, text) VALUES (?, ?, ?, ?)";
        self.db
            .call(move |db| Ok(db.execute(sql, params![id, session.as_str(), run, text])?))
            .await?;
        Ok(())
    }

    pub async fn has_message(&self, id: &str) -> Result<bool> {
        let (id, sql) = (id.to_owned(), "SELECT 1 FROM messages WHERE id = ?");
        self.db.call(move |db| Ok(db.prepare(sql)?.exists([id])?)).await
    }

    pub async fn mark_delivered(&self, id: String) -> Result<()> {
        let sql = "UPDATE messages SET delivered = 1 WHERE id = ?";
        self.db.call(move |db| Ok(db.execute(sql, [id])?)).await?;
        Ok(())
    }

    /// A run's messages, oldest first, each with whether it was delivered.
    pub async fn messages(&self, session: &SessionId, run: u32) -> Result<Vec<(Message, bool)>> {
        let session = session.clone();
        let sql =
            "SELECT id, text, delivered FROM messages WHERE session = ? AND run = ? ORDER BY rowid";
        self.db
            .call(move |db| {
                let mut query = db.prepare(sql)?;
                let rows = query.query_map(params![session.as_str(), run], |row| {
                    Ok((Message { id: row.get(0)?, text: row.get(1)? }, row.get(2)?))
                })?;
                Ok(rows.collect::<Result<_, _>>()?)
            })
            .await
    }
}
