//! Turns stored records into what is reported, so that either can change alone.

use crate::model::{RunInfo, SessionInfo, Status};
use crate::session::Engine;
use crate::store::{RunRecord, SessionRecord};

impl Engine {
    pub(super) fn describe(&self, record: SessionRecord) -> SessionInfo {
        let runs: Vec<_> = record.runs.into_iter().map(describe_run).collect();
        let (last, workspace) = (runs.last(), record.workspace.as_ref());
        let has_tree =
            record.status != Status::Removed && workspace.is_some_and(|it| it.checked_out);
        SessionInfo {
            worktree: has_tree.then(|| self.paths(&record.id).tree()),
            repo: workspace.map(|it| it.repo.clone()),
            branch: workspace.map(|it| it.branch.clone()),
            target: workspace.and_then(|it| it.target.clone()),
            base: workspace.map(|it| it.base.clone()),
            provider: last.map(|run| run.provider.clone()),
            mode: last.map(|run| run.mode),
            provider_session_id: last.and_then(|run| run.provider_session_id.clone()),
            result: last.and_then(|run| run.result.clone()),
            output: last.and_then(|run| run.output.clone()),
            usage: last.map(|run| run.usage).unwrap_or_default(),
            caps: last.map(|run| run.caps).unwrap_or_default(),
            escalation_reason: last
                .and_then(|run| run.escalation_reason)
                .filter(|_| record.status == Status::Escalated),
            error: last.and_then(|run| run.error.clone()),
            id: record.id,
            title: record.title,
            status: record.status,
            sandbox: record.sandbox,
            owner_pid: record.owner_pid,
            labels: record.labels,
            created_at: record.created_at,
            updated_at: record.updated_at,
            runs,
        }
    }
}

fn describe_run(run: RunRecord) -> RunInfo {
    RunInfo {
        number: run.number,
        provider: run.options.provider,
        model: run.options.model,
        mode: run.options.mode,
        provider_session_id: run.provider_session_id,
        result: run.result,
        output: run.output,
        usage: run.usage,
        caps: run.caps,
        escalation_reason: run.escalation,
        error: run.error,
        killed: run.killed,
        started_at: run.started_at,
    }
}
