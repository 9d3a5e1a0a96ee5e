//! Running commands in a session's sandbox, and reaching the servers there.

use std::fmt;
use std::net::SocketAddr;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::Session;
use crate::backend::{Command, Output, Process, Stdio, TerminalSize};
use crate::model::{Error, ErrorKind, Host, Result};
use crate::process::OUTPUT_LIMIT;
use crate::run::{self, Enclosure};

impl Session {
    /// Prepares a command to run in the session's sandbox, in its tree. It gets a jail of its own,
    /// in this process, and can run beside the agent.
    pub fn exec(&self, command: Command) -> Exec {
        Exec { session: self.clone(), command, stdio: Stdio::Pipes, hosts: Vec::new() }
    }

    /// Makes `port` of the session's live sandbox reachable on a free port of the host's loopback,
    /// until that sandbox closes.
    pub async fn publish(&self, port: u16) -> Result<SocketAddr> {
        let id = &self.id;
        run::publish(&self.engine.paths(id).jails(), port).await?.ok_or_else(|| {
            Error::new(ErrorKind::WrongState, format!("nothing is running in session {id}"))
                .with_hint(format!(
                    "start the server with `sybra exec {id} -- COMMAND`, then try again"
                ))
        })
    }
}

/// A command that is about to run in a session's sandbox.
///
/// It can reach the hosts that were granted to the session. Any other is denied without asking.
#[derive(Debug)]
#[must_use]
pub struct Exec {
    session: Session,
    command: Command,
    stdio: Stdio,
    hosts: Vec<Host>,
}

impl Exec {
    /// Runs it on a fresh terminal. The default is pipes.
    pub fn terminal(self, size: TerminalSize) -> Self {
        Self { stdio: Stdio::Terminal(size), ..self }
    }

    /// Lets it reach one more host.
    pub fn allow_host(mut self, host: Host) -> Self {
        self.hosts.push(host);
        self
    }

    /// Starts it.
    pub async fn start(self) -> Result<(Process, Execution)> {
        let Self { session, command, stdio, hosts } = self;
        let record = session.engine.store.session(&session.id).await?;
        let (enclosure, process) = session.engine.exec(&record, command, stdio, hosts).await?;
        let workspace = session.engine.workspace_if_any(&record)?;
        let exit = process.wait().boxed().shared();
        Ok((process, Execution { enclosure, workspace, exit }))
    }

    /// Runs it to its end with no input, and collects up to 256 MiB of output. Dropping the future
    /// kills it.
    pub async fn output(self) -> Result<Output> {
        let (process, execution) = self.start().await?;
        Ok(tokio::try_join!(process.output(&[], OUTPUT_LIMIT), execution.finish())?.0)
    }
}

/// The jail of a started [`Exec`]. Dropping it kills the command and all that it started.
#[must_use = "dropping it kills the command"]
pub struct Execution {
    enclosure: Enclosure,
    workspace: Option<crate::workspace::Workspace>,
    exit: Shared<BoxFuture<'static, i32>>,
}

impl Execution {
    /// Waits for the command, ends whatever it left running and returns its exit code. Read its
    /// output meanwhile, or it may never end. Dropping the future kills the command.
    pub async fn finish(self) -> Result<i32> {
        let code = self.exit.await;
        self.enclosure.close().await?;
        if let Some(workspace) = self.workspace
            && let Err(error) = workspace.leave().await
        {
            tracing::warn!(%error, "the session's branch could not follow the command");
        }
        Ok(code)
    }
}

impl fmt::Debug for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution").finish_non_exhaustive()
    }
}
