//! A repository's configuration, and what the user has granted it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::Sybra;
use crate::model::{AuditEntry, Context, Error, ErrorKind, Result};
use crate::session::{Engine, LoadedConfig, propose_config};
use crate::workspace::{CONFIG_FOLDERS, Origin, Spares, Start};

impl Sybra {
    /// The repository around `dir`, with its configuration as committed at `HEAD`.
    pub async fn repository(&self, dir: impl AsRef<Path>) -> Result<Repository> {
        Repository::find(&self.engine, dir.as_ref(), Start::Head).await
    }

    /// Like [`repository`](Self::repository), at another revision.
    pub async fn repository_at(
        &self,
        dir: impl AsRef<Path>,
        revision: impl Into<String>,
    ) -> Result<Repository> {
        Repository::find(&self.engine, dir.as_ref(), Start::Base(revision.into())).await
    }

    /// Checks out a spare tree of the repository around `dir`, so that its next session starts in a
    /// moment, even from another commit. Returns whether it has one. This takes seconds, so call it
    /// in the background, after each session that you create.
    ///
    /// It makes none for under 1,000 files, for a sparse checkout, or when the disk is nearly full,
    /// and drops the oldest of others to stay within [`Settings::spare_limit`](crate::Settings).
    /// Nothing is written to the repository. It runs to its end even if the future is dropped.
    pub async fn prewarm(&self, dir: impl AsRef<Path>) -> Result<bool> {
        let (engine, dir) = (self.engine.clone(), dir.as_ref().to_owned());
        let make = async move {
            Spares(engine.store.paths()).make(&engine.env, &dir, engine.settings.spare_limit).await
        };
        self.engine.complete(make).await
    }
}

/// A repository at one commit. What it shows is what [`trust`](Self::trust) approves, whatever has
/// been committed since.
pub struct Repository {
    engine: Arc<Engine>,
    origin: Origin,
    loaded: LoadedConfig,
}

/// A file of a repository that grants sessions something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ConfigFile {
    /// The path from the repository's root.
    pub path: PathBuf,
    /// The content.
    pub text: String,
}

impl Repository {
    async fn find(engine: &Arc<Engine>, dir: &Path, start: Start) -> Result<Self> {
        let origin = Origin::find(&engine.env, dir, start).await?;
        let loaded = engine.load_config(&origin).await?;
        Ok(Self { engine: engine.clone(), origin, loaded })
    }

    /// The main checkout, or the repository itself if it is bare.
    pub fn path(&self) -> &Path {
        self.origin.repo()
    }

    /// Whether the checkout has changes or new files that are not committed, which a new session
    /// would lack. A session's own worktree is not looked at.
    pub async fn has_uncommitted_changes(&self) -> Result<bool> {
        self.origin.has_uncommitted(&self.engine.store.paths().sessions()).await
    }

    /// The committed files that need trust: the configuration and `.worktreeinclude`.
    pub fn config_files(&self) -> Vec<ConfigFile> {
        let sources = self.loaded.sources.iter();
        sources
            .map(|file| ConfigFile { path: file.path.clone().into(), text: file.text.clone() })
            .collect()
    }

    /// What the configuration makes readable, with links followed.
    pub fn readable_paths(&self) -> Vec<&Path> {
        self.loaded.config.read.values().map(PathBuf::as_path).collect()
    }

    /// Whether sessions can start: the files are trusted as they are, or there are none.
    pub async fn is_trusted(&self) -> Result<bool> {
        let trusted = self.engine.store.trusted(self.path()).await?;
        Ok(self.loaded.sources.is_empty() || trusted.contains(&self.loaded.hash()))
    }

    /// Approves [`config_files`](Self::config_files) by their content, for this repository.
    pub async fn trust(&self) -> Result<()> {
        if self.loaded.sources.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, "no configuration is committed in this repository")
                .with_hint("commit .sybra/config.toml, which `sybra init` proposes; without one, nothing needs trust"));
        }
        self.engine.store.trust(self.path(), &self.loaded.hash()).await?;
        self.audit("repository.trusted").await
    }

    /// The approvals that were saved for the repository, in words.
    pub async fn saved_approvals(&self) -> Result<Vec<String>> {
        self.engine.store.grants(self.path()).await
    }

    /// Withdraws all trust and every saved approval. Sessions keep the configuration that they have.
    pub async fn revoke(&self) -> Result<()> {
        self.engine.store.revoke(self.path()).await?;
        self.audit("repository.revoked").await
    }

    /// A configuration for the user to read and commit. Its hosts are those that the repository's
    /// lockfiles and the user's own package managers name.
    pub async fn propose_config(&self) -> Result<ConfigFile> {
        let text = propose_config(&self.origin, &self.engine.env).await?;
        Ok(ConfigFile { path: Path::new(CONFIG_FOLDERS[0]).join("config.toml"), text })
    }

    /// The JSON Schema of `.sybra/config.toml`.
    #[cfg(feature = "schema")]
    pub fn config_schema() -> schemars::Schema {
        schemars::schema_for!(crate::session::RepositoryConfig)
    }

    async fn audit(&self, kind: &str) -> Result<()> {
        let entry = AuditEntry::new(kind, self.engine.env.user(), self.path().to_string_lossy());
        self.engine.store.audit(entry).await
    }
}

impl ConfigFile {
    /// Writes the file into the checkout around `dir`, and returns where. It overwrites nothing.
    pub async fn create_in(&self, dir: impl AsRef<Path>) -> Result<PathBuf> {
        let (dir, Self { path, text }) = (dir.as_ref().to_owned(), self.clone());
        crate::store::blocking(move || {
            let dir = dir.canonicalize().on_path("resolve", &dir)?;
            let root =
                dir.ancestors().find(|folder| folder.join(".git").exists()).ok_or_else(|| {
                    Error::new(
                        ErrorKind::Repository,
                        format!("{} is not in a checkout", dir.display()),
                    )
                    .with_hint("run it in a worktree of the repository")
                })?;
            let file = root.join(path);
            if let Some(existing) =
                CONFIG_FOLDERS.iter().map(|f| root.join(f).join("config.toml")).find(|f| f.exists())
            {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("{} exists already", existing.display()),
                )
                .with_hint("edit it, or run `sybra init --print` to see what would be proposed"));
            }
            std::fs::create_dir_all(file.parent().unwrap_or(root)).on_path("create", &file)?;
            let mut created = std::fs::File::create_new(&file).on_path("create", &file)?;
            std::io::Write::write_all(&mut created, text.as_bytes()).on_path("write", &file)?;
            Ok(file)
        })
        .await
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Repository").field(&self.path()).finish()
    }
}
