//! The gateway between a fake jail and a fake network, with the test speaking for both ends.

mod egress;
mod fakes;
mod mcp;
mod model;
mod services;
mod upstream;

use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use self::fakes::{FakeGate, FakeJail, FakeRoute, FakeWire};
use super::{Address, Gateway, Model, Network};
use crate::backend::Connection;
use crate::model::{HostEnv, Price, Prices, Usd};
use crate::process::tests::{soon, until};

const KEY: &str = "sk-real-0123456789abcdef";

/// Addresses reserved for documentation. They count as public, and only the fake wire dials them.
const MODEL_IP: &str = "203.0.113.1";
const PUBLIC_IP: &str = "203.0.113.7";
const OWN_IP: &str = "203.0.113.200";

struct Rig {
    address: Address,
    gate: Arc<FakeGate>,
    wire: Arc<FakeWire>,
    jail: mpsc::UnboundedSender<(u16, Box<dyn Connection>)>,
    served: JoinHandle<()>,
}

impl Rig {
    fn new() -> Self {
        Self::with(&[], |_| {})
    }

    fn with(env: &[(&str, &str)], change: impl FnOnce(&mut Gateway)) -> Self {
        let (gate, wire) = (Arc::new(FakeGate::default()), Arc::new(FakeWire::new()));
        wire.answer("model.test", &[MODEL_IP]);
        let mut gateway = Gateway {
            network: Arc::new(Network::on(wire.clone(), &env.iter().copied().collect::<HostEnv>())),
            address: Address::new(true).unwrap(),
            session: "0123abcd".parse().unwrap(),
            gate: gate.clone(),
            model: Some(model("http://model.test/base/", KEY)),
            tools: Vec::new(),
            hooks: None,
            host_ports: Vec::new(),
        };
        change(&mut gateway);
        let (jail, connections) = mpsc::unbounded_channel();
        let address = gateway.address.clone();
        let served = tokio::spawn(gateway.serve(Arc::new(FakeJail(connections.into()))));
        Self { address, gate, wire, jail, served }
    }

    fn connect(&self, port: u16) -> End {
        let (ours, theirs) = tokio::io::duplex(64 << 10);
        self.jail.send((port, Box::new(theirs))).ok();
        End::new(ours)
    }

    /// Sends a request from inside. `head` is its method and target, then any header lines.
    async fn request(&self, head: &str, body: &str) -> End {
        let (start, headers) = head.split_once('\n').unwrap_or((head, "host: gateway"));
        let headers = headers.replace('\n', "\r\n");
        let mut end = self.connect(self.address.port());
        let length = format!("content-length: {}\r\n", body.len());
        let length = if body.is_empty() { "" } else { &length };
        end.send(format!("{start} HTTP/1.1\r\n{headers}\r\n{length}\r\n{body}")).await;
        end
    }

    async fn fetch(&self, head: &str, body: &str) -> Message {
        self.request(head, body).await.message().await
    }

    async fn close(self) -> Arc<FakeGate> {
        drop(self.jail);
        soon(self.served).await.unwrap();
        self.gate
    }
}

/// A model at one dollar a million tokens in and two out, beside one that costs ten times that.
fn model(upstream: &str, key: &str) -> Model {
    let mut prices = Prices::default();
    prices.set("small", Price::new(Usd::dollars(1), Usd::dollars(2)));
    prices.set("large", Price::new(Usd::dollars(10), Usd::dollars(20)));
    Model { route: Arc::new(FakeRoute { upstream: upstream.into(), key: key.into() }), prices }
}

/// One end of a connection, which speaks HTTP by hand.
struct End(BufReader<Box<dyn Connection>>);

#[derive(Debug)]
struct Message {
    head: String,
    body: String,
}

impl End {
    fn new(connection: impl Connection + 'static) -> Self {
        Self(BufReader::new(Box::new(connection)))
    }

    /// The other end may close first, as it does to refuse something oversized.
    async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        soon(self.0.write_all(bytes.as_ref())).await.ok();
        self.0.flush().await.ok();
    }

    /// A whole response. `head` is its status, then any header lines.
    async fn respond(&mut self, head: &str, body: &str) {
        let (head, length) = (head.replace('\n', "\r\n"), body.len());
        let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {length}");
        self.send(format!("{head}\r\n\r\n{body}")).await;
    }

    async fn start_stream(&mut self) {
        let head = "content-type: text/event-stream\r\ntransfer-encoding: chunked";
        self.send(format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n")).await;
    }

    async fn send_chunk(&mut self, chunk: &str) {
        self.send(format!("{:x}\r\n{chunk}\r\n", chunk.len())).await;
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        soon(self.0.read_line(&mut line)).await.unwrap();
        line
    }

    async fn head(&mut self) -> Message {
        let mut head = String::new();
        while let line = self.line().await
            && !line.trim().is_empty()
        {
            head += &line.replace('\r', "");
        }
        Message { head, body: String::new() }
    }

    /// The next chunk, which is empty at the end, or `None` if the body was cut.
    async fn chunk(&mut self) -> Option<String> {
        let length = usize::from_str_radix(self.line().await.trim(), 16).ok()?;
        Some(self.exactly(length + 2).await[..length].to_owned())
    }

    async fn exactly(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        soon(self.0.read_exact(&mut bytes)).await.unwrap();
        String::from_utf8(bytes).unwrap()
    }

    async fn message(&mut self) -> Message {
        let mut message = self.head().await;
        if let Some(length) = message.header("content-length") {
            message.body = self.exactly(length.parse().unwrap()).await;
        } else if message.header("transfer-encoding").is_some() {
            while let chunk = self.chunk().await.expect("the body is whole")
                && !chunk.is_empty()
            {
                message.body += &chunk;
            }
        }
        message
    }

    /// All that arrives until the other end closes.
    async fn rest(mut self) -> String {
        let mut rest = String::new();
        soon(self.0.read_to_string(&mut rest)).await.unwrap();
        rest
    }
}

impl Message {
    fn start(&self) -> &str {
        self.head.lines().next().unwrap_or_default()
    }

    fn status(&self) -> u16 {
        self.start().split(' ').nth(1).and_then(|status| status.parse().ok()).unwrap_or(0)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}
