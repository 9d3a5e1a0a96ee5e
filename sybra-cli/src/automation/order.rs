//! The calls of automation that start agents, and so are made in an owner's process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sybra::Result;
use sybra::automation::Automation;

use crate::app::App;
use crate::owner::{Job, Owner, Started, while_notifying};

/// Each says what it returns. `repo` is the command's folder, for tasks that name no project.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Returns [`Started`].
    StartTask { task: String, repo: PathBuf },
    /// Returns `()` once the workflow has ended or waits.
    RunWorkflow { workflow: String, task: String, repo: PathBuf },
    /// Returns `()` once the workflow has ended or waits again.
    Act { task: String, action: String, values: Vec<(String, String)>, repo: PathBuf },
    /// Returns the `LoopRun`.
    RunLoop { id: String, repo: PathBuf },
    /// Returns [`Started`].
    Say { text: String, repo: PathBuf },
}

impl From<Order> for Job {
    fn from(order: Order) -> Self {
        Self::Automation(Box::new(order))
    }
}

impl Order {
    pub async fn perform(self, owner: &Owner) -> Result<Value> {
        let (Self::StartTask { repo, .. }
        | Self::RunWorkflow { repo, .. }
        | Self::Act { repo, .. }
        | Self::RunLoop { repo, .. }
        | Self::Say { repo, .. }) = &self;
        let app = &owner.app;
        let automation = owner.keep(open_to_run(app, repo.clone()).await?);
        let (sybra, workflows) = (automation.sybra(), automation.workflows());
        let (known, session) = match self {
            Self::StartTask { task, repo } => {
                let known = match automation.tasks().get(&task).await?.agent_session {
                    Some(id) => async { sybra.get(id).await?.last_seq().await }.await.ok(),
                    None => None,
                };
                let session = automation.tasks().start_in(task, repo).await?;
                // A session that was removed is replaced by a new one.
                let is_new = session.info().await?.runs.len() == 1;
                (known.filter(|_| !is_new), session)
            }
            Self::Say { text, .. } => {
                let known = automation.orchestrator().start().await?.last_seq().await?;
                (Some(known), automation.orchestrator().say(text).await?)
            }
            Self::RunWorkflow { workflow, task, .. } => {
                return while_notifying(app, sybra, workflows.run(workflow, task))
                    .await
                    .map(|_| Value::Null);
            }
            Self::Act { task, action, values, .. } => {
                return while_notifying(app, sybra, workflows.act(task, action, values))
                    .await
                    .map(|_| Value::Null);
            }
            Self::RunLoop { id, .. } => return Ok(json!(automation.loops().run_now(id).await?)),
        };
        let seq = known.unwrap_or(0) + 1;
        owner.announce(&session, seq)?;
        Ok(json!(Started { session: session.id().clone(), seq }))
    }
}

/// Opens the library with all that agents need.
pub(super) async fn open_to_run(app: &App, repo: PathBuf) -> Result<Automation> {
    app.open_in(app.builder_with_tools().await?, Some(repo)).await
}
