//! Finds a provider that can honour a run, before anything is made for it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::Engine;
use crate::backend::{Billing, Credentials, Install, ModelRoute, Provider, Sandbox};
use crate::model::{Ask, Caps, Error, ErrorKind, HostEnv, Mode, Result, Secret, Timestamp};
use crate::store::{Redactor, RunOptions, SessionPaths, SessionRecord};

/// A provider that is installed and has a credential.
#[derive(Clone)]
pub(crate) struct Agent {
    pub provider: Arc<dyn Provider>,
    pub install: Install,
    pub route: Option<Arc<dyn ModelRoute>>,
}

impl Agent {
    pub fn billing(&self) -> Option<Billing> {
        self.route.as_ref().map(|route| route.billing())
    }

    /// The folder in the session's home that it saves conversations in, or else all of that home.
    pub async fn conversations(&self, paths: &SessionPaths, env: &HostEnv) -> Result<PathBuf> {
        let (provider, tree, env) = (self.provider.clone(), paths.tree(), env.clone());
        let transcript =
            crate::store::blocking(move || Ok(provider.transcript("", &tree, &env))).await?;
        Ok(transcript.map_or_else(|| paths.home(), |it| paths.home().join(it.folder)))
    }

    /// Refuses a run that asks for what the provider cannot do.
    fn check(&self, options: &RunOptions, caps: Caps) -> Result<()> {
        let can = self.provider.capabilities();
        let is_capped = caps.max_cost.is_some() || caps.max_turns.is_some();
        let gaps = [
            (
                options.ask != Ask::Never && !can.asks_before_tools,
                "ask before tool calls",
                "pass `--ask never`",
            ),
            (is_capped && !can.metered, "be capped on cost or turns", "leave those caps out"),
            (
                options.mode == Mode::Interactive && !can.interactive,
                "run interactively",
                "run it headless",
            ),
            (options.plan && !can.plans, "plan first", "leave plan mode out"),
            (options.effort.is_some() && !can.effort, "be given an effort", "leave the effort out"),
        ];
        gaps.into_iter().find(|(applies, ..)| *applies).map_or(Ok(()), |(_, what, remedy)| {
            let message = format!("the provider `{}` cannot {what}", self.provider.name());
            Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint(format!("{remedy}, or choose another provider")))
        })
    }
}

impl Engine {
    /// The provider called `name`, if it is usable now in the session's sandbox.
    pub async fn agent(&self, name: &str, record: &SessionRecord) -> Result<Agent> {
        let provider = self.plugins.providers.get(name)?;
        if self.is_disabled(provider.name()) {
            return Err(Error::invalid(format!("the provider `{name}` is disabled"))
                .with_hint("enable it in the settings, or choose another"));
        }
        let install = self.install(&provider, Some(&*self.sandbox(record)?)).await?;
        let route = self.route(&*provider).await?;
        Ok(Agent { provider, install, route })
    }

    /// Where a provider's agent is: in the sandbox's image if it has one, and else on the host.
    pub async fn install(
        &self,
        provider: &Arc<dyn Provider>,
        sandbox: Option<&dyn Sandbox>,
    ) -> Result<Install> {
        if sandbox.is_some_and(|sandbox| sandbox.capabilities().brings_programs) {
            return Ok(Install::new(provider.program(), Vec::new()));
        }
        let (provider, env) = (provider.clone(), self.env.clone());
        crate::store::blocking(move || provider.locate(&env)).await
    }

    /// The route from the first source that has any credential for the provider. A source that fails
    /// is an error, and not a reason to bill another account.
    pub async fn route(&self, provider: &dyn Provider) -> Result<Option<Arc<dyn ModelRoute>>> {
        let (mut source, mut others): (&dyn Credentials, _) =
            (&self.env, self.plugins.credentials.iter());
        loop {
            let watched =
                Watched { source, redactor: self.store.redactor(), has_failed: false.into() };
            let route = provider.route(&self.env, &watched).await;
            let is_missing =
                route.as_ref().is_err_and(|error| error.kind() == ErrorKind::Credentials);
            match others.next() {
                Some(next) if is_missing && !watched.has_failed.into_inner() => source = &**next,
                _ => return route,
            }
        }
    }

    /// The provider of runs that name none.
    pub fn default_provider(&self) -> Result<String> {
        let enabled =
            || self.plugins.providers.names().into_iter().find(|name| !self.is_disabled(name));
        let name = self.settings.provider.clone().or_else(enabled);
        Ok(self.plugins.providers.choose(name.as_deref())?.name().to_owned())
    }

    /// The agent that a new run starts with: the one it names, or with failover a stand-in for one
    /// that is unavailable. `caps` are those that the run itself asked for.
    pub async fn first_agent(
        &self,
        record: &SessionRecord,
        options: &RunOptions,
        caps: Caps,
    ) -> Result<Agent> {
        let wanted = self.agent(&options.provider, record).await;
        let is_out = match &wanted {
            Ok(_) => self.store.outages(Timestamp::now()).await?.contains_key(&options.provider),
            Err(error) => error.kind() == ErrorKind::Credentials,
        };
        if is_out && let Some(other) = self.stand_in(record, options, caps).await? {
            return Ok(other);
        }
        wanted.and_then(|agent| agent.check(options, caps).map(|()| agent))
    }

    /// With failover, another provider that is healthy and can honour the run.
    pub(super) async fn stand_in(
        &self,
        record: &SessionRecord,
        options: &RunOptions,
        caps: Caps,
    ) -> Result<Option<Agent>> {
        if !self.settings.auto_failover {
            return Ok(None);
        }
        self.other_agent(record, &options.provider, |it| it.check(options, caps).is_ok()).await
    }

    /// The first provider but `than` that is installed, has a credential, is healthy and `suits`.
    pub async fn other_agent(
        &self,
        record: &SessionRecord,
        than: &str,
        suits: impl Fn(&Agent) -> bool,
    ) -> Result<Option<Agent>> {
        let out = self.store.outages(Timestamp::now()).await?;
        // Default caps would lapse with a provider that is not metered.
        let is_metered = self.plugins.providers.get(than).is_ok_and(|it| it.capabilities().metered);
        for name in self.plugins.providers.names() {
            if name != than
                && !out.contains_key(&name)
                && let Ok(agent) = self.agent(&name, record).await
                && (agent.provider.capabilities().metered || !is_metered)
                && suits(&agent)
            {
                return Ok(Some(agent));
            }
        }
        Ok(None)
    }

    /// `given`, with the defaults that apply to `agent` filled in.
    pub fn caps_for(&self, agent: &Agent, given: Caps) -> Caps {
        let mut defaults = self.settings.caps;
        if agent.billing() == Some(Billing::Tokens) {
            defaults.max_cost = defaults.max_cost.or(self.settings.billed_cost_cap);
        }
        if !agent.provider.capabilities().metered {
            (defaults.max_cost, defaults.max_turns) = (None, None);
        }
        given.or(defaults)
    }

    pub fn is_disabled(&self, name: &str) -> bool {
        self.settings.disabled_providers.iter().any(|disabled| disabled.eq_ignore_ascii_case(name))
    }
}

/// One source of keys, with whatever it gives noted for redaction.
struct Watched<'a> {
    source: &'a dyn Credentials,
    redactor: &'a Redactor,
    has_failed: AtomicBool,
}

#[async_trait]
impl Credentials for Watched<'_> {
    async fn get(&self, name: &str) -> Result<Option<Secret>> {
        let secret = self.source.get(name).await;
        self.has_failed.fetch_or(secret.is_err(), Ordering::Relaxed);
        secret.iter().flatten().for_each(|secret| self.redactor.learn(secret.expose()));
        secret
    }
}
