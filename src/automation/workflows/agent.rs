//! The step that runs an agent.

use std::future::pending;

use super::StepStatus;
use super::driver::{GLANCE, Job};
use super::progress::{Outcome, Report};
use crate::automation::tasks::Need;
use crate::automation::{SYBRA, Task, for_later};
use crate::{Error, Mode, Result, Session, SessionInfo, Status};

impl Job<'_> {
    /// Starts the step's run, or joins it if it was started before a crash, and waits for its end.
    pub async fn run_agent(&self) -> Result<Outcome> {
        let session = self.session(Need::AnyFolder).await?;
        let info = session.info().await?;
        if self.run.cursor.run.is_none_or(|number| info.runs.len() < number as usize) {
            Box::pin(self.start(&session, session.settled().await?)).await?;
        }
        let wanted = self.step.config.wait_for_status;
        let reached = async {
            let Some(status) = wanted else { return pending().await };
            self.until(|task| task.status == status && task.status != self.task.status).await;
            session.interrupt().await?;
            session.settled().await.map(|info| (info, false))
        };
        let (info, is_recovered) = tokio::select! {
            ended = self.supervise(&session) => ended?,
            ended = reached => ended?,
        };
        let mut report = match (info.status, info.error) {
            (Status::Stopped | Status::Removed, _) => {
                return Ok(Outcome::Halted(format!("its agent was {}", info.status)));
            }
            (Status::Failed, Some(error)) => Report::new(StepStatus::Failed, error.to_string()),
            _ => Report::done(info.result.unwrap_or_default()),
        };
        (report.record.agent_id, report.record.provider) =
            (Some(info.id.to_string()), info.provider);
        Ok(Report { is_recovered, ..report }.into())
    }

    async fn start(&self, session: &Session, before: SessionInfo) -> Result<()> {
        let (tasks, config) = (self.automation.tasks(), &self.step.config);
        let prompt = self.render(&config.prompt).await?;
        let prompt = prompt.ok_or_else(|| {
            Error::invalid("its prompt came out empty")
                .with_hint("check the step's `prompt`, and the variables in it")
        })?;
        let mut run = tasks.run_for(self.task, session, &prompt, &config.allowed_tools);
        if let Some(mode) = self.render(&config.mode).await? {
            run = run.mode(mode.parse()?);
        }
        if let Some(instructions) = self.render(&config.instructions).await? {
            run = run.instructions(instructions);
        }
        if let Some(model) = &config.model {
            run = run.model(model);
        }
        let provider = match &config.provider {
            Some(name) if name.eq_ignore_ascii_case("cross") => {
                self.other_provider(session, &before).await?
            }
            named => named.as_ref().map(|name| name.to_lowercase()),
        };
        let is_same = provider.is_none() || provider == before.provider;
        if config.reuse_agent && is_same && before.provider_session_id.is_some() {
            run = run.resume_conversation();
        }
        if let Some(provider) = provider {
            run = run.provider(provider);
        }

        // The number is written first, so that after a crash the session shows whether it started.
        let reserve = |task: &mut Task| {
            task.workflow.get_or_insert_default().cursor.run = Some(before.runs.len() as u32 + 1);
            Ok(())
        };
        tasks.edit(&self.task.id, SYBRA, reserve).await?;
        run.start().await.map_err(for_later)?;
        // The agent is at work by now, and a file that is being edited is no reason to give it up.
        tasks.note_run(&self.task.id, config.role.as_deref(), &prompt).await.ok();
        Ok(())
    }

    /// A provider other than that of the last agent step, or than the default.
    async fn other_provider(
        &self,
        session: &Session,
        before: &SessionInfo,
    ) -> Result<Option<String>> {
        let (sybra, steps) = (self.automation.sybra(), self.run.step_history.iter().rev());
        let earlier = steps.filter(|it| it.step_id != self.step.id).map(|it| &it.provider);
        let last = earlier.chain([&before.provider, &sybra.settings().provider]).flatten().next();
        let last = last.cloned().or_else(|| sybra.providers().into_iter().next());
        session.other_provider(&last.unwrap_or_default()).await
    }

    /// Waits for the run to end, through escalations, and resumes it if its owner was lost.
    async fn supervise(&self, session: &Session) -> Result<(SessionInfo, bool)> {
        let mut is_recovered = false;
        loop {
            let info = session.settled().await?;
            let is_resting = info.mode == Some(Mode::Interactive) && info.owner_pid.is_some();
            match info.status {
                Status::Interrupted => {
                    session.resume().await.map_err(for_later)?;
                    is_recovered = true;
                }
                Status::Escalated => {
                    self.automation.tasks().follow(&self.task.id).await.ok();
                    tokio::time::sleep(GLANCE).await;
                }
                Status::Idle if is_resting && self.step.config.wait_for_status.is_some() => {
                    tokio::time::sleep(GLANCE).await;
                }
                _ => return Ok((info, is_recovered)),
            }
        }
    }
}
