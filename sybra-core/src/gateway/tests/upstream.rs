//! The host's own proxy and certificate authorities.

use std::sync::Arc;

use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

use super::{End, KEY, Message, PUBLIC_IP, Rig, model, soon};
use crate::backend::{Command, Connection};
use crate::gateway::{Network, Reach};
use crate::model::HostEnv;
use crate::process::Piped;

const PROXY: &str = "http://user:p%40ss@10.0.0.8:3128";
const PROXY_LOGIN: Option<&str> = Some("Basic dXNlcjpwQHNz");

const MAKE_CERTIFICATES: &str = r#"set -e; mkdir trusted
key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"
        openssl req -new -key "$1.key" -subj "/CN=$1" -out "$1.csr"; }
key authority; key server
echo basicConstraints=critical,CA:TRUE >authority.ext
echo subjectAltName=DNS:model.test,IP:127.0.0.1,IP:10.0.0.8 >server.ext
openssl x509 -req -in authority.csr -signkey authority.key -extfile authority.ext -out trusted/ca.pem
openssl x509 -req -in server.csr -CA trusted/ca.pem -CAkey authority.key -set_serial 2 \
    -extfile server.ext -out server.pem"#;

/// A new certificate authority, and a server that it vouches for.
struct Authority {
    dir: TempDir,
    acceptor: TlsAcceptor,
}

impl Authority {
    async fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let path = HostEnv::capture().get_os("PATH").unwrap().to_owned();
        let make = Command::shell(MAKE_CERTIFICATES).env("PATH", path).dir(dir.path());
        let made = Piped::output(make, b"").await.unwrap();
        assert!(made.success(), "{}", made.stderr);
        let chain = vec![CertificateDer::from_pem_file(dir.path().join("server.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(dir.path().join("server.key")).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Self { dir, acceptor: Arc::new(config.with_single_cert(chain, key).unwrap()).into() }
    }

    fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    async fn accept(&self, connection: impl Connection + 'static) -> Option<End> {
        soon(self.acceptor.accept(connection)).await.ok().map(End::new)
    }
}

/// Asks a loopback server over real sockets and TLS, from a host that has this environment.
async fn ask_over_tls(authority: &Authority, env: &[(&str, &str)]) -> Message {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let rig = Rig::with(&[], |gateway| {
        gateway.network = Arc::new(Network::new(&env.iter().copied().collect()));
        gateway.model = Some(model(&url, KEY));
    });
    let mut client = rig.request("POST /model/chat", "{}").await;
    if let Some(mut server) = authority.accept(soon(listener.accept()).await.unwrap().0).await {
        assert!(server.message().await.head.contains(KEY));
        server.respond("200 OK", "hello").await;
    }
    client.message().await
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_the_environment_names_it() {
    let authority = Authority::new().await;
    let (file, dir) = (authority.path("trusted/ca.pem"), authority.path("trusted"));
    for setting in
        [("SSL_CERT_FILE", &*file), ("NODE_EXTRA_CA_CERTS", &file), ("SSL_CERT_DIR", &dir)]
    {
        assert_eq!(ask_over_tls(&authority, &[setting]).await.body, "hello", "{setting:?}");
    }
    let control = ask_over_tls(&authority, &[]).await;
    assert_eq!(control.status(), 502);
    assert!(control.body.contains("UnknownIssuer") && control.body.contains("SSL_CERT_FILE"));
}

#[tokio::test]
async fn a_certificate_for_another_name_never_sees_the_key() {
    let authority = Authority::new().await;
    let rig = Rig::with(&[("SSL_CERT_FILE", &authority.path("trusted/ca.pem"))], |gateway| {
        gateway.model = Some(model("https://other.test", KEY));
    });
    rig.wire.answer("other.test", &[PUBLIC_IP]);
    let mut client = rig.request("POST /model/chat", "{}").await;
    assert!(authority.accept(rig.wire.accept().await.0).await.is_none());
    assert_eq!(client.message().await.status(), 502);
}

#[tokio::test]
async fn the_model_is_reached_through_a_plain_or_a_secure_proxy_that_never_sees_the_key() {
    let authority = Authority::new().await;
    let trusted = authority.path("trusted/ca.pem");
    for url in [PROXY.to_owned(), PROXY.replace("http:", "https:")] {
        let rig = Rig::with(&[("https_proxy", &url), ("SSL_CERT_FILE", &trusted)], |gateway| {
            gateway.model = Some(model("https://model.test", KEY));
        });
        let mut client = rig.request("POST /model/chat", "{}").await;
        let mut proxy = rig.wire.accept().await;
        if url.starts_with("https:") {
            proxy = authority.accept(proxy.0).await.unwrap();
        }
        let connect = proxy.head().await;
        assert_eq!(connect.start(), "CONNECT model.test:443 HTTP/1.1");
        assert_eq!(connect.header("proxy-authorization"), PROXY_LOGIN);
        assert!(!connect.head.contains(KEY));
        proxy.send("HTTP/1.0 200 Connection established\r\n\r\n").await;

        let mut server = authority.accept(proxy.0).await.unwrap();
        let request = server.message().await;
        assert!(request.head.contains(KEY) && !request.head.contains("proxy"), "{request:?}");
        server.respond("200 OK", "hello").await;
        assert_eq!(client.message().await.body, "hello");
        assert_eq!(rig.wire.log().dialled, ["10.0.0.8:3128"]);
    }
}

#[tokio::test]
async fn egress_goes_through_the_proxy_even_for_names_that_only_it_can_resolve() {
    let rig = Rig::with(&[("HTTPS_PROXY", PROXY), ("HTTP_PROXY", PROXY)], |_| {});
    rig.gate.grant("*.test", Reach::Public);

    let mut client = rig.request("CONNECT pkg.test:443", "").await;
    let mut proxy = rig.wire.accept().await;
    assert_eq!(proxy.head().await.start(), "CONNECT pkg.test:443 HTTP/1.1");
    proxy.send("HTTP/1.1 200 OK\r\n\r\nbanner").await;
    assert_eq!((client.head().await.status(), &*client.exactly(6).await), (200, "banner"));

    let mut client = rig.request("GET http://pkg.test/a", "").await;
    let mut proxy = rig.wire.accept().await;
    let request = proxy.head().await;
    assert_eq!(request.start(), "GET http://pkg.test/a HTTP/1.1");
    assert_eq!(request.header("proxy-authorization"), PROXY_LOGIN);
    proxy.respond("200 OK", "fetched").await;
    assert_eq!(client.message().await.body, "fetched");

    let mut client = rig.request("CONNECT pkg.test:443", "").await;
    let mut proxy = rig.wire.accept().await;
    proxy.head().await;
    proxy.respond("407 No", "").await;
    let reply = client.message().await;
    assert!(reply.body.contains("the proxy 10.0.0.8 failed: it answered 407"), "{reply:?}");
}

#[tokio::test]
async fn the_proxy_is_no_way_to_a_private_address() {
    let rig = Rig::with(&[("HTTPS_PROXY", PROXY)], |_| {});
    rig.wire.answer("inner.test", &[PUBLIC_IP, "10.0.0.9"]);
    for host in ["inner.test", "10.0.0.9"] {
        rig.gate.grant(host, Reach::Public);
        assert_eq!(rig.fetch(&format!("CONNECT {host}:443"), "").await.status(), 403);
    }
    assert!(rig.wire.log().dialled.is_empty());
}

#[tokio::test]
async fn loopback_and_excepted_hosts_are_dialled_directly() {
    let rig = Rig::with(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "a.test, *.corp.test")], |_| {});
    for host in ["a.test", "git.corp.test", "localhost", "127.0.0.1", "[::1]"] {
        rig.gate.grant(host, Reach::Named);
        rig.wire.answer(host, &[PUBLIC_IP]);
        assert_eq!(rig.fetch(&format!("CONNECT {host}:443"), "").await.status(), 200, "{host}");
    }
    assert!(rig.wire.log().dialled.iter().all(|address| address.ends_with(":443")));
}

#[tokio::test]
async fn a_proxy_setting_that_cannot_be_honoured_is_not_gone_around() {
    for proxy in ["socks5://10.0.0.8", "ftp://10.0.0.8", "not a url"] {
        let rig = Rig::with(&[("HTTP_PROXY", proxy)], |_| {});
        let reply = rig.fetch("POST /model/chat", "{}").await;
        assert!(reply.status() == 502 && reply.body.contains("HTTP_PROXY"), "{reply:?}");
        assert!(rig.wire.log().dialled.is_empty());
    }
}
