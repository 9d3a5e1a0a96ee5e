//! Publishes a jail's ports on the host's loopback, for as long as the jail is open.
//!
//! Whichever process holds a jail serves this, so a server started by `exec` is reachable too.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::backend::Jail;
use crate::model::{Context, ErrorKind, Result};
use crate::process::socket::{self, Call, Server};

#[derive(Serialize, Deserialize)]
struct Publish {
    port: u16,
    /// Whether to go ahead without checking that something listens on the port.
    in_advance: bool,
}

/// Publishes `port` of one of the open jails under `jails`, preferring one where it is in use.
/// `None` means that no jail is open.
pub(crate) async fn publish(jails: &Path, port: u16) -> Result<Option<SocketAddr>> {
    let entries = std::fs::read_dir(jails).into_iter().flatten().flatten();
    let dirs: Vec<_> = entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    // Finding the port in use takes a connection, which a debugger or a bare server may not survive.
    let rounds: &[bool] = if dirs.len() > 1 { &[false, true] } else { &[true] };
    for &in_advance in rounds {
        for dir in &dirs {
            let reply = socket::call(dir, &Publish { port, in_advance }).await;
            if let Some(address) = reply.transpose()?.flatten() {
                return Ok(Some(address));
            }
        }
    }
    Ok(None)
}

/// Answers [`publish`] for one jail. Dropping the handle closes every port and connection.
pub(super) fn serve(dir: &Path, jail: Arc<dyn Jail>) -> Result<AbortOnDropHandle<()>> {
    let mut server = Server::<Publish, Option<SocketAddr>>::bind(dir, TaskTracker::new())?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let (mut published, mut relays) = (HashMap::new(), JoinSet::new());
        while let Some(Call { request: Publish { port, in_advance }, reply }) =
            server.calls.recv().await
        {
            let answer = async {
                if !published.contains_key(&port)
                    && (in_advance || jail.connect(port).await.is_ok())
                {
                    let (listener, address) =
                        listen().await.or_fail(ErrorKind::Io, "listen on the host")?;
                    relays.spawn(relay(listener, jail.clone(), port));
                    published.insert(port, address);
                }
                Ok(published.get(&port).copied())
            };
            reply.send(answer.await).ok();
        }
    })))
}

/// Listens on any free port. The same number is not tried, since whatever on the host expects the
/// user's own server there would reach the agent's instead.
async fn listen() -> std::io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

async fn relay(listener: TcpListener, jail: Arc<dyn Jail>, port: u16) {
    let mut connections = JoinSet::new();
    while let Ok((mut outside, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let jail = jail.clone();
        connections.spawn(async move {
            outside.set_nodelay(true).ok();
            tokio::io::copy_bidirectional(&mut outside, &mut jail.connect(port).await.ok()?)
                .await
                .ok()
        });
    }
}
