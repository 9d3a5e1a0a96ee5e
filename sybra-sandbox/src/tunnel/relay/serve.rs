//! The inner end of the tunnel.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::wire::{self, CHUNK, MAX_STREAMS, WINDOW, kind};
use crate::{garbled, number, system};

/// How long a pod waits to hear from its owner, in milliseconds. The owner pings far more often.
const PATIENCE: i32 = 5 * 60 * 1000;

/// The abstract socket that ties a pod's first process to the tunnel.
const LIFELINE: &str = "sybra-lifeline";

static STREAMS: Mutex<BTreeMap<u32, Stream>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU32 = AtomicU32::new(1);

/// Where the frames of one connection go. Dropping a sender ends its direction.
struct Stream {
    data: Option<Sender<Vec<u8>>>,
    acks: Option<Sender<()>>,
}

/// Ends, and so ends the pod, when the tunnel does or if none is made.
pub fn init() -> io::Result<()> {
    system::reap_orphans();
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(LIFELINE)?)?;
    if system::readable([&listener], PATIENCE) == [true] {
        io::copy(&mut listener.accept()?.0, &mut io::sink())?;
    }
    Ok(())
}

pub fn serve(ports: &[&str]) -> io::Result<()> {
    system::reap_orphans();
    let lifeline = (std::process::id() != 1).then(hold_lifeline).transpose()?;
    for port in ports {
        let port = number(port)?;
        listen(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?)?;
        TcpListener::bind((Ipv6Addr::LOCALHOST, port)).and_then(listen).ok();
    }
    let commands = listen(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)?;
    send(kind::HELLO, commands.into(), &crate::variables());

    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut header, patience) =
        ([0; wire::HEADER], if lifeline.is_some() { PATIENCE } else { -1 });
    while system::readable([&input], patience) == [true] && input.read_exact(&mut header).is_ok() {
        let (kind, id, length) = wire::header(header);
        let mut payload = vec![0; length];
        input.read_exact(&mut payload)?;
        take(kind, id, payload)?;
    }
    Ok(())
}

fn hold_lifeline() -> io::Result<UnixStream> {
    let address = SocketAddr::from_abstract_name(LIFELINE)?;
    for _ in 0..500 {
        match UnixStream::connect_addr(&address) {
            Ok(stream) => return Ok(stream),
            Err(_) => std::thread::sleep(Duration::from_millis(20)),
        }
    }
    Err(io::Error::other("the first process is not the relay"))
}

fn take(kind: u8, id: u32, payload: Vec<u8>) -> io::Result<()> {
    match kind {
        kind::PING => send(kind::PING, id, &[]),
        kind::SIGNAL => system::signal_all(id.cast_signed()),
        kind::OPEN => dial(id, u16::from_be_bytes(payload.try_into().map_err(|_| garbled())?)),
        _ => match (kind, streams().get_mut(&id)) {
            (kind::DATA, Some(Stream { data: Some(data), .. })) => drop(data.send(payload)),
            (kind::ACK, Some(Stream { acks: Some(acks), .. })) => drop(acks.send(())),
            (kind::END, Some(stream)) => stream.data = None,
            (kind::STOP, Some(stream)) => stream.acks = None,
            _ => {}
        },
    }
    Ok(())
}

/// Hands the owner each connection that `listener` accepts, and returns its port.
fn listen(listener: TcpListener) -> io::Result<u16> {
    let port = listener.local_addr()?.port();
    let accept = move || {
        loop {
            match listener.accept() {
                Ok((socket, _)) if streams().len() < MAX_STREAMS => {
                    let id = NEXT_ID.fetch_add(2, Ordering::Relaxed);
                    let opening = move || send(kind::OPEN, id, &port.to_be_bytes());
                    spawn(move || carry(id, &socket, opening)).ok();
                }
                _ => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    };
    spawn(accept).map(|()| port)
}

fn dial(id: u32, port: u16) {
    let refuse = move || send(kind::END, id, &[]);
    let connect = move || {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .or_else(|_| TcpStream::connect((Ipv6Addr::LOCALHOST, port)));
        match socket {
            Ok(socket) => carry(id, &socket, || send(kind::OPENED, id, &[])),
            Err(_) => refuse(),
        }
    };
    spawn(connect).unwrap_or_else(|_| refuse());
}

/// Copies both ways until both have ended. `announce` tells the owner of the stream.
fn carry(id: u32, socket: &TcpStream, announce: impl FnOnce()) {
    let ((data, incoming), (acks, acked)) = (channel(), channel());
    streams().insert(id, Stream { data: Some(data), acks: Some(acks) });
    socket.set_nodelay(true).ok();
    announce();
    std::thread::scope(|scope| {
        match thread().spawn_scoped(scope, || deliver(id, socket, incoming)) {
            Ok(_) => forward(id, socket, &acked),
            Err(_) => send(kind::STOP, id, &[]),
        }
        send(kind::END, id, &[]);
    });
    streams().remove(&id);
}

fn forward(id: u32, mut socket: &TcpStream, acked: &Receiver<()>) {
    let (mut chunk, mut sent) = (vec![0; CHUNK], 0);
    while let Ok(length @ 1..) = socket.read(&mut chunk) {
        if sent >= WINDOW && acked.recv().is_err() {
            return;
        }
        send(kind::DATA, id, &chunk[..length]);
        sent += 1;
    }
}

fn deliver(id: u32, mut socket: &TcpStream, incoming: Receiver<Vec<u8>>) {
    for chunk in incoming {
        if socket.write_all(&chunk).is_err() {
            return send(kind::STOP, id, &[]);
        }
        send(kind::ACK, id, &[]);
    }
    socket.shutdown(Shutdown::Write).ok();
}

fn send(kind: u8, id: u32, payload: &[u8]) {
    let mut output = io::stdout().lock();
    if output.write_all(&wire::frame(kind, id, payload)).and_then(|()| output.flush()).is_err() {
        std::process::exit(0);
    }
}

fn streams() -> MutexGuard<'static, BTreeMap<u32, Stream>> {
    STREAMS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(128 << 10)
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread().spawn(work).map(drop)
}
