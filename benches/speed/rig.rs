//! A scratch machine with the peers and the command line on it.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use sybra::testing::{Lab, Script};
use sybra::{Session, Sybra};
use tokio::process::Command;

pub struct Rig {
    pub lab: Lab,
    pub sybra: Sybra,
}

impl Deref for Rig {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Rig {
    pub async fn new() -> Self {
        Self::of(Lab::with_script(Script::new([])).await).await
    }

    pub async fn of(lab: Lab) -> Self {
        Self { sybra: lab.open().await, lab }
    }

    /// One on which `claude` is the [fake agent](crate::agent).
    pub async fn with_fake_agent() -> Self {
        let mut lab = Lab::new().await;
        let bin = lab.root().join("bin");
        std::fs::create_dir(&bin).expect("a folder");
        std::fs::copy(this_program(), bin.join("claude")).expect("a copy of this program");
        let path = lab.env().get("PATH").expect("a lab has a PATH");
        lab.set_env("PATH", format!("{}:{path}", bin.display()));
        Self::of(lab).await
    }

    /// A program on the scratch machine, with no shell in between.
    #[expect(clippy::disallowed_methods, reason = "what is timed must not be started by Sybra")]
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env().iter()).current_dir(self.repo());
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Runs git in `dir`, and discards its output.
    pub async fn git(&self, dir: &Path, args: &[&str]) {
        run(self.command("git").current_dir(dir).args(args)).await;
    }

    /// Runs the command line, and discards its output.
    pub async fn cli(&self, args: &[&str]) {
        run(self.command(cli()).args(args)).await;
    }

    /// Runs a command that reports a session, and returns that session's id.
    pub async fn cli_session(&self, args: &[&str]) -> String {
        let report = output(self.command(cli()).args(args).arg("--json")).await;
        let report: serde_json::Value = serde_json::from_str(&report).expect("JSON");
        report["id"].as_str().expect("an id").to_owned()
    }

    pub async fn session(&self, repo: &Path) -> Session {
        self.sybra.session(repo, "Bench").create().await.expect("a session")
    }

    /// The ids of the command line's background processes.
    pub async fn owners(&self) -> Vec<String> {
        let pattern = format!("^{} --detached-owner", cli().display());
        let found = self.command("pgrep").args(["-f", &pattern]).output().await.expect("pgrep");
        String::from_utf8_lossy(&found.stdout).lines().map(Into::into).collect()
    }

    /// Waits for the background work of whoever ran last, so that it slows nobody else.
    pub async fn settle(&self) {
        while !self.owners().await.is_empty() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        self.sybra.empty_trash().await.expect("the trash is emptied");
        run(self.command("sync").arg("-f").arg(self.root())).await;
    }
}

/// Something that `scripts/bench` has installed.
pub fn installed(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("BENCH_DIR").expect("run this with scripts/bench")).join(name)
}

pub fn cli() -> PathBuf {
    installed("sybra")
}

pub fn this_program() -> PathBuf {
    std::env::current_exe().expect("this program has a path")
}

pub fn text(path: &Path) -> &str {
    path.to_str().expect("a path in UTF-8")
}

pub async fn run(command: &mut Command) {
    finish(command.stdout(Stdio::null())).await;
}

pub async fn output(command: &mut Command) -> String {
    finish(command.stdout(Stdio::piped())).await
}

async fn finish(command: &mut Command) -> String {
    let child = command.stderr(Stdio::piped()).spawn().expect("the program starts");
    let output = child.wait_with_output().await.expect("the program ends");
    let (said, command) = (String::from_utf8_lossy(&output.stderr), command.as_std());
    assert!(
        output.status.success(),
        "{:?} {:?} failed: {said}",
        command.get_program(),
        command.get_args()
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
