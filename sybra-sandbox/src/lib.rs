//! The sandboxes that Sybra's agents run in. The crate knows no agent: it confines any command.
//!
//! | Sandbox | Platform | Confines with |
//! |---|---|---|
//! | `Bubblewrap` | Linux, WSL2 | namespaces and a seccomp filter |
//! | [`Seatbelt`] | macOS | a profile for `sandbox-exec`. **It has not been run on a Mac.** |
//! | [`Container`] | both | a container of Podman or Docker, from your image |
//! | `Kubernetes` | both | a pod, from your image (feature `kubernetes`) |
//! | [`Unconfined`] | both | nothing: it is for a machine that is already disposable |
//!
//! [`native`] picks the first or the second. A [`Sandbox`] opens a [`Jail`] from a [`JailSpec`],
//! which lists the folders and ports that it gets, and the jail starts commands on any [`Runner`]:
//!
//! ```
//! use sybra_core::backend::{Command, JailSpec, Launch, Mount, Stdio};
//! use sybra_core::{HostEnv, Piped};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (work, control, other) = (tempfile::tempdir()?, tempfile::tempdir()?, tempfile::tempdir()?);
//! let secret = other.path().join("secret");
//! std::fs::write(&secret, "hunter2")?;
//!
//! let mut spec = JailSpec::new(control.path());
//! spec.mounts.push(Mount::write(work.path()));
//! let jail = sybra_sandbox::native(&HostEnv::capture()).open(spec).await?;
//!
//! let command = Command::shell(r#"echo hello > note; cat "$1""#).arg(secret).dir(work.path());
//! let process = jail.start(&Piped, Launch::new(command, Stdio::Pipes)).await?;
//! let output = process.output(b"", 1024).await?;
//! jail.close().await?;
//!
//! assert_eq!(std::fs::read_to_string(work.path().join("note"))?, "hello\n");
//! assert!(!output.success() && output.stdout.is_empty());
//! # Ok(())
//! # }
//! ```
//!
//! # What a jail can read
//!
//! Besides its mounts, a jail reads the system's programs, libraries, certificate authorities and
//! time zones, and the toolchains on the user's `PATH`, at their real paths. [`Jail::env`] holds the
//! variables that find them without the user's home.
//!
//! | On `PATH` | Readable |
//! |---|---|
//! | rustup, nvm, pyenv, rbenv, nodenv, mise, asdf, Volta, SDKMAN! | the manager and its versions |
//! | Homebrew, Nix, conda, Go, a JDK, a virtual environment | the installation |
//! | any other folder, such as `~/.local/bin` | its programs, and the installations that they link to |
//! | a project's `bin` or `node_modules/.bin` | those programs or packages, not the project |
//! | the home, `/`, `/tmp` and their like | nothing: the entry is left out |
//!
//! Settings that can hold a registry's token, such as `npmrc` and `pip.conf`, are left out. The host
//! is surveyed once, when a sandbox opens its first jail.
//!
//! # Writing a sandbox
//!
//! Implement [`Sandbox`] and [`Jail`], and run the module `conformance` (feature `testing`) on them.
//!
//! [`Jail`]: sybra_core::backend::Jail
//! [`Jail::env`]: sybra_core::backend::Jail::env
//! [`JailSpec`]: sybra_core::backend::JailSpec
//! [`Runner`]: sybra_core::backend::Runner

#![warn(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(feature = "testing")]
pub mod conformance;
mod container;
mod doors;
mod environment;
mod failure;
mod host;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod mountless;
mod mounts;
mod probe;
mod processes;
mod seatbelt;
mod tether;
mod tunnel;
mod unconfined;
mod warden;

use std::sync::Arc;

#[cfg(target_os = "linux")]
pub use bubblewrap::Bubblewrap;
pub use container::Container;
#[cfg(feature = "kubernetes")]
pub use kubernetes::Kubernetes;
pub use seatbelt::Seatbelt;
use sybra_core::HostEnv;
use sybra_core::backend::Sandbox;
pub use unconfined::Unconfined;

/// The sandbox of this platform: bubblewrap on Linux and Seatbelt on macOS.
pub fn native(env: &HostEnv) -> Arc<dyn Sandbox> {
    #[cfg(target_os = "linux")]
    let sandbox = Bubblewrap::new(env);
    #[cfg(not(target_os = "linux"))]
    let sandbox = Seatbelt::new(env);
    Arc::new(sandbox)
}
