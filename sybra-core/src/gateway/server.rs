//! Accepts a jail's connections and hands each request to the service that it is for.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::body::Room;
use super::reply::{self, Reply};
use super::tools::Cancellations;
use super::{Address, Gate, Model, Network, egress, hooks, relay, tools};
use crate::backend::{Connection, Hook, HostTool, Jail};
use crate::model::SessionId;

/// The most connections that one jail can have open. Each takes up to two of the owner's
/// descriptors, of which it often has only 1,024.
pub(super) const CONNECTION_LIMIT: usize = 384;

/// How long a connection may stay open without sending a whole request head.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);

/// The largest request head.
const HEAD_LIMIT: usize = 64 << 10;

/// All that one jail can reach.
pub(crate) struct Gateway {
    pub network: Arc<Network>,
    pub address: Address,
    pub session: SessionId,
    pub gate: Arc<dyn Gate>,
    pub model: Option<Model>,
    pub tools: Vec<Arc<dyn HostTool>>,
    pub hooks: Option<mpsc::Sender<Hook>>,
    pub host_ports: Vec<u16>,
}

/// A gateway that is serving.
pub(super) struct Server {
    pub gateway: Gateway,
    pub room: Room,
    pub cancellations: Cancellations,
    /// Cancelled when the jail closes.
    pub closed: CancellationToken,
    tasks: TaskTracker,
}

/// One connection's place under [`CONNECTION_LIMIT`], kept by whatever outlives its request.
pub(super) type Slot = Arc<OwnedSemaphorePermit>;

impl Gateway {
    /// Serves `jail` until it closes, then ends every connection and books what cut replies cost.
    /// Dropping the future does the same, without waiting for it.
    pub(crate) async fn serve(self, jail: Arc<dyn Jail>) {
        let server = Arc::new(Server {
            gateway: self,
            room: Room::new(),
            cancellations: Cancellations::new(),
            closed: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let open = server.closed.clone().drop_guard();
        if let Some(model) = &server.gateway.model {
            server.spawn(server.gateway.network.prepare_for(model.route.upstream()));
        }
        server.accept(&*jail).await;
        drop(open);
        server.tasks.close();
        server.tasks.wait().await;
    }
}

impl Server {
    /// Runs `task` until the jail closes.
    pub(super) fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.spawn_to_end(self.closed.clone().run_until_cancelled_owned(task));
    }

    /// Runs a task that watches [`closed`](Self::closed) itself.
    pub(super) fn spawn_to_end(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.tasks.spawn(task.in_current_span());
    }

    async fn accept(self: &Arc<Self>, jail: &dyn Jail) {
        let slots = Arc::new(Semaphore::new(CONNECTION_LIMIT));
        let mut reported = false;
        while let Ok((port, connection)) = jail.accept().await {
            let is_http = port == self.gateway.address.port();
            match slots.clone().try_acquire_owned() {
                Ok(slot) if is_http => self.spawn(self.clone().converse(connection, slot.into())),
                Ok(slot) => self.spawn(self.clone().splice(port, connection, slot.into())),
                Err(_) => {
                    let reason = format!("the sandbox has {CONNECTION_LIMIT} connections open");
                    if is_http {
                        turn_away(connection, &reason).await;
                    }
                    if !std::mem::replace(&mut reported, true) {
                        self.gateway.gate.refused("another connection".into(), reason).await;
                    }
                }
            }
        }
    }

    /// Serves HTTP. When the client leaves, the request that it was waiting for is dropped.
    async fn converse(self: Arc<Self>, connection: Box<dyn Connection>, slot: Slot) {
        let service = service_fn(move |request| {
            let (server, slot) = (self.clone(), slot.clone());
            async move { Ok::<_, Infallible>(server.dispatch(request, slot).await) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_header_size(HEAD_LIMIT);
        let served = http.serve_connection(TokioIo::new(connection), service).with_upgrades();
        if let Err(error) = served.await {
            tracing::debug!(%error, "a connection to the gateway ended");
        }
    }

    async fn dispatch(&self, request: Request<Incoming>, slot: Slot) -> Reply {
        let (address, uri) = (&self.gateway.address, request.uri().clone());
        if request.method() == Method::CONNECT || !address.is_target_of(&uri) {
            return egress::serve(self, request, slot).await;
        }
        let Some(path) = address.unlock(uri.path()) else {
            return reply::text(StatusCode::FORBIDDEN, "this gateway belongs to another sandbox");
        };
        let model_path = path.strip_prefix("/model").filter(|path| path.starts_with('/'));
        if let (Some(path), Some(model)) = (model_path, &self.gateway.model) {
            return relay::serve(self, model, path, request).await;
        }
        let served = match (path, &self.gateway.hooks) {
            ("/hook" | "/tools", _) if request.method() != Method::POST => {
                Ok(reply::empty(StatusCode::METHOD_NOT_ALLOWED))
            }
            ("/hook", Some(hooks)) => hooks::serve(&self.room, hooks, request.into_body()).await,
            ("/tools", _) => tools::serve(self, request).await,
            _ => Ok(reply::text(StatusCode::NOT_FOUND, "the gateway serves nothing here")),
        };
        served.unwrap_or_else(Reply::from)
    }

    /// Joins a connection to the same port of the host's loopback, if that port was granted.
    async fn splice(self: Arc<Self>, port: u16, mut inside: Box<dyn Connection>, _slot: Slot) {
        if !self.gateway.host_ports.contains(&port) {
            return;
        }
        let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        match self.gateway.network.dial(&loopback, port).await {
            Ok(mut outside) => drop(tokio::io::copy_bidirectional(&mut inside, &mut outside).await),
            Err(error) => tracing::debug!(port, %error, "a host port did not answer"),
        }
    }
}

async fn turn_away(mut connection: Box<dyn Connection>, reason: &str) {
    let reply = format!("HTTP/1.1 503 Busy\r\nconnection: close\r\n\r\nsybra: {reason}\n");
    tokio::time::timeout(Duration::from_secs(1), connection.write_all(reply.as_bytes())).await.ok();
}
