//! What the monitors have to say about a task. There is no I/O and no clock here.

use crate::Timestamp;
use crate::automation::tasks::RunState;
use crate::automation::{AgentRun, AutomationSettings, Note, Task};

const STALLED: &str = "stalled";
const KEEPS_FAILING: &str = "keeps_failing";

/// How many runs in a row must be stopped or fail before the self-monitor speaks.
const SETBACKS: usize = 3;

/// A body of fewer characters leaves an agent guessing.
const SHORT_BODY: usize = 200;

const NOTES_KEPT: usize = 20;

/// The next note that a task should get, if any.
pub(super) fn note(task: &Task, settings: &AutomationSettings, now: Timestamp) -> Option<Note> {
    let failing =
        keeps_failing(task).filter(|_| settings.self_monitor).map(|it| (KEEPS_FAILING, it));
    let stalled =
        || stalled(task, settings, now).filter(|_| settings.monitor).map(|it| (STALLED, it));
    failing.or_else(stalled).map(|(kind, text)| Note { at: now, kind: kind.into(), text })
}

impl Task {
    pub(super) fn add_note(&mut self, note: Note) {
        self.monitor_notes.push(note);
        self.monitor_notes.drain(..self.monitor_notes.len().saturating_sub(NOTES_KEPT));
    }

    fn last_note(&self, kind: &str) -> Option<Timestamp> {
        self.monitor_notes.iter().rfind(|note| note.kind == kind).map(|note| note.at)
    }
}

/// Speaks once for each time that a task comes to a halt.
fn stalled(task: &Task, settings: &AutomationSettings, now: Timestamp) -> Option<String> {
    if task.last_note(STALLED) >= Some(task.changed_at()) || task.status.is_closed() {
        return None;
    }
    if task.seen.session == Some(RunState::Escalated) {
        return Some(task.status_reason.clone().unwrap_or("its agent waits for a person".into()));
    }
    let still = now.since(task.changed_at());
    let hint = match (&task.workflow, &task.agent_session) {
        (Some(run), _) if !run.actions.is_empty() => {
            format!("; it waits for one of: {}", run.actions.join(", "))
        }
        (_, Some(session)) if task.has_agent() => {
            format!("; see `sybra inbox` and `sybra logs {session}`")
        }
        _ => String::new(),
    };
    let hours = still.as_secs() / 3600;
    (still >= *settings.stalled_after.get(&task.status)?)
        .then(|| format!("it has been {} for {hours} h with no change{hint}", task.status))
}

/// Speaks once for each streak of setbacks, with advice that suits them.
fn keeps_failing(task: &Task) -> Option<String> {
    let since = task.last_note(KEEPS_FAILING);
    let is_setback = |run: &&AgentRun| {
        (since.is_none() || run.started_at > since)
            && run.state.parse().is_ok_and(RunState::is_setback)
    };
    let streak: Vec<_> = task.agent_runs.iter().rev().take_while(is_setback).collect();
    if streak.len() < SETBACKS || task.status.is_closed() {
        return None;
    }
    let cause =
        streak[0].result.as_deref().and_then(|text| text.lines().next()).unwrap_or_default();
    let advice = if cause.ends_with("_exhausted") || cause == "timed_out" {
        "split it into smaller tasks, and name in each the files to start from".into()
    } else if streak[0].state == RunState::Failed.as_str() && !cause.is_empty() {
        format!("say how to avoid what ended the last run: {cause:.200}")
    } else if task.body.len() < SHORT_BODY {
        "name the files to start from, and a command that shows when it is done".into()
    } else {
        "say what the earlier runs tried, and why you stopped them".into()
    };
    Some(format!(
        "its last {} runs were stopped or failed; change its prompt: {advice}",
        streak.len()
    ))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::automation::TaskStatus;

    /// The hours of a day in which the task gets a note.
    fn hours_of_notes(task: &mut Task, day: u64) -> Vec<u64> {
        let mut hours = Vec::new();
        for hour in day * 24..(day + 1) * 24 {
            let now = Timestamp::default() + Duration::from_hours(hour);
            if let Some(note) = note(task, &AutomationSettings::default(), now) {
                task.add_note(note);
                hours.push(hour);
            }
        }
        hours
    }

    #[test]
    fn stalled_work_gets_one_note_for_each_halt() {
        let mut task = Task { status: TaskStatus::InProgress, ..Task::default() };
        assert_eq!(hours_of_notes(&mut task, 0), [6]);
        task.status = TaskStatus::PlanReview;
        task.updated_at = Some(Timestamp::default() + Duration::from_hours(24));
        assert_eq!(hours_of_notes(&mut task, 1), [28]);
        assert!(hours_of_notes(&mut Task::default(), 9).is_empty());
    }

    #[test]
    fn three_setbacks_in_a_row_are_flagged_once() {
        let run = |state: &str| AgentRun {
            state: state.into(),
            result: Some("no disk".into()),
            ..AgentRun::default()
        };
        let mut task = Task {
            agent_runs: ["failed", "idle", "stopped", "killed"].map(run).into(),
            ..Task::default()
        };
        assert!(hours_of_notes(&mut task, 0).is_empty());
        task.agent_runs.push(run("failed"));
        assert_eq!(hours_of_notes(&mut task, 1), [24]);
        assert!(task.monitor_notes[0].text.ends_with("the last run: no disk"));
    }
}
