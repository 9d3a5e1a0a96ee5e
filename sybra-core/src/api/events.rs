//! Streams of events. Each reads the journals, so a slow reader slows nothing and loses nothing.

use std::collections::HashMap;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use super::{Session, Sybra};
use crate::model::{Error, Event, EventKind, Result, SessionId, Timestamp};
use crate::store::{Changes, JournalReader, Selection, Store};

/// Events, each session's in order and with no gaps. Read them with [`recv`](Self::recv), or as a
/// [`Stream`] of the `futures` crate. It ends after an error.
#[must_use = "a stream does nothing unless it is polled"]
pub struct Events(BoxStream<'static, Result<Event>>);

impl Events {
    /// The next event, or `None` at the end. Cancelling loses none.
    pub async fn recv(&mut self) -> Result<Option<Event>> {
        self.0.try_next().await
    }

    /// The events of each batch that `next` reads, until it has none.
    fn new<S, F>(source: S, next: fn(S) -> F) -> Self
    where
        S: Send + 'static,
        F: Future<Output = Result<Option<(Vec<Event>, S)>>> + Send + 'static,
    {
        let batches = stream::try_unfold(source, next);
        Self(
            batches
                .map_ok(|batch| stream::iter(batch).map(Ok::<_, Error>))
                .try_flatten()
                .fuse()
                .boxed(),
        )
    }
}

impl Stream for Events {
    type Item = Result<Event>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}

impl Session {
    /// Every event of the session, past and to come, until it has [settled](Self::settled).
    pub fn events(&self) -> Events {
        self.events_from(1)
    }

    /// Like [`events`](Self::events), from number `seq` on.
    pub fn events_from(&self, seq: u64) -> Events {
        let journal = self.engine.store.follow(&self.id, seq);
        let follower = Follower { session: self.clone(), journal, changes: None, is_live: false };
        Events::new(follower, Follower::next)
    }

    /// The events from number `seq` on that are in the journal, without waiting for more.
    pub fn history(&self, seq: u64) -> Events {
        Events::new(self.engine.store.journal(&self.id, seq), |mut journal| async move {
            let events = journal.read().await?;
            Ok((!events.is_empty()).then_some((events, journal)))
        })
    }

    /// The number of the newest event, or 0.
    pub async fn last_seq(&self) -> Result<u64> {
        self.engine.store.last_seq(&self.id).await
    }
}

struct Follower {
    session: Session,
    journal: JournalReader,
    changes: Option<Changes>,
    /// Whether it is known not to have settled. Only a new status or a silence can change that.
    is_live: bool,
}

impl Follower {
    async fn next(mut self) -> Result<Option<(Vec<Event>, Self)>> {
        let Session { engine, id } = &self.session;
        // A status is journaled with the events before it, so one more read finds them all.
        let mut has_settled = false;
        loop {
            let events = self.journal.read().await?;
            if !events.is_empty() {
                self.is_live &=
                    !events.iter().any(|it| matches!(it.kind, EventKind::Status { .. }));
                return Ok(Some((events, self)));
            } else if has_settled {
                return Ok(None);
            }
            has_settled = !self.is_live && engine.record(id).await?.status.is_settled();
            match &mut self.changes {
                _ if has_settled => {}
                None => self.changes = Some(engine.store.changes().await),
                Some(changes) => self.is_live = changes.of(id).await,
            }
        }
    }
}

impl Sybra {
    /// The events of all sessions from now on, whichever process owns them. It never ends.
    pub async fn events(&self) -> Result<Events> {
        let store = self.engine.store.clone();
        let (changes, looked) = (store.changes().await, Timestamp::now());
        let known = store.journal_ends().await?;
        let watcher = Watcher {
            sybra: self.clone(),
            changes,
            looked,
            has_owners: true,
            known,
            journals: HashMap::new(),
            due: Vec::new(),
        };
        Ok(Events::new(watcher, Watcher::next))
    }
}

struct Watcher {
    sybra: Sybra,
    changes: Changes,
    /// When all journals were last checked for writes that no hint told of.
    looked: Timestamp,
    /// Unset only while that check found no owner, and nothing has been written since.
    has_owners: bool,
    /// Where each journal ended at the start.
    known: HashMap<SessionId, u64>,
    journals: HashMap<SessionId, JournalReader>,
    /// The sessions that may have unread events.
    due: Vec<SessionId>,
}

impl Watcher {
    async fn next(mut self) -> Result<Option<(Vec<Event>, Self)>> {
        let store = self.sybra.engine.store.clone();
        loop {
            while let Some(id) = self.due.pop() {
                let offset = self.known.get(&id).copied().unwrap_or_default();
                let journal = self
                    .journals
                    .entry(id.clone())
                    .or_insert_with(|| store.journal_at(&id, offset));
                let events = journal.read().await?;
                if !events.is_empty() {
                    self.due.insert(0, id);
                    return Ok(Some((events, self)));
                }
            }
            let hinted = self.changes.any(self.has_owners).await;
            self.has_owners = hinted.is_some();
            self.due = match hinted {
                Some(id) if Timestamp::now().since(self.looked).as_secs() < 2 => vec![id],
                hinted => self.look_around(&store).await?.into_iter().chain(hinted).collect(),
            };
        }
    }

    /// The sessions that are active or have lately changed. Reading them also notices dead owners.
    async fn look_around(&mut self, store: &Store) -> Result<Vec<SessionId>> {
        let since = std::mem::replace(&mut self.looked, Timestamp::now());
        let mut ids = Vec::new();
        for record in store
            .sessions(Selection::ActiveSince(since - std::time::Duration::from_secs(1)))
            .await?
        {
            self.has_owners |= record.owner_pid.is_some();
            ids.push(self.sybra.engine.refreshed(record).await?.id);
        }
        Ok(ids)
    }
}
