//! What wakes `serve`: a file that was saved, or a session whose status has changed.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use futures::StreamExt;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::automation::{Automation, files};
use crate::{Error, ErrorKind, EventKind, Result, SessionId};

/// The signals that have come since they were last taken.
#[derive(Default)]
pub(super) struct Signals {
    pub wake: Notify,
    sessions: Mutex<HashSet<SessionId>>,
}

impl Signals {
    pub fn take_sessions(&self) -> HashSet<SessionId> {
        std::mem::take(&mut self.sessions.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Signals each change in `folders` for as long as the watcher is kept.
    pub async fn watch(self: &Arc<Self>, folders: Vec<PathBuf>) -> Result<RecommendedWatcher> {
        let signals = self.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                signals.wake.notify_one();
            }
        };
        let refused = |cause| {
            Error::new(ErrorKind::Io, format!("cannot watch the tasks for changes: {cause}"))
                .with_hint("close other programs that watch files, or raise the system's limit")
        };
        files::blocking(move || {
            let mut watcher = notify::recommended_watcher(on_event).map_err(refused)?;
            for folder in folders {
                files::create_dir(&folder)?;
                watcher.watch(&folder, RecursiveMode::NonRecursive).map_err(refused)?;
            }
            Ok(watcher)
        })
        .await
    }

    /// Starts to listen to all sessions. The future signals their changes, and ends only in an error.
    pub async fn listen(&self, of: &Automation) -> Result<impl Future<Output = Result<()>>> {
        let mut events = of.sybra().events().await?;
        Ok(async move {
            loop {
                match events.next().await {
                    Some(Ok(event)) if matches!(event.kind, EventKind::Status { .. }) => {
                        self.sessions
                            .lock()
                            .unwrap_or_else(PoisonError::into_inner)
                            .insert(event.session);
                        self.wake.notify_one();
                    }
                    Some(Ok(_)) => {}
                    Some(Err(error)) => tracing::warn!("cannot read a session's events: {error:#}"),
                    None => {
                        tokio::time::sleep(super::REST).await;
                        events = of.sybra().events().await?;
                    }
                }
            }
        })
    }
}
