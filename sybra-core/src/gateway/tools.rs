//! Serves host tools as a stateless MCP server over streamable HTTP.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;

use futures::FutureExt;
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::{Request, StatusCode};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::Gateway;
use super::body::BodyError;
use super::reply::{self, Reply};
use super::server::{CONNECTION_LIMIT, Server};
use crate::backend::{HostTool, HostToolCall};
use crate::model::{Action, Decision, ToolCall};

/// The revisions of MCP that this speaks, newest first.
pub(super) const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub(super) const SESSION_HEADER: &str = "mcp-session-id";

pub(super) const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;

/// A JSON-RPC result, or the code and message of an error.
pub(super) type Answer = Result<Value, (i32, String)>;

pub(super) async fn serve(server: &Server, request: Request<Incoming>) -> Result<Reply, BodyError> {
    let client = request.headers().get(SESSION_HEADER).cloned();
    let mut held = server.room.read_json(request.into_body()).await?;
    let Some(message) = held.content.as_object_mut() else {
        let error = Err((INVALID_REQUEST, "send one JSON-RPC message at a time".into()));
        return Ok(reply::json(StatusCode::BAD_REQUEST, response(&Value::Null, error)));
    };
    let params = message.remove("params").unwrap_or_default();
    let method = message.get("method").and_then(Value::as_str);
    let (Some(method), Some(id)) = (method, message.get("id")) else {
        if method == Some("notifications/cancelled") {
            server.cancellations.cancel(CallKey::new(client, &params["requestId"]));
        }
        return Ok(reply::empty(StatusCode::ACCEPTED));
    };
    let answer = match method {
        "initialize" => Ok(initialize(&params)),
        "ping" => Ok(json!({})),
        "tools/list" => Ok(list(&server.gateway)),
        "tools/call" => tokio::select! {
            biased;
            () = server.cancellations.of(CallKey::new(client, id)) => {
                Ok(tool_result(Err("the call was cancelled".into())))
            }
            answer = call(&server.gateway, params) => answer,
        },
        _ => Err((METHOD_NOT_FOUND, "method not found".into())),
    };
    let mut reply = reply::json(StatusCode::OK, response(id, answer));
    if method == "initialize" {
        // Nothing is kept under this id. It only tells apart the request ids of two clients.
        let client = HeaderValue::from(uuid::Uuid::new_v4().as_u64_pair().1);
        reply.headers_mut().insert(SESSION_HEADER, client);
    }
    Ok(reply)
}

pub(super) fn response(id: &Value, answer: Answer) -> Value {
    match answer {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    }
}

fn initialize(params: &Value) -> Value {
    let asked = VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version);
    json!({
        "protocolVersion": asked.unwrap_or(VERSIONS[0]),
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "sybra", "version": env!("CARGO_PKG_VERSION")},
    })
}

fn list(gateway: &Gateway) -> Value {
    let tools = gateway.tools.iter().map(|tool| {
        let (name, description) = (tool.name(), tool.description());
        json!({"name": name, "description": description, "inputSchema": tool.input_schema()})
    });
    json!({"tools": tools.collect::<Value>()})
}

async fn call(gateway: &Gateway, mut params: Value) -> Answer {
    let Some(tool) = gateway.tools.iter().find(|tool| params["name"] == tool.name()) else {
        return Err((INVALID_PARAMS, "there is no such tool".into()));
    };
    let input = match params["arguments"].take() {
        Value::Null => json!({}),
        input @ Value::Object(_) => input,
        _ => return Err((INVALID_PARAMS, "the arguments must be an object".into())),
    };
    Ok(tool_result(run(gateway, &**tool, input).await))
}

async fn run(gateway: &Gateway, tool: &dyn HostTool, input: Value) -> Result<String, String> {
    let id = format!("host_{}", uuid::Uuid::new_v4().simple());
    let asked = ToolCall::new(id, tool.name(), input.clone(), Action::Other);
    match gateway.gate.tool(asked, tool.risk()).await {
        Decision::Allow => {}
        Decision::Deny { reason } => return Err(reason),
        Decision::Reply { .. } => return Err("the call was not approved".into()),
    }
    let call = async { tool.call(HostToolCall::new(gateway.session.clone(), input)).await };
    match AssertUnwindSafe(call).catch_unwind().await {
        Ok(result) => result.map_err(|error| format!("{error:#}")),
        Err(_) => Err(format!("the tool `{}` crashed", tool.name())),
    }
}

fn tool_result(result: Result<String, String>) -> Value {
    let is_error = result.is_err();
    let (Ok(text) | Err(text)) = result;
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

/// The calls that clients have given up without closing their connection.
pub(super) struct Cancellations(LazyLock<broadcast::Sender<CallKey>>);

/// A digest of a client and one of its request ids.
#[derive(Clone, Copy, PartialEq)]
struct CallKey(u64);

impl CallKey {
    fn new(client: Option<HeaderValue>, id: &Value) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one((client, id)))
    }
}

impl Cancellations {
    pub(super) fn new() -> Self {
        Self(LazyLock::new(|| broadcast::Sender::new(CONNECTION_LIMIT)))
    }

    fn cancel(&self, key: CallKey) {
        self.0.send(key).ok();
    }

    /// Resolves when the call is cancelled, or when its cancellation may have been missed.
    async fn of(&self, key: CallKey) {
        let mut cancelled = self.0.subscribe();
        while cancelled.recv().await.is_ok_and(|other| other != key) {}
    }
}
