//! How the provider and the gateway report to the owner of a run.
//!
//! Everything goes through one queue, so the owner sees things in the order they happened.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::Instant;

use crate::backend::Outcome;
use crate::decide::budget::TurnId;
use crate::decide::watchdog::ToolStep;
use crate::gateway::Turn;
use crate::model::{Charge, Decision, EventKind, Request, RequestId};
use crate::store::{Line, Store};

/// The most bytes of events that wait to be journaled. Past it, the agent waits.
const BACKLOG: usize = 4 << 20;

pub(crate) enum Report {
    Event {
        line: Line,
        step: Option<ToolStep>,
        room: Option<OwnedSemaphorePermit>,
    },
    /// The agent has named its conversation.
    Conversation(String),
    /// The plan is approved, so no later process of the run starts by planning.
    Planned,
    Delivered(String),
    Working,
    Settled {
        outcome: Outcome,
        taken: u64,
        room: Option<OwnedSemaphorePermit>,
    },
    /// A request needs a person.
    Ask(Box<Pending>),
    Withdraw(RequestId),
    /// A person has answered in the agent's own interface.
    AnsweredInside(RequestId, Decision),
    /// A required tool was denied. This is the call, in words.
    RequiredDenied(String),
    /// A model request waits for a turn.
    Admit(oneshot::Sender<Ticket>),
    Book {
        turn: TurnId,
        total: Charge,
        booked: oneshot::Sender<()>,
    },
    TurnEnded(TurnId),
}

/// A request that waits for a person.
pub(crate) struct Pending {
    pub request: Request,
    /// What an answer is remembered under.
    pub key: Option<String>,
    pub reply: oneshot::Sender<Decision>,
}

/// The sending end of a run's reports.
#[derive(Clone)]
pub(crate) struct Link {
    reports: mpsc::UnboundedSender<Report>,
    shared: Arc<Shared>,
}

struct Shared {
    store: Store,
    backlog: Arc<Semaphore>,
    started: Instant,
    /// When the last sign of life came, in milliseconds after `started`.
    stirred: AtomicU64,
}

impl Link {
    pub fn new(store: Store) -> (Self, mpsc::UnboundedReceiver<Report>) {
        let (reports, receiver) = mpsc::unbounded_channel();
        let backlog = Arc::new(Semaphore::new(BACKLOG));
        let shared = Shared { store, backlog, started: Instant::now(), stirred: AtomicU64::new(0) };
        (Self { reports, shared: Arc::new(shared) }, receiver)
    }

    /// A report to an owner that has left is dropped, which closes any channel in it.
    pub fn send(&self, report: Report) {
        self.reports.send(report).ok();
    }

    /// Encodes an event in the caller's task, so that a flood slows only its own session.
    pub async fn emit(&self, event: EventKind) {
        let step = ToolStep::of(&event);
        let line = Line::new(event, self.shared.store.redactor());
        let room = self.room(line.size()).await;
        self.send(Report::Event { line, step, room });
    }

    pub async fn settle(&self, outcome: Outcome, taken: u64) {
        let size = if let Outcome::Finished(text) = &outcome { text.len() } else { 0 };
        let room = self.room(size).await;
        self.send(Report::Settled { outcome, taken, room });
    }

    async fn room(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let size = (bytes + size_of::<Report>()).min(BACKLOG) as u32;
        self.shared.backlog.clone().acquire_many_owned(size).await.ok()
    }

    /// How long ago a model response last made progress.
    pub fn quiet_for(&self) -> Duration {
        let stirred = Duration::from_millis(self.shared.stirred.load(Ordering::Relaxed));
        self.shared.started.elapsed().saturating_sub(stirred)
    }

    pub fn ticket(&self, turn: TurnId) -> Ticket {
        Ticket { turn, link: self.clone() }
    }
}

/// A reserved turn. Dropping it, even unreceived, ends the turn.
pub(crate) struct Ticket {
    turn: TurnId,
    link: Link,
}

#[async_trait]
impl Turn for Ticket {
    async fn book(&mut self, total: Charge) {
        let (booked, done) = oneshot::channel();
        self.link.send(Report::Book { turn: self.turn, total, booked });
        done.await.ok();
    }

    fn progress(&self) {
        let shared = &self.link.shared;
        shared.stirred.store(shared.started.elapsed().as_millis() as u64, Ordering::Relaxed);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.link.send(Report::TurnEnded(self.turn));
    }
}
