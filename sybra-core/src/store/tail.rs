//! Hands the events that this process journals to its own followers, which saves reading them back.
//!
//! It is only a shortcut. A follower that falls behind loses the oldest, and reads the journal.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::model::{Event, SessionId};

/// The most bytes of a journal that are kept for one follower.
const LIMIT: u64 = 16 << 20;

/// Events that were journaled together.
#[derive(Clone)]
pub(super) struct Batch {
    pub events: Vec<Event>,
    /// Where they are in the journal.
    pub bytes: Range<u64>,
}

/// The newest batches that one follower has not taken.
#[derive(Default)]
pub(super) struct Tail(Mutex<VecDeque<Batch>>);

/// The tail of every follower.
#[derive(Default)]
pub(super) struct Tails(Mutex<Vec<(SessionId, Weak<Tail>)>>);

impl Tails {
    /// A tail that is fed until it is dropped.
    pub fn add(&self, session: &SessionId) -> Arc<Tail> {
        let (tail, mut tails) = (Arc::default(), lock(&self.0));
        tails.retain(|(_, tail)| tail.strong_count() > 0);
        tails.push((session.clone(), Arc::downgrade(&tail)));
        tail
    }

    /// Gives a session's followers the batch, which is made only if it has any.
    pub fn feed(&self, session: &SessionId, batch: impl FnOnce() -> Batch) {
        let of_session = |(id, tail): &(_, Weak<Tail>)| (id == session).then(|| tail.upgrade())?;
        let tails: Vec<_> = lock(&self.0).iter().filter_map(of_session).collect();
        if tails.is_empty() {
            return;
        }
        for (batch, tail) in std::iter::repeat_n(batch(), tails.len()).zip(tails) {
            let (mut batches, end) = (lock(&tail.0), batch.bytes.end);
            batches.push_back(batch);
            while batches.pop_front_if(|it| end.saturating_sub(it.bytes.start) > LIMIT).is_some() {}
        }
    }
}

impl Tail {
    /// The rest of the batch that holds event number `seq`, if it is here.
    pub fn take(&self, seq: u64) -> Option<Batch> {
        let mut batches = lock(&self.0);
        batches.retain(|batch| batch.events.last().is_some_and(|last| last.seq >= seq));
        let mut batch = batches.pop_front_if(|batch| batch.events[0].seq <= seq)?;
        batch.events.retain(|event| event.seq >= seq);
        Some(batch)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
