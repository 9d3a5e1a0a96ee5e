//! The model route: checks a request, waits for its turn, and gives it the real credential.

use std::sync::Arc;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Request, StatusCode};

use super::Reach;
use super::address::PLACEHOLDER_KEY;
use super::bill::Bill;
use super::body::{BodyError, MODEL_LIMIT};
use super::egress::denial;
use super::exchange::Exchange;
use super::redact::Redactor;
use super::reply::{self, Reply, strip_hop_headers};
use super::server::Server;
use crate::backend::{ModelCall, ModelRoute};
use crate::model::{Prices, Secret};

/// A request that is larger is inspected off the runtime.
const INLINE_INSPECTION_LIMIT: usize = 256 << 10;

/// Request headers that could carry another credential, steer the request elsewhere, or have the
/// reply sent in pieces.
const DROPPED_HEADERS: [&str; 13] = [
    "api-key",
    "authorization",
    "content-length",
    "cookie",
    "forwarded",
    "host",
    "range",
    "x-api-key",
    "x-forwarded-host",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// The model that a jail can reach, and what it costs.
#[derive(Clone)]
pub(crate) struct Model {
    pub route: Arc<dyn ModelRoute>,
    pub prices: Prices,
}

/// Why a request goes no further.
enum Refusal {
    /// By the gateway's own rules or the route's, which the gate has yet to hear of.
    Ours(String),
    /// By the gate.
    Gate(String),
    /// It could not be read just now.
    Unread(BodyError),
}

pub(super) async fn serve(
    server: &Server,
    model: &Model,
    path: &str,
    request: Request<Incoming>,
) -> Reply {
    let (head, body) = request.into_parts();
    let reason = match admit(server, model, path, &head, body).await {
        Ok(exchange) => return exchange.start(server).await,
        Err(Refusal::Unread(error)) => return error.into(),
        Err(Refusal::Gate(reason)) => reason,
        Err(Refusal::Ours(reason)) => {
            let summary = format!("model request {:.20} {path:.200}", head.method.as_str());
            server.gateway.gate.refused(summary, reason.clone()).await;
            reason
        }
    };
    let (status, body) = model.route.refusal(&reason);
    // Agents take 429 for a rate limit, and retry or fail over.
    let status = StatusCode::from_u16(status).ok().filter(|status| status.as_u16() != 429);
    reply::json(status.unwrap_or(StatusCode::BAD_REQUEST), body)
}

async fn admit(
    server: &Server,
    model: &Model,
    path: &str,
    head: &Parts,
    body: Incoming,
) -> Result<Exchange, Refusal> {
    let gate = &server.gateway.gate;
    let body = server.room.read(body, MODEL_LIMIT).await.map_err(|error| match error {
        BodyError::TooLarge(_) => Refusal::Ours(error.to_string()),
        _ => Refusal::Unread(error),
    })?;
    let call = inspect(model, head, path, &body).await.map_err(Refusal::Ours)?;
    for host in &call.reaches {
        if let Reach::Denied(reason) = gate.host(host).await {
            return Err(Refusal::Gate(denial(host, &reason)));
        }
    }
    let mut bill = None;
    if let Some(name) = call.model {
        let turn = gate.admit().await.map_err(Refusal::Gate)?;
        bill = Some(Bill::new(turn, model.clone(), name, body.len()));
    }
    let credentials = model.route.credential_headers();
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let url = format!("{}{path}{query}", model.route.upstream().trim_end_matches('/'));
    let mut request = (Request::builder().method(&head.method).uri(url).body(body))
        .map_err(|_| Refusal::Ours("the model's base URL is not a valid URL".into()))?;
    *request.headers_mut() = upstream_headers(&head.headers, &credentials)
        .ok_or_else(|| Refusal::Ours("the credential has characters that no key has".into()))?;
    Ok(Exchange { request, bill, redactor: Redactor::new(&credentials) })
}

async fn inspect(
    model: &Model,
    head: &Parts,
    path: &str,
    body: &Bytes,
) -> Result<ModelCall, String> {
    if is_compressed(&head.headers) {
        return Err("a compressed request cannot be inspected".into());
    }
    let is_small = body.len() <= INLINE_INSPECTION_LIMIT;
    let (route, method) = (model.route.clone(), head.method.clone());
    let (path, body) = (path.to_owned(), body.clone());
    let inspect =
        move || route.inspect(method.as_str(), &path, &body).map_err(|e| format!("{e:#}"));
    if is_small {
        return inspect();
    }
    tokio::task::spawn_blocking(inspect).await.map_err(|error| error.to_string())?
}

pub(super) fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get_all(CONTENT_ENCODING).iter().any(|encoding| encoding != "identity")
}

/// The agent's headers with the real credential in place of any other.
fn upstream_headers(sent: &HeaderMap, credentials: &[(String, Secret)]) -> Option<HeaderMap> {
    let mut headers: HeaderMap = (sent.iter())
        .filter(|(name, _)| !DROPPED_HEADERS.contains(&name.as_str()))
        .filter(|(_, value)| !value.as_bytes().ends_with(PLACEHOLDER_KEY.as_bytes()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    strip_hop_headers(&mut headers);
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    for (name, secret) in credentials {
        let mut value = HeaderValue::from_str(secret.expose()).ok()?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name).ok()?, value);
    }
    Some(headers)
}
