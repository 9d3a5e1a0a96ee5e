//! `task audit`: the audit log, by task.

use clap::Args;
use sybra::Timestamp;
use sybra::automation::{Activity, ActivityQuery, ActivitySummary};

use super::views::fields;
use crate::app::App;
use crate::failure::Outcome;
use crate::json;
use crate::output::style::{CYAN, DIM, ID};
use crate::output::{Line, table};
use crate::values;
use crate::views::{clock, heading};

/// Print the audit log, with the task that each entry is about
#[derive(Debug, Args)]
pub(super) struct Audit {
    /// From this time on: a span like 24h or 7d, a date, or a timestamp
    #[arg(long, value_name = "WHEN", default_value = "24h", value_parser = values::moment)]
    since: Timestamp,
    /// Before this time, written the same way
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    until: Option<Timestamp>,
    /// Only entries whose type starts with this, such as `task.` or `agent.failed`
    #[arg(long = "type", value_name = "PREFIX")]
    kind: Option<String>,
    /// Only entries about this task
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
    /// Print totals instead of the entries
    #[arg(long)]
    summary: bool,
}

impl Audit {
    pub async fn run(self, app: &App) -> Outcome {
        let (out, mut query) = (&app.out, ActivityQuery::default());
        (query.since, query.until, query.kind, query.task) =
            (Some(self.since), self.until, self.kind, self.task);
        let entries = app.automation().await?.tasks().activity(query).await?;
        if self.summary {
            let summary = ActivitySummary::of(&entries);
            return out.show(&summary, || totals(&summary, out.width()));
        }
        let shown = entries.iter().map(|it| json::TaskActivity {
            ts: it.entry.time,
            agent_id: &it.entry.session,
            activity: it,
        });
        let rows = [heading(["TIME", "TASK", "TYPE", "BY", "SUMMARY"])].into_iter();
        out.show(&Vec::from_iter(shown), || {
            table(rows.chain(entries.iter().map(row)).collect(), out.width())
        })
    }
}

fn row(Activity { entry, task_id, .. }: &Activity) -> [Line; 5] {
    [
        Line::new(DIM, clock(entry.time)),
        Line::new(ID, task_id.as_deref().unwrap_or("-")),
        Line::new(CYAN, &entry.kind),
        entry.by.as_str().into(),
        entry.summary.as_str().into(),
    ]
}

fn totals(summary: &ActivitySummary, width: usize) -> Vec<Line> {
    let ActivitySummary { tasks_created, tasks_completed, agent_runs, total_cost_usd, .. } =
        summary;
    let stays =
        summary.status_bottlenecks_hours.iter().map(|(at, hours)| format!("{at} {hours:.1} h"));
    let failed = summary.failure_rate * 100.0;
    fields(
        [
            ("period", Some(summary.period.clone())),
            ("tasks", Some(format!("{tasks_created} created, {tasks_completed} done"))),
            ("cycle time", Some(format!("{:.1} h", summary.avg_cycle_time_hours))),
            ("runs", Some(format!("{agent_runs} costing {total_cost_usd}, {failed:.0}% failed"))),
            ("plans", Some(format!("{:.0}% rejected", summary.plan_rejection_rate * 100.0))),
            ("time in", Some(stays.collect::<Vec<_>>().join(", "))),
        ],
        width,
    )
}
