//! A session's events as a transcript.

use std::collections::HashMap;

use anstream::adapter::strip_str;
use sybra::{Action, Decision, EventKind, SessionInfo, Status, ToolCall};

use super::session::words;
use super::{count, request};
use crate::output::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Style, YELLOW, of_status};
use crate::output::{Line, block, quote};

/// The most lines of a tool's result, and the widest line, unless everything is asked for.
const RESULT_LINES: usize = 4;
const RESULT_WIDTH: usize = 200;

/// How much of tool calls and their results is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Detail {
    Short,
    Full,
}

/// Turns the events of one session, in order, into lines.
pub(crate) struct Transcript {
    detail: Detail,
    /// The worktree with its final slash, which is left out of paths.
    tree: Option<String>,
    /// The calls that have no result yet.
    pending: HashMap<String, ToolCall>,
    /// The last call that was shown, and the last text.
    last_call: String,
    last_text: String,
}

impl Transcript {
    pub fn new(session: &SessionInfo, detail: Detail) -> Self {
        let tree = session.worktree.as_ref().map(|tree| format!("{}/", tree.display()));
        let (pending, last_call, last_text) = Default::default();
        Self { detail, tree, pending, last_call, last_text }
    }

    /// Whether a tool call is under way.
    pub fn is_calling(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn lines(&mut self, event: &EventKind, width: usize) -> Vec<Line> {
        let paragraph = |mark, mark_style, style, text: &str| {
            let rows =
                block(Line::new(mark_style, mark), style, text.trim_start_matches('\n'), width);
            [Line::default()].into_iter().chain(rows).collect()
        };
        let note = |style, text: &str| block(Line::new(style, "! "), style, text, width);
        match event {
            EventKind::User { text } => paragraph("› ", CYAN.bold(), BOLD, text),
            EventKind::Assistant { text } if !text.trim().is_empty() => {
                self.last_text.clone_from(text);
                paragraph("● ", PLAIN, PLAIN, text)
            }
            EventKind::Result { text, is_error, .. } if !text.trim().is_empty() => {
                self.pending.clear();
                match (is_error, self.last_text.trim() == text.trim()) {
                    (_, true) => Vec::new(),
                    (true, _) => paragraph("✗ ", RED, RED, text),
                    (false, _) => paragraph("● ", PLAIN, PLAIN, text),
                }
            }
            EventKind::Thinking { text } if self.detail == Detail::Full => {
                paragraph("○ ", DIM, DIM, text)
            }
            EventKind::ToolUse { call } => {
                self.pending.insert(call.id.clone(), call.clone());
                self.call(call, width)
            }
            EventKind::ToolResult { id, output, is_error } => {
                self.result(id, output, *is_error, width)
            }
            EventKind::Request { request } => request::card(request, width),
            EventKind::Answered { decision, by, .. } => answered(decision, by, width),
            EventKind::Denied { summary, reason } => {
                let what = Line::new(RED, "  ✗ denied ").plain(summary).cut(width);
                [what].into_iter().chain(block("    ".into(), DIM, reason, width)).collect()
            }
            EventKind::Failover { from, to } => {
                note(YELLOW, &format!("{from} is unavailable, so {to} takes over"))
            }
            EventKind::Notice { message } => note(DIM, message),
            EventKind::Output { text } => output(text, width),
            EventKind::Status { status: status @ (Status::Interrupted | Status::Stopped) } => {
                self.pending.clear();
                note(of_status(*status), &words(status))
            }
            _ => Vec::new(),
        }
    }

    fn call(&mut self, call: &ToolCall, width: usize) -> Vec<Line> {
        self.last_call.clone_from(&call.id);
        let summary = call.summary();
        let mut target = summary[call.tool.len() + 2..].to_owned();
        if let (Action::Read { .. } | Action::Edit { .. }, Some(tree)) = (&call.action, &self.tree)
        {
            target = target.replace(tree, "");
        }
        let label = Line::new(CYAN, "▸ ").with(BOLD, &call.tool).plain(" ");
        match self.detail {
            Detail::Full => block(label, PLAIN, &target, width),
            Detail::Short => vec![
                label.plain(target.trim_end().replace('\n', " ⏎ ")).cut(width.min(RESULT_WIDTH)),
            ],
        }
    }

    fn result(&mut self, id: &str, output: &str, is_error: bool, width: usize) -> Vec<Line> {
        let call = self.pending.remove(id);
        // A result that does not follow its own call names it again.
        let stray = call.as_ref().filter(|call| call.id != self.last_call);
        let mut lines = stray.map(|call| self.call(call, width)).unwrap_or_default();
        let margin = Line::new(if is_error { RED } else { DIM }, "  │ ");
        if self.detail == Detail::Full {
            lines.extend(quote(&margin, DIM, without_colour(output).trim_end(), width));
            return lines;
        }
        let rows: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        let row =
            |line: &&str| margin.clone().dim(without_colour(line)).cut(width.min(RESULT_WIDTH));
        let gap = |hidden| margin.clone().dim(format_args!("… {}", count(hidden, "more line")));
        match call.map(|call| call.action) {
            Some(Action::Read { .. }) if !is_error => {
                lines.push(margin.clone().dim(count(rows.len(), "line")))
            }
            Some(Action::Edit { .. } | Action::Internal) if !is_error => {}
            _ if rows.len() <= RESULT_LINES + 1 => lines.extend(rows.iter().map(row)),
            // The end of a command's output usually says how it went.
            _ => {
                let (first, last) = (&rows[..1], &rows[rows.len() + 1 - RESULT_LINES..]);
                lines.extend(first.iter().map(row).chain([gap(rows.len() - RESULT_LINES)]));
                lines.extend(last.iter().map(row));
            }
        }
        lines
    }
}

/// Output of the setup script.
pub(crate) fn output(text: &str, width: usize) -> Vec<Line> {
    quote(&Line::new(DIM, "  │ "), DIM, without_colour(text).trim_end(), width)
}

/// A program's output without its escape sequences, which spelt out would only be noise.
fn without_colour(text: &str) -> String {
    text.lines().map(|line| format!("{}\n", strip_str(line))).collect::<String>().trim_end().into()
}

fn answered(decision: &Decision, by: &str, width: usize) -> Vec<Line> {
    let (mark, style, text): (_, Style, _) = match decision {
        Decision::Deny { reason } => ("✗ ", RED, format!("rejected by {by}: {reason}")),
        Decision::Reply { answers } => {
            ("✓ ", GREEN, format!("{by} answered: {}", answers.join("; ")))
        }
        _ => ("✓ ", GREEN, format!("approved by {by}")),
    };
    block(Line::new(style, format_args!("╰ {mark}")), style, &text, width)
}
