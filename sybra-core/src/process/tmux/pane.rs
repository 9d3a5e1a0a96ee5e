//! A tmux pane as a terminal.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::stream::BoxStream;
use tokio::sync::Mutex;

use super::client::{Client, resize_words};
use super::wrapper::Place;
use crate::backend::{Command, Terminal, TerminalSize};
use crate::model::Result;
use crate::process::terminal::{self, ended, plain_lines};

/// The most bytes in one `send-keys`, whose arguments tmux limits.
const KEYS_PER_COMMAND: usize = 256;

/// How often the last frame is taken while tmux is still drawing it.
const LAST_FRAME_ATTEMPTS: usize = 10;

/// Joins the session. From inside the same server it switches to it, and back when it ends.
const ATTACH: &str = r#"tmux=$1 socket=$2 session=$3
case $TMUX in
"$socket",*) after=off join=switch-client ;;
*) after=on join=attach-session; unset TMUX ;;
esac
exec "$tmux" -S "$socket" set-option -t "$session" detach-on-destroy $after \; $join -t "$session""#;

pub(super) struct Pane {
    client: Client,
    place: Place,
    ended: AtomicBool,
    last_frame: Mutex<String>,
    /// Held during a write, so that two are never interleaved.
    typing: Mutex<()>,
}

impl Pane {
    pub(super) fn new(client: Client, place: Place) -> Self {
        let (last_frame, typing) = Default::default();
        Self { client, place, ended: AtomicBool::new(false), last_frame, typing }
    }

    pub(super) fn client(&self) -> &Client {
        &self.client
    }

    /// Takes the frame once it has stopped changing.
    pub(super) async fn keep_last_frame(&self) {
        let mut previous = None;
        for _ in 0..LAST_FRAME_ATTEMPTS {
            let frame = self.frame().await.ok();
            if previous.replace(frame.clone()) == Some(frame) {
                return;
            }
        }
    }

    /// Stops using the pane's id, which a new server would give to another.
    pub(super) fn end(&self) {
        self.ended.store(true, Ordering::Relaxed);
    }

    fn id(&self) -> Result<&str> {
        if self.ended.load(Ordering::Relaxed) { Err(ended()) } else { Ok(&self.place.pane) }
    }
}

#[async_trait]
impl Terminal for Pane {
    async fn write(&self, bytes: &[u8]) -> Result<()> {
        let _typing = self.typing.lock().await;
        let pane = self.id()?;
        // In copy mode, the keys would go to tmux.
        let mut script = format!("copy-mode -q -t {pane}\n");
        for keys in bytes.chunks(KEYS_PER_COMMAND) {
            let keys: String = keys.iter().map(|byte| format!(" {byte:02x}")).collect();
            script.extend(["send-keys -t ", pane, " -H", &keys, "\n"]);
        }
        self.client.ask(["source-file", "-"], script.as_bytes()).await.map(drop)
    }

    async fn resize(&self, size: TerminalSize) -> Result<()> {
        self.client.ask(resize_words(self.id()?, terminal::usable(size)), b"").await.map(drop)
    }

    async fn frame(&self) -> Result<String> {
        let mut frame = self.last_frame.lock().await;
        if let Ok(pane) = self.id() {
            match self.client.ask(["capture-pane", "-p", "-t", pane], b"").await {
                Ok(rows) => *frame = plain_lines(rows.lines()),
                Err(error) => tracing::debug!(%error, "the pane is gone, so its last frame stands"),
            }
        }
        Ok(frame.clone())
    }

    fn output(&self) -> Option<BoxStream<'static, Vec<u8>>> {
        None
    }

    fn attach(&self) -> Option<Command> {
        self.id().ok()?;
        let attach = Command::shell(ATTACH).arg(self.client.program());
        Some(attach.arg(&self.place.socket).arg(self.client.target()))
    }
}
