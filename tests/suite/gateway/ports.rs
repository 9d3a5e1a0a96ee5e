//! Ports of the host inside a sandbox, and ports of a sandbox on the host.

use sybra::backend::Command;
use sybra::testing::Lab;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpStream;

use super::site::Site;
use super::{configure, inside};

/// Tells the first to connect to port 3000 which session it runs in, and serves nobody else.
const SERVER: &str = "const server = require('net').createServer(client => {
    client.end(process.env.SYBRA_SESSION); server.close(); setTimeout(() => {}, 1e6)
}).listen(3000, '127.0.0.1', () => console.log('listening'))";

#[tokio::test]
async fn a_host_port_is_reachable_once_it_is_granted() {
    let mut lab = Lab::new().await;
    let site = Site::start(&mut lab).await;
    let sybra = lab.open().await;
    let fetch = format!("curl -s http://localhost:{}/ || echo unreachable", site.port);
    let before = sybra.session(lab.repo(), "before").create().await.unwrap();
    assert_eq!(inside(&before, &fetch).await, "unreachable");

    configure(&lab, &sybra, &format!("host_ports = [{}]", site.port)).await;
    let after = sybra.session(lab.repo(), "after").create().await.unwrap();
    assert_eq!(inside(&after, &fetch).await, "hello");
    assert_eq!(site.requests(), ["GET /"]);
}

#[tokio::test]
async fn two_sessions_serve_the_same_port_and_each_is_reached_when_published() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let mut servers = Vec::new();
    for title in ["one", "two"] {
        let session = sybra.session(lab.repo(), title).create().await.unwrap();
        let node = Command::new("node").args(["-e", SERVER]);
        let (mut process, execution) = session.exec(node).start().await.unwrap();
        let mut said = BufReader::new(process.stdout.take().unwrap()).lines();
        assert_eq!(said.next_line().await.unwrap().as_deref(), Some("listening"));
        servers.push((session, process, execution));
    }

    let elsewhere = lab.open().await;
    for (session, ..) in &servers {
        let address = elsewhere.get(session.id()).await.unwrap().publish(3000).await.unwrap();
        assert!(address.ip().is_loopback());
        let mut name = String::new();
        TcpStream::connect(address).await.unwrap().read_to_string(&mut name).await.unwrap();
        assert_eq!(name, session.id().as_str());
    }
    for (session, process, execution) in servers {
        process.aborter()();
        execution.finish().await.unwrap();
        assert_eq!(session.publish(3000).await.unwrap_err().kind(), sybra::ErrorKind::WrongState);
    }
}
