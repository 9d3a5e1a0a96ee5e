//! Collecting what sessions leave behind.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::{Session, Sybra};
use crate::model::{
    AuditEntry, DiskUse, Error, ErrorKind, GcReport, Result, SessionId, Status, Timestamp,
};
use crate::process::Cell;
use crate::store::{FileLock, Selection, SessionRecord, blocking};
use crate::workspace::{Departure, Ground, Spares, Stores, Workspace, folders};

/// How [`Sybra::gc`] is to collect.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Gc {
    dry_run: bool,
    reclaim: bool,
}

impl Gc {
    /// Reports what would be collected, and deletes nothing. Default: off.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// Also deletes the ignored build folders, such as `target` and `node_modules`, of sessions that
    /// have no run under way, and the package caches. Other ignored files stay. Default: off.
    pub fn reclaim(self) -> Self {
        Self { reclaim: true, ..self }
    }
}

impl Sybra {
    /// Collects garbage, and reports the disk space that remains in use.
    ///
    /// It finishes or undoes interrupted creations, merges and removals, and ends what dead owners
    /// left running. It [removes](Session::remove) the sessions whose work has all been merged, and
    /// deletes for good those that were removed longer ago than
    /// [`Settings::retention`](crate::Settings). Age alone never removes a session, and nothing that
    /// Sybra did not make is touched. It drops the [spare trees](Self::prewarm) too.
    ///
    /// What fails for one session is reported in [`GcReport::errors`]. It runs to its end even if
    /// the future is dropped.
    pub async fn gc(&self, options: Gc) -> Result<GcReport> {
        let report = GcReport { dry_run: options.dry_run, ..GcReport::default() };
        let collector =
            Collector { sybra: self.clone(), options, report, thinned: BTreeSet::new() };
        self.engine.complete(collector.run()).await
    }
}

struct Collector {
    sybra: Sybra,
    options: Gc,
    report: GcReport,
    /// The stores in which snapshots have expired.
    thinned: BTreeSet<Stores>,
}

impl Collector {
    async fn run(mut self) -> Result<GcReport> {
        let engine = self.sybra.engine.clone();
        if !self.options.dry_run {
            super::land::recover(engine.clone()).await;
        }
        let undone = self.undo_abandoned().await;
        self.note(undone);
        for record in engine.store.sessions(Selection::Ready).await? {
            let id = record.id.clone();
            let visited = self.visit(record).await;
            self.note(visited.map_err(|error| about(&id, &error)));
        }
        self.sweep().await?;
        self.measure().await?;
        if !self.options.dry_run {
            self.note(Spares(engine.store.paths()).trash());
            let emptied = self.sybra.empty_trash().await;
            self.note(emptied);
            self.audit().await?;
        }
        Ok(self.report)
    }

    /// What somebody is using, or has just started to, is left for another time.
    fn note(&mut self, result: Result<()>) {
        use ErrorKind::{Busy, UnlandedWork, WrongState};
        let error =
            result.err().filter(|it| !matches!(it.kind(), Busy | UnlandedWork | WrongState));
        self.report.errors.extend(error);
    }

    async fn undo_abandoned(&mut self) -> Result<()> {
        let engine = &self.sybra.engine;
        self.report.abandoned = match self.options.dry_run {
            false => engine.undo_abandoned().await?,
            true => {
                let unready =
                    engine.store.sessions(Selection::Unready).await?.into_iter().map(|it| it.id);
                unready.filter(|id| !FileLock::is_held(&engine.paths(id).creator_lock())).collect()
            }
        };
        Ok(())
    }

    async fn visit(&mut self, record: SessionRecord) -> Result<()> {
        let session = self.sybra.handle(record.id.clone());
        let engine = &session.engine;
        let record = engine.refreshed(record).await?;
        let is_removed = record.status == Status::Removed;
        let has_orphan = Cell::has_orphan(&engine.paths(&record.id).jails());
        if record.owner_pid.is_none() && has_orphan {
            self.report.orphans.push(format!("a sandbox that session {} left behind", record.id));
        }
        if record.owner_pid.is_none() && (has_orphan || !is_removed) && !self.options.dry_run {
            // Taking the session ends whatever a dead owner left running.
            drop(engine.lease(&record.id).await?);
        }
        if is_removed {
            return self.visit_removed(&session, record).await;
        }
        let is_at_rest = record.status.is_settled() && !record.status.needs_person();
        let Some(workspace) = engine.workspace_if_any(&record)?.filter(|_| is_at_rest) else {
            return Ok(());
        };
        if self.remove_if_done(&session, &workspace).await? {
            self.report.removed.push(record.id);
        } else if self.options.reclaim && self.options.dry_run {
            self.report.reclaimed.extend(workspace.reclaimable().await?);
        } else if self.options.reclaim {
            let _lease = engine.lease(&record.id).await?;
            self.report.reclaimed.extend(workspace.reclaim().await?);
        }
        Ok(())
    }

    async fn remove_if_done(&mut self, session: &Session, workspace: &Workspace) -> Result<bool> {
        let is_orphaned = workspace.is_orphaned().await?;
        if is_orphaned {
            self.report.orphans.push(format!("the worktree entry of session {}", session.id));
            if self.options.dry_run {
                return Ok(false);
            }
        } else if !workspace.is_merged().await? {
            return Ok(false);
        }
        let Departure { unlanded, ignored } = workspace.inventory().await?;
        let is_done = unlanded.is_empty() && (is_orphaned || workspace.is_merged().await?);
        if is_done && !self.options.dry_run {
            session.take_away(Ground::Landed, "sybra").await?;
        }
        if is_done && !ignored.is_empty() {
            self.report.ignored.insert(session.id.clone(), ignored);
        }
        Ok(is_done)
    }

    async fn visit_removed(&mut self, session: &Session, record: SessionRecord) -> Result<()> {
        let Session { engine, id } = session;
        let is_expired = record.updated_at + engine.settings.retention <= Timestamp::now();
        let workspace = engine.workspace_if_any(&record)?;
        let has_remains = match &workspace {
            Some(workspace) => workspace.has_remains().await?,
            None => false,
        };
        if !has_remains && !is_expired {
            return Ok(());
        }
        let _lease = engine.lease(id).await?;
        if engine.store.session(id).await?.status != Status::Removed {
            return Ok(());
        }
        if let Some(workspace) = workspace.filter(|_| has_remains)
            && (self.options.dry_run || workspace.release_branch().await?.is_none())
        {
            self.report
                .orphans
                .push(format!("the branch and worktree of the removed session {id}"));
        }
        if is_expired && !self.options.dry_run {
            folders::trash(engine.store.paths(), engine.paths(id).dir())?;
            if let Some(stores) = record.workspace.as_ref().map(Stores::of) {
                stores.unpin(id)?;
                self.thinned.insert(stores);
            }
            engine.store.delete(id).await?;
            engine
                .store
                .audit(AuditEntry::new("session.expired", "sybra", record.title).about(id))
                .await?;
        }
        self.report.expired.extend(is_expired.then(|| id.clone()));
        Ok(())
    }

    /// Collects what belongs to no session.
    async fn sweep(&mut self) -> Result<()> {
        let engine = self.sybra.engine.clone();
        let paths = engine.store.paths();
        // A creator locks the folder before there is a record, so look at the locks first.
        let mut bare = Workspace::bare_folders(paths);
        let mut known = HashSet::new();
        for selection in [Selection::Unready, Selection::Ready] {
            known.extend(engine.store.sessions(selection).await?.into_iter().map(|it| it.id));
        }
        bare.retain(|id| !known.contains(id));
        let mut orphans: Vec<_> =
            bare.iter().map(|id| paths.session(id).dir().to_owned()).collect();
        let all = Stores::all(paths);
        orphans.extend(all.iter().flat_map(|it| it.orphan_entries(paths, |id| known.contains(id))));
        self.report.orphans.extend(orphans.iter().map(|path| path.display().to_string()));
        if self.options.dry_run {
            return Ok(());
        }
        let deleted = blocking(move || orphans.iter().try_for_each(|it| folders::delete(it))).await;
        self.note(deleted);
        for stores in all {
            if self.options.reclaim {
                let dropped = stores.trash_caches(paths).await;
                self.note(dropped);
            }
            stores.free_ref_locks().await;
            let collected = match stores.trash_if_unused(&engine.store).await {
                Ok(false) if self.thinned.contains(&stores) => stores.prune(&engine.env).await,
                Ok(false) => stores.tidy(&engine.env).await,
                trashed => trashed.map(drop),
            };
            self.note(collected);
        }
        Ok(())
    }

    async fn measure(&mut self) -> Result<()> {
        let store = self.sybra.engine.store.clone();
        let sessions = store.sessions(Selection::Ready).await?;
        let measured = blocking(move || {
            let paths = store.paths();
            let size = |it: SessionRecord| DiskUse {
                bytes: folders::size(paths.session(&it.id).dir()),
                session: it.id,
            };
            let mut sessions: Vec<_> = sessions.into_iter().map(size).collect();
            sessions.sort_by_key(|it| std::cmp::Reverse(it.bytes));
            let within = |dir| folders::children(dir).iter().map(|it| folders::size(it)).sum();
            Ok((
                sessions,
                folders::size(&paths.repos()),
                within(&paths.spares()),
                within(&paths.trash()),
            ))
        });
        let GcReport { sessions, store_bytes, spare_bytes, trash_bytes, .. } = &mut self.report;
        (*sessions, *store_bytes, *spare_bytes, *trash_bytes) = measured.await?;
        Ok(())
    }

    async fn audit(&self) -> Result<()> {
        let GcReport { removed, expired, abandoned, orphans, reclaimed, .. } = &self.report;
        let count =
            removed.len() + expired.len() + abandoned.len() + orphans.len() + reclaimed.len();
        if count == 0 {
            return Ok(());
        }
        let engine = &self.sybra.engine;
        let data = json!({ "abandoned": abandoned, "orphans": orphans, "reclaimed": reclaimed });
        let entry =
            AuditEntry::new("garbage.collected", engine.env.user(), format!("{count} in all"));
        engine.store.audit(entry.with_data(data)).await
    }
}

fn about(id: &SessionId, error: &Error) -> Error {
    let about = Error::new(error.kind(), format!("session {id}: {error}"));
    error.hint().into_iter().fold(about, Error::with_hint)
}
