//! The client's side of MCP, over any transport: the handshake, requests, and starting again.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::gateway::tools::{METHOD_NOT_FOUND, VERSIONS, response};
use crate::model::{Error, ErrorKind, Result};

/// How long a server has to start, or to list its tools. Some first download themselves.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// How long a server has to take note of a cancelled request.
pub(super) const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);

/// A server that can be connected to.
#[async_trait]
pub(super) trait Endpoint: Send + Sync + 'static {
    async fn open(&self) -> Result<Arc<dyn Channel>, Fault>;
}

/// One connection to a server. Dropping it ends the connection.
#[async_trait]
pub(super) trait Channel: Send + Sync + 'static {
    /// Sends a request, and gives the message that answers it.
    async fn request(&self, message: &Value) -> Result<Value, Fault>;

    /// Sends a message that has no answer.
    async fn notify(&self, message: &Value) -> Result<(), Fault>;
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// The connection had already ended, so the message was not acted on.
    #[error("{0}")]
    Stale(String),
    #[error("{0}")]
    Failed(String),
}

pub(super) struct Client {
    name: String,
    endpoint: Box<dyn Endpoint>,
    channel: Mutex<Option<Arc<dyn Channel>>>,
    last_id: AtomicU64,
}

impl Client {
    pub(super) fn new(name: String, endpoint: Box<dyn Endpoint>) -> Self {
        Self { name, endpoint, channel: Mutex::default(), last_id: AtomicU64::new(0) }
    }

    /// The result of a request. Dropping the future tells the server to cancel it.
    pub(super) async fn request(&self, method: &str, params: Value) -> Result<Value> {
        let request = self.message(method, params);
        let channel = self.channel(None).await?;
        let answer = match cancellable(&channel, &request).await {
            Err(Fault::Stale(_)) => {
                cancellable(&self.channel(Some(channel)).await?, &request).await
            }
            answer => answer,
        };
        answer.and_then(result_of).map_err(|fault| self.error(ErrorKind::Io, fault))
    }

    /// The open connection, or a new one if there is none but `stale`.
    async fn channel(&self, stale: Option<Arc<dyn Channel>>) -> Result<Arc<dyn Channel>> {
        let mut current = self.channel.lock().await;
        current.take_if(|current| stale.is_some_and(|stale| Arc::ptr_eq(current, &stale)));
        if let Some(channel) = &*current {
            return Ok(channel.clone());
        }
        let connect = async {
            self.connect().await.map_err(|fault| {
                self.error(ErrorKind::Io, fault).with_hint("check its command or URL")
            })
        };
        Ok(current.insert(self.in_time(connect).await?).clone())
    }

    async fn connect(&self) -> Result<Arc<dyn Channel>, Fault> {
        let channel = self.endpoint.open().await?;
        let client = json!({"name": "sybra", "version": env!("CARGO_PKG_VERSION")});
        let hello =
            json!({"protocolVersion": VERSIONS[0], "capabilities": {}, "clientInfo": client});
        result_of(channel.request(&self.message("initialize", hello)).await?)?;
        channel.notify(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
        Ok(channel)
    }

    fn message(&self, method: &str, params: Value) -> Value {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    }

    pub(super) async fn in_time<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(START_TIMEOUT, step).await.map_err(|_| {
            self.error(ErrorKind::TimedOut, "it does not answer")
                .with_hint("check that it speaks MCP")
        })?
    }

    pub(super) fn error(&self, kind: ErrorKind, cause: impl Display) -> Error {
        Error::new(kind, format!("the MCP server `{}` failed: {cause}", self.name))
    }
}

async fn cancellable(channel: &Arc<dyn Channel>, request: &Value) -> Result<Value, Fault> {
    let mut unanswered = Unanswered { channel, id: Some(&request["id"]) };
    let answer = channel.request(request).await;
    unanswered.id = None;
    answer
}

/// Cancels a request when it is dropped.
struct Unanswered<'a> {
    channel: &'a Arc<dyn Channel>,
    id: Option<&'a Value>,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.id, Handle::try_current()) else { return };
        let (channel, params) = (self.channel.clone(), json!({"requestId": id}));
        let notice =
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
        runtime.spawn(async move {
            tokio::time::timeout(NOTICE_TIMEOUT, channel.notify(&notice)).await
        });
    }
}

fn result_of(mut answer: Value) -> Result<Value, Fault> {
    answer.get_mut("result").map(Value::take).ok_or_else(|| {
        Fault::Failed(answer["error"]["message"].as_str().unwrap_or("it gave no result").into())
    })
}

/// A message from a server.
pub(super) enum Received {
    /// The answer to the request with this id.
    Answer(u64, Value),
    /// A request of the server's own, for which this is the reply to send.
    Asked(Value),
    /// A notification, or something that is not MCP, such as a line of a log.
    Other,
}

impl Received {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let message: Value = serde_json::from_slice(bytes).unwrap_or_default();
        match (message.get("id"), message["method"].as_str()) {
            (Some(id), Some("ping")) => Self::Asked(response(id, Ok(json!({})))),
            (Some(id), Some(_)) => {
                Self::Asked(response(id, Err((METHOD_NOT_FOUND, "method not found".into()))))
            }
            (id, _) => {
                id.and_then(Value::as_u64).map_or(Self::Other, |id| Self::Answer(id, message))
            }
        }
    }
}
