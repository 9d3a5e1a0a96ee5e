//! The owner's end of the tunnel: many connections over the standard streams of one process.
//!
//! The other end is in the jail, so nothing that it sends is trusted. One that breaks the rules of
//! [`wire`] ends the tunnel.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sybra_core::backend::{Reader, Writer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::wire::{self, CHUNK, MAX_STREAMS, WINDOW, kind};

/// The most bytes of an image's variables.
const MAX_HELLO: usize = 1 << 20;

/// A connection that was made inside, with the port that it was made to.
pub(super) type Arrival = (u16, DuplexStream);

pub(super) struct Tunnel {
    frames: mpsc::Sender<Vec<u8>>,
    streams: Mutex<HashMap<u32, Stream>>,
    /// Numbers the owner's streams and pings.
    next_id: AtomicU32,
    /// The last ping that has come back.
    answered: watch::Sender<u32>,
    /// Cancelled when the tunnel has ended. Cancelling it ends the tunnel.
    pub ended: CancellationToken,
}

/// Where the frames of one connection go.
struct Stream {
    data: Option<mpsc::Sender<Vec<u8>>>,
    credit: Arc<Semaphore>,
    opened: Option<oneshot::Sender<()>>,
}

impl Tunnel {
    /// Waits for the relay's greeting, and returns the port where it fetches commands and the
    /// image's variables.
    pub async fn greeting(input: &mut Reader) -> Option<(u16, Vec<u8>)> {
        match read_frame(input, MAX_HELLO).await.ok()? {
            (kind::HELLO, port, variables) => Some((port.try_into().ok()?, variables)),
            _ => None,
        }
    }

    /// Serves the tunnel until it ends. `arrive` takes each connection that is made inside.
    pub fn start(
        input: Reader,
        mut output: Writer,
        ended: CancellationToken,
        arrive: impl Fn(Arrival) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (frames, mut queue) = mpsc::channel::<Vec<u8>>(WINDOW);
        let (next_id, answered) = (AtomicU32::new(2), watch::Sender::new(0));
        let tunnel = Arc::new(Self { frames, streams: Mutex::default(), next_id, answered, ended });
        let served = tunnel.clone();
        tokio::spawn(async move {
            let write = async {
                while let Some(frame) = queue.recv().await {
                    output.write_all(&frame).await?;
                }
                io::Result::Ok(())
            };
            tokio::select! {
                _ = write => {}
                _ = served.read(input, arrive) => {}
                () = served.ended.cancelled() => {}
            }
            served.ended.cancel();
            served.streams().drain().for_each(|(_, stream)| stream.credit.close());
        });
        tunnel
    }

    /// Connects to a port inside.
    pub async fn connect(self: &Arc<Self>, port: u16) -> Option<DuplexStream> {
        let (id, (opened, answer)) = (self.new_id(), oneshot::channel());
        let stream = self.add(id, Some(opened));
        self.send(kind::OPEN, id, &port.to_be_bytes()).await;
        self.ended.run_until_cancelled(answer).await?.ok().map(|()| stream)
    }

    /// Whether the relay answers, after it has acted on all that was sent before.
    pub async fn ping(&self) -> bool {
        let (id, mut answered) = (self.new_id(), self.answered.subscribe());
        self.send(kind::PING, id, &[]).await;
        self.ended.run_until_cancelled(answered.wait_for(|last| *last >= id)).await.is_some()
    }

    pub async fn send(&self, kind: u8, id: u32, payload: &[u8]) {
        self.frames.send(wire::frame(kind, id, payload)).await.ok();
    }

    async fn read(self: &Arc<Self>, input: Reader, arrive: impl Fn(Arrival)) -> Option<()> {
        let mut input = BufReader::with_capacity(2 * CHUNK, input);
        loop {
            match read_frame(&mut input, CHUNK).await.ok()? {
                (kind::PING, id, _) => self.answered.send_modify(|last| *last = id.max(*last)),
                (kind::OPEN, id, port) => {
                    let has_room = self.streams().len() < 2 * MAX_STREAMS;
                    (has_room && id % 2 == 1 && !self.streams().contains_key(&id)).then_some(())?;
                    arrive((u16::from_be_bytes(port.try_into().ok()?), self.add(id, None)));
                }
                (kind, id, payload) => {
                    self.streams().get_mut(&id).map_or(Some(()), |it| it.take(kind, payload))?;
                }
            }
        }
    }

    fn add(self: &Arc<Self>, id: u32, opened: Option<oneshot::Sender<()>>) -> DuplexStream {
        let ((data, incoming), credit) = (mpsc::channel(WINDOW), Arc::new(Semaphore::new(WINDOW)));
        self.streams().insert(id, Stream { data: Some(data), credit: credit.clone(), opened });
        let ((near, far), tunnel) = (tokio::io::duplex(CHUNK), self.clone());
        tokio::spawn(async move {
            let (from, to) = tokio::io::split(far);
            tokio::join!(tunnel.forward(id, from, &credit), tunnel.deliver(id, to, incoming));
            tunnel.streams().remove(&id);
        });
        near
    }

    async fn forward(&self, id: u32, mut from: impl AsyncRead + Unpin, credit: &Semaphore) {
        let mut chunk = vec![0; CHUNK];
        while let Some(Ok(length @ 1..)) =
            self.ended.run_until_cancelled(from.read(&mut chunk)).await
            && let Ok(permit) = credit.acquire().await
        {
            permit.forget();
            self.send(kind::DATA, id, &chunk[..length]).await;
        }
        self.send(kind::END, id, &[]).await;
    }

    async fn deliver(
        &self,
        id: u32,
        mut to: impl AsyncWriteExt + Unpin,
        mut incoming: mpsc::Receiver<Vec<u8>>,
    ) {
        while let Some(chunk) = incoming.recv().await {
            if to.write_all(&chunk).await.is_err() {
                return self.send(kind::STOP, id, &[]).await;
            }
            self.send(kind::ACK, id, &[]).await;
        }
        to.shutdown().await.ok();
    }

    fn new_id(&self) -> u32 {
        self.next_id.fetch_add(2, Ordering::Relaxed)
    }

    fn streams(&self) -> MutexGuard<'_, HashMap<u32, Stream>> {
        self.streams.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stream {
    /// `None` if the frame breaks a rule.
    fn take(&mut self, kind: u8, payload: Vec<u8>) -> Option<()> {
        match kind {
            kind::OPENED => drop(self.opened.take()?.send(())),
            kind::DATA => match self.data.as_ref()?.try_send(payload) {
                Err(mpsc::error::TrySendError::Full(_)) => return None,
                Ok(()) | Err(mpsc::error::TrySendError::Closed(_)) => {}
            },
            kind::ACK if self.credit.available_permits() < WINDOW => self.credit.add_permits(1),
            kind::END => (self.data, self.opened) = (None, None),
            kind::STOP => self.credit.close(),
            _ => return None,
        }
        Some(())
    }
}

async fn read_frame(
    input: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<(u8, u32, Vec<u8>)> {
    let mut header = [0; wire::HEADER];
    input.read_exact(&mut header).await?;
    let (kind, id, length) = wire::header(header);
    if length > limit {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut payload = vec![0; length];
    input.read_exact(&mut payload).await.map(|_| (kind, id, payload))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a tunnel whose connections nobody reads still answers after these frames.
    async fn survives(frames: &[Vec<u8>]) -> bool {
        let (near, mut far) = tokio::io::duplex(4 << 20);
        let ((input, output), (keep, _kept)) = (tokio::io::split(near), mpsc::unbounded_channel());
        let arrive = move |arrival| drop(keep.send(arrival));
        let tunnel = Tunnel::start(Box::new(input), Box::new(output), Default::default(), arrive);
        far.write_all(&[frames.concat(), wire::frame(kind::PING, 2, &[])].concat()).await.unwrap();
        tunnel.ping().await
    }

    #[tokio::test]
    async fn a_relay_that_breaks_a_rule_ends_the_tunnel() {
        let open = |id| wire::frame(kind::OPEN, id, &[0, 80]);
        let data = |count| wire::frame(kind::DATA, 1, &[0; CHUNK]).repeat(count);
        assert!(survives(&[open(1), data(WINDOW)]).await);
        assert!(!survives(&[open(1), data(2 * WINDOW)]).await);
        assert!(!survives(&[open(1), open(1)]).await);
        assert!(!survives(&[open(1), wire::frame(kind::ACK, 1, &[])]).await);
        assert!(!survives(&[wire::frame(kind::DATA, 1, &[0; CHUNK + 1])]).await);
        assert!(!survives(&(0..1000).map(|n| open(2 * n + 1)).collect::<Vec<_>>()).await);
    }
}
