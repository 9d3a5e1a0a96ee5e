//! Package caches, which give a setup script what an earlier one downloaded.
//!
//! A cache is taken from a new session's home once its setup script has ended and before any agent
//! has started, so it holds only what a branch's own commit put there. Every session gets a copy,
//! and never a link or a mount, so what it does to that reaches no one else.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::folders::{self, children};
use super::stores::{Stores, hex};
use super::{Site, Workspace};
use crate::model::{Context, Result};
use crate::store::{FileLock, Paths, blocking, create_private_dir};

/// Where package managers keep their downloads, within a home.
const FOLDERS: [&str; 16] = [
    ".bun/install/cache",
    ".bundle/cache",
    ".cache",
    ".cargo/git/db",
    ".cargo/registry/cache",
    ".cargo/registry/index",
    ".gradle/caches/modules-2",
    ".gradle/wrapper/dists",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".npm/_cacache",
    ".nuget/packages",
    ".yarn/berry/cache",
    "Library/Caches",
    "Library/pnpm/store",
    "go/pkg/mod/cache/download",
];

const MAX_BYTES: u64 = 4 << 30;
const MAX_ENTRIES: usize = 500_000;

/// How many caches a repository keeps.
const MAX_CACHES: usize = 3;

/// The caches that one session may start from, and the one that it may replace.
pub(crate) struct Caches {
    paths: Paths,
    stores: Stores,
    /// The best comes first.
    sources: Vec<Cache>,
    own: Option<Cache>,
    commit: String,
}

/// One branch's cache for one sandbox: a partial `home`, and the `commit` that made it.
#[derive(Clone)]
struct Cache(PathBuf);

impl Workspace {
    /// A session that starts at the tip of a default branch, or of its target, fills that branch's
    /// cache. Nothing that another branch has filled reaches a default branch's sessions.
    pub async fn caches(&self) -> Result<Caches> {
        let site = self.site().await?;
        let Site { record, stores, .. } = &site;
        let mut defaults = record.protected.clone();
        defaults.extend(["main", "master"].map(String::from));
        let at_start = site.repo_git()?.call("for-each-ref").arg("--format=%(refname)");
        let at_start = at_start.arg(format!("--points-at={}", record.start));
        let at_start = at_start.args(["refs/heads", "refs/remotes/origin"]).text().await?;
        let is_at_start = |branch: &&String| {
            let names = [format!("refs/heads/{branch}"), format!("refs/remotes/origin/{branch}")];
            at_start.lines().any(|found| names.iter().any(|name| name == found))
        };

        let first = defaults.iter().find(is_at_start).or(record.target.as_ref());
        let cache = |branch: &String| {
            let key = Sha256::digest(format!("{}\0{branch}", self.sandbox.name()));
            Cache(stores.caches().join(hex(&key[..8])))
        };
        Ok(Caches {
            paths: self.store.paths().clone(),
            stores: stores.clone(),
            sources: first.into_iter().chain(&defaults).map(cache).collect(),
            own: first.filter(is_at_start).map(cache),
            commit: record.start.to_string(),
        })
    }
}

impl Caches {
    /// Copies the best cache into a `home` that is still empty, whole or not at all.
    pub async fn fill(&self, home: PathBuf) -> Result<()> {
        let _lock = self.stores.lock_caches().await?;
        let Some(cache) = self.sources.iter().find(|it| it.commit().is_some()).cloned() else {
            return Ok(());
        };
        blocking(move || {
            let copied = Contents::of(&cache.home()).copy_to(&home);
            if copied.is_err() {
                children(&home).iter().try_for_each(|part| folders::delete(part))?;
            }
            copied?;
            folders::touch(&cache.0)
        })
        .await
    }

    /// Keeps the downloads in `home`, if the session may and they are more than the cache has. No
    /// process may be live in that home.
    pub async fn keep(self, home: PathBuf) -> Result<()> {
        let Some(own) = self.own.clone() else { return Ok(()) };
        let _lock = self.stores.lock_caches().await?;
        if own.commit().as_ref() == Some(&self.commit) {
            return Ok(());
        }
        blocking(move || {
            let found = Contents::of(&home);
            if found.bytes > MAX_BYTES || found.entries.len() > MAX_ENTRIES {
                // What old lockfiles needed has piled up, so the next session starts afresh.
                return folders::trash(&self.paths, &own.0);
            }
            if found.entries.len() <= Contents::of(&own.home()).entries.len() {
                return Ok(());
            }
            // The commit is written last, so a cache that was cut short has none.
            folders::trash(&self.paths, &own.0)?;
            found.copy_to(&own.home())?;
            folders::replace(&own.0.join("commit"), &self.commit)?;

            let mut all = children(&self.stores.caches());
            all.sort_by_key(|dir| {
                std::cmp::Reverse(dir.metadata().and_then(|it| it.modified()).ok())
            });
            all.iter().skip(MAX_CACHES).try_for_each(|dir| folders::trash(&self.paths, dir))
        })
        .await
    }
}

impl Stores {
    fn caches(&self) -> PathBuf {
        self.dir().join("caches")
    }

    async fn lock_caches(&self) -> Result<FileLock> {
        FileLock::take(self.caches().with_extension("lock")).await
    }

    /// Moves the repository's package caches to the trash.
    pub async fn trash_caches(&self, paths: &Paths) -> Result<()> {
        let _lock = self.lock_caches().await?;
        folders::trash(paths, &self.caches())
    }
}

impl Cache {
    fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    fn commit(&self) -> Option<String> {
        fs::read_to_string(self.0.join("commit")).ok()
    }
}

/// What the [`FOLDERS`] of a home hold, found without following a link.
struct Contents {
    home: PathBuf,
    /// Relative to the home. A folder comes before what is in it.
    entries: Vec<(PathBuf, fs::FileType)>,
    bytes: u64,
}

impl Contents {
    fn of(home: &Path) -> Self {
        let is_folder = |up: &Path| home.join(up).symlink_metadata().is_ok_and(|it| it.is_dir());
        let (mut entries, mut bytes) = (Vec::new(), 0_u64);
        for top in FOLDERS.map(Path::new).into_iter().filter(|it| it.ancestors().all(is_folder)) {
            folders::visit(&home.join(top), |path, found| {
                bytes = bytes.saturating_add(found.len());
                entries.extend(path.strip_prefix(home).map(|it| (it.into(), found.file_type())));
            });
        }
        Self { home: home.into(), entries, bytes }
    }

    fn copy_to(&self, home: &Path) -> Result<()> {
        for (path, kind) in &self.entries {
            let (from, to) = (self.home.join(path), home.join(path));
            if kind.is_dir() {
                create_private_dir(&to)?;
            } else if kind.is_file() {
                fs::copy(&from, &to).on_path("copy", &from)?;
            } else if kind.is_symlink() {
                copy_link(&from, &to).on_path("copy", &from)?;
            }
        }
        Ok(())
    }
}

/// An absolute link is left out, since it would lead into the home of the session that made it.
fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    let target = fs::read_link(from)?;
    if target.is_absolute() { Ok(()) } else { std::os::unix::fs::symlink(target, to) }
}
