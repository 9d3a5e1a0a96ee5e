//! A [`Lab`] that runs the binary as a script or a person would.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use sybra::testing::{Lab, Script, Turn};
use tokio::runtime::Runtime;

pub const SYBRA: &str = env!("CARGO_BIN_EXE_sybra");

/// Dropping it stops whatever it started.
pub struct Machine {
    pub lab: Lab,
    /// Serves the scripted model while a test waits for a command.
    pub runtime: Runtime,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::with_script(Script::new(turns))
    }

    pub fn with_script(script: Script) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        Self { lab: runtime.block_on(Lab::with_script(script)), runtime }
    }

    /// `program` in the repository, with nothing of this process's environment.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        #[expect(clippy::disallowed_methods, reason = "the tests stand for the user's shell")]
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(self.lab.env().iter()).current_dir(self.lab.repo());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(SYBRA, args).spawn().unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.feed(args, b"")
    }

    pub fn feed(&self, args: &[&str], input: &[u8]) -> Ran {
        let mut child = self.spawn(args);
        child.stdin.take().unwrap().write_all(input).ok();
        finish(child)
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).exits(0).stdout
    }

    /// The same with `--json`, which leaves standard error empty and meets the command's schema.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let ran = self.run(&[&["--json"], args].concat()).exits(0);
        assert_eq!(ran.stderr, "");
        let printed = ran.json();
        crate::docs::schemas::assert_output(args, &printed);
        printed
    }

    /// The id of the session that a command prints.
    #[track_caller]
    pub fn id(&self, args: &[&str]) -> String {
        text(&self.json(args)["id"])
    }

    /// A session with no run, in which `script` has done some work.
    pub fn session_with(&self, script: &str) -> String {
        let id = self.id(&["new", "Some work"]);
        self.ok(&["exec", &id, "--", "sh", "-ec", script]);
        id
    }

    /// Waits for a request, and returns the oldest.
    pub fn request(&self) -> Value {
        until("a request", || self.json(&["inbox"]).get(0).cloned())
    }

    pub fn sh(&self, script: &str) -> String {
        self.runtime.block_on(self.lab.sh(script))
    }

    pub fn commit(&self, path: &str, content: &str) {
        self.runtime.block_on(self.lab.commit(path, content));
    }

    pub fn configure(&self, yaml: &str) {
        std::fs::create_dir_all(self.lab.state_dir()).unwrap();
        std::fs::write(self.lab.state_dir().join("config.yaml"), yaml).unwrap();
    }

    /// Puts a shell script first on `PATH`.
    pub fn install(&mut self, name: &str, script: &str) -> PathBuf {
        let (dir, path) = (self.lab.home().join("bin"), self.lab.env().get("PATH").unwrap());
        let (file, path) = (dir.join(name), format!("{}:{path}", dir.display()));
        std::fs::create_dir_all(dir).unwrap();
        std::fs::write(&file, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();
        self.lab.set_env("PATH", path);
        file
    }

    pub fn model_heard(&self, text: &str) -> bool {
        self.lab.model().requests().iter().any(|request| request.mentions(text))
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let sessions = serde_json::from_str(&self.run(&["ls", "--json"]).stdout)
            .unwrap_or(Vec::<Value>::new());
        for session in sessions.iter().filter(|session| !session["owner_pid"].is_null()) {
            self.run(&["stop", &text(&session["id"])]);
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The error object, which must be all of standard error.
    #[track_caller]
    pub fn error(&self) -> Value {
        let all: Value =
            serde_json::from_str(&self.stderr).unwrap_or_else(|error| panic!("{error}: {self:#?}"));
        assert_keys(&all["error"], "kind message hint");
        all["error"].clone()
    }
}

/// Waits for the command to end, and for every process to let go of its pipes.
pub fn finish(child: Child) -> Ran {
    let (done, output) = std::sync::mpsc::channel();
    std::thread::spawn(move || done.send(child.wait_with_output().unwrap()));
    let output = output.recv_timeout(PATIENCE).expect("the command never ended");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn until<T>(what: &str, find: impl FnMut() -> Option<T>) -> T {
    poll(find).unwrap_or_else(|| panic!("{what} never came"))
}

pub fn poll<T>(mut find: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = find() {
            return Some(found);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    None
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

#[track_caller]
pub fn assert_keys(object: &Value, keys: &str) {
    for key in keys.split_whitespace() {
        assert!(object.get(key).is_some(), "`{key}` is missing from {object:#}");
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

pub fn signal(pid: impl TryInto<i32>, signal: rustix::process::Signal) {
    let pid = pid.try_into().ok().and_then(rustix::process::Pid::from_raw).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}
