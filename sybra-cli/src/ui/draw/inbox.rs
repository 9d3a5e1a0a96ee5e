//! The requests that wait for a person, and the card of the one on the screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use sybra::{Request, Subject};

use super::paint::{self, MARK, Panel, cell, split_top};
use super::{age, session};
use crate::output::Line;
use crate::output::style::{BOLD, DIM, YELLOW, of_risk};
use crate::ui::state::{Card, State};
use crate::views::session::words;
use crate::views::{count, request};

pub(super) fn draw(buffer: &mut Buffer, area: Rect, state: &mut State) {
    let State { requests, inbox, sessions, card: Some(shown), .. } = state else {
        Panel::titled("Inbox").focus(true).draw(buffer, area);
        let texts = ["Nothing waits for you.", "Requests and escalations appear here."];
        return paint::empty(buffer, Panel::inside(area), &texts);
    };
    let (own, rest) = split_top(area, (requests.len() + 2).min(usize::from(area.height) / 3 + 1));
    let inside = Panel::inside(own);
    let room = usize::from(inside.width).saturating_sub(MARK + 9 + 3 + 6);
    paint::list(buffer, inside, inbox, requests.len(), |index| {
        let request = &requests[index];
        let title = sessions.get(&request.session).map_or("", |session| &session.title);
        let summary = match request.subject {
            Subject::Escalation { escalation_reason } => words(escalation_reason),
            _ => format!("{:.300}", request.summary).replace('\n', " ⏎ "),
        };
        cell(class(request), 9)
            .then(cell(Line::new(DIM, title), room * 2 / 5))
            .then(cell(summary.into(), room - room * 2 / 5))
            .dim(age(request.created_at))
    });
    Panel::titled("Inbox")
        .note(paint::position(inbox, requests.len()))
        .focus(true)
        .draw(buffer, own);

    match state.pane {
        Some(_) => session::draw(buffer, rest, state),
        None => card(buffer, rest, shown),
    }
}

/// The rows that the whole card needs, at the width of `area`.
pub(super) fn card_rows(card: &Card, area: Rect) -> usize {
    request::body(&card.request, text_area(area).width.into()).len() + 2
}

/// Draws as much of the request as fits, and notes how much that was.
pub(super) fn card(buffer: &mut Buffer, area: Rect, card: &mut Card) {
    let inside = text_area(area);
    let lines = request::body(&card.request, inside.width.into());
    let visible = card.scroll.fit(lines.len(), inside.height.into());
    let below = card.scroll.rows_below();
    card.unread =
        (!inside.is_empty()).then(|| card.unread.map_or(below, |unread| unread.min(below)));

    let note = match (visible.start, below) {
        _ if card.is_answered => Line::new(DIM, "answering…"),
        (0, 0) => Line::new(DIM, &card.request.id),
        (above, 0) => Line::new(DIM, format_args!("↑ {} · K", count(above, "more row"))),
        _ => Line::new(YELLOW.bold(), format_args!("↓ {} · J", count(below, "more row"))),
    };
    let mut title = Line::new(BOLD, request::headline(&card.request));
    if let Subject::Tool { .. } | Subject::Host { .. } = card.request.subject {
        title = class(&card.request).dim(" · ").then(title);
    }
    Panel::new(title).note(note).edge(of_risk(card.request.risk)).draw(buffer, area);
    paint::lines(buffer, inside, &lines[visible]);
}

/// A request's rows bring their own margin, which takes the place of the panel's left edge.
fn text_area(area: Rect) -> Rect {
    let inside = Panel::inside(area);
    Rect { x: area.x, width: inside.right() - area.x, ..inside }
}

/// The risk of a call in a word, or the kind of any other request.
fn class(request: &Request) -> Line {
    let word = match request.subject {
        Subject::Escalation { .. } => "ESCALATED".into(),
        Subject::Question { .. } => "QUESTION".into(),
        _ => request.risk.as_str().to_uppercase(),
    };
    Line::new(of_risk(request.risk).bold(), word)
}
