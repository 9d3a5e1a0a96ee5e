//! Stand-ins for everything around the gateway. None of them opens a socket.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{RwLock, mpsc};

use super::{End, OWN_IP, until};
use crate::backend::{
    Billing, Command, Confined, Connection, Jail, Meter, ModelCall, ModelRoute, Reading, Signal,
    Stdio,
};
use crate::gateway::network::Wire;
use crate::gateway::{Charge, Gate, Reach, Turn};
use crate::model::{Decision, Error, Host, Result, Risk, Secret, ToolCall};

pub struct FakeJail(pub tokio::sync::Mutex<mpsc::UnboundedReceiver<(u16, Box<dyn Connection>)>>);

#[async_trait]
impl Jail for FakeJail {
    fn env(&self) -> BTreeMap<OsString, OsString> {
        BTreeMap::new()
    }

    async fn confine(&self, _: Command, _: Stdio) -> Result<Confined> {
        Err(Error::invalid("this jail runs nothing"))
    }

    async fn accept(&self) -> Result<(u16, Box<dyn Connection>)> {
        self.0.lock().await.recv().await.ok_or_else(|| Error::invalid("the jail is closed"))
    }

    async fn connect(&self, _: u16) -> Result<Box<dyn Connection>> {
        Err(Error::invalid("this jail runs nothing"))
    }

    async fn signal(&self, _: Signal) -> Result<()> {
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct FakeGate {
    log: Arc<Mutex<GateLog>>,
    /// Every question and booking waits while this is locked for writing.
    pub hold: Arc<RwLock<()>>,
}

#[derive(Default)]
pub struct GateLog {
    pub grants: Vec<(Host, Reach)>,
    pub admission_refusal: Option<String>,
    pub asked: Vec<String>,
    pub refused: Vec<String>,
    /// The questions and bookings that have no answer yet.
    pub pending: Arc<()>,
    /// Each admitted turn's bookings, in order.
    pub turns: Vec<Vec<Charge>>,
    pub ended_turns: usize,
}

impl FakeGate {
    pub fn log(&self) -> MutexGuard<'_, GateLog> {
        self.log.lock().unwrap()
    }

    pub fn grant(&self, host: &str, reach: Reach) {
        self.log().grants.push((host.parse().unwrap(), reach));
    }

    pub async fn until_pending(&self, count: usize) {
        until(|| Arc::strong_count(&self.log().pending) == count + 1).await;
    }

    /// What the only turn was last booked at, once it has ended.
    pub async fn charge(&self) -> Option<Charge> {
        until(|| self.log().ended_turns == 1).await;
        self.log().turns[0].last().copied()
    }

    async fn wait(&self) {
        let _pending = self.log().pending.clone();
        drop(self.hold.read().await);
    }
}

#[async_trait]
impl Gate for FakeGate {
    async fn admit(&self) -> Result<Box<dyn Turn>, String> {
        self.wait().await;
        let mut log = self.log();
        log.admission_refusal.clone().map_or(Ok(()), Err)?;
        log.turns.push(Vec::new());
        let gate = Self { log: self.log.clone(), hold: self.hold.clone() };
        Ok(Box::new(FakeTurn { gate, index: log.turns.len() - 1 }))
    }

    async fn host(&self, host: &Host) -> Reach {
        self.log().asked.push(host.to_string());
        self.wait().await;
        let log = self.log();
        let grant = log.grants.iter().find(|(grant, _)| grant.covers(host));
        grant.map_or(Reach::Denied("nobody granted it".into()), |(_, reach)| reach.clone())
    }

    async fn tool(&self, call: ToolCall, risk: Risk) -> Decision {
        self.log().asked.push(format!("{risk} {}", call.summary()));
        self.wait().await;
        match risk {
            Risk::Red => Decision::Deny { reason: "too risky".into() },
            _ => Decision::Allow,
        }
    }

    async fn refused(&self, summary: String, reason: String) {
        self.log().refused.push(format!("{summary}: {reason}"));
    }
}

struct FakeTurn {
    gate: FakeGate,
    index: usize,
}

#[async_trait]
impl Turn for FakeTurn {
    async fn book(&mut self, total: Charge) {
        self.gate.log().turns[self.index].push(total);
        self.gate.wait().await;
    }

    fn progress(&self) {}
}

impl Drop for FakeTurn {
    fn drop(&mut self) {
        self.gate.log().ended_turns += 1;
    }
}

pub struct FakeWire(Mutex<WireLog>);

#[derive(Default)]
pub struct WireLog {
    /// Each name's answers in turn, of which the last is repeated.
    answers: BTreeMap<String, VecDeque<Vec<IpAddr>>>,
    pub resolved: Vec<String>,
    pub dialled: Vec<String>,
    pub refusing: Vec<&'static str>,
    pub silent: Vec<&'static str>,
    accepted: VecDeque<End>,
}

impl FakeWire {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn log(&self) -> MutexGuard<'_, WireLog> {
        self.0.lock().unwrap()
    }

    pub fn answer(&self, name: &str, addresses: &[&str]) {
        let addresses = addresses.iter().map(|address| address.parse().unwrap()).collect();
        self.log().answers.entry(name.into()).or_default().push_back(addresses);
    }

    /// The far end of the next connection that the gateway makes.
    pub async fn accept(&self) -> End {
        until(|| !self.log().accepted.is_empty()).await;
        self.log().accepted.pop_front().unwrap()
    }
}

#[async_trait]
impl Wire for FakeWire {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        let mut log = self.log();
        log.resolved.push(name.into());
        let answers = log.answers.get_mut(name).ok_or(io::Error::other("no such name"))?;
        Ok(if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0].clone() })
    }

    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Connection>> {
        let ip = address.ip().to_string();
        self.log().dialled.push(address.to_string());
        if self.log().silent.contains(&&*ip) {
            std::future::pending::<()>().await;
        }
        if self.log().refusing.contains(&&*ip) {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        let (ours, theirs) = tokio::io::duplex(64 << 10);
        self.log().accepted.push_back(End::new(theirs));
        Ok(Box::new(ours))
    }

    async fn own_addresses(&self) -> io::Result<Vec<IpAddr>> {
        Ok(vec![OWN_IP.parse().unwrap()])
    }
}

/// An API that takes `{"model", "reach"}` at `/chat`, and answers with lines: `in 5` for its input,
/// `out 7` for its final count, and anything else as generated text.
pub struct FakeRoute {
    pub upstream: String,
    pub key: String,
}

impl ModelRoute for FakeRoute {
    fn upstream(&self) -> &str {
        &self.upstream
    }

    fn credential_headers(&self) -> Vec<(String, Secret)> {
        vec![("Authorization".into(), Secret::new(format!("Bearer {}", self.key)))]
    }

    fn billing(&self) -> Billing {
        Billing::Tokens
    }

    fn inspect(&self, method: &str, path: &str, body: &[u8]) -> Result<ModelCall> {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        if (method, path) != ("POST", "/chat") {
            return Err(Error::invalid("that path is closed"));
        }
        let reaches = body["reach"].as_str().map(|host| host.parse().unwrap());
        let model = body["model"].as_str().map(str::to_owned);
        Ok(ModelCall { model, reaches: reaches.into_iter().collect() })
    }

    fn meter(&self, _: &str) -> Box<dyn Meter> {
        Box::new(FakeMeter::default())
    }

    fn refusal(&self, reason: &str) -> (u16, String) {
        (402, serde_json::json!({"refused": reason}).to_string())
    }
}

#[derive(Default)]
struct FakeMeter {
    line: Vec<u8>,
    reading: Reading,
}

impl Meter for FakeMeter {
    fn feed(&mut self, bytes: &[u8]) {
        for byte in bytes {
            if *byte == b'\n' { self.finish() } else { self.line.push(*byte) }
        }
    }

    fn finish(&mut self) {
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
        match line.split_once(' ') {
            Some(("model", name)) => self.reading.model = Some(name.into()),
            Some(("in", count)) => self.reading.tokens.input = count.parse().unwrap(),
            Some(("out", count)) => {
                (self.reading.tokens.output, self.reading.complete) =
                    (count.parse().unwrap(), true);
            }
            _ => self.reading.generated_bytes += line.len() as u64,
        }
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }
}
