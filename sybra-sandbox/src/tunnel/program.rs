//! Which build of the relay goes into a jail.

use std::borrow::Cow;
use std::path::Path;

use sybra_core::{Error, ErrorKind, Result};

use crate::failure::Attempt;

/// Where the relay is inside.
pub(crate) const RELAY: &str = "/.sybra/relay";

/// It is empty where `build.rs` cannot make a static Linux program.
const BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/relay"));

/// The bytes of a relay.
pub(crate) struct Relay(pub Cow<'static, [u8]>);

impl Relay {
    /// The relay at `path`, or else the built-in one.
    pub async fn load(path: Option<&Path>) -> Result<Self> {
        let relay = Self(match path {
            Some(path) => {
                let read = tokio::fs::read(path).await;
                read.or_cannot(format_args!("read the relay {}", path.display()))?.into()
            }
            None => BUILT_IN.into(),
        });
        if relay.0.starts_with(b"\x7fELF") {
            return Ok(relay);
        }
        let message = match path {
            Some(path) => format!("the relay {} is not a Linux program", path.display()),
            None => "this build of Sybra has no relay to put in a container".into(),
        };
        Err(Error::new(ErrorKind::Sandbox, message)
            .with_hint("build one as docs/containers.md says, and name it in `sandbox.relay`"))
    }

    /// Its processor, as images and nodes name it.
    pub fn architecture(&self) -> Option<&'static str> {
        match self.0.get(18..20)? {
            [62, 0] => Some("amd64"),
            [183, 0] => Some("arm64"),
            _ => None,
        }
    }

    /// The seccomp filter that bubblewrap's jails have, if it fits this relay's processor.
    /// Otherwise it is empty, and the engine's own filter is the only one.
    pub fn filter(&self) -> Result<Vec<u8>> {
        #[cfg(target_os = "linux")]
        if self.architecture() == Self(BUILT_IN.into()).architecture() {
            return crate::bubblewrap::seccomp::filter().or_cannot("build the seccomp filter");
        }
        Ok(Vec::new())
    }
}
