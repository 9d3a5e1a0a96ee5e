//! Puts lines on the screen. All text goes through [`Line`], which has escaped it.

use anstyle::Effects;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Padding, Widget};

use crate::output::Line;
use crate::output::style::{BOLD, CYAN, DIM, Style};
use crate::ui::state::Cursor;

/// Draws one line at the top of `area`, cut to fit.
pub(super) fn line(buffer: &mut Buffer, area: Rect, line: &Line) {
    if !area.is_empty() {
        text(&line.clone().cut(area.width.into())).render(area, buffer);
    }
}

pub(super) fn lines<'a>(buffer: &mut Buffer, area: Rect, all: impl IntoIterator<Item = &'a Line>) {
    area.rows().zip(all).for_each(|(row, it)| line(buffer, row, it));
}

/// Draws `left` and `right` at the two ends of a row. The first gives way.
pub(super) fn ends(buffer: &mut Buffer, area: Rect, left: &Line, right: &Line) {
    let (rest, end) = split_right(area, right.width());
    line(buffer, split_right(rest, usize::from(right.width() > 0)).0, left);
    line(buffer, end, right);
}

/// Says in the middle of `area` why it is empty.
pub(super) fn empty(buffer: &mut Buffer, area: Rect, texts: &[&str]) {
    let area = split_top(area, usize::from(area.height).saturating_sub(texts.len()) / 2).1;
    for (index, (row, said)) in area.rows().zip(texts).enumerate() {
        let said = Line::new(if index == 0 { BOLD } else { DIM }, said).cut(area.width.into());
        text(&said).centered().render(row, buffer);
    }
}

/// Draws the rows of a list that fit. The selected one has a mark, which needs no colour.
pub(super) fn list(
    buffer: &mut Buffer,
    area: Rect,
    cursor: &mut Cursor,
    len: usize,
    mut row: impl FnMut(usize) -> Line,
) {
    for (place, index) in area.rows().zip(cursor.fit(len, area.height.into())) {
        list_row(buffer, place, row(index), index == cursor.index);
    }
}

/// The columns before a list's row, which hold the mark.
pub(super) const MARK: usize = 2;

pub(super) fn list_row(buffer: &mut Buffer, place: Rect, row: Line, is_selected: bool) {
    line(buffer, place, &Line::from(if is_selected { "▶ " } else { "  " }).then(row));
    if is_selected {
        let bar = ratatui::style::Style::new().fg(Color::Reset).remove_modifier(Modifier::DIM);
        buffer.set_style(place, bar.add_modifier(Modifier::REVERSED));
    }
}

/// `line` in exactly `width` columns, and two more to part it from the next.
pub(super) fn cell(line: Line, width: usize) -> Line {
    let line = line.cut(width);
    let gap = width.saturating_sub(line.width()) + 2;
    line.plain(" ".repeat(gap))
}

/// A frame with a title, and a note in its lower edge.
pub(super) struct Panel {
    title: Line,
    note: Line,
    edge: Style,
}

impl Panel {
    pub fn new(title: Line) -> Self {
        Self { title, note: Line::default(), edge: DIM }
    }

    pub fn titled(title: impl std::fmt::Display) -> Self {
        Self::new(Line::new(BOLD, title))
    }

    pub fn note(self, note: Line) -> Self {
        Self { note, ..self }
    }

    pub fn edge(self, edge: Style) -> Self {
        Self { edge, ..self }
    }

    /// Marks it as the one that takes the keys, if it is.
    pub fn focus(self, has_focus: bool) -> Self {
        if has_focus { self.edge(CYAN) } else { self }
    }

    /// The area that a panel on `area` has for its content.
    pub fn inside(area: Rect) -> Rect {
        Self::block().inner(area)
    }

    pub fn draw(self, buffer: &mut Buffer, area: Rect) {
        let room = usize::from(area.width).saturating_sub(4);
        let pad = |line: Line| match line.width() {
            0 => line,
            _ => Line::from(" ").then(line.cut(room)).plain(" "),
        };
        let (title, note) = (pad(self.title), pad(self.note));
        let block = Self::block().border_style(style(self.edge));
        block
            .title_top(text(&title))
            .title_bottom(text(&note).right_aligned())
            .render(area, buffer);
    }

    fn block<'a>() -> Block<'a> {
        Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1))
    }
}

/// `3/40`, for a list that is longer than its area.
pub(super) fn position(cursor: &Cursor, len: usize) -> Line {
    match cursor.visible().len() < len {
        true => Line::new(DIM, format_args!("{}/{len}", cursor.index + 1)),
        false => Line::default(),
    }
}

/// The first `rows` rows of `area`, or all that it has, and the rest.
pub(super) fn split_top(area: Rect, rows: usize) -> (Rect, Rect) {
    let height = area.height.min(rows.try_into().unwrap_or(u16::MAX));
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

pub(super) fn split_bottom(area: Rect, rows: usize) -> (Rect, Rect) {
    split_top(area, usize::from(area.height).saturating_sub(rows))
}

pub(super) fn split_left(area: Rect, columns: usize) -> (Rect, Rect) {
    let width = area.width.min(columns.try_into().unwrap_or(u16::MAX));
    (Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area })
}

fn split_right(area: Rect, columns: usize) -> (Rect, Rect) {
    split_left(area, usize::from(area.width).saturating_sub(columns))
}

fn text(line: &Line) -> ratatui::text::Line<'_> {
    line.spans().map(|(of, text)| Span::styled(text, style(of))).collect()
}

/// A style that inherits nothing from what was drawn there before.
fn style(style: Style) -> ratatui::style::Style {
    let colour = match style.get_fg_color() {
        Some(anstyle::Color::Ansi(colour)) => Color::Indexed(colour as u8),
        _ => Color::Reset,
    };
    let pairs = [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
        (Effects::INVERT, Modifier::REVERSED),
    ];
    let set = pairs.into_iter().filter(|(effect, _)| style.get_effects().contains(*effect));
    ratatui::style::Style::reset().fg(colour).add_modifier(set.map(|(_, it)| it).collect())
}
