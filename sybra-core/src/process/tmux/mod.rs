//! The runner of processes in a session of the user's own tmux server.

mod client;
mod pane;
mod wrapper;

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use self::client::Client;
use self::pane::Pane;
use self::wrapper::Wrapper;
use super::terminal;
use crate::backend::{Launch, Process, Runner, RunnerCapabilities};
use crate::model::{Context, Error, ErrorKind, HostEnv, Result};
use crate::store::blocking;

/// The [`Runner`] named `tmux`: it hosts a process in a detached session on the user's default tmux
/// server, so that `tmux attach -t LABEL` joins it from any terminal. It needs tmux 3.2 or later.
///
/// The session ends with the process, and both end if this process dies. Settings that would end it
/// early or keep it late are overridden for that session alone, apart from `exit-unattached`, which
/// belongs to the server and is left off.
#[derive(Clone, Debug)]
pub struct Tmux {
    env: HostEnv,
}

impl Tmux {
    /// A runner that finds tmux and its server as a shell with `env` would.
    pub fn new(env: &HostEnv) -> Self {
        Self { env: env.clone() }
    }
}

#[async_trait]
impl Runner for Tmux {
    fn name(&self) -> &str {
        "tmux"
    }

    fn capabilities(&self) -> RunnerCapabilities {
        RunnerCapabilities { pipes: false, terminal: true }
    }

    async fn start(&self, launch: Launch) -> Result<Process> {
        let size = terminal::size_of(&launch, self)?;
        let client = Client::new(&self.env, &launch.label)?;
        let scratch = launch.scratch.ok_or_else(|| {
            Error::invalid("the tmux runner needs a scratch folder")
                .with_hint("set `Launch::scratch`")
        })?;
        let kill_session = client.kill_session();
        let mut wrapper =
            blocking(move || Wrapper::write(&scratch, &launch.command, &kill_session)).await?;
        client.new_session(&wrapper.script(), size).await?;
        let pane = match wrapper.ready().await {
            Ok(place) => Arc::new(Pane::new(client, place)),
            Err(error) => return client.reap().await.and(Err(error)),
        };
        wrapper.release(size).or_fail(ErrorKind::Io, "start the process in tmux")?;

        let abort = CancellationToken::new();
        let exit = tokio::spawn(supervise(wrapper, pane.clone(), abort.clone()));
        let exit = async move { exit.await.ok().flatten().unwrap_or(128 + libc::SIGKILL) };
        let mut process = Process::new(exit, move || abort.cancel());
        process.terminal = Some(pane);
        Ok(process)
    }

    async fn reap(&self, label: &str) -> Result<()> {
        match Client::new(&self.env, label) {
            Ok(client) => client.reap().await,
            // Nothing can have been started without tmux, or under such a label.
            Err(_) => Ok(()),
        }
    }
}

/// The exit code, once the last frame is kept and the session is gone. There is none if the process
/// was aborted or its pane was killed.
async fn supervise(mut wrapper: Wrapper, pane: Arc<Pane>, abort: CancellationToken) -> Option<i32> {
    let code = abort.run_until_cancelled(wrapper.exit_code()).await;
    if code != Some(None) {
        pane.keep_last_frame().await;
    }
    pane.end();
    wrapper.kill().await;
    if let Err(error) = pane.client().reap().await {
        tracing::warn!(%error, "a tmux session may be left");
    }
    code.flatten()
}
