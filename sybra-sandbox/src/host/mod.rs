//! What of the host a jail shows besides its own mounts: the system and the user's toolchains.

mod installs;
mod managers;
mod system;
mod variables;
mod view;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sybra_core::{HostEnv, Result};
use tokio::sync::OnceCell;
pub(crate) use view::{Node, View};

use self::installs::Installs;
use crate::failure::off_runtime;

/// The end of every jail's `PATH`, whatever the user's holds.
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// The host, surveyed when it is first needed.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    env: HostEnv,
    survey: Arc<OnceCell<Arc<Survey>>>,
}

/// What every jail may read, and the variables that lead to it.
#[derive(Debug)]
pub(crate) struct Survey {
    pub(crate) view: View,
    pub(crate) env: BTreeMap<OsString, OsString>,
}

impl Host {
    pub(crate) fn new(env: &HostEnv) -> Self {
        Self { env: env.clone(), survey: Arc::default() }
    }

    pub(crate) fn env(&self) -> &HostEnv {
        &self.env
    }

    pub(crate) async fn survey(&self) -> Result<Arc<Survey>> {
        let env = self.env.clone();
        let take = || off_runtime(move || Ok(Arc::new(Survey::take(&env))));
        self.survey.get_or_try_init(take).await.cloned()
    }
}

impl Survey {
    fn take(host: &HostEnv) -> Self {
        let mut installs = Installs::new(host, system::view(host));
        let managed = managers::find(host, &mut installs);
        let mut path = Vec::new();
        for dir in managed.path.into_iter().chain(SYSTEM_PATH.map(PathBuf::from)) {
            if !path.contains(&dir) && installs.add_programs(&dir) {
                path.push(dir);
            }
        }
        if let Some(git) = host.which("git") {
            installs.add_git(&git);
        }

        let mut env = managed.env;
        env.extend(variables::carried(host, &mut installs));
        env.insert("PATH".into(), std::env::join_paths(path).unwrap_or_default());
        Self { view: installs.view, env }
    }
}

/// What a folder holds. One that cannot be read holds nothing.
fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The path without links, if it exists. Most that are tried do not, which one call can tell.
fn real_path(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok())?
}
