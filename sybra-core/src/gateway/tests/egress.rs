//! The proxy: which hosts and addresses it dials, and what it sends them.

use super::{KEY, OWN_IP, PUBLIC_IP, Rig};
use crate::gateway::Reach;

fn granted() -> Rig {
    let rig = Rig::new();
    rig.gate.grant("pkg.test", Reach::Public);
    rig.wire.answer("pkg.test", &[PUBLIC_IP]);
    rig
}

#[tokio::test]
async fn a_tunnel_to_a_granted_host_carries_bytes_both_ways_until_the_jail_closes() {
    let rig = granted();
    let mut client = rig.request("CONNECT PKG.test.:443", "").await;
    assert_eq!(client.head().await.status(), 200);
    let mut server = rig.wire.accept().await;
    client.send("ping").await;
    assert_eq!(server.exactly(4).await, "ping");
    server.send("pong").await;
    assert_eq!(client.exactly(4).await, "pong");
    assert_eq!(rig.gate.log().asked, ["pkg.test:443"]);
    assert_eq!(rig.wire.log().dialled, [format!("{PUBLIC_IP}:443")]);
    rig.close().await;
    assert_eq!((client.rest().await, server.rest().await), Default::default());
}

#[tokio::test]
async fn unlisted_hosts_ports_look_alikes_and_literals_are_not_even_resolved() {
    let rig = granted();
    let literal = format!("{PUBLIC_IP}:443");
    let hosts = ["other.test:443", "pkg.test:22", "notpkg.test:443", "pkg.test.other.test:443"];
    for host in hosts.into_iter().chain([&*literal, "[2001:db8::1]:443"]) {
        for head in [format!("CONNECT {host}"), format!("GET http://pkg.test@{host}/")] {
            let reply = rig.fetch(&head, "").await;
            assert_eq!(reply.status(), 403, "{head}");
            for said in [reply.start(), &reply.body] {
                assert!(said.contains("nobody granted it"), "{reply:?}");
                assert!(said.contains(&format!("--allow-host {host}")), "{reply:?}");
            }
        }
    }
    assert!(rig.wire.log().resolved.is_empty() && rig.wire.log().dialled.is_empty());
}

#[tokio::test]
async fn what_is_not_one_host_is_never_put_to_the_gate() {
    let rig = granted();
    for head in ["CONNECT *.test:443", "CONNECT pkg.test:0", "CONNECT /", "GET ftp://pkg.test/"] {
        assert_eq!(rig.fetch(head, "").await.status(), 400, "{head}");
    }
    assert!(rig.gate.log().asked.is_empty());
}

#[tokio::test]
async fn a_name_with_a_refused_address_is_dialled_only_if_the_user_named_it() {
    let refused = format!(
        "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 \
         100.100.100.200 169.254.169.254 168.63.129.16 192.0.0.192 224.0.0.1 255.255.255.255 \
         {OWN_IP} :: ::1 fe80::1 fd00:ec2::254 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:{OWN_IP} \
         ::10.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1 2002:c0a8:101:: 2001::1"
    );
    for address in refused.split(' ') {
        let rig = Rig::new();
        rig.gate.grant("asked.test", Reach::Public);
        rig.gate.grant("named.test", Reach::Named);
        rig.wire.answer("asked.test", &[address]);
        rig.wire.answer("named.test", &[address]);
        for head in ["CONNECT asked.test:443", "GET http://asked.test/"] {
            let reply = rig.fetch(head, "").await;
            assert_eq!(reply.status(), 403, "{address}");
            assert!(reply.body.contains("is not a public address"), "{reply:?}");
        }
        assert!(rig.wire.log().dialled.is_empty(), "{address}");
        assert_eq!(rig.gate.log().refused.len(), 2);
        assert_eq!(rig.fetch("CONNECT named.test:443", "").await.status(), 200, "{address}");
    }
}

#[tokio::test]
async fn public_addresses_beside_the_refused_ranges_are_dialled() {
    let public = "172.15.255.255 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::203.0.113.7";
    for address in public.split(' ') {
        let rig = Rig::new();
        rig.gate.grant("pkg.test", Reach::Public);
        rig.wire.answer("pkg.test", &[address]);
        assert_eq!(rig.fetch("CONNECT pkg.test:443", "").await.status(), 200, "{address}");
    }
}

#[tokio::test]
async fn a_name_is_resolved_once_a_connection_and_only_checked_addresses_are_dialled() {
    let rig = Rig::new();
    rig.gate.grant("pkg.test", Reach::Public);
    rig.wire.answer("pkg.test", &["10.0.0.1", PUBLIC_IP]);
    rig.wire.answer("pkg.test", &["127.0.0.1"]);
    assert_eq!(rig.fetch("CONNECT pkg.test:443", "").await.status(), 200);
    assert_eq!(rig.fetch("CONNECT pkg.test:443", "").await.status(), 403);
    assert_eq!(rig.wire.log().resolved.len(), 2);
    assert_eq!(rig.wire.log().dialled, [format!("{PUBLIC_IP}:443")]);
}

#[tokio::test]
async fn silent_and_refusing_addresses_are_passed_over() {
    let rig = Rig::new();
    rig.gate.grant("*.test", Reach::Public);
    rig.wire.answer("pkg.test", &["2001:db8::1", "203.0.113.2", PUBLIC_IP]);
    rig.wire.log().silent.push("2001:db8::1");
    rig.wire.log().refusing.push("203.0.113.2");
    assert_eq!(rig.fetch("CONNECT pkg.test:443", "").await.status(), 200);

    let reply = rig.fetch("CONNECT gone.test:443", "").await;
    assert_eq!(reply.start(), "HTTP/1.1 502 sybra: cannot reach gone.test:443: no such name");
}

#[tokio::test]
async fn a_plain_request_goes_to_the_host_that_was_asked_about_with_no_key() {
    let rig = granted();
    let head = "PUT http://pkg.test/model/chat?q=1\nhost: model.test\nauthorization: mine\n\
                proxy-authorization: private\nproxy-connection: keep-alive";
    let mut client = rig.request(head, "upload").await;
    let mut server = rig.wire.accept().await;
    let request = server.message().await;
    assert_eq!((request.start(), &*request.body), ("PUT /model/chat?q=1 HTTP/1.1", "upload"));
    assert_eq!(request.header("host"), Some("pkg.test"));
    assert_eq!(request.header("authorization"), Some("mine"));
    assert!(!request.head.contains("proxy") && !request.head.contains(KEY), "{request:?}");

    server.respond("302 Found\nlocation: http://other.test/", "moved").await;
    let reply = client.message().await;
    assert_eq!((reply.status(), &*reply.body), (302, "moved"));

    client.send("GET http://other.test/ HTTP/1.1\r\n\r\n").await;
    assert_eq!(client.message().await.status(), 403, "each request is asked about");
}

#[tokio::test]
async fn the_models_host_is_closed_to_the_proxy_even_if_it_is_granted() {
    let rig = Rig::new();
    rig.gate.grant("model.test", Reach::Named);
    for head in ["CONNECT model.test:80", "POST http://MODEL.test./base/chat"] {
        assert_eq!(rig.fetch(head, "").await.status(), 403);
    }
    assert_eq!(rig.gate.log().refused.len(), 2);
    assert!(rig.gate.log().asked.is_empty() && rig.wire.log().dialled.is_empty());
}

#[tokio::test]
async fn a_question_is_withdrawn_when_its_client_leaves() {
    let rig = granted();
    let _held = rig.gate.hold.write().await;
    for head in ["CONNECT pkg.test:443", "GET http://pkg.test/"] {
        let client = rig.request(head, "").await;
        rig.gate.until_pending(1).await;
        drop(client);
        rig.gate.until_pending(0).await;
    }
    assert!(rig.wire.log().resolved.is_empty());
}

#[tokio::test]
async fn only_granted_host_ports_are_joined_to_the_hosts_loopback() {
    let rig = Rig::with(&[], |gateway| gateway.host_ports = vec![5432]);
    assert_eq!(rig.connect(22).rest().await, "");
    assert!(rig.wire.log().dialled.is_empty());

    rig.wire.log().refusing.push("127.0.0.1");
    let mut client = rig.connect(5432);
    rig.wire.accept().await.send("ready").await;
    assert_eq!(client.exactly(5).await, "ready");
    assert_eq!(rig.wire.log().dialled, ["127.0.0.1:5432", "[::1]:5432"]);
}
