//! Bringing the target's newer commits into a session.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::Session;
use crate::backend::Command;
use crate::git::{Blend, Sides, index_info};
use crate::model::{
    AuditEntry, Error, ErrorKind, ObjectId, Result, SessionId, path_text, serialize_paths,
};
use crate::review::{Branch, Draft, Repo, Scribe};
use crate::store::{SessionRecord, Snapshot};

/// Marks the conflicts of a merge that is under way, as `git merge` does, and words its message.
const MARK_CONFLICTS: &str = r#"set -e
git update-index -z --index-info
printf '%s\n' "$1" >"$(git rev-parse --git-path MERGE_MSG)""#;

/// What a [sync](Session::sync) did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Synced {
    /// The session.
    pub session: SessionId,
    /// The target.
    pub branch: String,
    /// The target's commit.
    pub commit: ObjectId,
    /// Whether the session had that commit already, so that nothing was done.
    pub up_to_date: bool,
    /// The files that conflict. The merge is unfinished until the agent resolves them.
    #[serde(serialize_with = "serialize_paths")]
    pub conflicts: Vec<PathBuf>,
}

impl Synced {
    /// The message that asks the agent to resolve the conflicts, if there are any. Pass it to
    /// [`Session::send`].
    pub fn prompt(&self) -> Option<String> {
        let files: String =
            self.conflicts.iter().map(|path| format!("\n- {:?}", path_text(path))).collect();
        (!files.is_empty()).then(|| {
            format!(
                "The branch {} has moved on, and merging it into your work stopped at conflicts in \
                 these files:\n{files}\n\nResolve each so that it keeps the intent of both sides and \
                 has no conflict markers. Check that everything still works, then complete the merge \
                 with `git add` and `git commit`.",
                self.branch
            )
        })
    }
}

impl Session {
    /// Merges the target's newer commits into the session, whose base then moves to them.
    ///
    /// Uncommitted work is kept. At a conflict it is committed first, and the tree is left in the
    /// middle of the merge, with markers in the files: send the agent [`Synced::prompt`].
    ///
    /// No run may be under way. It runs to its end even if the future is dropped.
    pub async fn sync(&self) -> Result<Synced> {
        let session = self.clone();
        self.engine.complete(async move { session.take_target().await }).await
    }

    async fn take_target(&self) -> Result<Synced> {
        let Self { engine, id } = self;
        let _lease = engine.lease(id).await?;
        let own = self.revision(&engine.store.session(id).await?).await?;
        if own.merging.is_some() {
            return Err(Error::new(ErrorKind::WrongState, format!("session {id} is in the middle of a merge"))
                .with_hint(format!("run `sybra send {id} 'Finish the merge'`, or `sybra exec {id} -- git merge --abort`")));
        }
        let record = engine.store.session(id).await?;
        let (repo, workspace) = (self.repo(&record)?, engine.workspace(&record)?);
        let target = repo.target(None).await?;
        workspace.take_in(&target.tip).await?;

        let (branch, commit) = (target.name.clone(), target.tip.clone());
        let mut synced =
            Synced { session: id.clone(), branch, commit, up_to_date: true, conflicts: Vec::new() };
        let Some(trial) = Trial::of(&repo, &own, &target.tip).await? else { return Ok(synced) };

        let message = format!("Merge branch '{}'", target.name);
        workspace.move_to(&trial.outcome(&record, &repo, own, &target, &message).await?).await?;
        if !trial.whole.conflicts.is_empty() {
            let mark = Command::shell(MARK_CONFLICTS).arg(&message);
            self.inside(mark, &unmerged(&trial.whole)).await?;
        }
        (synced.up_to_date, synced.conflicts) = (false, trial.whole.conflicts);
        let entry = AuditEntry::new("session.synced", engine.env.user(), message);
        engine.store.audit(entry.about(id).with_data(json!(synced))).await.map(|()| synced)
    }

    /// Runs a command in the session's jail. It is an error unless it succeeds.
    async fn inside(&self, command: Command, input: &[u8]) -> Result<()> {
        let (process, execution) = self.exec(command).start().await?;
        let (output, _) = tokio::try_join!(process.output(input, 1 << 20), execution.finish())?;
        if output.success() { Ok(()) } else { Err(crate::git::failure("merge", &output.stderr)) }
    }
}

/// The target, merged with a session's work.
struct Trial {
    /// With all of it.
    whole: Blend,
    /// With its commits alone.
    committed: Blend,
    /// Whether all of those commits have landed, or there are none.
    is_behind: bool,
}

impl Trial {
    /// The trial, unless the session has `target` already.
    async fn of(repo: &Repo, own: &Snapshot, target: &ObjectId) -> Result<Option<Self>> {
        let (Snapshot { base, head, commit, .. }, target) = (own.clone(), target.clone());
        repo.objects(move |objects| {
            if objects.descends(&base, &target)? {
                return Ok(None);
            }
            let merge = |session| objects.merge(Sides { base: &base, session, target: &target });
            let (whole, committed) = (merge(&commit)?, merge(&head)?);
            let is_behind = objects.commits_since(&[&base, &target], &head)?.is_empty();
            Ok(Some(Self { whole, committed, is_behind }))
        })
        .await
    }

    /// Writes the commits of the state that the session is to be in.
    async fn outcome(
        &self,
        record: &SessionRecord,
        repo: &Repo,
        own: Snapshot,
        target: &Branch,
        message: &str,
    ) -> Result<Snapshot> {
        let scribe = Scribe::new(repo, Default::default()).await?.without_signing();
        let write = async |tree: &ObjectId, message: &str, parents: &[ObjectId]| {
            scribe.commit(&Draft::new(tree, message), parents).await
        };
        let commit_all = async || match own.commit == own.head {
            true => Ok(own.head.clone()),
            false => write(&own.tree, &record.title, std::slice::from_ref(&own.head)).await,
        };
        let (tree, tip) = (self.whole.tree.clone(), target.tip.clone());
        let merging = (!self.whole.conflicts.is_empty()).then(|| tip.clone());
        let head = if merging.is_some() {
            commit_all().await?
        } else if self.is_behind {
            tip.clone()
        } else if self.committed.conflicts.is_empty() {
            write(&self.committed.tree, message, &[own.head.clone(), tip.clone()]).await?
        } else {
            write(&tree, message, &[commit_all().await?, tip.clone()]).await?
        };
        // This commit only carries the files into the tree.
        let commit = write(&tree, "Uncommitted work", std::slice::from_ref(&head)).await?;
        Ok(Snapshot { head, merging, tree, commit, base: tip })
    }
}

/// The input for `git update-index` that marks the conflicting paths as unmerged.
fn unmerged(blend: &Blend) -> Vec<u8> {
    let mut input = Vec::new();
    for versions in blend.stages.chunk_by(|a, b| a.0 == b.0) {
        // Mode 0 drops the merged entry.
        let (path, _, any) = &versions[0];
        input.extend(
            [format!("0 {}\t", any.id).as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat(),
        );
        input.extend(
            versions.iter().flat_map(|(path, stage, version)| index_info(path, *stage, version)),
        );
    }
    input
}
