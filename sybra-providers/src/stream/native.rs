//! Carries a dialogue out on an agent that shows its own interface on a terminal.

use std::pin::pin;
use std::time::Duration;

use futures::future::pending;
use futures::{FutureExt, Stream, StreamExt};
use serde_json::Value;
use sybra_core::backend::{Input, Process, RunContext};
use sybra_core::{Decision, Error, ErrorKind, Result, Subject};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::drive::{Driver, death};
use super::{Effect, Effects, one_line};

/// How long an interface may take to start.
const START_LIMIT: Duration = Duration::from_secs(120);

/// How long an agent that has hung up may take to exit.
const EXIT_LIMIT: Duration = Duration::from_secs(20);

/// Takes the answer that a person gives in the agent's interface. Dropping it gives none.
pub(crate) type Dialog = oneshot::Sender<Decision>;

/// One process's side of a protocol, where a person uses the agent too.
pub(crate) trait Native: Send {
    /// What comes from the agent.
    type Heard: Send;

    /// Whether the interface has started.
    fn is_up(&self) -> bool;

    fn input(&mut self, input: Input, out: &mut Effects);

    fn heard(&mut self, heard: Self::Heard, out: &mut Effects);

    /// Lets the interface put a request to the person, now that the policy has left it to one.
    fn show(&mut self, key: String, dialog: Dialog);

    /// Takes the decision on a request, wherever it was made.
    fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects);
}

/// Runs `native` until the agent exits, which a person may have it do at any time. What it sends
/// goes to `outbox`.
pub(crate) async fn host<N: Native>(
    agent: &str,
    cx: &dyn RunContext,
    process: Process,
    outbox: mpsc::UnboundedSender<Value>,
    heard: impl Stream<Item = N::Heard>,
    mut native: N,
) -> Result<()> {
    let (mut heard, mut exit, mut overdue) =
        (pin!(heard), pin!(process.wait()), pin!(sleep(START_LIMIT)));
    let (shows, mut to_show) = mpsc::unbounded_channel();
    let (mut driver, mut out) = (Driver::new(cx, outbox), Effects::new());
    let code = loop {
        tokio::select! {
            biased;
            input = cx.next_input() => match input {
                Some(input) => native.input(input, &mut out),
                None => return Ok(()),
            },
            Some((key, Some(decision))) = driver.answer() => native.decided(&key, decision, &mut out),
            Some((key, dialog)) = to_show.recv() => native.show(key, dialog),
            code = &mut exit => break Some(code),
            heard = heard.next() => match heard {
                Some(heard) => native.heard(heard, &mut out),
                None => break timeout(EXIT_LIMIT, &mut exit).await.ok(),
            },
            () = &mut overdue, if !native.is_up() => {
                return Err(no_start(agent, &screen(&process).await));
            }
        }
        for effect in out.drain(..) {
            let (key, subject) = match effect {
                Effect::Ask { key, call } => (key, Subject::Tool { call }),
                Effect::Inquire { key, inquiry } => (key, Subject::Question { inquiry }),
                other => {
                    driver.apply(&mut vec![other]).await?;
                    continue;
                }
            };
            let dialog = dialog(key.clone(), shows.clone()).boxed();
            driver.wait_for(key, cx.ask_with_dialog(subject, dialog));
        }
    };
    match code {
        Some(0) => Ok(()),
        code => Err(death(agent, code, &screen(&process).await)),
    }
}

/// Has a request shown, and gives the answer if one comes that way.
async fn dialog(key: String, shows: mpsc::UnboundedSender<(String, Dialog)>) -> Decision {
    let (dialog, answer) = oneshot::channel();
    shows.send((key, dialog)).ok();
    match answer.await {
        Ok(decision) => decision,
        Err(_) => pending().await,
    }
}

/// The screen, which is where such an agent says why it cannot go on.
async fn screen(process: &Process) -> String {
    let Some(terminal) = &process.terminal else { return String::new() };
    terminal.frame().await.unwrap_or_default()
}

fn no_start(agent: &str, screen: &str) -> Error {
    let message = format!("{agent}'s interface did not start; it shows: {}", one_line(screen));
    Error::new(ErrorKind::Agent, message)
        .with_hint("run `sybra doctor` to check the agent's version, or run it headless")
}
