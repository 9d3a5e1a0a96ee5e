//! Which actions are on offer, and what each does. A key works exactly when its action is offered.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use sybra::{SessionInfo, Status};

use super::dialog::Dialog;
use super::keys::{self, Action};
use super::scroll::{Motion, Scroll};
use super::{Notice, Screen, State, Tab, has_terminal};
use crate::ui::message::{Effect, Order};

/// How long an error stays, whatever is pressed.
const READING: Duration = Duration::from_secs(2);

impl State {
    /// What can be done now, the most pressing first. Of two actions on one key, the first has it.
    pub fn actions(&self) -> Vec<Action> {
        let moves = Motion::ALL.map(Action::Move);
        if self.help.is_some() {
            return [&moves[..], &[Action::Back, Action::Help, Action::Quit]].concat();
        }
        let mut actions = self.card.as_ref().map(|card| card.actions()).unwrap_or_default();
        actions.extend(self.screen_actions());
        actions.extend(moves.into_iter().chain(Tab::ALL.map(Action::Show)));
        actions.extend([Action::NextTab, Action::PreviousTab, Action::Help, Action::Quit]);
        actions
    }

    fn screen_actions(&self) -> Vec<Action> {
        let focused = self.focused();
        let open = Vec::from_iter(focused.map(|_| Action::Open));
        let steering = focused.map(|it| self.session_actions(it)).unwrap_or_default();
        let review = Vec::from_iter(steering.iter().copied().find(|it| *it == Action::Review));
        match self.screen() {
            Screen::Review => {
                let own = self.review.iter().flat_map(|screen| screen.actions());
                [Action::Back].into_iter().chain(own).collect()
            }
            Screen::Session => [vec![Action::Back], steering, self.pane_actions()].concat(),
            Screen::Tab(Tab::Sessions) => {
                let back =
                    Vec::from_iter((!self.sessions.filter.is_empty()).then_some(Action::Back));
                [open, vec![Action::New], steering, vec![Action::Filter], back].concat()
            }
            Screen::Tab(Tab::Inbox) => [open, review].concat(),
            Screen::Tab(Tab::Board) => [self.board.actions(), open, review].concat(),
            Screen::Tab(Tab::Loops) => [self.loops.actions(), open].concat(),
            Screen::Tab(Tab::Console) => {
                let started =
                    focused.iter().flat_map(|_| [Action::StopOrchestrator, Action::ToggleDetail]);
                [Action::Instruct].into_iter().chain(started).collect()
            }
        }
    }

    fn session_actions(&self, session: &SessionInfo) -> Vec<Action> {
        use Status::*;
        let SessionInfo { status, .. } = *session;
        let is_live = !status.is_settled() || session.owner_pid.is_some();
        let offers = [
            (Action::Attach, has_terminal(session)),
            (Action::Message, true),
            (Action::Review, session.repo.is_some()),
            (Action::Resume, matches!(status, Interrupted | Failed | Stopped)),
            (Action::Interrupt, status == Running),
            (Action::Stop, is_live),
            (Action::Remove, !is_live && status != Escalated),
        ];
        offers.into_iter().filter_map(|(action, applies)| applies.then_some(action)).collect()
    }

    fn pane_actions(&self) -> Vec<Action> {
        let terminal = self.focused().is_some_and(has_terminal).then_some(Action::ToggleTerminal);
        terminal
            .into_iter()
            .chain((!self.shows_terminal()).then_some(Action::ToggleDetail))
            .collect()
    }

    pub(super) fn press(&mut self, key: KeyEvent, now: Instant) {
        let is_unread =
            matches!(self.notice, Some(Notice::Error(_, Some(since))) if now < since + READING);
        self.notice.take_if(|_| !is_unread);
        match &*keys::name(key) {
            "ctrl-l" => self.effects.push(Effect::Redraw),
            "ctrl-z" => self.effects.push(Effect::Suspend),
            _ if self.dialog.is_some() => self.press_in_dialog(key, now),
            name => {
                if let Some(action) = self.actions().into_iter().find(|it| it.is_on(name)) {
                    self.act(action, now);
                }
            }
        }
    }

    fn act(&mut self, action: Action, now: Instant) {
        use Action::*;
        match action {
            Help | Back | Quit if self.help.is_some() => {
                self.help = None;
                // The request behind the help may have changed unseen.
                self.card.iter_mut().for_each(|card| card.disarm(now));
            }
            Help => self.help = Some(Scroll::default()),
            Quit => self.effects.push(Effect::Quit),
            Back => self.back(),
            Move(motion) => self.go(motion),
            Show(tab) => self.show(tab as usize),
            NextTab => self.show(self.tab as usize + 1),
            PreviousTab => self.show(self.tab as usize + Tab::ALL.len() - 1),
            New => self.ask(Dialog::start(&self.repo, &self.providers)),
            Filter => self.dialog = Some(Dialog::filter(&self.sessions.filter)),
            Respond(response) => self.respond(response, now),
            ScrollRequest(motion) => self.card.iter_mut().for_each(|card| card.scroll.go(motion)),
            ToggleTerminal => self.pane.iter_mut().for_each(|pane| pane.prefers_events ^= true),
            ToggleDetail => self.pane.iter_mut().for_each(|pane| pane.transcript.toggle_detail()),
            Open | Message | Review | Attach | Resume | Interrupt | Stop | Remove => {
                self.act_on_session(action);
            }
            ReadDiff | NextFile | PreviousFile | Comment | SendComments | Land(_) | Sync
            | Reload => self.act_in_review(action),
            Left | Right | NewTask | StartTask | MoveTask | RunLoop | ToggleLoop | Instruct
            | StopOrchestrator => self.act_on_automation(action),
        }
    }

    fn act_on_session(&mut self, action: Action) {
        let Some(session) = self.focused() else { return };
        let (id, title) = (session.id.clone(), &session.title);
        match action {
            Action::Open => {
                self.sessions.recheck(&id);
                self.opened = Some(id);
            }
            Action::Message if session.runs.is_empty() => {
                self.ask(Dialog::first_run(&id, &self.providers));
            }
            Action::Message => self.ask(Dialog::message(session, 0)),
            Action::Review => self.open_review(id),
            Action::Attach => self.effects.push(Effect::Attach(id)),
            Action::Resume => self.order(Order::Continue(id, Default::default())),
            Action::Interrupt => self.order(Order::Interrupt(id)),
            Action::Stop => self.ask(
                Dialog::confirm(format!("Stop {id} {title}?"), Order::Stop(id))
                    .note("Its work is kept, and it can be resumed."),
            ),
            _ => self.ask(
                Dialog::confirm(format!("Remove {id} {title}?"), Order::Remove(id))
                    .note("Ignored files are not kept. `sybra restore` brings back the rest."),
            ),
        }
    }

    fn show(&mut self, tab: usize) {
        (self.tab, self.opened, self.review) = (Tab::ALL[tab % Tab::ALL.len()], None, None);
    }

    fn back(&mut self) {
        match &mut self.review {
            Some(screen) if screen.is_in_diff => screen.is_in_diff = false,
            Some(_) => self.review = None,
            None if self.opened.is_some() => self.opened = None,
            None => self.sessions.set_filter(""),
        }
    }

    fn go(&mut self, motion: Motion) {
        if let Some(help) = &mut self.help {
            return help.go(motion);
        }
        match self.screen() {
            Screen::Review => self.review.iter_mut().for_each(|screen| screen.go(motion)),
            Screen::Session | Screen::Tab(Tab::Console) => {
                self.pane.iter_mut().for_each(|pane| pane.transcript.go(motion));
            }
            Screen::Tab(Tab::Sessions) => self.sessions.cursor.go(motion, self.sessions.rows.len()),
            Screen::Tab(Tab::Inbox) => self.inbox.go(motion, self.requests.len()),
            Screen::Tab(Tab::Board) => self.board.go(motion),
            Screen::Tab(Tab::Loops) => self.loops.cursor.go(motion, self.loops.entries.len()),
        }
    }
}
