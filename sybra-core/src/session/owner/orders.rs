//! What the owner does with each order.

use super::{Caller, Live, Owner};
use crate::backend::{Input, Message};
use crate::decide::budget;
use crate::decide::lifecycle::{Ending, Lifecycle, Phase};
use crate::model::{AuditEntry, Caps, Decision, Error, ErrorKind, EventKind, Result, Status};
use crate::process::socket::Call;
use crate::session::engine::refuse_removed;
use crate::session::{NewRun, Order, Reply};
use crate::store::RunRecord;

/// The most messages that can wait for one agent.
const QUEUE_LIMIT: usize = 1000;

impl Owner {
    /// A refusal is answered at once, and anything else when its effect is published.
    pub(super) async fn take_order(&mut self, Call { request, reply }: Call<Order, Reply>) {
        let taken = match request {
            Order::Look => return self.look(reply),
            Order::Start(run) => self.start(*run).await,
            Order::Send(message) => self.send(message).await,
            Order::Interrupt => self.interrupt(),
            Order::Answer { request, answer } => self.answer(&request, answer).await,
            Order::Continue { caps, by } => self.resume(caps, &by).await,
            Order::Stop { by } => self.stop(&by).await,
            Order::Kill { by } => self.kill(&by).await,
            Order::Release => self.release(),
        };
        match taken {
            Ok(()) => self.callers.push(reply),
            Err(error) => drop(reply.send(Err(error))),
        }
    }

    async fn start(&mut self, NewRun { options, caps, prompt, continues }: NewRun) -> Result<()> {
        if self.engine.store.has_message(&prompt.id).await? {
            return Ok(());
        }
        refuse_removed(&self.record)?;
        self.refuse_if_leaving()?;
        if !self.life.is_over() {
            return Err(self.under_way());
        }
        let first_seq = self.engine.store.last_seq(&self.id).await? + 1;
        let mut run = RunRecord::new(self.run.number + 1, first_seq, options, caps);
        if continues {
            run.provider_session_id.clone_from(&self.run.provider_session_id);
        }
        self.engine.store.add_message(&self.id, run.number, &prompt).await?;
        let entry = AuditEntry::new("run.started", self.engine.env.user(), &run.options.provider);
        self.audit(entry.with_data(serde_json::json!({ "run": run.number }))).await?;
        self.life = Lifecycle::at_rest(run.options.mode, self.record.status, None);
        self.run = run;
        self.life.resume();
        self.deliver(prompt);
        Ok(())
    }

    async fn send(&mut self, message: Message) -> Result<()> {
        if self.engine.store.has_message(&message.id).await? {
            return Ok(());
        }
        if self.live.as_ref().map_or(self.unsent.len(), Live::unanswered) >= QUEUE_LIMIT {
            let waiting = format!("{QUEUE_LIMIT} messages are already waiting for the agent");
            return Err(Error::new(ErrorKind::Busy, waiting)
                .with_hint(format!("run `sybra wait {}` first", self.id)));
        }
        self.prepare_to_resume().await?;
        self.engine.store.add_message(&self.id, self.run.number, &message).await?;
        self.life.messaged();
        self.watchdog.reset();
        self.deliver(message);
        Ok(())
    }

    /// Hands a stored message to the process, or keeps it for the next.
    pub(super) fn deliver(&mut self, message: Message) {
        self.emit(EventKind::User { text: message.text.clone() });
        match &mut self.live {
            Some(live) => {
                live.hand(message);
                self.life.handed();
            }
            None => self.unsent.push(message),
        }
    }

    fn interrupt(&mut self) -> Result<()> {
        match (&self.live, self.life.phase()) {
            (Some(live), Phase::Working) => live.tell(Input::Interrupt),
            (_, Phase::Queued) => self.life.end(Ending::Released),
            _ => {}
        }
        Ok(())
    }

    /// Continues the run. `given` replaces caps; any other that it escalated on rises by half.
    pub(super) async fn resume(&mut self, given: Caps, by: &str) -> Result<()> {
        let status = self.status();
        let is_halted = matches!(
            status,
            Status::Escalated | Status::Interrupted | Status::Failed | Status::Stopped
        );
        if !is_halted && given == Caps::default() {
            return Err(Error::new(
                ErrorKind::WrongState,
                format!("session {} is {status}, with nothing to continue from", self.id),
            )
            .with_hint(format!("run `sybra send {} TEXT` to give it more to do", self.id)));
        }
        budget::check_room(given, &self.run.usage, self.run.worked)?;
        self.prepare_to_resume().await?;
        let mut caps = given.or(self.run.caps);
        if status == Status::Escalated {
            caps = budget::raised(caps, &self.run.usage, self.run.worked);
            self.raise_daily_cap().await?;
        }
        self.run.caps = caps;
        self.run.options.default_cost_cap &= given.max_cost.is_none();
        self.close_escalation(Decision::Allow, by).await?;
        let entry = AuditEntry::new("run.continued", by, format!("continued from {status}"));
        self.audit(entry.with_data(serde_json::json!(caps))).await?;
        if is_halted {
            self.life.resume();
            self.watchdog.reset();
        }
        Ok(())
    }

    async fn stop(&mut self, by: &str) -> Result<()> {
        if self.life.is_over()
            && matches!(self.status(), Status::Merged | Status::Removed | Status::Stopped)
        {
            return Ok(());
        }
        self.close_escalation(Decision::deny("the run was stopped"), by).await?;
        self.audit(AuditEntry::new("run.stopped", by, format!("stopped while {}", self.status())))
            .await?;
        self.life.end(Ending::Stopped);
        Ok(())
    }

    pub(super) async fn kill(&mut self, by: &str) -> Result<()> {
        refuse_removed(&self.record)?;
        if self.life.is_over() && self.status() == Status::Merged {
            return Ok(());
        }
        self.close_escalation(Decision::deny("the run was killed"), by).await?;
        self.audit(AuditEntry::new("run.killed", by, format!("killed while {}", self.status())))
            .await?;
        self.run.killed = true;
        self.life.end(Ending::Stopped);
        Ok(())
    }

    fn release(&mut self) -> Result<()> {
        if !self.status().is_settled() {
            return Err(self.under_way());
        }
        self.life.end(Ending::Released);
        Ok(())
    }

    /// Replies from another task, since the agent may not have its terminal yet.
    fn look(&self, reply: Caller) {
        let mut terminal = self
            .live
            .as_ref()
            .filter(|_| self.is_interactive())
            .map(|live| live.context.terminal());
        tokio::spawn(async move {
            let look = async {
                let Some(terminal) = &mut terminal else { return Ok(Reply::Done) };
                let started =
                    terminal.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
                let Some(terminal) = started else { return Ok(Reply::Done) };
                let attach = terminal.attach().iter().flat_map(|it| it.argv()).cloned().collect();
                Ok(Reply::Terminal { frame: terminal.frame().await?, attach })
            };
            reply.send(look.await).ok();
        });
    }

    /// Refuses, before anything changes, to continue a run that could not be started.
    async fn prepare_to_resume(&mut self) -> Result<()> {
        refuse_removed(&self.record)?;
        self.refuse_if_leaving()?;
        if self.run.number == 0 {
            return Err(Error::new(
                ErrorKind::WrongState,
                format!("session {} has had no run", self.id),
            )
            .with_hint(format!("run `sybra run --session {} PROMPT`", self.id)));
        }
        if self.life.is_over() {
            for tool in &self.run.options.tools {
                self.engine.plugins.tools.get(tool)?;
            }
            self.agent = Some(self.engine.agent(&self.run.options.provider, &self.record).await?);
        }
        Ok(())
    }

    fn refuse_if_leaving(&self) -> Result<()> {
        if self.engine.shutdown.borrow().is_none() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::WrongState, "this Sybra has been shut down")
            .with_hint("open a new one"))
    }

    fn under_way(&self) -> Error {
        let (id, status) = (&self.id, self.status().as_str().replace('_', " "));
        let first = match self.status().needs_person() {
            true => "answer what `sybra inbox` shows".into(),
            false => format!("run `sybra wait {id}`"),
        };
        Error::new(ErrorKind::Busy, format!("session {id} is {status}"))
            .with_hint(format!("first {first}, or run `sybra stop {id}`"))
    }

    pub(super) fn audit(&self, entry: AuditEntry) -> impl Future<Output = Result<()>> + use<> {
        self.engine.store.audit(entry.about(&self.id))
    }
}
