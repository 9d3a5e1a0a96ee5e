//! Keeps a session up to date with a jail that has only a copy of its files.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::Enclosure;
use crate::backend::{Command, Signal, Stdio};
use crate::model::{Context, Error, ErrorKind, EventKind, Result, SessionId};
use crate::process::socket::{Call, Server};
use crate::process::{Cell, OUTPUT_LIMIT, Piped};
use crate::store::{Store, create_private_dir};
use crate::workspace::{Cargo, Ferry, Trip};

/// How much work the loss of a jail can cost.
const PERIOD: Duration = Duration::from_secs(30);

/// How often the last trip is tried, since what it leaves behind is gone.
const LAST_TRIES: usize = 3;

/// Runs the setup script for what it makes outside the work, and prints the end of its output.
const SET_UP: &str =
    r#""$@" </dev/null >"$TMPDIR/setup.log" 2>&1 || { tail -n 1 "$TMPDIR/setup.log"; exit 1; }"#;

/// What a [`JailPlan`](super::JailPlan) needs if its sandbox copies files.
pub(crate) struct Remote {
    pub cargo: Cargo,
    pub store: Store,
}

impl Remote {
    /// Fills the enclosure's jail and starts to bring its work back. Ignored files never come back,
    /// so each jail runs `setup` again. The agent may have broken that, so a failure only warns.
    pub(super) async fn connect(&self, enclosure: &Enclosure, setup: &[String]) -> Result<Harvest> {
        let (cell, session) = (enclosure.cell.clone(), enclosure.session.clone());
        let ferry = Ferry::load(self.cargo.clone(), &cell).await?;
        if !setup.is_empty() {
            let script = Command::shell(SET_UP).args(setup);
            let process = enclosure.start(&Piped, script, Stdio::Pipes).await?;
            let output = process.output(&[], OUTPUT_LIMIT).await?;
            if !output.success() {
                let notice =
                    format!("the setup script failed in a new sandbox: {:.300}", output.text());
                self.store.record(&session, EventKind::notice(notice)).await?;
            }
            ferry.tidy(&cell).await?;
        }
        Harvest::start(ferry, cell, self.store.clone(), session)
    }
}

/// Brings the work back on a timer, when any process asks, and a last time when it is finished or
/// dropped.
pub(super) struct Harvest {
    task: JoinHandle<Result<()>>,
    wanted: Arc<Notify>,
    leaving: DropGuard,
}

struct Harvester {
    ferry: Ferry,
    cell: Arc<Cell>,
    store: Store,
    session: SessionId,
    /// The notices so far, none of which is given twice.
    told: HashSet<String>,
}

impl Harvest {
    fn start(ferry: Ferry, cell: Arc<Cell>, store: Store, session: SessionId) -> Result<Self> {
        let berth = Ferry::berth(cell.scratch());
        create_private_dir(&berth)?;
        let server = Server::bind(&berth, TaskTracker::new())?;
        let (wanted, leaving) = (Arc::new(Notify::new()), CancellationToken::new());
        let harvester = Harvester { ferry, cell, store, session, told: HashSet::new() };
        let serving = harvester.serve(server, wanted.clone(), leaving.clone());
        let task = tokio::spawn(tracing::Instrument::in_current_span(serving));
        Ok(Self { task, wanted, leaving: leaving.drop_guard() })
    }

    /// Has the next trip start now.
    pub fn hasten(&self) {
        self.wanted.notify_one();
    }

    /// Makes the last trip, and lets go of the jail.
    pub async fn finish(self) -> Result<()> {
        drop(self.leaving);
        self.task.await.or_fail(ErrorKind::Io, "bring the work out of the sandbox")?
    }
}

impl Harvester {
    async fn serve(
        mut self,
        mut server: Server<(), ()>,
        wanted: Arc<Notify>,
        leaving: CancellationToken,
    ) -> Result<()> {
        loop {
            let call = tokio::select! {
                biased;
                () = leaving.cancelled() => break,
                call = server.calls.recv() => call,
                _ = tokio::time::timeout(PERIOD, wanted.notified()) => None,
            };
            let fetched = match self.fetch(Trip::Regular).await {
                // What there is of a lost jail's work is already here.
                Err(_) if self.is_lost().await => Ok(()),
                fetched => fetched,
            };
            match (call, fetched) {
                (Some(Call { reply, .. }), fetched) => drop(reply.send(fetched)),
                (None, Err(error)) if !leaving.is_cancelled() => {
                    self.tell(format!("the work in the sandbox is not being saved: {error}")).await;
                }
                (None, _) => {}
            }
        }
        self.last_trip().await
    }

    async fn last_trip(&mut self) -> Result<()> {
        self.cell.jail().signal(Signal::Terminate).await.ok();
        let mut fetched = self.fetch(Trip::Last).await;
        for _ in 1..LAST_TRIES {
            if fetched.is_ok() || self.is_lost().await {
                break;
            }
            fetched = self.fetch(Trip::Last).await;
        }
        fetched.map_err(|error| {
            let message =
                format!("the latest work could not be brought out of the sandbox: {error}");
            Error::new(ErrorKind::SandboxLost, message)
        })
    }

    async fn fetch(&mut self, trip: Trip) -> Result<()> {
        for note in self.ferry.fetch(&self.cell, trip).await? {
            self.tell(note).await;
        }
        Ok(())
    }

    async fn is_lost(&self) -> bool {
        self.cell.jail().lost().await.is_some()
    }

    async fn tell(&mut self, notice: String) {
        if self.told.insert(notice.clone()) {
            self.store.record(&self.session, EventKind::notice(notice)).await.ok();
        }
    }
}
