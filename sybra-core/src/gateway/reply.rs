//! The responses that the gateway writes itself, and what it strips from those it passes on.

use std::error::Error;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};

pub(super) type BoxError = Box<dyn Error + Send + Sync>;

pub(super) type Body = UnsyncBoxBody<Bytes, BoxError>;

pub(super) type Reply = Response<Body>;

/// A body that is all there.
pub(super) fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(BoxError::from).boxed_unsync()
}

pub(super) fn empty(status: StatusCode) -> Reply {
    let mut reply = Response::new(Body::default());
    *reply.status_mut() = status;
    reply
}

/// One line for a person or a model to read.
pub(super) fn text(status: StatusCode, line: impl std::fmt::Display) -> Reply {
    typed(status, "text/plain; charset=utf-8", format!("sybra: {line}\n"))
}

pub(super) fn json(status: StatusCode, json: impl ToString) -> Reply {
    typed(status, "application/json", json.to_string())
}

fn typed(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut reply = empty(status).map(|_| full(body));
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

/// Removes the headers that describe one connection and not the message.
pub(super) fn strip_hop_headers(headers: &mut HeaderMap) {
    let named: Vec<HeaderName> = (headers.get_all(CONNECTION).iter())
        .flat_map(|value| value.to_str().unwrap_or_default().split(','))
        .filter_map(|name| name.trim().parse().ok())
        .collect();
    let fixed = [
        "connection",
        "expect",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    for name in named.iter().map(HeaderName::as_str).chain(fixed) {
        headers.remove(name);
    }
}

/// The innermost cause of an error, which is the one that a user can act on.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}
