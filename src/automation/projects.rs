//! The repositories that tasks can name.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::files::fields::{or_default, time, word, words};
use super::files::{self, Document, Editable, Folder, Lock, Source, yaml};
use super::{Automation, Listing, Problem, Task};
use crate::{Error, ErrorKind, Piped, Result, Timestamp};

const KEYS: &[&str] = &[
    "id",
    "name",
    "owner",
    "repo",
    "url",
    "clone_path",
    "type",
    "status",
    "setup_commands",
    "created_at",
    "updated_at",
];

/// The project files. A project is named by its id, `owner/repo`.
#[derive(Clone, Debug)]
pub struct Projects(pub(super) Automation);

/// A repository that tasks can name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Project {
    /// `owner/repo`.
    #[serde(deserialize_with = "word")]
    pub id: String,
    /// What to call it.
    #[serde(deserialize_with = "word")]
    pub name: String,
    /// The first half of the id.
    #[serde(deserialize_with = "word")]
    pub owner: String,
    /// The second half.
    #[serde(deserialize_with = "word")]
    pub repo: String,
    /// Its address, or its folder on this machine.
    #[serde(deserialize_with = "word")]
    pub url: String,
    /// Where its sessions branch from: that folder, or Sybra's bare clone of that address.
    #[serde(deserialize_with = "word")]
    pub clone_path: PathBuf,
    /// What sort of project it is, for workflows to go by.
    #[serde(rename = "type", deserialize_with = "word")]
    pub kind: ProjectType,
    /// `ready`, unless another program wrote the file.
    #[serde(deserialize_with = "word")]
    pub status: String,
    /// Shell commands that run in the sandbox of each new session, before its agent.
    #[serde(deserialize_with = "or_default")]
    pub setup_commands: Vec<String>,
    /// When it was added.
    #[serde(deserialize_with = "time")]
    pub created_at: Option<Timestamp>,
    /// When it last changed.
    #[serde(deserialize_with = "time")]
    pub updated_at: Option<Timestamp>,
    #[serde(skip)]
    file: PathBuf,
    #[serde(flatten, skip_serializing)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    unknown: yaml::Unknown,
}

/// What sort of project one is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ProjectType {
    /// One's own.
    #[default]
    Pet,
    /// An employer's or a client's.
    Work,
}

words!(ProjectType, "a project type" { Pet = "pet", Work = "work" });

/// What an [update](Projects::update) sets.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ProjectChange {
    kind: Option<ProjectType>,
    setup_commands: Option<Vec<String>>,
}

impl ProjectChange {
    /// Sets the type.
    pub fn kind(self, kind: ProjectType) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Replaces the setup commands.
    pub fn setup_commands(self, commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { setup_commands: Some(files::fields::tidy(commands)), ..self }
    }
}

impl Projects {
    /// Every project.
    pub async fn list(&self) -> Result<Listing<Project>> {
        Ok(self.folder().list().await?.map(Arc::unwrap_or_clone))
    }

    /// One project. Letter case does not matter.
    pub async fn get(&self, id: impl AsRef<str>) -> Result<Project> {
        let (id, Listing { items, problems }) = (id.as_ref().trim(), self.list().await?);
        let stem = id.replace('/', "--");
        let broken = problems.into_iter().find(|it| it.file.file_stem() == Some(stem.as_ref()));
        items.into_iter().find(|project| project.id.eq_ignore_ascii_case(id)).ok_or_else(|| {
            broken.map(Error::from).unwrap_or_else(|| {
                Error::new(ErrorKind::NotFound, format!("there is no project `{id}`"))
                    .with_hint("run `sybra project create --url URL` to add it")
            })
        })
    }

    /// Adds a project. A folder is used where it is, and an address is cloned with the user's own git
    /// credentials. The id is the last two parts of either. If the future is dropped, call it again.
    pub async fn create(&self, url: impl AsRef<str>) -> Result<Project> {
        let mut project = self.describe(url.as_ref().trim()).await?;
        let _alone = self.lock(&project).await?;
        if self.get(&project.id).await.is_ok() {
            let message = format!("the project {} exists already", project.id);
            return Err(Error::new(ErrorKind::Conflict, message)
                .with_hint(format!("run `sybra project get {}` to see it", project.id)));
        }
        if project.is_clone() {
            self.fetch(&project).await?;
        }
        (project.created_at, project.updated_at) = (Some(Timestamp::now()), Some(Timestamp::now()));
        self.folder().create(&project.id.replace('/', "--"), project).await
    }

    /// Changes a project.
    pub async fn update(&self, id: impl AsRef<str>, change: ProjectChange) -> Result<Project> {
        let stem = Source::new(self.get(id).await?.file, "").stem();
        let apply = |project: &mut Project| {
            project.kind = change.kind.unwrap_or(project.kind);
            change.setup_commands.iter().for_each(|new| project.setup_commands.clone_from(new));
            project.updated_at = Some(Timestamp::now());
            Ok(())
        };
        self.folder().edit(&stem, apply).await
    }

    /// Forgets a project. Its repository stays, since it can hold work that is nowhere else.
    pub async fn delete(&self, id: impl AsRef<str>) -> Result<()> {
        self.folder().remove(vec![self.get(id).await?.file]).await
    }

    pub(super) async fn of(&self, task: &Task) -> Result<Option<Project>> {
        match &task.project_id {
            Some(id) => self.get(id).await.map(Some),
            None => Ok(None),
        }
    }

    /// The project's repository, after a fetch if it is a clone.
    pub(super) async fn refreshed(&self, project: &Project) -> Result<PathBuf> {
        if project.is_clone() {
            let _alone = self.lock(project).await?;
            self.fetch(project).await?;
        }
        Ok(project.clone_path.clone())
    }

    fn folder(&self) -> &Folder<Project> {
        &self.0.0.projects
    }

    async fn lock(&self, project: &Project) -> Result<Lock> {
        Lock::take(self.0.private(&format!("projects/{}.lock", slug::slugify(&project.id)))).await
    }

    async fn describe(&self, url: &str) -> Result<Project> {
        let is_address = url.split('/').next().is_some_and(|start| start.contains(':'));
        let local = match is_address {
            true => None,
            false => Some(self.0.sybra().repository(url).await?.path().to_owned()),
        };
        let url = local.as_ref().map_or(url.into(), |dir| dir.to_string_lossy());
        let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
        let mut part = || parts.next().filter(|part| !matches!(*part, "" | "." | ".."));
        let (Some(repo), Some(owner)) = (part(), part()) else {
            return Err(Error::invalid(format!(
                "`{url}` does not end in an owner and a repository"
            ))
            .with_hint("give a folder, or an address like https://example.com/owner/repo"));
        };
        let owner = owner.trim_start_matches('.');
        let clones = self.0.settings().clones_dir.clone();
        let clones = clones.unwrap_or_else(|| self.0.sybra().state_dir().join("clones"));
        Ok(Project {
            id: format!("{owner}/{repo}"),
            name: repo.into(),
            owner: owner.into(),
            repo: repo.into(),
            url: url.to_string(),
            clone_path: local.clone().unwrap_or(clones.join(owner).join(format!("{repo}.git"))),
            status: "ready".into(),
            ..Project::default()
        })
    }

    /// Makes the clone or brings it up to date. Its default branch only ever moves forward, so what
    /// was merged into it here is never lost.
    async fn fetch(&self, project: &Project) -> Result<()> {
        let (dir, url) = (project.clone_path.as_path(), OsStr::new(&project.url));
        if !tokio::fs::try_exists(dir).await.unwrap_or(true) {
            let parent = dir.parent().unwrap_or(dir).to_owned();
            let new = files::blocking(move || {
                files::create_dir(&parent)?;
                tempfile::tempdir_in(&parent).map_err(files::io_error("write in", &parent))
            });
            let new = new.await?;
            let clone = ["clone", "--bare", "--single-branch", "--"].map(OsStr::new);
            self.git(new.path(), clone.into_iter().chain([url, ".".as_ref()])).await?;
            let all = "+refs/heads/*:refs/remotes/origin/*";
            self.git(new.path(), ["config", "remote.origin.fetch", all]).await?;
            tokio::fs::rename(new.keep(), dir).await.map_err(files::io_error("create", dir))?;
        }
        if self.git(dir, ["config", "remote.origin.url"]).await? != project.url {
            let message = format!("{} is a clone of another address", dir.display());
            return Err(Error::new(ErrorKind::Conflict, message).with_hint("move it away"));
        }
        self.git(dir, ["fetch", "--prune", "origin", "+refs/heads/*:refs/remotes/origin/*"])
            .await?;
        let branch = self.git(dir, ["symbolic-ref", "--short", "HEAD"]).await?;
        let forward = format!("refs/remotes/origin/{branch}:refs/heads/{branch}");
        if self.git(dir, ["fetch", ".", &forward]).await.is_err() {
            tracing::warn!("{branch} of {} has commits that were never pushed", dir.display());
        }
        Ok(())
    }

    async fn git(
        &self,
        dir: &Path,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let sybra = self.0.sybra();
        let git = sybra.git(dir)?.args(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        let output = Piped::output(git.env("GIT_TERMINAL_PROMPT", "0"), &[]).await?;
        if output.success() {
            return Ok(output.text());
        }
        let said = output.stderr.lines().find(|line| line.starts_with("fatal"));
        let said = sybra.redact(said.unwrap_or(output.stderr.trim()));
        Err(Error::new(ErrorKind::Git, format!("cannot fetch the project: {said:.500}"))
            .with_hint("check its address, and that git reaches it without asking for a password"))
    }
}

impl Project {
    /// Whether its repository is Sybra's own copy of one elsewhere.
    pub(super) fn is_clone(&self) -> bool {
        !self.url.is_empty() && Path::new(&self.url) != self.clone_path
    }
}

impl Document for Project {
    const NOUN: &str = "project";

    fn parse(source: &Source) -> Result<Self, Vec<Problem>> {
        let project: Self = yaml::parse(source, &source.text).map_err(|problem| vec![problem])?;
        yaml::refuse_slips(source, &source.text, &project.unknown, KEYS).map_err(|it| vec![it])?;
        if project.id.is_empty() || !project.clone_path.is_absolute() {
            return Err(vec![source.problem(1, "it needs an `id`, and a `clone_path` from `/`")]);
        }
        Ok(Self { file: source.path.clone(), ..project })
    }
}

impl Editable for Project {
    fn rewrite(&self, old: Option<&Self>, source: &Source) -> Result<String> {
        yaml::patch(&source.text, old, self, KEYS)
    }
}
