//! What surrounds every screen: the tabs, the notice, the keys and their help.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use sybra::{SessionInfo, Status, Usd};

use super::paint::{self, Panel, split_bottom, split_top};
use crate::output::style::{BOLD, CYAN, DIM, GREEN, HINT, PLAIN, RED, RED_LABEL, YELLOW};
use crate::output::{Line, block};
use crate::ui::state::{
    Action, Binding, Dialog, GROUPS, Motion, Notice, Scroll, State, Tab, Value,
};

/// The most rows of a notice.
const NOTICE_ROWS: usize = 5;

pub(super) fn header(buffer: &mut Buffer, area: Rect, state: &State) {
    let tab = |line: Line, tab: Tab| {
        let (number, waiting) = (tab as usize + 1, state.requests.len());
        let (name, style) = match tab {
            Tab::Inbox if waiting > 0 => (format!("Inbox ({waiting})"), YELLOW.bold()),
            _ => (format!("{tab:?}"), PLAIN),
        };
        match tab == state.tab {
            true => line.with(HINT.invert(), format_args!(" {number} {name} ")),
            false => line.dim(format_args!(" {number} ")).with(style, name).plain(" "),
        }
    };
    let tabs = Tab::ALL.into_iter().fold(Line::default(), tab);
    let summary = match state.activities.last() {
        Some(activity) => Line::new(HINT, format_args!("{activity}… ")),
        None => totals(state),
    };
    let fits = tabs.width() + summary.width() < area.width.into() || !state.activities.is_empty();
    paint::ends(buffer, area, &tabs, &if fits { summary } else { Line::default() });
}

fn totals(state: &State) -> Line {
    let is_running = |session: &&SessionInfo| session.status == Status::Running;
    let running = state.sessions.all().filter(is_running).count();
    let cost: Usd = state.sessions.all().flat_map(|it| &it.runs).map(|run| run.usage.cost).sum();
    let style = if running > 0 { CYAN } else { DIM };
    Line::new(style, format_args!("{running} running")).dim(format_args!(" · {cost} "))
}

/// Draws the notice, and returns the area above it and the one below, which is the footer's. The
/// two take at least two rows, so that the screen does not jump as they change.
pub(super) fn notice(buffer: &mut Buffer, area: Rect, state: &State) -> (Rect, Rect) {
    let part = |mark, of_mark, style, text: &str| {
        block(Line::new(of_mark, mark), style, text, area.width.into())
    };
    let lines = match &state.notice {
        None => Vec::new(),
        Some(Notice::Done(text)) => part(" ✓ ", GREEN, GREEN, text),
        Some(Notice::Warning(text)) => part(" ! ", YELLOW.bold(), YELLOW, text),
        Some(Notice::Error(error, _)) => {
            let mut lines = part(" error: ", RED_LABEL, RED, error.message());
            lines.truncate(NOTICE_ROWS - 2);
            lines.extend(error.hint().into_iter().flat_map(|it| part(" hint: ", HINT, PLAIN, it)));
            lines
        }
    };
    let said = lines.len().min(NOTICE_ROWS);
    let (rest, bottom) = split_bottom(area, (said + key_rows(state, area).len()).max(2));
    let (place, footer) = split_top(bottom, said);
    paint::lines(buffer, place, &lines);
    (rest, footer)
}

pub(super) fn footer(buffer: &mut Buffer, area: Rect, state: &State) {
    let rows = key_rows(state, area);
    for (place, (keys, ending)) in split_bottom(area, rows.len()).1.rows().zip(rows) {
        paint::ends(buffer, place, &keys, &ending);
    }
}

/// As many of the keys on offer as fit in two rows. The last row ends with help and quit.
fn key_rows(state: &State, area: Rect) -> Vec<(Line, Line)> {
    let (keys, ending) = match &state.dialog {
        Some(dialog) => (dialog_keys(dialog), Line::default()),
        None if state.help.is_some() => (vec![key("↑↓", "scroll"), key("esc", "back")], "".into()),
        None => {
            let is_last = |action: &Action| matches!(action, Action::Help | Action::Quit);
            let (last, first): (Vec<_>, _) = state.actions().into_iter().partition(is_last);
            let ending = last.into_iter().filter_map(offer).fold(Line::default(), Line::then);
            (first.into_iter().filter_map(offer).collect(), ending)
        }
    };
    let width = usize::from(area.width);
    let needed = keys.iter().map(Line::width).sum::<usize>() + ending.width();
    let above = (needed >= width && area.height > 1).then(Line::default);
    let mut keys = keys.into_iter().peekable();
    let fill = |ending: Line| {
        let mut row = Line::default();
        while let Some(key) = keys.next_if(|it| row.width() + it.width() + ending.width() < width) {
            row = row.then(key);
        }
        (row, ending)
    };
    above.into_iter().chain([ending]).map(fill).collect()
}

fn offer(action: Action) -> Option<Line> {
    let Binding { keys, label, .. } = action.binding();
    let name = match action {
        Action::Move(Motion::Down) => "↑↓",
        Action::Right => "←→",
        _ => keys.split(' ').next()?,
    };
    (!label.is_empty()).then(|| key(name, label))
}

fn dialog_keys(dialog: &Dialog) -> Vec<Line> {
    let Some(field) = dialog.fields.get(dialog.focus) else {
        return vec![key("y", dialog.verb), key("esc", "cancel")];
    };
    let own = match field.value {
        Value::Text { .. } => key("ctrl-j", "new line"),
        Value::Choice { .. } => key("←→", "choose"),
    };
    let next = (dialog.fields.len() > 1).then(|| key("tab", "next field"));
    [key("enter", dialog.verb), key("esc", "cancel")].into_iter().chain(next).chain([own]).collect()
}

fn key(name: &str, label: &str) -> Line {
    Line::new(HINT, format_args!(" {name} ")).plain(label).plain(" ")
}

/// Every key, in as many columns as fit.
pub(super) fn help(buffer: &mut Buffer, area: Rect, scroll: &mut Scroll) {
    const COLUMN: usize = 56;
    let inside = Panel::inside(area);
    let group = |(name, bindings): &(&str, &[Binding])| {
        let keys = |it: &Binding| Line::new(HINT, format_args!("  {}", it.keys));
        let width = bindings.iter().map(|it| keys(it).width()).max().unwrap_or(0);
        let entries = bindings.iter().map(|it| paint::cell(keys(it), width).plain(it.help));
        [Line::new(BOLD, name)].into_iter().chain(entries).chain([Line::default()]).collect()
    };
    let groups: Vec<Vec<_>> = GROUPS.iter().map(group).collect();
    let columns = (usize::from(inside.width) / COLUMN).clamp(1, 2);
    let columns: Vec<_> =
        groups.chunks(groups.len().div_ceil(columns)).map(<[_]>::concat).collect();
    let visible = scroll.fit(columns.iter().map(Vec::len).max().unwrap_or(0), inside.height.into());
    for (index, lines) in columns.iter().enumerate() {
        let place = paint::split_left(inside, index * (COLUMN + 2)).1;
        paint::lines(buffer, place, lines.iter().skip(visible.start));
    }
    let more = if scroll.rows_below() > 0 { "↓ more" } else { "" };
    Panel::titled("Keys").note(Line::new(DIM, more)).focus(true).draw(buffer, area);
}
