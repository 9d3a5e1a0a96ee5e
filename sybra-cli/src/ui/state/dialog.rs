//! The box at the bottom of the screen, in which something is typed or confirmed. While it is open
//! it takes every key.

use std::path::{Path, PathBuf};
use std::time::Instant;

use crossterm::event::KeyEvent;
use sybra::automation::{Task, TaskStatus};
use sybra::{
    Answer, Ask, Caps, Comment, Escalation, Inquiry, Mode, Question, Request, Review, SessionId,
    SessionInfo, Subject,
};

use super::field::Field;
use super::{State, keys};
use crate::commands::inbox::DEFAULT_REASON;
use crate::output::style::{DIM, Style, YELLOW};
use crate::owner::{Place, Start};
use crate::ui::message::{Chore, Landing, Order};
use crate::values::{self, parsed};
use crate::views::count;

pub(in crate::ui) struct Dialog {
    /// It names what the dialog is about, so it also tells whose a [`Draft`] is.
    pub title: String,
    pub notes: Vec<(Style, String)>,
    pub fields: Vec<Field>,
    pub focus: usize,
    /// What Enter does, in a word.
    pub verb: &'static str,
    /// Why what was typed cannot be used.
    pub mistake: Option<String>,
    purpose: Purpose,
}

/// What was typed in a dialog that was left, or whose order failed. It is there again next time.
pub(in crate::ui) struct Draft {
    pub(super) title: String,
    pub(super) fields: Vec<Field>,
}

enum Purpose {
    Confirm(Order),
    Filter,
    Start(Place),
    Send { session: SessionId, has_comments: bool },
    Reject(Box<Request>),
    Reply(Box<Request>),
    Limit(SessionId, Subject),
    Comment(SessionId, PathBuf, u32),
    Land(SessionId, Box<Review>, Landing),
    CreateTask,
    MoveTask(String),
    Instruct,
}

impl Dialog {
    fn new(title: impl Into<String>, verb: &'static str, purpose: Purpose) -> Self {
        let (notes, fields) = Default::default();
        Self { title: title.into(), notes, fields, focus: 0, verb, mistake: None, purpose }
    }

    fn field(mut self, field: Field) -> Self {
        self.fields.push(field);
        self
    }

    pub(super) fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push((DIM, text.into()));
        self
    }

    pub(super) fn warning(mut self, text: impl Into<String>) -> Self {
        self.notes.push((YELLOW, format!("! {}", text.into())));
        self
    }

    pub(super) fn confirm(title: impl Into<String>, order: Order) -> Self {
        Self::new(title, "yes", Purpose::Confirm(order))
    }

    pub(super) fn filter(current: &str) -> Self {
        let mut field = Field::text("", "words of a title, id, status, agent or repository");
        field.insert(current);
        Self::new("Filter", "keep", Purpose::Filter).field(field)
    }

    pub(super) fn start(repo: &Path, providers: &[String]) -> Self {
        let title = format!("New session in {}", repo.display());
        Self::run(title, Place::Repository(repo.into()), providers)
    }

    /// The first run of a session that was made without one.
    pub(super) fn first_run(session: &SessionId, providers: &[String]) -> Self {
        Self::run(
            format!("Start an agent in {session}"),
            Place::Session(session.clone()),
            providers,
        )
    }

    fn run(title: String, place: Place, providers: &[String]) -> Self {
        Self::new(title, "start", Purpose::Start(place))
            .field(Field::text("Prompt", "what should the agent do?"))
            .field(Field::setting("Agent", providers))
            .field(Field::setting("Mode", [Mode::Headless, Mode::Interactive]))
            .field(Field::setting("Ask", [Ask::All, Ask::Yellow, Ask::Red, Ask::Never]))
            .field(Field::text("Max cost", "default, or dollars"))
    }

    pub(super) fn message(session: &SessionInfo, comments: usize) -> Self {
        let purpose = Purpose::Send { session: session.id.clone(), has_comments: comments > 0 };
        let title = format!("Message to {} {}", session.id, session.title);
        let dialog = Self::new(title, "send", purpose);
        match comments {
            0 => dialog.field(Field::text("", "what should it do next?")),
            _ => dialog
                .note(format!("With {}.", count(comments, "line comment")))
                .field(Field::text("", "anything to add?")),
        }
    }

    pub(super) fn reject(request: Request) -> Self {
        let (title, summary) = (format!("Reject {}", request.id), &request.summary);
        let summary = format!("{:.70}", summary.lines().next().unwrap_or_default());
        Self::new(title, "reject", Purpose::Reject(Box::new(request)))
            .note(summary)
            .field(Field::text("Reason", "the agent reads this"))
    }

    pub(super) fn reply(request: Request) -> Self {
        let field = |number| Field::text(format!("Answer {number}"), "a number, or your own words");
        let fields = (1..=questions(&request).len()).map(field).collect();
        let title = format!("Answer {}", request.id);
        Self { fields, ..Self::new(title, "answer", Purpose::Reply(Box::new(request))) }
    }

    pub(super) fn limit(request: &Request) -> Self {
        let (label, example) = match escalation(&request.subject) {
            Some(Escalation::TurnsExhausted) => ("Max turns", "for the whole run"),
            Some(Escalation::TimedOut) => ("Timeout", "like 30m or 2h"),
            _ => ("Max cost", "dollars, for the whole run"),
        };
        let purpose = Purpose::Limit(request.session.clone(), request.subject.clone());
        Self::new(format!("New limit for {}", request.session), "continue", purpose)
            .field(Field::text(label, example))
    }

    pub(super) fn comment(session: &SessionId, path: &Path, line: u32) -> Self {
        let title = format!("Comment on {}:{line} of {session}", path.display());
        Self::new(title, "queue", Purpose::Comment(session.clone(), path.into(), line))
            .field(Field::text("", "it goes to the agent with your next message"))
    }

    pub(super) fn land(session: &SessionInfo, review: &Review, how: Landing) -> Self {
        let (revision, target) = (review.revision().short(), session.target.as_deref());
        let target = target.unwrap_or("its target");
        let purpose = Purpose::Land(session.id.clone(), Box::new(review.clone()), how);
        match how {
            Landing::Merge => {
                Self::new(format!("Merge revision {revision} into {target}?"), "merge", purpose)
            }
            Landing::Squash => {
                Self::new(format!("Squash revision {revision} into {target}?"), "squash", purpose)
                    .field(Field::text("Message", "default: the session's title"))
            }
            Landing::PullRequest => {
                Self::new(format!("Push revision {revision} and open a PR?"), "push", purpose)
                    .field(Field::text("Title", "default: the session's title"))
            }
        }
    }

    pub(super) fn create_task() -> Self {
        Self::new("New task", "create", Purpose::CreateTask)
            .field(Field::text("Title", "what is to be done?"))
            .field(Field::text("Details", "optional"))
    }

    pub(super) fn move_task(task: &Task) -> Self {
        use TaskStatus::*;
        let statuses = [Todo, InProgress, InReview, HumanRequired, Done, Cancelled];
        let others = statuses.into_iter().filter(|status| *status != task.status);
        let title = format!("Move {} from {}", task.id, task.status);
        Self::new(title, "move", Purpose::MoveTask(task.id.clone()))
            .field(Field::choice("To", others))
    }

    pub(super) fn instruct() -> Self {
        Self::new("Message to the orchestrator", "send", Purpose::Instruct)
            .field(Field::text("", "ask about the board, or say what to do"))
    }

    /// The order that the fields spell, or what is wrong with them.
    fn order(&self) -> Result<Option<Order>, String> {
        let get = |index: usize| self.fields.get(index).and_then(Field::get);
        let need = |index| get(index).ok_or("type something first, or leave with esc");
        let text = |index| get(index).map(str::to_owned);
        Ok(Some(match &self.purpose {
            Purpose::Filter => return Ok(None),
            Purpose::Confirm(order) => order.clone(),
            Purpose::Start(place) => {
                let mut caps = Caps::default();
                caps.max_cost = get(4).map(values::cost_cap).transpose()?;
                Order::Start(Box::new(Start {
                    place: place.clone(),
                    prompt: need(0)?.into(),
                    provider: text(1),
                    mode: get(2).map(parsed).transpose()?,
                    ask: get(3).map(parsed).transpose()?,
                    caps,
                    ..Start::default()
                }))
            }
            Purpose::Send { session, has_comments: true } => {
                Order::Send(session.clone(), text(0).unwrap_or_default())
            }
            Purpose::Send { session, .. } => Order::Send(session.clone(), need(0)?.into()),
            Purpose::Reject(request) => {
                Order::Answer(request.clone(), Answer::reject(get(0).unwrap_or(DEFAULT_REASON)))
            }
            Purpose::Reply(request) => {
                let answer = |(index, question)| Some(Question::choose(question, get(index)?));
                let answers: Option<Vec<_>> =
                    questions(request).iter().enumerate().map(answer).collect();
                Order::Answer(
                    request.clone(),
                    Answer::reply(answers.ok_or("answer each question")?),
                )
            }
            Purpose::Limit(session, subject) => {
                Order::Continue(session.clone(), values::cap(escalation(subject), need(0)?)?)
            }
            Purpose::Comment(session, path, line) => {
                Order::Comment(session.clone(), Comment::new(path, *line, need(0)?))
            }
            Purpose::Land(session, review, how) => {
                let (session, review) = (session.clone(), review.clone());
                Order::Land { session, review, how: *how, text: text(0) }
            }
            Purpose::CreateTask => {
                let (title, body) = (need(0)?.into(), text(1).unwrap_or_default());
                Order::Automation(Chore::CreateTask { title, body })
            }
            Purpose::MoveTask(id) => {
                Order::Automation(Chore::MoveTask(id.clone(), parsed(need(0)?)?))
            }
            Purpose::Instruct => Order::Automation(Chore::Instruct(need(0)?.into())),
        }))
    }

    fn edit(&mut self, key: KeyEvent) {
        let count = self.fields.len();
        let Some(field) = self.fields.get_mut(self.focus) else { return };
        match &*keys::name(key) {
            "tab" | "↓" => self.focus = (self.focus + 1) % count,
            "shift-tab" | "↑" => self.focus = (self.focus + count - 1) % count,
            "alt-enter" | "ctrl-j" => field.insert("\n"),
            _ => field.press(key),
        }
        self.mistake = None;
    }
}

impl State {
    pub(super) fn ask(&mut self, mut dialog: Dialog) {
        if let Some(fields) = self.drafts.remove(&dialog.title) {
            dialog.fields = fields;
        }
        self.dialog = Some(dialog);
    }

    pub(super) fn press_in_dialog(&mut self, key: KeyEvent, now: Instant) {
        let Some(mut dialog) = self.dialog.take() else { return };
        // A key that comes just after the dialog has closed was meant for the dialog.
        self.card.iter_mut().for_each(|card| card.disarm(now));
        match (&*keys::name(key), dialog.fields.is_empty()) {
            ("esc" | "ctrl-c", _) | ("n", true) => match dialog.purpose {
                Purpose::Filter => self.sessions.set_filter(""),
                _ => drop(self.drafts.insert(dialog.title, dialog.fields)),
            },
            ("enter", _) | ("y", true) => match dialog.order() {
                Ok(None) => {}
                Ok(Some(order)) => {
                    self.submit(order, Some(Draft { title: dialog.title, fields: dialog.fields }));
                }
                Err(mistake) => self.dialog = Some(Dialog { mistake: Some(mistake), ..dialog }),
            },
            _ => {
                dialog.edit(key);
                self.keep_open(dialog);
            }
        }
    }

    /// Pasted text is never taken for keys, so outside a dialog it does nothing.
    pub(super) fn paste(&mut self, text: &str) {
        let Some(mut dialog) = self.dialog.take() else { return };
        dialog.fields.get_mut(dialog.focus).into_iter().for_each(|field| field.insert(text));
        self.keep_open(dialog);
    }

    fn keep_open(&mut self, dialog: Dialog) {
        if let Purpose::Filter = dialog.purpose {
            self.sessions.set_filter(dialog.fields[0].get().unwrap_or_default());
        }
        self.dialog = Some(dialog);
    }
}

fn questions(request: &Request) -> &[Question] {
    match &request.subject {
        Subject::Question { inquiry: Inquiry::Questions(questions) } => questions,
        _ => &[],
    }
}

fn escalation(subject: &Subject) -> Option<Escalation> {
    match subject {
        Subject::Escalation { escalation_reason } => Some(*escalation_reason),
        _ => None,
    }
}
