//! What containers and pods have in common: a relay inside, and one tunnel to it.
//!
//! The relay is a small static program (`relay/`, which `build.rs` compiles). The engine's own
//! program starts it, and its standard streams then carry every connection, signal and command. So
//! the owner joins no namespace and opens no port, and when the owner dies the jail ends by itself.

mod jail;
mod orders;
mod program;
mod streams;
#[allow(dead_code, reason = "the relay uses all of it")]
pub(crate) mod wire;

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sybra_core::backend::{Command, JailSpec, Mount, Output, SandboxCapabilities, Stdio};
use sybra_core::{Error, ErrorKind, Result};

pub(crate) use self::jail::TunnelJail;
pub(crate) use self::program::{RELAY, Relay};
use crate::failure::Attempt;

/// The label whose value tells one jail from all others.
pub(crate) const LABEL: &str = "sybra.jail";

/// One container or pod, as its engine's program reaches it.
#[async_trait]
pub(crate) trait Engine: Send + Sync + 'static {
    /// Readies the jail, and gives the host's command that starts the relay in it.
    async fn relay(&self) -> Result<Command>;

    /// The host's command that runs its further arguments inside.
    fn exec(&self, stdio: Stdio) -> Command;

    /// Why the relay did not start, given how its command ended.
    fn refusal(&self, output: &Output) -> Error;

    /// Why the jail has gone, given how the relay's command ended.
    async fn obituary(&self, output: &Output) -> String;

    /// Removes the jail if it is there. `exit` is the code of the relay's command, if that ended.
    async fn remove(&self, exit: Option<i32>) -> Result<()>;
}

/// What holds for any jail that is made from an image.
pub(crate) fn capabilities() -> SandboxCapabilities {
    let mut can = SandboxCapabilities::default();
    can.confines_writes = true;
    can.confines_reads = true;
    can.hides_processes = true;
    can.kills_all = true;
    can.private_loopback = true;
    can.remaps_paths = true;
    can.limits_resources = true;
    can.brings_programs = true;
    can
}

/// The image, which has no default.
pub(crate) fn require_image<'a>(sandbox: &str, image: Option<&'a str>) -> Result<&'a str> {
    let hint = "set `sandbox.image` in config.yaml to an image that has sh, git and the agent";
    match image.map(str::trim).filter(|image| !image.is_empty()) {
        Some(image) if image.starts_with('-') || image.contains(char::is_whitespace) => {
            Err(Error::invalid(format!("{image:?} is not the name of an image")).with_hint(hint))
        }
        Some(image) => Ok(image),
        None => {
            Err(Error::new(ErrorKind::Sandbox, format!("the sandbox `{sandbox}` needs an image"))
                .with_hint(hint))
        }
    }
}

/// The last mount for each place, parents first. It blocks.
pub(crate) fn places(spec: &JailSpec) -> Result<Vec<Mount>> {
    crate::mounts::refuse_relative_paths(spec)?;
    crate::mounts::refuse_planted_sources(&spec.mounts)?;
    let places: BTreeMap<_, _> = spec.mounts.iter().map(|it| (&it.inner, it.clone())).collect();
    Ok(places.into_values().collect())
}

/// Whether the relay must listen on a port that is normally root's.
pub(crate) fn needs_low_ports(spec: &JailSpec) -> bool {
    spec.host_ports.iter().chain(&spec.gateway_port).any(|port| *port < 1024)
}

/// A name that nobody can guess.
pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// The last thing that a program said, or else its exit code.
pub(crate) fn last_line(output: &Output) -> String {
    let mut lines = output.stderr.lines().map(str::trim).rev();
    let line = lines.find(|it| {
        !it.is_empty() && !it.contains("--help") && !it.starts_with("command terminated")
    });
    line.map_or(format!("exit code {}", output.code), |it| it.trim_start_matches("Error: ").into())
}

/// Notes what `reap` needs to find a jail. Do so before the jail is made.
pub(crate) async fn write_note(file: &Path, note: &impl Serialize) -> Result<()> {
    let note = serde_json::to_vec(note).or_cannot("describe the jail")?;
    tokio::fs::write(file, note).await.or_cannot(format_args!("write {}", file.display()))
}

/// The note, unless its writer died before there was a jail.
pub(crate) async fn read_note<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&tokio::fs::read(file).await.ok()?).ok()
}
