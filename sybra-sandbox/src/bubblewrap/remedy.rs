//! What to do about each way in which bubblewrap fails to start.

use std::path::Path;

use sybra_core::{Error, ErrorKind};

const INSTALL: &str = "install it: `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` \
    or `sudo pacman -S bubblewrap`";

const TOO_OLD: &str = "this bubblewrap is too old: install version 0.5 or later";

const APPARMOR: &str = "AppArmor restricts user namespaces, as it does on Ubuntu 24.04; allow \
    them for bubblewrap: `sudo apt install apparmor-profiles && sudo install -m 644 \
    /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo \
    apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`";

const CONTAINER: &str = "Docker and its like block user namespaces: start the container with \
    `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt \
    systempaths=unconfined`, or, if the container is confinement enough, choose the sandbox \
    `unconfined`";

const DISABLED: &str = "user namespaces are switched off: run `sudo sysctl -w \
    user.max_user_namespaces=15000`, and on Debian `sudo sysctl -w \
    kernel.unprivileged_userns_clone=1`; on Windows, use WSL2";

/// Where Sybra itself runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Machine {
    Container,
    Host,
}

impl Machine {
    /// Looks for the files that Docker, Podman and Kubernetes leave. It blocks.
    pub(super) fn detect() -> Self {
        let signs = ["/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io"];
        if signs.iter().any(|sign| Path::new(sign).exists()) { Self::Container } else { Self::Host }
    }
}

pub(super) fn not_installed() -> Error {
    Error::new(ErrorKind::Sandbox, "bubblewrap is not installed: there is no `bwrap` on PATH")
        .with_hint(INSTALL)
}

/// The remedy for what `bwrap` said as it failed.
pub(super) fn of(cause: &str, machine: Machine) -> Option<&'static str> {
    let says = |signs: &[&str]| signs.iter().any(|sign| cause.contains(sign));
    if says(&["Unknown option"]) {
        Some(TOO_OLD)
    } else if says(&["loopback: Failed RTM_", "setting up uid map: Permission denied"]) {
        Some(APPARMOR)
    } else if says(&["new namespace", "mount proc", "make / slave", "pivot_root"]) {
        Some(if machine == Machine::Container { CONTAINER } else { DISABLED })
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_namespace_has_one_remedy_in_a_container_and_another_outside() {
        let cause = "bwrap: Creating new namespace failed: Operation not permitted";
        assert_eq!(of(cause, Machine::Container), Some(CONTAINER));
        assert_eq!(of(cause, Machine::Host), Some(DISABLED));
        assert_eq!(of("bwrap: Can't find source path /gone", Machine::Host), None);
    }
}
