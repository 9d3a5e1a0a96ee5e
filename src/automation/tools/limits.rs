//! Which changes to a task an agent may make. Each check sees the task before and after.

use std::sync::Arc;

use super::refusal;
use crate::automation::TaskStatus::{
    Cancelled, HumanRequired, InReview, New, PlanReview, Planning, TestPlanReview, Testing, Todo,
};
use crate::automation::workflows::Variables;
use crate::automation::{Listing, Task, Workflow, WorkflowState};
use crate::{Result, SessionId};

/// A task's agent can say that it is stuck, or that a stage is reached. It cannot call the task
/// done, or queue it for a new run with new caps.
pub(super) fn check_report(caller: &SessionId, old: &Task, new: &Task) -> Result<()> {
    if old.agent_session.as_ref() != Some(caller) || old.status.is_closed() {
        return Err(refusal("the task is no longer this agent's"));
    }
    let is_stage =
        matches!(new.status, Planning | PlanReview | InReview | Testing | TestPlanReview);
    let may_move = new.status == HumanRequired || (is_stage && old.is_in(WorkflowState::Running));
    if new.status != old.status && (!may_move || old.is_in(WorkflowState::Waiting)) {
        return Err(refusal(format!(
            "an agent cannot move its task from {} to {}",
            old.status, new.status
        )));
    }
    Ok(())
}

/// Triage ends where work begins. So it can neither restart a task that a cap has stopped, nor pass
/// one that waits for review.
pub(super) fn check_triage(old: &Task, new: &Task) -> Result<()> {
    if !matches!(old.status, New | Todo | Planning) || old.has_workflow() || old.has_agent() {
        return Err(refusal(format!("task {} is {}, and past triage", old.id, old.status)));
    }
    if !matches!(new.status, New | Todo | Planning | HumanRequired | Cancelled) {
        return Err(refusal(format!("an agent cannot move a task to {}", new.status)));
    }
    if old.project_id != new.project_id && (old.project_id.is_some() || old.repo_dir.is_some()) {
        return Err(refusal("an agent cannot move a task to another repository"));
    }
    if !old.depends_on.iter().all(|id| new.depends_on.contains(id)) {
        return Err(refusal("an agent cannot drop a dependency"));
    }
    // The title is part of the prompt, so changing it would put those grants to another use.
    let has_grants = !old.allowed_tools.is_empty() || old.require_permissions == Some(false);
    if has_grants && (&old.title, &old.project_id) != (&new.title, &new.project_id) {
        return Err(refusal("an agent cannot retitle or move a task that has grants of its own"));
    }
    let size = |task: &Task| task.time_limit().unwrap_or(std::time::Duration::MAX);
    if size(new) > size(old) {
        return Err(refusal("an agent cannot raise a task's time limit by changing its size"));
    }
    Ok(())
}

/// What an agent writes must not steer a workflow that grants tools or lands work.
pub(super) fn check_routing(
    workflows: &Listing<Arc<Workflow>>,
    old: &Task,
    new: &Task,
) -> Result<()> {
    let none = Variables::new();
    for workflow in &workflows.items {
        let mut conditions = workflow
            .guarded_conditions()
            .filter(|it| matches!(&*it.field, "task.title" | "task.tags" | "task.priority"));
        if let Some(flipped) = conditions.find(|it| it.holds(old, &none) != it.holds(new, &none)) {
            let (field, id) = (&flipped.field, &workflow.id);
            return Err(refusal(format!(
                "that change of `{field}` would steer the workflow `{id}`"
            )));
        }
    }
    Ok(())
}
