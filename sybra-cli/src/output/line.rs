//! Styled lines, the only thing that is shown to people. Text is escaped on its way into one.

use std::fmt::{Display, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape;
use super::style::{DIM, PLAIN, Style};

/// The narrowest that text is wrapped or a column is cut to, however small the terminal.
const LEAST_WIDTH: usize = 16;

/// One line of styled text.
#[derive(Clone, Debug, Default)]
#[must_use]
pub(crate) struct Line(Vec<(Style, String)>);

impl Line {
    pub fn new(style: Style, text: impl Display) -> Self {
        Self::default().with(style, text)
    }

    pub fn with(mut self, style: Style, text: impl Display) -> Self {
        self.0.push((style, escape(&text.to_string()).into_owned()));
        self
    }

    pub fn plain(self, text: impl Display) -> Self {
        self.with(PLAIN, text)
    }

    pub fn dim(self, text: impl Display) -> Self {
        self.with(DIM, text)
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    /// Its pieces of escaped text, each with its style.
    pub fn spans(&self) -> impl Iterator<Item = (Style, &str)> {
        self.0.iter().map(|(style, text)| (*style, text.as_str()))
    }

    /// The columns that it takes up.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// The line, ending in `…` if it is wider than `width`.
    pub fn cut(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut left = width.saturating_sub(1);
        for (_, text) in &mut self.0 {
            let (whole, end) = (text.width(), fitting(text, left));
            text.truncate(end);
            left = left.saturating_sub(whole);
        }
        self.dim("…")
    }

    pub(super) fn render(&self, has_colour: bool, into: &mut String) {
        for (style, text) in &self.0 {
            let style = if has_colour { *style } else { PLAIN };
            write!(into, "{style}{text}{style:#}").expect("a string can be written to");
        }
    }
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        Self::new(PLAIN, text)
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self::new(PLAIN, text)
    }
}

/// All of `text`, wrapped to `width`, after `label` on its first row and indented on the others.
pub(crate) fn block(label: Line, style: Style, text: &str, width: usize) -> Vec<Line> {
    let indent = Line::from(" ".repeat(label.width()));
    let mut label = Some(label);
    let rows = wrap(text.trim_end(), width.saturating_sub(indent.width()));
    rows.map(|row| label.take().unwrap_or_else(|| indent.clone()).with(style, row)).collect()
}

/// All of `text`, wrapped to `width`, with `margin` before each row. No part of it can pass for
/// something that Sybra wrote.
pub(crate) fn quote(margin: &Line, style: Style, text: &str, width: usize) -> Vec<Line> {
    let rows = wrap(text, width.saturating_sub(margin.width()));
    rows.map(|row| margin.clone().with(style, row)).collect()
}

/// Rows in aligned columns. The last column is cut where a row is wider than `width`.
pub(crate) fn table<const N: usize>(rows: Vec<[Line; N]>, width: usize) -> Vec<Line> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let join = |row: [Line; N]| {
        let (mut line, mut gap) = (Line::default(), 0);
        for (column, cell) in row.into_iter().enumerate() {
            let room = width.saturating_sub(line.width() + gap).max(LEAST_WIDTH);
            let cell = if column + 1 == N { cell.cut(room) } else { cell };
            let taken = cell.width();
            if taken > 0 {
                line = line.plain(" ".repeat(std::mem::take(&mut gap))).then(cell);
            }
            gap += widths[column] - taken.min(widths[column]) + 2;
        }
        line
    };
    rows.into_iter().map(join).collect()
}

/// The escaped rows of `text`, broken after a space where there is one. Nothing is left out.
fn wrap(text: &str, width: usize) -> impl Iterator<Item = String> {
    text.split('\n').flat_map(move |line| {
        let line = escape(line);
        let (mut rest, mut rows) = (&*line, Vec::new());
        loop {
            let end = fitting(rest, width.max(LEAST_WIDTH));
            if end == rest.len() {
                rows.push(rest.to_owned());
                return rows;
            }
            let space = rest[..end].rfind(' ').filter(|space| *space > end / 2);
            let (row, after) = rest.split_at(space.map_or(end, |space| space + 1));
            rows.push(row.to_owned());
            rest = after;
        }
    })
}

/// The length of the longest start of `text` that fits in `width` columns.
fn fitting(text: &str, width: usize) -> usize {
    let mut used = 0;
    let mut chars = text.char_indices();
    let past = chars.find(|(_, c)| {
        used += c.width().unwrap_or(0);
        used > width
    });
    past.map_or(text.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(lines: Vec<Line>) -> Vec<String> {
        let text = |line: Line| line.0.into_iter().map(|(_, text)| text).collect();
        lines.into_iter().map(text).collect()
    }

    #[test]
    fn padding_cannot_push_text_out_of_a_quote() {
        let command = format!("ls{}rm -rf 日本語\nx", " ".repeat(45));
        let rows = quote(&"| ".into(), PLAIN, &command, 20);
        assert!(rows.iter().all(|row| row.width() <= 20));
        let rows = plain(rows);
        let text: String = rows.iter().map(|row| row.strip_prefix("| ").unwrap()).collect();
        assert_eq!(text, command.replace('\n', ""));
    }

    #[test]
    fn a_table_aligns_wide_characters_and_cuts_its_last_column() {
        let rows = vec![["日本".into(), "x".repeat(30).into()], ["a".into(), "b".into()]];
        assert_eq!(
            plain(table(rows, 24)),
            [format!("日本  {}…", "x".repeat(17)), "a     b".into()]
        );
    }
}
