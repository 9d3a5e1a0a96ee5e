//! Sessions: a list of them, one in full, and the likely next step for each.

use sybra::{Caps, Conflict, SessionInfo, Status, Usage};

use super::{age, clock, count, heading, list};
use crate::output::style::{BOLD, DIM, ID, PLAIN, RED, YELLOW, of_status};
use crate::output::{Line, block, table};

pub(crate) fn listing(sessions: &[SessionInfo], width: usize) -> Vec<Line> {
    let row = |session: &SessionInfo| {
        let repo = session.repo.as_ref().and_then(|repo| repo.file_name()).unwrap_or_default();
        [
            Line::new(ID, &session.id),
            Line::new(of_status(session.status), words(session.status)),
            session.provider.as_deref().unwrap_or("-").into(),
            session.usage.cost.to_string().into(),
            Line::new(DIM, age(session.created_at)),
            Line::new(PLAIN, repo.display()).cut(20),
            session.title.as_str().into(),
        ]
    };
    let heading = heading(["ID", "STATUS", "AGENT", "COST", "AGE", "REPO", "TITLE"]);
    table([heading].into_iter().chain(sessions.iter().map(row)).collect(), width)
}

/// The id and the title.
pub(crate) fn name(session: &SessionInfo) -> Line {
    Line::new(ID, &session.id).plain(" ").with(BOLD, &session.title)
}

/// Where it stands and what it has used, in a line.
pub(crate) fn standing(session: &SessionInfo) -> Line {
    let line =
        Line::new(ID, &session.id).plain(" is ").with(of_status(session.status), status(session));
    match session.runs.is_empty() {
        true => line,
        false => line.dim(format_args!(" · {}", spend(&session.usage, &session.caps))),
    }
}

pub(crate) fn details(session: &SessionInfo, conflicts: &[Conflict], width: usize) -> Vec<Line> {
    let SessionInfo { usage, .. } = session;
    let mut lines = vec![name(session)];
    let mut field = |label: &str, style, value: Option<String>| {
        let label = Line::new(DIM, format_args!("  {label:<14}"));
        // A path or an id stays on one row, so that it can be copied.
        let width = if value.iter().any(|text| text.contains(' ')) { width } else { usize::MAX };
        lines.extend(value.into_iter().flat_map(|text| block(label.clone(), style, &text, width)));
    };
    let run = session.runs.last();
    field("status", of_status(session.status), Some(status(session)));
    field("repository", PLAIN, session.repo.as_ref().map(|path| path.display().to_string()));
    field("branch", PLAIN, session.branch.clone());
    field("target", PLAIN, session.target.clone());
    field("base", PLAIN, session.base.as_ref().map(|base| base.short().into()));
    field("worktree", PLAIN, session.worktree.as_ref().map(|path| path.display().to_string()));
    field("sandbox", PLAIN, Some(session.sandbox.clone()));
    field("created", PLAIN, Some(clock(session.created_at)));
    field(
        "agent",
        PLAIN,
        run.map(|run| {
            let model = run.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
            format!("{}{model}, {}, run {}", run.provider, run.mode, run.number)
        }),
    );
    field("conversation", PLAIN, session.provider_session_id.clone());
    field("used", PLAIN, run.map(|_| spend(usage, &session.caps)));
    field(
        "tokens",
        PLAIN,
        run.map(|_| {
            format!(
                "{} in ({} cached), {} out",
                usage.input_tokens, usage.cached_tokens, usage.output_tokens
            )
        }),
    );
    field("owner", PLAIN, session.owner_pid.map(|pid| format!("process {pid}")));
    for Conflict { with, paths, .. } in conflicts {
        field("conflict", YELLOW, Some(format!("with {with} in {}", list(paths))));
    }
    field("error", RED, session.error.as_ref().map(|error| format!("{error:#}")));
    field("result", PLAIN, session.result.clone());
    lines
}

/// The cost against its cap, and the turns.
pub(crate) fn spend(usage: &Usage, caps: &Caps) -> String {
    let about = if usage.cost_estimated { "about " } else { "" };
    let cap = caps.max_cost.map(|cap| format!(" of {cap}")).unwrap_or_default();
    format!("{about}{}{cap} · {}", usage.cost, count(usage.turns, "turn"))
}

/// The commands that are likely to come next, without the leading `sybra`.
pub(crate) fn next_steps(session: &SessionInfo) -> Vec<(String, &'static str)> {
    let id = &session.id;
    let on = |verb: &str, purpose| (format!("{verb} {id}"), purpose);
    let review = on("review", "see what it changed");
    match session.status {
        Status::Created => vec![
            (format!("run --session {id} PROMPT"), "start an agent there"),
            (format!("exec {id} -- COMMAND"), "run a command in its sandbox"),
        ],
        Status::AwaitingInput => vec![("inbox".into(), "see what it asks")],
        Status::Queued | Status::Running => {
            let join = match session.mode {
                Some(sybra::Mode::Interactive) => on("attach", "join it"),
                _ => on("logs -f", "follow it"),
            };
            vec![join, on("stop", "stop it")]
        }
        Status::Idle => vec![review, (format!("send {id} TEXT"), "ask for more")],
        Status::Escalated => vec![on("continue", "let it go on"), on("kill", "give up")],
        Status::Merged => vec![on("rm", "remove its worktree and branch")],
        Status::Removed => vec![on("restore", "bring it back")],
        _ if session.runs.is_empty() => vec![review],
        _ => vec![on("continue", "resume it"), review],
    }
}

/// The status in words, with the reason for an escalation.
pub(crate) fn status(session: &SessionInfo) -> String {
    let reason = session.escalation_reason.map(|reason| format!(" ({})", words(reason)));
    words(session.status) + &reason.unwrap_or_default()
}

/// One of the library's `snake_case` names as words.
pub(crate) fn words(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}
