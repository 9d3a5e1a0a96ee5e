//! Carrying out a task's steps, one after another, and writing each outcome to its file.

use std::time::Duration;

use super::definition::{Step, Workflow};
use super::progress::Outcome;
use super::template::Values;
use super::{WorkflowRun, WorkflowState, Workflows};
use crate::automation::files::{Lock, yaml};
use crate::automation::tasks::Need;
use crate::automation::{Automation, SYBRA, Task, is_passing};
use crate::{Error, ErrorKind, Result, Session, Timestamp};

/// How often a step that is at work looks at its task's file.
pub(super) const GLANCE: Duration = Duration::from_millis(500);

/// One step, for one task.
pub(super) struct Job<'a> {
    pub automation: &'a Automation,
    pub task: &'a Task,
    pub run: &'a WorkflowRun,
    pub step: &'a Step,
}

impl Workflows {
    /// Carries out steps until the task's workflow ends or waits.
    ///
    /// An error means that nothing could be recorded, as with a broken file. The workflow is then
    /// still at its step.
    pub(in crate::automation) async fn drive(&self, id: &str, _claim: Lock) -> Result<Task> {
        let tasks = self.0.tasks();
        loop {
            let task = tasks.current(id).await?;
            let Some(run) = task.workflow.as_ref().filter(|it| it.state == WorkflowState::Running)
            else {
                return Ok(task);
            };
            let found = self.find(&run.workflow_id).await;
            match found.and_then(|workflow| Ok((current_step(&workflow, run)?.clone(), workflow))) {
                Ok((step, workflow)) => {
                    let job = Job { automation: &self.0, task: &task, run, step: &step };
                    Box::pin(job.take(&workflow)).await?;
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    let halt = |task: &mut Task| {
                        task.halt(error.to_string(), Timestamp::now());
                        Ok(())
                    };
                    tasks.edit(id, SYBRA, halt).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}

pub(super) fn current_step<'a>(workflow: &'a Workflow, run: &WorkflowRun) -> Result<&'a Step> {
    workflow.step(&run.current_step).ok_or_else(|| {
        let what = format!("a step of `{}` any more", workflow.id);
        Error::new(ErrorKind::NotFound, yaml::unknown(&run.current_step, &what, &[]))
    })
}

impl Job<'_> {
    /// Carries out the step and records its outcome, unless the task is taken away meanwhile.
    async fn take(&self, workflow: &Workflow) -> Result<()> {
        let (tasks, Self { task, step, .. }) = (self.automation.tasks(), self);
        tracing::info!(
            "task {}: step `{}` of `{}`",
            task.id,
            step.id.escape_debug(),
            workflow.id.escape_debug()
        );
        let is_taken = |now: &Task| !now.is_in(WorkflowState::Running) || now.was_closed_at(step);
        let outcome = tokio::select! {
            biased;
            () = self.until(is_taken) => None,
            outcome = Box::pin(self.perform()) => Some(outcome),
        };
        let outcome = match outcome {
            None => Outcome::Halted("the task was closed".into()),
            Some(Ok(Outcome::Ended(mut report))) => {
                report.record.output = self.automation.excerpt(&report.record.output);
                Outcome::Ended(report)
            }
            Some(Ok(outcome)) => outcome,
            Some(Err(error)) if is_passing(&error) => return Err(error),
            Some(Err(error)) => Outcome::Halted(self.automation.excerpt(&format!("{error:#}"))),
        };
        let advance = |now: &mut Task| {
            if now.is_in(WorkflowState::Running) {
                now.advance(workflow, step, outcome.clone(), Timestamp::now());
            }
            Ok(())
        };
        let after = match tasks.follow(&task.id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return tasks.stop_agent(task).await.and(Err(error));
            }
            _ => tasks.edit(&task.id, SYBRA, advance).await?,
        };
        if after.status.is_closed() && !after.has_workflow() {
            tasks.stop_agent(&after).await?;
        }
        Ok(())
    }

    /// Returns once the task's file meets `test`, or is gone. Some editors take a file away for a
    /// moment as they save it, so it must be missed twice.
    pub async fn until(&self, test: impl Fn(&Task) -> bool) {
        let (mut is_met, mut was_missed) = (test(self.task), false);
        while !is_met {
            tokio::time::sleep(GLANCE).await;
            let now = self.automation.tasks().folder().get(&self.task.id).await;
            let is_missed = now.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
            is_met = now.is_ok_and(|task| test(&task)) || (is_missed && was_missed);
            was_missed = is_missed;
        }
    }

    /// The task's session, which is made if need be.
    pub async fn session(&self, need: Need) -> Result<Session> {
        let need = if self.step.config.needs_worktree { Need::Repository } else { need };
        Box::pin(self.automation.tasks().session_for(self.task, None, need)).await
    }

    /// What templates can name. The task is read again, since making its session gives it a branch.
    pub async fn values(&self) -> Result<Values> {
        let task = self.automation.tasks().current(&self.task.id).await?;
        let project = self.automation.projects().of(&task).await.ok().flatten();
        Ok(Values::new(&task, Some(self.step), project.as_ref()))
    }

    /// The text of an optional template, unless it comes out blank.
    pub async fn render(&self, template: &Option<String>) -> Result<Option<String>> {
        let Some(template) = template else { return Ok(None) };
        let text = self.values().await?.render(template)?;
        Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
    }
}
