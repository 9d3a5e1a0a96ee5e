//! Pushing one commit to one branch, and the branches that are never pushed to.

use super::Repo;
use crate::git::{Git, GitSettings, failure};
use crate::model::{Error, ErrorKind, ObjectId, Result};

/// A branch on one of the repository's remotes, which is known not to be protected.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    remote: String,
    branch: String,
}

impl Destination {
    /// Picks the remote as git would, unless one is named, and checks the branch against it.
    pub async fn resolve(repo: &Repo, remote: Option<&str>, spelling: &str) -> Result<Self> {
        let settings = repo.settings().await?;
        let remotes = settings.subsections("remote");
        let branch = branch_name(spelling);
        let listed = repo.workspace.protected.iter().map(String::as_str);
        for name in ["main", "master", "HEAD", "@"].into_iter().chain(listed) {
            check_differs(spelling, name, &remotes)?;
        }
        let full = format!("refs/heads/{branch}");
        let is_plain = !branch.starts_with(['-', '+']) && !branch.starts_with("refs/");
        if !is_plain || repo.git.call("check-ref-format").arg(&full).optional().await?.is_none() {
            return Err(Error::invalid(format!("`{spelling}` is not the name of a branch"))
                .with_hint("give a plain name, such as `fix-login`"));
        }

        let remote = pick_remote(repo, &settings, remote)?;
        for name in protected_on(repo, &remote, branch).await? {
            check_differs(spelling, &name, &remotes)?;
        }
        Ok(Self { remote, branch: branch.to_owned() })
    }

    pub fn remote(&self) -> &str {
        &self.remote
    }

    pub fn branch(&self) -> &str {
        &self.branch
    }

    /// Pushes `commit`. The only commit that it may replace is `ours`, from an earlier push.
    pub async fn push(
        &self,
        repo: &Repo,
        commit: &ObjectId,
        ours: Option<&ObjectId>,
    ) -> Result<()> {
        let Self { remote, branch } = self;
        let git = repo.git_at_home().config(&format!("remote.{remote}.mirror"), "false");
        if repo.workspace.git_dir.join(&repo.workspace.borrowed.lfs).join("objects").exists() {
            // The hook that would send the large files does not run.
            git.call("lfs").args(["push", "--", remote, commit.as_str()]).attended().run().await?;
        }
        let attempt = |lease: Option<&ObjectId>| {
            git.call("push")
                .args(["--porcelain", "--no-follow-tags", "--recurse-submodules=no"])
                .args(lease.map(|ours| format!("--force-with-lease=refs/heads/{branch}:{ours}")))
                .args(["--", remote, &format!("{commit}:refs/heads/{branch}")])
                .attended()
                .output()
        };
        let mut output = attempt(ours).await?;
        if ours.is_some() && output.text().contains("(stale info)") {
            // The branch was deleted or has moved, and can still take a push that replaces nothing.
            output = attempt(None).await?;
        }
        if output.success() {
            return Ok(());
        }
        if output.text().contains("\t[rejected]") {
            let message = format!("`{branch}` on {remote} has commits that the session lacks");
            return Err(Error::new(ErrorKind::Conflict, message).with_hint(
                "push to another branch, or start a session from that one to continue it",
            ));
        }
        Err(failure("push", &output.stderr)
            .with_hint(format!("check that `git push {remote}` works in the repository")))
    }
}

/// The branch that a spelling such as `refs/heads/x` stands for.
fn branch_name(spelling: &str) -> &str {
    ["refs/heads/", "heads/"].iter().find_map(|p| spelling.strip_prefix(p)).unwrap_or(spelling)
}

/// Refuses any spelling that a person, git or a file system could take for `protected`.
fn check_differs(spelling: &str, protected: &str, remotes: &[&str]) -> Result<()> {
    let lower = spelling.trim().to_lowercase();
    let mut name = lower.rsplit(':').next().unwrap_or_default().trim_start_matches('+');
    let prefixes = ["refs", "heads", "remotes"].iter().chain(remotes);
    let prefixes: Vec<_> = prefixes.map(|prefix| prefix.to_lowercase()).collect();
    while name != protected.to_lowercase() {
        let shorter =
            prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)?.strip_prefix('/'));
        let Some(shorter) = shorter else { return Ok(()) };
        name = shorter;
    }
    let message = format!("`{spelling}` is a protected branch, which Sybra never pushes to");
    Err(Error::new(ErrorKind::ProtectedBranch, message)
        .with_hint("push to another branch and open a pull request, or merge locally"))
}

fn pick_remote(repo: &Repo, settings: &GitSettings, named: Option<&str>) -> Result<String> {
    let remotes = settings.subsections("remote");
    let target = repo.workspace.target.as_deref().unwrap_or(&repo.workspace.branch);
    let of_target = |key| settings.get(&format!("branch.{target}.{key}"));
    let only = remotes.first().copied().filter(|_| remotes.len() == 1);
    let usual = [
        of_target("pushremote"),
        settings.get("remote.pushdefault"),
        of_target("remote"),
        Some("origin"),
        only,
    ];
    let candidates = if named.is_some() { &[named][..] } else { &usual };
    if let Some(remote) = candidates.iter().flatten().find(|name| remotes.contains(name)) {
        return Ok((*remote).to_owned());
    }
    let message = named
        .map_or("there is no default remote".into(), |name| format!("there is no remote `{name}`"));
    Err(Error::new(ErrorKind::NotFound, message).with_hint(match remotes[..] {
        [] => "add one with `git remote add origin URL`".to_owned(),
        _ => format!("name one of: {}", remotes.join(", ")),
    }))
}

/// The remote's default branch, as each address that it is pushed to tells it now. `branch` is
/// among them if it is an alias there, or cannot be told from the default.
async fn protected_on(repo: &Repo, remote: &str, branch: &str) -> Result<Vec<String>> {
    let git = repo.git_at_home();
    let fetch_url = git.call("remote").args(["get-url", "--", remote]).text().await?;
    let push_urls =
        git.call("remote").args(["get-url", "--push", "--all", "--", remote]).text().await?;
    let full = format!("refs/heads/{branch}");
    let mut protected = Vec::new();
    for url in push_urls.lines() {
        let asked = ["--symref", "--", if url == fetch_url { remote } else { url }, "HEAD", &full];
        let listing =
            git.call("ls-remote").args(asked).attended().text().await.map_err(|error| {
                error.with_hint(format!("check that `git fetch {remote}` works in the repository"))
            })?;
        // An alias is listed twice, and first with what it stands for.
        let value = |name| listing.lines().find_map(|l| l.strip_suffix(name)?.strip_suffix('\t'));
        let (head, own) = (value("HEAD"), value(&full));
        match head.map(|head| head.strip_prefix("ref: refs/heads/")) {
            Some(Some(default)) => protected.push(default.to_owned()),
            Some(None) => protected.extend((head == own).then(|| branch.to_owned())),
            None => protected.extend(unborn_default(repo, &git, url).await),
        }
        protected.extend(own.filter(|own| own.starts_with("ref: ")).map(|_| branch.to_owned()));
    }
    Ok(protected)
}

/// The default branch of a remote on which it has no commit yet. Only a clone is told that, and
/// this one fetches nothing.
async fn unborn_default(repo: &Repo, git: &Git, url: &str) -> Option<String> {
    let scratch = tempfile::tempdir_in(&repo.workspace.stores).ok()?;
    let clone = scratch.path().join("clone.git");
    let git = git.clone().config("init.defaultBranch", "main");
    let flags = ["--bare", "--no-local", "--single-branch", "--no-tags", "--template=", "--", url];
    git.call("clone").args(flags).arg(&clone).attended().run().await.ok()?;
    let head = git.env("GIT_DIR", clone).call("symbolic-ref").arg("HEAD").text().await.ok()?;
    Some(branch_name(&head).to_owned())
}
