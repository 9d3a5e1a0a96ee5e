//! What sessions in pods cost their owner: `scripts/test-engines cluster measure::`.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "it is a measurement")]

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use futures::future::join_all;
use sybra::{Answer, Ask};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

use crate::cluster::CLUSTER;
use crate::rig::*;

const SESSIONS: usize = 20;

/// The memory of this process and of its `kubectl`s, each with its share of what is shared, in KiB.
const MEMORY: &str = r#"share() { for pid; do cat /proc/$pid/smaps_rollup 2>/dev/null || true; done | awk '/^Pss:/ { sum += $2 } END { print sum + 0 }'; }
share $PPID; share $(pgrep -x kubectl || true)"#;

/// A way to the test cluster's API server that counts the bytes out and in.
struct Meter {
    address: SocketAddr,
    bytes: Arc<[AtomicUsize; 2]>,
}

impl Meter {
    async fn start(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let meter = Self { address: listener.local_addr().unwrap(), bytes: Arc::default() };
        let bytes = meter.bytes.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let far = TcpStream::connect(&server).await.unwrap();
                let ((near_in, near_out), (far_in, far_out)) =
                    (near.into_split(), far.into_split());
                tokio::spawn(count(near_in, far_out, bytes.clone(), 0));
                tokio::spawn(count(far_in, near_out, bytes.clone(), 1));
            }
        });
        meter
    }

    fn read(&self) -> [usize; 2] {
        self.bytes.each_ref().map(|count| count.load(Ordering::Relaxed))
    }
}

async fn count(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    bytes: Arc<[AtomicUsize; 2]>,
    way: usize,
) {
    let mut chunk = [0; 8 << 10];
    while let Ok(length @ 1..) = from.read(&mut chunk).await
        && to.write_all(&chunk[..length]).await.is_ok()
    {
        bytes[way].fetch_add(length, Ordering::Relaxed);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_sessions_at_once() {
    let rig = Rig::new(CLUSTER).await;
    let server =
        rig.sh("kubectl config view --output 'jsonpath={.clusters[0].cluster.server}'").await;
    let meter = Meter::start(server.replace("https://", "")).await;
    let via = format!(
        "s|server: \"[^\"]*\"|server: \"https://{}\", tls-server-name: kubernetes|",
        meter.address
    );
    rig.sh(&format!("sed '{via}' $KUBECONFIG >../kubeconfig")).await;
    let env = rig.env().clone().with("KUBECONFIG", rig.root().join("kubeconfig"));
    let sybra = CLUSTER.open(rig.builder(), &env).await;
    let memory = async || -> Vec<usize> {
        rig.sh(MEMORY).await.lines().map(|it| it.parse().unwrap()).collect()
    };
    sybra.conversation("Warm up").create().await.unwrap();
    let (before, traffic_before, started) = (memory().await, meter.read(), Instant::now());

    // Each waits at its question until all are running.
    let script = "echo $SYBRA_SESSION >work; git add work; git commit -qm Work\n@ask Go on?\necho more >>work";
    let start = |_| rig.scripted(&sybra, script).ask(Ask::Red).start();
    let sessions = join_all((0..SESSIONS).map(start)).await;
    until("all ask", async || sybra.inbox().await.unwrap().len() == SESSIONS).await;
    let (running, during) = (started.elapsed(), memory().await);
    for request in sybra.inbox().await.unwrap() {
        sybra.answer(&request.id, Answer::reply(["yes"])).await.unwrap();
    }
    for session in sessions.into_iter().map(Result::unwrap) {
        result(&session).await;
        let work =
            std::fs::read_to_string(session.info().await.unwrap().worktree.unwrap().join("work"));
        assert_eq!(work.unwrap(), format!("{}\nmore\n", session.id()));
    }

    let each = |after: usize, before: usize| after.saturating_sub(before) / SESSIONS;
    let traffic = meter.read();
    println!("all running after {running:.0?}, all settled after {:.0?}", started.elapsed());
    println!(
        "each: {} KiB in the owner, {} KiB in kubectl",
        each(during[0], before[0]),
        each(during[1], before[1])
    );
    println!(
        "each: {} bytes out, {} bytes in",
        each(traffic[0], traffic_before[0]),
        each(traffic[1], traffic_before[1])
    );
}
