//! The runners of terminals, with real terminals and a real tmux.

mod pty;
mod terminal;
mod tmux;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use super::{Piped, Pty, Tmux};
use crate::backend::{Command, Launch, Process, Runner, Stdio, Terminal, TerminalSize};
use crate::model::{HostEnv, Result};

const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/opt/homebrew/bin";

const SIZE: TerminalSize = TerminalSize { columns: 120, rows: 30 };

/// Settings that would each break a careless use of tmux.
const HOSTILE_CONF: &str = "set -g destroy-unattached on
set -s exit-unattached on
set -g remain-on-exit on
set -g default-shell /bin/false
set -g default-command 'echo wrong'
set -g base-index 7
set -g pane-base-index 3
set -g window-size smallest
set -g default-size 20x5
set -g status 3
set -g pane-border-status top
set -g synchronize-panes on
set-environment -g LEAKED yes
set-hook -g after-new-session 'display-message -p noise'
set -g no-such-option on
";

/// A scratch home with a tmux server of its own, which is killed at the end.
struct Bench {
    dir: TempDir,
    env: HostEnv,
}

impl Bench {
    fn new() -> Self {
        let dir = TempDir::new_in("/tmp").unwrap();
        std::fs::write(dir.path().join(".tmux.conf"), HOSTILE_CONF).unwrap();
        let env = HostEnv::default().with("PATH", PATH).with("TERM", "xterm");
        Self { env: env.with("HOME", dir.path()).with("TMUX_TMPDIR", dir.path()), dir }
    }

    fn runners(&self) -> [Box<dyn Runner>; 2] {
        [Box::new(Pty), Box::new(Tmux::new(&self.env))]
    }

    fn shell(&self, script: &str) -> Command {
        Command::shell(script).env("PATH", PATH).dir(self.dir.path())
    }

    fn launch(&self, command: Command) -> Launch {
        let scratch = self.dir.path().join("it's a #{scratch};");
        std::fs::create_dir_all(&scratch).unwrap();
        let launch = Launch::new(command, Stdio::Terminal(SIZE));
        Launch { label: "sybra-1f3a".into(), scratch: Some(scratch), ..launch }
    }

    async fn try_start(&self, runner: &dyn Runner, command: Command) -> Result<Process> {
        soon(runner.start(self.launch(command))).await
    }

    async fn start(&self, runner: &dyn Runner, script: &str) -> (Process, Arc<dyn Terminal>) {
        let process = self.try_start(runner, self.shell(script)).await.unwrap();
        let terminal = process.terminal.clone().unwrap();
        (process, terminal)
    }

    /// What a tmux command prints, on this bench's server.
    async fn tmux(&self, words: &str) -> String {
        let command = Command::shell(format!("tmux {words}")).envs(self.env.iter());
        Piped::output(command, b"").await.unwrap().text()
    }

    async fn sessions(&self) -> String {
        self.tmux("list-sessions -F '#S'").await
    }

    fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        std::fs::read(self.dir.path().join(name)).unwrap()
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        #[expect(clippy::disallowed_methods, reason = "a destructor cannot await a runner")]
        let mut kill = std::process::Command::new("tmux");
        kill.arg("kill-server").env_clear().envs(self.env.iter()).output().ok();
    }
}

async fn until_shown(terminal: &dyn Terminal, text: &str) -> String {
    eventually(async || terminal.frame().await.unwrap().contains(text)).await;
    terminal.frame().await.unwrap()
}

/// Fails a test that would otherwise hang.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

pub(crate) async fn until(mut holds: impl FnMut() -> bool) {
    eventually(async || holds()).await;
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// Waits until a process has died, whether or not anyone has collected it.
pub(crate) async fn until_gone(pid: &str) {
    let pid: u32 = pid.trim().parse().unwrap();
    let state = Command::shell(format!("ps -o stat= -p {pid}")).env("PATH", PATH);
    eventually(async || {
        let output = Piped::output(state.clone(), b"").await.unwrap();
        assert_eq!(output.stderr, "");
        output.text().trim().chars().next().is_none_or(|state| state == 'Z')
    })
    .await;
}
