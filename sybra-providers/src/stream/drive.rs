//! Carries a dialogue out on a running agent.

use std::collections::{HashMap, VecDeque};
use std::io::Cursor;
use std::pin::pin;
use std::time::Duration;

use futures::future::{AbortHandle, Abortable, BoxFuture, OptionFuture, abortable, maybe_done};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;
use sybra_core::backend::{Process, Reader, RunContext, Writer};
use sybra_core::{Decision, Error, ErrorKind, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Dialogue, Effect, Effects, Lines, one_line};

/// A longer line is abridged.
const LINE_LIMIT: usize = 8 << 20;

/// The most requests that are being decided. Past it, the agent's output waits.
const ASKED_LIMIT: usize = 128;

/// The most messages that an agent can leave unread, and the most bytes in them.
const UNREAD_LIMIT: usize = 10_000;
const UNREAD_BYTES: usize = 1 << 30;

/// The fewest and the most bytes that are asked for in one read.
const SMALL_READ: usize = 2 << 10;
const LARGE_READ: usize = 256 << 10;

/// How long the streams of an agent that has exited are read, since a child can keep them open.
const AFTER_EXIT: Duration = Duration::from_secs(1);

/// Runs `dialogue` until the agent exits, which is an error unless the inputs had ended.
pub(crate) async fn drive(
    agent: &str,
    cx: &dyn RunContext,
    mut process: Process,
    mut dialogue: impl Dialogue,
) -> Result<()> {
    let (outbox, outgoing) = mpsc::unbounded_channel();
    let mut writing = pin!(write(process.stdin.take(), outgoing).fuse());
    let mut stderr = pin!(maybe_done(process.stderr_tail()));
    let mut stdout = process.stdout.take().unwrap_or_else(|| Box::new(tokio::io::empty()));
    let mut exit = pin!(process.wait());
    let mut driver = Driver::new(cx, outbox);
    let (mut lines, mut chunk) = (Lines::new(LINE_LIMIT), Vec::new());
    let (mut out, mut has_stderr) = (Effects::new(), true);

    dialogue.open(&mut out);
    loop {
        driver.apply(&mut out).await?;
        let can_ask = driver.asked.len() < ASKED_LIMIT;
        tokio::select! {
            biased;
            written = &mut writing => written?,
            () = &mut stderr, if has_stderr => has_stderr = false,
            input = cx.next_input(), if driver.outbox.is_some() => match input {
                Some(input) => dialogue.input(input, &mut out),
                None => driver.hang_up(),
            },
            Some((key, decision)) = driver.answer() => match decision {
                Some(decision) => dialogue.decided(&key, decision, &mut out),
                None => dialogue.woken(&key, &mut out),
            },
            _ = &mut exit => break,
            has_more = read(&mut stdout, &mut chunk), if can_ask => match has_more {
                true => lines.feed(&chunk, |line| dialogue.line(line, &mut out)),
                false => break,
            },
        }
    }

    let was_expected = driver.outbox.is_none();
    driver.hang_up();
    let deadline = Instant::now() + AFTER_EXIT;
    while timeout_at(deadline, read(&mut stdout, &mut chunk)).await == Ok(true) {
        lines.feed(&chunk, |line| dialogue.line(line, &mut out));
        driver.apply(&mut out).await?;
    }
    lines.finish(|line| dialogue.line(line, &mut out));
    driver.apply(&mut out).await?;
    if was_expected {
        process.wait().await;
        return Ok(());
    }
    let deadline = Instant::now() + AFTER_EXIT;
    let (_, code) =
        tokio::join!(timeout_at(deadline, &mut stderr), timeout_at(deadline, process.wait()));
    Err(death(agent, code.ok(), &stderr.take_output().unwrap_or_default()))
}

/// A key, and its decision unless it is that of an alarm.
type Answer = (String, Option<Decision>);

pub(super) struct Driver<'a> {
    cx: &'a dyn RunContext,
    /// `None` once the agent's input is closed.
    outbox: Option<mpsc::UnboundedSender<Value>>,
    asked: HashMap<String, AbortHandle>,
    answers: FuturesUnordered<Abortable<BoxFuture<'a, Answer>>>,
}

impl<'a> Driver<'a> {
    pub fn new(cx: &'a dyn RunContext, outbox: mpsc::UnboundedSender<Value>) -> Self {
        Self { cx, outbox: Some(outbox), asked: HashMap::new(), answers: FuturesUnordered::new() }
    }

    /// The next decision or alarm, or `None` if nothing is awaited. Cancelling loses nothing.
    pub async fn answer(&mut self) -> Option<Answer> {
        loop {
            if let Ok((key, decision)) = self.answers.next().await? {
                self.asked.remove(&key);
                return Some((key, decision));
            }
        }
    }

    pub async fn apply(&mut self, effects: &mut Effects) -> Result<()> {
        let cx = self.cx;
        for effect in effects.drain(..) {
            match effect {
                Effect::Send(message) => drop(self.outbox.as_ref().map(|to| to.send(message))),
                Effect::Emit(event) => cx.emit(event).await,
                Effect::Ask { key, call } => self.wait_for(key, cx.ask(call)),
                Effect::Inquire { key, inquiry } => self.wait_for(key, cx.inquire(inquiry)),
                Effect::Wake { key, after } => self.watch(key, sleep(after).map(|()| None).boxed()),
                Effect::Withdraw { key } => self.withdraw(&key),
                Effect::Delivered(message) => cx.delivered(&message).await,
                Effect::Working => cx.working().await,
                Effect::Settle(outcome) => {
                    self.withdraw_all();
                    cx.settle(outcome).await;
                }
                Effect::Fail(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn wait_for(&mut self, key: String, decision: BoxFuture<'a, Decision>) {
        self.watch(key, decision.map(Some).boxed());
    }

    fn watch(&mut self, key: String, decision: BoxFuture<'a, Option<Decision>>) {
        if self.outbox.is_none() {
            return;
        }
        self.withdraw(&key);
        let label = key.clone();
        let (answer, handle) = abortable(decision.map(|decision| (label, decision)).boxed());
        self.asked.insert(key, handle);
        self.answers.push(answer);
    }

    fn withdraw(&mut self, key: &str) {
        self.asked.remove(key).inspect(AbortHandle::abort);
    }

    fn withdraw_all(&mut self) {
        self.asked.clear();
        self.answers.clear();
    }

    /// Closes the agent's input, which denies whatever it still asks.
    fn hang_up(&mut self) {
        self.outbox = None;
        self.withdraw_all();
    }
}

/// Replaces `chunk` with the next bytes, and says whether there were any. Cancelling loses nothing.
/// Its room follows the size of the last read, so a quiet agent costs next to no memory.
async fn read(stdout: &mut Reader, chunk: &mut Vec<u8>) -> bool {
    let room = (2 * chunk.len()).next_power_of_two().clamp(SMALL_READ, LARGE_READ);
    chunk.clear();
    if chunk.capacity() != room {
        *chunk = Vec::with_capacity(room);
    }
    stdout.read_buf(chunk).await.is_ok_and(|read| read > 0)
}

/// Writes beside the reading, so that neither side of a large exchange waits for the other.
async fn write(stdin: Option<Writer>, mut messages: mpsc::UnboundedReceiver<Value>) -> Result<()> {
    let Some(mut stdin) = stdin else { return Ok(()) };
    let mut unread = VecDeque::<Cursor<String>>::new();
    let (mut bytes, mut is_open) = (0, true);
    while is_open || !unread.is_empty() {
        let next = OptionFuture::from(
            unread
                .front_mut()
                .map(|line| async { stdin.write_all_buf(line).await.and(stdin.flush().await) }),
        );
        tokio::select! {
            biased;
            Some(written) = next => match written {
                Ok(()) => bytes -= unread.pop_front().map_or(0, |line| line.get_ref().len()),
                Err(_) => break,
            },
            message = messages.recv(), if is_open => match message {
                Some(message) => {
                    let line = message.to_string() + "\n";
                    bytes += line.len();
                    unread.push_back(Cursor::new(line));
                }
                None => is_open = false,
            },
        }
        if unread.len() > UNREAD_LIMIT || bytes > UNREAD_BYTES {
            return Err(Error::new(ErrorKind::TooLarge, "the agent has stopped reading its input")
                .with_hint("resume the session to try again"));
        }
    }
    Ok(())
}

pub(super) fn death(agent: &str, code: Option<i32>, stderr: &str) -> Error {
    let how = match code {
        Some(code @ 129..) => format!("was killed by signal {}", code - 128),
        Some(code) => format!("exited with code {code}"),
        None => "closed its output".into(),
    };
    let stderr = stderr.trim_end();
    let tail = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(300))..];
    let said = if tail.is_empty() { String::new() } else { format!(": {}", one_line(tail)) };
    Error::new(ErrorKind::Agent, format!("{agent} {how} before it had finished{said}"))
        .with_hint("resume the session to try again, or run `sybra doctor` to check the agent")
}
