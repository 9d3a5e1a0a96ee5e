//! The path between an agent and its host: throughput, latency and memory.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use futures::TryStreamExt;
use sybra::{EventKind, HostEnv};

use crate::agent;
use crate::rig::{Rig, installed, output, this_program};
use crate::table::{Race, Samples};

const SDK: &str = "Claude Agent SDK";

/// Starts `count` sessions and takes their events. Prints the last result, or once every agent is
/// waiting, this process's status. `sdk.mjs` does the same for the peer.
pub async fn host(prompt: &str, count: usize) {
    let env = HostEnv::capture();
    let builder = sybra::builder(env.get("SYBRA_HOME").expect("a state folder"), env.clone());
    let (sybra, mut report) = (builder.open().await.expect("it opens"), None);
    for _ in 0..count {
        let mut events = sybra.conversation(prompt).start().await.expect("a session").events();
        while let Some(event) = events.try_next().await.expect("an event") {
            match event.kind {
                EventKind::Result { text, is_error: true, .. } => panic!("{text}"),
                EventKind::Result { text, .. } => report = Some(text),
                EventKind::Assistant { .. } if prompt == "wait" => break,
                _ => {}
            }
        }
    }
    let status = || std::fs::read_to_string("/proc/self/status").expect("Linux");
    println!("{}", report.unwrap_or_else(status));
    sybra.shutdown(Duration::from_secs(1)).await;
}

impl Rig {
    async fn sdk_host(&self, prompt: &str, count: &str) -> String {
        let agent = self.root().join("bin/claude");
        output(self.command("node").arg(installed("sdk.mjs")).arg(agent).args([prompt, count]))
            .await
    }

    async fn library_host(&self, prompt: &str, count: &str) -> String {
        output(self.command(this_program()).args(["--host", prompt, count])).await
    }
}

pub async fn throughput() {
    for (prompt, job) in
        [("mix 200000", "200,000 events, mixed"), ("small 200000", "200,000 small events")]
    {
        let mut race = Race::default();
        for _ in 0..5 {
            let rig = Rig::with_fake_agent().await;
            race.peer.time(rig.sdk_host(prompt, "1")).await;
            race.library.time(rig.library_host(prompt, "1")).await;
            let rig = {
                drop(rig);
                Rig::with_fake_agent().await
            };
            race.cli.time(rig.cli(&["run", "--json", prompt])).await;
        }
        race.print(job, SDK, "ms");
    }
}

pub async fn memory() {
    let rig = Rig::with_fake_agent().await;
    let (theirs, ours) = (rig.sdk_host("wait", "200").await, rig.library_host("wait", "200").await);
    for (field, job) in
        [("VmRSS:", "Memory, 200 idle agents"), ("RssAnon:", "The same without mapped files")]
    {
        let megabytes = |status: &str| {
            let kib = status.split_whitespace().skip_while(|word| *word != field).nth(1);
            Samples(vec![kib.and_then(|it| it.parse::<f64>().ok()).expect("a size") * 1.024e-3])
        };
        Race { peer: megabytes(&theirs), library: megabytes(&ours), ..Race::default() }
            .print(job, SDK, "MB");
    }
}

pub async fn latency() {
    let mut rig = Rig::with_fake_agent().await;
    let url = token_server();
    rig.lab.set_env("ANTHROPIC_BASE_URL", &url);
    let p99 = |times| Samples(times).percentile(99) * 1000.0;
    let reported = |report: String| p99(serde_json::from_str(&report).expect("a list of times"));
    let (mut approval, mut token) = (Race::default(), Race::default());
    for _ in 0..3 {
        approval.peer.0.push(reported(rig.sdk_host("ask 3000", "1").await));
        approval.library.0.push(reported(rig.library_host("ask 3000", "1").await));
        token.peer.0.push(p99(agent::stream(&url, "none")));
        token.library.0.push(reported(rig.library_host("stream", "1").await));
    }
    approval.print("An automatic approval, p99", SDK, "µs");
    token.print("A streamed token's delay, p99", "no gateway", "µs");
}

/// A model on loopback that sends the time as a token, each millisecond, 2,000 times.
fn token_server() -> String {
    const HEAD: &str =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    let serve = |mut client: std::net::TcpStream| -> std::io::Result<()> {
        client.set_nodelay(true)?;
        BufReader::new(&client).skip_until(b'}')?;
        client.write_all(HEAD.as_bytes())?;
        for _ in 0..2000 {
            std::thread::sleep(Duration::from_millis(1));
            let delta =
                format!(r#"{{"type":"text_delta","text":"@{}@"}}"#, agent::now().as_nanos());
            let data = format!(r#"{{"type":"content_block_delta","index":0,"delta":{delta}}}"#);
            client.write_all(format!("event: content_block_delta\ndata: {data}\n\n").as_bytes())?;
        }
        Ok(())
    };
    std::thread::spawn(move || listener.incoming().flatten().try_for_each(serve));
    url
}
