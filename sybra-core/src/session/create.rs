//! Creating a session, so that it ends up whole or leaves nothing behind.

use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::Engine;
use crate::backend::{Command, Stdio};
use crate::model::{
    AuditEntry, Context, Error, ErrorKind, EventKind, Host, Progress, Result, SessionId,
};
use crate::store::{FileLock, Selection, SessionRecord, create_private_dir};
use crate::workspace::{Caches, Origin, Snapshot, Workspace};

/// The longest line of a setup script's output, and the most of it that is journaled.
const LINE_LIMIT: usize = 1 << 20;
const JOURNAL_LIMIT: usize = 4 << 20;

pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// A session to be made.
pub(crate) struct Blueprint {
    pub record: SessionRecord,
    pub origin: Option<Origin>,
    /// Further hosts for the setup script.
    pub hosts: Vec<Host>,
    pub notices: Vec<String>,
    pub progress: OnProgress,
}

pub(crate) enum Created {
    /// It is not ready yet. If the lock is dropped before it is, it counts as abandoned.
    New(SessionId, FileLock),
    /// Another session has its key.
    Existing(SessionId),
}

impl Engine {
    /// Makes a session's folders and workspace, and runs its setup script.
    pub async fn create(&self, blueprint: Blueprint) -> Result<Created> {
        let Blueprint { record, origin, hosts, notices, progress } = blueprint;
        let id = record.id.clone();
        let created = self.register(&record).await?;
        if let Created::Existing(_) = created {
            return Ok(created);
        }
        let build = async {
            if let Some(origin) = origin.clone() {
                self.new_workspace(&record)?
                    .create(origin, self.settings.history, &*progress)
                    .await?;
            }
            for notice in notices {
                self.store.record(&id, EventKind::notice(notice)).await?;
            }
            let caches = self.warm_up(&id, &id).await?;
            self.set_up(&id, hosts, &*progress).await?;
            if let Some(caches) = caches {
                do_without_cache(caches.keep(self.paths(&id).home()).await);
            }
            // This comes last, since a filter can need what the setup script installs.
            let Some(origin) = &origin else { return Ok(()) };
            self.new_workspace(&record)?.try_filters(origin).await
        };
        self.undo_on_error(&id, build.await).await?;
        let entry = AuditEntry::new("session.created", self.env.user(), record.title);
        self.store.audit(entry.about(&id)).await?;
        Ok(created)
    }

    /// Makes a session that is never listed, on a copy of `revision`, with `of`'s grants and setup.
    /// [`undo`](Self::undo) it when it has served.
    pub async fn create_scratch(
        &self,
        of: &SessionRecord,
        revision: &Snapshot,
    ) -> Result<(SessionId, FileLock)> {
        let record = SessionRecord::new(format!("Review of {}", of.id), of.sandbox.clone());
        let record = SessionRecord { scratch: true, config: of.config.clone(), ..record };
        let Created::New(id, lock) = self.register(&record).await? else {
            return Err(Error::new(ErrorKind::Storage, "a scratch session cannot have a key"));
        };
        let build = async {
            create_private_dir(&self.paths(&id).tree())?;
            let readable = self.workspace(of)?.copy_into(revision, &id).await?;
            let repo = of.workspace.as_ref().map(|workspace| workspace.repo.clone());
            let change = |record: &mut SessionRecord| {
                record.config.read.extend(readable.into_iter().map(|path| (path.clone(), path)));
                record.copy_of = repo;
                Ok(())
            };
            self.store.update(&id, change).await?;
            self.warm_up(&id, &of.id).await?;
            self.set_up(&id, Vec::new(), &drop).await
        };
        self.undo_on_error(&id, build.await).await?;
        Ok((id, lock))
    }

    /// Passes `result` on, after undoing the session if it is an error.
    pub async fn undo_on_error<T>(&self, id: &SessionId, result: Result<T>) -> Result<T> {
        if result.is_err()
            && let Err(error) = self.undo(id).await
        {
            tracing::warn!(session = %id, %error, "cannot undo a session; gc will try again");
        }
        result
    }

    /// Removes every trace of a session that never became ready.
    pub async fn undo(&self, id: &SessionId) -> Result<()> {
        let _lease = self.lease(id).await?;
        let record = self.store.session(id).await?;
        if record.ready {
            return Ok(());
        }
        if let Some(workspace) = self.workspace_if_any(&record)? {
            workspace.discard().await?;
        }
        self.store.delete(id).await?;
        self.drop_folder(id).await
    }

    /// Undoes the sessions whose creators died, and returns them.
    pub async fn undo_abandoned(&self) -> Result<Vec<SessionId>> {
        let mut undone = Vec::new();
        for SessionRecord { id, .. } in self.store.sessions(Selection::Unready).await? {
            if !FileLock::is_held(&self.paths(&id).creator_lock()) {
                self.undo(&id).await?;
                undone.push(id);
            }
        }
        Ok(undone)
    }

    /// The session that has `key`, once its creator has finished.
    pub async fn with_key(&self, key: &str) -> Result<Option<SessionId>> {
        while let Some(SessionRecord { id, ready, .. }) = self.store.session_with_key(key).await? {
            if ready {
                return Ok(Some(id));
            }
            let _creator_is_done = FileLock::take(self.paths(&id).creator_lock()).await;
            match self.undo(&id).await {
                Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Busy) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Locks the session's folder before its record exists, so that it never looks abandoned.
    async fn register(&self, record: &SessionRecord) -> Result<Created> {
        let paths = self.paths(&record.id);
        create_private_dir(paths.dir())?;
        let lock = FileLock::take(paths.creator_lock()).await?;
        while self.store.insert(record.clone()).await?.is_some() {
            if let Some(existing) = self.with_key(record.key.as_deref().unwrap_or_default()).await?
            {
                self.drop_folder(&record.id).await?;
                return Ok(Created::Existing(existing));
            }
        }
        [paths.home(), paths.tmp()].iter().try_for_each(|dir| create_private_dir(dir))?;
        Ok(Created::New(record.id.clone(), lock))
    }

    async fn drop_folder(&self, id: &SessionId) -> Result<()> {
        let (paths, trash) = (self.paths(id), self.store.paths().trash());
        let in_trash = trash.join(format!("{id}-{}", SessionId::random()));
        tokio::fs::rename(paths.dir(), &in_trash).await.on_path("remove", paths.dir())?;
        // What resists, such as a read-only folder, waits for the trash to be emptied.
        tokio::fs::remove_dir_all(in_trash).await.ok();
        Ok(())
    }

    /// Gives a new session's setup script the package caches that the session `like` is due.
    async fn warm_up(&self, id: &SessionId, like: &SessionId) -> Result<Option<Caches>> {
        let like = self.store.session(like).await?;
        // What is downloaded into a copy of the home never reaches the host.
        let is_of_use =
            !like.config.setup.is_empty() && !self.sandbox(&like)?.capabilities().copies_files;
        let Some(workspace) = self.workspace_if_any(&like)?.filter(|_| is_of_use) else {
            return Ok(None);
        };
        let caches = do_without_cache(workspace.caches().await);
        if let Some(caches) = &caches {
            do_without_cache(caches.fill(self.paths(id).home()).await);
        }
        Ok(caches)
    }

    /// Runs the setup script in a tree that has been made anew, or has lost its build folders.
    pub(super) fn set_up_again<'a>(
        &'a self,
        record: &'a SessionRecord,
        workspace: &'a Workspace,
    ) -> BoxFuture<'a, Result<()>> {
        // Boxed, since running the script leads back here.
        Box::pin(async move {
            if record.config.setup.is_empty() || !workspace.take_setup_debt().await? {
                return Ok(());
            }
            self.set_up(&record.id, Vec::new(), &drop).await
        })
    }

    async fn set_up(
        &self,
        id: &SessionId,
        hosts: Vec<Host>,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<()> {
        let mut record = self.store.session(id).await?;
        // A jail that has only a copy of the tree would otherwise run it first by itself.
        let setup = std::mem::take(&mut record.config.setup);
        let Some(script) = setup.last() else { return Ok(()) };
        progress(Progress::RunningSetup);
        let command = Command::shell(r#"exec "$@" </dev/null 2>&1"#).args(&setup);
        let (enclosure, mut process) = self.exec(&record, command, Stdio::Pipes, hosts).await?;

        let (stdout, exit) = (process.stdout.take(), process.wait());
        let show = async {
            let codec =
                AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LINE_LIMIT);
            let mut lines = FramedRead::new(stdout?, codec);
            let (mut journaled, mut last) = (0, None);
            while let Some(Ok(line)) = lines.next().await {
                let text = self.store.redactor().text(&String::from_utf8_lossy(&line));
                progress(Progress::Output(text.clone()));
                journaled += text.len() + 100;
                if journaled < JOURNAL_LIMIT {
                    self.store.record(id, EventKind::Output { text: text.clone() }).await.ok();
                }
                last = Some(text).filter(|text| !text.trim().is_empty()).or(last);
            }
            // Past a line that is too long nothing is shown, but the script must be able to write.
            tokio::io::copy(lines.get_mut(), &mut tokio::io::sink()).await.ok();
            last
        };
        // Closing the jail ends whatever the script left holding its output open.
        let (last_line, (code, closed)) =
            tokio::join!(show, async { (exit.await, enclosure.close().await) });
        if code == 0 {
            return closed;
        }
        let said = last_line.map(|line| format!(": {line:.300}")).unwrap_or_default();
        Err(Error::new(ErrorKind::Setup, format!("{script} failed with exit code {code}{said}")).with_hint(
            "correct it, and commit the script; it reaches only the `hosts` in .sybra/config.toml",
        ))
    }
}

/// A cache only saves time, so a session goes on when one fails.
fn do_without_cache<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!(%error, "cannot use the package cache")).ok()
}
