//! Starting the agent's process, and ending it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::Owner;
use crate::backend::{Input, Message, RunSpec, Signal};
use crate::decide::failover::{self, Remedy};
use crate::decide::lifecycle::Ending;
use crate::decide::output;
use crate::gateway::Model;
use crate::model::{
    AuditEntry, Caps, Context, Error, ErrorKind, Escalation, EventKind, Outage, Result, Timestamp,
};
use crate::run::{AgentContext, Door, Gatekeeper, Grounds, JailPlan};
use crate::session::Agent;
use crate::store::{blocking, create_private_dir};

/// How long an agent that has finished may take to save its conversation and exit.
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// A running provider.
pub(super) struct Live {
    pub context: Arc<AgentContext>,
    inputs: mpsc::UnboundedSender<Input>,
    driver: Option<AbortOnDropHandle<Result<()>>>,
    /// The ids of the messages handed over, of which the first `answered` are done with.
    handed: Vec<String>,
    answered: usize,
    /// How often the agent has been asked to correct its final message.
    pub corrections: u32,
}

impl Live {
    pub fn tell(&self, input: Input) {
        self.inputs.send(input).ok();
    }

    pub fn hand(&mut self, message: Message) {
        self.handed.push(message.id.clone());
        self.tell(Input::Message(message));
    }

    /// How many messages it has yet to answer.
    pub fn unanswered(&self) -> usize {
        self.handed.len() - self.answered
    }

    /// The ids that are new among the first `taken` messages.
    pub fn answered(&mut self, taken: u64) -> Vec<String> {
        let ids = self.handed.get(self.answered..taken as usize).unwrap_or_default().to_vec();
        self.answered += ids.len();
        ids
    }

    /// What the provider's `run` returned. It yields that once, and cancelling loses nothing.
    pub async fn returned(&mut self) -> Result<()> {
        let Some(driver) = &mut self.driver else { return std::future::pending().await };
        let result = driver.await;
        self.driver = None;
        result.or_fail(ErrorKind::Agent, "drive the agent")?
    }
}

impl Owner {
    /// Starts the process if its time has come and it has a slot, and says whether it tried.
    pub(super) async fn try_launch(&mut self) -> Result<bool> {
        if self.not_before.is_some_and(|time| time > Timestamp::now()) {
            return Ok(false);
        }
        self.not_before = None;
        let (store, limit) = (&self.engine.store, self.engine.settings.max_concurrent);
        if !self.run.options.unqueued && !store.claim_slot(&self.id, limit).await? {
            if self.changes.is_none() {
                self.changes = Some(store.changes().await);
            }
            return Ok(false);
        }
        self.changes = None;
        (self.run.result, self.run.output, self.run.error, self.run.killed) =
            (None, None, None, false);
        if let Err(error) = self.launch().await {
            self.life.end(Ending::Failed(error));
        }
        Ok(true)
    }

    async fn launch(&mut self) -> Result<()> {
        tracing::Span::current().record("run", self.run.number);
        let engine = self.engine.clone();
        let agent = match self.agent.take() {
            Some(agent) => agent,
            None => engine.agent(&self.run.options.provider, &self.record).await?,
        };
        if self.run.options.default_cost_cap {
            let default = engine.caps_for(&agent, Caps::default()).max_cost;
            self.run.caps.max_cost = self.run.caps.max_cost.or(default);
        }
        self.run.provider_session_id.take_if(|_| !agent.provider.capabilities().resumes);
        let opening = self.opening().await?;

        let (record, options) = (engine.store.session(&self.id).await?, &self.run.options);
        let mut site = engine.site(&record).await?;
        if let Some(remote) = &mut site.remote {
            let conversations = agent.conversations(&site.paths, &engine.env).await?;
            remote.cargo.folders.push(conversations);
        }
        let grounds = Grounds {
            remembered: self.run.remembered.clone(),
            link: Some(self.link.clone()),
            ..engine.grounds(&record, &site, options)?
        };
        let prices = agent.provider.prices().with(&engine.settings.prices);
        let door = Door {
            gatekeeper: Gatekeeper::new(grounds),
            model: agent.route.clone().map(|route| Model { route, prices }),
            tools: options
                .tools
                .iter()
                .map(|name| engine.plugins.tools.get(name))
                .collect::<Result<_>>()?,
            hooks: None,
            host_ports: Vec::new(),
        };
        let spec = self.spec(&agent, &site).await?;
        let (runner, workspace) =
            (engine.plugins.runners.get(&options.runner)?, engine.workspace_if_any(&record)?);
        let (context, inputs) =
            AgentContext::new(spec, site, door, workspace, runner, self.link.clone());
        if self.is_interactive() {
            engine.terminals().insert(self.id.clone(), context.terminal());
        }

        let offered = context.clone();
        let driver =
            tokio::spawn(async move { agent.provider.run(offered).await }.in_current_span());
        let driver = Some(AbortOnDropHandle::new(driver));
        let live =
            Live { context, inputs, driver, handed: Vec::new(), answered: 0, corrections: 0 };
        let live = self.live.insert(live);
        self.output = 0;
        self.life.launched();
        self.watchdog.reset();
        for message in opening {
            live.hand(message);
            self.life.handed();
        }
        Ok(())
    }

    async fn spec(&self, agent: &Agent, site: &JailPlan) -> Result<RunSpec> {
        let (options, assets) = (&self.run.options, site.paths.assets());
        let fresh = assets.clone();
        blocking(move || {
            std::fs::remove_dir_all(&fresh).ok();
            create_private_dir(&fresh)
        })
        .await?;
        let for_schema = options.schema.as_ref().map(output::instructions);
        let instructions = options.instructions.clone().into_iter().chain(for_schema);
        Ok(RunSpec {
            install: agent.install.clone(),
            host_env: self.engine.env.clone(),
            mode: options.mode,
            model: options.model.clone(),
            effort: options.effort.clone(),
            plan: options.plan,
            instructions: instructions.reduce(|first, second| format!("{first}\n\n{second}")),
            resume: self.run.provider_session_id.clone(),
            workdir: site.paths.tree(),
            home: site.paths.home(),
            assets,
            remaps_paths: site.remaps_paths(),
            model_url: site.address.model_url(),
            placeholder_key: site.address.placeholder_key(),
            billing: agent.billing(),
            hook_url: site.address.hook_url(),
            tools_url: (!options.tools.is_empty()).then(|| site.address.tools_url()),
        })
    }

    /// Ends the process, saves the work and does what the ending calls for.
    pub(super) async fn wind_down(&mut self) -> Result<()> {
        let Some(mut ending) = self.life.ending().cloned() else { return Ok(()) };
        if let Some(live) = self.live.take() {
            let closed = self.end_process(live, &ending).await;
            self.checkpoint().await;
            match closed {
                Err(error) if error.kind() == ErrorKind::SandboxLost => {
                    self.emit(EventKind::notice(error.message()));
                    ending = self.life.lost();
                }
                closed => closed?,
            }
        }
        (self.changes, self.not_before, self.agent) = (None, None, None);
        self.held.clear();
        self.withdraw_all().await?;
        self.engine.store.release_slot(&self.id).await?;
        self.life.ended();
        match ending {
            Ending::Failed(error) => self.fail(&error),
            Ending::Unavailable(outage) => self.get_around(outage).await?,
            Ending::Stopped => self.park().await,
            Ending::Finished | Ending::Released | Ending::Lost => {}
        }
        Ok(())
    }

    /// Asks the agent to leave, gives it time, and closes its jail. Reports keep coming meanwhile.
    async fn end_process(
        &mut self,
        Live { context, inputs, driver, .. }: Live,
        ending: &Ending,
    ) -> Result<()> {
        let terminal = context.terminal().borrow().clone();
        if let Some(terminal) = terminal {
            self.engine.terminals().remove(&self.id);
            let frame =
                self.engine.store.redactor().text(&terminal.frame().await.unwrap_or_default());
            tokio::fs::write(self.engine.paths(&self.id).frame(), frame).await.ok();
        }
        let stop_grace = self.engine.shutdown.borrow().unwrap_or(self.engine.settings.stop_grace);
        let (signal, grace) = match ending {
            Ending::Stopped | Ending::Released => (Some(Signal::Terminate), stop_grace),
            _ if self.is_interactive() => (Some(Signal::Terminate), EXIT_GRACE),
            _ => (None, EXIT_GRACE),
        };
        let mut closing = pin!(async {
            let mut driver = futures::future::OptionFuture::from(driver);
            let mut leaving = pin!(context.exited(signal));
            // The signal goes first, so that it is not the end of input that the agent acts on.
            let is_gone = futures::poll!(&mut leaving).is_ready();
            drop(inputs);
            if !is_gone {
                tokio::time::timeout(grace, leaving).await.ok();
            }
            let closed = context.close().await;
            // With the process gone, the driver has only its last output left to read.
            tokio::time::timeout(EXIT_GRACE, &mut driver).await.ok();
            closed
        });
        let mut recorded = Ok(());
        let closed = loop {
            // The gateway cannot close while one of its bookings waits to be published.
            recorded = recorded.and(self.publish().await);
            self.bookings.clear();
            tokio::select! {
                closed = &mut closing => break closed,
                Some(report) = self.reports.recv() => {
                    recorded = recorded.and(self.take_reports(report).await);
                }
            }
        };
        closed.and(recorded).and(self.take_waiting_reports().await)
    }

    /// Takes a numbered snapshot. Without one the work is still in the tree, so a failure only warns.
    pub(super) async fn checkpoint(&mut self) {
        if let Ok(Some(workspace)) = self.engine.workspace_if_any(&self.record)
            && let Err(error) = workspace.checkpoint().await
        {
            self.emit(EventKind::notice(format!("no checkpoint was taken: {error:#}")));
        }
    }

    async fn park(&mut self) {
        if let Ok(Some(workspace)) = self.engine.workspace_if_any(&self.record)
            && let Err(error) = workspace.park_if_empty().await
        {
            self.emit(EventKind::notice(format!("the worktree was kept: {error:#}")));
        }
    }

    fn fail(&mut self, error: &Error) {
        let text = self.engine.store.redactor().text(error.message());
        let next_step = format!("run `sybra continue {}` to try again", self.id);
        let redacted = Error::new(error.kind(), &text);
        self.run.error = Some(redacted.with_hint(error.hint().map_or(next_step, Into::into)));
        self.emit(EventKind::Result { text, is_error: true, usage: self.run.usage });
    }

    /// Hands the run to another provider, waits for this one, or escalates.
    async fn get_around(&mut self, outage: Outage) -> Result<()> {
        let (engine, from, now) =
            (self.engine.clone(), self.run.options.provider.clone(), Timestamp::now());
        engine
            .store
            .set_outage(&from, outage, failover::lifts_at(outage, &engine.settings, now))
            .await?;
        if self.life.escalation().is_some() {
            return Ok(());
        }
        let stand_in = engine.stand_in(&self.record, &self.run.options, self.run.caps).await?;
        let cause = format!("{from} is {outage}");
        match failover::remedy(outage, stand_in, &engine.settings, now) {
            Remedy::HandOver(agent) => {
                let to = agent.provider.name().to_owned();
                self.audit(AuditEntry::new(
                    "run.failed_over",
                    "sybra",
                    format!("{cause}; {to} continues"),
                ))
                .await?;
                self.run.options.hand_to(&to);
                (self.run.provider_session_id, self.agent) = (None, Some(agent));
                self.emit(EventKind::Failover { from, to });
                self.life.resume();
            }
            Remedy::WaitUntil(time) => {
                self.emit(EventKind::notice(format!("{cause}; the run resumes at {time}")));
                self.not_before = Some(time);
                self.life.resume();
            }
            Remedy::Escalate => self.escalate(Escalation::ProviderUnavailable, cause),
        }
        Ok(())
    }
}
