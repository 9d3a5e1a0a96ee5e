//! Requests, with all that a person needs to answer one.

use sybra::{Action, Inquiry, Question, Request, Subject, ToolCall};

use super::count;
use super::session::words;
use crate::output::style::{BOLD, DIM, GREEN, PLAIN, RED, Style, of_risk};
use crate::output::{Line, quote};

/// The most lines that are shown of each text in an edit.
const EDIT_LINES: usize = 20;

/// What is asked, in a few words.
pub(crate) fn headline(request: &Request) -> String {
    match &request.subject {
        Subject::Tool { call } => format!("{} needs approval", call.tool),
        Subject::Host { .. } => "A connection needs approval".into(),
        Subject::Question { inquiry: Inquiry::Plan(_) } => "The agent proposes a plan".into(),
        Subject::Question { .. } => "The agent asks".into(),
        Subject::Escalation { escalation_reason } => {
            format!("Escalated: {}", words(escalation_reason))
        }
        _ => "The agent waits".into(),
    }
}

/// The request in a frame of its risk's colour. A command is never shortened.
pub(crate) fn card(request: &Request, width: usize) -> Vec<Line> {
    let title = Line::new(of_risk(request.risk), "╭ ").with(BOLD, headline(request));
    let title = title.dim(format_args!("  {}", request.id)).cut(width);
    [title].into_iter().chain(body(request, width)).collect()
}

/// The rows of a [`card`] below its title.
pub(crate) fn body(request: &Request, width: usize) -> Vec<Line> {
    let colour = of_risk(request.risk);
    let frame = Frame { margin: Line::new(colour, "│ "), width };
    let mut lines = match &request.subject {
        Subject::Tool { call } => frame.call(call, &request.summary),
        Subject::Question { inquiry: Inquiry::Questions(questions) } => {
            questions.iter().flat_map(|question| frame.question(question)).collect()
        }
        Subject::Escalation { escalation_reason } => {
            let cause = request.summary.strip_prefix(&format!("{escalation_reason}: "));
            frame.text(PLAIN, cause.unwrap_or(&request.summary))
        }
        _ => frame.text(PLAIN, &request.summary),
    };
    if matches!(request.subject, Subject::Tool { .. } | Subject::Host { .. }) {
        // Its own margin keeps what Sybra says apart from what the agent wrote.
        let note = |style, text: String| quote(&Line::new(colour, "├ "), style, &text, width);
        if let Subject::Tool { call: ToolCall { action: Action::Exec { dir, .. }, .. } } =
            &request.subject
        {
            lines.extend(note(DIM, format!("in {}", dir.display())));
        }
        lines.extend(note(colour, format!("{}: {}", request.risk, request.reason)));
    }
    lines
}

/// The last line of a card that is answered by command.
pub(crate) fn how_to_answer(request: &Request) -> Line {
    let Request { id, session, .. } = request;
    let (yes, no) = match request.subject {
        Subject::Escalation { .. } => (format!("continue {session}"), format!("kill {session}")),
        Subject::Question { inquiry: Inquiry::Questions(_) } => {
            (format!("answer {id} TEXT"), format!("reject {id}"))
        }
        _ => (format!("approve {id}"), format!("reject {id}")),
    };
    foot(request).plain(format_args!("sybra {yes}")).dim(" or ").plain(format_args!("sybra {no}"))
}

/// The start of a card's last line.
pub(crate) fn foot(request: &Request) -> Line {
    Line::new(of_risk(request.risk), "╰ ")
}

struct Frame {
    margin: Line,
    width: usize,
}

impl Frame {
    fn text(&self, style: Style, text: &str) -> Vec<Line> {
        quote(&self.margin, style, text.trim_end_matches('\n'), self.width)
    }

    fn call(&self, call: &ToolCall, summary: &str) -> Vec<Line> {
        let target = summary.strip_prefix(&format!("{}: ", call.tool)).unwrap_or(summary);
        let mut lines = self.text(BOLD, target);
        if let Action::Edit { .. } = call.action {
            let texts =
                [("old_string", "- ", RED), ("new_string", "+ ", GREEN), ("content", "+ ", GREEN)];
            for (key, sign, style) in texts {
                lines.extend(
                    call.input[key].as_str().into_iter().flat_map(|it| self.edit(sign, style, it)),
                );
            }
        }
        lines
    }

    fn edit(&self, sign: &str, style: Style, text: &str) -> Vec<Line> {
        let margin = self.margin.clone().with(style, sign);
        let row = |line| margin.clone().with(style, line).cut(self.width);
        let mut lines: Vec<_> = text.lines().take(EDIT_LINES).map(row).collect();
        if let more @ 1.. = text.lines().skip(EDIT_LINES).count() {
            lines.push(margin.dim(format_args!("… {}", count(more, "more line"))));
        }
        lines
    }

    fn question(&self, question: &Question) -> Vec<Line> {
        let option = |(number, option)| self.text(PLAIN, &format!("  {number}. {option}"));
        let options = (1..).zip(&question.options).flat_map(option);
        self.text(BOLD, &question.text).into_iter().chain(options).collect()
    }
}
