//! The task board, the loops and the orchestrator's console.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use sybra::automation::{Loop, LoopRun, Problem, Task, TaskStatus};

use super::paint::{self, MARK, Panel, cell, split_bottom, split_top};
use super::{age, session, sessions};
use crate::automation::views::{details, style};
use crate::output::style::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::output::{Line, block};
use crate::ui::message::LoopEntry;
use crate::ui::state::{COLUMNS, State};
use crate::views::{clock, count};

/// The most broken files that are named.
const PROBLEMS: usize = 2;

pub(super) fn board(buffer: &mut Buffer, area: Rect, state: &mut State) {
    let (area, board) = (problems(buffer, area, &state.board.problems), &mut state.board);
    let Some(task) = board.selected() else {
        let texts =
            ["No tasks yet.", "Press n to write one. `sybra serve` starts them unattended."];
        return vacant(buffer, area, "Board", if board.is_loaded { &texts } else { &[] });
    };
    let tallest = board.columns.iter().map(|column| column.tasks.len()).max().unwrap_or(0);
    let (top, rest) = split_top(area, (tallest.max(3) + 2).min(usize::from(area.height) * 3 / 5));
    let inside = Panel::inside(rest);
    let mut lines = details(task, inside.width.into()).into_iter();
    Panel::new(lines.next().unwrap_or_default()).draw(buffer, rest);
    paint::lines(buffer, inside, lines.as_slice());

    // Titles are long and columns narrow, so the one in use gets more.
    let share = |index| Constraint::Fill(if index == board.focus { 9 } else { 5 });
    let places = Layout::horizontal((0..COLUMNS.len()).map(share)).split(top);
    for (index, (column, place)) in board.columns.iter_mut().zip(&*places).enumerate() {
        let (inside, has_focus, len) =
            (Panel::inside(*place), index == board.focus, column.tasks.len());
        for (row, at) in inside.rows().zip(column.cursor.fit(len, inside.height.into())) {
            match has_focus {
                true => {
                    paint::list_row(buffer, row, card(&column.tasks[at]), at == column.cursor.index)
                }
                false => paint::line(buffer, row, &card(&column.tasks[at])),
            }
        }
        let title = Line::new(BOLD, COLUMNS[index]).dim(format_args!(" {len}"));
        let note = paint::position(&column.cursor, len);
        Panel::new(title).note(note).focus(has_focus).draw(buffer, *place);
    }
}

/// A task's title, after its status where its column does not tell that.
fn card(task: &Task) -> Line {
    use TaskStatus::*;
    let label = match task.status {
        Todo if !task.blocked_by.is_empty() => Line::new(DIM, "blocked: "),
        Todo | InProgress | InReview | Done => Line::default(),
        HumanRequired => Line::new(RED, "stuck: "),
        status => Line::new(style(status), format_args!("{status}: ")),
    };
    label.plain(&task.title)
}

pub(super) fn loops(buffer: &mut Buffer, area: Rect, state: &mut State) {
    let (area, loops) = (problems(buffer, area, &state.loops.problems), &mut state.loops);
    let Some(selected) = loops.selected() else {
        let texts = ["No loops yet.", "`sybra loop create` puts an agent on a schedule."];
        return vacant(buffer, area, "Loops", if loops.is_loaded { &texts } else { &[] });
    };
    let (top, rest) = split_top(area, (loops.entries.len() + 3).min(usize::from(area.height) / 2));
    history(buffer, rest, selected);

    let (heading, body) = split_top(Panel::inside(top), 1);
    let name = usize::from(body.width).saturating_sub(MARK + 54).clamp(10, 40);
    let join = |[first, state, schedule, next, last]: [Line; 5]| {
        let cells = [cell(first, name), cell(state, 3), cell(schedule, 14), cell(next, 16), last];
        cells.into_iter().fold(Line::default(), Line::then)
    };
    let names = ["NAME", "", "SCHEDULE", "NEXT RUN", "LAST RUN"];
    paint::list_row(buffer, heading, join(crate::views::heading(names)), false);
    let entries = &loops.entries;
    paint::list(buffer, body, &mut loops.cursor, entries.len(), |index| {
        let LoopEntry { spec, runs } = &entries[index];
        join([
            spec.name.as_str().into(),
            if spec.enabled { Line::new(GREEN, "on") } else { Line::new(DIM, "off") },
            schedule(spec).into(),
            spec.next_run_at.map_or("-".into(), |time| format!("{:.16}", clock(time))).into(),
            runs.last().map_or("-".into(), |run| sessions::status(run.status)),
        ])
    });
    let note = paint::position(&loops.cursor, entries.len());
    Panel::titled("Loops").note(note).focus(true).draw(buffer, top);
}

fn schedule(spec: &Loop) -> String {
    spec.cron.clone().unwrap_or_else(|| match spec.interval_sec.unwrap_or_default() {
        seconds if seconds % 3600 == 0 => format!("every {}h", seconds / 3600),
        seconds if seconds % 60 == 0 => format!("every {}m", seconds / 60),
        seconds => format!("every {seconds}s"),
    })
}

/// A loop's prompt, and its runs from the newest.
fn history(buffer: &mut Buffer, area: Rect, LoopEntry { spec, runs }: &LoopEntry) {
    let inside = Panel::inside(area);
    let mut lines = block(Line::new(DIM, "› "), PLAIN, &spec.prompt, inside.width.into());
    lines.truncate(3);
    lines.push(Line::default());
    lines.extend(runs.iter().rev().map(run_row));
    lines.extend(runs.is_empty().then(|| Line::new(DIM, "It has not run yet.")));
    paint::lines(buffer, inside, &lines);
    Panel::titled(&spec.name).draw(buffer, area);
}

fn run_row(run: &LoopRun) -> Line {
    let said = run.error.as_ref().or(run.result.as_ref()).and_then(|text| text.lines().next());
    let denied = Some(run.denied.len()).filter(|denied| *denied > 0);
    let denied = denied.map(|denied| format!("{} denied  ", count(denied, "call")));
    cell(Line::new(DIM, age(run.started_at)), 3)
        .then(cell(sessions::status(run.status), 13))
        .then(cell(run.cost_usd.to_string().into(), 7))
        .with(YELLOW, denied.unwrap_or_default())
        .plain(said.unwrap_or_default())
}

pub(super) fn console(buffer: &mut Buffer, area: Rect, state: &mut State) {
    if state.pane.is_some() {
        return session::draw(buffer, area, state);
    }
    let texts = [
        "The orchestrator is not started.",
        "It triages and dispatches tasks. Press m to talk to it.",
    ];
    vacant(buffer, area, "Console", &texts);
}

fn vacant(buffer: &mut Buffer, area: Rect, title: &str, texts: &[&str]) {
    Panel::titled(title).focus(true).draw(buffer, area);
    paint::empty(buffer, Panel::inside(area), texts);
}

/// Names the broken files at the bottom of `area`, and returns the rest.
fn problems(buffer: &mut Buffer, area: Rect, problems: &[Problem]) -> Rect {
    let line = |Problem { file, line, message, .. }: &Problem| {
        let name = file.file_name().unwrap_or_default().display();
        Line::new(YELLOW, format_args!(" ! {name}:{line}: {message}"))
    };
    let mut lines: Vec<_> = problems.iter().take(PROBLEMS).map(line).collect();
    if let more @ 1.. = problems.len().saturating_sub(PROBLEMS) {
        lines.push(Line::new(YELLOW, format_args!(" ! and {more} more")));
    }
    let (rest, place) = split_bottom(area, lines.len());
    paint::lines(buffer, place, &lines);
    rest
}
