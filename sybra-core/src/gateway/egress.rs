//! The HTTP proxy through which a jail reaches the hosts that it is granted.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHENTICATE};
use hyper::{Method, Request, StatusCode, Uri, Version};
use hyper_util::rt::TokioIo;

use super::network::{DialError, Scope, port_of};
use super::reply::{self, BoxError, Reply, strip_hop_headers};
use super::server::{Server, Slot};
use super::{Gateway, Reach};
use crate::model::Host;

pub(super) async fn serve(server: &Server, request: Request<Incoming>, slot: Slot) -> Reply {
    let gateway = &server.gateway;
    if !gateway.address.admits(request.headers()) {
        return challenge();
    }
    let Some((host, target)) = target_of(request.uri()) else {
        return reply::text(StatusCode::BAD_REQUEST, "the request names no valid host");
    };
    if is_model_host(gateway, &host) {
        let reason = "the model is reached only through the model route, where it is counted";
        gateway.gate.refused(host.to_string(), reason.into()).await;
        return forbidden(&format!("{host} is not allowed: {reason}"));
    }
    let scope = match gateway.gate.host(&host).await {
        Reach::Denied(reason) => return denied(&host, &reason),
        Reach::Public => Scope::Public,
        Reach::Named => Scope::Any,
    };
    let passed = match *request.method() {
        Method::CONNECT => tunnel(server, request, &target, scope, slot).await,
        _ => forward(gateway, request, target, scope).await,
    };
    match passed {
        Ok(reply) => reply,
        Err(private @ DialError::Private(_)) => {
            gateway.gate.refused(host.to_string(), private.to_string()).await;
            denied(&host, &private.to_string())
        }
        Err(DialError::Failed(cause)) => {
            explained(StatusCode::BAD_GATEWAY, &format!("cannot reach {host}: {cause}"))
        }
    }
}

/// The host that a request is for, and its URL rebuilt from that host, so that what is asked about
/// is what is dialled. A tunnel counts as `https`.
fn target_of(uri: &Uri) -> Option<(Host, Uri)> {
    let scheme = uri.scheme_str().unwrap_or("https");
    let host = host_of(uri).filter(|host| !host.is_wildcard())?;
    let authority = host.to_string();
    let default_port = match scheme {
        "http" => ":80",
        "https" => ":443",
        _ => return None,
    };
    let target = Uri::builder()
        .scheme(scheme)
        .authority(authority.strip_suffix(default_port).unwrap_or(&authority))
        .path_and_query(uri.path_and_query().map_or("/", |path| path.as_str()));
    Some((host, target.build().ok()?))
}

fn host_of(uri: &Uri) -> Option<Host> {
    format!("{}:{}", uri.host()?, port_of(uri)).parse().ok()
}

fn is_model_host(gateway: &Gateway, host: &Host) -> bool {
    let upstream = gateway.model.as_ref().and_then(|model| model.route.upstream().parse().ok());
    upstream.and_then(|upstream| host_of(&upstream)).as_ref() == Some(host)
}

async fn tunnel(
    server: &Server,
    request: Request<Incoming>,
    target: &Uri,
    scope: Scope,
    slot: Slot,
) -> Result<Reply, DialError> {
    let mut outside = server.gateway.network.tunnel(target, scope).await?;
    server.spawn(async move {
        let _slot = slot;
        if let Ok(inside) = hyper::upgrade::on(request).await {
            tokio::io::copy_bidirectional(&mut TokioIo::new(inside), &mut outside).await.ok();
        }
    });
    Ok(reply::empty(StatusCode::OK))
}

async fn forward(
    gateway: &Gateway,
    request: Request<Incoming>,
    target: Uri,
    scope: Scope,
) -> Result<Reply, DialError> {
    let mut request = request.map(|body| body.map_err(BoxError::from).boxed_unsync());
    (*request.uri_mut(), *request.version_mut()) = (target, Version::HTTP_11);
    strip_hop_headers(request.headers_mut());
    // It is written afresh from the target, so it cannot name another site at the same address.
    request.headers_mut().remove(HOST);
    let mut response = gateway.network.forward(request, scope).await?;
    strip_hop_headers(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync()))
}

fn challenge() -> Reply {
    let status = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
    let mut reply = reply::text(status, "use the proxy URL in HTTPS_PROXY, with its login");
    let basic = HeaderValue::from_static("Basic realm=\"sybra\"");
    reply.headers_mut().insert(PROXY_AUTHENTICATE, basic);
    reply
}

/// Why `host` is out of reach, and how the user can change that, unless `reason` already says.
pub(super) fn denial(host: &Host, reason: &str) -> String {
    if reason.contains("--allow-host") {
        return reason.to_owned();
    }
    format!(
        "{host} is not allowed: {reason}; the user can grant it with `--allow-host {host}`, or \
         under `hosts` in .sybra/config.toml"
    )
}

fn denied(host: &Host, reason: &str) -> Reply {
    forbidden(&denial(host, reason))
}

fn forbidden(line: &str) -> Reply {
    explained(StatusCode::FORBIDDEN, line)
}

/// Says it in the status line too, since that is all that most programs show of a failed tunnel.
fn explained(status: StatusCode, line: &str) -> Reply {
    let mut reply = reply::text(status, line);
    let printable = line.chars().filter(|c| matches!(c, ' '..='~')).take(1000);
    if let Ok(phrase) =
        ReasonPhrase::try_from("sybra: ".chars().chain(printable).collect::<String>())
    {
        reply.extensions_mut().insert(phrase);
    }
    reply
}
