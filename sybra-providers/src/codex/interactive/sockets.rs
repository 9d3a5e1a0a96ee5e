//! The two WebSockets: one to the server in the jail, and one from the interface there.
//!
//! Each has a token. The server's never enters the jail, and the interface's works once, before the
//! model has run anything. So a command that the model runs can use neither.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{SinkExt, Stream, StreamExt, stream};
use http::header::AUTHORIZATION;
use serde_json::Value;
use sha2::{Digest, Sha256};
use sybra_core::backend::{Connection, RunContext};
use sybra_core::{Error, ErrorKind, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Bytes, ClientRequestBuilder, Message};
use tokio_tungstenite::{WebSocketStream, accept_hdr_async_with_config, client_async_with_config};

/// The largest message. The server repeats a user's message, which can have 64 MiB.
const MESSAGE_LIMIT: usize = 256 << 20;

/// The most callers that can be waited on for their token at once.
const STRANGER_LIMIT: usize = 64;

/// The pause between attempts to reach a server that is still starting.
const RETRY: Duration = Duration::from_millis(25);

pub(super) struct Sockets {
    pub server: Endpoint,
    pub interface: Endpoint,
    /// Kept for the whole run, so that nothing else takes a port that the jail can reach.
    listener: TcpListener,
}

pub(super) struct Endpoint {
    pub port: u16,
    pub token: String,
}

impl Sockets {
    /// The server's port is one that is free on the host too, whose loopback the jail may share.
    pub async fn reserve() -> Result<Self> {
        let ((interface, listener), (server, _)) = (Endpoint::new().await?, Endpoint::new().await?);
        Ok(Self { server, interface, listener })
    }

    /// Connects to the server, however long it takes to listen.
    pub async fn dial(&self, cx: &dyn RunContext) -> WebSocketStream<Box<dyn Connection>> {
        let attempt = async || {
            let request = ClientRequestBuilder::new(self.server.url().parse().ok()?)
                .with_header(AUTHORIZATION.as_str(), self.server.bearer());
            let connection = cx.connect(self.server.port).await.ok()?;
            client_async_with_config(request, connection, config()).await.ok()
        };
        loop {
            match attempt().await {
                Some((socket, _)) => return socket,
                None => tokio::time::sleep(RETRY).await,
            }
        }
    }

    /// The first caller that has the interface's token.
    pub async fn accept(&self) -> WebSocketStream<TcpStream> {
        let wanted = Sha256::digest(self.interface.bearer());
        let check = |request: &Request, response: Response| {
            if request.headers().get(AUTHORIZATION).map(Sha256::digest) == Some(wanted) {
                return Ok(response);
            }
            let mut refusal = ErrorResponse::new(None);
            *refusal.status_mut() = http::StatusCode::UNAUTHORIZED;
            Err(refusal)
        };
        let mut handshakes = FuturesUnordered::new();
        loop {
            tokio::select! {
                caller = self.listener.accept(), if handshakes.len() < STRANGER_LIMIT => {
                    let Ok((caller, _)) = caller else { continue };
                    caller.set_nodelay(true).ok();
                    handshakes.push(accept_hdr_async_with_config(caller, check, config()));
                }
                Some(handshake) = handshakes.next() => if let Ok(socket) = handshake {
                    return socket;
                }
            }
        }
    }
}

impl Endpoint {
    async fn new() -> Result<(Self, TcpListener)> {
        let failed =
            |cause| Error::new(ErrorKind::Io, format!("cannot listen on loopback: {cause}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        Ok((Self { port, token: uuid::Uuid::new_v4().simple().to_string() }, listener))
    }

    pub fn url(&self) -> String {
        format!("ws://127.0.0.1:{}", self.port)
    }

    pub fn digest(&self) -> String {
        Sha256::digest(&self.token).iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }
}

/// Yields what arrives on `socket`, and `None` when it closes. Polling it also sends `outgoing`.
pub(super) fn exchange(
    socket: WebSocketStream<impl Connection>,
    mut outgoing: mpsc::UnboundedReceiver<Value>,
) -> impl Stream<Item = Option<Bytes>> {
    let (mut sink, incoming) = socket.split();
    let sending = async move {
        while let Some(message) = outgoing.recv().await
            && sink.send(Message::text(message.to_string())).await.is_ok()
        {}
        None
    };
    let arriving = incoming.filter_map(|message| async {
        match message {
            Ok(Message::Text(text)) => Some(Some(text.into())),
            Ok(_) => None,
            Err(_) => Some(None),
        }
    });
    stream::select(arriving.chain(stream::iter([None])), stream::once(sending))
}

fn config() -> Option<WebSocketConfig> {
    let limit = Some(MESSAGE_LIMIT);
    Some(WebSocketConfig::default().max_message_size(limit).max_frame_size(limit))
}
