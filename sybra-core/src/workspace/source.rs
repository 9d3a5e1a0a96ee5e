//! The user's repository, as found from one of its folders.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::settings::HashFormat;
use crate::git::{Git, GitSettings, Range, failure};
use crate::model::{Context, Error, ErrorKind, HostEnv, ObjectId, Result};

/// A repository of the user's, or one of its submodules.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub env: HostEnv,
    /// Git for [`own_dir`](Self::own_dir).
    pub git: Git,
    /// The git directory of the checkout that it was found from.
    pub own_dir: PathBuf,
    /// The git directory that all its checkouts share.
    pub git_dir: PathBuf,
    /// The checkout that it was found from.
    pub checkout: Option<PathBuf>,
    pub format: HashFormat,
    pub settings: GitSettings,
}

impl Source {
    pub async fn around(env: &HostEnv, dir: &Path) -> Result<Self> {
        let dir = dir
            .canonicalize()
            .or_fail(ErrorKind::Repository, format_args!("open {}", dir.display()))
            .map_err(|error| error.with_hint("name a folder of a git repository"))?;
        if !dir.is_dir() {
            return Err(not_a_repository(&dir, ""));
        }
        let git = Git::around(env, &dir)?;
        let places = git.call("rev-parse").args(["--git-dir", "--git-common-dir"]);
        let places = places.args(["--show-object-format", "--is-inside-work-tree", "--show-cdup"]);
        let (places, settings) = tokio::join!(places.output(), GitSettings::read(&git));
        let places = places?;
        let lines: Vec<_> = places.stdout.split(|byte| *byte == b'\n').collect();
        let (true, [own_dir, git_dir, format, is_inside, up, ..]) = (places.success(), &lines[..])
        else {
            return Err(not_a_repository(&dir, &places.stderr));
        };
        let resolve = |line: &[u8]| {
            let path = dir.join(OsStr::from_bytes(line));
            path.canonicalize().on_path("resolve", &path)
        };
        let own_dir = resolve(own_dir)?;
        Ok(Self {
            env: env.clone(),
            git: Git::new(env, &own_dir)?,
            own_dir,
            git_dir: resolve(git_dir)?,
            checkout: (is_inside == b"true").then(|| resolve(up)).transpose()?,
            format: if format == b"sha256" { HashFormat::Sha256 } else { HashFormat::Sha1 },
            settings: settings?,
        })
    }

    /// The submodule at `path`, if the user has checked it out.
    pub async fn submodule(&self, path: &Path) -> Option<Self> {
        for checkout in self.checkout.iter().cloned().chain([self.main_checkout()]) {
            let dir = checkout.join(path);
            if let Ok(found) = Self::around(&self.env, &dir).await
                && found.checkout.as_ref() == Some(&dir)
                && found.format == self.format
            {
                return Some(found);
            }
        }
        None
    }

    /// The main checkout, or the repository itself if it has none.
    pub fn main_checkout(&self) -> PathBuf {
        let named = self.settings.get("core.worktree").map(|path| self.git_dir.join(path));
        let above = self.git_dir.parent().filter(|_| self.git_dir.ends_with(".git"));
        (self.checkout.clone().filter(|_| self.own_dir == self.git_dir))
            .or_else(|| named?.canonicalize().ok())
            .unwrap_or_else(|| above.unwrap_or(&self.git_dir).to_owned())
    }

    /// The commit that a revision, as a user writes one, stands for.
    pub async fn resolve(&self, revision: &str) -> Result<Option<ObjectId>> {
        let call = self.git.call("rev-parse").args(["--quiet", "--verify", "--end-of-options"]);
        let found = call.arg(format!("{revision}^{{commit}}")).output().await?;
        found.success().then(|| found.text().parse()).transpose()
    }

    /// The commits whose parents a shallow clone lacks.
    pub fn boundary(&self) -> BTreeSet<ObjectId> {
        read_boundary(&self.git_dir)
    }

    /// The remote that a partial clone gets its missing objects from.
    pub fn promisor(&self) -> Option<&str> {
        let mut remotes = self.settings.subsections("remote").into_iter();
        let promises = |remote: &&str| self.settings.is_on(&format!("remote.{remote}.promisor"));
        self.settings.get("extensions.partialclone").or_else(|| remotes.find(promises))
    }

    /// In a partial clone, fetches what these commits' files lack, in as few requests as can be.
    pub async fn complete(&self, commits: &[ObjectId]) -> Result<()> {
        let Some(remote) = self.promisor() else { return Ok(()) };
        let mut asked = String::new();
        loop {
            let list = self.git.call("rev-list").args(["--objects", "--no-object-names"]);
            let list = list.args(["--no-walk", "--missing=print", "--stdin"]);
            let list = list.input(Range::of(commits)).text().await?;
            let missing = list.lines().filter_map(|line| line.strip_prefix('?'));
            let missing: String = missing.map(|id| format!("{id}\n")).collect();
            if missing.is_empty() || missing == asked {
                return Ok(());
            }
            let git = self.git.clone().config("fetch.negotiationAlgorithm", "noop");
            let fetch = git.call("fetch").args(["--quiet", "--no-tags", "--no-write-fetch-head"]);
            let fetch = fetch.args(["--recurse-submodules=no", "--filter=blob:none", "--stdin"]);
            fetch.args(["--", remote]).input(&*missing).attended().run().await.map_err(
                |error| error.with_hint("this is a partial clone, so its remote must be reachable"),
            )?;
            asked = missing;
        }
    }
}

/// The commits that a git directory's `shallow` file lists.
pub(super) fn read_boundary(git_dir: &Path) -> BTreeSet<ObjectId> {
    let listed = std::fs::read_to_string(git_dir.join("shallow")).unwrap_or_default();
    listed.lines().filter_map(|line| line.parse().ok()).collect()
}

fn not_a_repository(dir: &Path, said: &str) -> Error {
    if said.is_empty() || said.contains("not a git repository") {
        let message = format!("{} is not in a git repository", dir.display());
        return Error::new(ErrorKind::Repository, message)
            .with_hint("run this in a repository, name one with `--repo`, or run `git init`");
    }
    Error::new(ErrorKind::Repository, failure("rev-parse", said).message())
        .with_hint(format!("check that `git status` works in {}", dir.display()))
}
