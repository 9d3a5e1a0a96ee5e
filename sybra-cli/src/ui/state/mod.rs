//! All that the dashboard knows, and how each message changes it. Nothing here does I/O or reads a
//! clock. Drawing writes back only what it alone knows: how much fits, and what has been shown.

mod actions;
mod automation;
mod dialog;
mod field;
mod keys;
mod request;
mod review;
mod scroll;
mod sessions;
mod transcript;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use crossterm::event::{Event, KeyEventKind};
use sybra::{Comment, Error, Mode, Request, Result, Review, SessionId, SessionInfo};

pub(super) use self::automation::{Board, COLUMNS, Loops};
pub(super) use self::dialog::{Dialog, Draft};
pub(super) use self::field::{Field, Value, split_at_cursor};
pub(super) use self::keys::{Action, Binding, GROUPS};
pub(super) use self::request::Card;
use self::request::Cause;
pub(super) use self::review::ReviewScreen;
pub(super) use self::scroll::{Cursor, Motion, Scroll};
pub(super) use self::sessions::Sessions;
use self::transcript::Transcript;
use super::message::{Effect, Load, Message, News, Order, Report, Ticket, Watch};

#[derive(Default)]
pub(super) struct State {
    pub tab: Tab,
    /// The session that fills the screen, in front of the tab.
    opened: Option<SessionId>,
    /// The review, in front of both.
    pub review: Option<ReviewScreen>,
    pub help: Option<Scroll>,
    pub dialog: Option<Dialog>,
    pub notice: Option<Notice>,

    pub sessions: Sessions,
    /// Whether the list of sessions has room to show the selected one too.
    has_preview: bool,
    pub pane: Option<SessionPane>,
    pub requests: Vec<Request>,
    pub inbox: Cursor,
    pub card: Option<Card>,
    pub board: Board,
    pub loops: Loops,
    pub orchestrator: Option<SessionId>,

    /// What is under way, oldest first.
    pub activities: Vec<&'static str>,
    repo: PathBuf,
    providers: Vec<String>,
    drafts: HashMap<String, Vec<Field>>,
    effects: Vec<Effect>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Tab {
    #[default]
    Sessions,
    Inbox,
    Board,
    Loops,
    Console,
}

impl Tab {
    pub const ALL: [Self; 5] =
        [Self::Sessions, Self::Inbox, Self::Board, Self::Loops, Self::Console];
}

/// What is in front.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Screen {
    Tab(Tab),
    Session,
    Review,
}

/// The one session whose events or terminal are on the screen.
pub(super) struct SessionPane {
    pub transcript: Transcript,
    pub frame: Option<String>,
    prefers_events: bool,
}

/// What the dashboard has to say. The next key clears it.
pub(super) enum Notice {
    Done(String),
    Warning(String),
    /// With the time at which it appeared. It outlasts the keys of the next moment, since a user
    /// who was typing has not read it.
    Error(Error, Option<Instant>),
}

impl State {
    /// A dashboard that starts sessions in `repo`, with any of `providers`.
    pub fn new(repo: PathBuf, providers: Vec<String>) -> Self {
        Self { repo, providers, ..Self::default() }
    }

    pub fn update(&mut self, message: Message, now: Instant) {
        let is_key = matches!(message, Message::Input(Event::Key(_))) && self.dialog.is_none();
        match message {
            Message::Input(Event::Key(key)) if key.kind != KeyEventKind::Release => {
                self.press(key, now);
            }
            Message::Input(Event::Paste(text)) => self.paste(&text),
            Message::Input(Event::Resize(columns, rows)) => {
                self.has_preview = columns >= 150 || rows >= 34;
            }
            Message::Input(_) | Message::Tick => {}
            Message::News(news) => self.take_news(news),
            Message::Conflicts(id, found) => self.sessions.finish_check(&id, found),
            Message::Page(key, Ok(page)) => {
                if let Some(pane) = &mut self.pane {
                    pane.transcript.add(&key, page);
                }
            }
            Message::Frame(id, frame) => {
                if let Some(pane) = self.pane.as_mut().filter(|it| it.transcript.session == id) {
                    pane.frame = Some(frame);
                }
            }
            Message::Review(id, loaded) => self.take_review(&id, loaded),
            Message::Diff(key, rows) => {
                if let Some(screen) = &mut self.review {
                    screen.set_rows(key, rows);
                }
            }
            Message::Tasks(listing) => self.board.update(listing),
            Message::Loops(entries, problems) => self.loops.update(entries, problems),
            Message::Orchestrator(session) => self.orchestrator = session,
            Message::Done(ticket, result) => self.finish(*ticket, result),
            Message::Page(_, Err(error)) | Message::Failed(error) => {
                self.notice = Some(Notice::Error(error, None));
            }
        }
        if let Some(Notice::Error(_, since @ None)) = &mut self.notice {
            *since = Some(now);
        }
        self.follow_session();
        self.follow_request(if is_key { Cause::Navigation } else { Cause::Other }, now);
    }

    /// What was decided since the last call, and what must be read for the frame just drawn.
    pub fn effects(&mut self) -> Vec<Effect> {
        let focus = self.focus().cloned();
        let info = focus.as_ref().and_then(|id| self.sessions.get(id));
        let page = info.zip(self.pane.as_mut()).and_then(|(info, pane)| {
            Some(Load::Page(pane.transcript.next_page()?, Box::new(info.clone())))
        });
        let diff = info.zip(self.review.as_mut()).and_then(|(info, it)| it.next_load(info));
        let check = self.sessions.next_check(focus.as_ref()).map(Load::Conflicts);
        [page, diff, check].into_iter().flatten().for_each(|load| self.load(load));
        if let Some(order) = self.review.as_mut().and_then(ReviewScreen::mark_seen) {
            self.order(order);
        }
        std::mem::take(&mut self.effects)
    }

    /// What is on the screen and announces no change by itself.
    pub fn watch(&self) -> Option<Watch> {
        match self.screen() {
            Screen::Tab(Tab::Board) => Some(Watch::Tasks),
            Screen::Tab(Tab::Loops) => Some(Watch::Loops),
            Screen::Tab(Tab::Console) => Some(Watch::Orchestrator),
            Screen::Review => None,
            _ => self.focus().filter(|_| self.shows_terminal()).cloned().map(Watch::Terminal),
        }
    }

    pub fn screen(&self) -> Screen {
        match (&self.review, &self.opened) {
            (Some(_), _) => Screen::Review,
            (_, Some(_)) => Screen::Session,
            _ => Screen::Tab(self.tab),
        }
    }

    /// The session that the keys act on.
    pub fn focused(&self) -> Option<&SessionInfo> {
        self.sessions.get(self.focus()?)
    }

    /// Whether the session's pane has its terminal instead of its events.
    pub fn shows_terminal(&self) -> bool {
        self.pane.as_ref().is_some_and(|pane| !pane.prefers_events)
            && self.focused().is_some_and(has_terminal)
    }

    fn focus(&self) -> Option<&SessionId> {
        match self.screen() {
            Screen::Review => self.review.as_ref().map(|screen| &screen.session),
            Screen::Session => self.opened.as_ref(),
            Screen::Tab(Tab::Sessions) => self.sessions.selected(),
            Screen::Tab(Tab::Inbox) => Some(&self.requests.get(self.inbox.index)?.session),
            Screen::Tab(Tab::Board) => self.board.selected()?.agent_session.as_ref(),
            Screen::Tab(Tab::Loops) => self.loops.last_session(),
            Screen::Tab(Tab::Console) => self.orchestrator.as_ref(),
        }
    }

    fn request_in_view(&self) -> Option<&Request> {
        if self.screen() == Screen::Tab(Tab::Inbox) {
            return self.requests.get(self.inbox.index);
        }
        let session = &self.pane.as_ref()?.transcript.session;
        self.requests.iter().find(|request| request.session == *session)
    }

    /// Leaves a session that is gone, and keeps the pane on the one in focus.
    fn follow_session(&mut self) {
        self.opened.take_if(|id| self.sessions.get(id).is_none());
        self.review.take_if(|screen| self.sessions.get(&screen.session).is_none());
        let has_pane = match self.screen() {
            Screen::Session | Screen::Tab(Tab::Inbox | Tab::Console) => true,
            screen => screen == Screen::Tab(Tab::Sessions) && self.has_preview,
        };
        let wanted = self.focused().map(|session| &session.id).filter(|_| has_pane);
        if wanted != self.pane.as_ref().map(|pane| &pane.transcript.session) {
            let transcript = wanted.cloned().map(Transcript::new);
            self.pane = transcript.map(|transcript| SessionPane {
                transcript,
                frame: None,
                prefers_events: false,
            });
        }
    }

    fn take_news(&mut self, News { sessions, requests, journals }: News) {
        self.sessions.update(sessions);
        let selected = self.requests.get(self.inbox.index).map(|request| request.id.clone());
        self.inbox.find(&requests, |request| Some(&request.id) == selected.as_ref());
        self.requests = requests;
        if let Some(pane) = &mut self.pane
            && let Some(growth) = journals.get(&pane.transcript.session)
        {
            pane.transcript.grow(growth.last_seq);
        }
        if let Some(screen) = &mut self.review {
            screen.is_outdated |= journals.get(&screen.session).is_some_and(|it| it.has_worked);
        }
    }

    fn take_review(&mut self, id: &SessionId, loaded: Result<(Box<Review>, Vec<Comment>)>) {
        // A late second snapshot must not replace the revision that is being read.
        let is_waiting = |it: &&mut ReviewScreen| it.session == *id && it.review.is_none();
        match (self.review.as_mut().filter(is_waiting), loaded) {
            (Some(screen), Ok((review, comments))) => {
                (screen.review, screen.comments) = (Some(*review), comments);
            }
            (Some(_), Err(error)) => {
                (self.review, self.notice) = (None, Some(Notice::Error(error, None)))
            }
            (None, _) => {}
        }
    }

    fn load(&mut self, load: Load) {
        self.effects.push(Effect::Load(load));
    }

    fn order(&mut self, order: Order) {
        self.submit(order, None);
    }

    fn submit(&mut self, order: Order, draft: Option<Draft>) {
        self.mark_card(&order, true);
        self.activities.push(order.activity());
        self.effects.push(Effect::Order(Box::new(Ticket { order, draft })));
    }

    fn finish(&mut self, Ticket { order, draft }: Ticket, result: Result<Report>) {
        if let Some(index) = self.activities.iter().position(|it| *it == order.activity()) {
            self.activities.remove(index);
        }
        let report = match result {
            Ok(report) => report,
            Err(error) => {
                self.mark_card(&order, false);
                self.drafts.extend(draft.map(|draft| (draft.title, draft.fields)));
                self.notice = Some(Notice::Error(error, None));
                return;
            }
        };
        let notice = report.warning.map(Notice::Warning).or(report.text.map(Notice::Done));
        self.notice = notice.or(self.notice.take());
        if let Some(session) = report.session {
            self.sessions.select(session);
        }
        let Some(screen) = &mut self.review else { return };
        match order {
            Order::Comment(id, comment) if id == screen.session => screen.comments.push(comment),
            Order::Sync(id) if id == screen.session => self.open_review(id),
            Order::Send(id, _) | Order::Land { session: id, .. } if id == screen.session => {
                self.review = None;
            }
            _ => {}
        }
    }

    /// Notes whether an answer to the request on the screen is on its way.
    fn mark_card(&mut self, order: &Order, is_answered: bool) {
        if let (Order::Answer(request, _), Some(card)) = (order, &mut self.card)
            && request.id == card.request.id
        {
            card.is_answered = is_answered;
        }
    }

    fn warn(&mut self, text: &str) {
        self.notice = Some(Notice::Warning(text.into()));
    }
}

/// Whether the session has an interactive run that is live.
fn has_terminal(session: &SessionInfo) -> bool {
    session.mode == Some(Mode::Interactive) && session.owner_pid.is_some()
}
