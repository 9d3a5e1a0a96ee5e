//! What of the host a jail shows besides its own mounts: the system and the user's toolchains.

mod system;
mod view;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

use sybra_core::{HostEnv, Result};
use tokio::sync::OnceCell;
pub(crate) use view::{Node, View};

use crate::failure::off_runtime;

/// The host, surveyed when it is first needed.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub(crate) env: HostEnv,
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

    pub(crate) async fn survey(&self) -> Result<Arc<Survey>> {
        let env = self.env.clone();
        let take = || off_runtime(move || Ok(Arc::new(Survey::take(&env))));
        self.survey.get_or_try_init(take).await.cloned()
    }
}

impl Survey {
    fn take(env: &HostEnv) -> Self {
        let view = system::view(env);
        let path = env.path().filter(|dir| view.covers(&view.resolve(dir)));
        let path = path.chain(["/usr/local/bin", "/usr/bin", "/bin"].map(Into::into));
        let path = std::env::join_paths(path).unwrap_or_default();
        Self { view, env: [("PATH".into(), path)].into() }
    }
}
