//! How to drive an agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Billing, Command, Connection, Credentials, ModelRoute, Mount, Process};
use crate::model::{
    Decision, Error, EventKind, HostEnv, Inquiry, Mode, Outage, Prices, Result, Subject, ToolCall,
};

/// An agent that Sybra can run.
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// The name that it is registered and recorded under.
    fn name(&self) -> &str;

    /// What it can do.
    fn capabilities(&self) -> ProviderCapabilities;

    /// Finds the agent, without running it. The error says how to install it.
    fn locate(&self, env: &HostEnv) -> Result<Install>;

    /// The agent's program in an image, which takes the place of [`locate`](Self::locate) where the
    /// sandbox [brings programs](super::SandboxCapabilities::brings_programs). The default is the
    /// provider's name.
    fn program(&self) -> &str {
        self.name()
    }

    /// The way to the model, or `None` if the agent uses none through the gateway. The error says
    /// which credential to set. The default is `None`.
    async fn route(
        &self,
        env: &HostEnv,
        credentials: &dyn Credentials,
    ) -> Result<Option<Arc<dyn ModelRoute>>> {
        let _ = (env, credentials);
        Ok(None)
    }

    /// The variables that [`route`](Self::route) reads, the usual one for a key first. None of them
    /// enters a sandbox, even if a repository asks.
    fn credential_names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The names of the files and folders that hold the agent's settings in a repository. Writing
    /// one is red, and review flags it.
    fn settings_names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The list prices of its models.
    fn prices(&self) -> Prices {
        Prices::default()
    }

    /// Drives one process of the agent: [`spawn`](RunContext::spawn) it, pass on each
    /// [input](RunContext::next_input), [`emit`](RunContext::emit) what it does,
    /// [`ask`](RunContext::ask) before every tool call and [`settle`](RunContext::settle) when it
    /// has nothing left to do.
    ///
    /// Return once the inputs have ended and the agent has saved its conversation, or when the
    /// agent exits. An error fails the run, unless it had settled. The future is dropped, and the
    /// jail closed, if it is still pending a moment after the inputs end.
    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()>;

    /// How to carry a conversation that ran in `workdir` over to the agent's ordinary command.
    fn transcript(&self, conversation: &str, workdir: &Path, env: &HostEnv) -> Option<Transcript> {
        let _ = (conversation, workdir, env);
        None
    }
}

/// What a [`Provider`] can do. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProviderCapabilities {
    /// No tool runs before [`RunContext::ask`] has allowed it. Without this, only runs that never
    /// ask are accepted.
    pub asks_before_tools: bool,
    /// Every model request goes through its route. Without this, a cost or turn cap is refused.
    pub metered: bool,
    /// It can continue an earlier conversation.
    pub resumes: bool,
    /// It has a native interface, for [`Mode::Interactive`].
    pub interactive: bool,
    /// It honours [`RunSpec::plan`].
    pub plans: bool,
    /// It honours [`RunSpec::effort`].
    pub effort: bool,
}

/// Where an agent is installed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Install {
    /// The program to start. It prints its version when given `--version`.
    pub program: PathBuf,
    /// The files and folders that it needs, which are made readable in the jail.
    pub paths: Vec<PathBuf>,
}

impl Install {
    /// A program that needs `paths` besides the system's folders.
    pub fn new(program: impl Into<PathBuf>, paths: Vec<PathBuf>) -> Self {
        Self { program: program.into(), paths }
    }
}

/// What Sybra offers a [`Provider`] during [`run`](Provider::run). Sybra implements it, and may add
/// methods. All can be called from several tasks at once.
#[async_trait]
pub trait RunContext: super::Sealed + Send + Sync + 'static {
    /// What to run, and where.
    fn spec(&self) -> &RunSpec;

    /// The regular files of the pinned base whose paths are `wanted`, each of at most 1 MiB. The
    /// agent cannot change these. Without a workspace there are none.
    async fn repo_files(&self, wanted: for<'a> fn(&'a Path) -> bool) -> Result<Vec<RepoFile>>;

    /// Opens the jail and starts the agent in it: on private streams, or in interactive mode on a
    /// terminal. It can be called once.
    async fn spawn(&self, launch: AgentLaunch) -> Result<Process>;

    /// Connects to a port that the agent listens on.
    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>>;

    /// The next thing to pass to the agent, or `None` when it is to wind down. Cancelling loses
    /// nothing.
    async fn next_input(&self) -> Option<Input>;

    /// The next call of [`RunSpec::hook_url`]. Cancelling loses nothing.
    async fn next_hook(&self) -> Option<Hook>;

    /// Adds an event to the transcript, waiting if the journal is behind. An
    /// [`Init`](EventKind::Init) event is what lets the conversation be resumed. The kinds that
    /// only Sybra may report, such as status and usage, are ignored.
    async fn emit(&self, event: EventKind);

    /// Asks whether a tool call may run, which can take hours. Dropping the future withdraws the
    /// request. Run the call only on [`Decision::Allow`].
    async fn ask(&self, call: ToolCall) -> Decision;

    /// Puts questions or a plan to a person. Dropping the future withdraws the request.
    async fn inquire(&self, inquiry: Inquiry) -> Decision;

    /// Like [`ask`](Self::ask) or [`inquire`](Self::inquire), where the person can also answer in
    /// the agent's own interface. Any subject but a tool call or a question is denied.
    ///
    /// `dialog` is first polled once the request waits for a person, so show nothing before that.
    /// It yields the answer given there, which counts only if no other came first. Act on what this
    /// returns.
    async fn ask_with_dialog(&self, subject: Subject, dialog: BoxFuture<'_, Decision>) -> Decision;

    /// Reports that a message is in the agent's saved conversation. One that never is will be
    /// given again when the run resumes. Settling as finished implies it for every message taken.
    async fn delivered(&self, message: &Message);

    /// Reports that the agent is working without an input, as when a person typed to it.
    async fn working(&self);

    /// Reports that the agent has nothing left to do for any message taken so far.
    async fn settle(&self, outcome: Outcome);
}

/// What one process of an agent is to do. Paths and URLs are as seen inside the jail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunSpec {
    /// What [`Provider::locate`] found.
    pub install: Install,
    /// The host's environment, for finding the user's instructions. None of it is passed on.
    pub host_env: HostEnv,
    /// How the agent is hosted.
    pub mode: Mode,
    /// The model, or `None` for the agent's default.
    pub model: Option<String>,
    /// The reasoning effort, in the agent's own words, or `None` for its default.
    pub effort: Option<String>,
    /// Whether to plan, and have the plan approved, before changing anything.
    pub plan: bool,
    /// Text to add to the agent's system prompt.
    pub instructions: Option<String>,
    /// The `provider_session_id` of the conversation to continue.
    pub resume: Option<String>,
    /// The folder to work in.
    pub workdir: PathBuf,
    /// The agent's private home, which lasts as long as the session. The agent writes it, so never
    /// open a path under it from the host.
    pub home: PathBuf,
    /// An empty folder of the host for the provider to fill before it spawns. It is readable inside
    /// at the same path.
    pub assets: PathBuf,
    /// Whether [`AgentLaunch::mounts`] can put something at another path than the host's.
    pub remaps_paths: bool,
    /// The base URL of the model route, without a final slash.
    pub model_url: String,
    /// What the agent sends in place of the real credential.
    pub placeholder_key: String,
    /// How the real credential is billed, if there is a route.
    pub billing: Option<Billing>,
    /// A JSON `POST` to this URL arrives at [`RunContext::next_hook`].
    pub hook_url: String,
    /// The MCP server, over streamable HTTP, that offers the run's host tools, if it has any. The
    /// gateway asks about these calls, so the provider lets them through unasked.
    pub tools_url: Option<String>,
}

/// How to start an agent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentLaunch {
    /// The command. Its variables are added to the allowlisted ones.
    pub command: Command,
    /// What it needs besides the session's folders, its install and the assets.
    pub mounts: Vec<Mount>,
    /// Files to write afresh before it starts, by inner path. They are written from inside, so a
    /// link that the agent left there leads nowhere new.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Ports of the host's loopback that are to be reachable inside. Listen on them for the whole
    /// run, and take any caller for a stranger until it has shown a secret.
    pub host_ports: Vec<u16>,
}

impl AgentLaunch {
    /// `command`, with nothing more.
    pub fn new(command: Command) -> Self {
        Self { command, mounts: Vec::new(), files: Vec::new(), host_ports: Vec::new() }
    }
}

/// A file of the pinned base.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RepoFile {
    /// The path from the repository's root. It has no `..` in it.
    pub path: PathBuf,
    /// The content.
    pub bytes: Vec<u8>,
    /// Whether it can be run.
    pub executable: bool,
}

/// Something to pass to the agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// A user message, possibly in the middle of a turn.
    Message(Message),
    /// End the current turn and its tools, then settle as [`Outcome::Interrupted`].
    Interrupt,
}

/// A user message.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// A UUID.
    pub id: String,
    /// The text, to reach the model unchanged.
    pub text: String,
}

impl Message {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { id: uuid::Uuid::new_v4().to_string(), text: text.into() }
    }
}

/// How an agent came to have nothing left to do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It finished, with this final message.
    Finished(String),
    /// Its turn was interrupted.
    Interrupted,
    /// Its model cannot be used, as told by a structured error and never by a message's text.
    Unavailable(Outage),
    /// It failed for another reason.
    Failed(Error),
}

/// A call from inside the jail to the hook URL. Any process there can make one, so it is a hint
/// and never evidence.
#[derive(Debug)]
#[non_exhaustive]
pub struct Hook {
    /// What was posted.
    pub body: Value,
    /// Takes the response.
    pub reply: HookReply,
}

/// The way back to the caller of a [`Hook`]. Dropping it answers HTTP 500.
#[derive(Debug)]
pub struct HookReply(pub(crate) oneshot::Sender<Value>);

impl HookReply {
    /// Answers. If the caller has left, the response comes back.
    pub fn send(self, response: Value) -> Result<(), Value> {
        self.0.send(response)
    }

    /// Waits until the caller has left.
    pub async fn closed(&mut self) {
        self.0.closed().await;
    }
}

/// Where a conversation is saved, and how the agent's ordinary command takes it up. Only that one
/// file is copied, since the rest of the agent's home could make the command run anything.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transcript {
    /// The folder to search, relative to the agent's home.
    pub folder: PathBuf,
    /// How the file's name ends.
    pub suffix: String,
    /// The user's own counterpart of `folder`.
    pub destination: PathBuf,
    /// The command that then resumes the conversation.
    pub resume: Command,
}

impl Transcript {
    /// The file under `folder` whose name ends in `suffix`, to be copied under `destination`.
    pub fn new(folder: PathBuf, suffix: String, destination: PathBuf, resume: Command) -> Self {
        Self { folder, suffix, destination, resume }
    }
}
