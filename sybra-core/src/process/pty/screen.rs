//! What a terminal shows, and the recent output that its subscribers have yet to read.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::backend::TerminalSize;
use crate::process::terminal::plain_lines;

/// The most that is drawn at once.
pub(super) const CHUNK: usize = 16 << 10;

/// How far a subscriber can fall behind before it misses output.
const BACKLOG: usize = 256 << 10;

/// How long the process is held up for a first subscriber that reads nothing.
const PATIENCE: Duration = Duration::from_secs(5);

/// The longest escape sequence, such as a title. The parser would keep all of an endless one.
const SEQUENCE_LIMIT: usize = 1 << 20;

const ESCAPE: u8 = 0x1b;
const CANCEL: u8 = 0x18;

pub(super) struct Screen {
    state: Mutex<State>,
    /// Raised when there is more to read, or room to write.
    changed: Notify,
}

struct State {
    parser: vt100::Parser,
    /// The latest output, which ends at the offset `written`.
    backlog: VecDeque<u8>,
    written: u64,
    since_escape: usize,
    first: First,
    ended: bool,
}

/// The subscriber that the process waits for.
#[derive(Clone, Copy)]
enum First {
    /// It has yet to come, and is waited for until then.
    Expected(Instant),
    /// It has read up to this offset.
    At(u64),
    Gone,
}

impl Screen {
    pub(super) fn new(size: TerminalSize) -> Self {
        let (rows, columns) = dimensions(size);
        let state = State {
            parser: vt100::Parser::new(rows, columns, 0),
            backlog: VecDeque::new(),
            written: 0,
            since_escape: 0,
            first: First::Expected(Instant::now() + PATIENCE),
            ended: false,
        };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    /// Waits until drawing a chunk would cost the first subscriber nothing, or it is given up on.
    pub(super) async fn room(&self) {
        let patience = Instant::now() + PATIENCE;
        loop {
            let changed = self.changed.notified();
            let deadline = {
                let state = self.state();
                let (read, deadline) = match state.first {
                    First::Expected(deadline) => (0, deadline),
                    First::At(read) => (read, patience),
                    First::Gone => return,
                };
                if read < state.oldest() || state.written - read <= (BACKLOG - CHUNK) as u64 {
                    return;
                }
                deadline
            };
            if timeout_at(deadline, changed).await.is_err() {
                return self.state().give_up_on_first();
            }
        }
    }

    pub(super) fn draw(&self, bytes: &[u8]) {
        let mut state = self.state();
        state.append(bytes);
        let excess = state.backlog.len().saturating_sub(BACKLOG);
        state.backlog.drain(..excess);
        self.changed.notify_waiters();
    }

    /// Draws the last output, all of which is kept.
    pub(super) fn end_with(&self, bytes: &[u8]) {
        let mut state = self.state();
        state.append(bytes);
        state.ended = true;
        self.changed.notify_waiters();
    }

    pub(super) fn resize(&self, size: TerminalSize) {
        let (rows, columns) = dimensions(size);
        self.state().parser.set_size(rows, columns);
    }

    pub(super) fn frame(&self) -> String {
        let state = self.state();
        let screen = state.parser.screen();
        plain_lines(screen.rows(0, screen.size().1.get()))
    }

    pub(super) fn subscribe(self: &Arc<Self>) -> BoxStream<'static, Vec<u8>> {
        let mut state = self.state();
        let is_first = matches!(state.first, First::Expected(_));
        if is_first {
            state.first = First::At(0);
        }
        let subscriber = Subscriber { screen: self.clone(), read: is_first.then_some(0), is_first };
        let next = async |mut subscriber: Subscriber| Some((subscriber.next().await?, subscriber));
        futures::stream::unfold(subscriber, next).fuse().boxed()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// The offset at which the backlog starts.
    fn oldest(&self) -> u64 {
        self.written - self.backlog.len() as u64
    }

    fn append(&mut self, bytes: &[u8]) {
        self.since_escape = match memchr::memrchr(ESCAPE, bytes) {
            Some(at) => bytes.len() - at,
            None => self.since_escape + bytes.len(),
        };
        self.parse(bytes);
        if self.since_escape > SEQUENCE_LIMIT {
            self.parse(&[CANCEL]);
            self.since_escape = 0;
        }
        self.backlog.extend(bytes);
        self.written += bytes.len() as u64;
    }

    /// A fault in the emulator costs the picture, and not the process.
    fn parse(&mut self, bytes: &[u8]) {
        if catch_unwind(AssertUnwindSafe(|| self.parser.process(bytes))).is_err() {
            let (rows, columns) = self.parser.screen().size();
            self.parser = vt100::Parser::new(rows, columns, 0);
        }
    }

    /// Puts the first subscriber's place out of the backlog, so it is not waited for until it reads.
    fn give_up_on_first(&mut self) {
        self.backlog.clear();
    }

    /// What to give a subscriber that has read up to an offset, and where that leaves it.
    fn after(&self, read: Option<u64>) -> (Vec<u8>, u64) {
        let Some(read) = read.filter(|read| *read >= self.oldest()) else {
            return (self.drawing(), self.written);
        };
        let unread = self.backlog.range((read - self.oldest()) as usize..);
        let bytes: Vec<u8> = unread.take(CHUNK).copied().collect();
        let read = read + bytes.len() as u64;
        (bytes, read)
    }

    /// Bytes that draw the screen as it is, whatever a terminal was in the middle of.
    fn drawing(&self) -> Vec<u8> {
        let screen = self.parser.screen();
        let page = if screen.alternate_screen() { "\x1b[?1049h" } else { "\x1b[?1049l" };
        format!("{page}{}", screen.state_formatted()).into_bytes()
    }
}

struct Subscriber {
    screen: Arc<Screen>,
    /// The offset of the next byte, or `None` before the first drawing.
    read: Option<u64>,
    is_first: bool,
}

impl Subscriber {
    async fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let changed = self.screen.changed.notified();
            {
                let mut state = self.screen.state();
                let (bytes, read) = state.after(self.read);
                self.read = Some(read);
                if !bytes.is_empty() {
                    if self.is_first {
                        state.first = First::At(read);
                        self.screen.changed.notify_waiters();
                    }
                    return Some(bytes);
                }
                if state.ended {
                    return None;
                }
            }
            changed.await;
        }
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        if self.is_first {
            self.screen.state().first = First::Gone;
            self.screen.changed.notify_waiters();
        }
    }
}

fn dimensions(size: TerminalSize) -> (NonZeroU16, NonZeroU16) {
    let at_least_one = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
    (at_least_one(size.rows), at_least_one(size.columns))
}
