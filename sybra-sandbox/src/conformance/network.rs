//! What can be reached from inside, and from outside. Every server here is the suite's own.

use std::os::unix::net::{UnixDatagram, UnixListener};

use sybra_core::backend::{Connection, Process};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, UdpSocket};

use super::scene::{Bench, Scene, python};
use super::{Outcome, ensure};

pub(super) async fn the_gateway_and_host_ports_are_served(bench: &Bench) -> Outcome {
    let (database, host_port) = listen().await?;
    let (_, gateway) = listen().await.map(|(listener, port)| (drop(listener), port))?;
    let mut session = bench.session()?;
    (session.spec.gateway_port, session.spec.host_ports) = (Some(gateway), vec![host_port]);
    let scene = session.open().await?;
    scene.needs_python().await?;

    for port in [gateway, host_port] {
        let client = format!(r#"{}; s.send(b"?"); print(s.recv(1).decode())"#, dial(port));
        let server = async {
            let (to, mut stream): (_, Box<dyn Connection>) = tokio::select! {
                accepted = scene.jail.accept() => accepted?,
                accepted = database.accept() => (host_port, Box::new(accepted?.0)),
            };
            ensure!(to == port, "a connection to port {port} arrived as one to {to}");
            stream.read_u8().await?;
            Ok(stream.write_all(b"!").await?)
        };
        let client = python(&client);
        let (answer, ()) = tokio::try_join!(scene.allows(&client), server)?;
        ensure!(answer == "!", "the answer is {answer:?}");
    }
    Ok(())
}

pub(super) async fn the_hosts_ports_are_unreachable(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    scene.needs_python().await?;
    let (_listener, port) = listen().await?;
    scene.denies(&python(&dial(port))).await?;

    // Names are looked up over UDP, so this stands for DNS too.
    let resolver = UdpSocket::bind("127.0.0.1:0").await?;
    let ask = python(&format!(
        r#"import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(30); s.connect(("127.0.0.1", {})); s.send(b"?"); s.recv(1)"#,
        resolver.local_addr()?.port()
    ));
    let answer = async {
        let (_, asker) = resolver.recv_from(&mut [0]).await?;
        Ok(resolver.send_to(b"!", asker).await?)
    };
    tokio::try_join!(scene.denies(&ask), answer)?;

    if scene.session.sandbox.capabilities().private_loopback {
        let routes = scene.allows("tail -n +2 /proc/net/route").await?;
        ensure!(routes.is_empty(), "there is a route out: {routes}");
    }
    Ok(())
}

pub(super) async fn the_hosts_unix_sockets_are_unreachable(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    scene.needs_python().await?;
    let reach = |kind, name: &str| {
        python(&format!(r#"import socket as s; s.socket(s.AF_UNIX, s.{kind}).connect("{name}")"#))
    };
    let _stream = UnixListener::bind(scene.session.path("outside/s"))?;
    scene.denies(&reach("SOCK_STREAM", "../outside/s")).await?;
    let _control = UnixListener::bind(scene.session.path("control/s"))?;
    scene.denies(&reach("SOCK_STREAM", "../control/s")).await?;
    let _datagram = UnixDatagram::bind(scene.session.path("outside/d"))?;
    scene.denies(&reach("SOCK_DGRAM", "../outside/d")).await?;

    if cfg!(target_os = "linux") {
        let name = scene.session.path("abstract").display().to_string();
        let _abstract = tokio::net::UnixListener::bind(format!("\0{name}"))?;
        scene.denies(&reach("SOCK_STREAM", &format!(r"\0{name}"))).await?;
    }
    Ok(())
}

pub(super) async fn a_server_inside_can_be_dialled(bench: &Bench) -> Outcome {
    let has_ipv6 = TcpListener::bind("[::1]:0").await.is_ok();
    for address in ["127.0.0.1"].into_iter().chain(has_ipv6.then_some("::1")) {
        let scene = bench.scene().await?;
        scene.needs_python().await?;
        let (_server, port) = serve(&scene, address, 0, "hello").await?;
        hears(&scene, port, "hello").await?;
    }
    Ok(())
}

pub(super) async fn two_jails_serve_the_same_port(bench: &Bench) -> Outcome {
    let (first, second, idle) = (bench.scene().await?, bench.scene().await?, bench.scene().await?);
    first.needs_python().await?;
    // The host holds the port as well, so that no stranger's server is ever dialled.
    let (_held, port) = listen().await?;
    let _first = serve(&first, "127.0.0.1", port, "first").await?;
    let _second = serve(&second, "127.0.0.1", port, "second").await?;
    hears(&first, port, "first").await?;
    hears(&second, port, "second").await?;
    idle.denies(&python(&dial(port))).await
}

async fn listen() -> Outcome<(TcpListener, u16)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}

/// Python code that connects the socket `s`.
fn dial(port: u16) -> String {
    format!(r#"import socket; s = socket.create_connection(("127.0.0.1", {port}), 60)"#)
}

/// Starts a server that says `greeting` to each client, and gives its port.
async fn serve(scene: &Scene, address: &str, port: u16, greeting: &str) -> Outcome<(Process, u16)> {
    let family = if address.contains(':') { "AF_INET6" } else { "AF_INET" };
    let server = format!(
        r#"import socket
s = socket.socket(socket.{family}); s.bind(("{address}", {port})); s.listen(); print(s.getsockname()[1])
while True: s.accept()[0].send(b"{greeting}")"#
    );
    let (process, port) = scene.start_and_hear(&python(&server)).await?;
    Ok((process, port.parse()?))
}

async fn hears(scene: &Scene, port: u16, greeting: &str) -> Outcome {
    let mut heard = String::new();
    scene.jail.connect(port).await?.read_to_string(&mut heard).await?;
    ensure!(heard == greeting, "port {port} says {heard:?}, not {greeting:?}");
    Ok(())
}
