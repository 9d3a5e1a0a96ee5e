//! The connections that leave a jail, and those that enter it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use sybra_core::backend::Connection;
use sybra_core::{Error, ErrorKind, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use crate::failure::closed;

/// The addresses that `localhost` can mean.
pub(crate) const LOOPBACKS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Gathers the connections of all of a jail's listeners in one queue.
pub(crate) struct Doors {
    arrivals: mpsc::Sender<(u16, TcpStream)>,
    queue: Mutex<mpsc::Receiver<(u16, TcpStream)>>,
    closed: CancellationToken,
}

impl Doors {
    /// Doors that work until `closed` is cancelled.
    pub(crate) fn new(closed: CancellationToken) -> Self {
        let (arrivals, queue) = mpsc::channel(16);
        Self { arrivals, queue: Mutex::new(queue), closed }
    }

    /// The next connection, with the port that it was made to.
    pub(crate) async fn accept(&self) -> Result<(u16, Box<dyn Connection>)> {
        let next = async { self.queue.lock().await.recv().await };
        let next = self.closed.run_until_cancelled(next).await.flatten();
        next.map(|(port, stream)| (port, connection(stream))).ok_or_else(closed)
    }

    /// Queues what `listener` accepts until `ended` is cancelled, and then what is still waiting.
    pub(crate) async fn serve(
        self: Arc<Self>,
        port: u16,
        listener: TcpListener,
        ended: CancellationToken,
    ) {
        let serve = async {
            while let Some(accepted) = ended.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((stream, _)) => self.arrivals.send((port, stream)).await.ok()?,
                    // Out of descriptors, most likely. The connection stays in the backlog.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
            for stream in listener.into_std().ok()?.incoming().map_while(Result::ok) {
                stream.set_nonblocking(true).ok()?;
                self.arrivals.send((port, TcpStream::from_std(stream).ok()?)).await.ok()?;
            }
            Some(())
        };
        self.closed.run_until_cancelled(serve).await;
    }
}

/// Connects to `port` on whichever loopback address is served, making each attempt with `connect`.
pub(crate) async fn dial<F: Future<Output = io::Result<TcpStream>>>(
    port: u16,
    connect: impl Fn(SocketAddr) -> F,
) -> Result<Box<dyn Connection>> {
    let [v4, v6] = LOOPBACKS.map(|address| SocketAddr::new(address, port));
    let stream = match connect(v4).await {
        Err(cause) => connect(v6).await.or(Err(cause)),
        connected => connected,
    };
    stream.map(connection).map_err(|cause| {
        Error::new(ErrorKind::Io, format!("cannot reach port {port} in the sandbox: {cause}"))
            .with_hint("check that the server has started")
    })
}

fn connection(stream: TcpStream) -> Box<dyn Connection> {
    stream.set_nodelay(true).ok();
    Box::new(stream)
}
