//! What tasks look like to a person. Nothing here prints.

use sybra::automation::{Board, StepRecord, StepStatus, Task, TaskStatus};

use crate::output::style::{BOLD, CYAN, DIM, GREEN, ID, PLAIN, RED, Style, YELLOW};
use crate::output::{Line, block, quote, table};
use crate::views::{clock, heading};

pub(crate) fn style(status: TaskStatus) -> Style {
    match status {
        TaskStatus::InProgress | TaskStatus::Planning | TaskStatus::Testing => CYAN,
        TaskStatus::InReview | TaskStatus::PlanReview | TaskStatus::TestPlanReview => YELLOW,
        TaskStatus::HumanRequired => RED,
        TaskStatus::Done => GREEN,
        TaskStatus::Cancelled => DIM,
        _ => PLAIN,
    }
}

/// Why it stands where it does, or what it waits for.
fn remark(task: &Task) -> Option<String> {
    let is_blocked = !task.blocked_by.is_empty() && !task.status.is_closed();
    let blockers = is_blocked.then(|| format!("waits for {}", task.blocked_by.join(", ")));
    task.status_reason.clone().or(blockers)
}

fn titled(task: &Task) -> Line {
    let remark = remark(task).map(|text| format!(" ({text})"));
    Line::from(&*task.title).dim(remark.unwrap_or_default())
}

/// The task on one line.
pub(super) fn standing(task: &Task) -> Line {
    Line::new(ID, &task.id)
        .with(style(task.status), format_args!("  {}  ", task.status))
        .then(titled(task))
}

pub(super) fn tasks(tasks: &[Task], width: usize) -> Vec<Line> {
    let row = |task: &Task| {
        [
            Line::new(ID, &task.id),
            Line::new(style(task.status), task.status),
            task.priority.map_or("-", |priority| priority.as_str()).into(),
            task.cost().to_string().into(),
            titled(task),
        ]
    };
    let head = (!tasks.is_empty()).then(|| heading(["ID", "STATUS", "PRIORITY", "COST", "TITLE"]));
    table(head.into_iter().chain(tasks.iter().map(row)).collect(), width)
}

pub(super) fn board(board: &Board, width: usize) -> Vec<Line> {
    let count = |(status, count): (&TaskStatus, &usize)| {
        [
            Line::new(if *count == 0 { DIM } else { style(*status) }, status),
            count.to_string().into(),
        ]
    };
    let mut lines = table(board.counts.iter().map(count).collect(), width);
    let groups = [&board.in_progress, &board.plan_review, &board.in_review, &board.human_required];
    for group in groups.into_iter().filter(|group| !group.is_empty()) {
        lines.push(Line::default());
        lines.extend(group.iter().map(|task| standing(task).cut(width)));
    }
    lines
}

/// Labelled values, of which those that are absent or empty are left out.
pub(super) fn fields<const N: usize>(
    fields: [(&str, Option<String>); N],
    width: usize,
) -> Vec<Line> {
    let field = |(label, value): (&str, Option<String>)| {
        let text = value.filter(|text| !text.is_empty())?;
        // A path or an id stays on one row, so that it can be copied.
        let width = if text.contains(' ') { width } else { usize::MAX };
        Some(block(Line::new(DIM, format_args!("  {label:<12}")), PLAIN, &text, width))
    };
    fields.into_iter().filter_map(field).flatten().collect()
}

pub(crate) fn details(task: &Task, width: usize) -> Vec<Line> {
    let workflow = task.workflow.as_ref();
    let mut lines = vec![
        Line::new(ID, &task.id).with(BOLD, format_args!("  {}", task.title)),
        Line::new(DIM, format_args!("  {:<12}", "status")).with(style(task.status), task.status),
    ];
    let asks = |all| if all { "for every tool call" } else { "for nothing" }.to_owned();
    lines.extend(fields(
        [
            ("reason", remark(task)),
            ("kind", Some(format!("{}, {}", task.task_type, task.agent_mode))),
            ("priority", task.priority.map(|priority| priority.to_string())),
            ("tags", Some(task.tags.join(", "))),
            ("depends on", Some(task.depends_on.join(", "))),
            ("asks", task.require_permissions.map(asks)),
            ("allowed", Some(task.allowed_tools.join(", "))),
            ("project", task.project_id.clone()),
            ("repository", task.repo_dir.as_ref().map(|dir| dir.display().to_string())),
            ("branch", task.branch.clone()),
            ("pull", task.pr_number.map(|number| format!("#{number}"))),
            ("issue", task.issue.clone()),
            ("session", task.agent_session.as_ref().map(ToString::to_string)),
            (
                "workflow",
                workflow
                    .map(|it| format!("{}, {} at {}", it.workflow_id, it.state, it.current_step)),
            ),
            ("waits for", workflow.map(|run| run.actions.join(", "))),
            ("file", Some(task.file.display().to_string())),
        ],
        width,
    ));

    let margin = Line::new(DIM, "  │ ");
    let text =
        |text: Option<&String>| text.map(|it| quote(&margin, PLAIN, it, width)).unwrap_or_default();
    let runs = task.agent_runs.iter().map(|run| {
        let started =
            Line::new(DIM, format_args!("  {}", run.started_at.map(clock).unwrap_or_default()));
        let said = run.result.as_deref().and_then(|text| text.lines().next()).unwrap_or_default();
        [
            started,
            run.provider.as_str().into(),
            run.state.as_str().into(),
            run.cost_usd.to_string().into(),
            said.into(),
        ]
    });
    let notes = task.monitor_notes.iter();
    let notes = notes.flat_map(|it| {
        block(Line::new(DIM, format_args!("  {}  ", clock(it.at))), PLAIN, &it.text, width)
    });
    let steps = workflow.iter().flat_map(|run| &run.step_history).map(|it| step(it).cut(width));
    let sections = [
        ("Task", text(Some(&task.body).filter(|body| !body.is_empty()))),
        ("Plan", text(task.plan.as_ref())),
        ("Critique", text(task.plan_critique.as_ref())),
        ("Review", text(task.code_review.as_ref())),
        ("Steps", steps.collect()),
        ("Runs", table(runs.collect(), width)),
        ("Notes", notes.collect()),
    ];
    for (title, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
        lines.extend([Line::default(), Line::new(BOLD, title)].into_iter().chain(section));
    }
    lines
}

pub(super) fn step(step: &StepRecord) -> Line {
    let mark = match step.status {
        StepStatus::Failed => Line::new(RED, "  ✗ "),
        StepStatus::Skipped => Line::new(DIM, "  - "),
        _ => Line::new(GREEN, "  ✓ "),
    };
    let said = step.output.split_whitespace().collect::<Vec<_>>().join(" ");
    mark.plain(&step.step_id).dim(format_args!("  {said:.200}"))
}

pub(super) fn next_steps(task: &Task) -> Vec<(String, &'static str)> {
    let (id, session) = (&task.id, task.agent_session.as_ref());
    let on_session = |verb, purpose| session.map(|session| (format!("{verb} {session}"), purpose));
    let actions =
        task.workflow.as_ref().map(|run| run.actions.join("/")).filter(|it| !it.is_empty());
    let steps = match (actions, task.status) {
        (Some(actions), _) => [
            on_session("review", "see what it changed"),
            Some((format!("workflow act {id} {actions}"), "say how to go on")),
        ],
        (_, TaskStatus::Todo) => [
            Some((format!("task start {id}"), "start an agent on it"))
                .filter(|_| task.blocked_by.is_empty()),
            Some(("serve".into(), "have ready tasks started for you")),
        ],
        (_, TaskStatus::InProgress) if session.is_none() => {
            [Some(("serve".into(), "have it started")), None]
        }
        (_, TaskStatus::InProgress) => [on_session("logs --follow", "watch its agent"), None],
        (_, TaskStatus::InReview) => [on_session("review", "see what it changed"), None],
        (_, TaskStatus::HumanRequired) => [
            on_session("logs", "see what happened"),
            Some((format!("task update {id} --status todo"), "queue it again")),
        ],
        _ => [None, None],
    };
    steps.into_iter().flatten().collect()
}
