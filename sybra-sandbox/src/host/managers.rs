//! The version managers, which look for their versions in a home that a jail does not have.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sybra_core::HostEnv;

use super::entries;
use super::installs::Installs;

struct Manager {
    /// The manager is in use if this program, or a folder under its root, is on `PATH`.
    program: &'static str,
    /// The variable that names its root.
    variable: &'static str,
    /// Its root otherwise, within the home.
    root: &'static str,
    /// What it needs of its root, besides the versions.
    parts: &'static [&'static str],
    /// The folder of its versions, and how many levels down each one lies.
    versions: (&'static str, usize),
}

const fn manager(
    [program, variable, root]: [&'static str; 3],
    parts: &'static [&'static str],
    versions: (&'static str, usize),
) -> Manager {
    Manager { program, variable, root, parts, versions }
}

/// The parts of rbenv and of the managers that are modelled on it.
const RBENV: &[&str] =
    &["bin", "libexec", "plugins", "shims", "version", "nodenv.d", "pyenv.d", "rbenv.d"];

const ASDF: &[&str] =
    &["bin", "lib", "libexec", "plugins", "shims", "version.txt", "../.tool-versions"];

const VOLTA: &[&str] = &["bin", "tools/shared", "tools/user", "layout.v3", "layout.v4"];

const MANAGERS: &[Manager] = &[
    manager(
        ["rustup", "RUSTUP_HOME", ".rustup"],
        &["settings.toml", "update-hashes"],
        ("toolchains", 1),
    ),
    manager(["pyenv", "PYENV_ROOT", ".pyenv"], RBENV, ("versions", 1)),
    manager(["rbenv", "RBENV_ROOT", ".rbenv"], RBENV, ("versions", 1)),
    manager(["nodenv", "NODENV_ROOT", ".nodenv"], RBENV, ("versions", 1)),
    manager(["nvm", "NVM_DIR", ".nvm"], &["alias", "nvm-exec", "nvm.sh"], ("versions", 2)),
    manager(["mise", "MISE_DATA_DIR", ".local/share/mise"], &["plugins", "shims"], ("installs", 2)),
    manager(["asdf", "ASDF_DATA_DIR", ".asdf"], ASDF, ("installs", 2)),
    manager(["volta", "VOLTA_HOME", ".volta"], VOLTA, ("tools/image", 2)),
    manager(["sdk", "SDKMAN_DIR", ".sdkman"], &[], ("candidates", 2)),
];

/// A jail's environment, as the managers in use need it.
pub(super) struct Managed {
    pub(super) env: BTreeMap<OsString, OsString>,
    /// The folders of `PATH`.
    pub(super) path: Vec<PathBuf>,
}

/// Shows each manager that is in use, with all of its versions. It blocks.
pub(super) fn find(env: &HostEnv, installs: &mut Installs) -> Managed {
    let mut managed = Managed { env: BTreeMap::new(), path: env.path().collect() };
    for manager in MANAGERS {
        let Some(root) = manager.root(env).filter(|root| installs.admissible(root).is_some())
        else {
            continue;
        };
        let (versions, depth) = (root.join(manager.versions.0), manager.versions.1);
        installs.show_parts(&root, manager.parts);
        installs.show(&versions);
        add_versions(&versions, depth, installs);
        if manager.program == "mise" {
            // Straight after the shims, so that a system's copy of a tool does not come first.
            let shims = managed.path.iter().position(|dir| *dir == root.join("shims"));
            let at = shims.map_or(managed.path.len(), |at| at + 1);
            managed.path.splice(at..at, mise_defaults(env, &versions).unwrap_or_default());
            // The record of trust is in the user's home, and a jail's tree is new to it anyway.
            managed.env.insert("MISE_TRUSTED_CONFIG_PATHS".into(), "/".into());
        }
        managed.env.insert(manager.variable.into(), root.into());
    }
    managed
}

impl Manager {
    /// Its root, if it is in use.
    fn root(&self, env: &HostEnv) -> Option<PathBuf> {
        let named = env.get_os(self.variable).map(PathBuf::from).filter(|root| root.is_absolute());
        let above =
            |dir: PathBuf| dir.ancestors().find(|up| up.ends_with(self.root)).map(Path::to_owned);
        let root = named
            .or_else(|| env.path().find_map(above))
            .or_else(|| Some(env.home()?.join(self.root)))?;
        let in_use =
            env.path().any(|dir| dir.starts_with(&root)) || env.which(self.program).is_some();
        in_use.then_some(root)
    }
}

/// Hides the settings of each version, and shows the versions that are links to elsewhere.
fn add_versions(dir: &Path, depth: usize, installs: &mut Installs) {
    for entry in entries(dir) {
        if depth > 1 {
            add_versions(&entry, depth - 1, installs);
        } else if !entry.is_symlink() {
            installs.hide_settings(&entry);
        } else if let Some(real) = installs.admissible(&entry) {
            installs.view.follow(&entry);
            installs.add_install(&real);
        }
    }
}

/// The programs of the versions that the user's own mise configuration picks. That file can hold
/// secrets and is not shown; where no version is set, a shim runs the next program on `PATH`.
fn mise_defaults(env: &HostEnv, versions: &Path) -> Option<Vec<PathBuf>> {
    let config = env.get_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let config = config.or_else(|| Some(env.home()?.join(".config")))?.join("mise/config.toml");
    let config: toml::Table = std::fs::read_to_string(config).ok()?.parse().ok()?;
    let programs = |(tool, choice): (&String, &toml::Value)| {
        let choice = choice.get(0).unwrap_or(choice);
        let version = choice.get("version").unwrap_or(choice).as_str()?;
        let install =
            versions.join(tool.replace([':', '/'], "-")).join(version.replace([':', '/'], "-"));
        Some(Some(install.join("bin")).filter(|bin| bin.is_dir()).unwrap_or(install))
    };
    Some(config.get("tools")?.as_table()?.iter().filter_map(programs).collect())
}
