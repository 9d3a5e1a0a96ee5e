//! The user's variables that toolchains need, and that hold no secret.

use std::ffi::OsString;
use std::path::Path;

use sybra_core::HostEnv;

use super::installs::Installs;

/// Carried as they are.
const CHOICES: &[&str] =
    &["NODENV_VERSION", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "PKG_CONFIG_PATH"];

/// The same for the beginnings of names: how a Nix shell sets up its compilers.
const FAMILIES: &[&str] = &["NIX_BINTOOLS", "NIX_CC", "NIX_CFLAGS", "NIX_LD", "NIX_PKG_CONFIG"];

/// Each names an installation, and is carried if that is shown.
const INSTALLS: &[&str] =
    &["CONDA_PREFIX", "GOROOT", "HOMEBREW_PREFIX", "JAVA_HOME", "VIRTUAL_ENV"];

/// Each names a file of public data, which is shown with it.
const FILES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "LOCALE_ARCHIVE",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// The variables that a jail gets from the host. It blocks.
pub(super) fn carried(env: &HostEnv, installs: &mut Installs) -> Vec<(OsString, OsString)> {
    let mut is_carried = |name: &str, path: &Path| {
        if INSTALLS.contains(&name) {
            installs.admissible(path).is_some_and(|real| {
                installs.add_install(&real);
                installs.view.covers(&real.join("bin")) && installs.view.follow(path).is_some()
            })
        } else if FILES.contains(&name) && path.is_absolute() && path.is_file() {
            installs.show(path);
            true
        } else {
            CHOICES.contains(&name) || FAMILIES.iter().any(|start| name.starts_with(start))
        }
    };
    env.iter()
        .filter(|(name, value)| {
            name.to_str().is_some_and(|name| is_carried(name, Path::new(value)))
        })
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}
