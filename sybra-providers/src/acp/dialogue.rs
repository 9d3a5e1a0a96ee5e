//! Sybra's side of the protocol: one conversation, with one prompt open at a time.

use std::collections::VecDeque;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    CLIENT_METHOD_NAMES as METHODS, CancelNotification, ClientNotification, ClientRequest,
    ContentBlock, Error as Failure, ErrorCode, PromptRequest, PromptResponse, SessionId,
    SessionNotification, SessionUpdate, StopReason,
};
use sybra_core::backend::{Input, Message, Outcome};
use sybra_core::{Decision, Error, ErrorKind, Outage};

use super::opening::{Next, Opening, Setup};
use super::rpc::{Frame, Response, Rpc, notify, read, refuse};
use super::turn::{Turn, cancelled};
use crate::stream::{Dialogue, Effect, Effects, Line, one_line};

/// The key of the alarm by which a cancellation is repeated. One that overtakes the start of its turn
/// can be lost.
const CANCEL: &str = "cancel";
const CANCEL_AGAIN: Duration = Duration::from_secs(1);

/// Goes before a message that starts with a slash, which an agent would run as a command of its own,
/// or drop.
const LITERAL: &str = "The user's message:\n";

pub(super) struct Client {
    setup: Setup,
    rpc: Rpc,
    opening: Opening,
    session: Option<SessionId>,
    waiting: VecDeque<Message>,
    turn: Option<Turn>,
}

impl Client {
    pub fn new(setup: Setup) -> Self {
        let (rpc, opening, session, waiting, turn) = Default::default();
        Self { setup, rpc, opening, session, waiting, turn }
    }

    /// Sends the next message, if the agent is free, with `preface` before it.
    fn prompt(&mut self, mut preface: Vec<String>, out: &mut Effects) {
        let (Some(session), None) = (&self.session, &self.turn) else { return };
        let message = self.waiting.pop_front();
        if message.is_none() && preface.is_empty() {
            return;
        }
        preface.extend(self.setup.instructions.take());
        let text = message.as_ref().map(|message| message.text.clone());
        let mut texts: Vec<_> = preface.into_iter().map(|text| text + "\n\n").chain(text).collect();
        if texts[0].trim_start().starts_with('/') {
            texts.insert(0, LITERAL.into());
        }
        let blocks = texts.into_iter().map(ContentBlock::from).collect();
        let request = ClientRequest::PromptRequest(PromptRequest::new(session.clone(), blocks));
        out.push(self.rpc.call(request));
        self.turn = Some(Turn::new(&self.setup, message));
    }

    fn cancel(&mut self, out: &mut Effects) {
        let (Some(session), Some(turn)) = (&self.session, &mut self.turn) else { return };
        turn.is_cancelled = true;
        out.push(notify(ClientNotification::CancelNotification(CancelNotification::new(
            session.clone(),
        ))));
        turn.withdraw(out);
        out.push(Effect::Wake { key: CANCEL.into(), after: CANCEL_AGAIN });
    }

    fn response(&mut self, response: Response, out: &mut Effects) {
        if let Some(turn) = self.turn.take() {
            return self.conclude(turn, response, out);
        }
        match self.opening.advance(&self.setup, response, out) {
            Ok(Next::Call(request)) => out.push(self.rpc.call(*request)),
            Ok(Next::Ready(session)) => {
                self.session = Some(session);
                self.prompt(Vec::new(), out);
            }
            Err(error) => out.push(Effect::Fail(error)),
        }
    }

    fn conclude(&mut self, mut turn: Turn, response: Response, out: &mut Effects) {
        if response.as_ref().is_err_and(|failure| failure.code == ErrorCode::AuthRequired) {
            self.waiting.clear();
            return out.push(Effect::Settle(Outcome::Unavailable(Outage::LoggedOut)));
        }
        turn.flush(out);
        turn.withdraw(out);
        let fail = |why: &str| {
            Outcome::Failed(Error::new(
                ErrorKind::Agent,
                format!("{} failed: {why}", self.setup.agent),
            ))
        };
        let outcome = match read::<PromptResponse>(response).map(|it| it.stop_reason) {
            _ if turn.is_cancelled => {
                out.push(Effect::Withdraw { key: CANCEL.into() });
                turn.rejections.clear();
                Outcome::Interrupted
            }
            Ok(StopReason::Cancelled) => Outcome::Interrupted,
            Ok(StopReason::EndTurn) => Outcome::Finished(turn.last_text),
            Ok(StopReason::Refusal) => fail("its model refused to go on"),
            Ok(_) => fail("it reached a limit of its own on tokens or requests"),
            Err(why) => fail(&why),
        };
        match outcome {
            Outcome::Failed(_) => self.waiting.clear(),
            _ => self.prompt(turn.rejections, out),
        }
        out.extend(self.turn.is_none().then_some(Effect::Settle(outcome)));
    }

    /// Takes a decoded line, or returns `None` if it is not understood.
    fn frame(&mut self, mut frame: Frame, is_abridged: bool, out: &mut Effects) -> Option<()> {
        let Some(method) = frame.method.take() else {
            return self.rpc.response(frame).map(|response| self.response(response, out));
        };
        match frame.id {
            None if method == METHODS.session_update => {
                let SessionNotification { session_id, update, .. } =
                    serde_json::from_value(frame.params).ok()?;
                match (update, &mut self.turn) {
                    (SessionUpdate::Notice(it), _) => out.push(Effect::notice(one_line(&it.title))),
                    (update, Some(turn)) if Some(session_id) == self.session => {
                        turn.update(update, is_abridged, out);
                    }
                    // A conversation that is being loaded is told again.
                    _ => {}
                }
            }
            // An extension that is not known is to be ignored.
            None => return method.starts_with('_').then_some(()),
            Some(id) if method == METHODS.session_request_permission => {
                let Ok(request) = serde_json::from_value(frame.params) else {
                    out.push(refuse(&id, Failure::invalid_params()));
                    return None;
                };
                match self.turn.as_mut().filter(|turn| !turn.is_cancelled) {
                    Some(turn) => turn.request(id, request, is_abridged, out),
                    None => out.push(cancelled(&id)),
                }
            }
            // Nothing else was offered, least of all a file or terminal of the host.
            Some(id) => out.push(refuse(&id, Failure::method_not_found())),
        }
        Some(())
    }
}

impl Dialogue for Client {
    fn open(&mut self, out: &mut Effects) {
        out.push(self.rpc.call(Opening::first()));
    }

    fn input(&mut self, input: Input, out: &mut Effects) {
        if let Input::Message(message) = input {
            self.waiting.push_back(message);
            return self.prompt(Vec::new(), out);
        }
        self.waiting.clear();
        match self.turn {
            Some(_) => self.cancel(out),
            None => out.push(Effect::Settle(Outcome::Interrupted)),
        }
    }

    fn line(&mut self, line: Line<'_>, out: &mut Effects) {
        let frame = line.parse(&mut String::new());
        if frame.and_then(|frame| self.frame(frame, line.is_abridged, out)).is_none() {
            out.push(Effect::unknown(line));
        }
    }

    fn decided(&mut self, key: &str, decision: Decision, out: &mut Effects) {
        self.turn.iter_mut().for_each(|turn| turn.decided(key, decision.clone(), out));
    }

    fn woken(&mut self, key: &str, out: &mut Effects) {
        match &mut self.turn {
            Some(turn) if turn.is_cancelled => self.cancel(out),
            Some(turn) => turn.woken(key, out),
            None => {}
        }
    }
}
