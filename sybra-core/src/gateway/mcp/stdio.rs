//! MCP with a program, one message a line on its standard streams.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::client::{Channel, Endpoint, Fault, Received};
use crate::backend::{Command, Launch, Process, Reader, Runner, Stdio, Writer};
use crate::gateway::body::MESSAGE_LIMIT;
use crate::model::HostEnv;
use crate::process::Piped;

/// Ends the server's whole process group when it exits, or two seconds after its input ends, as it
/// does when this process dies.
const TETHER: &str = r#"{ command -p cat; exec >&-; command -p sleep 2; kill -9 0; } |
{ "$@"; kill -9 0; }"#;

/// How long [`TETHER`] is given before the group is killed from here.
const GRACE: Duration = Duration::from_secs(3);

/// What a server gets of the host's environment, in either case.
const INHERITED: [&str; 16] = [
    "HOME",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "LANG",
    "LC_ALL",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "PATH",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
    "TZ",
    "USER",
    "XDG_RUNTIME_DIR",
];

pub(super) struct Server(Command);

impl Server {
    pub(super) fn new(command: Command, env: &HostEnv) -> Self {
        let inherited = env
            .iter()
            .filter(|(name, _)| INHERITED.iter().any(|one| name.eq_ignore_ascii_case(one)));
        Self(command.wrapped_in(Command::shell(TETHER).envs(inherited)))
    }
}

#[async_trait]
impl Endpoint for Server {
    async fn open(&self) -> Result<Arc<dyn Channel>, Fault> {
        let process = Piped.start(Launch::new(self.0.clone(), Stdio::Pipes)).await;
        let process = process.map_err(|error| Fault::Failed(error.to_string()))?;
        let (lines, queue) = mpsc::channel(16);
        let shared = Arc::new(Shared { lines, waiting: Mutex::new(Ok(HashMap::new())) });
        let dropped = CancellationToken::new();
        tokio::spawn(drive(process, shared.clone(), queue, dropped.clone()));
        Ok(Arc::new(Pipes { shared, _stop: dropped.drop_guard() }))
    }
}

struct Pipes {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

/// Who waits for which answer, or why the server ended.
type Waiting = Result<HashMap<u64, oneshot::Sender<Value>>, String>;

struct Shared {
    lines: mpsc::Sender<String>,
    waiting: Mutex<Waiting>,
}

impl Shared {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cause_of_end(&self) -> String {
        self.waiting().as_ref().err().cloned().unwrap_or_else(|| "it exited".into())
    }
}

#[async_trait]
impl Channel for Pipes {
    async fn request(&self, message: &Value) -> Result<Value, Fault> {
        let (waiter, answer) = oneshot::channel();
        match &mut *self.shared.waiting() {
            Ok(waiting) => {
                waiting.retain(|_, waiter| !waiter.is_closed());
                waiting.insert(message["id"].as_u64().unwrap_or_default(), waiter);
            }
            Err(cause) => return Err(Fault::Stale(cause.clone())),
        }
        self.notify(message).await?;
        answer.await.map_err(|_| Fault::Failed(self.shared.cause_of_end()))
    }

    /// A server that has ended is noticed, with the cause, by whoever waits for its answer.
    async fn notify(&self, message: &Value) -> Result<(), Fault> {
        self.shared.lines.send(format!("{message}\n")).await.ok();
        Ok(())
    }
}

/// Carries messages both ways until the server ends or is no longer wanted, and then sees it off.
async fn drive(
    mut process: Process,
    shared: Arc<Shared>,
    queue: mpsc::Receiver<String>,
    dropped: CancellationToken,
) {
    let said = tokio::spawn(process.stderr_tail());
    let (Some(stdin), Some(stdout)) = (process.stdin.take(), process.stdout.take()) else { return };
    let fault = tokio::select! {
        biased;
        fault = read(stdout, &shared) => fault,
        () = write(stdin, queue) => None,
        () = dropped.cancelled() => None,
    };
    if timeout(GRACE, process.wait()).await.is_err() {
        process.aborter()();
    }
    let said = timeout(GRACE, said).await.ok().and_then(Result::ok).unwrap_or_default();
    let last_words = said.lines().rfind(|line| !line.trim().is_empty());
    let exited = last_words.map_or("it exited".into(), |line| format!("it exited: {line:.300}"));
    *shared.waiting() = Err(fault.unwrap_or(exited));
}

async fn write(mut stdin: Writer, mut queue: mpsc::Receiver<String>) {
    while let Some(line) = queue.recv().await
        && stdin.write_all(line.as_bytes()).await.is_ok()
    {}
}

/// Reads until the output ends, or gives the reason why it cannot be read.
async fn read(stdout: Reader, shared: &Shared) -> Option<String> {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MESSAGE_LIMIT);
    let mut lines = FramedRead::new(stdout, codec);
    loop {
        let Ok(line) = lines.next().await? else {
            return Some(format!("it sent a line of over {} MiB", MESSAGE_LIMIT >> 20));
        };
        match Received::parse(&line) {
            Received::Answer(id, answer) => {
                let waiter = shared.waiting().as_mut().ok().and_then(|waiting| waiting.remove(&id));
                waiter.map(|waiter| waiter.send(answer));
            }
            Received::Asked(reply) => drop(shared.lines.try_send(format!("{reply}\n"))),
            Received::Other => {}
        }
    }
}
