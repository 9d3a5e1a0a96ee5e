//! The [`RunContext`] that a provider is given for one process of its agent.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, pending};
use tokio::sync::{Mutex, mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::harvest::Harvest;
use super::{Door, Enclosure, Gatekeeper, JailPlan, Link, Report, prologue};
use crate::backend::{
    AgentLaunch, Connection, Hook, Input, Message, Mount, Outcome, Process, RepoFile, RunContext,
    RunSpec, Runner, Signal, Stdio, Terminal, TerminalSize,
};
use crate::decide::approvals::Case;
use crate::model::{
    Decision, Error, ErrorKind, EventKind, Inquiry, Mode, Result, Subject, ToolCall,
};
use crate::workspace::Workspace;

/// What an agent's terminal is. The owner's own `TERM`, if it has one, describes another.
const TERM: &str = "xterm-256color";

/// Yields the agent's terminal once it has been started. It is closed when the jail is.
pub(crate) type TerminalWatch = watch::Receiver<Option<Arc<dyn Terminal>>>;

pub(crate) struct AgentContext {
    spec: RunSpec,
    site: JailPlan,
    workspace: Option<Workspace>,
    runner: Arc<dyn Runner>,
    gatekeeper: Arc<Gatekeeper>,
    link: Link,
    inputs: Mutex<mpsc::UnboundedReceiver<Input>>,
    /// How many messages the provider has taken.
    taken: AtomicU64,
    hooks: Mutex<mpsc::Receiver<Hook>>,
    /// Locked for the whole of a spawn, so that closing never misses a jail that is being opened.
    stage: Mutex<Stage>,
    /// Ends the opening of a remote jail, which can take minutes.
    leaving: CancellationToken,
    terminal: watch::Sender<Option<Arc<dyn Terminal>>>,
}

enum Stage {
    Waiting(Door),
    Open { enclosure: Enclosure, exit: Option<BoxFuture<'static, i32>> },
    Closed,
}

impl AgentContext {
    /// The context, and the way to give it inputs. Dropping that tells the provider to wind down.
    pub fn new(
        spec: RunSpec,
        site: JailPlan,
        mut door: Door,
        workspace: Option<Workspace>,
        runner: Arc<dyn Runner>,
        link: Link,
    ) -> (Arc<Self>, mpsc::UnboundedSender<Input>) {
        let ((input, inputs), (hook, hooks)) = (mpsc::unbounded_channel(), mpsc::channel(16));
        door.hooks = (spec.mode == Mode::Interactive).then_some(hook);
        let context = Self {
            spec,
            site,
            workspace,
            runner,
            gatekeeper: door.gatekeeper.clone(),
            link,
            inputs: Mutex::new(inputs),
            taken: AtomicU64::new(0),
            hooks: Mutex::new(hooks),
            stage: Mutex::new(Stage::Waiting(door)),
            leaving: CancellationToken::new(),
            terminal: watch::Sender::new(None),
        };
        (Arc::new(context), input)
    }

    pub fn gatekeeper(&self) -> &Gatekeeper {
        &self.gatekeeper
    }

    pub fn terminal(&self) -> TerminalWatch {
        self.terminal.subscribe()
    }

    /// Waits for the agent's process to exit, after sending `signal` to everything in the jail.
    pub async fn exited(&self, signal: Option<Signal>) {
        if self.site.remote.is_some() {
            self.leaving.cancel();
        }
        let mut stage = self.stage.lock().await;
        let Stage::Open { enclosure, exit } = &mut *stage else {
            *stage = Stage::Closed;
            return;
        };
        let (jail, exit) = (enclosure.jail().clone(), exit.take());
        drop(stage);
        if let Some(signal) = signal {
            jail.signal(signal).await.ok();
        }
        futures::future::OptionFuture::from(exit).await;
    }

    /// Closes the jail, and lets none be opened afterwards.
    pub async fn close(&self) -> Result<()> {
        let stage = std::mem::replace(&mut *self.stage.lock().await, Stage::Closed);
        match stage {
            Stage::Open { enclosure, .. } => enclosure.close().await,
            Stage::Waiting(_) | Stage::Closed => Ok(()),
        }
    }
}

impl crate::backend::Sealed for AgentContext {}

#[async_trait]
impl RunContext for AgentContext {
    fn spec(&self) -> &RunSpec {
        &self.spec
    }

    async fn repo_files(&self, wanted: for<'a> fn(&'a Path) -> bool) -> Result<Vec<RepoFile>> {
        match &self.workspace {
            Some(workspace) => workspace.files(wanted).await,
            None => Ok(Vec::new()),
        }
    }

    async fn spawn(&self, launch: AgentLaunch) -> Result<Process> {
        let mut stage = self.stage.lock().await;
        let mut door = match std::mem::replace(&mut *stage, Stage::Closed) {
            Stage::Waiting(door) => door,
            other => {
                *stage = other;
                return Err(not_running("the agent has already been started or stopped"));
            }
        };
        let AgentLaunch { command, mounts, files, host_ports } = launch;
        door.host_ports = host_ports;
        let RunSpec { assets, install, mode, .. } = &self.spec;
        let command = prologue::wrap(command, files, &self.site.config.services, assets).await?;
        let readable = install.paths.iter().chain([assets]).map(Mount::read);
        let opening = self.site.open(door, readable.chain(mounts).collect());
        let opened = self.leaving.run_until_cancelled(opening).await;
        let enclosure = opened.ok_or_else(|| not_running("the agent has been stopped"))??;
        let (command, stdio) = match mode {
            Mode::Headless => (command, Stdio::Private),
            Mode::Interactive => {
                (command.env("TERM", TERM), Stdio::Terminal(TerminalSize::default()))
            }
        };
        let started = async {
            if self.site.sandbox.capabilities().brings_programs {
                enclosure.require(&install.program).await?;
            }
            enclosure.start(&*self.runner, command, stdio).await
        };
        let started = started.await;
        let exit = started.as_ref().ok().map(|process| process.wait().boxed());
        *stage = Stage::Open { enclosure, exit };
        started.inspect(|process| drop(self.terminal.send_replace(process.terminal.clone())))
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        let jail = match &*self.stage.lock().await {
            Stage::Open { enclosure, .. } => enclosure.jail().clone(),
            Stage::Waiting(_) | Stage::Closed => {
                return Err(not_running("the agent is not running"));
            }
        };
        jail.connect(port).await
    }

    async fn next_input(&self) -> Option<Input> {
        let input = self.inputs.lock().await.recv().await?;
        self.taken.fetch_add(matches!(input, Input::Message(_)).into(), Ordering::SeqCst);
        Some(input)
    }

    async fn next_hook(&self) -> Option<Hook> {
        self.hooks.lock().await.recv().await
    }

    async fn emit(&self, event: EventKind) {
        match &event {
            EventKind::Init { provider_session_id, .. } => {
                self.link.send(Report::Conversation(provider_session_id.clone()));
            }
            EventKind::Status { .. }
            | EventKind::Result { .. }
            | EventKind::Usage { .. }
            | EventKind::Request { .. }
            | EventKind::Answered { .. }
            | EventKind::Failover { .. } => return,
            _ => {}
        }
        self.link.emit(event).await;
    }

    async fn ask(&self, call: ToolCall) -> Decision {
        self.ask_with_dialog(Subject::Tool { call }, pending().boxed()).await
    }

    async fn inquire(&self, inquiry: Inquiry) -> Decision {
        self.ask_with_dialog(Subject::Question { inquiry }, pending().boxed()).await
    }

    async fn ask_with_dialog(&self, subject: Subject, dialog: BoxFuture<'_, Decision>) -> Decision {
        let is_plan = matches!(subject, Subject::Question { inquiry: Inquiry::Plan(_) });
        let case = match subject {
            Subject::Tool { call } => Case::tool(call, self.gatekeeper.scope()),
            Subject::Question { inquiry } => Case::inquiry(inquiry),
            _ => return Decision::deny("this is decided outside the sandbox"),
        };
        let decision = self.gatekeeper.decide_with_dialog(case, dialog).await;
        if is_plan && decision == Decision::Allow {
            self.link.send(Report::Planned);
        }
        decision
    }

    async fn delivered(&self, message: &Message) {
        self.link.send(Report::Delivered(message.id.clone()));
        if let Stage::Open { enclosure, .. } = &*self.stage.lock().await {
            enclosure.harvest.iter().for_each(Harvest::hasten);
        }
    }

    async fn working(&self) {
        self.link.send(Report::Working);
    }

    async fn settle(&self, outcome: Outcome) {
        self.link.settle(outcome, self.taken.load(Ordering::SeqCst)).await;
    }
}

fn not_running(message: &str) -> Error {
    Error::new(ErrorKind::WrongState, message)
}
