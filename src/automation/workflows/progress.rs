//! What each outcome of a step does to the task. There is no I/O and no clock here.

use super::condition::Variables;
use super::definition::{Kind, Step, Workflow};
use super::run::{Cursor, Judgement, StepRecord, StepStatus, WorkflowRun, WorkflowState};
use crate::automation::{Task, TaskStatus};
use crate::{Mode, ObjectId, Timestamp};

const HISTORY_LIMIT: usize = 50;

/// The most steps, and the most workflows one after another, with no person acting in between.
const STEP_LIMIT: u32 = 100;
const CHAIN_LIMIT: u32 = 10;

/// What came of a step.
#[derive(Clone, Debug)]
pub(super) enum Outcome {
    Ended(Box<Report>),
    /// A person must answer, about this revision if there is one.
    Waits {
        reason: Option<String>,
        shown: Option<ObjectId>,
    },
    /// The workflow cannot go on.
    Halted(String),
}

/// What a step that has ended did.
#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    pub record: StepRecord,
    pub moves: Option<(TaskStatus, Option<String>)>,
    pub variables: Variables,
    pub judgement: Option<Judgement>,
    pub pull: Option<u64>,
    pub branch: Option<String>,
    pub is_recovered: bool,
}

impl Report {
    pub fn new(status: StepStatus, output: impl Into<String>) -> Self {
        let record = StepRecord { status, output: output.into(), ..StepRecord::default() };
        Self { record, ..Self::default() }
    }

    pub fn done(output: impl Into<String>) -> Self {
        Self::new(StepStatus::Completed, output)
    }

    /// A failure that the task's status tells of.
    pub fn needs_person(reason: String) -> Self {
        Self::new(StepStatus::Failed, &reason).moving(TaskStatus::HumanRequired, Some(reason))
    }

    pub fn moving(self, status: TaskStatus, reason: Option<String>) -> Self {
        Self { moves: Some((status, reason)), ..self }
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Self::Ended(Box::new(report))
    }
}

impl Task {
    /// Puts the task at the first step of `workflow`.
    pub(crate) fn begin(&mut self, workflow: &Workflow, variables: Variables, now: Timestamp) {
        let earlier = self.workflow.as_ref().filter(|run| self.is_handled() && run.cursor.hands_on);
        let chain = earlier.map_or(0, |run| run.cursor.chain + 1);
        if self.status == TaskStatus::Todo {
            self.move_to(TaskStatus::InProgress, None);
        }
        self.seen.status = Some(self.status);
        let began_in = Some(self.status);
        self.workflow = Some(WorkflowRun {
            workflow_id: workflow.id.clone(),
            current_step: workflow.steps().next().unwrap_or_default().to_owned(),
            state: WorkflowState::Running,
            variables,
            started_at: Some(now),
            cursor: Cursor { began_in, since: Some(now), chain, ..Cursor::default() },
            ..WorkflowRun::default()
        });
        if chain > CHAIN_LIMIT {
            self.halt("its workflows keep starting one another".into(), now);
            self.workflow.iter_mut().for_each(|run| run.cursor.hands_on = false);
        }
    }

    /// Takes the outcome of the current step, which is `step`.
    pub(super) fn advance(
        &mut self,
        workflow: &Workflow,
        step: &Step,
        outcome: Outcome,
        now: Timestamp,
    ) {
        if self.was_closed_at(step) {
            return self.end_workflow(WorkflowState::Completed, now);
        }
        match outcome {
            Outcome::Ended(report) => self.pass(workflow, step, *report, now),
            Outcome::Halted(reason) => self.halt(format!("step `{}`: {reason}", step.id), now),
            Outcome::Waits { reason, shown } => {
                self.move_to(step.config.status.unwrap_or(self.status), reason);
                let run = self.workflow.get_or_insert_default();
                (run.state, run.cursor.shown) = (WorkflowState::Waiting, shown);
                run.actions.clone_from(&step.config.human_actions);
            }
        }
        self.seen.status = Some(self.status);
    }

    /// Whether someone else closed the task while it was at `step`.
    pub(super) fn was_closed_at(&self, step: &Step) -> bool {
        let is_own_doing = step.kind == Kind::Merge && self.status == TaskStatus::Done;
        self.status.is_closed() && !self.is_handled() && !is_own_doing
    }

    /// Ends the workflow as failed, and asks for a person.
    pub(crate) fn halt(&mut self, reason: String, now: Timestamp) {
        if !self.status.is_closed() {
            self.move_to(TaskStatus::HumanRequired, Some(reason));
        }
        self.finish(WorkflowState::Failed, now);
    }

    /// Ends the workflow, if one is running or waiting, and leaves the status as it is.
    pub(crate) fn end_workflow(&mut self, state: WorkflowState, now: Timestamp) {
        if self.has_workflow() {
            let run = self.workflow.get_or_insert_default();
            (run.state, run.completed_at, run.actions) = (state, Some(now), Vec::new());
        }
    }

    fn finish(&mut self, state: WorkflowState, now: Timestamp) {
        if let Some(run) = self.workflow.as_mut().filter(|run| run.completed_at.is_none()) {
            run.cursor.hands_on |= run.cursor.began_in != Some(self.status);
        }
        self.end_workflow(state, now);
        self.seen.status = Some(self.status);
    }

    fn pass(&mut self, workflow: &Workflow, step: &Step, report: Report, now: Timestamp) {
        let has_failed = report.record.status == StepStatus::Failed;
        let (has_moved, output) = (report.moves.is_some(), report.record.output.clone());
        self.take(step, report, now);
        let run = self.workflow.get_or_insert_default();
        if has_failed && step.kind == Kind::RunAgent && run.cursor.retries < step.config.max_retries
        {
            run.cursor.retries += 1;
            return;
        }
        run.cursor.retries = 0;

        // After work has failed to land, only a branch that was written for a case is followed.
        let is_unlanded = has_failed && matches!(step.kind, Kind::Merge | Kind::Pr);
        let variables = run.variables.clone();
        let taken = step.next.iter().find(|next| match &next.when {
            Some(condition) => condition.holds(self, &variables),
            None => !is_unlanded,
        });
        let id = &step.id;
        match taken.map(|next| &*next.goto) {
            Some(next) if !next.is_empty() => self.go_to(workflow, next, now),
            _ if has_failed && has_moved => self.finish(WorkflowState::Failed, now),
            None if !step.next.is_empty() => {
                self.halt(format!("no `next` of step `{id}` matches"), now)
            }
            _ if has_failed => self.halt(format!("step `{id}` failed: {output:.300}"), now),
            _ => {
                let is_working = self.status == TaskStatus::InProgress;
                if is_working && !has_moved && self.agent_mode == Mode::Headless {
                    self.move_to(TaskStatus::InReview, None);
                }
                self.workflow.get_or_insert_default().cursor.hands_on = has_moved;
                self.finish(WorkflowState::Completed, now);
            }
        }
    }

    /// Records what a step did.
    fn take(&mut self, step: &Step, report: Report, now: Timestamp) {
        let Report { mut record, moves, variables, judgement, pull, branch, is_recovered } = report;
        if let Some((status, reason)) = moves {
            self.move_to(status, reason);
        }
        (self.pr_number, self.branch) = (pull.or(self.pr_number), branch.or(self.branch.take()));
        let run = self.workflow.get_or_insert_default();
        if let Some(judgement) = judgement {
            // One reviewer's pass does not undo another's objection, but a person's word does.
            let objection = run.cursor.judgement.take().filter(|earlier| {
                !earlier.approves
                    && earlier.revision == judgement.revision
                    && earlier.by != judgement.by
            });
            let judgement = objection.filter(|_| step.kind == Kind::Review).unwrap_or(judgement);
            self.reviewed =
                if step.kind == Kind::Review { judgement.approves } else { self.reviewed };
            run.cursor.judgement = Some(judgement);
        }
        let name = |what: &str| format!("step.{}.{what}", step.id);
        let runs = run.variables.get(&name("runs")).and_then(|it| it.parse().ok()).unwrap_or(0_u64);
        run.variables.extend(variables.into_iter().chain([
            (name("output"), record.output.clone()),
            (name("status"), record.status.to_string()),
            (name("runs"), runs.saturating_add(1).to_string()),
        ]));
        (record.step_id, record.ended_at) = (step.id.clone(), Some(now));
        record.started_at = run.cursor.since.replace(now);
        run.step_history.push(record);
        run.step_history.drain(..run.step_history.len().saturating_sub(HISTORY_LIMIT));
        (run.state, run.actions, run.recovered) =
            (WorkflowState::Running, Vec::new(), is_recovered);
        run.cursor.run = None;
        run.cursor.steps = if step.kind == Kind::WaitHuman { 0 } else { run.cursor.steps + 1 };
    }

    fn go_to(&mut self, workflow: &Workflow, next: &str, now: Timestamp) {
        let run = self.workflow.get_or_insert_default();
        let is_instant = |record: &&StepRecord| {
            let step = workflow.step(&record.step_id);
            step.is_some_and(|step| !matches!(step.kind, Kind::RunAgent | Kind::WaitHuman))
        };
        if run.step_history.iter().rev().take_while(is_instant).any(|it| it.step_id == next) {
            self.halt(
                format!("its steps come back to `{next}` with no agent or person between"),
                now,
            );
        } else if run.cursor.steps >= STEP_LIMIT {
            self.halt(format!("it has taken {STEP_LIMIT} steps with no person acting"), now);
        } else {
            run.current_step = next.to_owned();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::automation::files::{Document, Source};

    /// Runs steps until the workflow stops, failing those that `fails` names.
    fn walk(steps: &str, fails: &[&str]) -> (Task, Vec<String>) {
        let workflow = Workflow::parse(&Source::new("w.yaml", format!("steps:\n{steps}"))).unwrap();
        let (mut task, mut visited, now) = (Task::default(), Vec::new(), Timestamp::default());
        task.begin(&workflow, Variables::new(), now);
        while task.is_in(WorkflowState::Running) {
            let step = workflow.step(&task.workflow.as_ref().unwrap().current_step).unwrap();
            let report = match step.kind {
                Kind::Merge if fails.contains(&&*step.id) => {
                    Report::needs_person("conflict".into())
                }
                _ if fails.contains(&&*step.id) => Report::new(StepStatus::Failed, "boom"),
                _ => Report { moves: step.config.status.map(|it| (it, None)), ..Report::default() },
            };
            visited.push(step.id.clone());
            task.advance(&workflow, step, report.into(), now);
        }
        (task, visited)
    }

    const AGENT: &str = "type: run_agent, config: {prompt: go, max_retries: 2}";

    #[test]
    fn a_failed_agent_is_retried_and_then_follows_next() {
        let steps = format!("- {{id: a, {AGENT}, next: [{{goto: b}}]}}\n- {{id: b, {AGENT}}}");
        let (task, visited) = walk(&steps, &["a"]);
        assert_eq!((task.status, visited.concat()), (TaskStatus::InReview, "aaab".into()));
        let (task, _) = walk(&steps, &["b"]);
        assert_eq!(task.status_reason.unwrap(), "step `b` failed: boom");
    }

    #[test]
    fn every_cycle_ends() {
        let (task, visited) = walk("- {id: a, type: condition, next: [{goto: a}]}", &[]);
        assert_eq!((task.status, visited.len()), (TaskStatus::HumanRequired, 1));
        let (task, visited) = walk(&format!("- {{id: a, {AGENT}, next: [{{goto: a}}]}}"), &[]);
        assert_eq!((task.status, visited.len()), (TaskStatus::HumanRequired, 100));
        assert_eq!(task.workflow.unwrap().step_history.len(), 50);
    }

    #[test]
    fn work_that_did_not_land_is_not_called_done() {
        let steps = "- {id: m, type: merge, next: [{goto: d}]}\n\
                     - {id: d, type: set_status, config: {status: done}}";
        assert_eq!(walk(steps, &[]).0.status, TaskStatus::Done);
        assert_eq!(walk(steps, &["m"]).0.status_reason.unwrap(), "conflict");
    }

    #[test]
    fn a_list_with_no_match_is_an_error() {
        let next = "[{when: {field: vars.step.a.status, operator: equals, value: failed}}]";
        let (task, _) = walk(&format!("- {{id: a, type: condition, next: {next}}}"), &[]);
        assert!(task.is_in(WorkflowState::Failed));
    }
}
