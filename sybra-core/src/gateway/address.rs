//! Where a jail finds its gateway, and how a request shows that it comes from that jail.

use std::net::{Ipv4Addr, TcpListener};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::{HeaderMap, Uri};
use sha2::{Digest, Sha256};

use crate::model::{Context, ErrorKind, Result, Secret};

/// Above the ports that Linux hands out, and the default of no common program.
const PRIVATE_PORT: u16 = 61873;

/// What an agent sends in place of the real credential. It opens nothing.
pub(super) const PLACEHOLDER_KEY: &str = "sybra-placeholder-not-a-real-key";

/// The address of a gateway inside its jail. It is known before the jail opens.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    port: u16,
    /// What every request must carry where other programs can reach the port.
    token: Option<Secret>,
}

impl Address {
    /// A fixed port on a private loopback, and otherwise a free one with a token.
    pub(crate) fn new(private_loopback: bool) -> Result<Self> {
        if private_loopback {
            return Ok(Self { port: PRIVATE_PORT, token: None });
        }
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| listener.local_addr())
            .or_fail(ErrorKind::Io, "find a free port for the gateway")?;
        let token = Secret::new(uuid::Uuid::new_v4().simple().to_string());
        Ok(Self { port: free.port(), token: Some(token) })
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn model_url(&self) -> String {
        self.url("model")
    }

    pub(crate) fn hook_url(&self) -> String {
        self.url("hook")
    }

    pub(crate) fn tools_url(&self) -> String {
        self.url("tools")
    }

    pub(crate) fn placeholder_key(&self) -> String {
        PLACEHOLDER_KEY.into()
    }

    /// The variables that send a jail's programs through the gateway.
    pub(crate) fn proxy_env(&self) -> Vec<(&'static str, String)> {
        let login = self.login().map(|login| login + "@").unwrap_or_default();
        let proxy = format!("http://{login}127.0.0.1:{}", self.port);
        let proxies = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"];
        let mut env = proxies.map(|name| (name, proxy.clone())).to_vec();
        env.extend(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1".into())));
        env.push(("NODE_USE_ENV_PROXY", "1".into()));
        env
    }

    /// Whether a request for `uri` is for the gateway itself, and not for a host beyond it.
    pub(super) fn is_target_of(&self, uri: &Uri) -> bool {
        uri.host().is_none_or(|host| host == "127.0.0.1" && uri.port_u16() == Some(self.port))
    }

    /// What follows the token in `path`, if it carries the token.
    pub(super) fn unlock<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some(token) = &self.token else { return Some(path) };
        let (given, rest) = path.strip_prefix('/')?.split_at_checked(token.expose().len())?;
        same_secret(given.as_bytes(), token.expose()).then_some(rest)
    }

    /// Whether a request to the proxy carries the token.
    pub(super) fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(login) = self.login() else { return true };
        let given = headers.get(PROXY_AUTHORIZATION).and_then(|value| {
            let (_scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
            STANDARD.decode(encoded).ok()
        });
        given.is_some_and(|given| same_secret(&given, &login))
    }

    fn login(&self) -> Option<String> {
        Some(format!("sybra:{}", self.token.as_ref()?.expose()))
    }

    fn url(&self, service: &str) -> String {
        match &self.token {
            Some(token) => format!("http://127.0.0.1:{}/{}/{service}", self.port, token.expose()),
            None => format!("http://127.0.0.1:{}/{service}", self.port),
        }
    }
}

/// Compares digests, so that the time taken says nothing about the secret.
fn same_secret(given: &[u8], secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}
