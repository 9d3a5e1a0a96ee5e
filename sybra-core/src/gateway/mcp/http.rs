//! MCP over streamable HTTP: each message is posted, and answered with JSON or with events.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, USER_AGENT};
use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::client::{Channel, Endpoint, Fault, NOTICE_TIMEOUT, Received};
use crate::gateway::Network;
use crate::gateway::body::MESSAGE_LIMIT;
use crate::gateway::reply::{Body, full};
use crate::gateway::tools::SESSION_HEADER;
use crate::model::{Error, HostEnv, Result, Secret};

const VERSION_HEADER: &str = "mcp-protocol-version";

#[derive(Clone)]
pub(super) struct Server {
    network: Arc<Network>,
    url: Uri,
    headers: HeaderMap,
}

impl Server {
    pub(super) fn new(
        name: &str,
        url: &Secret,
        extra: &[(String, Secret)],
        env: &HostEnv,
    ) -> Result<Self> {
        let invalid =
            |what| Error::invalid(format!("the MCP server `{name}` has an invalid {what}"));
        let url = (url.expose().trim().parse::<Uri>().ok())
            .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
            .ok_or_else(|| invalid("URL").with_hint("write it like https://example.com/mcp"))?;
        let mut headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (USER_AGENT, HeaderValue::from_static(concat!("sybra/", env!("CARGO_PKG_VERSION")))),
        ]);
        for (name, value) in extra {
            let header = HeaderName::try_from(name).ok().zip(value.expose().trim().parse().ok());
            let (name, value) = header.ok_or_else(|| {
                invalid("header").with_hint(format!("check the name and value of {name:.80?}"))
            })?;
            headers.insert(name, value);
        }
        Ok(Self { network: Arc::new(Network::new(env)), url, headers })
    }
}

#[async_trait]
impl Endpoint for Server {
    async fn open(&self) -> Result<Arc<dyn Channel>, Fault> {
        Ok(Arc::new(Session {
            server: self.clone(),
            agreed: Mutex::default(),
            forgotten: false.into(),
        }))
    }
}

struct Session {
    server: Server,
    /// The headers that the handshake settled: the session's id and the protocol's version.
    agreed: Mutex<HeaderMap>,
    /// Whether the server no longer knows the session.
    forgotten: AtomicBool,
}

#[async_trait]
impl Channel for Session {
    async fn request(&self, message: &Value) -> Result<Value, Fault> {
        let (head, body) = self.post(message).await?.into_parts();
        let content_type = head.headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        let is_handshake = message["method"] == "initialize";
        if is_handshake && let Some(id) = head.headers.get(SESSION_HEADER) {
            self.agreed().insert(SESSION_HEADER, id.clone());
        }
        let answer = if content_type.is_some_and(|kind| kind.starts_with(b"text/event-stream")) {
            self.answer_in_events(body, &message["id"]).await?
        } else {
            let body = Limited::new(body, MESSAGE_LIMIT).collect().await.map_err(failed)?;
            serde_json::from_slice(&body.to_bytes())
                .map_err(|_| failed("its answer is not JSON"))?
        };
        let version =
            answer["result"]["protocolVersion"].as_str().and_then(|text| text.parse().ok());
        if is_handshake && let Some(version) = version {
            self.agreed().insert(VERSION_HEADER, version);
        }
        Ok(answer)
    }

    async fn notify(&self, message: &Value) -> Result<(), Fault> {
        self.post(message).await.map(drop)
    }
}

impl Session {
    async fn post(&self, message: &Value) -> Result<Response<Incoming>, Fault> {
        let request = self.http_request(Method::POST, full(message.to_string()));
        let has_session = request.headers().contains_key(SESSION_HEADER);
        let response = self.server.network.send(request).await.map_err(failed)?;
        let cause = format!("it answered {}", response.status());
        match response.status() {
            status if status.is_success() => Ok(response),
            // The second is not what the protocol asks of a restarted server, but what many send.
            StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST if has_session => {
                self.forgotten.store(true, Ordering::Relaxed);
                Err(Fault::Stale(cause))
            }
            _ => Err(Fault::Failed(cause)),
        }
    }

    async fn answer_in_events(&self, body: Incoming, id: &Value) -> Result<Value, Fault> {
        let bytes = Limited::new(body, MESSAGE_LIMIT).into_data_stream().map_err(io::Error::other);
        let mut lines = FramedRead::new(StreamReader::new(bytes), LinesCodec::new());
        let mut data = String::new();
        while let Some(line) = lines.next().await.transpose().map_err(failed)? {
            if !line.is_empty() {
                data.extend(line.strip_prefix("data:"));
                continue;
            }
            match Received::parse(std::mem::take(&mut data).as_bytes()) {
                Received::Answer(answered, answer) if *id == answered => return Ok(answer),
                Received::Asked(reply) => drop(self.notify(&reply).await),
                _ => {}
            }
        }
        Err(failed("its reply ended without an answer"))
    }

    fn http_request(&self, method: Method, body: Body) -> Request<Body> {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut()) = (method, self.server.url.clone());
        request.headers_mut().extend(self.server.headers.clone());
        request.headers_mut().extend(self.agreed().clone());
        request
    }

    fn agreed(&self) -> MutexGuard<'_, HeaderMap> {
        self.agreed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells the server that it can forget the session.
impl Drop for Session {
    fn drop(&mut self) {
        let request = self.http_request(Method::DELETE, Body::default());
        if request.headers().contains_key(SESSION_HEADER)
            && !*self.forgotten.get_mut()
            && let Ok(runtime) = Handle::try_current()
        {
            let network = self.server.network.clone();
            runtime.spawn(async move {
                tokio::time::timeout(NOTICE_TIMEOUT, network.send(request)).await
            });
        }
    }
}

fn failed(cause: impl ToString) -> Fault {
    Fault::Failed(cause.to_string())
}
