//! The orders that a session's owner takes, and how one reaches it.
//!
//! Whoever gives an order calls the owner's socket. If there is no owner, the caller's process
//! becomes it first, for as long as the order leaves a process alive.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Engine;
use super::owner::Owner;
use crate::backend::Message;
use crate::model::{Answer, Caps, RequestId, Result, SessionId};
use crate::process::socket;
use crate::store::{FileLock, RunOptions, create_private_dir};

/// How long to wait when the lock is held and nobody answers: an owner is arriving or leaving, or a
/// command has the session to itself.
const PAUSE: Duration = Duration::from_millis(5);

/// An order is repeated if its owner leaves without replying, so each is safe to take twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    Start(Box<NewRun>),
    Send(Message),
    Interrupt,
    Answer {
        request: RequestId,
        answer: Answer,
    },
    /// Go on after an escalation or an interruption, with any of the caps replaced.
    Continue {
        caps: Caps,
        by: String,
    },
    Stop {
        by: String,
    },
    /// Stop, and record that the person has given up.
    Kill {
        by: String,
    },
    /// End the process if the run has settled, so that the lock comes free.
    Release,
    /// Reply with the terminal's frame, and the command that joins it.
    Look,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NewRun {
    pub options: RunOptions,
    pub caps: Caps,
    pub prompt: Message,
    /// Whether it takes up the conversation of the run before it.
    pub continues: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    Done,
    Terminal { frame: String, attach: Vec<OsString> },
}

/// Proof that no run is live in a session, and that none starts until this is dropped.
#[must_use]
pub(crate) struct Lease {
    _lock: FileLock,
}

impl Engine {
    /// Gives an order, and returns once it has taken effect. Dropping the future does not recall it.
    pub async fn order(self: &Arc<Self>, id: &SessionId, order: Order) -> Result<Reply> {
        loop {
            if let Some(reply) = socket::call(self.paths(id).dir(), &order).await {
                return reply;
            }
            match self.try_own(id).await? {
                Some(lock) => return Owner::begin(self.clone(), id.clone(), lock, order).await,
                None => tokio::time::sleep(PAUSE).await,
            }
        }
    }

    /// Has the session to itself. A settled agent that is still alive is ended first; a run that is
    /// under way is an error.
    pub async fn lease(&self, id: &SessionId) -> Result<Lease> {
        loop {
            if let Some(lock) = self.try_own(id).await? {
                return Ok(Lease { _lock: lock });
            }
            socket::call::<Reply>(self.paths(id).dir(), &Order::Release).await.transpose()?;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Takes the session's lock if it is free, and cleans up after any owner that died.
    async fn try_own(&self, id: &SessionId) -> Result<Option<FileLock>> {
        let paths = self.paths(id);
        if !paths.dir().exists() {
            self.store.session(id).await?;
            create_private_dir(paths.dir())?;
        }
        let Some(lock) = FileLock::try_take(&paths.owner_lock())? else { return Ok(None) };
        self.recover(id, &lock).await?;
        Ok(Some(lock))
    }
}
