//! The [`Jail`] of a container or a pod.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use sybra_core::backend::{
    Command, Confined, Connection, Jail, JailSpec, Launch, Output, Process, Runner, Signal, Stdio,
};
use sybra_core::{Error, ErrorKind, Piped, Result};
use tokio::sync::{Mutex, OnceCell, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::orders::Orders;
use super::streams::{Arrival, Tunnel};
use super::wire::{self, MAX_STREAMS, kind};
use super::{Engine, Relay};
use crate::failure::closed;

/// How long the relay may take to answer, or to leave.
const PATIENCE: Duration = Duration::from_secs(30);

/// How often the relay hears that its owner lives.
const HEARTBEAT: Duration = Duration::from_secs(20);

/// Dropping it removes the container or pod in the background.
pub(crate) struct TunnelJail {
    engine: Arc<dyn Engine>,
    ports: Vec<u16>,
    orders: Arc<Orders>,
    variables: OnceLock<BTreeMap<OsString, OsString>>,
    link: OnceCell<Result<Link>>,
    arrivals: mpsc::Sender<Arrival>,
    queue: Mutex<mpsc::Receiver<Arrival>>,
    ended: CancellationToken,
    removed: OnceCell<()>,
}

/// A relay that has greeted.
struct Link {
    tunnel: Arc<Tunnel>,
    orders_port: u16,
    process: Process,
    /// What the engine's program has to say, once it has ended.
    last_words: Shared<BoxFuture<'static, Output>>,
}

impl TunnelJail {
    pub fn new(engine: Arc<dyn Engine>, relay: &Relay, spec: &JailSpec) -> Result<Self> {
        let mut ports: Vec<_> = spec.host_ports.iter().copied().chain(spec.gateway_port).collect();
        ports.sort_unstable();
        ports.dedup();
        let (arrivals, queue) = mpsc::channel(MAX_STREAMS);
        Ok(Self {
            engine,
            ports,
            orders: Orders::new(spec.control_dir.clone(), relay.filter()?),
            variables: OnceLock::new(),
            link: OnceCell::new(),
            arrivals,
            queue: Mutex::new(queue),
            ended: CancellationToken::new(),
            removed: OnceCell::new(),
        })
    }

    /// Takes the image's variables as the relay lists them, without those that an engine adds.
    pub fn learn_variables(&self, listed: &[u8]) {
        let is_added = |name: &[u8]| {
            [&b"HOME"[..], b"HOSTNAME", b"TERM", b"PWD", b"OLDPWD", b"SHLVL", b"_"].contains(&name)
                || name.starts_with(b"KUBERNETES_")
                || name.to_ascii_uppercase().ends_with(b"_PROXY")
        };
        let fields = wire::split(listed);
        let pairs = fields.as_chunks().0.iter().filter(|[name, _]| !is_added(name));
        let pairs = pairs.map(|pair| pair.map(|text| OsStr::from_bytes(text).to_owned()).into());
        self.variables.set(pairs.collect()).ok();
    }

    /// The jail, or the error that `step` gave once the jail is closed.
    pub async fn keep_if(self, step: Result<()>) -> Result<Box<dyn Jail>> {
        if step.is_err() {
            self.close().await.ok();
        }
        step.map(|()| Box::new(self) as _)
    }

    async fn link(&self) -> Result<&Link> {
        let link = self.ended.run_until_cancelled(self.link.get_or_init(|| self.dig())).await;
        link.ok_or_else(closed)?.as_ref().map_err(Error::clone)
    }

    async fn dig(&self) -> Result<Link> {
        let serve =
            self.engine.relay().await?.arg("serve").args(self.ports.iter().map(u16::to_string));
        let mut process = Piped.start(Launch::new(serve, Stdio::Pipes)).await?;
        let said = tokio::spawn(process.stderr_tail());
        let last_words = process.wait().then(|code| async move {
            let mut output = Output::default();
            (output.code, output.stderr) = (code, said.await.unwrap_or_default());
            output
        });
        let last_words = last_words.boxed().shared();
        let (mut input, output) =
            process.stdout.take().zip(process.stdin.take()).ok_or_else(closed)?;
        let Some((orders_port, variables)) = Tunnel::greeting(&mut input).await else {
            drop((input, output));
            return Err(self
                .engine
                .refusal(&timeout(PATIENCE, last_words).await.unwrap_or_default()));
        };
        self.learn_variables(&variables);

        let (orders, arrivals, ports) =
            (self.orders.clone(), self.arrivals.clone(), self.ports.clone());
        let tunnel = Tunnel::start(input, output, self.ended.clone(), move |(port, stream)| {
            if port == orders_port {
                tokio::spawn(orders.clone().fill(stream));
            } else if ports.contains(&port) {
                arrivals.try_send((port, stream)).ok();
            }
        });
        let beating = tunnel.clone();
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                beating.ping().await;
            }
        }));
        Ok(Link { tunnel, orders_port, process, last_words })
    }

    fn linked(&self) -> Option<&Link> {
        self.link.get()?.as_ref().ok()
    }

    async fn remove(&self) -> Result<()> {
        let Some(link) = self.linked() else {
            self.ended.cancel();
            return self.engine.remove(None).await;
        };
        link.signal(libc::SIGKILL).await;
        self.ended.cancel();
        let exit = timeout(PATIENCE, link.process.wait()).await.ok();
        link.process.aborter()();
        self.engine.remove(exit).await
    }
}

impl Link {
    /// Signals every process, and says whether the relay is known to have done so.
    async fn signal(&self, number: i32) -> bool {
        let signal = async {
            self.tunnel.send(kind::SIGNAL, number.cast_unsigned(), &[]).await;
            self.tunnel.ping().await
        };
        timeout(PATIENCE, signal).await == Ok(true)
    }
}

#[async_trait]
impl Jail for TunnelJail {
    fn env(&self) -> BTreeMap<OsString, OsString> {
        self.variables.get().cloned().unwrap_or_default()
    }

    async fn load(&self) -> Result<()> {
        self.link().await.map(drop)
    }

    async fn confine(&self, command: Command, stdio: Stdio) -> Result<Confined> {
        let port = self.link().await?.orders_port;
        self.orders.place(command, stdio, self.engine.exec(stdio), port)
    }

    async fn accept(&self) -> Result<(u16, Box<dyn Connection>)> {
        let next = async { self.queue.lock().await.recv().await };
        let (port, stream) =
            self.ended.run_until_cancelled(next).await.flatten().ok_or_else(closed)?;
        Ok((port, Box::new(stream)))
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        let stream = self.link().await?.tunnel.connect(port).await.ok_or_else(|| {
            Error::new(ErrorKind::Io, format!("cannot reach port {port} in the sandbox"))
                .with_hint("check that the server has started")
        })?;
        Ok(Box::new(stream))
    }

    async fn signal(&self, signal: Signal) -> Result<()> {
        let number = if signal == Signal::Interrupt { libc::SIGINT } else { libc::SIGTERM };
        match self.linked() {
            Some(link) if !link.signal(number).await => Err(closed()),
            _ => Ok(()),
        }
    }

    async fn lost(&self) -> Option<String> {
        let link = self.linked().filter(|_| !self.removed.initialized())?;
        if timeout(PATIENCE, link.tunnel.ping()).await == Ok(true) {
            return None;
        }
        self.ended.cancel();
        let last_words = timeout(PATIENCE, link.last_words.clone()).await.unwrap_or_default();
        Some(self.engine.obituary(&last_words).await)
    }

    async fn close(&self) -> Result<()> {
        self.removed.get_or_try_init(|| self.remove()).await.map(drop)
    }
}

impl Drop for TunnelJail {
    fn drop(&mut self) {
        self.ended.cancel();
        if let (None, Ok(runtime)) = (self.removed.get(), tokio::runtime::Handle::try_current()) {
            let engine = self.engine.clone();
            runtime.spawn(async move { engine.remove(None).await });
        }
    }
}
