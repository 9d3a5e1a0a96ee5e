//! Writing commits on the host, under the user's name and with the user's signature.

use std::collections::{BTreeMap, HashSet};

use super::Repo;
use super::plan::{Draft, Plan};
use crate::git::{Git, Range, RawCommit};
use crate::model::{ObjectId, Result};

/// Writes commits into the store of snapshots, with the settings of the user's repository.
pub(crate) struct Scribe<'a> {
    repo: &'a Repo,
    git: Git,
    signs: bool,
    /// The commits that have been written in place of the session's own.
    pub stand_ins: BTreeMap<ObjectId, ObjectId>,
}

impl<'a> Scribe<'a> {
    /// A scribe that reuses `stand_ins`, so that a commit that was published keeps its id.
    pub async fn new(repo: &'a Repo, stand_ins: BTreeMap<ObjectId, ObjectId>) -> Result<Self> {
        let git =
            repo.git_at_home().env("GIT_OBJECT_DIRECTORY", repo.stores.work().join("objects"));
        Ok(Self { repo, git, signs: repo.settings().await?.is_on("commit.gpgsign"), stand_ins })
    }

    /// Writes what a plan lacks, and returns its last commit.
    pub async fn carry_out(&mut self, plan: Plan) -> Result<ObjectId> {
        self.adopt(&plan.kept).await?;
        let mut tip = if plan.kept.is_empty() { plan.start } else { self.current(&plan.start) };
        for draft in &plan.line {
            let earlier = draft.stands_for.as_ref().and_then(|id| self.stand_ins.get(id));
            tip = match earlier {
                Some(earlier) => earlier.clone(),
                None => {
                    let parents = Vec::from_iter([tip].into_iter().chain(draft.joins.clone()));
                    self.commit(draft, &parents).await?
                }
            };
            self.stand_ins.extend(draft.stands_for.clone().zip(Some(tip.clone())));
        }
        match plan.join {
            Some((onto, draft)) => self.commit(&draft, &[onto, tip]).await,
            None => Ok(tip),
        }
    }

    /// Copies each commit that cannot land as it is: because it must be signed, or has a header
    /// that no review shows. One that a remote has, or that the session started from, is left alone.
    async fn adopt(&mut self, commits: &[RawCommit]) -> Result<()> {
        if !self.signs && self.stand_ins.is_empty() && commits.iter().all(|commit| commit.plain) {
            return Ok(());
        }
        let private = self.unpublished(commits).await?;
        for commit in commits.iter().filter(|commit| private.contains(commit.id.as_str())) {
            let parents: Vec<_> = commit.parents.iter().map(|id| self.current(id)).collect();
            let is_fit = !self.signs && commit.plain && parents == commit.parents;
            if !is_fit && !self.stand_ins.contains_key(&commit.id) {
                let copy = self.commit(&Draft::copy_of(commit, &commit.tree), &parents).await?;
                self.stand_ins.insert(commit.id.clone(), copy);
            }
        }
        Ok(())
    }

    async fn unpublished(&self, commits: &[RawCommit]) -> Result<HashSet<String>> {
        let Some(head) = commits.last() else { return Ok(HashSet::new()) };
        let own: HashSet<_> = commits.iter().map(|commit| &commit.id).collect();
        let below =
            commits.iter().flat_map(|commit| &commit.parents).filter(|id| !own.contains(id));
        let range = Range::of([&head.id]).without(below.chain([&self.repo.workspace.start]));
        let git = self.repo.git.clone().borrowing([self.repo.stores.work()]);
        let walk = git.call("rev-list").args(["--stdin", "--not", "--remotes"]).input(range);
        Ok(walk.text().await?.lines().map(str::to_owned).collect())
    }

    fn current(&self, commit: &ObjectId) -> ObjectId {
        self.stand_ins.get(commit).unwrap_or(commit).clone()
    }

    /// Writes one commit.
    pub async fn commit(&self, draft: &Draft, parents: &[ObjectId]) -> Result<ObjectId> {
        let mut call = self.git.clone().config("i18n.commitEncoding", "UTF-8").call("commit-tree");
        call = call.args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        if let Some(author) = draft.author.as_ref().filter(|author| !author.name.is_empty()) {
            call = call.env("GIT_AUTHOR_NAME", &author.name).env("GIT_AUTHOR_EMAIL", &author.email);
            call = call.env("GIT_AUTHOR_DATE", &author.date);
        }
        if self.signs {
            call = call.arg("-S").attended();
        }
        let call = call.arg(draft.tree.as_str()).input(format!("{}\n", draft.message.trim_end()));
        call.id().await.map_err(|error| {
            error.with_hint(
                "check that `git commit` works in the repository: your name, address and key",
            )
        })
    }

    /// Leaves the commits that follow unsigned, for those that stay in the session.
    pub fn without_signing(self) -> Self {
        Self { signs: false, ..self }
    }
}
