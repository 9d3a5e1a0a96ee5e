//! Landing an approved revision on a local branch.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::{conflict, nothing_to_land};
use crate::api::{Approved, Session};
use crate::model::{AuditEntry, Error, ErrorKind, ObjectId, Result, SessionId, Status};
use crate::review::{Branch, MergeOrder, Receipt, Repo, Scribe, Strategy, Turn};
use crate::session::Engine;
use crate::store::{SessionRecord, Snapshot};

/// How to [merge](Session::merge).
///
/// The default keeps the session's commits. The branch moves forward to them where it can, and
/// otherwise gets a merge commit. If the branch lacks the session's base, they are rebased onto it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Merge {
    strategy: Strategy,
    onto: Option<String>,
    message: Option<String>,
}

impl Merge {
    /// Lands the whole change as one commit.
    pub fn squash() -> Self {
        Self { strategy: Strategy::Squash, ..Self::default() }
    }

    /// Copies the session's commits onto the branch, with no merge commit.
    pub fn rebase() -> Self {
        Self { strategy: Strategy::Rebase, ..Self::default() }
    }

    /// Lands on this local branch. The default is the one that was checked out at creation.
    pub fn onto(self, branch: impl Into<String>) -> Self {
        Self { onto: Some(branch.into()), ..self }
    }

    /// Sets the message of the squashed commit or the merge commit, or where there is neither, of
    /// the commit of uncommitted work. The default is made from the session's title.
    pub fn message(self, text: impl Into<String>) -> Self {
        Self { message: Some(text.into()), ..self }
    }
}

/// A merge that is done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Merged {
    /// The session.
    pub session: SessionId,
    /// The revision that landed.
    pub revision: ObjectId,
    /// The branch that it landed on.
    pub branch: String,
    /// Where the branch is now.
    pub commit: ObjectId,
    /// Where the branch was. It equals `commit` if the branch had the whole change already.
    pub previous: ObjectId,
}

impl Session {
    /// Lands exactly the approved revision on a local branch, merging from the pinned base.
    ///
    /// Where the branch is checked out, its files follow, and the user's own changes there are kept.
    /// If one of those is in the way, or the change conflicts with the branch, the error is
    /// [`ErrorKind::Conflict`] and nothing has changed. A submodule at a commit that only the session
    /// has is [`ErrorKind::UnlandedWork`]. No hook runs. The session's status becomes `merged`, unless
    /// it has done more since the approval.
    ///
    /// Merges in one repository take turns. This runs to its end even if the future is dropped. If
    /// the process dies, the next [`open`](crate::Builder::open) finishes or undoes it.
    pub async fn merge(&self, approved: &Approved, how: Merge) -> Result<Merged> {
        if how.message.as_ref().is_some_and(|message| message.trim().is_empty()) {
            return Err(
                Error::invalid("the message is empty").with_hint("leave it out for the default")
            );
        }
        let (session, revision, by) =
            (self.clone(), approved.open(&self.id)?, approved.by().to_owned());
        self.engine.complete(async move { session.land(revision, by, how).await }).await
    }

    async fn land(&self, revision: Snapshot, by: String, how: Merge) -> Result<Merged> {
        let Self { engine, id } = self;
        let _lease = engine.lease(id).await?;
        let now = self.revision(&engine.store.session(id).await?).await?;
        let is_all = now.commit == revision.commit;
        let record = engine.store.session(id).await?;
        let repo = self.repo(&record)?;
        engine.workspace(&record)?.check_submodules(&revision).await?;

        let turn = Turn::wait(engine.store.paths(), repo.clone()).await?;
        resume(engine, &turn).await?;
        let target = repo.target(how.onto.as_deref()).await?;
        let new = self.write_commits(&record, &repo, &revision, &target, how).await?;
        let Branch { name: branch, tip: old } = target;
        let receipt = Receipt { session: id.clone(), revision, is_all, by, branch, old, new };
        if receipt.new != receipt.old {
            engine.workspace(&record)?.hand_over(&receipt.new).await?;
            turn.land(receipt.clone(), engine.store.paths().root()).await?;
        }
        book(engine, &receipt).await?;
        turn.close().await?;
        let Receipt { session, revision, branch, old, new, .. } = receipt;
        Ok(Merged { session, revision: revision.commit, branch, commit: new, previous: old })
    }

    /// Writes the commits that are to land, and returns the last.
    async fn write_commits(
        &self,
        record: &SessionRecord,
        repo: &Repo,
        revision: &Snapshot,
        target: &Branch,
        how: Merge,
    ) -> Result<ObjectId> {
        let id = &self.id;
        self.engine.workspace(record)?.take_in(&target.tip).await?;
        let (strategy, message, title) = (how.strategy, how.message, record.title.clone());
        let order = MergeOrder {
            revision: revision.clone(),
            onto: target.tip.clone(),
            strategy,
            title,
            message,
        };
        let session = id.clone();
        let plan = repo.objects(move |objects| {
            if order.is_empty(objects)? {
                Err(nothing_to_land(&session))
            } else {
                order.plan(objects)
            }
        });
        let plan = plan.await?.map_err(|paths| conflict(id, &target.name, &paths))?;
        Scribe::new(repo, record.review.stand_ins.clone()).await?.carry_out(plan).await
    }
}

/// Finishes or undoes each merge whose process died. With none, it costs one look at a folder.
pub(in crate::api) async fn recover(engine: Arc<Engine>) {
    for turn in Turn::abandoned(engine.store.paths(), &engine.env) {
        if let Err(error) = resume(&engine, &turn).await {
            tracing::warn!("cannot recover from an interrupted merge: {error:#}");
        }
    }
}

async fn resume(engine: &Engine, turn: &Turn) -> Result<()> {
    let Some(receipt) = turn.recover().await? else { return Ok(()) };
    match book(engine, &receipt).await {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => turn.close().await,
    }
}

/// Records a merge whose branch has moved. It is safe to repeat.
async fn book(engine: &Engine, receipt: &Receipt) -> Result<()> {
    let Receipt { session, revision, is_all, by, branch, old, new } = receipt.clone();
    let record = engine.store.session(&session).await?;
    engine.workspace(&record)?.landed(&revision).await?;
    let merged_as = (revision.commit.clone(), new.clone());
    let change = move |record: &mut SessionRecord| {
        record.review.merged_as.extend([merged_as]);
        let is_at_rest = record.status.is_settled() && !record.status.needs_person();
        if is_all && is_at_rest && record.status != Status::Removed {
            record.status = Status::Merged;
        }
        Ok(())
    };
    engine.store.update(&session, change).await?;
    let entry = AuditEntry::new("session.merged", by, format!("{} into {branch}", record.title));
    let data =
        json!({ "revision": revision.commit, "branch": branch, "previous": old, "commit": new });
    engine.store.audit(entry.about(&session).with_data(data)).await
}
