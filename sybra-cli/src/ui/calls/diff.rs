//! Reads one pane of a review and lays it out, off the thread that draws.

use sybra::{Comment, FileChange, Hunk, HunkLine, LineKind, Review, SessionInfo};

use super::off_thread;
use crate::output::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::output::{Line, block};
use crate::ui::message::{DiffKey, DiffRow};
use crate::views::{change, count};

/// The most rows that are shown of one file.
const FILE_ROWS: usize = 100_000;

pub(super) async fn load(
    key: &DiffKey,
    review: Review,
    session: SessionInfo,
    mut comments: Vec<Comment>,
) -> Vec<DiffRow> {
    let width = key.width;
    let Some(file) = key.file.and_then(|index| review.files().get(index)).cloned() else {
        return off_thread(move || plain(summary(&session, &review, &comments, width))).await;
    };
    comments.retain(|comment| comment.path == file.path);
    match review.hunks(&file.path).await {
        Ok(hunks) => off_thread(move || rows(&file, &hunks, &comments, width)).await,
        Err(error) => plain(block("".into(), RED, &format!("{error:#}"), width)),
    }
}

fn summary(
    session: &SessionInfo,
    review: &Review,
    comments: &[Comment],
    width: usize,
) -> Vec<Line> {
    let mut lines = change::summary(session, review, width);
    if !comments.is_empty() {
        lines.extend([Line::default(), Line::new(BOLD, count(comments.len(), "queued comment"))]);
        lines.extend(
            comments.iter().flat_map(|it| block("  ".into(), PLAIN, &it.to_string(), width)),
        );
    }
    lines
}

/// The hunks, with long lines wrapped so that nothing is hidden, and each comment under its line.
fn rows(file: &FileChange, hunks: &[Hunk], comments: &[Comment], width: usize) -> Vec<DiffRow> {
    if hunks.is_empty() {
        let why = if file.binary { "A binary file." } else { "No lines changed." };
        return plain([Line::new(DIM, why)]);
    }
    let numbers = hunks.iter().flat_map(|hunk| &hunk.lines).filter_map(|it| it.new.max(it.old));
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let mut rows = Vec::new();
    for hunk in hunks {
        // A comment on a header or a removed line goes to the nearest line that the file still has.
        let mut number = hunk.lines.iter().find_map(|line| line.new);
        rows.push(DiffRow { line: Line::new(CYAN, &hunk.header), number });
        for line in &hunk.lines {
            if rows.len() > FILE_ROWS {
                rows.extend(plain([Line::new(YELLOW.bold(), "! The rest is in `sybra diff`.")]));
                return rows;
            }
            number = line.new.or(number);
            let margin = Line::new(YELLOW, format_args!("{:1$}» ", "", 2 * digits + 2));
            let remarks = comments.iter().filter(|comment| Some(comment.line) == line.new);
            let remarks = remarks.flat_map(|it| block(margin.clone(), YELLOW, &it.text, width));
            let lines = code(line, digits, width).into_iter().chain(remarks);
            rows.extend(lines.map(|line| DiffRow { line, number }));
        }
    }
    rows
}

fn code(line: &HunkLine, digits: usize, width: usize) -> Vec<Line> {
    let style = match line.kind {
        LineKind::Added => GREEN,
        LineKind::Removed => RED,
        _ => PLAIN,
    };
    let [old, new] = [line.old, line.new].map(|it| it.map(|it| it.to_string()).unwrap_or_default());
    let gutter = Line::new(DIM, format_args!("{old:>digits$} {new:>digits$} "));
    block(gutter.with(style, format_args!("{} ", line.kind.sign())), style, &line.text, width)
}

fn plain(lines: impl IntoIterator<Item = Line>) -> Vec<DiffRow> {
    lines.into_iter().map(|line| DiffRow { line, number: None }).collect()
}
