//! One session: its facts, its events or its terminal, and what it asks.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use sybra::{Conflict, SessionInfo};

use super::paint::{self, Panel, split_bottom, split_top};
use super::{inbox, sessions};
use crate::output::style::{DIM, RED, YELLOW, of_status};
use crate::output::{Line, block};
use crate::ui::state::{Screen, Sessions, State, Tab};
use crate::views::list;
use crate::views::session::{name, spend, words};

/// The most conflicts that are named, and the most rows of an error.
const CONFLICTS: usize = 2;
const ERROR_ROWS: usize = 3;

pub(super) fn draw(buffer: &mut Buffer, area: Rect, state: &mut State) {
    let Some(session) = state.focused() else { return };
    let (title, shows_terminal) = (name(session), state.shows_terminal());
    let facts = facts(session, &state.sessions, Panel::inside(area).width.into());
    let has_focus = !matches!(state.screen(), Screen::Tab(Tab::Sessions | Tab::Inbox));

    let mut area = area;
    if let Some(card) = &mut state.card {
        let needed = inbox::card_rows(card, area);
        // A request that does not fit beside the facts takes their place too.
        let room = usize::from(area.height).saturating_sub(facts.len() + 2);
        let (rest, place) = split_bottom(area, if needed > room { usize::MAX } else { needed });
        inbox::card(buffer, place, card);
        area = rest;
    }
    let Some(pane) = &mut state.pane else { return };
    let (top, rest) = split_top(Panel::inside(area), facts.len());
    let (rule, body) = split_top(rest, 1);
    paint::lines(buffer, top, &facts);
    paint::line(buffer, rule, &Line::new(DIM, "─".repeat(rule.width.into())));

    let note = if shows_terminal {
        terminal(buffer, body, pane.frame.as_deref().unwrap_or_default());
        Line::new(DIM, "terminal, read-only · t attaches")
    } else {
        if !body.is_empty() {
            paint::lines(buffer, body, pane.transcript.fit(body.width.into(), body.height.into()));
        }
        if pane.transcript.is_empty() {
            paint::empty(buffer, body, &["Nothing has happened yet."]);
        }
        let place = pane.transcript.place();
        let place = place.map(|(seq, newest)| format!("event {seq} of {newest} · G follows"));
        Line::new(YELLOW, place.unwrap_or_default())
    };
    Panel::new(title).note(note).focus(has_focus).draw(buffer, area);
}

fn facts(session: &SessionInfo, all: &Sessions, width: usize) -> Vec<Line> {
    let SessionInfo { usage, .. } = session;
    let reason = session.escalation_reason.map(|reason| format!(" ({})", words(reason)));
    let mut first = sessions::status(session.status)
        .with(of_status(session.status), reason.unwrap_or_default());
    let mut lines = Vec::new();
    if let Some(run) = session.runs.last() {
        let tokens =
            format!("{} in, {} out", short(usage.input_tokens), short(usage.output_tokens));
        first = first.dim(" · ").plain(spend(usage, &session.caps)).dim(" · ").plain(tokens);
        let model = run.model.as_ref().map(|model| format!(" {model}")).unwrap_or_default();
        let agent = Line::new(DIM, "agent  ").plain(format_args!("{}{model}", run.provider));
        let id = run.provider_session_id.as_ref().map(|id| format!(" · {id}")).unwrap_or_default();
        lines.push(agent.dim(format_args!("{id} · {}", run.mode)));
    }
    lines.insert(0, first);
    if let Some(branch) = &session.branch {
        let target = session.target.as_ref().map(|target| format!(" → {target}"));
        lines.push(Line::new(DIM, "branch ").plain(branch).dim(target.unwrap_or_default()));
    }
    let conflicts = all.conflicts(&session.id);
    lines.extend(conflicts.iter().take(CONFLICTS).map(
        |Conflict { with, session, paths, .. }| {
            let other = session.as_ref().and_then(|id| all.get(id));
            let title = other.map(|other| format!(" ({:.30})", other.title)).unwrap_or_default();
            Line::new(YELLOW, format_args!("! conflict with {with}{title} in {}", list(paths)))
        },
    ));
    if let more @ 1.. = conflicts.len().saturating_sub(CONFLICTS) {
        lines.push(Line::new(YELLOW, format_args!("! and with {more} more")));
    }
    if let Some(error) = &session.error {
        let rows = block(Line::new(RED, "✗ "), RED, &format!("{error:#}"), width);
        lines.extend(rows.into_iter().take(ERROR_ROWS));
    }
    lines
}

/// The end of a frame, where an agent has its latest output and its prompt. Runs of blank rows are
/// closed up, since the frame is taller than the pane.
fn terminal(buffer: &mut Buffer, area: Rect, frame: &str) {
    let mut rows: Vec<_> = frame.trim_end().lines().map(str::trim_end).collect();
    rows.dedup_by(|row, previous| row.is_empty() && previous.is_empty());
    let hidden = rows.len().saturating_sub(area.height.into());
    let lines: Vec<_> = rows[hidden..].iter().copied().map(Line::from).collect();
    paint::lines(buffer, area, &lines);
}

/// A count of tokens in a few digits.
fn short(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..1_000_000 => format!("{}.{}k", count / 1_000, count % 1_000 / 100),
        _ => format!("{}.{}M", count / 1_000_000, count % 1_000_000 / 100_000),
    }
}
