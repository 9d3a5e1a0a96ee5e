//! Choosing where a session starts, before anything is made.

use std::path::{Path, PathBuf};

use super::source::Source;
use crate::backend::RepoFile;
use crate::git::Objects;
use crate::model::{Error, ErrorKind, HostEnv, ObjectId, Result};
use crate::store::Continued;

/// What a session starts from.
#[derive(Clone, Debug, Default)]
pub(crate) enum Start {
    /// The commit that is checked out.
    #[default]
    Head,
    /// A revision, as git reads one.
    Base(String),
    /// A local or remote branch to continue. Its commits count as the session's, and a push goes
    /// back to it.
    Branch(String),
}

/// A repository and a pinned base.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(super) source: Source,
    pub(super) repo: PathBuf,
    pub(super) base: ObjectId,
    pub(super) start: ObjectId,
    pub(super) target: Option<String>,
    pub(super) upstreams: Vec<String>,
    pub(super) continues: Option<Continued>,
    pub(super) landmarks: Landmarks,
}

impl Origin {
    /// Finds the repository around `dir`, and pins the base.
    pub async fn find(env: &HostEnv, dir: &Path, start: Start) -> Result<Self> {
        let source = Source::around(env, dir).await?;
        let (landmarks, (start, continues)) =
            tokio::try_join!(Landmarks::read(&source), first_commit(&source, &start))?;

        let is_continued = |name: &String| continues.as_ref().is_some_and(|it| it.branch == *name);
        let target = match &continues {
            None => landmarks.current.clone(),
            Some(_) => landmarks.mainlines().find(|name| !is_continued(name)).cloned(),
        };
        let mainline = target.as_ref().or_else(|| landmarks.mainlines().next());
        let upstreams = mainline.map(|name| upstreams(&source, name)).unwrap_or_default();
        let base = match &continues {
            Some(_) => fork(&source, &start, &upstreams).await?.unwrap_or_else(|| start.clone()),
            None => start.clone(),
        };
        source.complete(std::slice::from_ref(&base)).await?;
        let repo = source.main_checkout();
        Ok(Self { source, repo, base, start, target, upstreams, continues, landmarks })
    }

    /// The repository's main checkout, or the repository itself if it is bare.
    pub fn repo(&self) -> &Path {
        &self.repo
    }

    /// Whether the checkout that it was found from has changes or new files that are not committed.
    pub async fn has_uncommitted(&self, sessions: &Path) -> Result<bool> {
        // No git may run in a tree that an agent has written.
        let checkout = self.source.checkout.as_ref().filter(|it| !it.starts_with(sessions));
        let Some(checkout) = checkout else { return Ok(false) };
        let status = self.source.git.clone().work_tree(checkout).call("status");
        let status =
            status.args(["--porcelain", "--untracked-files=normal", "--ignore-submodules"]);
        Ok(!status.text().await?.is_empty())
    }

    /// A file of the pinned base, of at most 1 MiB.
    pub async fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let (base, path) = (self.base.clone(), PathBuf::from(path));
        Objects::with(&self.source.git_dir, move |objects| objects.read_file(&base, &path)).await
    }

    /// The `wanted` files of the pinned base.
    pub async fn files(&self, wanted: fn(&Path) -> bool) -> Result<Vec<RepoFile>> {
        let base = self.base.clone();
        Objects::with(&self.source.git_dir, move |objects| objects.files(&base, wanted)).await
    }
}

/// The branches of a repository that have a meaning.
#[derive(Clone, Debug, Default)]
pub(super) struct Landmarks {
    /// The one that is checked out, if it has a commit.
    current: Option<String>,
    /// The default branch of each remote.
    pub defaults: Vec<String>,
    /// Which of `main` and `master` exist.
    usual: Vec<String>,
    /// Whether one is called `sybra`, so that none can be called `sybra/...`.
    pub has_sybra: bool,
}

impl Landmarks {
    async fn read(source: &Source) -> Result<Self> {
        let current = source.git.call("symbolic-ref").args(["--quiet", "HEAD"]).optional();
        let others = source.git.call("for-each-ref").arg("--format=%(refname) %(symref)");
        // The brackets keep a pattern from also matching as a prefix.
        let others =
            others.args(["refs/heads/mai[n]", "refs/heads/maste[r]", "refs/heads/sybr[a]"]);
        let (current, others) =
            tokio::try_join!(current, others.arg("refs/remotes/*/HEAD").text())?;

        let current =
            current.and_then(|it| Some(it.text().strip_prefix("refs/heads/")?.to_owned()));
        let mut found = Self { current, ..Self::default() };
        for (name, leads_to) in others.lines().filter_map(|line| line.split_once(' ')) {
            match (name.strip_prefix("refs/heads/"), name.strip_suffix("HEAD")) {
                (Some("sybra"), _) => found.has_sybra = true,
                (Some(branch), _) => found.usual.push(branch.to_owned()),
                (_, Some(remote)) => {
                    found.defaults.extend(leads_to.strip_prefix(remote).map(str::to_owned));
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// The branches that work is likely meant for, the likeliest first.
    fn mainlines(&self) -> impl Iterator<Item = &String> {
        self.current.iter().chain(&self.defaults).chain(&self.usual)
    }
}

async fn first_commit(source: &Source, start: &Start) -> Result<(ObjectId, Option<Continued>)> {
    let (revision, missing) = match start {
        Start::Branch(name) => return continued(source, name).await,
        Start::Head => {
            let message =
                format!("{} has no commit to start from", source.main_checkout().display());
            let hint = "make a first commit, or name a branch that has one with `--base`";
            ("HEAD", Error::new(ErrorKind::Repository, message).with_hint(hint))
        }
        Start::Base(revision) => {
            let hint = "name a branch, a tag or a commit, after `git fetch` if it is new";
            (&**revision, Error::invalid(format!("`{revision}` is not a commit")).with_hint(hint))
        }
    };
    Ok((source.resolve(revision).await?.ok_or(missing)?, None))
}

/// Finds `name` as a local branch, as `remote/branch`, or as a branch of some remote.
async fn continued(source: &Source, name: &str) -> Result<(ObjectId, Option<Continued>)> {
    let on = |remote: &str, branch: &str| {
        let continued = Continued { remote: Some(remote.to_owned()), branch: branch.to_owned() };
        (format!("refs/remotes/{remote}/{branch}"), continued)
    };
    // A branch made from `origin/main` tracks that, and is not meant to be pushed there.
    let tracked = tracked(source, name).filter(|(_, branch)| *branch == name);
    let local = Continued { remote: tracked.map(|it| it.0.to_owned()), branch: name.to_owned() };
    let mut remotes = source.settings.subsections("remote");
    remotes.sort_by_key(|remote| *remote != "origin");
    let spelt_out = |remote: &&str| Some(on(remote, name.strip_prefix(remote)?.strip_prefix('/')?));

    let mut places = vec![(format!("refs/heads/{name}"), local)];
    places.extend(remotes.iter().filter_map(spelt_out));
    places.extend(remotes.iter().map(|remote| on(remote, name)));
    for (full_name, continued) in places {
        let found = source.git.call("show-ref").args(["--verify", "--hash", &full_name]);
        if let Ok(commit) = found.id().await {
            return Ok((commit, Some(continued)));
        }
    }
    Err(Error::invalid(format!("there is no branch `{name}`"))
        .with_hint("run `git fetch` if it is new, and `git branch --all` to list them"))
}

/// The remote and the branch that a local branch tracks.
fn tracked<'a>(source: &'a Source, branch: &str) -> Option<(&'a str, &'a str)> {
    let setting = |name| source.settings.get(&format!("branch.{branch}.{name}"));
    let remote = setting("remote").filter(|remote| *remote != ".")?;
    Some((remote, setting("merge")?.strip_prefix("refs/heads/")?))
}

/// A branch and its counterpart on the remote, by their full names. Neither need exist.
fn upstreams(source: &Source, branch: &str) -> Vec<String> {
    let (remote, there) = tracked(source, branch).unwrap_or(("origin", branch));
    vec![format!("refs/heads/{branch}"), format!("refs/remotes/{remote}/{there}")]
}

/// Where `commit` leaves the history of `upstreams`.
async fn fork(
    source: &Source,
    commit: &ObjectId,
    upstreams: &[String],
) -> Result<Option<ObjectId>> {
    let mut tips = Vec::new();
    for name in upstreams {
        tips.extend(source.resolve(name).await?);
    }
    source.git.fork(commit, &tips).await
}
