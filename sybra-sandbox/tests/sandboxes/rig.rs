//! A scratch user, with a session that can be opened in any sandbox.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sybra_core::backend::{
    Command, Jail, JailSpec, Launch, Mount, Output, Process, Sandbox, Stdio,
};
use sybra_core::{HostEnv, Piped, Result};
use tempfile::TempDir;

pub struct Rig {
    root: PathBuf,
    _scratch: Option<TempDir>,
}

impl Rig {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { root: scratch.path().canonicalize().unwrap(), _scratch: Some(scratch) }.furnished()
    }

    /// The rig of another process.
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), _scratch: None }
    }

    fn furnished(self) -> Self {
        for dir in ["user", "tree", "home", "control"] {
            fs::create_dir(self.path(dir)).unwrap();
        }
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn with_parents(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.path(name)
    }

    pub fn file(&self, name: &str, text: &str) {
        fs::write(self.with_parents(name), text).unwrap();
    }

    pub fn program(&self, name: &str, script: &str) {
        self.file(name, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        symlink(target, self.with_parents(name)).unwrap();
    }

    /// The user's environment, with these folders ahead of the system's on `PATH`.
    pub fn env(&self, path: &[&str]) -> HostEnv {
        let system = ["/usr/local/bin", "/usr/bin", "/bin"];
        let path = std::env::join_paths(path.iter().chain(&system).map(|dir| self.path(dir)));
        HostEnv::default().with("HOME", self.path("user")).with("PATH", path.unwrap())
    }

    pub fn spec(&self) -> JailSpec {
        let mut spec = JailSpec::new(self.path("control"));
        spec.mounts = vec![Mount::write(self.path("tree")), Mount::write(self.path("home"))];
        spec
    }

    pub async fn open(&self, sandbox: &dyn Sandbox) -> Box<dyn Jail> {
        sandbox.open(self.spec()).await.unwrap()
    }

    /// A script that runs in the tree, with the private home, and finds the user's in `$U`.
    pub fn shell(&self, script: &str) -> Command {
        let places = [("HOME", "home"), ("TMPDIR", "home"), ("U", "user")];
        let places = places.map(|(variable, name)| (variable, self.path(name)));
        Command::shell(script).dir(self.path("tree")).envs(places)
    }

    pub async fn start(&self, jail: &(dyn Jail + 'static), script: &str) -> Result<Process> {
        jail.start(&Piped, Launch::new(self.shell(script), Stdio::Pipes)).await
    }

    pub async fn run(&self, jail: &(dyn Jail + 'static), script: &str) -> Output {
        self.start(jail, script).await.unwrap().output(b"", 1 << 20).await.unwrap()
    }

    /// What a script writes, which must succeed.
    pub async fn text(&self, jail: &(dyn Jail + 'static), script: &str) -> String {
        let output = self.run(jail, script).await;
        assert!(output.success(), "`{script}`: {} {}", output.text(), output.stderr);
        output.text()
    }
}

/// Waits for a condition, for long enough that only a fault can outlast it.
pub async fn until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("it never came to be that {what}");
}

/// Whether some process has this named pipe open for reading.
pub fn is_held(pipe: &Path) -> bool {
    use std::os::unix::fs::OpenOptionsExt;
    fs::File::options().write(true).custom_flags(libc::O_NONBLOCK).open(pipe).is_ok()
}

/// Leaves a daemon that holds the pipe `lifeline` in the tree open for as long as it lives.
pub const DAEMON: &str = r#"mkfifo lifeline
($(command -v setsid) sh -c 'trap "" HUP TERM; exec 3<>lifeline; : > up; read -r _ <&3' >&- 2>&- &)
until [ -e up ]; do sleep 0.01; done"#;
