//! What passes between the state and the world: messages come in, and effects go out.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crossterm::event::Event;
use sybra::automation::{Listing, Loop, LoopRun, Problem, Task, TaskStatus};
use sybra::{
    Answer, Caps, Comment, Conflict, Error, ObjectId, Request, Result, Review, SessionId,
    SessionInfo,
};

use super::state::Draft;
use crate::output::Line;
use crate::owner::Start;
use crate::views::stream::Detail;

/// Something that has happened.
pub(super) enum Message {
    Input(Event),
    News(News),
    Conflicts(SessionId, Vec<Conflict>),
    Page(PageKey, Result<Page>),
    /// What is on the terminal of an interactive run.
    Frame(SessionId, String),
    Review(SessionId, Result<(Box<Review>, Vec<Comment>)>),
    Diff(DiffKey, Vec<DiffRow>),
    Tasks(Listing<Task>),
    Loops(Vec<LoopEntry>, Vec<Problem>),
    /// The orchestrator's session, if it has one.
    Orchestrator(Option<SessionId>),
    Done(Box<Ticket>, Result<Report>),
    Failed(Error),
    /// The ages on the screen are out of date.
    Tick,
}

/// What has changed since the last news. The first has every session.
#[derive(Default)]
pub(super) struct News {
    pub sessions: Vec<SessionInfo>,
    /// The whole inbox.
    pub requests: Vec<Request>,
    /// The sessions that have new events.
    pub journals: HashMap<SessionId, Growth>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Growth {
    pub last_seq: u64,
    /// Whether a tool has run, and so may have changed files.
    pub has_worked: bool,
}

/// Something to be done.
pub(super) enum Effect {
    Load(Load),
    Order(Box<Ticket>),
    Attach(SessionId),
    Suspend,
    Redraw,
    Quit,
}

impl Effect {
    pub fn clears_screen(&self) -> bool {
        matches!(self, Self::Attach(_) | Self::Suspend | Self::Redraw)
    }
}

/// Something to read, which changes nothing.
pub(super) enum Load {
    Conflicts(SessionId),
    Page(PageKey, Box<SessionInfo>),
    Review(SessionId),
    Diff { key: DiffKey, review: Box<Review>, session: Box<SessionInfo>, comments: Vec<Comment> },
}

/// What has to be looked at again and again for as long as it is on the screen.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Watch {
    Terminal(SessionId),
    Tasks,
    Loops,
    Orchestrator,
}

/// An order, with what was typed for it, which is kept if the order fails.
pub(super) struct Ticket {
    pub order: Order,
    pub draft: Option<Draft>,
}

/// Something that the user has decided.
#[derive(Clone, Debug)]
pub(super) enum Order {
    Start(Box<Start>),
    Send(SessionId, String),
    Answer(Box<Request>, Answer),
    Continue(SessionId, Caps),
    Interrupt(SessionId),
    Stop(SessionId),
    Remove(SessionId),
    Sync(SessionId),
    Comment(SessionId, Comment),
    MarkSeen(Box<Review>),
    /// Lands the revision of this very review. The text is a commit's message or a PR's title.
    Land {
        session: SessionId,
        review: Box<Review>,
        how: Landing,
        text: Option<String>,
    },
    Automation(Chore),
}

/// An order about a task, a loop or the orchestrator.
#[derive(Clone, Debug)]
pub(super) enum Chore {
    CreateTask { title: String, body: String },
    StartTask(String),
    MoveTask(String, TaskStatus),
    RunLoop(String),
    EnableLoop(String),
    DisableLoop(String),
    Instruct(String),
    StopOrchestrator,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Landing {
    Merge,
    Squash,
    PullRequest,
}

impl Order {
    /// What the header says while it is under way.
    pub fn activity(&self) -> &'static str {
        match self {
            Self::Start(_) | Self::Automation(Chore::StartTask(_)) => "Starting",
            Self::Automation(Chore::RunLoop(_)) => "Running a loop",
            Self::Send(..) | Self::Automation(Chore::Instruct(_)) => "Sending",
            Self::Answer(..) => "Answering",
            Self::Continue(..) => "Resuming",
            Self::Interrupt(_) | Self::Stop(_) => "Stopping",
            Self::Remove(_) => "Removing",
            Self::Sync(_) => "Syncing",
            Self::Land { .. } => "Landing",
            _ => "Saving",
        }
    }
}

/// How an order went.
#[derive(Default)]
pub(super) struct Report {
    /// What to tell the user, if anything.
    pub text: Option<String>,
    /// What they should also know.
    pub warning: Option<String>,
    /// The session that it made.
    pub session: Option<SessionId>,
}

/// Names a part of a transcript, laid out for one width.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PageKey {
    pub session: SessionId,
    pub part: Part,
    pub detail: Detail,
    pub width: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    /// The newest events.
    End,
    /// Those before this number.
    Before(u64),
    /// Those after this number.
    After(u64),
}

pub(super) struct Page {
    pub events: RangeInclusive<u64>,
    /// The number of the newest event of the whole transcript.
    pub last_seq: u64,
    /// Each row, with the number of its event.
    pub rows: Vec<(u64, Line)>,
}

/// Names one pane of a review, laid out for one width.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct DiffKey {
    pub revision: ObjectId,
    /// The file's place in the review. Without one it is the summary.
    pub file: Option<usize>,
    pub width: usize,
    /// How many comments are queued.
    pub comments: usize,
}

pub(super) struct DiffRow {
    pub line: Line,
    /// The line of the new file that a comment here would be on.
    pub number: Option<u32>,
}

/// A loop and its latest runs.
#[derive(Clone, PartialEq)]
pub(super) struct LoopEntry {
    pub spec: Loop,
    pub runs: Vec<LoopRun>,
}
