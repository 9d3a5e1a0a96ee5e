//! Early warning of merges that would not go through.

use std::collections::HashMap;
use std::path::PathBuf;

use futures::{StreamExt, stream};
use serde::Serialize;

use crate::api::Session;
use crate::git::{Footprint, Sides};
use crate::model::{Result, SessionId, Status, serialize_paths};
use crate::store::{Selection, SessionRecord, Snapshot};

/// How many other sessions have a snapshot taken at once.
const AT_ONCE: usize = 4;

/// Something that a session's work cannot be merged with as it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Conflict {
    /// The name of the target branch, or the id of another session.
    pub with: String,
    /// That session, if it is one.
    pub session: Option<SessionId>,
    /// The files that conflict.
    #[serde(serialize_with = "serialize_paths")]
    pub paths: Vec<PathBuf>,
}

impl Session {
    /// Tries merging the session's work, uncommitted work included, with its target and with each
    /// other unmerged session of the repository that has the same target. Nothing is changed.
    pub async fn conflicts(&self) -> Result<Vec<Conflict>> {
        let record = self.engine.record(&self.id).await?;
        if record.workspace.is_none() || record.status == Status::Removed {
            return Ok(Vec::new());
        }
        let own = self.revision(&record).await?;
        let repo = self.repo(&self.engine.store.session(&self.id).await?)?;
        if own.commit == own.base {
            return Ok(Vec::new());
        }
        let mut target = None;
        if let Some(name) = &repo.workspace.target
            && let Some(branch) = repo.branch(name).await?
        {
            self.engine.workspace(&record)?.take_in(&branch.tip).await?;
            target = Some(branch);
        }
        let siblings = self.siblings(&record).await?;

        repo.objects(move |objects| {
            objects.write_nothing();
            let onto =
                |target| objects.merge(Sides { base: &own.base, session: &own.commit, target });
            let mut found = Vec::new();
            if let Some(target) = &target {
                let paths = onto(&target.tip)?.conflicts;
                found.push(Conflict { with: target.name.clone(), session: None, paths });
            }
            // From a sibling's base, what lies between the two bases is nobody's change.
            let mut on_base = HashMap::new();
            for (id, Snapshot { base, commit, .. }) in &siblings {
                if !on_base.contains_key(base) {
                    let tree = onto(base)?.tree;
                    on_base.insert(base, (Footprint::of(objects.changes(base, &tree)?), tree));
                }
                let (footprint, session) = &on_base[base];
                if !footprint.could_meet(&objects.changes(base, commit)?) {
                    continue;
                }
                let paths = objects.merge(Sides { base, session, target: commit })?.conflicts;
                found.push(Conflict { with: id.to_string(), session: Some(id.clone()), paths });
            }
            found.retain(|conflict| !conflict.paths.is_empty());
            Ok(found)
        })
        .await
    }

    /// The work of the other sessions that head for the same branch. A damaged one is left out.
    async fn siblings(&self, of: &SessionRecord) -> Result<Vec<(SessionId, Snapshot)>> {
        let heading = |record: &SessionRecord| {
            record.workspace.as_ref().map(|it| (it.stores.clone(), it.target.clone()))
        };
        let mut others = self.engine.store.sessions(Selection::Present).await?;
        others.retain(|other| {
            other.id != of.id && other.status != Status::Merged && heading(other) == heading(of)
        });
        let look = |other: SessionRecord| async move {
            Some((other.id.clone(), self.revision(&other).await.ok()?))
        };
        let found: Vec<_> = stream::iter(others).map(look).buffered(AT_ONCE).collect().await;
        Ok(found.into_iter().flatten().filter(|(_, work)| work.commit != work.base).collect())
    }
}
