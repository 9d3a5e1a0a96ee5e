//! Which tasks to work on next, and how. There is no I/O and no clock here.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use crate::Mode;
use crate::automation::tasks::{Graph, RunState};
use crate::automation::workflows::{Event, Variables};
use crate::automation::{Task, TaskStatus, TaskType, Workflow, WorkflowState};

/// What to do for a task.
#[derive(Clone, Debug)]
pub(super) enum Action {
    /// Go on with its workflow.
    Continue,
    Begin(Arc<Workflow>),
    /// Start an agent, since no workflow matches.
    Launch,
}

/// The tasks to take up now, in order, given those that are `busy` already and those that are
/// `resting` after an error.
pub(super) fn plan<'a>(
    tasks: &'a [Arc<Task>],
    workflows: &[Arc<Workflow>],
    busy: &HashSet<&str>,
    resting: impl Fn(&str) -> bool,
    limit: Option<u32>,
) -> Vec<&'a Task> {
    let graph = Graph::new(tasks.iter().map(AsRef::as_ref));
    let others = || tasks.iter().map(AsRef::as_ref).filter(|task| !busy.contains(&*task.id));
    let is_continued = |task: &Task| task.is_in(WorkflowState::Running);
    let is_alive =
        |task: &Task| matches!(task.seen.session, Some(RunState::Running | RunState::Escalated));
    let with_agents = others().filter(|task| is_alive(task) && !is_continued(task)).count();
    let mut free =
        limit.map_or(usize::MAX, |it| (it as usize).saturating_sub(busy.len() + with_agents));

    let is_blocked = |task: &Task| {
        !is_continued(task) && !task.status.is_closed() && graph.blockers(task).next().is_some()
    };
    let mut ready: Vec<_> =
        others().filter(|task| !resting(&task.id) && !is_blocked(task)).collect();
    ready.retain(|task| action(task, workflows).is_some());
    ready.sort_by_key(|task| {
        let stage = (!is_continued(task), task.status == TaskStatus::Todo);
        let size = task.time_limit().unwrap_or(std::time::Duration::from_hours(1));
        (
            stage,
            Reverse(task.priority),
            task.due_date.is_none(),
            task.due_date,
            size,
            task.created_at,
        )
    });
    // A workflow that is under way has its slot already, whatever the limit is now.
    ready.retain(|task| {
        let is_taken = is_continued(task) || free > 0;
        free = free.saturating_sub(1);
        is_taken
    });
    ready
}

/// What a task calls for, if anything, leaving slots and dependencies aside.
pub(super) fn action(task: &Task, workflows: &[Arc<Workflow>]) -> Option<Action> {
    if task.is_in(WorkflowState::Running) {
        return Some(Action::Continue);
    }
    let is_by_hand = task.task_type == TaskType::Chat
        || (task.agent_mode == Mode::Interactive && task.status == TaskStatus::Todo);
    let handed_on_by =
        task.workflow.as_ref().filter(|run| task.is_handled() && run.cursor.hands_on);
    if task.has_workflow()
        || task.has_agent()
        || is_by_hand
        || (task.is_handled() && handed_on_by.is_none())
    {
        return None;
    }

    let is_ready = matches!(task.status, TaskStatus::Todo | TaskStatus::InProgress);
    let is_fresh = task.status == TaskStatus::New && task.workflow.is_none();
    let holds = |workflow: &Workflow, task: &Task| {
        workflow.trigger.conditions.iter().all(|it| it.holds(task, &Variables::new()))
    };
    // Taking up a task that is `todo` moves it to `in-progress`, so a trigger can name either.
    let holds_once_started = |workflow: &Workflow| {
        let mut conditions = workflow.trigger.conditions.iter();
        let started = Task { status: TaskStatus::InProgress, ..Task::default() };
        let subject = |field: &str| if field == "task.status" { &started } else { task };
        task.status == TaskStatus::Todo
            && conditions.all(|it| it.holds(subject(&it.field), &Variables::new()))
    };
    let matches = |workflow: &&Arc<Workflow>| match workflow.trigger.on {
        _ if handed_on_by.is_some_and(|run| run.workflow_id == workflow.id) => false,
        Some(Event::Created) => {
            (is_fresh || (is_ready && handed_on_by.is_none())) && holds(workflow, task)
        }
        // A new workflow is not run on all that was closed before it.
        _ if task.status.is_closed()
            && task.closed_at.unwrap_or(task.modified) < workflow.modified =>
        {
            false
        }
        Some(Event::StatusChanged) => {
            !is_fresh && (holds(workflow, task) || holds_once_started(workflow))
        }
        _ => false,
    };
    workflows
        .iter()
        .find(matches)
        .cloned()
        .map(Action::Begin)
        .or(is_ready.then_some(Action::Launch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Timestamp;
    use crate::automation::files::{Document, Source};

    fn task(id: &str, keys: &str) -> Arc<Task> {
        let text = format!("---\n{{title: T, {keys}}}\n---\n");
        Arc::new(Task::parse(&Source::new(format!("{id}.md"), text)).unwrap())
    }

    fn workflow(id: &str, on: &str, status: &str) -> Arc<Workflow> {
        let text = format!(
            "trigger: {{on: {on}, conditions: [{{field: task.status, operator: in, value: '{status}'}}]}}\n\
             steps: [{{id: a, type: condition}}]"
        );
        Arc::new(Workflow::parse(&Source::new(format!("{id}.yaml"), text)).unwrap())
    }

    fn order(tasks: &[Arc<Task>], busy: &[&str], limit: Option<u32>) -> String {
        let planned = plan(tasks, &[], &busy.iter().copied().collect(), |_| false, limit);
        planned.iter().map(|task| &*task.id).collect()
    }

    #[test]
    fn tasks_start_by_priority_and_dependency_up_to_the_limit() {
        let tasks = [
            task("a", ""),
            task("b", "priority: urgent, depends_on: [a]"),
            task("c", "priority: high, depends_on: [d]"),
            task("d", "status: done"),
            task("e", "status: in-progress"),
            task("f", "priority: high, tags: [small]"),
            task("g", "workflow: {state: running}"),
            task("h", "status: in-progress, sybra_seen: {session: escalated}"),
            task("i", "agent_mode: interactive"),
            task("j", "depends_on: [gone]"),
            task("k", "status: new"),
        ];
        assert_eq!(order(&tasks, &[], None), "gefca");
        assert_eq!(order(&tasks, &[], Some(4)), "gef");
        assert_eq!(order(&tasks, &["g", "e"], Some(4)), "f");
        assert_eq!(order(&tasks, &[], Some(1)), "g");
    }

    #[test]
    fn each_change_triggers_once() {
        let workflows = [
            workflow("triage", "task.created", "new"),
            workflow("work", "task.status_changed", "in-progress"),
            workflow("test", "task.status_changed", "testing"),
        ];
        let chosen = |task: &Task| match action(task, &workflows) {
            Some(Action::Begin(workflow)) => workflow.id.clone(),
            other => format!("{other:?}"),
        };
        assert_eq!(chosen(&task("a", "status: new")), "triage");
        assert_eq!(chosen(&task("a", "status: todo")), "work");
        assert_eq!(chosen(&task("a", "status: in-review")), "None");

        let mut tested = Task::clone(&task("a", "status: testing"));
        assert_eq!(chosen(&tested), "test");
        tested.begin(&workflows[2], Variables::new(), Timestamp::default());
        assert_eq!(chosen(&tested), "Some(Continue)");
        tested.end_workflow(WorkflowState::Completed, Timestamp::default());
        assert_eq!(chosen(&tested), "None");
        tested.status = TaskStatus::InProgress;
        assert_eq!(chosen(&tested), "work");
    }
}
