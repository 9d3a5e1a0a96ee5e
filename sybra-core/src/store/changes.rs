//! Wakes whoever waits for a session to change, in this process or another.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{OnceCell, broadcast};

use super::Store;
use crate::model::SessionId;

/// The longest that a waiter sleeps. An owner's death writes nothing, so it is noticed by looking.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// The file beside the journals that is written when a slot comes free.
const SLOT_BELL: &str = "slots";

#[derive(Clone, PartialEq)]
enum Change {
    Session(SessionId),
    /// A slot has come free, or the kernel has lost count of the writes.
    Other,
}

/// Tells of writes to the journals: this process's own directly, and others' through the kernel.
pub(super) struct Notifier {
    journals: PathBuf,
    changed: broadcast::Sender<Change>,
    watcher: OnceCell<Option<RecommendedWatcher>>,
}

impl Notifier {
    pub fn new(journals: PathBuf) -> Self {
        Self { journals, changed: broadcast::Sender::new(1024), watcher: OnceCell::new() }
    }

    pub fn changed(&self, id: &SessionId) {
        self.changed.send(Change::Session(id.clone())).ok();
    }

    pub fn slot_freed(&self) {
        std::fs::write(self.journals.join(SLOT_BELL), "\n").ok();
    }

    fn watch(&self) -> notify::Result<RecommendedWatcher> {
        let changed = self.changed.clone();
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                if event.as_ref().ok().is_none_or(notify::Event::need_rescan) {
                    changed.send(Change::Other).ok();
                }
                let writes = event.into_iter().filter(|e| !matches!(e.kind, EventKind::Access(_)));
                for path in writes.flat_map(|event| event.paths) {
                    let id = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
                    changed.send(id.map_or(Change::Other, Change::Session)).ok();
                }
            })?;
        watcher.watch(&self.journals, RecursiveMode::NonRecursive)?;
        Ok(watcher)
    }
}

impl Store {
    /// Starts to listen for changes. Call it before reading the state that is waited on.
    pub async fn changes(&self) -> Changes {
        let notifier = Arc::clone(&self.notifier);
        let start = async move {
            let watcher = tokio::task::spawn_blocking(move || notifier.watch()).await.ok()?;
            watcher.inspect_err(|error| tracing::warn!(%error, "cannot watch the journals")).ok()
        };
        let is_watched = self.notifier.watcher.get_or_init(|| start).await.is_some();
        Changes { hints: self.notifier.changed.subscribe(), is_watched }
    }
}

/// Hints that sessions have changed.
pub(crate) struct Changes {
    hints: broadcast::Receiver<Change>,
    /// Whether the kernel tells of other processes' writes.
    is_watched: bool,
}

impl Changes {
    /// Waits for a session to change. `None` means that any may have. If no session has an owner
    /// that could die, only a write ends the wait.
    pub async fn any(&mut self, has_owners: bool) -> Option<SessionId> {
        let patience = if has_owners || !self.is_watched { LOOK_AGAIN } else { Duration::MAX };
        match tokio::time::timeout(patience, self.hints.recv()).await {
            Ok(Ok(Change::Session(id))) => Some(id),
            _ => None,
        }
    }

    /// Returns when it is worth looking at session `id` again, and says whether a write is why.
    pub async fn of(&mut self, id: &SessionId) -> bool {
        self.until(Change::Session(id.clone())).await
    }

    /// Returns when it is worth asking for a slot again.
    pub async fn of_slots(&mut self) {
        self.until(Change::Other).await;
    }

    async fn until(&mut self, wanted: Change) -> bool {
        let arrives =
            async { while self.hints.recv().await.is_ok_and(|change| change != wanted) {} };
        let has_arrived = tokio::time::timeout(LOOK_AGAIN, arrives).await.is_ok();
        // The caller is about to look, which covers every hint that is already queued.
        self.hints = self.hints.resubscribe();
        has_arrived
    }
}
