//! What every command works with: the environment, the settings, the library and the output.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use sybra::automation::Automation;
use sybra::{Builder, Error, HostEnv, KeyFile, Result, Session, Sybra};
use tokio::sync::OnceCell;

use crate::config::Config;
use crate::failure::io_error;
use crate::output::Out;

/// One invocation. Each part is loaded when it is first needed.
pub(crate) struct App {
    pub env: HostEnv,
    pub out: Out,
    repo: Option<PathBuf>,
    config: OnceLock<Result<Config>>,
    automation: OnceCell<Automation>,
    /// The sessions that it has acted on, whose tasks follow them.
    touched: Mutex<Vec<Session>>,
}

impl App {
    pub fn new(env: HostEnv, repo: Option<PathBuf>, out: Out) -> Self {
        let (config, automation, touched) = Default::default();
        Self { env, out, repo, config, automation, touched }
    }

    /// The folder that holds all state and `config.yaml`.
    pub fn home(&self) -> Result<PathBuf> {
        let named = self.env.get_os("SYBRA_HOME").map(PathBuf::from);
        let home = named.or_else(|| Some(self.env.home()?.join(".sybra"))).ok_or_else(|| {
            Error::invalid("neither SYBRA_HOME nor HOME is set")
                .with_hint("set SYBRA_HOME to the folder that should hold Sybra's state")
        })?;
        absolute(&home)
    }

    /// The folder whose repository is meant: `--repo`, or the current one.
    pub fn repo(&self) -> Result<PathBuf> {
        absolute(self.repo.as_deref().unwrap_or(Path::new(".")))
    }

    /// Whether `--repo` was given.
    pub fn names_repo(&self) -> bool {
        self.repo.is_some()
    }

    pub fn config(&self) -> Result<&Config> {
        let load = || Config::load(&self.home()?.join("config.yaml"));
        self.config.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Where `sybra login` keeps keys.
    pub fn key_file(&self) -> Result<KeyFile> {
        Ok(KeyFile::new(self.home()?.join("credentials.json")))
    }

    /// The library, for any call that starts no run. Runs are started by an [owner](crate::owner).
    pub async fn sybra(&self) -> Result<&Sybra> {
        Ok(self.automation().await?.sybra())
    }

    /// The same with its tasks, workflows and loops.
    pub async fn automation(&self) -> Result<&Automation> {
        self.automation.get_or_try_init(async || self.open(self.builder()?).await).await
    }

    /// Opens the library with this machine's settings for automation.
    pub async fn open(&self, builder: Builder) -> Result<Automation> {
        self.open_in(builder, self.repo().ok()).await
    }

    /// The same, for the repository around `repo`.
    pub async fn open_in(&self, builder: Builder, repo: Option<PathBuf>) -> Result<Automation> {
        let mut settings = self.config()?.automation(&self.home()?, &self.env);
        settings.repository = repo;
        Automation::open(builder, settings).await
    }

    /// The session whose id or branch starts with `name`.
    pub async fn session(&self, name: &str) -> Result<Session> {
        self.sybra().await?.get(name).await.inspect(|session| self.touch(session))
    }

    /// Has [`close`](Self::close) update the file of the session's task, if it is a task's.
    pub fn touch(&self, session: &Session) {
        self.touched.lock().expect("nothing panics with the lock").push(session.clone());
    }

    /// The library with this machine's settings and keys.
    pub fn builder(&self) -> Result<Builder> {
        let config = self.config()?;
        let builder = sybra::builder(self.home()?, self.env.clone()).settings(config.settings());
        let builder = config.acp_agents().fold(builder, Builder::provider);
        let builder = config.with_engines(builder, &self.env);
        let builder = config.key_commands(&self.env).fold(builder, Builder::credentials);
        Ok(builder.credentials(self.key_file()?))
    }

    /// The same with the host tools, whose servers it starts. Only the owner of a run needs them.
    pub async fn builder_with_tools(&self) -> Result<Builder> {
        let servers = self.config()?.mcp_servers().map(|server| server.tools(&self.env));
        let tools = futures::future::try_join_all(servers).await?;
        Ok(tools.into_iter().flatten().fold(self.builder()?, Builder::host_tool))
    }

    /// Lets any step that the library has under way finish, and has tasks follow their sessions.
    pub async fn close(&self) {
        if let Some(automation) = self.automation.get() {
            automation.sybra().drained().await;
        }
        let touched = std::mem::take(&mut *self.touched.lock().expect("nothing panics with it"));
        for session in touched {
            let follow = async { self.automation().await?.tasks().of_session(&session).await };
            // A task that is left behind catches up when it is next read.
            follow.await.ok();
        }
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(io_error("find the current folder"))
        .map_err(|error| error.with_hint("change to a folder that exists"))
}
