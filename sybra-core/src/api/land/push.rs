//! Publishing an approved revision: a push, and a pull request.

use serde::Serialize;
use serde_json::json;

use super::{conflict, nothing_to_land};
use crate::api::{Approved, Session};
use crate::model::{AuditEntry, ErrorKind, ObjectId, Result, SessionId};
use crate::review::{Destination, Forge, MergeOrder, Plan, Repo, Scribe, Strategy, Wording};
use crate::store::{FileLock, PushRecord, SessionRecord, Snapshot};

/// Where to [push](Session::push). The default is where the session was last pushed.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Push {
    branch: Option<String>,
    remote: Option<String>,
}

impl Push {
    /// Names the branch on the remote. At first the default is the branch that the session
    /// continues, or else the name of its own.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: Some(name.into()), ..self }
    }

    /// Names one of the repository's remotes. At first the default is the one that git would use.
    pub fn remote(self, name: impl Into<String>) -> Self {
        Self { remote: Some(name.into()), ..self }
    }
}

/// What a [pull request](Session::pull_request) says.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PullRequest {
    wording: Wording,
    push: Push,
}

impl PullRequest {
    /// Sets the title. A new pull request has the session's by default.
    pub fn title(mut self, text: impl Into<String>) -> Self {
        self.wording.title = Some(text.into());
        self
    }

    /// Sets the description. A new pull request lists the commits by default.
    pub fn body(mut self, text: impl Into<String>) -> Self {
        self.wording.body = Some(text.into());
        self
    }

    /// Marks it as a draft.
    pub fn draft(mut self) -> Self {
        self.wording.draft = true;
        self
    }

    /// Says where its branch is pushed.
    pub fn push(self, push: Push) -> Self {
        Self { push, ..self }
    }
}

/// A push that is done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pushed {
    /// The session.
    pub session: SessionId,
    /// The revision that was published.
    pub revision: ObjectId,
    /// The remote's name.
    pub remote: String,
    /// The branch on the remote.
    pub branch: String,
    /// Where that branch is now.
    pub commit: ObjectId,
    /// The address of the pull request, if one was asked for.
    pub url: Option<String>,
}

impl Session {
    /// Publishes exactly the approved revision, with the user's own git credentials. No hook runs.
    ///
    /// `main`, `master` and the remote's default branch are [`ErrorKind::ProtectedBranch`]. A push
    /// can replace what this session pushed before, and nothing else. It runs to its end even if the
    /// future is dropped.
    pub async fn push(&self, approved: &Approved, to: Push) -> Result<Pushed> {
        let (session, approved) = (self.clone(), approved.clone());
        self.engine
            .complete(async move { session.push_and_propose(&approved, to, None).await })
            .await
    }

    /// [Pushes](Self::push), and opens a pull request through the user's `gh`. If the branch has an
    /// open one, that is updated with whatever `request` sets.
    pub async fn pull_request(&self, approved: &Approved, request: PullRequest) -> Result<Pushed> {
        let (session, approved, PullRequest { wording, push }) =
            (self.clone(), approved.clone(), request);
        self.engine
            .complete(async move { session.push_and_propose(&approved, push, Some(wording)).await })
            .await
    }

    async fn push_and_propose(
        &self,
        approved: &Approved,
        to: Push,
        wording: Option<Wording>,
    ) -> Result<Pushed> {
        let Self { engine, id } = self;
        let revision = approved.open(id)?;
        let _alone = FileLock::take(engine.paths(id).dir().join("push.lock")).await?;
        let record = engine.store.session(id).await?;
        let repo = self.repo(&record)?;
        let place = self.destination(&record, &repo, to, approved.by()).await?;
        // Asking the forge first finds a missing login before anything is published.
        let mut proposal = None;
        if let Some(wording) = wording {
            let forge = Forge::new(&engine.env, &repo, &place).await?;
            proposal = Some((forge.find().await?, forge, wording));
        }

        let commit = self.send_commits(&record, &repo, &revision, &place).await?;
        let (remote, branch) = (place.remote().to_owned(), place.branch().to_owned());
        let mut pushed = Pushed {
            session: id.clone(),
            revision: revision.commit.clone(),
            remote,
            branch,
            commit,
            url: None,
        };
        let audit = |kind: &str, summary: String, pushed: &Pushed| {
            engine.store.audit(
                AuditEntry::new(kind, approved.by(), summary).about(id).with_data(json!(pushed)),
            )
        };
        audit(
            "session.pushed",
            format!("{} to {}/{}", record.title, pushed.remote, pushed.branch),
            &pushed,
        )
        .await?;

        let url = match proposal {
            None => return Ok(pushed),
            Some((Some(url), forge, wording)) => {
                forge.update(&url, &wording).await.map(|()| url)?
            }
            Some((None, forge, mut wording)) => {
                wording.title.get_or_insert(record.title);
                wording.body.get_or_insert(list_commits(&repo, revision).await?);
                forge.create(&wording).await?
            }
        };
        pushed.url = Some(url.clone());
        audit("session.proposed", url, &pushed).await.map(|()| pushed)
    }

    async fn destination(
        &self,
        record: &SessionRecord,
        repo: &Repo,
        to: Push,
        by: &str,
    ) -> Result<Destination> {
        let last = record.review.pushes.last().map(|push| (Some(&push.remote), &push.branch));
        let continued =
            repo.workspace.continues.as_ref().map(|it| (it.remote.as_ref(), &it.branch));
        let (remote, branch) = last.or(continued).unwrap_or((None, &repo.workspace.branch));
        let (remote, branch) =
            (to.remote.as_ref().or(remote), to.branch.as_ref().unwrap_or(branch));
        let place = Destination::resolve(repo, remote.map(String::as_str), branch).await;
        if let Err(refusal) = &place
            && refusal.kind() == ErrorKind::ProtectedBranch
        {
            self.engine
                .store
                .audit(AuditEntry::new("push.refused", by, refusal.message()).about(&self.id))
                .await?;
        }
        place
    }

    /// Writes the commits that stand for the revision, pushes them, and returns the last.
    async fn send_commits(
        &self,
        record: &SessionRecord,
        repo: &Repo,
        revision: &Snapshot,
        place: &Destination,
    ) -> Result<ObjectId> {
        let Self { engine, id } = self;
        let workspace = engine.workspace(record)?;
        workspace.check_submodules(revision).await?;
        let mut scribe = Scribe::new(repo, record.review.stand_ins.clone()).await?;
        let commit = scribe.carry_out(plan(record, repo, revision).await?).await?;
        repo.stores.pin(id, &commit)?;
        workspace.hand_over(&commit).await?;

        let (remote, branch) = (place.remote().to_owned(), place.branch().to_owned());
        let push = PushRecord { remote, branch, commit: commit.clone() };
        let is_same_place =
            |a: &PushRecord, b: &PushRecord| (&a.remote, &a.branch) == (&b.remote, &b.branch);
        let ours = record.review.pushes.iter().find(|earlier| is_same_place(earlier, &push));
        // What the session started from can be anyone's work, so a push that drops it replaces nothing.
        let (new, start) = (commit.clone(), repo.workspace.start.clone());
        let keeps_start = repo.objects(move |objects| objects.descends(&new, &start)).await?;
        place
            .push(repo, &commit, ours.filter(|_| keeps_start).map(|earlier| &earlier.commit))
            .await?;
        workspace.pushed(revision).await?;

        let stand_ins = scribe.stand_ins;
        let change = move |record: &mut SessionRecord| {
            record.review.pushes.retain(|earlier| !is_same_place(earlier, &push));
            record.review.pushes.push(push);
            record.review.stand_ins = stand_ins;
            Ok(())
        };
        engine.store.update(id, change).await.map(|()| commit)
    }
}

/// The commits to push. They start from the base, unless that was merged as other commits: then
/// its own history was meant to stay behind, and they start from those.
async fn plan(record: &SessionRecord, repo: &Repo, revision: &Snapshot) -> Result<Plan> {
    let (id, merged_as) = (record.id.clone(), record.review.merged_as.get(&revision.base).cloned());
    let (revision, onto, title) = (revision.clone(), revision.base.clone(), record.title.clone());
    let mut order =
        MergeOrder { revision, onto, strategy: Strategy::Publish, title, message: None };
    let target = repo.workspace.target.clone().unwrap_or_default();
    repo.objects(move |objects| {
        if let Some(landed) = merged_as
            && !objects.descends(&landed, &order.onto)?
        {
            order.onto = landed;
        }
        let plan = order.plan(objects)?.map_err(|paths| conflict(&id, &target, &paths))?;
        if plan.is_empty() { Err(nothing_to_land(&id)) } else { Ok(plan) }
    })
    .await
}

async fn list_commits(repo: &Repo, Snapshot { base, head, .. }: Snapshot) -> Result<String> {
    let commits = repo.objects(move |objects| objects.commits_since(&[&base], &head)).await?;
    Ok(commits.iter().map(|commit| format!("- {}\n", commit.subject())).collect())
}
