//! The two object stores that Sybra keeps for each repository.

use std::path::PathBuf;

use crate::git::Git;
use crate::model::{HostEnv, Result, SessionId};
use crate::store::WorkspaceRecord;

/// The layout of one repository's folder in the state folder.
#[derive(Clone, Debug)]
pub(crate) struct Stores(PathBuf);

impl Stores {
    pub fn of(workspace: &WorkspaceRecord) -> Self {
        Self(workspace.stores.clone())
    }

    /// Holds only what is reachable from the bases of sessions. It is the one store that jails see.
    pub fn base(&self) -> PathBuf {
        self.0.join("base.git")
    }

    /// Holds every snapshot, and borrows from [`base`](Self::base). Only the host sees it.
    pub fn work(&self) -> PathBuf {
        self.0.join("work.git")
    }

    /// Git for [`work`](Self::work).
    pub fn work_git(&self, env: &HostEnv) -> Result<Git> {
        Ok(Git::new(env, &self.work())?.without_user_settings())
    }

    /// The full name of one of a session's refs in a store. They all go when the session expires.
    pub fn session_ref(id: &SessionId, name: &str) -> String {
        format!("refs/sessions/{id}/{name}")
    }
}
