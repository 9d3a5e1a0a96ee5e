//! Codex in its own interface.
//!
//! The interface and the server both run in the jail, and all that they say to each other passes
//! through here. So the headless dialogue shares the interface's connection, no approval is shown
//! before the policy has seen it, and nothing chosen in the interface turns approvals off.

mod plan;
mod relay;
mod rules;
mod sockets;

use futures::{StreamExt, stream};
use sybra_core::Result;
use sybra_core::backend::{Command, RunContext, RunSpec};
use tokio::sync::mpsc;

use self::relay::{Heard, Relay};
use self::sockets::Sockets;
use super::dialogue::AppServer;
use super::{NAME, launch};
use crate::stream::host;

const TOKEN_VARIABLE: &str = "SYBRA_INTERFACE_TOKEN";

/// Takes the state folder, a conversation, the server's address and the digest of its token, and then
/// the interface's command. The interface exits when told to resume a conversation that it lacks, and
/// only the jail may look for it. A server that ends takes the interface with it.
///
/// The interface gets a proxy that leads nowhere, or its fetching of tips would be a request.
const SCRIPT: &str = r#"
state=$1 id=$2 address=$3 digest=$4
shift 4
(
    unset SYBRA_INTERFACE_TOKEN
    "$1" app-server --listen "$address" --ws-auth capability-token --ws-token-sha256 "$digest" \
        </dev/null >"$state/log/server.log" 2>&1
    tail -n 5 "$state/log/server.log"
    kill $$
) &
export HTTPS_PROXY=http://127.0.0.1:0 https_proxy=http://127.0.0.1:0
[ -n "$id" ] && for saved in "$state"/sessions/*/*/*/*"$id".jsonl; do
    [ -s "$saved" ] && exec "$@" resume -- "$id"
done
exec "$@"
"#;

pub(super) async fn run(cx: &dyn RunContext) -> Result<()> {
    let (spec, sockets) = (cx.spec(), Sockets::reserve().await?);
    let mut launch = launch::prepare(cx, command(spec, &sockets)).await?;
    launch.host_ports.push(sockets.interface.port);
    let process = cx.spawn(launch).await?;

    let ((to_server, for_server), (to_interface, for_interface)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let relay = Relay::new(AppServer::new(spec.into()), spec.resume.clone(), to_interface);
    let connected = async {
        let (server, interface) = tokio::join!(sockets.dial(cx), sockets.accept());
        let server = sockets::exchange(server, for_server).map(|said| said.map(Heard::Server));
        let interface = sockets::exchange(interface, for_interface);
        stream::select(server, interface.map(|said| said.map(Heard::Interface)))
    };
    let heard = stream::once(connected).flatten().scan((), |(), heard| std::future::ready(heard));
    host(NAME, cx, process, to_server, heard, relay).await
}

fn command(spec: &RunSpec, sockets: &Sockets) -> Command {
    let script = Command::shell(SCRIPT)
        .arg(spec.home.join(launch::STATE))
        .arg(spec.resume.as_deref().unwrap_or_default())
        .args([sockets.server.url(), sockets.server.digest()]);
    Command::new(&spec.install.program)
        .args(["--remote", &sockets.interface.url(), "--remote-auth-token-env", TOKEN_VARIABLE])
        .args(spec.model.iter().map(|model| format!("--model={model}")))
        .env(TOKEN_VARIABLE, &sockets.interface.token)
        .wrapped_in(script)
}
