//! Describing a session or a run before it starts.

mod launch;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::launch::message;
use crate::model::{Ask, Caps, Host, Mode, Progress, SessionId, Usd};
use crate::session::{Engine, OnProgress};
use crate::store::RunOptions;
use crate::workspace::Start;

/// A session, or a new run of one, that is about to start.
///
/// It comes from [`Sybra::session`](crate::Sybra::session),
/// [`Sybra::conversation`](crate::Sybra::conversation) or [`Session::run`](crate::Session::run).
/// What is not set here comes from the repository's configuration, and then from the
/// [`Settings`](crate::Settings).
#[must_use = "nothing happens until `start` or `create`"]
pub struct SessionBuilder {
    engine: Arc<Engine>,
    target: Target,
    prompt: String,
    session: NewSession,
    choices: Choices,
    /// The options that have no default to look up.
    options: RunOptions,
    caps: Caps,
    continues: bool,
}

pub(super) enum Target {
    Repository(PathBuf),
    Nowhere,
    Existing(SessionId),
}

/// What applies only when a session is made.
#[derive(Default)]
struct NewSession {
    title: Option<String>,
    start: Option<Start>,
    sandbox: Option<String>,
    key: Option<String>,
    labels: BTreeMap<String, String>,
    setup: Vec<String>,
    progress: Option<OnProgress>,
}

/// The options of a run that fall back on the settings.
#[derive(Default)]
struct Choices {
    provider: Option<String>,
    mode: Option<Mode>,
    runner: Option<String>,
    ask: Option<Ask>,
    tools: Option<Vec<String>>,
}

/// The session. A new run of an existing session refuses these.
impl SessionBuilder {
    pub(super) fn new(engine: Arc<Engine>, target: Target, prompt: String) -> Self {
        let (session, choices, options, caps) = Default::default();
        Self { engine, target, prompt, session, choices, options, caps, continues: false }
    }

    /// Sets the title, which also names the branch. The default is the start of the prompt.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.session.title = Some(title.into());
        self
    }

    /// Starts from this revision. The default is the repository's `HEAD`.
    pub fn base(mut self, revision: impl Into<String>) -> Self {
        self.session.start = Some(Start::Base(revision.into()));
        self
    }

    /// Continues an existing local or remote branch: its commits count as the session's, and a push
    /// goes back to it.
    pub fn continue_branch(mut self, branch: impl Into<String>) -> Self {
        self.session.start = Some(Start::Branch(branch.into()));
        self
    }

    /// Chooses the sandbox by name.
    pub fn sandbox(mut self, name: impl Into<String>) -> Self {
        self.session.sandbox = Some(name.into());
        self
    }

    /// Makes starting idempotent: if a session already has this key, that one is returned and
    /// nothing is started.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.session.key = Some(key.into());
        self
    }

    /// Attaches a label of the caller's own.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.session.labels.insert(name.into(), value.into());
        self
    }

    /// Adds a shell command that runs in the sandbox after the repository's setup script, and like
    /// that again whenever the tree is made anew. What it downloads joins the package cache.
    pub fn setup(mut self, command: impl Into<String>) -> Self {
        self.session.setup.push(command.into());
        self
    }

    /// Has `report` called as the slow steps of creation begin, and with each line that the setup
    /// script writes. It must not block.
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.session.progress = Some(Arc::new(report));
        self
    }
}

/// The agent.
impl SessionBuilder {
    /// Chooses the provider by name.
    pub fn provider(mut self, name: impl Into<String>) -> Self {
        self.choices.provider = Some(name.into());
        self
    }

    /// Chooses the model, in the agent's own words.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.options.model = Some(model.into());
        self
    }

    /// Chooses the reasoning effort, in the agent's own words, such as `low` or `high`.
    pub fn effort(mut self, effort: impl Into<String>) -> Self {
        self.options.effort = Some(effort.into());
        self
    }

    /// Has the agent plan first. Its plan arrives as a request.
    pub fn plan(mut self) -> Self {
        self.options.plan = true;
        self
    }

    /// Adds text to the agent's system prompt.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.options.instructions = Some(text.into());
        self
    }

    /// Chooses between a headless agent and its native interface.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.choices.mode = Some(mode);
        self
    }

    /// Chooses the runner by name. The default is `piped`, or for an interactive run `tmux`.
    pub fn runner(mut self, name: impl Into<String>) -> Self {
        self.choices.runner = Some(name.into());
        self
    }

    /// Takes up the conversation of the session's last run, as when changing its mode.
    pub fn resume_conversation(mut self) -> Self {
        self.continues = true;
        self
    }

    /// Requires the final message to be JSON that meets `schema`. The agent is asked to correct it
    /// twice, and then the run fails. The value is [`SessionInfo::output`](crate::SessionInfo).
    pub fn output_schema(mut self, schema: serde_json::Value) -> Self {
        self.options.schema = Some(schema);
        self
    }

    /// Offers only these host tools. The default is [`Sybra::host_tools`](crate::Sybra::host_tools).
    pub fn host_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.choices.tools = Some(names.into_iter().map(Into::into).collect());
        self
    }
}

/// Approvals and caps.
impl SessionBuilder {
    /// Chooses which tool calls wait for a person.
    pub fn ask(mut self, ask: Ask) -> Self {
        self.choices.ask = Some(ask);
        self
    }

    /// Lets a tool, or a pattern such as `Bash(cargo test *)`, run unasked unless the call is red.
    /// A red host tool runs unasked if it is named exactly.
    pub fn allow(mut self, rule: impl Into<String>) -> Self {
        self.options.allow.push(rule.into());
        self
    }

    /// Lets the agent and the setup script reach a host, even one at a private address.
    pub fn allow_host(mut self, host: Host) -> Self {
        self.options.hosts.push(host);
        self
    }

    /// Declares a tool or pattern that the run cannot do without. If a call of it is denied, the run
    /// escalates.
    pub fn require(mut self, rule: impl Into<String>) -> Self {
        self.options.require.push(rule.into());
        self
    }

    /// Denies whatever the posture would have asked a person about.
    pub fn unattended(mut self) -> Self {
        self.options.unattended = true;
        self
    }

    /// Runs outside [`Settings::max_concurrent`](crate::Settings): it takes no slot and waits for
    /// none.
    pub fn unqueued(mut self) -> Self {
        self.options.unqueued = true;
        self
    }

    /// Caps the run's cost.
    pub fn max_cost(mut self, cost: Usd) -> Self {
        self.caps = self.caps.max_cost(cost);
        self
    }

    /// Caps the run's model responses.
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.caps = self.caps.max_turns(turns);
        self
    }

    /// Caps the time that the run spends working.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.caps = self.caps.timeout(timeout);
        self
    }
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder")
            .field("title", &self.session.title)
            .field("caps", &self.caps)
            .finish_non_exhaustive()
    }
}
