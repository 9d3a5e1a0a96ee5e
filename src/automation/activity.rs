//! The audit log, seen from the task board.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{TaskStatus, Tasks};
use crate::{AuditEntry, AuditQuery, Result, Timestamp, Usd};

const HOUR: f64 = 3600.0;

/// Which entries [`Tasks::activity`] returns. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ActivityQuery {
    /// Only those from this time on.
    pub since: Option<Timestamp>,
    /// Only those before this time.
    pub until: Option<Timestamp>,
    /// Only those whose kind starts with this.
    pub kind: Option<String>,
    /// Only those about this task or its sessions.
    pub task: Option<String>,
}

/// An entry of the audit log, with the task that it concerns.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Activity {
    /// The entry.
    #[serde(flatten)]
    pub entry: AuditEntry,
    /// The task that it or its session is about.
    pub task_id: Option<String>,
}

/// What a stretch of the audit log adds up to.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ActivitySummary {
    /// From the first entry to the last.
    pub period: String,
    /// How many tasks were made.
    pub tasks_created: usize,
    /// How many became done.
    pub tasks_completed: usize,
    /// The mean time from made to done, of the tasks that were both.
    pub avg_cycle_time_hours: f64,
    /// The cost of the runs that ended, of tasks and of loops.
    pub total_cost_usd: Usd,
    /// How many those runs are.
    pub agent_runs: usize,
    /// The share of them that failed or were stopped.
    pub failure_rate: f64,
    /// The share of reviewed plans that went back to planning.
    pub plan_rejection_rate: f64,
    /// The mean time that a task stood in each status before it moved on.
    pub status_bottlenecks_hours: BTreeMap<TaskStatus, f64>,
}

impl Tasks {
    /// The entries of the audit log that match, oldest first.
    pub async fn activity(&self, query: ActivityQuery) -> Result<Vec<Activity>> {
        let ActivityQuery { since, until, kind, mut task } = query;
        if let Some(id) = &mut task
            && let Ok(whole) = self.folder().resolve(id).await
        {
            *id = whole;
        }
        let sessions = self.0.sybra().list_all().await?.into_iter();
        let owners: HashMap<_, _> = sessions
            .filter_map(|mut it| Some((it.id, it.labels.remove(super::tasks::LABEL)?)))
            .collect();
        let mut query = AuditQuery::default();
        (query.since, query.until, query.kind) = (since, until, kind);
        let entries = self.0.sybra().audit(query).await?.into_iter().map(|entry| {
            let named = entry.data["task_id"].as_str().map(str::to_owned);
            let task_id = named.or_else(|| owners.get(entry.session.as_ref()?).cloned());
            Activity { entry, task_id }
        });
        Ok(entries.filter(|activity| task.is_none() || activity.task_id == task).collect())
    }
}

impl ActivitySummary {
    /// The summary of entries that are in order of time.
    pub fn of(activities: &[Activity]) -> Self {
        let mut summary = Self::default();
        let (mut created, mut moved, mut runs) = (HashMap::new(), HashMap::new(), HashMap::new());
        let (mut cycles, mut plans, mut stays) =
            (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for Activity { entry, task_id } in activities {
            let status = |key: &str| entry.data[key].as_str()?.parse::<TaskStatus>().ok();
            let hours_since = |then: &Timestamp| entry.time.since(*then).as_secs_f64() / HOUR;
            match (&*entry.kind, status("from"), status("to")) {
                ("task.created", ..) => {
                    created.insert(task_id, entry.time);
                    moved.insert(task_id, entry.time);
                }
                ("task.status_changed", Some(from), Some(to)) => {
                    if let Some(then) = moved.insert(task_id, entry.time) {
                        stays.entry(from).or_default().push(hours_since(&then));
                    }
                    if to == TaskStatus::Done {
                        summary.tasks_completed += 1;
                        cycles.extend(created.get(task_id).map(hours_since));
                    }
                    if from == TaskStatus::PlanReview {
                        plans.push(f64::from(to == TaskStatus::Planning));
                    }
                }
                // A run that is resumed ends again, with its total so far.
                ("agent.completed" | "agent.failed" | "loop.finished", ..) => {
                    let cost = serde_json::from_value(entry.data["cost_usd"].clone());
                    let has_failed =
                        entry.kind == "agent.failed" || entry.data["error"].is_string();
                    let run = (&entry.session, entry.data["run"].as_u64());
                    runs.insert(run, (cost.unwrap_or(Usd::ZERO), f64::from(has_failed)));
                }
                _ => {}
            }
        }
        if let (Some(first), Some(last)) = (activities.first(), activities.last()) {
            summary.period = format!("{} to {}", first.entry.time, last.entry.time);
        }
        Self {
            tasks_created: created.len(),
            avg_cycle_time_hours: mean(cycles),
            total_cost_usd: runs.values().map(|(cost, _)| *cost).sum(),
            agent_runs: runs.len(),
            failure_rate: mean(runs.values().map(|(_, failed)| *failed).collect()),
            plan_rejection_rate: mean(plans),
            status_bottlenecks_hours: stays.into_iter().map(|(at, all)| (at, mean(all))).collect(),
            ..summary
        }
    }
}

fn mean(values: Vec<f64>) -> f64 {
    values.iter().fold(0.0, |sum, value| sum + value) / values.len().max(1) as f64
}
