//! The way out of this machine: resolving, dialling, the host's own proxy and TLS.

mod dialer;
mod link;
mod ranges;
mod tls;
mod wire;

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use hyper::body::Incoming;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::http::uri::Scheme;
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use self::dialer::Dialer;
pub(super) use self::dialer::{DialError, Scope, port_of};
use self::link::Connector;
use self::wire::SystemWire;
pub(super) use self::wire::Wire;
use super::reply::{Body, root_cause};
use crate::backend::Connection;
use crate::model::HostEnv;

/// Shorter than servers keep an idle connection, so that a request rarely meets a closing one.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);

/// The host's network, as its environment describes it. All gateways share one.
pub(crate) struct Network {
    dialer: Arc<Dialer>,
    pool: OnceLock<Client<Connector, Body>>,
}

impl Network {
    /// Does no work until it is first used.
    pub(crate) fn new(env: &HostEnv) -> Self {
        Self::on(Arc::new(SystemWire), env)
    }

    pub(super) fn on(wire: Arc<dyn Wire>, env: &HostEnv) -> Self {
        Self { dialer: Arc::new(Dialer::new(wire, env)), pool: OnceLock::new() }
    }

    /// Loads what a request to `url` will need, so that the first one does not wait for it.
    pub(super) fn prepare_for(&self, url: &str) -> impl Future<Output = ()> + use<> {
        let (dialer, is_secure) = (self.dialer.clone(), url.starts_with("https:"));
        async move {
            if is_secure {
                dialer.tls().map(drop).await;
            }
        }
    }

    /// Sends a request to a server that the user chose, and keeps the connection for the next.
    /// No redirect is followed and nothing is decompressed.
    pub(super) async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, String> {
        let pool = self.pool.get_or_init(|| {
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_TIMEOUT)
                .build(Connector::new(self.dialer.clone(), Scope::Any))
        });
        pool.request(self.with_proxy_login(request)).await.map_err(|error| root_cause(&error))
    }

    /// Sends a sandbox's request, on a connection of its own that is checked against `scope`.
    pub(super) async fn forward(
        &self,
        request: Request<Body>,
        scope: Scope,
    ) -> Result<Response<Incoming>, DialError> {
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(Connector::new(self.dialer.clone(), scope));
        client.request(self.with_proxy_login(request)).await.map_err(|error| {
            match std::error::Error::source(&error).and_then(|cause| cause.downcast_ref()) {
                Some(DialError::Private(address)) => DialError::Private(*address),
                _ => DialError::Failed(root_cause(&error)),
            }
        })
    }

    /// A byte stream to the host and port of `target`.
    pub(super) async fn tunnel(
        &self,
        target: &Uri,
        scope: Scope,
    ) -> Result<Box<dyn Connection>, DialError> {
        self.dialer.tunnel(target, scope).await
    }

    /// A byte stream to whichever of `addresses` answers first, with no check and no proxy.
    pub(super) async fn dial(
        &self,
        addresses: &[IpAddr],
        port: u16,
    ) -> io::Result<Box<dyn Connection>> {
        self.dialer.dial(addresses, port).await
    }

    /// A plain request is read by the host's proxy, so it carries the login. A secure one does not.
    fn with_proxy_login(&self, mut request: Request<Body>) -> Request<Body> {
        if request.uri().scheme() == Some(&Scheme::HTTP)
            && let Ok(Some(proxy)) = self.dialer.proxy_for(request.uri())
            && let Some(login) = proxy.basic_auth()
        {
            request.headers_mut().insert(PROXY_AUTHORIZATION, login.clone());
        }
        request
    }
}
