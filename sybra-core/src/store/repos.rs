//! What the user has granted a repository: trust in its configuration, and saved approvals.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Store;
use crate::model::Result;

impl Store {
    pub async fn trust(&self, repo: &Path, hash: &str) -> Result<()> {
        let (row, sql) =
            ((column(repo), hash.to_owned()), "INSERT OR IGNORE INTO trust VALUES (?, ?)");
        self.db.call(move |db| Ok(db.execute(sql, row)?)).await?;
        Ok(())
    }

    /// The hashes of every configuration of `repo` that has been trusted.
    pub async fn trusted(&self, repo: &Path) -> Result<Vec<String>> {
        self.texts("SELECT hash FROM trust WHERE repo = ?", repo).await
    }

    pub async fn save_grant(&self, repo: &Path, key: &str, summary: &str) -> Result<()> {
        let row = (column(repo), key.to_owned(), self.redactor.text(summary));
        self.db
            .call(move |db| Ok(db.execute("REPLACE INTO grants VALUES (?, ?, ?)", row)?))
            .await?;
        Ok(())
    }

    pub async fn has_grant(&self, repo: &Path, key: &str) -> Result<bool> {
        let (row, sql) =
            ((column(repo), key.to_owned()), "SELECT 1 FROM grants WHERE repo = ? AND key = ?");
        self.db.call(move |db| Ok(db.prepare_cached(sql)?.exists(row)?)).await
    }

    /// The saved approvals in words, oldest first.
    pub async fn grants(&self, repo: &Path) -> Result<Vec<String>> {
        self.texts("SELECT summary FROM grants WHERE repo = ? ORDER BY rowid", repo).await
    }

    /// Withdraws all trust and every saved approval.
    pub async fn revoke(&self, repo: &Path) -> Result<()> {
        let repo = column(repo);
        self.db
            .call(move |db| {
                db.execute("DELETE FROM trust WHERE repo = ?", [&repo])?;
                db.execute("DELETE FROM grants WHERE repo = ?", [&repo])?;
                Ok(())
            })
            .await
    }

    async fn texts(&self, sql: &'static str, repo: &Path) -> Result<Vec<String>> {
        let repo = column(repo);
        self.db
            .call(move |db| {
                Ok(db
                    .prepare(sql)?
                    .query_map([repo], |row| row.get(0))?
                    .collect::<Result<_, _>>()?)
            })
            .await
    }
}

fn column(repo: &Path) -> Vec<u8> {
    repo.as_os_str().as_bytes().to_vec()
}
