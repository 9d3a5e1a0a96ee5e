//! One bubblewrap jail: each command is a `bwrap` process, which a task of the owner watches over.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use serde::Deserialize;
use sybra_core::backend::{Command, Confined, Connection, Jail, JailSpec, Signal, Stdio};
use sybra_core::{Error, ErrorKind, HostEnv, Result};
use tokio::net::TcpListener;
use tokio::net::unix::pipe::Sender;

use super::cgroup::{self, Cgroup};
use super::init::Init;
use super::layout::Layout;
use super::network::Network;
use super::prologue::Prologue;
use super::remedy::{self, Machine};
use crate::doors::{self, LOOPBACKS};
use crate::failure::{Attempt, off_runtime};
use crate::host::Survey;
use crate::mounts;
use crate::tether::{self, Tether};
use crate::warden::{Listeners, Warden, Watch};

pub(super) struct BubblewrapJail {
    plan: Arc<Plan>,
    survey: Arc<Survey>,
    machine: Machine,
    warden: Warden<Running>,
}

/// What each command of the jail is set up from.
struct Plan {
    spec: JailSpec,
    prologue: Prologue,
    cgroup: Option<Cgroup>,
}

struct Running {
    init: Init,
    network: Network,
}

impl BubblewrapJail {
    /// Prepares what all commands share. It blocks.
    pub(super) fn open(
        bwrap: &Path,
        env: &HostEnv,
        survey: Arc<Survey>,
        spec: JailSpec,
    ) -> Result<Self> {
        mounts::refuse_relative_paths(&spec)?;
        let prologue = Prologue::new(bwrap, env, Layout::new(survey.view.clone(), &spec)?, &spec)?;
        let cgroup = Cgroup::create(spec.limits, &spec.control_dir)?;
        let plan = Arc::new(Plan { spec, prologue, cgroup });
        Ok(Self { plan, survey, machine: Machine::detect(), warden: Warden::new() })
    }
}

#[async_trait]
impl Jail for BubblewrapJail {
    fn env(&self) -> BTreeMap<OsString, OsString> {
        self.survey.env.clone()
    }

    async fn confine(&self, command: Command, stdio: Stdio) -> Result<Confined> {
        let plan = self.plan.clone();
        let (command, tether) = off_runtime(move || {
            let tether = Tether::new(&plan.spec.control_dir)?;
            Ok((plan.prologue.wrap(command, stdio, tether.dir())?, tether))
        })
        .await?;
        let release = release(tether.block()?).map(|done| done.or_cannot("release the command"));
        let watch = |watch| self.plan.clone().watch_over(tether, watch, self.warden.listeners());
        self.warden.confine(command, watch, release)
    }

    fn remedy(&self, cause: &str) -> Option<String> {
        remedy::of(cause, self.machine).map(str::to_owned)
    }

    async fn accept(&self) -> Result<(u16, Box<dyn Connection>)> {
        self.warden.accept().await
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        let oldest = self.warden.running().into_iter().find(|command| !command.init.has_ended());
        let oldest = oldest.ok_or_else(|| {
            Error::new(
                ErrorKind::WrongState,
                format!("nothing runs in the jail to serve port {port}"),
            )
        })?;
        doors::dial(port, |address| {
            let command = oldest.clone();
            async move {
                let socket = tokio::task::spawn_blocking(move || command.network.socket(address));
                socket.await??.connect(address).await
            }
        })
        .await
    }

    async fn signal(&self, signal: Signal) -> Result<()> {
        for command in self.warden.running() {
            command.init.signal(signal).await?;
        }
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        self.warden.close().await;
        if self.plan.cgroup.is_none() {
            return Ok(());
        }
        let plan = self.plan.clone();
        off_runtime(move || cgroup::remove(&plan.spec.control_dir)).await
    }
}

impl Plan {
    /// Sets a command up, and stays until it has ended or has to be killed.
    async fn watch_over(
        self: Arc<Self>,
        mut tether: Tether,
        mut watch: Watch<Running>,
        listeners: Listeners,
    ) {
        let Some(status) = watch.stop.run_until_cancelled(tether.next_line()).await else { return };
        let dir = tether.dir().to_owned();
        let setup = off_runtime(move || self.set_up(&status?, &dir)).await;
        if setup.is_err() {
            // If `bwrap` is failing too, its own message is the better one: let it come first.
            watch.stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
        }
        let setup = setup.map(|(command, sockets)| {
            sockets.into_iter().for_each(|(port, socket)| listeners.serve(port, socket));
            command
        });
        let Some(command) = watch.report(setup) else { return };
        if watch.stop.run_until_cancelled(command.init.ended()).await.is_none() {
            command.init.kill().await;
        }
        tether.dismiss().await;
    }

    /// Does the owner's part of the setup while `bwrap` does its own. It blocks.
    fn set_up(&self, status: &str, dir: &Path) -> Result<(Running, Vec<(u16, TcpListener)>)> {
        #[derive(Deserialize)]
        struct Status {
            #[serde(rename = "child-pid")]
            pid: i32,
        }

        let Status { pid } = serde_json::from_str(status).or_cannot("read bubblewrap's status")?;
        let init = Init::adopt(pid).or_cannot("watch the sandbox, which needs Linux 5.3")?;
        let network = Network::of(pid).or_cannot("find the sandbox's network")?;
        tether::write_note(dir, &init.id)?;
        self.cgroup.iter().try_for_each(|cgroup| cgroup.admit(pid))?;

        let mut ports = self.spec.host_ports.clone();
        ports.extend(self.spec.gateway_port);
        ports.sort_unstable();
        ports.dedup();
        let mut listeners = Vec::new();
        for port in ports {
            let [v4, v6] = LOOPBACKS.map(|address| SocketAddr::new(address, port));
            let listener = network.listen(v4).or_cannot(format_args!("listen on {v4} inside"))?;
            listeners.push((port, listener));
            if self.spec.host_ports.contains(&port) {
                // Some clients take `localhost` to be `::1`. A host can be without IPv6.
                listeners.extend(network.listen(v6).map(|listener| (port, listener)));
            }
        }
        Ok((Running { init, network }, listeners))
    }
}

/// Lets the command run, and returns once `bwrap` has taken the word, which it does only after a
/// setup that succeeded.
async fn release(mut block: File) -> io::Result<()> {
    // A pipe of one page is full with a single byte, and becomes writable when that has been read.
    rustix::pipe::fcntl_setpipe_size(&block, 1)?;
    block.write_all(b"\n")?;
    let block = Sender::from_file(block)?;
    std::future::poll_fn(|context| {
        // The pipe is asked first, as the runtime can hear of a short command's exit before this.
        while rustix::io::ioctl_fionread(&block)? > 0 {
            std::task::ready!(block.poll_write_ready(context))?;
            block.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into())).ok();
        }
        Poll::Ready(Ok(()))
    })
    .await
}
