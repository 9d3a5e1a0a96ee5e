//! Removing a session, and bringing it back.

use serde_json::json;

use super::{Session, Sybra};
use crate::model::{AuditEntry, Removal, Result, Status, Timestamp};
use crate::store::{SessionRecord, blocking, create_private_dir};
use crate::workspace::{Departure, Ground, folders};

impl Session {
    /// Removes the session's worktree and branch, unless it holds work that has not landed: then the
    /// error is [`UnlandedWork`](crate::ErrorKind::UnlandedWork), and names that work.
    ///
    /// Commits, uncommitted files, side branches, stashes, nested repositories and changes inside
    /// submodules are work. It has landed once it is merged or pushed, by Sybra or by hand, squashed
    /// or not. Ignored files are not work, and are not kept.
    ///
    /// The session can be [restored](Self::restore) for [`Settings::retention`](crate::Settings).
    /// Its files are only moved to the trash, so follow this with [`Sybra::empty_trash`].
    ///
    /// No run may be under way. It runs to its end even if the future is dropped, and removing
    /// twice is harmless.
    pub async fn remove(&self) -> Result<Removal> {
        let session = self.clone();
        let by = self.engine.env.user().to_owned();
        self.engine.complete(async move { session.take_away(Ground::Landed, &by).await }).await
    }

    /// Stops any run, and [removes](Self::remove) the session whatever it holds. All of its work
    /// comes back if it is [restored](Self::restore).
    ///
    /// It runs to its end even if the future is dropped.
    pub async fn discard(&self) -> Result<Removal> {
        let session = self.clone();
        let discard = async move {
            let status = session.engine.record(&session.id).await?.status;
            if !status.is_settled() || status.needs_person() {
                session.stop().await?;
            }
            session.take_away(Ground::Forced, session.engine.env.user()).await
        };
        self.engine.complete(discard).await
    }

    /// Brings back a removed session, at the same path, with its branch, its work and its
    /// conversation. It also repairs a session whose worktree was damaged or deleted by hand.
    ///
    /// No run may be under way. It runs to its end even if the future is dropped.
    pub async fn restore(&self) -> Result<()> {
        let Self { engine, id } = self.clone();
        let restore = async move {
            let _lease = engine.lease(&id).await?;
            let record = engine.store.session(&id).await?;
            create_private_dir(&engine.paths(&id).tmp())?;
            if let Some(workspace) = engine.workspace_if_any(&record)? {
                workspace.restore().await?;
            }
            let wake = |record: &mut SessionRecord| {
                if record.status == Status::Removed {
                    record.status =
                        if record.runs.is_empty() { Status::Created } else { Status::Stopped };
                }
                Ok(())
            };
            engine.store.update(&id, wake).await?;
            let entry = AuditEntry::new("session.restored", engine.env.user(), record.title);
            engine.store.audit(entry.about(&id)).await
        };
        self.engine.complete(restore).await
    }

    pub(super) async fn take_away(&self, ground: Ground, by: &str) -> Result<Removal> {
        let Self { engine, id } = self;
        let _lease = engine.lease(id).await?;
        let record = engine.store.session(id).await?;
        let workspace = engine.workspace_if_any(&record)?;
        let (mut departure, mut removed_at) = (Departure::default(), record.updated_at);
        if record.status != Status::Removed {
            if let Some(workspace) = &workspace {
                departure = workspace.remove(ground).await?;
            }
            for request in engine.store.requests(Some(id)).await? {
                engine.store.close_request(&request.id).await?;
            }
            let mark = |record: &mut SessionRecord| {
                record.status = Status::Removed;
                Ok(Timestamp::now())
            };
            removed_at = engine.store.update(id, mark).await?;
            let data =
                json!({ "forced": ground == Ground::Forced, "unlanded": departure.unlanded });
            let entry = AuditEntry::new("session.removed", by, record.title).with_data(data);
            engine.store.audit(entry.about(id)).await?;
        }
        folders::trash(engine.store.paths(), &engine.paths(id).tmp())?;
        let kept_branch = match workspace {
            Some(workspace) => workspace.release_branch().await?,
            None => None,
        };
        let Departure { unlanded, ignored } = departure;
        let restorable_until = removed_at + engine.settings.retention;
        Ok(Removal { session: id.clone(), unlanded, ignored, kept_branch, restorable_until })
    }
}

impl Sybra {
    /// Deletes the files that removals have moved to the trash, which for a large tree takes
    /// seconds. Restoring a session needs none of them.
    ///
    /// It runs to its end even if the future is dropped.
    pub async fn empty_trash(&self) -> Result<()> {
        let trash = self.engine.store.paths().trash();
        let empty = move || {
            let results: Vec<_> =
                folders::children(&trash).iter().map(|it| folders::delete(it)).collect();
            results.into_iter().collect()
        };
        self.engine.complete(blocking(empty)).await
    }
}
