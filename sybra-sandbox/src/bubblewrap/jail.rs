//! One bubblewrap jail: each command is a `bwrap` process, which a task of the owner watches over.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use sybra_core::backend::{Command, Confined, Connection, Jail, JailSpec, Signal, Stdio};
use sybra_core::{Error, ErrorKind, HostEnv, Result};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::cgroup::{self, Cgroup};
use super::init::Init;
use super::layout::Layout;
use super::network::Network;
use super::prologue::Prologue;
use super::remedy::{self, Machine};
use crate::doors::{self, Doors, LOOPBACKS};
use crate::failure::{Attempt, closed, off_runtime};
use crate::host::Survey;
use crate::tether::{self, Tether};
use crate::{mounts, processes};

pub(super) struct BubblewrapJail {
    shared: Arc<Shared>,
    _closes_on_drop: DropGuard,
}

/// What a jail shares with the tasks that watch over its commands.
struct Shared {
    spec: JailSpec,
    prologue: Prologue,
    survey: Arc<Survey>,
    machine: Machine,
    cgroup: Option<Cgroup>,
    doors: Doors,
    /// The commands that have been set up and have not ended, oldest first.
    running: Mutex<Vec<Arc<Running>>>,
    tasks: TaskTracker,
    closed: CancellationToken,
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
        let closed = CancellationToken::new();
        let shared = Shared {
            prologue,
            survey,
            machine: Machine::detect(),
            cgroup: Cgroup::create(spec.limits, &spec.control_dir)?,
            doors: Doors::new(closed.clone()),
            running: Mutex::default(),
            tasks: TaskTracker::new(),
            closed: closed.clone(),
            spec,
        };
        Ok(Self { shared: Arc::new(shared), _closes_on_drop: closed.drop_guard() })
    }
}

#[async_trait]
impl Jail for BubblewrapJail {
    fn env(&self) -> BTreeMap<OsString, OsString> {
        self.shared.survey.env.clone()
    }

    async fn confine(&self, command: Command, stdio: Stdio) -> Result<Confined> {
        let jail = self.shared.clone();
        if jail.closed.is_cancelled() {
            return Err(closed());
        }
        let (tether, command) = off_runtime(move || {
            let tether = Tether::new(&jail.spec.control_dir)?;
            let command = jail.prologue.wrap(command, stdio, tether.dir())?;
            Ok((tether, command))
        })
        .await?;

        let (block, stop) = (tether.block()?, self.shared.closed.child_token());
        let (ready, is_ready) = oneshot::channel();
        self.shared.tasks.spawn(self.shared.clone().watch_over(tether, ready, stop.clone()));
        let unless_released = stop.drop_guard();
        Ok(Confined::new(command).released_by(async move {
            is_ready.await.map_err(|_| closed())??;
            release(block).await.or_cannot("release the command")?;
            unless_released.disarm();
            Ok(())
        }))
    }

    fn remedy(&self, cause: &str) -> Option<String> {
        remedy::of(cause, self.shared.machine).map(str::to_owned)
    }

    async fn accept(&self) -> Result<(u16, Box<dyn Connection>)> {
        self.shared.doors.accept().await
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        let oldest =
            self.shared.running().iter().find(|command| !command.init.has_ended()).cloned();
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
        let running = self.shared.running().clone();
        for command in running {
            command.init.signal(processes::number(signal)).await?;
        }
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        let jail = self.shared.clone();
        jail.closed.cancel();
        jail.tasks.close();
        jail.tasks.wait().await;
        if jail.cgroup.is_none() {
            return Ok(());
        }
        off_runtime(move || cgroup::remove(&jail.spec.control_dir)).await
    }
}

impl Shared {
    fn running(&self) -> MutexGuard<'_, Vec<Arc<Running>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets a command up, says so on `ready`, and stays until it has ended or `stop` has ended it.
    async fn watch_over(
        self: Arc<Self>,
        mut tether: Tether,
        ready: oneshot::Sender<Result<()>>,
        stop: CancellationToken,
    ) {
        let Some(status) = stop.run_until_cancelled(tether.next_line()).await else { return };
        let (jail, dir) = (self.clone(), tether.dir().to_owned());
        let (command, listeners) = match off_runtime(move || jail.set_up(&status?, &dir)).await {
            Ok((command, listeners)) => (Arc::new(command), listeners),
            Err(error) => {
                // If `bwrap` is failing too, its own message is the better one: let it come first.
                stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
                ready.send(Err(error)).ok();
                return;
            }
        };

        let ended = CancellationToken::new();
        for (port, listener) in listeners {
            let (jail, ended) = (self.clone(), ended.clone());
            self.tasks.spawn(async move { jail.doors.serve(port, listener, ended).await });
        }
        self.running().push(command.clone());
        ready.send(Ok(())).ok();

        if stop.run_until_cancelled(command.init.ended()).await.is_none() {
            command.init.kill().await;
        }
        ended.cancel();
        self.running().retain(|other| !Arc::ptr_eq(other, &command));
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
    let block = AsyncFd::with_interest(block, Interest::WRITABLE)?;
    std::future::poll_fn(|context| {
        // The pipe is asked first, as the runtime can hear of a short command's exit before this.
        while rustix::io::ioctl_fionread(&block)? > 0 {
            std::task::ready!(block.poll_write_ready(context))?.clear_ready();
        }
        Poll::Ready(Ok(()))
    })
    .await
}
