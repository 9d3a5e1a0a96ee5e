//! Work that gets done while nobody watches: tasks, workflows, loops and the orchestrator.
//!
//! A [`Task`] is a Markdown file, a [`Workflow`] is a graph of steps that carries one out, and a
//! [`Loop`] is an agent on a schedule. All are plain files that people may edit at any time.
//! [`Automation::serve`] acts on them. This module uses nothing but the crate's public API.
//!
//! ```no_run
//! use sybra::HostEnv;
//! use sybra::automation::{Automation, AutomationSettings, NewTask};
//!
//! # async fn example() -> sybra::Result<()> {
//! let builder = sybra::builder("/var/lib/my-tool", HostEnv::capture());
//! let automation = Automation::open(builder, AutomationSettings::default()).await?;
//!
//! let project = automation.projects().create("https://example.test/acme/app").await?;
//! let task = NewTask::new("Fix the flaky login test").project(project.id);
//! automation.tasks().create(task).await?;
//!
//! automation.serve(async { tokio::signal::ctrl_c().await.ok() }).await?;
//! # Ok(()) }
//! ```

mod activity;
mod files;
mod forge;
mod loops;
mod orchestrator;
mod projects;
mod serve;
mod settings;
mod tasks;
mod tools;
mod workflows;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use self::activity::{Activity, ActivityQuery, ActivitySummary};
use self::files::Folder;
pub use self::files::{Listing, Problem};
pub use self::loops::{Loop, LoopRun, Loops, NewLoop};
pub use self::orchestrator::Orchestrator;
pub use self::projects::{Project, ProjectChange, ProjectType, Projects};
pub use self::settings::AutomationSettings;
pub use self::tasks::{
    AgentRun, Board, NewTask, Note, Priority, Task, TaskChange, TaskStatus, TaskType, Tasks,
};
pub use self::workflows::{
    StepRecord, StepStatus, Workflow, WorkflowRun, WorkflowState, Workflows,
};
use crate::{AuditEntry, Builder, Error, ErrorKind, Result, Session, SessionId, Status, Sybra};

/// The tasks, projects, workflows and loops of one state folder.
///
/// It is cheap to clone, and any number of processes can use one folder at once. Keep a clone for
/// as long as its agents run, since their host tools work through it.
#[derive(Clone)]
pub struct Automation(Arc<Shared>);

struct Shared {
    sybra: Sybra,
    settings: AutomationSettings,
    tasks: Folder<Task>,
    projects: Folder<Project>,
    workflows: Folder<Workflow>,
    loops: Folder<Loop>,
}

impl Automation {
    /// Registers the host tools for agents on `builder`, and opens it. Only the runs of tasks, loops
    /// and the orchestrator are offered those tools. Nothing is started.
    pub async fn open(builder: Builder, settings: AutomationSettings) -> Result<Self> {
        let link = Arc::new(OnceLock::new());
        let sybra = tools::register(builder, &link).open().await?;
        let dir = |chosen: &Option<PathBuf>, name| {
            chosen.clone().unwrap_or_else(|| sybra.state_dir().join(name))
        };
        let shared = Arc::new(Shared {
            tasks: Folder::new(dir(&settings.tasks_dir, "tasks")),
            projects: Folder::new(dir(&settings.projects_dir, "projects")),
            workflows: Folder::new(dir(&None, "workflows")),
            loops: Folder::new(dir(&settings.loops_dir, "loop-agents")),
            sybra,
            settings,
        });
        link.get_or_init(|| Arc::downgrade(&shared));
        Ok(Self(shared))
    }

    /// The sessions underneath.
    pub fn sybra(&self) -> &Sybra {
        &self.0.sybra
    }

    /// The task board.
    pub fn tasks(&self) -> Tasks {
        Tasks(self.clone())
    }

    /// The repositories that tasks can name.
    pub fn projects(&self) -> Projects {
        Projects(self.clone())
    }

    /// The workflows, built in and the user's own.
    pub fn workflows(&self) -> Workflows {
        Workflows(self.clone())
    }

    /// The agents that run on a schedule.
    pub fn loops(&self) -> Loops {
        Loops(self.clone())
    }

    /// The agent that looks after the board.
    pub fn orchestrator(&self) -> Orchestrator {
        Orchestrator(self.clone())
    }

    /// The settings that it was built with.
    pub fn settings(&self) -> &AutomationSettings {
        &self.0.settings
    }

    /// Where a lock or a record that is not for people to edit is kept.
    fn private(&self, name: &str) -> PathBuf {
        self.sybra().state_dir().join("state/automation").join(name)
    }

    /// The name that a person's decisions are recorded under.
    fn user(&self) -> &str {
        self.sybra().env().user()
    }

    /// The session `id`, unless it has been removed.
    async fn present(&self, id: Option<&SessionId>) -> Result<Option<Session>> {
        let Some(id) = id else { return Ok(None) };
        match self.sybra().get(id).await {
            Ok(session) if session.info().await?.status != Status::Removed => Ok(Some(session)),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    /// Adds an entry to the audit log and to the trace.
    async fn record(&self, entry: AuditEntry) -> Result<()> {
        tracing::info!("{}: {}", entry.kind, entry.summary.escape_debug());
        self.sybra().record(entry).await
    }

    /// The start of an agent's or a program's text, with secrets masked, to be kept in a file.
    fn excerpt(&self, text: &str) -> String {
        format!("{:.2000}", self.sybra().redact(text.trim()))
    }
}

impl fmt::Debug for Automation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Automation").field(self.sybra()).finish()
    }
}

/// The name that what automation does by itself is recorded under.
const SYBRA: &str = "sybra";

/// Whether an error says nothing about the task, so that its work is tried again and not given up.
fn is_passing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Busy | ErrorKind::Storage)
}

/// Marks as passing a refusal to start an agent in this state, as during a shutdown.
fn for_later(error: Error) -> Error {
    match error.kind() {
        ErrorKind::WrongState => error
            .hint()
            .into_iter()
            .fold(Error::new(ErrorKind::Busy, error.message()), Error::with_hint),
        _ => error,
    }
}

/// Eight random hexadecimal digits.
fn new_id() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}
