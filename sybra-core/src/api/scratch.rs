//! Throw-away sessions on a copy of a revision, for reviewers to work in.

use super::Session;
use crate::model::Result;
use crate::store::FileLock;
use crate::workspace::Snapshot;

/// A session that is never listed. Dropping it removes it in the background.
pub(crate) struct Scratch {
    pub session: Session,
    lock: Option<FileLock>,
}

impl Session {
    /// A copy of `revision`, with this session's sandbox and grants, and its setup script run.
    pub(crate) async fn scratch(&self, revision: &Snapshot) -> Result<Scratch> {
        let record = self.engine.store.session(&self.id).await?;
        let (id, lock) = self.engine.create_scratch(&record, revision).await?;
        Ok(Scratch { session: Self { engine: self.engine.clone(), id }, lock: Some(lock) })
    }
}

impl Scratch {
    /// Stops whatever runs in it, and removes it.
    pub async fn remove(mut self) -> Result<()> {
        let removal = remove(self.session.clone(), self.lock.take());
        self.session.engine.complete(removal).await
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let (Some(lock), Ok(runtime)) = (self.lock.take(), tokio::runtime::Handle::try_current())
        {
            self.session.engine.tasks.spawn_on(remove(self.session.clone(), Some(lock)), &runtime);
        }
    }
}

async fn remove(session: Session, _lock: Option<FileLock>) -> Result<()> {
    if !session.info().await?.status.is_settled() {
        session.stop().await?;
    }
    session.engine.undo(&session.id).await
}
