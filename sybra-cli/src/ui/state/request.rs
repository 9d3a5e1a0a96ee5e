//! The request on the screen, and the rule that a key answers only one that the user has seen.

use std::time::{Duration, Instant};

use sybra::{Answer, Grant, Inquiry, Request, Subject};

use super::State;
use super::dialog::Dialog;
use super::keys::{Action, Response};
use super::scroll::{Motion, Scroll};
use crate::commands::inbox::DEFAULT_REASON;
use crate::ui::message::Order;
use crate::views::count;

/// How long a request that appears by itself ignores answers. A key that is held down starts to
/// repeat sooner, and each press begins the wait again.
const GRACE: Duration = Duration::from_millis(700);

/// The same for one that the user went to. It is too short to notice, and stops keys typed ahead.
const GLANCE: Duration = Duration::from_millis(150);

pub(in crate::ui) struct Card {
    pub request: Request,
    pub scroll: Scroll,
    /// The fewest rows that were ever left below the screen. Drawing sets it.
    pub unread: Option<usize>,
    pub is_answered: bool,
    armed_at: Instant,
}

/// Why the screen may show another request than before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Navigation,
    Other,
}

impl Card {
    pub(super) fn actions(&self) -> Vec<Action> {
        use Response::*;
        let responses: &[_] = match &self.request.subject {
            _ if self.is_answered => &[],
            Subject::Escalation { escalation_reason: reason } if reason.is_cap() => {
                &[Continue, NewLimit, Kill]
            }
            Subject::Escalation { .. } => &[Continue, Kill],
            Subject::Question { inquiry: Inquiry::Questions(_) } => &[Reply, Reject],
            Subject::Question { .. } => &[Approve, Reject, RejectWithReason],
            _ => &[Approve, Always, Save, Reject, RejectWithReason],
        };
        let scrolls = [Motion::PageDown, Motion::PageUp].map(Action::ScrollRequest);
        let scrolls = scrolls.into_iter().filter(|_| self.scroll.is_long());
        responses.iter().copied().map(Action::Respond).chain(scrolls).collect()
    }

    /// Makes it ignore answers for a moment.
    pub(super) fn disarm(&mut self, now: Instant) {
        self.armed_at = now + GRACE;
    }

    /// The rows of a command that have not been on the screen.
    fn unread_command(&self) -> usize {
        match &self.request.subject {
            Subject::Tool { call } if !matches!(call.action, sybra::Action::Edit { .. }) => {
                self.unread.unwrap_or(0)
            }
            _ => 0,
        }
    }
}

impl State {
    /// Keeps the card on the request that the screen is about.
    pub(super) fn follow_request(&mut self, cause: Cause, now: Instant) {
        let wanted = self.request_in_view();
        if wanted.map(|it| &it.id) == self.card.as_ref().map(|card| &card.request.id) {
            return;
        }
        self.card = wanted.cloned().map(|request| Card {
            request,
            scroll: Scroll::default(),
            unread: None,
            is_answered: false,
            armed_at: now + if cause == Cause::Navigation { GLANCE } else { GRACE },
        });
    }

    pub(super) fn respond(&mut self, response: Response, now: Instant) {
        let Some(card) = &mut self.card else { return };
        if card.unread.is_none() || now < card.armed_at {
            card.disarm(now);
            return self.warn("This request has only just appeared. Read it, then press again.");
        }
        let (request, unread) = (card.request.clone(), card.unread_command());
        let answer = |answer| Order::Answer(Box::new(request.clone()), answer);
        let approve = |grant| answer(Answer::approve().remember(grant));
        let reject = answer(Answer::reject(DEFAULT_REASON));
        let grant = match response {
            Response::Approve | Response::Continue => Grant::Once,
            Response::Always => Grant::Run,
            Response::Save => Grant::Repository,
            Response::Reject => return self.order(reject),
            Response::RejectWithReason => return self.ask(Dialog::reject(request)),
            Response::Reply => return self.ask(Dialog::reply(request)),
            Response::NewLimit => return self.ask(Dialog::limit(&request)),
            Response::Kill => {
                let title = format!("Kill the run of {}?", request.session);
                return self.ask(Dialog::confirm(title, reject).note("Its work is kept."));
            }
        };
        if unread > 0 {
            let note = format!("You have not seen its last {}. J scrolls.", count(unread, "row"));
            let dialog = Dialog::confirm("Approve without reading all of it?", approve(grant));
            return self.ask(dialog.warning(note));
        }
        self.order(approve(grant));
    }
}
