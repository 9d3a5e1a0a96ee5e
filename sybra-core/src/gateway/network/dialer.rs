//! Opens connections: resolves a name once, checks its addresses, and dials those or the proxy.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::http::uri::Scheme;
use hyper::{Request, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::ranges::is_public;
use super::{Wire, tls};
use crate::backend::Connection;
use crate::gateway::reply::{Body, BoxError, root_cause};
use crate::model::HostEnv;

/// How long resolving, dialling, the proxy and TLS may take together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// How long one address has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// How long a name is looked up here before it is left to the proxy. Behind one, this machine often
/// cannot resolve outside names at all.
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

type Stream = Box<dyn Connection>;

/// Which addresses a connection may go to.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::gateway) enum Scope {
    Public,
    Any,
}

/// Who reads the HTTP that is sent on a connection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Peer {
    Server,
    Proxy,
}

#[derive(Debug, thiserror::Error)]
pub(in crate::gateway) enum DialError {
    #[error("{0} is not a public address")]
    Private(IpAddr),
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(super) struct Dialer {
    wire: Arc<dyn Wire>,
    env: HostEnv,
    /// `None` if a proxy is set but cannot be understood, so that nothing goes around it.
    proxies: Option<Matcher>,
    tls: OnceCell<TlsConnector>,
}

impl Dialer {
    pub(super) fn new(wire: Arc<dyn Wire>, env: &HostEnv) -> Self {
        let setting = |name: &str| {
            env.get(name).or_else(|| env.get(&name.to_lowercase())).unwrap_or_default().trim()
        };
        let proxies = Matcher::builder().http(setting("HTTP_PROXY")).https(setting("HTTPS_PROXY"));
        let proxies = proxies.no(setting("NO_PROXY").replace("*.", ".")).build_strict().ok();
        Self { wire, env: env.clone(), proxies, tls: OnceCell::new() }
    }

    /// A connection on which to send an HTTP request for `target`.
    pub(super) async fn open(
        &self,
        target: &Uri,
        scope: Scope,
    ) -> Result<(Stream, Peer), DialError> {
        in_time(async {
            if target.scheme() == Some(&Scheme::HTTPS) {
                let stream = self.tunnel(target, scope).await?;
                return Ok((self.secure(stream, target).await?, Peer::Server));
            }
            let (stream, proxy) = self.first_hop(target, scope).await?;
            Ok((stream, proxy.map_or(Peer::Server, |_| Peer::Proxy)))
        })
        .await
    }

    /// A byte stream to `target`, through the proxy if there is one.
    pub(super) async fn tunnel(&self, target: &Uri, scope: Scope) -> Result<Stream, DialError> {
        in_time(async {
            match self.first_hop(target, scope).await? {
                (stream, None) => Ok(stream),
                (stream, Some(proxy)) => connect_through(stream, &proxy, target)
                    .await
                    .map_err(|error| proxy_failed(&proxy, root_cause(&*error))),
            }
        })
        .await
    }

    /// The host's proxy for `target`. Loopback never has one.
    pub(super) fn proxy_for(&self, target: &Uri) -> Result<Option<Intercept>, DialError> {
        let name = name_of(target);
        let is_loopback = name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback());
        if is_loopback || name.rsplit('.').next() == Some("localhost") {
            return Ok(None);
        }
        let is_http =
            |proxy: &Intercept| matches!(proxy.uri().scheme_str(), Some("http" | "https"));
        let proxy = self.proxies.as_ref().map(|proxies| proxies.intercept(target));
        proxy.filter(|proxy| proxy.as_ref().is_none_or(is_http)).ok_or_else(|| {
            DialError::Failed("HTTPS_PROXY and HTTP_PROXY must be http:// or https:// URLs".into())
        })
    }

    /// Connects to `target`, or to its proxy, once its addresses have passed the check.
    async fn first_hop(
        &self,
        target: &Uri,
        scope: Scope,
    ) -> Result<(Stream, Option<Intercept>), DialError> {
        let Some(proxy) = self.proxy_for(target)? else {
            let addresses = self.within(scope, self.resolve(target).await?).await?;
            return Ok((self.dial(&addresses, port_of(target)).await?, None));
        };
        if scope == Scope::Public
            && let Ok(Ok(addresses)) = timeout(PROXIED_LOOKUP_TIMEOUT, self.resolve(target)).await
        {
            // The proxy chooses among the addresses, so each must pass.
            for address in addresses {
                self.within(scope, vec![address]).await?;
            }
        }
        let stream = self.dial_proxy(proxy.uri()).await;
        Ok((stream.map_err(|error| proxy_failed(&proxy, error))?, Some(proxy)))
    }

    async fn dial_proxy(&self, proxy: &Uri) -> io::Result<Stream> {
        let stream = self.dial(&self.resolve(proxy).await?, port_of(proxy)).await?;
        if proxy.scheme() == Some(&Scheme::HTTPS) {
            return self.secure(stream, proxy).await;
        }
        Ok(stream)
    }

    async fn resolve(&self, target: &Uri) -> io::Result<Vec<IpAddr>> {
        match name_of(target).parse() {
            Ok(address) => Ok(vec![address]),
            Err(_) => self.wire.resolve(name_of(target)).await,
        }
    }

    /// Those of `addresses` that are in `scope`, unless none is.
    async fn within(&self, scope: Scope, addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, DialError> {
        if scope == Scope::Any {
            return Ok(addresses);
        }
        let own = self.wire.own_addresses().await?;
        let (public, private): (Vec<_>, Vec<_>) =
            addresses.into_iter().partition(|address| is_public(*address, &own));
        match private.first() {
            Some(address) if public.is_empty() => Err(DialError::Private(*address)),
            _ => Ok(public),
        }
    }

    /// Tries the addresses in turn, without waiting long for one that is silent.
    pub(super) async fn dial(&self, addresses: &[IpAddr], port: u16) -> io::Result<Stream> {
        let mut untried = addresses.iter().map(|address| SocketAddr::new(*address, port));
        let (mut attempts, mut first_error) = (FuturesUnordered::new(), None);
        loop {
            attempts.extend(untried.next().map(|address| self.wire.dial(address)));
            tokio::select! {
                attempt = attempts.next() => match attempt {
                    Some(Ok(stream)) => return Ok(stream),
                    Some(Err(error)) => first_error = first_error.or(Some(error)),
                    None => return Err(first_error.unwrap_or(io::ErrorKind::NotFound.into())),
                },
                () = sleep(HEAD_START), if untried.len() > 0 => {}
            }
        }
    }

    pub(super) async fn tls(&self) -> io::Result<&TlsConnector> {
        let env = self.env.clone();
        let load = async || tokio::task::spawn_blocking(move || tls::connector(&env)).await?;
        self.tls.get_or_try_init(load).await
    }

    async fn secure(&self, stream: Stream, server: &Uri) -> io::Result<Stream> {
        let name = ServerName::try_from(name_of(server).to_owned()).map_err(io::Error::other)?;
        match self.tls().await?.connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(io::Error::other(
                format!("{error} (to trust a private authority, name it in SSL_CERT_FILE)"),
            )),
            Err(error) => Err(error),
        }
    }
}

/// Asks the proxy at the other end of `stream` for a tunnel to `target`.
async fn connect_through(
    stream: Stream,
    proxy: &Intercept,
    target: &Uri,
) -> Result<Stream, BoxError> {
    let authority = format!("{}:{}", target.host().unwrap_or_default(), port_of(target));
    let mut request = Request::connect(&authority).header(HOST, &authority);
    if let Some(login) = proxy.basic_auth() {
        request = request.header(PROXY_AUTHORIZATION, login);
    }
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let exchange = async move {
        let response = sender.send_request(request.body(Body::default())?).await?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()).into());
        }
        Ok::<_, BoxError>(hyper::upgrade::on(response).await?)
    };
    let (tunnel, ()) = tokio::try_join!(exchange, async { Ok(connection.with_upgrades().await?) })?;
    Ok(Box::new(TokioIo::new(tunnel)))
}

async fn in_time<T>(connect: impl Future<Output = Result<T, DialError>>) -> Result<T, DialError> {
    timeout(CONNECT_TIMEOUT, connect).await.map_err(io::Error::from)?
}

fn proxy_failed(proxy: &Intercept, cause: impl std::fmt::Display) -> DialError {
    DialError::Failed(format!("the proxy {} failed: {cause}", name_of(proxy.uri())))
}

fn name_of(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// The port that `uri` names, or that its scheme implies.
pub(in crate::gateway) fn port_of(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if uri.scheme() == Some(&Scheme::HTTP) { 80 } else { 443 })
}
