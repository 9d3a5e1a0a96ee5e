//! Pull requests, through the user's own `gh`.

use serde_json::Value;

use super::{Destination, Repo};
use crate::backend::Command;
use crate::model::{Context, Error, ErrorKind, HostEnv, Result};
use crate::process::Piped;

/// What a pull request is to say.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wording {
    pub title: Option<String>,
    pub body: Option<String>,
    pub draft: bool,
}

/// The `gh` program, aimed at the repository that takes the pull requests.
pub(crate) struct Forge {
    gh: Command,
    /// The branch to merge into, if the forge has the session's target.
    base: Option<String>,
    /// The owner of the fork that is pushed to, if it is one.
    fork: Option<String>,
    branch: String,
}

impl Forge {
    pub async fn new(env: &HostEnv, repo: &Repo, pushed_to: &Destination) -> Result<Self> {
        let mut gh = gh(env)?.env("GIT_DIR", &repo.workspace.git_dir).dir(&repo.workspace.repo);

        let (settings, target) = (repo.settings().await?, repo.workspace.target.as_deref());
        let url = |remote: &str| settings.get(&format!("remote.{remote}.url"));
        let tracked = target.and_then(|target| settings.get(&format!("branch.{target}.remote")));
        let upstream = ["upstream"].into_iter().chain(tracked).find(|name| url(name).is_some());
        let upstream = upstream.unwrap_or(pushed_to.remote());
        if settings.subsections("remote").len() > 1 && env.get("GH_REPO").is_none() {
            gh = gh.envs(url(upstream).map(|url| ("GH_REPO", url)));
        }

        let fork = url(pushed_to.remote()).and_then(owner);
        let fork = fork.filter(|fork| Some(*fork) != url(upstream).and_then(owner));
        let mut base = target.filter(|target| *target != pushed_to.branch());
        if let Some(name) = base.map(|base| format!("refs/remotes/{upstream}/{base}")) {
            let known = repo.git.call("show-ref").args(["--verify", "--quiet", &name]).optional();
            base = known.await?.and(base);
        }
        let (base, fork) = (base.map(str::to_owned), fork.map(str::to_owned));
        Ok(Self { gh, base, fork, branch: pushed_to.branch().to_owned() })
    }

    /// The address of the branch's open pull request, if it has one.
    pub async fn find(&self) -> Result<Option<String>> {
        let fields = "--json=url,isCrossRepository,headRepositoryOwner";
        let head = format!("--head={}", self.branch);
        let listing = self.run("list", &[head, "--state=open".into(), fields.into()], "").await?;
        let open: Vec<Value> =
            serde_json::from_str(&listing).or_fail(ErrorKind::Git, "read the answer of gh")?;
        // Anyone's fork can have a branch of the same name.
        let is_ours = |request: &&Value| match &self.fork {
            Some(fork) => request["headRepositoryOwner"]["login"]
                .as_str()
                .is_some_and(|owner| owner.eq_ignore_ascii_case(fork)),
            None => request["isCrossRepository"] != true,
        };
        Ok(open.iter().find(is_ours).and_then(|request| request["url"].as_str()).map(str::to_owned))
    }

    /// Opens a pull request, and returns its address.
    pub async fn create(&self, wording: &Wording) -> Result<String> {
        let owner = self.fork.as_ref().map(|owner| format!("{owner}:")).unwrap_or_default();
        let mut flags = text_flags(wording);
        flags.push(format!("--head={owner}{}", self.branch));
        flags.extend(self.base.as_ref().map(|base| format!("--base={base}")));
        flags.extend(wording.draft.then(|| "--draft".to_owned()));
        let said = self.run("create", &flags, wording.body.as_deref().unwrap_or_default()).await?;
        Ok(said.lines().last().unwrap_or_default().to_owned())
    }

    /// Changes what `wording` gives of the pull request at `url`, and nothing else.
    pub async fn update(&self, url: &str, wording: &Wording) -> Result<()> {
        let mut flags = text_flags(wording);
        if !flags.is_empty() {
            flags.push(url.to_owned());
            self.run("edit", &flags, wording.body.as_deref().unwrap_or_default()).await?;
        }
        if wording.draft {
            self.run("ready", &["--undo".into(), url.into()], "").await?;
        }
        Ok(())
    }

    async fn run(&self, verb: &str, flags: &[String], input: &str) -> Result<String> {
        let output =
            Piped::output(self.gh.clone().args(["pr", verb]).args(flags), input.as_bytes()).await?;
        if output.success() {
            return Ok(output.text());
        }
        let said = output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        Err(Error::new(ErrorKind::Git, format!("gh pr {verb} failed: {said:.1000}"))
            .with_hint("check `gh auth status`, then try again"))
    }
}

/// The user's `gh`, with their environment, set to print plain text and ask nothing.
pub(crate) fn gh(env: &HostEnv) -> Result<Command> {
    let program = env.which("gh").ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "gh is not on PATH")
            .with_hint("install the GitHub CLI and run `gh auth login`, or use `sybra push`")
    })?;
    let unset = ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GIT_DIR"];
    Ok(Command::new(program)
        .envs(unset.into_iter().fold(env.clone(), HostEnv::without).iter())
        .env("PATH", std::env::join_paths(env.path()).unwrap_or_default())
        .envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1"), ("NO_COLOR", "1")]))
}

fn text_flags(wording: &Wording) -> Vec<String> {
    let title = wording.title.iter().map(|title| format!("--title={title}"));
    title.chain(wording.body.iter().map(|_| "--body-file=-".to_owned())).collect()
}

/// The owner in an address such as `git@host:owner/name.git`.
fn owner(url: &str) -> Option<&str> {
    url.trim_end_matches('/').rsplit(['/', ':']).nth(1)
}
