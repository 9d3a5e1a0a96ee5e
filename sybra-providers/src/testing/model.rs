//! The HTTP server of the scripted model.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use sybra_core::{Error, ErrorKind, Result};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::script::{Fault, Said, Script, Turn};
use super::{messages, responses};

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// A server on loopback that speaks both the Messages API and the Responses API, and answers from a
/// [`Script`]. It stops when it is dropped.
#[derive(Debug)]
pub struct ScriptedModel {
    url: String,
    state: Shared,
    _server: AbortOnDropHandle<()>,
}

/// A request that a [`ScriptedModel`] received.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The path, without its query.
    pub path: String,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// The body, or null if it was not JSON.
    pub body: Value,
}

#[derive(Clone, Debug)]
struct Shared(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    script: Script,
    requests: Vec<ModelRequest>,
}

/// A successful response, in both of the forms that can be asked for.
pub(super) struct Reply {
    pub(super) whole: Value,
    /// The events up to the point where a [`Fault`] strikes.
    pub(super) opening: Vec<Value>,
    pub(super) closing: Vec<Value>,
}

impl ScriptedModel {
    /// The key in [`env`](Self::env), which a test can look for where it must not be.
    pub const KEY: &str = "sk-scripted-dummy-key-0123456789";

    /// Listens on a free port.
    pub async fn start(script: Script) -> Result<Self> {
        let failed =
            |cause| Error::new(ErrorKind::Io, format!("cannot listen on loopback: {cause}"));
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let url = format!("http://{}", listener.local_addr().map_err(failed)?);
        let state = Shared(Arc::new(Mutex::new(State { script, requests: Vec::new() })));
        let server = AbortOnDropHandle::new(tokio::spawn(serve(listener, state.clone())));
        Ok(Self { url, state, _server: server })
    }

    /// The address, such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The variables that point both agents here, with a dummy key.
    pub fn env(&self) -> Vec<(String, String)> {
        vec![
            ("ANTHROPIC_BASE_URL".into(), self.url.clone()),
            ("ANTHROPIC_API_KEY".into(), Self::KEY.into()),
            ("OPENAI_BASE_URL".into(), format!("{}/v1", self.url)),
            ("OPENAI_API_KEY".into(), Self::KEY.into()),
        ]
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.state.lock().requests.clone()
    }

    /// Replaces the script.
    pub fn set(&self, script: Script) {
        self.state.lock().script = script;
    }
}

impl ModelRequest {
    /// The texts of the conversation's user messages, oldest first, without tool results. Agents add
    /// texts of their own.
    pub fn user_texts(&self) -> Vec<&str> {
        let texts = self.conversation().into_iter().filter_map(|said| match said {
            Said::User(text) => Some(text),
            Said::Reply => None,
        });
        texts.collect()
    }

    /// Whether any text in the body contains `needle`.
    pub fn mentions(&self, needle: &str) -> bool {
        fn within(value: &Value, needle: &str) -> bool {
            match value {
                Value::String(text) => text.contains(needle),
                Value::Array(items) => items.iter().any(|item| within(item, needle)),
                Value::Object(fields) => fields.values().any(|field| within(field, needle)),
                _ => false,
            }
        }
        within(&self.body, needle)
    }

    fn is_responses(&self) -> bool {
        self.path.ends_with("/responses")
    }

    fn conversation(&self) -> Vec<Said<'_>> {
        if self.is_responses() {
            responses::conversation(&self.body)
        } else {
            messages::conversation(&self.body)
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn serve(listener: TcpListener, state: Shared) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).ok();
        let state = state.clone();
        let service = service_fn(move |request| respond(state.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        while connections.try_join_next().is_some() {}
    }
}

async fn respond(
    state: Shared,
    request: Request<Incoming>,
) -> Result<Response<Body>, Box<dyn std::error::Error + Send + Sync>> {
    let (head, body) = request.into_parts();
    let bytes = body.collect().await?.to_bytes();
    let headers = head.headers.iter().map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let request = ModelRequest {
        path: head.uri.path().to_owned(),
        headers: headers.collect(),
        body: serde_json::from_slice(&bytes).unwrap_or_default(),
    };
    state.lock().requests.push(request.clone());

    let response = Response::builder();
    if request.path.ends_with("/messages/count_tokens") {
        return Ok(whole(response, &json!({ "input_tokens": bytes.len() / 4 }))?);
    }
    let turn = if !request.is_responses() && !request.path.ends_with("/messages") {
        Turn::error(404)
    } else if messages::is_aside(&request.body) {
        Turn::text(r#"{"title":"Scripted session"}"#).tokens(1, 1)
    } else {
        state.lock().script.pick(&request.conversation())
    };
    if let Some(hold) = &turn.hold {
        hold.pass().await;
    }
    if !turn.delay.is_zero() {
        tokio::time::sleep(turn.delay).await;
    }

    let response = response.status(turn.status);
    let response = turn.headers.iter().fold(response, |to, (name, value)| to.header(name, value));
    if turn.status != 200 {
        return Ok(whole(response, &error(&turn))?);
    }
    let reply = if request.is_responses() { responses::reply } else { messages::reply };
    let reply = reply(&turn, &request.body);
    if request.body["stream"] != true && turn.fault.is_none() {
        return Ok(whole(response, &reply.whole)?);
    }
    Ok(response.header("content-type", "text/event-stream").body(events(&reply, turn.fault))?)
}

fn whole(
    response: hyper::http::response::Builder,
    body: &Value,
) -> hyper::http::Result<Response<Body>> {
    let body = Full::new(Bytes::from(body.to_string())).boxed_unsync();
    response.header("content-type", "application/json").body(body)
}

/// A body that both APIs' clients understand.
fn error(turn: &Turn) -> Value {
    let kind = turn.error_type.as_deref().unwrap_or(match turn.status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    });
    json!({ "type": "error", "error": { "type": kind, "code": kind, "message": "scripted error" } })
}

fn events(reply: &Reply, fault: Option<Fault>) -> Body {
    let encode = |events: &[Value]| {
        let frames = events.iter().map(|event| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
        });
        Bytes::from(frames.collect::<String>())
    };
    let rest = match fault {
        None => stream::iter([encode(&reply.closing)]).boxed(),
        Some(Fault::Stall) => stream::pending().boxed(),
        Some(Fault::Cut) => stream::empty().boxed(),
        Some(Fault::Garbage) => {
            stream::iter([Bytes::from_static(b"data: {\"type\":\xff\x00]]\n\n<html>\n\n")]).boxed()
        }
    };
    let chunks = stream::iter([encode(&reply.opening)]).chain(rest);
    StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))).boxed_unsync()
}

/// The items of a JSON array, or none.
pub(super) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The texts of a message's content, which is a string or a list of blocks.
pub(super) fn texts(content: &Value) -> impl Iterator<Item = Said<'_>> {
    let blocks = items(content).iter().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).map(Said::User)
}

/// A new id with this prefix.
pub(super) fn id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}
