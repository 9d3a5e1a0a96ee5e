//! Calls between Sybra's processes: one line of JSON each way, over a Unix socket.
//!
//! A socket lies in a folder of mode 0700 that no jail is given, which is all that guards it.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::model::{Context, Error, ErrorKind, Result};

const VERSION: u32 = 1;

/// The longest line. It leaves room for the largest message, escaped.
const LINE_LIMIT: u64 = 400 << 20;

const OTHER_VERSION: &str = "use the version that started the run until the run has settled";

const NAME: &str = "control.sock";

/// A request, and where its reply goes. Dropping it tells the caller that nobody is there.
pub(crate) struct Call<Q, R> {
    pub request: Q,
    pub reply: oneshot::Sender<Result<R>>,
}

/// The socket of one folder. Dropping it removes the socket, and lets replies finish.
pub(crate) struct Server<Q, R> {
    pub calls: mpsc::Receiver<Call<Q, R>>,
    path: PathBuf,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    request: T,
}

impl<Q: DeserializeOwned + Send + 'static, R: Serialize + Send + 'static> Server<Q, R> {
    /// Listens in `dir`, whose lock the caller holds. Connections are tasks of `tasks`.
    pub fn bind(dir: &Path, tasks: TaskTracker) -> Result<Self> {
        let path = dir.join(NAME);
        std::fs::remove_file(&path).ok();
        let (_dir, address) = address(dir).on_path("open", dir)?;
        let listener = UnixListener::bind(address).on_path("listen on", &path)?;
        let (sender, calls) = mpsc::channel(16);
        let accepting = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(tasks.spawn(answer(stream, sender.clone()))),
                    // Out of descriptors, most likely: give the others time to close.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
                }
            }
        });
        Ok(Self { calls, path, _accepting: AbortOnDropHandle::new(accepting) })
    }
}

impl<Q, R> Drop for Server<Q, R> {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}

async fn answer<Q: DeserializeOwned, R: Serialize>(
    mut stream: UnixStream,
    calls: mpsc::Sender<Call<Q, R>>,
) -> Option<()> {
    let line = tokio::select! {
        line = read_line(&mut stream) => line?,
        () = calls.closed() => return None,
    };
    let result = match decode(&line) {
        Ok(request) => {
            let (reply, result) = oneshot::channel();
            calls.send(Call { request, reply }).await.ok()?;
            result.await.ok()?
        }
        Err(error) => Err(error),
    };
    write_line(&mut stream, serde_json::to_vec(&result).ok()?).await
}

fn decode<Q: DeserializeOwned>(line: &[u8]) -> Result<Q> {
    let envelope: Envelope<&serde_json::value::RawValue> =
        serde_json::from_slice(line).or_fail(ErrorKind::InvalidInput, "read a command")?;
    if envelope.version != VERSION {
        let message = format!(
            "the session's owner speaks protocol {VERSION}, and this Sybra speaks {}",
            envelope.version
        );
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint(OTHER_VERSION));
    }
    serde_json::from_str(envelope.request.get()).or_fail(ErrorKind::InvalidInput, "read a command")
}

/// Calls the server of `dir`. `None` means that there is none, or that it left without replying.
pub(crate) async fn call<R: DeserializeOwned>(
    dir: &Path,
    request: &impl Serialize,
) -> Option<Result<R>> {
    let (_dir, address) = address(dir).ok()?;
    let mut stream = UnixStream::connect(address).await.ok()?;
    let line = match serde_json::to_vec(&Envelope { version: VERSION, request }) {
        Ok(line) => line,
        Err(cause) => return Some(Err(cause).or_fail(ErrorKind::InvalidInput, "write a command")),
    };
    write_line(&mut stream, line).await?;
    let reply = serde_json::from_slice(&read_line(&mut stream).await?);
    let reply = reply.or_fail(ErrorKind::Unsupported, "read the owner's reply");
    Some(reply.map_err(|error| error.with_hint(OTHER_VERSION)).flatten())
}

/// A socket's address holds about 100 bytes. On Linux it goes through a descriptor of the folder,
/// so that the state folder can lie at any depth.
fn address(dir: &Path) -> std::io::Result<(File, PathBuf)> {
    use std::os::fd::AsRawFd;
    let handle = File::open(dir)?;
    let short = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
    Ok((handle, if cfg!(target_os = "linux") { &short } else { dir }.join(NAME)))
}

async fn read_line(stream: &mut UnixStream) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(stream.take(LINE_LIMIT)).read_until(b'\n', &mut line).await.ok()?;
    line.ends_with(b"\n").then_some(line)
}

async fn write_line(stream: &mut UnixStream, mut line: Vec<u8>) -> Option<()> {
    line.push(b'\n');
    stream.write_all(&line).await.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_is_answered_at_any_depth_until_the_server_is_gone() {
        let root = tempfile::tempdir().unwrap();
        let depth = if cfg!(target_os = "linux") { 200 } else { 1 };
        let dir = root.path().join("d".repeat(depth));
        std::fs::create_dir(&dir).unwrap();
        let mut server = Server::<u32, u32>::bind(&dir, TaskTracker::new()).unwrap();
        let serve = async {
            let Call { request, reply } = server.calls.recv().await.unwrap();
            reply.send(Ok(request + 1)).unwrap();
        };
        assert_eq!(tokio::join!(call::<u32>(&dir, &1), serve).0, Some(Ok(2)));
        drop(server);
        assert_eq!(call::<u32>(&dir, &1).await, None);
    }

    #[test]
    fn another_protocol_and_garbage_are_refused() {
        assert_eq!(decode::<u32>(br#"{"version":1,"request":7}"#), Ok(7));
        let newer = decode::<u32>(br#"{"version":2,"request":{"new":1}}"#).unwrap_err();
        assert_eq!(newer.kind(), ErrorKind::Unsupported);
        assert_eq!(decode::<u32>(b"\xff{").unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}
