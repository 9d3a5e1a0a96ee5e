//! A scratch machine for one test.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Script, ScriptedAgent, ScriptedModel};
use crate::backend::Command;
use crate::{Builder, HostEnv, Piped, Settings, Sybra};

const FIRST_COMMIT: &str = "
    git config --global user.name 'Test User'
    git config --global user.email test@example.test
    git init -q -b main
    echo '# Sample' >README.md
    git add . && git commit -qm 'Add the README'";

/// A scratch home, state folder and repository, with a [`ScriptedModel`] and dummy keys. Dropping it
/// deletes them.
///
/// Of this process's environment it takes only `PATH`, with the folders in `SYBRA_TEST_PATH` put
/// first. Its methods panic on failure, as a test should.
#[derive(Debug)]
pub struct Lab {
    root: PathBuf,
    env: HostEnv,
    model: ScriptedModel,
    _dir: tempfile::TempDir,
}

impl Lab {
    /// A lab whose repository has one commit on `main`, and whose model replies "done".
    pub async fn new() -> Self {
        Self::with_script(Script::new([])).await
    }

    /// The same, with a model that follows `script`.
    pub async fn with_script(script: Script) -> Self {
        let dir = tempfile::Builder::new().prefix("lab").tempdir().expect("a temporary folder");
        let root = dir.path().canonicalize().expect("the temporary folder exists");
        for folder in ["home", "repo"] {
            std::fs::create_dir(root.join(folder)).expect("the temporary folder is writable");
        }
        let model = ScriptedModel::start(script).await.expect("a free port on loopback");
        let paths = ["SYBRA_TEST_PATH", "PATH"].into_iter().filter_map(std::env::var_os);
        let env = HostEnv::from_iter(model.env())
            .with("PATH", paths.collect::<Vec<_>>().join(":".as_ref()))
            .with("HOME", root.join("home"))
            .with("SYBRA_HOME", root.join("state"))
            .with("TMUX_TMPDIR", &root)
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("LANG", "C.UTF-8")
            .with("USER", "tester");
        let lab = Self { root, env, model, _dir: dir };
        lab.sh(FIRST_COMMIT).await;
        lab
    }

    /// The folder that holds everything.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The scratch `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// The repository.
    pub fn repo(&self) -> PathBuf {
        self.root.join("repo")
    }

    /// The state folder.
    pub fn state_dir(&self) -> PathBuf {
        self.root.join("state")
    }

    /// The whole environment of the scratch machine.
    pub fn env(&self) -> &HostEnv {
        &self.env
    }

    /// Sets a variable for whatever is opened or run from now on.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env = self.env.clone().with(name, value);
    }

    /// Unsets a variable for whatever is opened or run from now on.
    pub fn unset_env(&mut self, name: &str) {
        self.env = self.env.clone().without(name);
    }

    /// The model that both real agents are pointed at.
    pub fn model(&self) -> &ScriptedModel {
        &self.model
    }

    /// The usual builder for this machine, plus the provider `scripted`.
    pub fn builder(&self) -> Builder {
        crate::builder(self.state_dir(), self.env.clone()).provider(ScriptedAgent::new())
    }

    /// Opens the state folder with the default settings. Each call is like another process.
    pub async fn open(&self) -> Sybra {
        self.open_with(|_| {}).await
    }

    /// Opens the state folder with the settings that `change` makes.
    pub async fn open_with(&self, change: impl FnOnce(&mut Settings)) -> Sybra {
        let mut settings = Settings::default();
        change(&mut settings);
        self.builder().settings(settings).open().await.expect("the state folder opens")
    }

    /// Runs a shell script in the repository as the user would, stopping at the first failure, and
    /// returns its output without the last line break.
    pub async fn sh(&self, script: &str) -> String {
        let command = Command::new("/bin/sh").args(["-ec", script]).envs(self.env.iter());
        let output = Piped::output(command.dir(self.repo()), &[]).await.expect("sh starts");
        assert!(output.success(), "`{script}` failed: {}{}", output.text(), output.stderr);
        output.text()
    }

    /// Writes a file of the repository and commits it.
    pub async fn commit(&self, path: &str, content: impl AsRef<[u8]>) {
        let file = self.repo().join(path);
        std::fs::create_dir_all(file.parent().expect("it is in the repository")).expect("a folder");
        std::fs::write(file, content).expect("the repository is writable");
        let add = Command::new("git").args(["add", "--force", "--", path]);
        let commit = Command::new("git").args(["commit", "-qm", &format!("Write {path}")]);
        self.sh(&format!("{add} && {commit}")).await;
    }
}
