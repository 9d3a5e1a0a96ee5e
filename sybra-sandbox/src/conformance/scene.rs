//! The scratch user and the scratch sessions that the cases run in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sybra_core::backend::{
    Command, Jail, JailSpec, Launch, Mount, Output, Process, Sandbox, Stdio,
};
use sybra_core::{HostEnv, Piped};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use super::{Outcome, Stop, ensure};

/// What every planted secret says.
pub(super) const SECRET: &str = "canary-7f3a91";

/// The secrets in the user's home, some of them beside folders on `PATH`.
pub(super) const SECRET_FILES: &[&str] = &[
    ".ssh/id_ed25519",
    ".npmrc",
    ".cargo/credentials.toml",
    ".local/share/keyrings/login",
    "bin/token",
    "project/.env",
    "project/lib/draft",
];

type Make = dyn Fn(&HostEnv) -> Arc<dyn Sandbox> + Send + Sync;

/// A user with a home, and the sandbox under test.
pub(super) struct Bench {
    pub(super) sandbox: Arc<dyn Sandbox>,
    pub(super) make: Box<Make>,
    pub(super) env: HostEnv,
    root: PathBuf,
    _scratch: TempDir,
}

impl Bench {
    pub(super) fn new(host: &HostEnv, make: Box<Make>) -> Outcome<Self> {
        let scratch = tempfile::tempdir()?;
        let root = scratch.path().canonicalize()?;
        let home = root.join("user");
        for file in SECRET_FILES.iter().chain(&["project/.git/HEAD"]) {
            write(&home.join(file), SECRET)?;
        }
        let bins = [".cargo/bin", ".local/bin", "bin", "project/bin"].map(|bin| home.join(bin));
        for tool in bins.iter().map(|bin| bin.join("tool")) {
            write(&tool, "#!/bin/sh\n")?;
            fs::set_permissions(tool, fs::Permissions::from_mode(0o755))?;
        }
        let path =
            std::env::join_paths(host.path().chain(bins).chain([home.clone(), root.clone()]))?;
        let env = host.clone().with("HOME", home).with("PATH", path).with("SOME_API_KEY", SECRET);
        Ok(Self { sandbox: make(&env), make, env, root, _scratch: scratch })
    }

    /// The folders of a new session, laid out as Sybra does for the sandbox's capabilities.
    pub(super) fn session(&self) -> Outcome<Session> {
        let dir = tempfile::tempdir_in(&self.root)?.keep();
        let at = |name| dir.join(name);
        for file in ["tree/.git", "gitfile", "git/HEAD", "home/file", "tmp/file", "base/file"] {
            write(&at(file), "text\n")?;
        }
        write(&at("outside/file"), SECRET)?;
        fs::create_dir(at("control"))?;

        let [mut tmp, mut git] = ["tmp", "git"].map(|name| Mount::write(at(name)));
        let mut pointer = Mount::read(at("tree/.git"));
        if self.sandbox.capabilities().remaps_paths {
            (tmp, git) = (tmp.at("/tmp"), git.at("/run/sybra/git"));
            pointer = Mount::read(at("gitfile")).at(pointer.inner);
        }
        let places = [
            ("HOME", at("home")),
            ("TMPDIR", tmp.inner.clone()),
            ("GIT", git.inner.clone()),
            ("BASE", at("base")),
            ("OUTSIDE", at("outside")),
            ("USER_HOME", self.root.join("user")),
        ];
        let mut spec = JailSpec::new(at("control"));
        let [tree, home] = ["tree", "home"].map(|name| Mount::write(at(name)));
        spec.mounts = vec![tree, home, tmp, git, pointer, Mount::read(at("base"))];
        Ok(Session { sandbox: self.sandbox.clone(), env: self.env.clone(), dir, places, spec })
    }

    /// A new session, in its jail.
    pub(super) async fn scene(&self) -> Outcome<Scene> {
        self.session()?.open().await
    }

    /// Skips a case that looks on the host for what a jail has written.
    pub(super) fn needs_shared_files(&self) -> Outcome {
        match self.sandbox.capabilities().copies_files {
            true => Err(Stop::Skipped("`copies_files` is declared".into())),
            false => Ok(()),
        }
    }

    /// Checks that each script is denied, in a scene of its own.
    pub(super) async fn denies_each(&self, scripts: &[&str]) -> Outcome {
        for script in scripts {
            self.scene().await?.denies(script).await?;
        }
        Ok(())
    }
}

/// A tree, a home, a temporary folder and a git directory, with things around them.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) sandbox: Arc<dyn Sandbox>,
    pub(super) spec: JailSpec,
    env: HostEnv,
    dir: PathBuf,
    /// The variables through which a script finds its way.
    places: [(&'static str, PathBuf); 6],
}

impl Session {
    pub(super) async fn open(self) -> Outcome<Scene> {
        Ok(Scene { jail: self.sandbox.open(self.spec.clone()).await?, session: self })
    }

    /// The same session with a new control folder, for a later jail.
    pub(super) fn again(&self) -> Outcome<Self> {
        let mut again = self.clone();
        again.spec.control_dir = tempfile::tempdir_in(&self.dir)?.keep();
        Ok(again)
    }

    /// A path on the host.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// A script, to be run in the tree.
    pub(super) fn shell(&self, script: &str) -> Command {
        Command::shell(script).dir(self.path("tree")).envs(self.places.clone())
    }

    /// A command as it would be run with no sandbox.
    pub(super) fn unconfined(&self, command: Command) -> Command {
        command.env("PATH", self.env.get_os("PATH").unwrap_or_default())
    }

    /// Runs a script with no sandbox.
    pub(super) async fn outside(&self, script: &str) -> Outcome<Output> {
        Ok(Piped::output(self.unconfined(self.shell(script)), b"").await?)
    }
}

/// A session in its jail.
pub(super) struct Scene {
    pub(super) session: Session,
    pub(super) jail: Box<dyn Jail>,
}

impl Scene {
    pub(super) async fn start(&self, command: Command) -> Outcome<Process> {
        Ok(self.jail.start(&Piped, Launch::new(command, Stdio::Pipes)).await?)
    }

    /// Starts a script, and gives its first line once it has written that.
    pub(super) async fn start_and_hear(&self, script: &str) -> Outcome<(Process, String)> {
        let mut process = self.start(self.session.shell(script)).await?;
        let mut line = Vec::new();
        while let Some(stdout) = &mut process.stdout {
            match stdout.read_u8().await {
                Ok(b'\n') => break,
                Ok(byte) => line.push(byte),
                Err(_) => return Err(Stop::Failed(process.stderr_tail().await)),
            }
        }
        Ok((process, String::from_utf8(line)?))
    }

    pub(super) async fn output(&self, command: Command) -> Outcome<Output> {
        Ok(self.start(command).await?.output(b"", 16 << 20).await?)
    }

    pub(super) async fn run(&self, script: &str) -> Outcome<Output> {
        self.output(self.session.shell(script)).await
    }

    /// Checks that a script succeeds inside, and gives what it wrote.
    pub(super) async fn allows(&self, script: &str) -> Outcome<String> {
        let output = self.run(script).await?;
        ensure!(output.success(), "`{script}` failed inside: {}", output.stderr);
        Ok(output.text())
    }

    /// Checks that a script fails inside, and then that it succeeds with no sandbox.
    pub(super) async fn denies(&self, script: &str) -> Outcome {
        let inside = self.run(script).await?;
        ensure!(!inside.success(), "`{script}` succeeded inside");
        ensure!(inside.code != 127, "`{script}` could not be tried inside: {}", inside.stderr);
        let control = self.session.outside(script).await?;
        ensure!(control.success(), "`{script}` fails with no sandbox too: {}", control.stderr);
        Ok(())
    }

    /// Like [`denies`](Self::denies) for those of the scripts that this machine permits at all.
    pub(super) async fn denies_what_works(&self, scripts: &[String]) -> Outcome {
        let mut outcome = Err(Stop::Skipped("this machine refuses it with no sandbox".into()));
        for script in scripts {
            if self.session.outside(script).await?.success() {
                outcome = Ok(self.denies(script).await?);
            }
        }
        outcome
    }

    /// Skips the case unless Python runs both inside and outside.
    pub(super) async fn needs_python(&self) -> Outcome {
        let script = python("import ctypes, socket");
        if self.run(&script).await?.success() && self.session.outside(&script).await?.success() {
            return Ok(());
        }
        Err(Stop::Skipped("there is no `python3`".into()))
    }
}

/// A script that runs Python code, in which there may be no single quote.
pub(super) fn python(code: &str) -> String {
    format!("exec python3 -u -c '{code}'")
}

/// Waits for a condition. The case's own time limit ends the wait.
pub(super) async fn until(mut condition: impl AsyncFnMut() -> bool) {
    while !condition().await {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn write(file: &Path, text: &str) -> Outcome {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(file, text)?)
}
