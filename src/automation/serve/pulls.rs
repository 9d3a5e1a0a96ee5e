//! Following the pull requests of tasks that are in review.

use std::sync::Arc;

use crate::automation::forge::{CheckResult, Forge, Pull};
use crate::automation::workflows::{Event, PULL_ISSUE, Variables};
use crate::automation::{Automation, SYBRA, Task, TaskStatus, Workflow, WorkflowState};
use crate::{Result, Timestamp};

/// Whether a task's pull request is looked at.
pub(super) fn is_watched(task: &Task) -> bool {
    let is_at_rest = !task.is_in(WorkflowState::Running) && !task.has_agent();
    task.pr_number.is_some() && task.status == TaskStatus::InReview && is_at_rest
}

/// Looks at a task's pull request, and does what it calls for.
pub(super) async fn look(automation: &Automation, task: &Task) -> Result<()> {
    let pull =
        Forge::of_task(automation, task).await?.view(task.pr_number.unwrap_or_default()).await?;
    let workflows = automation.workflows().all().await?.items;
    let follow = |task: &mut Task| {
        follow(task, &pull, &workflows, Timestamp::now());
        Ok(())
    };
    automation.tasks().edit(&task.id, SYBRA, follow).await.map(drop)
}

/// Closes the task with its pull request, or starts a workflow once for each trouble of each commit.
fn follow(task: &mut Task, pull: &Pull, workflows: &[Arc<Workflow>], now: Timestamp) {
    // An agent can name any pull request as its own.
    let is_its_own = task.branch.as_ref().is_none_or(|branch| *branch == pull.branch);
    if !is_watched(task) || !is_its_own {
        return;
    }
    let with = |result| pull.checks.iter().filter(move |check| check.result == result);
    let issue = match (&*pull.state, &*pull.mergeable) {
        ("merged", _) => return task.move_to(TaskStatus::Done, None),
        ("closed", _) => {
            return task
                .move_to(TaskStatus::HumanRequired, Some("its pull request was closed".into()));
        }
        (_, "conflicting") => "conflict",
        _ if with(CheckResult::Failed).count() > 0 => "ci_failure",
        (_, "mergeable") if !pull.draft && with(CheckResult::Pending).count() == 0 => {
            "ready_to_merge"
        }
        _ => return,
    };
    let failures = with(CheckResult::Failed)
        .take(20)
        .map(|it| format!("- {:.200} {:.300}\n", it.name, it.url));
    let variables = Variables::from([
        (PULL_ISSUE.into(), issue.into()),
        ("pr.failures".into(), failures.collect()),
    ]);
    let matching = workflows.iter().find(|workflow| {
        workflow.trigger.on == Some(Event::Pull)
            && workflow.trigger.conditions.iter().all(|it| it.holds(task, &variables))
    });
    let event = Some(format!("{issue} at {}", pull.head));
    if let Some(workflow) = matching.filter(|_| task.seen.pull != event && !task.has_workflow()) {
        task.seen.pull = event;
        task.begin(workflow, variables, now);
    }
}
