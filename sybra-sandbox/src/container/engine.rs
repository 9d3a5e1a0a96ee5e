//! Podman and Docker, as far as their programs differ, and one container of either.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use rustix::process::{getgid, getuid};
use serde::{Deserialize, Serialize};
use sybra_core::backend::{Command, Output, Stdio};
use sybra_core::{Error, ErrorKind, HostEnv, Piped, Result};

use crate::failure::off_runtime;
use crate::tunnel::{Engine, LABEL, last_line};

/// How often to look whether a container that is being removed has gone.
const LOOKS: usize = 50;

/// An engine's program, with the options that are its own.
#[derive(Debug)]
pub(super) struct Program {
    pub path: PathBuf,
    pub options: Vec<String>,
}

impl Program {
    pub async fn find(env: &HostEnv, named: Option<&str>) -> Result<Self> {
        let names = named.map_or(vec!["podman".into(), "docker".into()], |it| vec![it.to_owned()]);
        let searched = env.clone();
        let path = off_runtime(move || {
            names.iter().find_map(|name| searched.which(name)).ok_or_else(|| {
                Error::new(ErrorKind::Sandbox, format!("{} is not on PATH", names.join(" or ")))
                    .with_hint("install Podman or Docker, or name its program in `sandbox.engine`")
            })
        })
        .await?;

        let ask = async |args: &[&str]| {
            let output = Piped::output(Command::new(&path).args(args).envs(env.iter()), &[]).await;
            output.map(|output| output.text())
        };
        let mut options = vec![format!("--user={}:{}", getuid().as_raw(), getgid().as_raw())];
        if ask(&["--version"]).await?.starts_with("podman") {
            // A proxy's address can hold a password.
            options.push("--http-proxy=false".into());
            options.extend((!getuid().is_root()).then(|| "--userns=keep-id".into()));
        } else if ask(&["info", "--format={{.SecurityOptions}}"]).await?.contains("rootless") {
            // There, root inside is the user outside.
            options = vec!["--user=0:0".into()];
        }
        Ok(Self { path, options })
    }
}

/// What finds a container again.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    pub program: PathBuf,
    pub id: String,
}

impl Note {
    /// Removes whatever has this jail's label, and returns when it has gone.
    pub async fn remove(&self, env: &HostEnv) -> Result<()> {
        let filter = format!("--filter=label={LABEL}={}", self.id);
        let mut last = Output::default();
        for _ in 0..LOOKS {
            let list = self.command(env).args(["ps", "--all", "--quiet", &filter]);
            let listed = Piped::output(list, &[]).await?;
            if !listed.success() {
                last = listed;
                break;
            }
            if listed.stdout.is_empty() {
                return Ok(());
            }
            // Podman would wait for a polite signal to work. Either step can lose a race with `--rm`.
            for verb in [&["kill"][..], &["rm", "--force", "--volumes"]] {
                let step = self.command(env).args(verb).args(listed.text().lines());
                last = Piped::output(step, &[]).await?;
            }
            if !last.success() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        let message = format!("cannot remove the container {}: {}", self.name(), last_line(&last));
        Err(Error::new(ErrorKind::Sandbox, message)
            .with_hint("start the engine, then run `sybra gc`"))
    }

    fn name(&self) -> String {
        format!("sybra-{:.12}", self.id)
    }

    fn command(&self, env: &HostEnv) -> Command {
        Command::new(&self.program).envs(env.iter())
    }
}

/// One container, whose first process is the relay.
pub(super) struct Instance {
    pub env: HostEnv,
    pub note: Note,
    /// What follows `run`, up to and with the image.
    pub options: Vec<String>,
}

#[async_trait]
impl Engine for Instance {
    async fn relay(&self) -> Result<Command> {
        let Self { env, note, options } = self;
        let names = [format!("--name={}", note.name()), format!("--label={LABEL}={}", note.id)];
        Ok(note.command(env).arg("run").args(names).args(options))
    }

    fn exec(&self, stdio: Stdio) -> Command {
        let terminal = matches!(stdio, Stdio::Terminal(_)).then_some("--tty");
        let exec = self.note.command(&self.env).args(["exec", "--interactive", "--detach-keys="]);
        exec.args(terminal).arg(self.note.name())
    }

    fn refusal(&self, output: &Output) -> Error {
        let (program, image) = (self.note.program.display(), self.options.last());
        let trial = format!("{program} run --rm {} true", image.map_or("", String::as_str));
        Error::new(
            ErrorKind::Sandbox,
            format!("the container did not start: {}", last_line(output)),
        )
        .with_hint(format!("check `sandbox.image`, and that `{trial}` works"))
    }

    async fn obituary(&self, output: &Output) -> String {
        format!("the container {} was stopped or removed ({})", self.note.name(), last_line(output))
    }

    async fn remove(&self, exit: Option<i32>) -> Result<()> {
        // After a clean exit, `--rm` has done it.
        if exit == Some(0) { Ok(()) } else { self.note.remove(&self.env).await }
    }
}
