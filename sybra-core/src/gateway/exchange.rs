//! Sends an admitted model request, and streams the reply back while it is counted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, SET_COOKIE};
use hyper::{Request, Response, StatusCode};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Network;
use super::bill::Bill;
use super::redact::Redactor;
use super::relay::is_compressed;
use super::reply::{self, BoxError, Reply, strip_hop_headers};
use super::server::Server;

type Chunks = mpsc::Sender<Result<Frame<Bytes>, BoxError>>;

/// A request that is ready for the model's upstream.
pub(super) struct Exchange {
    pub request: Request<Bytes>,
    /// `None` if the request is free.
    pub bill: Option<Bill>,
    pub redactor: Redactor,
}

impl Exchange {
    /// Runs in a task of its own, so that the bill is closed however the client leaves.
    pub(super) async fn start(self, server: &Server) -> Reply {
        let (client, reply) = oneshot::channel();
        let (network, closed) = (server.gateway.network.clone(), server.closed.clone());
        server.spawn_to_end(async move { self.run(&network, client, &closed).await });
        reply.await.unwrap_or_else(|_| bad_gateway("the model request was cut short"))
    }

    async fn run(
        self,
        network: &Network,
        mut client: oneshot::Sender<Reply>,
        closed: &CancellationToken,
    ) {
        let Self { request, mut bill, mut redactor } = self;
        let upstream = request.uri().host().unwrap_or_default().to_owned();
        let (request, was_sent) = watched(request);
        let answer = tokio::select! {
            biased;
            answer = closed.run_until_cancelled(network.send(request)) => answer,
            () = client.closed() => None,
        };
        let response = match answer {
            Some(Ok(response)) => response,
            Some(Err(cause)) => {
                drop(bill);
                client.send(bad_gateway(&format!("cannot reach {upstream}: {cause}"))).ok();
                return;
            }
            // The upstream has the request, and charges for it whether or not anyone listens.
            None if was_sent.load(Ordering::Relaxed) => return close(bill).await,
            None => return,
        };

        let (head, body) = response.into_parts();
        let mut headers = redactor.headers(&head.headers);
        if !head.status.is_success() {
            bill = None;
        } else if let Some(bill) = &mut bill {
            let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
            bill.open(content_type.unwrap_or_default()).await;
        }
        if head.status.is_redirection() || is_compressed(&head.headers) {
            close(bill).await;
            let fault = if head.status.is_redirection() { "a redirect" } else { "compressed data" };
            client.send(bad_gateway(&format!("{upstream} answered with {fault}"))).ok();
            return;
        }
        if head.status.is_success() {
            redactor = redactor.for_output();
        }
        strip_hop_headers(&mut headers);
        // Without a length, the client cannot see the end before the bill is closed.
        headers.remove(CONTENT_LENGTH);
        headers.remove(SET_COOKIE);

        let (chunks, mut reply) = streamed();
        (*reply.status_mut(), *reply.headers_mut()) = (head.status, headers);
        client.send(reply).ok();
        let passed = tokio::select! {
            biased;
            passed = closed.run_until_cancelled(pass(body, &mut bill, redactor, &chunks)) => passed,
            () = chunks.closed() => None,
        };
        close(bill).await;
        if let Some(Err(cut)) = passed {
            closed.run_until_cancelled(chunks.send(Err(cut))).await;
        }
    }
}

/// Passes the body on, each part only after it is booked.
async fn pass(
    mut body: Incoming,
    bill: &mut Option<Bill>,
    mut redactor: Redactor,
    chunks: &Chunks,
) -> Result<(), BoxError> {
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame?.into_data() else { continue };
        if let Some(bill) = bill {
            bill.count(&data).await;
        }
        chunks.send(Ok(Frame::data(redactor.feed(data)))).await.ok();
    }
    chunks.send(Ok(Frame::data(redactor.finish()))).await.ok();
    Ok(())
}

async fn close(bill: Option<Bill>) {
    if let Some(bill) = bill {
        bill.close().await;
    }
}

/// The request, and a flag that is set once a connection has taken its body.
fn watched(request: Request<Bytes>) -> (Request<reply::Body>, Arc<AtomicBool>) {
    let was_sent = Arc::new(AtomicBool::new(false));
    let flag = was_sent.clone();
    let request = request.map(|bytes| {
        let body = reply::full(bytes).inspect_frame(move |_| flag.store(true, Ordering::Relaxed));
        body.boxed_unsync()
    });
    (request, was_sent)
}

fn streamed() -> (Chunks, Reply) {
    let (chunks, mut queue) = mpsc::channel(4);
    let body = StreamBody::new(futures::stream::poll_fn(move |cx| queue.poll_recv(cx)));
    (chunks, Response::new(body.boxed_unsync()))
}

/// An error that agents show, and retry.
fn bad_gateway(cause: &str) -> Reply {
    let error = json!({"type": "api_error", "message": format!("sybra: {cause}")});
    reply::json(StatusCode::BAD_GATEWAY, json!({"type": "error", "error": error}))
}
