//! The sandbox for macOS: a Seatbelt profile, applied by `sandbox-exec`.

mod profile;

use std::path::Path;

use async_trait::async_trait;
use sybra_core::backend::{Command, Jail, JailSpec, Sandbox, SandboxCapabilities};
use sybra_core::{Error, ErrorKind, HostEnv, Result};

use self::profile::Profile;
use crate::failure::{Attempt, off_runtime};
use crate::host::{Host, View};
use crate::mountless::{self, MountlessJail};
use crate::probe;

/// Never looked up on `PATH`, where a repository could put another.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// The [`Sandbox`] named `seatbelt`, for macOS.
///
/// **It has not been run on a Mac.** Its profile is tested on Linux, and it shares the handling of
/// processes with [`Unconfined`](crate::Unconfined).
///
/// Everything is denied but the system's programs, the user's toolchains and the spec's mounts,
/// each at its own path. A read-only mount within a writable one cannot be written, created or
/// moved, whether or not it exists, and a writable mount within a read-only one opens it again.
///
/// The loopback is the host's. A command can listen on it, but can connect only to the gateway's
/// port and the spec's host ports, so a server that it is to reach itself needs to be among those.
/// A daemon that leaves its session can outlive the jail, though never the profile.
#[derive(Clone, Debug)]
pub struct Seatbelt {
    host: Host,
}

impl Seatbelt {
    /// A sandbox that finds the toolchains through `env` when it is first used.
    pub fn new(env: &HostEnv) -> Self {
        Self { host: Host::new(env) }
    }
}

#[async_trait]
impl Sandbox for Seatbelt {
    fn name(&self) -> &str {
        "seatbelt"
    }

    fn capabilities(&self) -> SandboxCapabilities {
        let mut capabilities = SandboxCapabilities::default();
        capabilities.confines_writes = true;
        capabilities.confines_reads = true;
        capabilities.confines_network = true;
        capabilities.hides_processes = true;
        capabilities
    }

    async fn probe(&self) -> Result<()> {
        probe::run(self, None).await.map_err(|error| {
            if !error.message().contains("sandbox_apply") {
                return error;
            }
            error.with_hint("profiles do not nest: start Sybra outside any other sandbox")
        })
    }

    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>> {
        mountless::check(self.name(), &spec)?;
        let survey = self.host.survey().await?;
        let (view, wanted) = (survey.view.clone(), spec.clone());
        let wrapper = off_runtime(move || wrapper(view, &wanted)).await?;
        Ok(Box::new(MountlessJail::open(spec, survey.env.clone(), Some(wrapper)).await?))
    }

    async fn reap(&self, control_dir: &Path) -> Result<()> {
        mountless::reap(control_dir).await
    }
}

/// Writes the jail's profile, and gives the command that applies it. It blocks.
fn wrapper(view: View, spec: &JailSpec) -> Result<Command> {
    if !Path::new(SANDBOX_EXEC).exists() {
        let message = format!("seatbelt needs macOS: there is no {SANDBOX_EXEC}");
        return Err(Error::new(ErrorKind::Sandbox, message)
            .with_hint("on Linux, choose the sandbox `bubblewrap`"));
    }
    let (profile, file) = (Profile::new(view, spec), spec.control_dir.join("profile.sb"));
    std::fs::write(&file, profile.to_string())
        .or_cannot(format_args!("write {}", file.display()))?;
    Ok(Command::new(SANDBOX_EXEC).arg("-f").arg(file).args(profile.parameters()).arg("--"))
}
