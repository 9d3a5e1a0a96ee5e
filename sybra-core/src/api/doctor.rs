//! What works on this machine, and which promises a backend cannot keep.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::Sybra;
use crate::backend::{Billing, Command, Install, Mount, Output, Provider, Sandbox};
use crate::model::{Context, Error, ErrorKind, Result};
use crate::process::{Cell, Piped};

/// The outcome of one of [`Sybra::doctor`]'s trials.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// What was tried, such as `git` or a provider's name.
    pub name: String,
    /// How it went.
    pub health: Health,
    /// What was found, or the cause of the failure.
    pub detail: String,
    /// How to fix it.
    pub remedy: Option<String>,
}

/// How a trial went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// It works.
    Ok,
    /// It does not, but a run with the default settings does not need it.
    Warning,
    /// It does not, and a run with the default settings would fail.
    Failed,
}

/// A way in which a backend falls short of one of Sybra's promises.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Gap {
    /// The promise, such as `contained`.
    pub promise: &'static str,
    /// What can happen.
    pub detail: &'static str,
}

impl Sybra {
    /// Tries git, a real jail, tmux, and each agent and its credential. No model is called, so a key
    /// is found but not proved.
    pub async fn doctor(&self) -> Vec<Finding> {
        let engine = &self.engine;
        let sandbox = engine.plugins.sandboxes.choose(engine.settings.sandbox.as_deref());
        let jail = async {
            let sandbox = sandbox.clone()?;
            sandbox.probe().await.map(|()| sandbox)
        };
        let jail = jail.await;
        let mut findings = vec![
            Finding::new("git", Health::Failed, self.version("git", "--version").await),
            Finding::new(
                "sandbox",
                Health::Failed,
                jail.clone().map(|it| format!("{} works", it.name())),
            ),
            Finding::new("tmux", Health::Warning, self.version("tmux", "-V").await),
        ];
        // The agents of an image that does not start cannot be tried, and the host's say nothing.
        let has_agents =
            jail.is_ok() || !sandbox.as_ref().is_ok_and(|it| it.capabilities().brings_programs);
        let default = engine.default_provider().unwrap_or_default();
        for provider in engine.plugins.providers.iter().filter(|it| !engine.is_disabled(it.name()))
        {
            let name = provider.name();
            let weight = if name == default { Health::Failed } else { Health::Warning };
            if has_agents {
                let tried = self.try_agent(provider, jail.as_deref().ok()).await;
                findings.push(Finding::new(name, weight, tried));
            }
            findings.push(Finding::new(
                &format!("{name} credential"),
                weight,
                self.try_key(&**provider).await,
            ));
        }
        findings
    }

    /// The promises that do not hold in full with this sandbox and provider, or with the defaults.
    /// An empty list means that all do.
    pub fn guarantees(&self, sandbox: Option<&str>, provider: Option<&str>) -> Result<Vec<Gap>> {
        let (plugins, default) = (&self.engine.plugins, self.engine.default_provider()?);
        let jail = plugins
            .sandboxes
            .choose(sandbox.or(self.engine.settings.sandbox.as_deref()))?
            .capabilities();
        let agent = plugins.providers.get(provider.unwrap_or(&default))?.capabilities();
        let gaps = [
            (jail.confines_writes, "contained", "the agent can write whatever you can"),
            (jail.confines_reads, "contained", "the agent can read whatever you can"),
            (
                jail.confines_network,
                "contained",
                if jail.asks_to_confine_network {
                    "it cannot be confirmed that the network policy is enforced; if it is not, the \
                     agent can reach the network without the gateway"
                } else {
                    "the agent can reach the network without the gateway"
                },
            ),
            (jail.private_loopback, "contained", "sessions share the host's ports"),
            (
                jail.hides_processes && jail.confines_reads,
                "no secrets inside",
                "the agent can find keys in your files or processes",
            ),
            (
                jail.confines_writes && jail.confines_reads,
                "asked first",
                "running code can reach the control socket, and so answer requests and raise caps",
            ),
            (agent.asks_before_tools, "asked first", "the agent runs tools without asking"),
            (agent.metered, "capped", "the agent's cost and turns are not counted"),
            (jail.kills_all, "nothing left", "a process that detaches itself can outlive a stop"),
        ];
        let open = gaps.into_iter().filter(|(holds, ..)| !holds);
        Ok(open.map(|(_, promise, detail)| Gap { promise, detail }).collect())
    }

    async fn version(&self, name: &str, flag: &str) -> Result<String> {
        let program = self.engine.env.which(name).ok_or_else(|| {
            let install =
                if cfg!(target_os = "macos") { "brew install" } else { "sudo apt install" };
            Error::new(ErrorKind::NotFound, format!("{name} is not on PATH"))
                .with_hint(format!("install it, for example with `{install} {name}`"))
        })?;
        first_line(
            Piped::output(Command::new(program).arg(flag).envs(self.engine.env.iter()), &[])
                .await?,
        )
    }

    /// Finds the agent, and if there is a sandbox, has it print its version there.
    async fn try_agent(
        &self,
        provider: &Arc<dyn Provider>,
        sandbox: Option<&dyn Sandbox>,
    ) -> Result<String> {
        let Install { program, paths } = self.engine.install(provider, sandbox).await?;
        let Some(sandbox) = sandbox else { return Ok(format!("found at {}", program.display())) };
        let trash = self.engine.store.paths().trash();
        let scratch = tempfile::tempdir_in(&trash).on_path("write", &trash)?;
        let home = scratch.path().join("home");
        crate::store::create_private_dir(&home)?;
        let cell = Cell::open(sandbox, scratch.path().join("jails"), |spec| {
            spec.mounts = paths.into_iter().map(Mount::read).chain([Mount::write(&home)]).collect();
        })
        .await?;
        let command =
            Command::new(&program).arg("--version").envs([("HOME", &home), ("TMPDIR", &home)]);
        let output =
            tokio::time::timeout(Duration::from_secs(30), cell.output(command.dir(&home), &[]))
                .await;
        cell.close().await?;
        let version = first_line(output.or_fail(ErrorKind::TimedOut, "ask for its version")??);
        let version = version
            .map_err(|error| error.with_hint("reinstall it; it does not run in the sandbox"))?;
        Ok(format!("{version} runs in the sandbox"))
    }

    async fn try_key(&self, provider: &dyn Provider) -> Result<String> {
        let detail = match self.engine.route(provider).await?.map(|route| route.billing()) {
            None => "none is needed",
            Some(Billing::Tokens) => "found, billed by the token",
            Some(Billing::Subscription) => "found, billed by subscription",
        };
        Ok(match self.outages().await?.get(provider.name()) {
            Some(outage) => format!("{detail}; the provider was lately {outage}"),
            None => detail.into(),
        })
    }
}

impl Finding {
    fn new(name: &str, if_broken: Health, trial: Result<String>) -> Self {
        let (health, detail, remedy) = match trial {
            Ok(detail) => (Health::Ok, detail, None),
            Err(error) => (if_broken, error.to_string(), error.hint().map(Into::into)),
        };
        Self { name: name.into(), health, detail, remedy }
    }
}

fn first_line(output: Output) -> Result<String> {
    if output.success() {
        return Ok(output.text().lines().next().unwrap_or_default().to_owned());
    }
    let said = output.stderr.trim().lines().last().unwrap_or_default();
    Err(Error::new(ErrorKind::Agent, format!("it exits with code {}: {said}", output.code)))
}
