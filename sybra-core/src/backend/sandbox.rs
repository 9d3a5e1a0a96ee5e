//! What a process may touch.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Command, Connection, Launch, Process, Runner, Stdio};
use crate::model::{Error, ErrorKind, ResourceLimits, Result};

/// Opens jails.
///
/// An implementation fails closed: if it cannot confine a command as its capabilities say, the
/// command does not run.
#[async_trait]
pub trait Sandbox: Send + Sync + 'static {
    /// The name that it is registered and recorded under.
    fn name(&self) -> &str;

    /// What it enforces.
    fn capabilities(&self) -> SandboxCapabilities;

    /// The sandbox that looks after a session's files on this machine. One that
    /// [copies files](SandboxCapabilities::copies_files) must have one, and [`reap`](Self::reap) its
    /// jails too.
    fn companion(&self) -> Option<Arc<dyn Sandbox>> {
        None
    }

    /// Runs a real command in a real jail. The error names the cause and the remedy.
    async fn probe(&self) -> Result<()>;

    /// Opens a jail, or refuses a spec that it cannot honour, naming the rule.
    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>>;

    /// Ends whatever is left of a jail whose owner died. It is given the spec's
    /// [`control_dir`](JailSpec::control_dir), where the jail can have left notes, and succeeds if
    /// nothing is left.
    async fn reap(&self, control_dir: &std::path::Path) -> Result<()>;
}

#[async_trait]
impl<T: Sandbox + ?Sized> Sandbox for Arc<T> {
    fn name(&self) -> &str {
        T::name(self)
    }

    fn capabilities(&self) -> SandboxCapabilities {
        T::capabilities(self)
    }

    fn companion(&self) -> Option<Arc<dyn Sandbox>> {
        T::companion(self)
    }

    async fn probe(&self) -> Result<()> {
        T::probe(self).await
    }

    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>> {
        T::open(self, spec).await
    }

    async fn reap(&self, control_dir: &std::path::Path) -> Result<()> {
        T::reap(self, control_dir).await
    }
}

/// What a [`Sandbox`] enforces. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SandboxCapabilities {
    /// Only the spec's writable mounts can be written.
    pub confines_writes: bool,
    /// Only system folders, toolchains and the spec's mounts can be read.
    pub confines_reads: bool,
    /// Nothing can be reached but the gateway and the spec's host ports.
    pub confines_network: bool,
    /// It asks its platform to confine the network, which it may be unable to confirm.
    pub asks_to_confine_network: bool,
    /// The host's processes cannot be seen, signalled or traced.
    pub hides_processes: bool,
    /// Closing the jail ends every process in it, daemons included.
    pub kills_all: bool,
    /// The jail has a loopback of its own, so its ports collide with no one's.
    pub private_loopback: bool,
    /// A mount can appear at another path than the host's.
    pub remaps_paths: bool,
    /// [`ResourceLimits`] are enforced.
    pub limits_resources: bool,
    /// Programs come from an image, the agent among them, and not from the host.
    pub brings_programs: bool,
    /// A jail gets copies of its mounts when it [loads](Jail::load), and the host sees nothing that
    /// it writes. Sybra brings the work back through the jail's commands.
    pub copies_files: bool,
}

/// What one jail holds, besides the system folders and toolchains that its sandbox supplies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JailSpec {
    /// An empty folder for the jail's own files, which nothing inside may see.
    pub control_dir: PathBuf,
    /// What is visible. A later mount takes precedence over an earlier one that contains it.
    pub mounts: Vec<Mount>,
    /// The port on `127.0.0.1`, inside, whose connections [`Jail::accept`] yields.
    pub gateway_port: Option<u16>,
    /// Ports of the host's loopback that are to be reachable inside under the same number. A jail
    /// with a private loopback yields their connections from [`Jail::accept`] too.
    pub host_ports: Vec<u16>,
    /// Limits on the whole jail.
    pub limits: ResourceLimits,
}

impl JailSpec {
    /// A jail with no mounts and no network.
    pub fn new(control_dir: impl Into<PathBuf>) -> Self {
        Self {
            control_dir: control_dir.into(),
            mounts: Vec::new(),
            gateway_port: None,
            host_ports: Vec::new(),
            limits: ResourceLimits::default(),
        }
    }
}

/// A file or folder of the host that is visible in a jail.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mount {
    /// Where it is on the host. For a sandbox that does not remap paths, a read-only one need not
    /// exist: it then cannot be created.
    pub host: PathBuf,
    /// Where it is inside.
    pub inner: PathBuf,
    /// What may be done with it.
    pub access: Access,
}

impl Mount {
    /// `path`, read-only, at the same place inside.
    pub fn read(path: impl Into<PathBuf>) -> Self {
        let host = path.into();
        Self { inner: host.clone(), host, access: Access::Read }
    }

    /// `path`, writable, at the same place inside.
    pub fn write(path: impl Into<PathBuf>) -> Self {
        Self { access: Access::Write, ..Self::read(path) }
    }

    /// The same at another path inside, which needs [`SandboxCapabilities::remaps_paths`].
    #[must_use]
    pub fn at(self, inner: impl Into<PathBuf>) -> Self {
        Self { inner: inner.into(), ..self }
    }
}

/// What may be done with a [`Mount`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Read and run.
    Read,
    /// Read, run and change.
    Write,
}

/// One confined place to run commands in.
///
/// Its commands share its mounts. They need not share a loopback: start programs that must reach
/// each other from one command. Dropping a jail, or the death of the process that holds it, must
/// end its processes as [`close`](Self::close) does, or leave them for [`Sandbox::reap`].
#[async_trait]
pub trait Jail: Send + Sync + 'static {
    /// The variables that find the toolchains inside, `PATH` among them.
    fn env(&self) -> BTreeMap<OsString, OsString>;

    /// Finishes opening, where that is put off until the first command. Calling it again is harmless.
    async fn load(&self) -> Result<()> {
        Ok(())
    }

    /// Turns a command, whose paths are as seen inside, into one that any [`Runner`] can start on
    /// the host. Inside, it must get exactly its own environment.
    async fn confine(&self, command: Command, stdio: Stdio) -> Result<Confined>;

    /// The next step for a user whose command did not start, given the last line that it wrote.
    fn remedy(&self, cause: &str) -> Option<String> {
        let _ = cause;
        None
    }

    /// The next connection made inside to the gateway's port or a host port, with that port.
    /// Cancelling loses no connection. It fails only once the jail is closed.
    async fn accept(&self) -> Result<(u16, Box<dyn Connection>)>;

    /// Connects to a port on the loopback of the oldest command that still runs.
    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>>;

    /// Signals every process in the jail.
    async fn signal(&self, signal: Signal) -> Result<()>;

    /// Why the jail has gone without being closed, if it has: its engine can remove it at any time.
    async fn lost(&self) -> Option<String> {
        None
    }

    /// Kills every process in the jail and returns when they are gone. Closing twice is harmless.
    async fn close(&self) -> Result<()>;
}

impl dyn Jail {
    /// Starts a command in this jail, on `runner`. The command's variables are added to
    /// [`env`](Jail::env). If the future is dropped, whatever it has started ends with the jail.
    pub async fn start(&self, runner: &dyn Runner, mut launch: Launch) -> Result<Process> {
        let mut env = self.env();
        env.append(&mut launch.command.env);
        launch.command.env = env;
        let Confined { command, mut release } = self.confine(launch.command, launch.stdio).await?;
        let process = runner.start(Launch { command, ..launch }).await?;
        let released = tokio::select! {
            biased;
            released = &mut release => released,
            // A short command can be released and end between two looks at `release`.
            code = process.wait() => match release.now_or_never() {
                Some(Ok(())) => Ok(()),
                _ => return Err(self.failure(process, code).await),
            },
        };
        released.inspect_err(|_| process.aborter()()).map_err(|error| match error.hint() {
            Some(_) => error,
            None => error.with_hint("try again, or run `sybra doctor` to check the sandbox"),
        })?;
        Ok(process)
    }

    /// Why a process ended before its command was released.
    async fn failure(&self, mut process: Process, code: i32) -> Error {
        let said = async {
            match &process.terminal {
                Some(terminal) => terminal.frame().await.unwrap_or_default(),
                None => process.stderr_tail().await,
            }
        };
        let said = tokio::time::timeout(Duration::from_secs(1), said).await.unwrap_or_default();
        let cause = said.trim().lines().last().map_or(format!("exit code {code}"), str::to_owned);
        let remedy = self.remedy(&cause);
        Error::new(ErrorKind::Sandbox, format!("the sandbox did not start: {cause}"))
            .with_hint(remedy.unwrap_or_else(|| "run `sybra doctor` for the remedy".into()))
    }
}

/// A command that enters a jail.
#[non_exhaustive]
pub struct Confined {
    /// What the runner starts.
    pub command: Command,
    /// Awaited once it is started: finishes setting the jail up, then lets the inner command run.
    /// If the process ends first, the sandbox has failed.
    pub release: BoxFuture<'static, Result<()>>,
}

impl Confined {
    /// A command that needs no further step.
    pub fn new(command: Command) -> Self {
        Self { command, release: std::future::ready(Ok(())).boxed() }
    }

    /// Sets [`release`](Self::release).
    #[must_use]
    pub fn released_by(self, release: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self { release: release.boxed(), ..self }
    }
}

impl fmt::Debug for Confined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Confined").field("command", &self.command).finish_non_exhaustive()
    }
}

/// A signal that a process can handle. [`Jail::close`] is the one that it cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// `SIGINT`.
    Interrupt,
    /// `SIGTERM`.
    Terminate,
}
