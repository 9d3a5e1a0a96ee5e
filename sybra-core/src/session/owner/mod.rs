//! The one task that owns a live session.
//!
//! It waits for an order, a report or an alarm, tells the machines in `decide`, does what they now
//! call for, and publishes the result. Only then are callers answered, so whatever a call returns
//! after is already true for every other process.

mod inbox;
mod metering;
mod opening;
mod orders;
mod process;
mod reports;

use std::collections::VecDeque;
use std::sync::Arc;

use futures::future::OptionFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tracing::Instrument;

use self::inbox::Open;
use self::process::Live;
use super::{Agent, Engine, Order, Reply};
use crate::backend::Message;
use crate::decide::budget::Budget;
use crate::decide::lifecycle::{Ending, Lifecycle, Phase};
use crate::decide::watchdog::Watchdog;
use crate::model::{Context, ErrorKind, EventKind, Mode, Result, SessionId, Status, Timestamp};
use crate::process::socket::{Call, Server};
use crate::run::{Link, Report, Ticket};
use crate::store::{Changes, FileLock, Line, RunOptions, RunRecord, SessionRecord};

type Caller = oneshot::Sender<Result<Reply>>;

pub(super) struct Owner {
    engine: Arc<Engine>,
    id: SessionId,
    /// The record as it was last published.
    record: SessionRecord,
    /// The last run as it is now. Its number is 0 if there has been none.
    run: RunRecord,
    life: Lifecycle,
    budget: Budget,
    watchdog: Watchdog,
    /// When working time was last counted.
    clock: Instant,
    link: Link,
    reports: mpsc::UnboundedReceiver<Report>,
    live: Option<Live>,
    /// The agent for the next process, where an order has already looked it up.
    agent: Option<Agent>,
    /// The earliest time for the next process.
    not_before: Option<Timestamp>,
    /// What wakes a run that waits for a slot.
    changes: Option<Changes>,
    /// The messages that no process has been handed yet, unredacted.
    unsent: Vec<Message>,
    open: Vec<Open>,
    /// Why the run is escalated, in words.
    cause: String,
    /// The model requests that wait for a turn.
    held: VecDeque<oneshot::Sender<Ticket>>,
    /// The events that are not journaled yet.
    lines: Vec<Line>,
    /// The bytes of events that the latest process has made.
    output: u64,
    /// Those to answer once the next state is published.
    callers: Vec<Caller>,
    bookings: Vec<oneshot::Sender<()>>,
}

impl Owner {
    /// Becomes the session's owner in order to take `order`, and returns the reply to it.
    pub async fn begin(
        engine: Arc<Engine>,
        id: SessionId,
        lock: FileLock,
        order: Order,
    ) -> Result<Reply> {
        let (reply, result) = oneshot::channel();
        let span = tracing::info_span!("session", session = %id, run = tracing::field::Empty);
        let tasks = engine.tasks.clone();
        let own = async move {
            let server = Server::bind(engine.paths(&id).dir(), engine.tasks.clone());
            match (Box::pin(Self::load(engine, id)).await, server) {
                (Ok(owner), Ok(server)) => {
                    owner.serve(server, Call { request: order, reply }).await
                }
                (Err(error), _) | (_, Err(error)) => drop(reply.send(Err(error))),
            }
            drop(lock);
        };
        tasks.spawn(own.instrument(span));
        result.await.or_fail(ErrorKind::Io, "hear from the session's owner")?
    }

    async fn load(engine: Arc<Engine>, id: SessionId) -> Result<Box<Self>> {
        let record = engine.store.session(&id).await?;
        let no_run = || RunRecord::new(0, 0, RunOptions::default(), Default::default());
        let run = record.runs.last().cloned().unwrap_or_else(no_run);
        let open =
            engine.store.requests(Some(&id)).await?.into_iter().map(Open::inherited).collect();
        let (link, reports) = Link::new(engine.store.clone());
        Ok(Box::new(Self {
            life: Lifecycle::at_rest(run.options.mode, record.status, run.escalation),
            budget: Budget::default(),
            watchdog: Watchdog::new(engine.settings.stall_after),
            clock: Instant::now(),
            engine,
            id,
            record,
            run,
            link,
            reports,
            live: None,
            agent: None,
            not_before: None,
            changes: None,
            unsent: Vec::new(),
            open,
            cause: String::new(),
            held: VecDeque::new(),
            lines: Vec::new(),
            output: 0,
            callers: Vec::new(),
            bookings: Vec::new(),
        }))
    }

    /// Runs until no process is wanted. An order that arrives as it leaves goes to the next owner.
    ///
    /// The steps are boxed, so that an owner which only waits holds no memory for them.
    async fn serve(
        mut self: Box<Self>,
        mut server: Server<Order, Reply>,
        first: Call<Order, Reply>,
    ) {
        Box::pin(self.take_order(first)).await;
        loop {
            // Whatever goes wrong, the agent does not run on unsupervised.
            if let Err(error) = Box::pin(self.advance()).await {
                tracing::error!(%error, "the run cannot go on");
                self.callers.drain(..).for_each(|caller| drop(caller.send(Err(error.clone()))));
                self.life.end(Ending::Failed(error));
                if Box::pin(self.advance()).await.is_err() {
                    return;
                }
            }
            if self.life.is_over() {
                return;
            }
            if let Err(error) = self.wait(&mut server).await {
                self.life.end(Ending::Failed(error));
            }
        }
    }

    /// Waits for one thing to happen, and takes note of it.
    async fn wait(&mut self, server: &mut Server<Order, Reply>) -> Result<()> {
        let alarm = OptionFuture::from(self.next_alarm().map(tokio::time::sleep));
        let driver = OptionFuture::from(self.live.as_mut().map(Live::returned));
        let slot = OptionFuture::from(self.changes.as_mut().map(Changes::of_slots));
        let mut shutdown = self.engine.shutdown.subscribe();
        let shutdown = async { shutdown.wait_for(Option::is_some).await.is_ok() };
        tokio::select! {
            biased;
            true = shutdown => self.life.end(Ending::Released),
            Some(call) = server.calls.recv() => {
                self.count_time();
                Box::pin(self.take_order(call)).await;
            }
            Some(report) = self.reports.recv() => {
                self.count_time();
                Box::pin(self.take_reports(report)).await?;
            }
            Some(result) = driver => {
                Box::pin(self.take_waiting_reports()).await?;
                self.life.exited(result);
            }
            Some(()) = alarm => {}
            Some(()) = slot => {}
        }
        Ok(())
    }

    /// Does all that the state calls for, then publishes it.
    async fn advance(&mut self) -> Result<()> {
        self.count_time();
        self.sound_alarms().await?;
        loop {
            if self.life.ending().is_some() {
                self.wind_down().await?;
            } else if self.life.phase() != Phase::Queued || !self.try_launch().await? {
                break;
            }
        }
        self.admit_held().await?;
        self.mirror_escalation().await?;
        self.publish().await?;
        self.callers.drain(..).for_each(|caller| drop(caller.send(Ok(Reply::Done))));
        Ok(())
    }

    /// Writes the events and the record. While a process is ending, the status stays as it was.
    async fn publish(&mut self) -> Result<()> {
        if !self.lines.is_empty() {
            self.engine.store.append(&self.id, std::mem::take(&mut self.lines)).await?;
        }
        let status = if self.life.ending().is_some() { self.record.status } else { self.status() };
        let pid = (!self.life.is_over()).then(std::process::id);
        self.run.escalation = self.life.escalation();
        let is_saved = self.run.number == 0
            || self.record.runs.last().is_some_and(|saved| saved.is_close_to(&self.run));
        if !is_saved || (status, pid) != (self.record.status, self.record.owner_pid) {
            tracing::debug!(%status, "publishing");
            let run = self.run.clone();
            let change = move |record: &mut SessionRecord| {
                (record.status, record.owner_pid) = (status, pid);
                record.ready |= !record.scratch;
                record.runs.retain(|earlier| earlier.number < run.number);
                record.runs.extend((run.number > 0).then_some(run));
                Ok(record.clone())
            };
            self.record = self.engine.store.update(&self.id, change).await?;
        }
        self.bookings.clear();
        Ok(())
    }

    fn status(&self) -> Status {
        self.life.status(self.open.iter().any(Open::blocks_agent))
    }

    fn is_interactive(&self) -> bool {
        self.run.options.mode == Mode::Interactive
    }

    fn emit(&mut self, event: EventKind) {
        let is_the_agents = matches!(event, EventKind::Request { .. } | EventKind::Result { .. });
        let line = Line::new(event, self.engine.store.redactor());
        if is_the_agents && self.live.is_some() {
            self.count_output(&line);
        }
        self.lines.push(line);
    }
}
