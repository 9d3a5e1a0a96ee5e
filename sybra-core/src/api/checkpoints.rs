//! Listing a session's checkpoints, and going back to one.

use serde_json::json;

use super::Session;
use crate::git::Objects;
use crate::model::{AuditEntry, Checkpoint, Result};
use crate::store::{CheckpointRecord, Snapshot};
use crate::workspace::Stores;

impl Session {
    /// The numbered snapshots, oldest first. A session without a workspace has none.
    pub async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let Some(workspace) = self.engine.record(&self.id).await?.workspace else {
            return Ok(Vec::new());
        };
        Objects::with(Stores::of(&workspace).work(), move |objects| {
            (1..).zip(workspace.checkpoints).map(|(n, it)| describe(objects, n, it)).collect()
        })
        .await
    }

    /// Puts the files and `HEAD` back to a checkpoint, whatever changed them. Ignored files stay,
    /// and the agent's conversation is not rewound.
    ///
    /// It first takes another checkpoint, and returns its number: rewinding to that undoes this.
    ///
    /// No run may be under way. It runs to its end even if the future is dropped.
    pub async fn rewind(&self, number: u32) -> Result<u32> {
        let Self { engine, id } = self.clone();
        let rewind = async move {
            let _lease = engine.lease(&id).await?;
            let record = engine.store.session(&id).await?;
            crate::session::refuse_removed(&record)?;
            let undo = engine.workspace(&record)?.rewind(number).await?;
            let entry = AuditEntry::new(
                "session.rewound",
                engine.env.user(),
                format!("to checkpoint {number}"),
            );
            engine
                .store
                .audit(entry.about(&id).with_data(json!({ "to": number, "from": undo })))
                .await?;
            Ok(undo)
        };
        self.engine.complete(rewind).await
    }
}

fn describe(objects: &Objects, number: u32, record: CheckpointRecord) -> Result<Checkpoint> {
    let Snapshot { head, tree, commit, base, .. } = record.snapshot;
    Ok(Checkpoint {
        number,
        time: record.time,
        subject: objects.raw_commit(&head)?.message.lines().next().unwrap_or_default().to_owned(),
        files: objects.changes(&base, &tree)?.len(),
        uncommitted: commit != head,
        revision: commit,
        head,
    })
}
