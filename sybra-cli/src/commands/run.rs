//! `run`, `new` and `send`: giving a session work.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use sybra::{Ask, Caps, Gap, Host, Mode, Progress, Session, SessionInfo, Usd};

use super::{Id, exec};
use crate::app::App;
use crate::failure::Outcome;
use crate::follow::{Follower, exit_for, sign_off, unless_left};
use crate::json;
use crate::output::Line;
use crate::output::style::DIM;
use crate::owner::{self, Job, Place, Start, Started};
use crate::terminal::Signals;
use crate::values::{self, parsed};
use crate::views::session::{details, name, next_steps};
use crate::views::stream::{self, Detail};

/// Start an agent in a new sandboxed worktree, and follow it
///
/// The run belongs to a background process, so Ctrl-C or closing the terminal stops nothing. On a
/// terminal, requests are asked in place. Without one they wait for `sybra approve`, and an
/// escalation ends the command with exit code 3.
#[derive(Debug, Args)]
pub(crate) struct Run {
    /// What the agent should do, or `-` to read it from standard input
    prompt: String,
    /// Return once the run has started
    #[arg(long, short)]
    detach: bool,

    /// Start a new run in this existing session
    #[arg(long, value_name = "ID", help_heading = "Session")]
    #[arg(conflicts_with_all = ["title", "base", "branch", "sandbox", "key"])]
    session: Option<String>,
    /// Take up the session's last conversation, as when changing its mode
    #[arg(long, requires = "session", help_heading = "Session")]
    resume: bool,
    /// The title, which also names the branch [default: the start of the prompt]
    #[arg(long, value_name = "TEXT", help_heading = "Session")]
    title: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
    #[command(flatten)]
    agent: Agent,
    #[command(flatten)]
    approvals: Approvals,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Session")]
struct Workspace {
    /// Start from this revision [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Continue this existing branch; a push goes back to it
    #[arg(long, value_name = "NAME", conflicts_with = "base")]
    branch: Option<String>,
    /// The sandbox [default: the platform's own]
    #[arg(long, value_name = "NAME")]
    sandbox: Option<String>,
    /// If a session has this key already, use it and start nothing
    #[arg(long, value_name = "TEXT")]
    key: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Agent")]
struct Agent {
    /// The agent: `claude`, `codex`, or an ACP agent of config.yaml
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The model, in the agent's own words
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The reasoning effort, such as `low` or `high`
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// `headless`, or `interactive` for the agent's own interface under tmux
    #[arg(long, value_parser = parsed::<Mode>)]
    mode: Option<Mode>,
    /// Have the agent plan first, and ask for the plan to be approved
    #[arg(long)]
    plan: bool,
    /// Require the final message to be JSON that meets this JSON Schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Approvals")]
struct Approvals {
    /// Which tool calls wait for you: `all`, `yellow`, `red` or `never` [default: yellow]
    #[arg(long, value_name = "WHEN", value_parser = parsed::<Ask>)]
    ask: Option<Ask>,
    /// Run a tool or a pattern such as 'Bash(cargo test *)' unasked, unless red; repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Let the sandbox reach this host; repeatable
    #[arg(long, value_name = "HOST[:PORT]", value_parser = parsed::<Host>)]
    allow_host: Vec<Host>,
    /// Escalate if a call of this tool or pattern is denied; repeatable
    #[arg(long, value_name = "RULE")]
    require: Vec<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Caps")]
pub(super) struct Limits {
    /// The most that the run may cost, in dollars
    #[arg(long, value_name = "USD", value_parser = values::cost_cap)]
    max_cost: Option<Usd>,
    /// The most model responses
    #[arg(long, value_name = "N", value_parser = values::turn_cap)]
    max_turns: Option<u32>,
    /// The most working time: seconds, or a span like 90s, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = values::time_cap)]
    timeout: Option<Duration>,
}

impl Limits {
    pub fn caps(&self) -> Caps {
        let mut caps = Caps::default();
        (caps.max_cost, caps.max_turns, caps.timeout) =
            (self.max_cost, self.max_turns, self.timeout);
        caps
    }
}

impl Run {
    pub async fn run(self, app: &App) -> Outcome {
        let detach = self.detach;
        if self.session.is_none() {
            self.workspace.note_uncommitted(app).await;
        }
        launch(app, &Job::Start(Box::new(self.into_start(app).await?)), detach).await
    }

    async fn into_start(self, app: &App) -> Outcome<Start> {
        let Agent { provider, model, effort, mode, plan, schema } = self.agent;
        let Approvals { ask, allow, allow_host: hosts, require } = self.approvals;
        let place = match &self.session {
            Some(name) => Place::Session(app.session(name).await?.id().clone()),
            None => Place::Repository(app.repo()?),
        };
        let schema = match schema {
            Some(file) => Some(values::json_file(&file).await?),
            None => None,
        };
        let (prompt, caps) = (values::text_or_stdin(self.prompt).await?, self.limits.caps());
        let (title, resume, start) = (self.title, self.resume, self.workspace.into_start(place));
        Ok(Start {
            prompt,
            title,
            resume,
            provider,
            model,
            effort,
            mode,
            plan,
            schema,
            ask,
            allow,
            require,
            hosts,
            caps,
            ..start
        })
    }
}

impl Workspace {
    /// Tells a person that the session will lack what they have not committed. Looking takes as
    /// long as `git status`, so scripts are spared it, and a failure is left for the session to meet.
    async fn note_uncommitted(&self, app: &App) {
        let look = async {
            app.sybra().await?.repository(app.repo()?).await?.has_uncommitted_changes().await
        };
        let is_from_head = self.base.is_none() && self.branch.is_none();
        if is_from_head && app.out.is_terminal() && look.await == Ok(true) {
            app.out
                .warn("the session starts from your last commit, without your uncommitted changes");
        }
    }

    fn into_start(self, place: Place) -> Start {
        let Self { base, branch, sandbox, key } = self;
        Start { place, base, branch, sandbox, key, ..Start::default() }
    }
}

/// Make a session and its worktree, and start no agent
#[derive(Debug, Args)]
pub(crate) struct New {
    /// What the session is for, which also names its branch
    title: String,
    /// Let the setup script reach this host; repeatable
    #[arg(long, value_name = "HOST[:PORT]", value_parser = parsed::<Host>)]
    allow_host: Vec<Host>,
    #[command(flatten)]
    workspace: Workspace,
}

impl New {
    pub async fn run(self, app: &App) -> Outcome {
        self.workspace.note_uncommitted(app).await;
        let place = self.workspace.into_start(Place::Repository(app.repo()?));
        let job = Job::Create(Box::new(Start {
            title: Some(self.title),
            hosts: self.allow_host,
            ..place
        }));
        let info = app.session(start(app, &job).await?.session.as_str()).await?.info().await?;
        let dropped_promises = &dropped_promises(app, &info).await?;
        let shown = json::Started { session: &info, dropped_promises };
        app.out.show(&shown, || details(&info, &[], app.out.width()))?;
        app.out.next(next_steps(&info));
        Ok(())
    }
}

/// Send the agent a message, resuming it if need be, and follow it
///
/// Any comments queued with `sybra comment` go along.
#[derive(Debug, Args)]
pub(crate) struct Send {
    #[command(flatten)]
    id: Id,
    /// The message, or `-` to read it from standard input [default: only the queued comments]
    text: Option<String>,
    /// Return once the message is stored
    #[arg(long, short)]
    detach: bool,
}

impl Send {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        let text = values::text_or_stdin(self.text.unwrap_or_default()).await?;
        let job = Job::Send { session: session.id().clone(), text };
        let Started { seq, .. } = app.out.during("Resuming", owner::order(app, &job)).await?;
        conclude(app, &session, (!self.detach).then_some(seq), &[]).await
    }
}

/// Has an owner do a job that starts a run, and unless `detach` follows or joins that.
pub(crate) async fn launch(app: &App, job: &Job, detach: bool) -> Outcome {
    let Started { session, seq } = start(app, job).await?;
    let session = app.session(session.as_str()).await?;
    let info = session.info().await?;
    let gaps = dropped_promises(app, &info).await?;
    let about = [info.provider.as_deref(), info.branch.as_deref()];
    let about = Line::new(DIM, about.into_iter().flatten().collect::<Vec<_>>().join(" on "));
    app.out.print([name(&info), about])?;
    if !detach && info.mode == Some(Mode::Interactive) && app.out.can_ask() {
        return exec::attach(app, &session).await;
    }
    conclude(app, &session, (!detach).then_some(seq), &gaps).await
}

/// Has an owner do a job that makes a session, and shows its progress.
pub(crate) async fn start(app: &App, job: &Job) -> Outcome<Started> {
    let (out, mut signals) = (&app.out, Signals::listen()?);
    let show = |progress| match progress {
        Progress::CopyingHistory => out.spin("Copying history"),
        Progress::CheckingOut => out.spin("Checking out"),
        Progress::RunningSetup => {
            out.say(Line::new(DIM, "Running the setup script"));
            out.spin("Setting up");
        }
        Progress::Output(text) => out.say_all(stream::output(&text, out.width())),
        _ => {}
    };
    let outcome = tokio::select! {
        started = owner::call(app, job, show) => Ok(started),
        exit = signals.next() => Err(exit),
    };
    out.stop_spinner();
    if outcome.is_err() {
        out.say_all(["".into(), "The session is still being made, without this terminal.".into()]);
        out.next([("ls".into(), "find it, then follow or stop it")]);
    }
    Ok(outcome??)
}

/// Warns of each promise that the session's sandbox or agent does not keep.
async fn dropped_promises(app: &App, info: &SessionInfo) -> Outcome<Vec<Gap>> {
    let gaps = app.sybra().await?.guarantees(Some(&info.sandbox), info.provider.as_deref())?;
    let listed: String =
        gaps.iter().map(|gap| format!("\n- {}: {}", gap.promise, gap.detail)).collect();
    if !gaps.is_empty() {
        app.out.warn(&format!(
            "this session, in the sandbox `{}`, drops promises:{listed}",
            info.sandbox
        ));
    }
    Ok(gaps)
}

/// Follows the session from event number `from`, unless there is none, then prints it and exits as
/// it stands.
pub(crate) async fn conclude(
    app: &App,
    session: &Session,
    from: Option<u64>,
    gaps: &[Gap],
) -> Outcome {
    let info = match from {
        Some(seq) => watch(app, session, seq).await?,
        None => session.info().await?,
    };
    app.out.show(&json::Started { session: &info, dropped_promises: gaps }, || [])?;
    sign_off(app, &info, if from.is_some() { exit_for(&info) } else { Ok(()) })
}

/// Shows the run from event number `seq` on, and returns the session once it has settled.
pub(crate) async fn watch(app: &App, session: &Session, seq: u64) -> Outcome<SessionInfo> {
    let watching = async {
        if app.out.is_json() {
            return Ok(session.settled().await?);
        }
        Follower::new(app, session, seq, Detail::Short)
            .await?
            .after_opening()
            .until_settled()
            .await?;
        Ok(session.info().await?)
    };
    unless_left(app, session, watching).await
}
