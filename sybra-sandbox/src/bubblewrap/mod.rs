//! The sandbox for Linux: namespaces by bubblewrap, and a seccomp filter.

mod cgroup;
mod init;
mod jail;
mod layout;
mod network;
mod prologue;
mod remedy;
pub(crate) mod seccomp;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use sybra_core::backend::{Jail, JailSpec, Sandbox, SandboxCapabilities};
use sybra_core::{HostEnv, Result};

use self::init::Init;
use self::jail::BubblewrapJail;
use crate::failure::off_runtime;
use crate::host::Host;
use crate::{probe, tether};

/// The [`Sandbox`] named `bubblewrap`, for Linux 5.3 or later with `bwrap` 0.5 or later on `PATH`.
///
/// Each command gets its own user, mount, process and network namespaces. Its file system holds
/// the system's programs, the user's toolchains and the spec's mounts, and nothing else. It has no
/// capabilities, even if root starts it, and cannot make further user namespaces. When a command
/// ends, so does all that it started.
///
/// [`ResourceLimits`](sybra_core::ResourceLimits) need a cgroup v2 that is delegated to
/// the user, as systemd's user manager provides. Without one, a spec that sets a limit is refused.
#[derive(Clone, Debug)]
pub struct Bubblewrap {
    host: Host,
    program: Arc<OnceLock<PathBuf>>,
}

impl Bubblewrap {
    /// A sandbox that finds `bwrap` and the toolchains through `env` when it is first used.
    pub fn new(env: &HostEnv) -> Self {
        Self { host: Host::new(env), program: Arc::default() }
    }

    /// Where `bwrap` is. It blocks.
    fn program(&self) -> Result<&Path> {
        if let Some(program) = self.program.get() {
            return Ok(program);
        }
        let found = self.host.env().which("bwrap").ok_or_else(remedy::not_installed)?;
        Ok(self.program.get_or_init(|| found))
    }
}

#[async_trait]
impl Sandbox for Bubblewrap {
    fn name(&self) -> &str {
        "bubblewrap"
    }

    fn capabilities(&self) -> SandboxCapabilities {
        let mut all = SandboxCapabilities::default();
        all.confines_writes = true;
        all.confines_reads = true;
        all.confines_network = true;
        all.hides_processes = true;
        all.kills_all = true;
        all.private_loopback = true;
        all.remaps_paths = true;
        all.limits_resources = true;
        all
    }

    async fn probe(&self) -> Result<()> {
        // The loopback is private, so any port will do to try a listener.
        probe::run(self, Some(8080)).await
    }

    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>> {
        let (sandbox, survey) = (self.clone(), self.host.survey().await?);
        let open =
            move || BubblewrapJail::open(sandbox.program()?, sandbox.host.env(), survey, spec);
        Ok(Box::new(off_runtime(open).await?))
    }

    async fn reap(&self, control_dir: &Path) -> Result<()> {
        for id in tether::read_notes(control_dir).await? {
            if let Some(init) = off_runtime(move || Ok(Init::recover(&id))).await? {
                init.kill().await;
            }
        }
        let (searched, control_dir) = (control_dir.to_owned(), control_dir.to_owned());
        for init in off_runtime(move || Ok(Init::unreleased(&searched))).await? {
            init.kill().await;
        }
        off_runtime(move || cgroup::remove(&control_dir)).await
    }
}
