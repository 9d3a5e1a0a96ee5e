//! The sandbox that confines nothing.

use std::path::Path;

use async_trait::async_trait;
use sybra_core::backend::{Jail, JailSpec, Sandbox, SandboxCapabilities};
use sybra_core::{HostEnv, Result};

use crate::host::Host;
use crate::mountless::{self, MountlessJail};
use crate::probe;

/// The [`Sandbox`] named `unconfined`, for a container or a virtual machine that is confinement
/// enough. It declares no capability: a command can do all that the user can.
///
/// A command still gets only its own variables, and the gateway's port is still served, on the
/// host's loopback. When a command ends, its jail closes or its owner dies, what it started is
/// killed as far as it can be found. On Linux that includes daemons, unless they hide on purpose.
#[derive(Clone, Debug)]
pub struct Unconfined {
    host: Host,
}

impl Unconfined {
    /// A sandbox that finds the toolchains through `env` when it is first used.
    pub fn new(env: &HostEnv) -> Self {
        Self { host: Host::new(env) }
    }
}

#[async_trait]
impl Sandbox for Unconfined {
    fn name(&self) -> &str {
        "unconfined"
    }

    fn capabilities(&self) -> SandboxCapabilities {
        SandboxCapabilities::default()
    }

    async fn probe(&self) -> Result<()> {
        probe::run(self, None).await
    }

    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>> {
        mountless::check(self.name(), &spec)?;
        let mut env = self.host.survey().await?.env.clone();
        // Nothing is hidden, so no folder has to be left out.
        let shown = env.remove(std::ffi::OsStr::new("PATH")).unwrap_or_default();
        let mut path: Vec<_> = self.host.env().path().collect();
        let rest: Vec<_> =
            std::env::split_paths(&shown).filter(|dir| !path.contains(dir)).collect();
        path.extend(rest);
        env.insert("PATH".into(), std::env::join_paths(path).unwrap_or(shown));
        Ok(Box::new(MountlessJail::open(spec, env, None).await?))
    }

    async fn reap(&self, control_dir: &Path) -> Result<()> {
        mountless::reap(control_dir).await
    }
}
