//! A dialog. It takes rows from the bottom of the screen, and so covers nothing.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use unicode_width::UnicodeWidthStr;

use super::paint::{self, Panel, split_bottom};
use crate::output::style::{DIM, HINT, PLAIN, RED};
use crate::output::{Line, block, escape, quote};
use crate::ui::state::{Dialog, Field, Value, split_at_cursor};

/// The most rows of one field. Longer text scrolls with its cursor.
const FIELD_ROWS: usize = 6;

/// Returns the area that is left, and where the cursor belongs.
pub(super) fn draw(buffer: &mut Buffer, area: Rect, dialog: &Dialog) -> (Rect, Option<Position>) {
    let width = usize::from(Panel::inside(area).width);
    let notes = dialog.notes.iter();
    let mut lines: Vec<_> =
        notes.flat_map(|(style, it)| block("".into(), *style, it, width)).collect();
    let labels = dialog.fields.iter().map(|field| field.label.len()).max().unwrap_or(0);
    let mut cursor = None;
    for (index, field) in dialog.fields.iter().enumerate() {
        let has_focus = index == dialog.focus;
        let label = match (labels, has_focus) {
            (0, _) => Line::new(HINT, "› "),
            (_, true) => Line::new(HINT, format_args!("{:labels$} › ", field.label)),
            (_, false) => Line::new(DIM, format_args!("{:labels$}   ", field.label)),
        };
        let indent = label.width();
        let (rows, place) = value(field, width.saturating_sub(indent + 1));
        if has_focus {
            cursor = place.map(|(column, row)| (indent + column, lines.len() + row));
        }
        let margins = [label].into_iter().chain(std::iter::repeat(" ".repeat(indent).into()));
        lines.extend(margins.zip(rows).map(|(margin, row)| margin.then(row)));
    }
    lines.extend(dialog.mistake.iter().flat_map(|it| block(Line::new(RED, "✗ "), RED, it, width)));

    let (rest, place) = split_bottom(area, lines.len() + 2);
    let inside = Panel::inside(place);
    Panel::titled(&dialog.title).focus(true).draw(buffer, place);
    paint::lines(buffer, inside, &lines);
    let cursor = cursor.and_then(|(column, row)| {
        Some(Position::new(
            inside.x + u16::try_from(column).ok()?,
            inside.y + u16::try_from(row).ok()?,
        ))
    });
    (rest, cursor.filter(|cursor| inside.contains(*cursor)))
}

/// The rows of a field's value, and the column and row of its cursor.
fn value(field: &Field, width: usize) -> (Vec<Line>, Option<(usize, usize)>) {
    match &field.value {
        Value::Text { input, placeholder } if input.value().is_empty() => {
            (vec![Line::new(DIM, placeholder)], Some((0, 0)))
        }
        Value::Text { input, .. } => {
            let wrap = |text| quote(&Line::default(), PLAIN, text, width);
            let (before, after) = split_at_cursor(input);
            let (above, start) = match before.rsplit_once('\n') {
                Some((above, start)) => (wrap(above).len(), start),
                None => (0, before),
            };
            let rows = wrap(input.value());
            let own = format!("{start}{}", after.split('\n').next().unwrap_or_default());
            let last = above + quote(&Line::default(), PLAIN, &own, width).len() - 1;
            let (mut column, mut row) = (escape(start).width(), above);
            while row < last && column >= rows[row].width() {
                (column, row) = (column - rows[row].width(), row + 1);
            }
            let top = (row + 1).saturating_sub(FIELD_ROWS);
            (rows.into_iter().skip(top).take(FIELD_ROWS).collect(), Some((column, row - top)))
        }
        Value::Choice { options, chosen } => {
            let option = |line: Line, (index, option)| match index == *chosen {
                true => line.with(HINT, format_args!("[{option}]")),
                false => line.dim(format_args!(" {option} ")),
            };
            let all = options.iter().enumerate().fold(Line::default(), option);
            let one = option(Line::default(), (*chosen, &options[*chosen]));
            (vec![if all.width() <= width { all } else { one }], None)
        }
    }
}
