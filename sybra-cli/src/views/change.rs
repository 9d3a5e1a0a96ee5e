//! A session's change: its summary, its patch and the verdicts on it.

use sybra::{Commit, FileChange, FileStatus, Review, Ruling, SessionInfo, Verdict};

use super::session::{name, words};
use super::{count, list};
use crate::output::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::output::{Line, block, table};

/// The commits and the files.
pub(crate) fn summary(session: &SessionInfo, review: &Review, width: usize) -> Vec<Line> {
    let (commits, files) = (review.commits(), review.files());
    let range = format!("revision {} on {}", review.revision().short(), review.base().short());
    let mut lines = vec![name(session), Line::new(DIM, range)];
    if !commits.is_empty() {
        lines.extend([Line::default(), Line::new(BOLD, count(commits.len(), "commit"))]);
        lines.extend(commits.iter().flat_map(|it| commit(it, width)));
    }
    lines.push(Line::default());
    if files.is_empty() {
        lines.push("No files changed.".into());
        return lines;
    }
    let sum = |lines: fn(&FileChange) -> u32| files.iter().map(|it| u64::from(lines(it))).sum();
    let total = Line::new(BOLD, count(files.len(), "file")).plain(" ");
    lines.push(total.then(size(sum(|file| file.added), sum(|file| file.removed))));
    lines.extend(table(files.iter().map(file).collect(), usize::MAX));
    lines
}

fn commit(commit: &Commit, width: usize) -> Vec<Line> {
    let mut lines = block(
        Line::new(YELLOW, format_args!("  {} ", commit.id.short())),
        PLAIN,
        &commit.subject,
        width,
    );
    if !commit.history_only.is_empty() {
        let note = format!("adds content that is gone again, in {}", list(&commit.history_only));
        lines.extend(block(Line::new(YELLOW, "    ! "), YELLOW, &note, width));
    }
    lines
}

/// The cells of a file's row: what happened to it, by how much, and its path with any notes.
pub(crate) fn file(file: &FileChange) -> [Line; 3] {
    let (letter, colour) = match file.status {
        FileStatus::Added => ('A', GREEN),
        FileStatus::Deleted => ('D', RED),
        FileStatus::Renamed => ('R', CYAN),
        _ => ('M', YELLOW),
    };
    let mut path = Line::default();
    if let Some(old) = &file.old_path {
        path = path.plain(old.display()).dim(" → ");
    }
    path = path.plain(file.path.display());
    if let Some((old, new)) = file.old_mode.zip(file.new_mode).filter(|(old, new)| old != new) {
        path = path.dim(format_args!("  {old} → {new}"));
    }
    for (applies, note) in [(file.uncommitted, "uncommitted"), (file.collapsed, "collapsed")] {
        if applies {
            path = path.dim(format_args!("  {note}"));
        }
    }
    path = file
        .flags
        .iter()
        .fold(path, |path, flag| path.with(YELLOW.bold(), format_args!("  ! {}", words(flag))));
    let size = if file.binary {
        Line::new(DIM, "binary")
    } else {
        size(file.added.into(), file.removed.into())
    };
    [Line::new(colour, format_args!("  {letter}")), size, path]
}

fn size(added: u64, removed: u64) -> Line {
    Line::new(GREEN, format_args!("+{added}")).plain(" ").with(RED, format_args!("-{removed}"))
}

pub(crate) fn verdict(verdict: &Verdict, width: usize) -> Vec<Line> {
    let (mark, colour) = match verdict.ruling {
        Ruling::Passed => ('✓', GREEN),
        Ruling::Abstained => ('-', DIM),
        _ => ('✗', RED),
    };
    let title =
        Line::new(colour.bold(), format_args!("{mark} {} {}", verdict.reviewer, verdict.ruling));
    let texts = [verdict.summary.clone()]
        .into_iter()
        .chain(verdict.comments.iter().map(ToString::to_string));
    let body = texts.flat_map(|text| block("  ".into(), PLAIN, &text, width));
    [Line::default(), title].into_iter().chain(body).collect()
}

/// A patch in colour. Bytes that are not UTF-8 are spelt out.
pub(crate) fn patch(patch: &[u8]) -> Vec<Line> {
    let mut is_in_hunk = false;
    let line = |bytes: &[u8]| {
        let chunks = bytes.strip_suffix(b"\n").unwrap_or(bytes).utf8_chunks();
        let text: String =
            chunks.map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect();
        let style = match bytes.first() {
            Some(b'@') => CYAN,
            Some(b'#') => YELLOW,
            Some(b'+') if is_in_hunk => GREEN,
            Some(b'-') if is_in_hunk => RED,
            Some(b' ' | b'\\') => PLAIN,
            _ => BOLD,
        };
        is_in_hunk = style != BOLD;
        Line::new(style, text)
    };
    patch.split_inclusive(|byte| *byte == b'\n').map(line).collect()
}
