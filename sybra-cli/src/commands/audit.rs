//! `audit`: the record of who decided what.

use std::collections::BTreeMap;

use clap::Args;
use sybra::{AuditEntry, AuditQuery, Timestamp};

use crate::app::App;
use crate::failure::Outcome;
use crate::json;
use crate::output::style::{BOLD, CYAN, DIM, ID};
use crate::output::{Line, table};
use crate::values;
use crate::views::{clock, count, heading};

/// Print the log of requests, decisions, merges and pushes
#[derive(Debug, Args)]
pub(crate) struct Audit {
    /// From this time on: a span like 24h or 7d, a date, or a timestamp
    #[arg(long, value_name = "WHEN", default_value = "24h", value_parser = values::moment)]
    since: Timestamp,
    /// Before this time, written the same way
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    until: Option<Timestamp>,
    /// Only entries whose type starts with this, such as `request` or `session.merged`
    #[arg(long = "type", value_name = "PREFIX")]
    kind: Option<String>,
    /// Only entries about this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Print totals instead of the entries
    #[arg(long)]
    summary: bool,
}

impl Audit {
    pub async fn run(self, app: &App) -> Outcome {
        let (sybra, out, mut query) = (app.sybra().await?, &app.out, AuditQuery::default());
        (query.since, query.until, query.kind) = (Some(self.since), self.until, self.kind.clone());
        // The log outlives its sessions, so a whole id needs no session to exist.
        query.session = match self.session.as_deref().map(|name| (name, name.parse())) {
            Some((_, Ok(id))) => Some(id),
            Some((name, Err(_))) => Some(sybra.get(name).await?.id().clone()),
            None => None,
        };
        let entries = sybra.audit(query.clone()).await?;
        if self.summary {
            return self.summarise(app, &query, &entries).await;
        }
        if entries.is_empty() {
            out.show(&entries, || [])?;
            out.say(format!("There are no entries since {}.", clock(self.since)));
            out.next([("audit --since 30d".into(), "look further back")]);
            return Ok(());
        }
        let rows = [heading(["TIME", "SESSION", "TYPE", "BY", "SUMMARY"])].into_iter();
        out.show(&entries, || table(rows.chain(entries.iter().map(row)).collect(), out.width()))
    }

    async fn summarise(&self, app: &App, query: &AuditQuery, entries: &[AuditEntry]) -> Outcome {
        let (since, until) = (self.since, self.until.unwrap_or_else(Timestamp::now));
        let mut sessions = app.sybra().await?.list_all().await?;
        sessions.retain(|session| query.session.as_ref().is_none_or(|id| *id == session.id));
        let runs = sessions.iter().flat_map(|session| &session.runs);
        let costs: Vec<_> = runs
            .filter(|run| (since..until).contains(&run.started_at))
            .map(|run| run.usage.cost)
            .collect();
        let mut summary = json::AuditSummary {
            period: format!("{since}/{until}"),
            entries: entries.len(),
            by_type: BTreeMap::new(),
            agent_runs: costs.len(),
            total_cost_usd: costs.into_iter().sum(),
        };
        entries.iter().for_each(|entry| *summary.by_type.entry(&entry.kind).or_default() += 1);

        let totals =
            format!("{} costing {}", count(summary.agent_runs, "run"), summary.total_cost_usd);
        let title =
            Line::new(BOLD, totals).dim(format_args!(" from {} to {}", clock(since), clock(until)));
        let row = |(kind, number)| Line::from(format!("{number:>6}  ")).with(CYAN, kind);
        app.out.show(&summary, || [title].into_iter().chain(summary.by_type.iter().map(row)))
    }
}

fn row(entry: &AuditEntry) -> [Line; 5] {
    [
        Line::new(DIM, clock(entry.time)),
        Line::new(ID, entry.session.as_ref().map_or("-", |id| id.as_str())),
        Line::new(CYAN, &entry.kind),
        entry.by.as_str().into(),
        entry.summary.as_str().into(),
    ]
}
