//! The page, and the API behind it.
//!
//! | Request | Body | Does |
//! |---|---|---|
//! | `POST /api/issues` | `number`, `title`, `body` | takes an issue |
//! | `POST /api/requests/ID` | `approve`, `reason` | answers a request |
//! | `GET /api/feed` | | streams jobs and events, as lines of JSON |
//!
//! The token travels only in the `Authorization` header. So no address, log or `Referer` holds it,
//! and no other site can make a browser send it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use subtle::ConstantTimeEq;
use sybra::{Answer, ErrorKind, SessionId};

use super::bot::{Bot, Issue};

const POLICY: &str = "default-src 'self'; form-action 'none'; frame-ancestors 'none'; \
                      base-uri 'none'; require-trusted-types-for 'script'";

pub fn routes(bot: Bot, token: &str) -> Router {
    let api = Router::new()
        .route("/issues", post(take))
        .route("/requests/{id}", post(answer))
        .route("/feed", get(feed))
        .layer(middleware::from_fn_with_state(format!("Bearer {token}").into(), authorize));
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("page.html")))
        .route("/page.css", file("text/css", include_str!("page.css")))
        .route("/page.js", file("text/javascript", include_str!("page.js")))
        .nest("/api", api.with_state(bot))
}

fn file(kind: &'static str, text: &'static str) -> MethodRouter {
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    get((headers, text))
}

async fn authorize(State(expected): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION);
    match given.is_some_and(|given| given.as_bytes().ct_eq(expected.as_bytes()).into()) {
        true => next.run(request).await,
        false => (StatusCode::UNAUTHORIZED, "The token is missing or wrong.").into_response(),
    }
}

async fn take(
    State(bot): State<Bot>,
    Json(issue): Json<Issue>,
) -> Result<Json<SessionId>, Failure> {
    Ok(Json(bot.take(issue).await?))
}

#[derive(Deserialize)]
struct Choice {
    approve: bool,
    #[serde(default)]
    reason: String,
}

async fn answer(
    State(bot): State<Bot>,
    Path(request): Path<String>,
    Json(Choice { approve, reason }): Json<Choice>,
) -> Result<Json<SessionId>, Failure> {
    let answer = if approve { Answer::approve() } else { Answer::reject(reason) };
    Ok(Json(bot.answer(&request, answer).await?))
}

/// The live events are asked for before the past ones, so that none is missed. Some can come twice.
async fn feed(State(bot): State<Bot>) -> Result<Body, Failure> {
    let (live, mut past) = (bot.sybra.events().await?, Vec::new());
    for info in bot.sybra.list().await? {
        past.push(bot.sybra.get(info.id).await?.history(1));
    }
    let events = stream::iter(past).flatten().chain(live).map_ok(|event| json!({ "event": event }));

    let mut jobs = bot.jobs.subscribe();
    jobs.mark_changed();
    let jobs = stream::unfold(jobs, async |mut jobs| {
        jobs.changed().await.ok()?;
        let line = json!({ "jobs": *jobs.borrow_and_update() });
        Some((Ok(line), jobs))
    });
    Ok(Body::from_stream(stream::select(jobs, events).map_ok(|line| format!("{line}\n"))))
}

struct Failure(sybra::Error);

impl From<sybra::Error> for Failure {
    fn from(error: sybra::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.kind() {
            ErrorKind::InvalidInput => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, format!("{:#}", self.0)).into_response()
    }
}
