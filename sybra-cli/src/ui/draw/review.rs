//! A review: the files, and the summary or the diff of the selected one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::paint::{self, MARK, Panel, split_left, split_top};
use crate::output::Line;
use crate::output::style::{BOLD, DIM, GREEN, YELLOW};
use crate::ui::state::{ReviewScreen, State};
use crate::views::session::name;
use crate::views::{change, count};

pub(super) fn draw(buffer: &mut Buffer, area: Rect, state: &mut State) {
    let title = Line::new(BOLD, "Review ").then(state.focused().map(name).unwrap_or_default());
    let Some(screen) = &mut state.review else { return };
    if screen.review.is_none() {
        Panel::new(title).focus(true).draw(buffer, area);
        return paint::empty(buffer, Panel::inside(area), &["Taking a snapshot…"]);
    }
    let mut area = area;
    if screen.is_outdated {
        let (top, rest) = split_top(area, 1);
        let text = " ! The agent has worked since this revision. R loads the newest.";
        paint::line(buffer, top, &Line::new(YELLOW, text));
        area = rest;
    }
    let (own, rest) = match usize::from(area.width) {
        width @ 130.. => split_left(area, width / 3),
        _ => split_top(area, (screen.files().len() + 3).min(usize::from(area.height) / 3)),
    };
    // The diff comes first, so that the list can tick it off.
    diff(buffer, rest, screen);
    files(buffer, own, screen, title);
}

fn files(buffer: &mut Buffer, area: Rect, screen: &mut ReviewScreen, title: Line) {
    let ReviewScreen { review: Some(review), entries, shown, comments, .. } = screen else {
        return;
    };
    let files = review.files();
    paint::list(buffer, Panel::inside(area), entries, files.len() + 1, |index| {
        let Some(index) = index.checked_sub(1) else {
            let commits = count(review.commits().len(), "commit");
            return Line::from("Summary").dim(format_args!("  {commits}"));
        };
        let [status, size, path] = change::file(&files[index]);
        let tick = Line::new(GREEN, if shown.contains(&index) { "✓" } else { " " });
        tick.then(status).plain(" ").then(path).plain("  ").then(size)
    });
    let mut note =
        Line::new(DIM, format_args!("{} of {} seen", shown.len(), count(files.len(), "file")));
    if !comments.is_empty() {
        note = Line::new(YELLOW, count(comments.len(), "comment")).dim(" · ").then(note);
    }
    Panel::new(title).note(note).focus(!screen.is_in_diff).draw(buffer, area);
}

fn diff(buffer: &mut Buffer, area: Rect, screen: &mut ReviewScreen) {
    let (inside, has_focus, is_folded) =
        (Panel::inside(area), screen.is_in_diff, screen.is_folded());
    let title = screen.file().map_or("Summary".into(), |file| file.path.display().to_string());
    let width = usize::from(inside.width).saturating_sub(MARK);
    let mut note = Line::default();
    match screen.fit(width, inside.height.into()) {
        Some((rows, cursor)) => {
            for (place, index) in inside.rows().zip(cursor.visible()) {
                let is_selected = has_focus && index == cursor.index;
                paint::list_row(buffer, place, rows[index].line.clone(), is_selected);
            }
            note = paint::position(cursor, rows.len());
        }
        None if is_folded => {
            paint::empty(buffer, inside, &["A lockfile, generated or huge.", "enter shows it."]);
        }
        None => paint::line(buffer, inside, &Line::new(DIM, "  Loading…")),
    }
    if screen.shown.is_empty() && screen.file().is_none() && !screen.files().is_empty() {
        note = Line::new(DIM, "space scrolls · merging is offered after the diff");
    }
    Panel::titled(title).note(note).focus(has_focus).draw(buffer, area);
}
