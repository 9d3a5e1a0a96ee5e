//! The list of sessions, and where there is room the selected one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use sybra::{SessionInfo, Status};

use super::paint::{self, MARK, Panel, cell, split_left, split_top};
use super::{age, session};
use crate::output::Line;
use crate::output::style::{BOLD, DIM, ID, PLAIN, YELLOW, of_status};
use crate::ui::state::{Sessions, State};
use crate::views::session::words;

pub(super) fn draw(buffer: &mut Buffer, area: Rect, state: &mut State) {
    if state.pane.is_none() {
        return list(buffer, area, &mut state.sessions);
    }
    let (own, preview) = match usize::from(area.width) {
        width @ 150.. => split_left(area, width / 2),
        _ => split_top(area, (state.sessions.rows.len() + 3).min(usize::from(area.height) * 2 / 5)),
    };
    list(buffer, own, &mut state.sessions);
    session::draw(buffer, preview, state);
}

fn list(buffer: &mut Buffer, area: Rect, sessions: &mut Sessions) {
    let (inside, len) = (Panel::inside(area), sessions.rows.len());
    let (top, body) = split_top(inside, 1);
    let visible = sessions.cursor.fit(len, body.height.into());
    let shown: Vec<_> = sessions.rows[visible].iter().filter_map(|id| sessions.get(id)).collect();
    let columns = Columns::new(usize::from(inside.width) - MARK, sessions, &shown);
    for (place, session) in body.rows().zip(shown) {
        let has_conflict = !sessions.conflicts(&session.id).is_empty();
        let row = columns.row(session, has_conflict);
        paint::list_row(buffer, place, row, sessions.selected() == Some(&session.id));
    }
    match (len, &*sessions.filter) {
        (0, _) if !sessions.is_loaded => {}
        (0, "") => paint::empty(buffer, inside, &["No sessions yet.", "Press n to start one."]),
        (0, _) => paint::empty(buffer, inside, &["No session matches.", "esc clears the filter."]),
        _ => paint::list_row(buffer, top, columns.heading(), false),
    }
    let mut title = Line::new(BOLD, "Sessions");
    if !sessions.filter.is_empty() {
        title = title.with(YELLOW, format_args!(" /{}", sessions.filter));
    }
    Panel::new(title).note(paint::position(&sessions.cursor, len)).focus(true).draw(buffer, area);
}

/// The widths of the columns. The title takes what is left, and a narrow list drops the others.
struct Columns([usize; 7]);

impl Columns {
    fn new(width: usize, sessions: &Sessions, shown: &[&SessionInfo]) -> Self {
        let cost = shown.iter().map(|it| cost(it).width()).max().unwrap_or(0).max(4);
        let first = shown.first().map(|session| &session.repo);
        let has_repos = sessions.all().any(|session| Some(&session.repo) != first);
        let from = |least, own| if width >= least { own } else { 0 };
        let repo = if has_repos { from(104, 14) } else { 0 };
        let mut widths = [13, from(84, 8), 0, repo, from(66, 6), from(48, cost), 3];
        let taken: usize = widths.iter().filter(|it| **it > 0).map(|it| it + 2).sum();
        widths[2] = width.saturating_sub(taken);
        Self(widths)
    }

    fn heading(&self) -> Line {
        let names = ["STATUS", "ID", "TITLE", "REPO", "AGENT", "COST", "AGE"];
        self.join(names.map(|name| Line::new(DIM, name)))
    }

    fn row(&self, session: &SessionInfo, has_conflict: bool) -> Line {
        let repo = session.repo.as_ref().and_then(|repo| repo.file_name()).unwrap_or_default();
        let warning = Line::new(YELLOW, if has_conflict { " ! conflict" } else { "" });
        let title = Line::from(&*session.title).cut(self.0[2].saturating_sub(warning.width()));
        self.join([
            status(session.status),
            Line::new(ID, &session.id),
            title.then(warning),
            Line::new(DIM, repo.display()),
            session.provider.as_deref().unwrap_or("-").into(),
            cost(session),
            Line::new(DIM, age(session.created_at)),
        ])
    }

    fn join(&self, cells: [Line; 7]) -> Line {
        let [rest @ .., last] = cells;
        let rest = rest.into_iter().zip(self.0).filter(|(_, width)| *width > 0);
        rest.fold(Line::default(), |row, (line, width)| row.then(cell(line, width))).then(last)
    }
}

/// A status as a sign and a word.
pub(super) fn status(status: Status) -> Line {
    let (sign, word) = match status {
        Status::AwaitingInput => ('?', "needs you".into()),
        Status::Escalated => ('!', words(status)),
        Status::Running => ('●', words(status)),
        Status::Failed | Status::Interrupted => ('✗', words(status)),
        Status::Stopped => ('■', words(status)),
        Status::Merged => ('✓', words(status)),
        _ => ('○', words(status)),
    };
    Line::new(of_status(status), format_args!("{sign} {word}"))
}

/// The last run's cost against its cap.
fn cost(session: &SessionInfo) -> Line {
    let (cost, cap) = (session.usage.cost, session.caps.max_cost);
    let is_near = cap.is_some_and(|cap| cost.as_nanos() >= cap.as_nanos() / 5 * 4);
    let about = if session.usage.cost_estimated { "~" } else { "" };
    let line = Line::new(if is_near { YELLOW } else { PLAIN }, format_args!("{about}{cost}"));
    line.dim(cap.map(|cap| format!("/{cap}")).unwrap_or_default())
}
