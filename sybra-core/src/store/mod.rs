//! The state folder: the only SQL, the journals and the locks.
//!
//! Any number of processes share one. SQLite is the source of truth; each transcript is an
//! append-only journal beside it.

mod audit;
mod changes;
mod db;
mod journal;
mod limits;
mod lock;
mod messages;
mod paths;
mod record;
mod redact;
mod repos;
mod requests;
mod review_record;
mod sessions;
mod tail;
mod workspace_record;

use std::path::PathBuf;
use std::sync::Arc;

pub use audit::AuditQuery;
pub(crate) use changes::Changes;
pub(crate) use journal::{JournalReader, Line};
pub(crate) use lock::FileLock;
pub(crate) use paths::{Paths, SessionPaths, create_private_dir};
pub(crate) use record::{RepoConfig, RunOptions, RunRecord, SessionRecord};
pub(crate) use redact::Redactor;
pub(crate) use review_record::{PushRecord, ReviewRecord};
pub(crate) use sessions::Selection;
pub(crate) use workspace_record::{
    Borrowed, CheckpointRecord, Continued, SideRef, Snapshot, WorkspaceRecord,
};

use crate::model::{Context, ErrorKind, HostEnv, Result};

/// A handle to one state folder.
#[derive(Clone)]
pub(crate) struct Store {
    db: db::Db,
    paths: Arc<Paths>,
    redactor: Arc<Redactor>,
    notifier: Arc<changes::Notifier>,
    tails: Arc<tail::Tails>,
}

impl Store {
    /// Opens the folder, creating it if need be. The secrets in `env` will be redacted.
    pub async fn open(dir: PathBuf, env: &HostEnv) -> Result<Self> {
        let (paths, db) = blocking(move || {
            let paths = Paths::create(&dir)?;
            let db = db::Db::open(&paths)?;
            Ok((paths, db))
        })
        .await?;
        let notifier = Arc::new(changes::Notifier::new(paths.journals()));
        Ok(Self {
            db,
            paths: Arc::new(paths),
            redactor: Arc::new(Redactor::new(env)),
            notifier,
            tails: Arc::default(),
        })
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }
}

/// Runs work that blocks off the caller's runtime. It finishes even if the future is dropped.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_fail(ErrorKind::Io, "finish a background step")?
}
