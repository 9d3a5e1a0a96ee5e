//! A session's jail with its gateway: what is mounted, which variables are set, and the way out.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::OptionFuture;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::harvest::Harvest;
use super::{Gatekeeper, Remote, ports};
use crate::backend::{
    Command, Hook, HostTool, Jail, Launch, Mount, Process, Runner, Sandbox, Stdio,
};
use crate::gateway::{Address, Gateway, Model, Network};
use crate::model::{Error, ErrorKind, HostEnv, ResourceLimits, Result, SessionId};
use crate::process::Cell;
use crate::store::{RepoConfig, SessionPaths, create_private_dir};
use crate::workspace::Ferry;

/// The host's variables that every jail gets, besides those that start with `LC_`.
const PASSED: [&str; 6] = ["USER", "LOGNAME", "LANG", "TZ", "TERM", "COLORTERM"];

/// All that a session's jail is made from.
pub(crate) struct JailPlan {
    pub session: SessionId,
    pub sandbox: Arc<dyn Sandbox>,
    pub paths: SessionPaths,
    /// The tree, and its git directory if it has one.
    pub tree_mounts: Vec<Mount>,
    pub repo: Option<PathBuf>,
    pub config: RepoConfig,
    pub host_env: HostEnv,
    pub limits: ResourceLimits,
    pub network: Arc<Network>,
    pub address: Address,
    pub remote: Option<Remote>,
}

/// What the gateway offers one jail.
pub(crate) struct Door {
    pub gatekeeper: Arc<Gatekeeper>,
    pub model: Option<Model>,
    pub tools: Vec<Arc<dyn HostTool>>,
    pub hooks: Option<mpsc::Sender<Hook>>,
    /// The provider's own ports, besides those that the repository names.
    pub host_ports: Vec<u16>,
}

/// An open jail of a session. Dropping it closes it in the background.
pub(crate) struct Enclosure {
    /// The harvest shares it until its last trip.
    pub(super) cell: Arc<Cell>,
    pub(super) session: SessionId,
    pub(super) harvest: Option<Harvest>,
    env: BTreeMap<OsString, OsString>,
    tree: PathBuf,
    gateway: JoinHandle<()>,
    ports: AbortOnDropHandle<()>,
}

impl JailPlan {
    pub fn remaps_paths(&self) -> bool {
        self.sandbox.capabilities().remaps_paths
    }

    /// The temp folder, as it is seen inside.
    pub fn tmp(&self) -> PathBuf {
        if self.remaps_paths() { "/tmp".into() } else { self.paths.tmp() }
    }

    /// Opens the jail, with `extra` mounted on top of the session's folders.
    pub async fn open(&self, door: Door, extra: Vec<Mount>) -> Result<Enclosure> {
        [self.paths.home(), self.paths.tmp()].iter().try_for_each(|dir| create_private_dir(dir))?;
        let host_ports = [&self.config.host_ports[..], &door.host_ports].concat();
        let cell = Cell::open(&*self.sandbox, self.paths.jails(), |spec| {
            spec.mounts = self.mounts().chain(extra).collect();
            spec.mounts
                .extend(self.remote.as_ref().and(spec.control_dir.parent()).map(Ferry::mount));
            spec.gateway_port = Some(self.address.port());
            spec.host_ports.clone_from(&host_ports);
            spec.limits = self.limits;
        })
        .await?;
        let ports = ports::serve(cell.scratch(), cell.jail().clone())?;
        let gateway = Gateway {
            network: self.network.clone(),
            address: self.address.clone(),
            session: self.session.clone(),
            gate: door.gatekeeper.clone(),
            model: door.model,
            tools: door.tools,
            hooks: door.hooks,
            host_ports,
        };
        let serving = gateway.serve(cell.jail().clone());
        let gateway = tokio::spawn(tracing::Instrument::in_current_span(async move {
            serving.await;
            door.gatekeeper.close();
        }));
        let (session, env, tree) = (self.session.clone(), self.env(), self.paths.tree());
        let mut enclosure =
            Enclosure { cell: cell.into(), session, harvest: None, env, tree, gateway, ports };
        if let Some(remote) = &self.remote {
            match remote.connect(&enclosure, &self.config.setup).await {
                Ok(harvest) => enclosure.harvest = Some(harvest),
                Err(error) => return enclosure.close().await.and(Err(error)),
            }
        }
        Ok(enclosure)
    }

    fn mounts(&self) -> impl Iterator<Item = Mount> {
        std::iter::once(Mount::write(self.paths.tmp()).at(self.tmp()))
            .chain(self.config.readable().map(|(named, real)| {
                Mount::read(real).at(if self.remaps_paths() { named } else { real })
            }))
            .chain([Mount::write(self.paths.home())])
            .chain(self.tree_mounts.iter().cloned())
    }

    fn env(&self) -> BTreeMap<OsString, OsString> {
        let is_passed = |name: &str| {
            PASSED.contains(&name)
                || name.starts_with("LC_")
                || self.config.env.iter().any(|n| n == name)
        };
        let passed = self.host_env.iter().filter(|(name, _)| name.to_str().is_some_and(is_passed));
        Command::new("")
            .env("LANG", "C.UTF-8")
            .envs(passed)
            .envs(self.address.proxy_env())
            .envs([("HOME", self.paths.home()), ("TMPDIR", self.tmp())])
            .env("SYBRA_SESSION", self.session.as_str())
            .envs(self.repo.iter().map(|repo| ("SYBRA_REPO", repo)))
            .env
    }
}

impl Enclosure {
    pub fn jail(&self) -> &Arc<dyn Jail> {
        self.cell.jail()
    }

    /// Starts a command with the session's variables, in its tree or a folder relative to that.
    pub async fn start(
        &self,
        runner: &dyn Runner,
        mut command: Command,
        stdio: Stdio,
    ) -> Result<Process> {
        command.env = self.env.clone().into_iter().chain(command.env).collect();
        command.dir =
            Some(command.dir.map_or_else(|| self.tree.clone(), |dir| self.tree.join(dir)));
        let (label, scratch) = (Self::label(&self.session), Some(self.cell.scratch().to_owned()));
        self.jail().start(runner, Launch { command, stdio, label, scratch }).await
    }

    /// Refuses an agent that is to come from the sandbox's image and is not there.
    pub async fn require(&self, program: &Path) -> Result<()> {
        let look = Command::shell(r#"command -v "$1" || exit 127"#).arg(program);
        if self.cell.output(look, &[]).await?.code != 127 {
            return Ok(());
        }
        let message = format!("the sandbox's image has no `{}` on its PATH", program.display());
        Err(Error::new(ErrorKind::Agent, message)
            .with_hint("install the agent in the image, or choose another provider"))
    }

    /// What a runner calls the things that it makes for a session.
    pub fn label(session: &SessionId) -> String {
        format!("sybra-{session}")
    }

    /// Ends everything inside, and returns once the gateway has booked what was in flight.
    pub async fn close(self) -> Result<()> {
        drop(self.ports);
        let harvested = OptionFuture::from(self.harvest.map(Harvest::finish)).await;
        let lost = self.cell.jail().lost().await;
        let closed =
            OptionFuture::from(Arc::into_inner(self.cell).map(Cell::close)).await.unwrap_or(Ok(()));
        if closed.is_err() {
            self.gateway.abort();
        }
        self.gateway.await.ok();
        match lost {
            Some(reason) => Err(Error::new(ErrorKind::SandboxLost, reason)),
            None => harvested.transpose().and(closed),
        }
    }
}
