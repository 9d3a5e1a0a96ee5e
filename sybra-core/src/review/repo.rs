//! The user's repository, together with the store that holds its sessions' snapshots.

use crate::git::{Git, GitSettings, Objects};
use crate::model::{Error, ErrorKind, HostEnv, ObjectId, Result};
use crate::store::WorkspaceRecord;
use crate::workspace::Stores;

/// Both sides of a landing.
#[derive(Clone)]
pub(crate) struct Repo {
    pub workspace: WorkspaceRecord,
    /// Git for the user's repository, with the user's settings.
    pub git: Git,
    pub stores: Stores,
}

/// A branch of the user's repository.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    /// Its name, without `refs/heads/`.
    pub name: String,
    pub tip: ObjectId,
}

impl Repo {
    pub fn new(env: &HostEnv, workspace: &WorkspaceRecord) -> Result<Self> {
        let git = Git::new(env, &workspace.git_dir)?;
        Ok(Self { workspace: workspace.clone(), git, stores: Stores::of(workspace) })
    }

    /// Runs `work` on the snapshots and the base history.
    pub async fn objects<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Objects) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        Objects::with(self.stores.work(), work).await
    }

    /// Git as the user would run it, so that relative paths in their settings hold.
    pub fn git_at_home(&self) -> Git {
        self.git.clone().dir(&self.workspace.repo)
    }

    /// The branch called `name`, or the one that it is an alias of.
    pub async fn branch(&self, name: &str) -> Result<Option<Branch>> {
        let full = format!("refs/heads/{}", name.strip_prefix("refs/heads/").unwrap_or(name));
        let format = "--format=%(refname) %(objectname) %(symref)";
        let listing = self.git.call("for-each-ref").args([format, &full]).text().await?;
        let found = listing.lines().find_map(|line| line.strip_prefix(&full)?.strip_prefix(' '));
        let Some((tip, alias_of)) = found.and_then(|rest| rest.split_once(' ')) else {
            return Ok(None);
        };
        let name = if alias_of.is_empty() { &full } else { alias_of }.strip_prefix("refs/heads/");
        name.map(|name| Ok(Branch { name: name.to_owned(), tip: tip.parse()? })).transpose()
    }

    /// The branch that a session lands on: `chosen`, or else the one that it started from.
    pub async fn target(&self, chosen: Option<&str>) -> Result<Branch> {
        let hint = "name the local branch to land on, as in `sybra merge ID --into BRANCH`";
        let name = chosen.or(self.workspace.target.as_deref()).ok_or_else(|| {
            Error::invalid("no branch was checked out when this session was created")
                .with_hint(hint)
        })?;
        let branch = self.branch(name).await?.ok_or_else(|| {
            let message =
                format!("there is no branch `{name}` in {}", self.workspace.repo.display());
            Error::new(ErrorKind::NotFound, message).with_hint(hint)
        })?;
        if branch.name == self.workspace.branch {
            return Err(
                Error::invalid(format!("`{name}` is the session's own branch")).with_hint(hint)
            );
        }
        Ok(branch)
    }

    /// Whether `commit` is in the history of the branch.
    pub async fn branch_has(&self, branch: &str, commit: &ObjectId) -> Result<bool> {
        let Some(branch) = self.branch(branch).await? else { return Ok(false) };
        let asked = ["--is-ancestor", commit.as_str(), branch.tip.as_str()];
        Ok(branch.tip == *commit
            || self.git.call("merge-base").args(asked).output().await?.success())
    }

    /// The user's settings.
    pub async fn settings(&self) -> Result<GitSettings> {
        GitSettings::read(&self.git).await
    }
}
