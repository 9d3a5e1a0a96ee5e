//! The sandbox whose jails are containers of Podman or Docker.

mod engine;
mod limits;
mod options;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use sybra_core::backend::{Jail, JailSpec, Sandbox, SandboxCapabilities};
use sybra_core::{HostEnv, Result};
use tokio::sync::OnceCell;

use self::engine::{Instance, Note, Program};
use crate::failure::off_runtime;
use crate::probe;
use crate::tunnel::{self, Relay, TunnelJail};

const NOTE: &str = "container.json";

/// The [`Sandbox`] named `container`, for Podman or Docker. **Docker has not been tested.**
///
/// Each jail is one container of an image that has `sh`, `git` and the agent. It has no network, no
/// capabilities and a read-only root, and the files that it writes are the user's. It joins no
/// namespace of the host's, so the engine can be in a virtual machine that shares the state folder.
///
/// ```
/// # use sybra_core::HostEnv;
/// let sandbox = sybra_sandbox::Container::new(&HostEnv::capture()).image("localhost/agents:1");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Container {
    env: HostEnv,
    image: Option<String>,
    engine: Option<String>,
    relay: Option<PathBuf>,
    program: Arc<OnceCell<Program>>,
}

impl Container {
    /// A sandbox that finds the engine through `env`, and runs it with those variables.
    pub fn new(env: &HostEnv) -> Self {
        Self { env: env.clone(), image: None, engine: None, relay: None, program: Arc::default() }
    }

    /// The image. There is no default, and no jail opens without one.
    pub fn image(self, image: impl Into<String>) -> Self {
        Self { image: Some(image.into()), ..self }
    }

    /// The engine's program, by name or path. The default is `podman`, or failing that `docker`.
    pub fn engine(self, program: impl Into<String>) -> Self {
        Self { engine: Some(program.into()), program: Arc::default(), ..self }
    }

    /// A prebuilt relay, for a host that is not Linux. The default is the built-in one.
    pub fn relay(self, file: impl Into<PathBuf>) -> Self {
        Self { relay: Some(file.into()), ..self }
    }
}

#[async_trait]
impl Sandbox for Container {
    fn name(&self) -> &str {
        "container"
    }

    fn capabilities(&self) -> SandboxCapabilities {
        let mut can = tunnel::capabilities();
        can.confines_network = true;
        can
    }

    async fn probe(&self) -> Result<()> {
        probe::run(self, Some(8080)).await
    }

    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>> {
        let image = tunnel::require_image(self.name(), self.image.as_deref())?;
        let find = || Program::find(&self.env, self.engine.as_deref());
        let program = self.program.get_or_try_init(find).await?;
        let relay = Relay::load(self.relay.as_deref()).await?;
        let (staged, bytes) = (spec.clone(), relay.0.clone());
        let mut options = off_runtime(move || options::stage(&staged, &bytes)).await?;
        options.extend(program.options.iter().cloned().chain(limits::options(spec.limits)));

        let note = Note { program: program.path.clone(), id: tunnel::new_id() };
        tunnel::write_note(&spec.control_dir.join(NOTE), &note).await?;
        options.push(image.to_owned());
        let instance = Instance { env: self.env.clone(), note, options };
        let jail = TunnelJail::new(Arc::new(instance), &relay, &spec)?;
        let started = async {
            jail.load().await.map_err(|error| limits::explain(error, spec.limits))?;
            limits::confirm(&jail, spec.limits).await
        };
        let started = started.await;
        jail.keep_if(started).await
    }

    async fn reap(&self, control_dir: &Path) -> Result<()> {
        match tunnel::read_note::<Note>(&control_dir.join(NOTE)).await {
            Some(note) => note.remove(&self.env).await,
            None => Ok(()),
        }
    }
}
