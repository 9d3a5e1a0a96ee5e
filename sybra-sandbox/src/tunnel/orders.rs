//! Hands commands to the relay, and brings their exit codes back.
//!
//! The engine's command line holds only a ticket. The relay trades it through the tunnel for the
//! program, its folder and its variables. The exit code comes back the same way and waits in a
//! file, because an engine mixes its own failures and remarks with those of the command.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sybra_core::backend::{Command, Confined, Stdio};
use sybra_core::{Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::oneshot;

use super::{RELAY, new_id, wire};
use crate::environment;
use crate::failure::closed;

/// Its arguments are the file for the exit code and the engine's command. With no code there, the
/// command went down with its jail.
const EXIT_AS_TOLD: &str = r#"file=$1; shift
"$@" || exit
[ -s "$file" ] && read -r code <"$file"
exit "${code:-137}""#;

pub(super) struct Orders {
    control_dir: PathBuf,
    filter: Vec<u8>,
    waiting: Mutex<HashMap<String, Order>>,
}

struct Order {
    bytes: Vec<u8>,
    fetched: oneshot::Sender<()>,
}

impl Orders {
    pub fn new(control_dir: PathBuf, filter: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { control_dir, filter, waiting: Mutex::default() })
    }

    /// `command` as the last arguments of `exec`, for a relay that fetches commands at `port`.
    pub fn place(
        &self,
        command: Command,
        stdio: Stdio,
        exec: Command,
        port: u16,
    ) -> Result<Confined> {
        let (ticket, (fetched, release)) = (new_id(), oneshot::channel());
        let order = Order { bytes: self.encode(&command, stdio)?, fetched };
        let exec = exec.args([RELAY, "run", &port.to_string(), &ticket]);
        let command = exec.wrapped_in(Command::shell(EXIT_AS_TOLD).arg(self.exit_file(&ticket)));
        self.waiting().insert(ticket, order);
        Ok(Confined::new(command).released_by(async { release.await.map_err(|_| closed()) }))
    }

    /// Serves one connection of the relay's.
    pub async fn fill(self: Arc<Self>, mut relay: DuplexStream) -> Option<()> {
        let mut ticket = [0; uuid::fmt::Simple::LENGTH];
        relay.read_exact(&mut ticket).await.ok()?;
        let (ticket, order) = self.waiting().remove_entry(str::from_utf8(&ticket).ok()?)?;
        order.fetched.send(()).ok()?;
        relay.write_all(&wire::sized(&order.bytes)).await.ok()?;
        let code = relay.read_u8().await.ok()?;
        tokio::fs::write(self.exit_file(&ticket), format!("{code}\n")).await.ok()
    }

    fn encode(&self, command: &Command, stdio: Stdio) -> Result<Vec<u8>> {
        command.env.iter().try_for_each(|(name, value)| environment::check(name, value))?;
        if command.argv().any(|word| word.as_bytes().contains(&0)) {
            return Err(Error::invalid("an argument holds a null byte"));
        }
        let stdio = match stdio {
            Stdio::Terminal(size) => {
                wire::join(["terminal", &size.rows.to_string(), &size.columns.to_string()])
            }
            Stdio::Private => wire::join(["private"]),
            _ => wire::join(["pipes"]),
        };
        let dir = command.dir.as_ref().map_or(&b"/"[..], |dir| dir.as_os_str().as_bytes());
        let env = join(command.env.iter().flat_map(|(name, value)| [name, value]));
        Ok(wire::join([&stdio, &self.filter, dir, &join(command.argv()), &env]))
    }

    fn exit_file(&self, ticket: &str) -> PathBuf {
        self.control_dir.join(format!("exit-{ticket}"))
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<String, Order>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn join<'a>(words: impl Iterator<Item = &'a OsString>) -> Vec<u8> {
    wire::join(words.map(|word| word.as_bytes()))
}
