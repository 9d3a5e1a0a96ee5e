//! The inbox: the requests that wait for a person.

use super::Store;
use super::db::from_json;
use crate::model::{Request, RequestId, Result, SessionId};

impl Store {
    pub async fn open_request(&self, request: &Request) -> Result<()> {
        let row =
            (request.id.to_string(), request.session.to_string(), self.redactor.json(request));
        let sql = "INSERT INTO requests (id, session, request) VALUES (?, ?, ?)";
        self.db.call(move |db| Ok(db.execute(sql, row)?)).await?;
        Ok(())
    }

    pub async fn close_request(&self, id: &RequestId) -> Result<()> {
        let id = id.to_string();
        self.db.call(move |db| Ok(db.execute("DELETE FROM requests WHERE id = ?", [id])?)).await?;
        Ok(())
    }

    /// The open requests of one session or of all, oldest first.
    pub async fn requests(&self, session: Option<&SessionId>) -> Result<Vec<Request>> {
        let session = session.map(ToString::to_string);
        let sql = "SELECT request FROM requests WHERE ?1 IS NULL OR session = ?1 ORDER BY rowid";
        self.db
            .call(move |db| db.prepare(sql)?.query_and_then([session], from_json)?.collect())
            .await
    }
}
