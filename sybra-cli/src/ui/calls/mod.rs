//! The calls of the library. They run side by side while the dashboard waits for keys, and each
//! ends in a [`Message`].

mod automation;
mod diff;
mod feed;
mod orders;
mod pages;

use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::{self, FuturesUnordered, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use sybra::{Result, SessionId, Sybra};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep, sleep_until};

use super::message::{Chore, Load, Message, Order, Ticket, Watch};
use crate::app::App;

/// How often ages are drawn again, a terminal is looked at, and the files of automation are.
const AGES: Duration = Duration::from_secs(30);
const TERMINAL: Duration = Duration::from_millis(250);
const FILES: Duration = Duration::from_secs(1);

/// After a check for conflicts comes a rest this many times as long, so that they take a small
/// share of the machine however many sessions there are.
const REST: u32 = 4;

pub(super) struct Calls<'a> {
    app: &'a App,
    sybra: &'a Sybra,
    news: LocalBoxStream<'a, Message>,
    loads: FuturesUnordered<LocalBoxFuture<'a, Message>>,
    orders: FuturesUnordered<LocalBoxFuture<'a, Message>>,
    watched: Option<Watch>,
    changes: LocalBoxStream<'a, Message>,
    ticks: Interval,
    /// When the last check for conflicts began, and when the next may.
    check_began: Instant,
    rested_at: Instant,
}

impl<'a> Calls<'a> {
    pub fn new(app: &'a App, sybra: &'a Sybra) -> Self {
        let mut ticks = interval(AGES);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            app,
            sybra,
            news: feed::news(sybra),
            loads: FuturesUnordered::new(),
            orders: FuturesUnordered::new(),
            watched: None,
            changes: stream::pending().boxed_local(),
            ticks,
            check_began: Instant::now(),
            rested_at: Instant::now(),
        }
    }

    /// The next message. Dropping the future loses none.
    pub async fn next(&mut self) -> Message {
        let message = tokio::select! {
            Some(message) = self.orders.next() => message,
            Some(message) = self.loads.next() => message,
            Some(message) = self.news.next() => message,
            Some(message) = self.changes.next() => message,
            _ = self.ticks.tick() => Message::Tick,
        };
        match message {
            Message::Conflicts(..) => {
                self.rested_at = Instant::now() + self.check_began.elapsed() * REST;
            }
            // What the order changed is shown at once.
            Message::Done(..) => self.restart_watch(),
            _ => {}
        }
        message
    }

    pub fn load(&mut self, load: Load) {
        if let Load::Conflicts(_) = load {
            self.check_began = self.rested_at.max(Instant::now());
        }
        self.loads.push(read(self.sybra, load, self.rested_at).boxed_local());
    }

    pub fn order(&mut self, ticket: Ticket) {
        let result = orders::perform(self.app, ticket.order.clone());
        // A loop reports only when it has ended, which is not worth waiting for to quit.
        let is_long = matches!(ticket.order, Order::Automation(Chore::RunLoop(_)));
        let calls = if is_long { &self.loads } else { &self.orders };
        calls.push(result.map(|it| Message::Done(Box::new(ticket), it)).boxed_local());
    }

    /// Keeps looking at `watch`, and at nothing else.
    pub fn watch(&mut self, watch: Option<Watch>) {
        if watch != self.watched {
            self.watched = watch;
            self.restart_watch();
        }
    }

    /// Waits for the orders that are under way, and returns the first failure.
    pub async fn finish(self) -> Result<()> {
        drop((self.news, self.loads, self.changes));
        let failure = |message| match message {
            Message::Done(_, result) => result.err(),
            _ => None,
        };
        self.orders.collect::<Vec<_>>().await.into_iter().find_map(failure).map_or(Ok(()), Err)
    }

    fn restart_watch(&mut self) {
        let (app, sybra) = (self.app, self.sybra);
        self.changes = match self.watched.clone() {
            None => stream::pending().boxed_local(),
            Some(Watch::Terminal(id)) => {
                let of = id.clone();
                let frame = move || frame(sybra, of.clone());
                changes(TERMINAL, frame, move |frame| Message::Frame(id.clone(), frame))
            }
            Some(Watch::Tasks) => changes(FILES, || automation::tasks(app), Message::Tasks),
            Some(Watch::Loops) => {
                let tell = |(entries, problems)| Message::Loops(entries, problems);
                changes(FILES, || automation::loops(app), tell)
            }
            Some(Watch::Orchestrator) => {
                changes(FILES, || automation::orchestrator(app), Message::Orchestrator)
            }
        };
    }
}

pub(super) async fn read(sybra: &Sybra, load: Load, rested_at: Instant) -> Message {
    match load {
        Load::Conflicts(id) => {
            sleep_until(rested_at).await;
            // A session that cannot be checked says why when it is reviewed.
            let found = async { sybra.get(&id).await?.conflicts().await }.await;
            Message::Conflicts(id, found.unwrap_or_default())
        }
        Load::Page(key, info) => {
            let page =
                async { pages::load(sybra.get(&key.session).await?, *info, key.clone()).await };
            let page = page.await;
            Message::Page(key, page)
        }
        Load::Review(id) => {
            let loaded = async {
                let session = sybra.get(&id).await?;
                Ok((Box::new(session.review().await?), session.comments().await?))
            };
            let loaded = loaded.await;
            Message::Review(id, loaded)
        }
        Load::Diff { key, review, session, comments } => {
            let rows = diff::load(&key, *review, *session, comments).await;
            Message::Diff(key, rows)
        }
    }
}

/// What is on the session's terminal. A run that is starting or ending has none.
async fn frame(sybra: &Sybra, id: SessionId) -> Result<String> {
    Ok(sybra.get(id).await?.frame().await.unwrap_or_default())
}

/// Looks at once and then after each `pause`, and tells only of what differs from the last time.
fn changes<'a, T, F>(
    pause: Duration,
    look: impl Fn() -> F + 'a,
    tell: impl Fn(T) -> Message + 'a,
) -> LocalBoxStream<'a, Message>
where
    T: Clone + PartialEq + 'a,
    F: Future<Output = Result<T>> + 'a,
{
    let pauses = stream::iter([Duration::ZERO]).chain(stream::repeat(pause));
    let mut last = None;
    let unless_same = move |found: Result<T>| {
        let is_new = last.as_ref() != Some(&found);
        std::future::ready(is_new.then(|| last.insert(found).clone()))
    };
    let found = pauses.then(sleep).then(move |()| look()).filter_map(unless_same);
    found.map(move |found| found.map_or_else(Message::Failed, &tell)).boxed_local()
}

/// Does work that could hold up a frame on another thread.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
