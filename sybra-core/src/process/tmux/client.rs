//! The tmux commands that concern one session.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::backend::{Command, Output, TerminalSize};
use crate::model::{Error, ErrorKind, HostEnv, Result};
use crate::process::Piped;

/// How long a server has to answer. A new one first runs the user's configuration.
const TIMEOUT: Duration = Duration::from_secs(60);

/// How often a session is asked for. A server exits with its last session, and turns away those who
/// connect just then.
const ATTEMPTS: usize = 5;

/// The options of a session and its window that the user's own settings must not decide.
const OVERRIDES: [[&str; 2]; 4] = [
    ["destroy-unattached", "off"],
    ["remain-on-exit", "off"],
    ["pane-border-status", "off"],
    ["synchronize-panes", "off"],
];

pub(super) struct Client {
    tmux: Command,
    label: String,
}

impl Client {
    pub(super) fn new(env: &HostEnv, label: &str) -> Result<Self> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if label.is_empty() || !label.bytes().all(is_plain) {
            return Err(Error::invalid(format!("{label:?} cannot name a tmux session"))
                .with_hint("use letters, digits, `-` and `_`"));
        }
        let program = env.which("tmux").ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "tmux is not installed")
                .with_hint("install tmux, or use the runner `pty`")
        })?;
        // A server that this starts is the user's, so it gets their environment and their home.
        let variables = env.iter().filter(|(name, _)| *name != "TMUX" && *name != "TMUX_PANE");
        let mut tmux = Command::new(program).envs(variables);
        tmux.dir = env.home().filter(|home| home.is_dir()).map(Path::to_owned);
        Ok(Self { tmux, label: label.to_owned() })
    }

    pub(super) fn program(&self) -> &OsString {
        &self.tmux.program
    }

    /// The session by its exact name. A bare one would also match longer names.
    pub(super) fn target(&self) -> String {
        format!("={}:", self.label)
    }

    /// Starts `script` in a new session. The options are set in the same breath, since tmux acts on
    /// some of them as soon as this client leaves.
    pub(super) async fn new_session(&self, script: &Path, size: TerminalSize) -> Result<()> {
        let (columns, rows) = (size.columns.to_string(), size.rows.to_string());
        let mut command = (self.tmux.clone())
            .args(["new-session", "-d", "-s", &self.label, "-n", &self.label])
            .args(["-x", &columns, "-y", &rows, "/bin/sh"])
            .arg(script)
            .args([";", "set-option", "-s", "exit-unattached", "off"]);
        for option in OVERRIDES {
            command = command.args([";", "set-option", "-t", &self.target()]).args(option);
        }
        let command = command.arg(";").args(resize_words(&self.target(), size));
        let mut output = run(command.clone(), b"").await?;
        for _ in 1..ATTEMPTS {
            if !output.stderr.contains("server exited") {
                break;
            }
            output = run(command.clone(), b"").await?;
        }
        checked(output).map(drop)
    }

    /// The command that removes the session.
    pub(super) fn kill_session(&self) -> Command {
        self.tmux.clone().args(["kill-session", "-t", &self.target()])
    }

    /// Removes the session, if there is one.
    pub(super) async fn reap(&self) -> Result<()> {
        run(self.kill_session(), b"").await.map(drop)
    }

    /// Runs a tmux command, and gives what it prints.
    pub(super) async fn ask(
        &self,
        words: impl IntoIterator<Item = impl Into<OsString>>,
        input: &[u8],
    ) -> Result<String> {
        checked(run(self.tmux.clone().arg("-u").args(words), input).await?)
    }
}

/// Sets a window's size, and then lets it follow whoever attaches.
pub(super) fn resize_words(target: &str, size: TerminalSize) -> Vec<String> {
    let TerminalSize { columns, rows } = size;
    let resize = format!("resize-window -t {target} -x {columns} -y {rows}");
    let follow = format!("set-option -t {target} default-size {columns}x{rows}");
    let words = format!("{resize} ; {follow} ; set-option -t {target} window-size latest");
    words.split(' ').map(str::to_owned).collect()
}

async fn run(command: Command, input: &[u8]) -> Result<Output> {
    let output = Piped::output_within(command, input, TIMEOUT).await;
    output.map_err(|error| error.with_hint("check that `tmux list-sessions` works"))
}

fn checked(output: Output) -> Result<String> {
    if output.success() {
        return Ok(output.text());
    }
    let cause = output.stderr.lines().last().unwrap_or("it gave no reason");
    Err(Error::new(ErrorKind::Io, format!("tmux failed: {cause}"))
        .with_hint("check that `tmux new-session` works, or use the runner `pty`"))
}
