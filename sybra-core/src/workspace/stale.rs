//! Freeing the locks that a killed `git` has left in the agent's git directory.

use std::path::PathBuf;

use super::Site;
use super::folders::{self, children};
use crate::backend::Access;
use crate::model::Result;
use crate::store::blocking;

/// The most locks that are freed at once.
const MAX_LOCKS: usize = 1000;

impl Site<'_> {
    /// The locks that nobody can be holding, by their paths in a jail. Where paths are not remapped
    /// there are none, since the user's own git works in the same directory.
    pub(super) async fn stale_locks(&self) -> Result<Vec<PathBuf>> {
        if !self.layout.remaps {
            return Ok(Vec::new());
        }
        let private = self.layout.private(Access::Read);
        let locks: Vec<_> = blocking(move || {
            let mut files = children(&private.host);
            folders::visit(&private.host.join("refs"), |path, _| files.push(path.to_owned()));
            let locks = files.iter().filter(|file| file.extension().is_some_and(|it| it == "lock"));
            let names = locks.filter_map(|lock| lock.strip_prefix(&private.host).ok());
            Ok(names.take(MAX_LOCKS).map(|name| private.inner.join(name)).collect())
        })
        .await?;
        // In this order, a lock that was seen has outlived whichever jail took it.
        Ok(if locks.is_empty() || self.is_in_use().await? { Vec::new() } else { locks })
    }

    pub(super) async fn free_stale_locks(&self) -> Result<()> {
        let locks = self.stale_locks().await?;
        if locks.is_empty() {
            return Ok(());
        }
        let script = self.script(r#"rm -f -- "$@" || true"#).args(locks);
        self.run(self.writing_cell().await?, script, &[]).await.map(drop)
    }
}
