//! The task board, the loops and the orchestrator's console.

use std::cmp::Reverse;

use sybra::SessionId;
use sybra::automation::{Listing, Problem, Task, TaskStatus};

use super::State;
use super::dialog::Dialog;
use super::keys::Action;
use super::scroll::{Cursor, Motion};
use crate::ui::message::{Chore, LoopEntry, Order};

/// The titles of the board's columns.
pub(in crate::ui) const COLUMNS: [&str; 4] = ["To do", "Working", "Needs you", "Closed"];

#[derive(Default)]
pub(in crate::ui) struct Board {
    pub columns: [Column; 4],
    /// The column that has the selection.
    pub focus: usize,
    pub problems: Vec<Problem>,
    pub is_loaded: bool,
}

#[derive(Default)]
pub(in crate::ui) struct Column {
    pub tasks: Vec<Task>,
    pub cursor: Cursor,
}

impl Board {
    pub fn selected(&self) -> Option<&Task> {
        let Column { tasks, cursor } = &self.columns[self.focus];
        tasks.get(cursor.index)
    }

    /// The selection follows its task into another column.
    pub(super) fn update(&mut self, Listing { mut items, problems, .. }: Listing<Task>) {
        let selected = self.selected().map(|task| task.id.clone());
        let is_selected = |task: &Task| Some(&task.id) == selected.as_ref();
        items.sort_by_key(|task| Reverse(task.closed_at));
        let followed = items.iter().find(|task| is_selected(task)).map(column_of);
        self.focus = followed.or(items.iter().map(column_of).min()).unwrap_or(0);
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.tasks = items.extract_if(.., |task| column_of(task) == index).collect();
            column.cursor.find(&column.tasks, is_selected);
        }
        (self.problems, self.is_loaded) = (problems, true);
    }

    pub(super) fn actions(&self) -> Vec<Action> {
        let can_start = |task: &&Task| task.status == TaskStatus::Todo;
        let start = self.selected().filter(can_start).map(|_| Action::StartTask);
        let own = start.into_iter().chain(self.selected().map(|_| Action::MoveTask));
        own.chain([Action::NewTask, Action::Left, Action::Right]).collect()
    }

    pub(super) fn go(&mut self, motion: Motion) {
        let Column { tasks, cursor } = &mut self.columns[self.focus];
        cursor.go(motion, tasks.len());
    }

    /// Moves to the first of `columns` that has a task.
    fn shift(&mut self, mut columns: impl Iterator<Item = usize>) {
        let found = columns.find(|index| !self.columns[*index].tasks.is_empty());
        self.focus = found.unwrap_or(self.focus);
    }
}

fn column_of(task: &Task) -> usize {
    use TaskStatus::*;
    match task.status {
        New | Todo => 0,
        PlanReview | InReview | TestPlanReview | HumanRequired => 2,
        status if status.is_closed() => 3,
        _ => 1,
    }
}

#[derive(Default)]
pub(in crate::ui) struct Loops {
    pub entries: Vec<LoopEntry>,
    pub cursor: Cursor,
    pub problems: Vec<Problem>,
    pub is_loaded: bool,
}

impl Loops {
    pub fn selected(&self) -> Option<&LoopEntry> {
        self.entries.get(self.cursor.index)
    }

    pub(super) fn last_session(&self) -> Option<&SessionId> {
        self.selected()?.runs.last()?.session.as_ref()
    }

    pub(super) fn update(&mut self, entries: Vec<LoopEntry>, problems: Vec<Problem>) {
        let selected = self.selected().map(|entry| entry.spec.id.clone());
        self.cursor.find(&entries, |entry| Some(&entry.spec.id) == selected.as_ref());
        (self.entries, self.problems, self.is_loaded) = (entries, problems, true);
    }

    pub(super) fn actions(&self) -> Vec<Action> {
        self.selected().into_iter().flat_map(|_| [Action::RunLoop, Action::ToggleLoop]).collect()
    }
}

impl State {
    pub(super) fn act_on_automation(&mut self, action: Action) {
        let (focus, spec) = (self.board.focus, self.loops.selected().map(|entry| &entry.spec));
        match (action, self.board.selected(), spec) {
            (Action::Left, ..) => self.board.shift((0..focus).rev()),
            (Action::Right, ..) => self.board.shift(focus + 1..COLUMNS.len()),
            (Action::NewTask, ..) => self.ask(Dialog::create_task()),
            (Action::StartTask, Some(task), _) => self.assign(Chore::StartTask(task.id.clone())),
            (Action::MoveTask, Some(task), _) => self.ask(Dialog::move_task(task)),
            (Action::RunLoop, _, Some(spec)) => self.assign(Chore::RunLoop(spec.id.clone())),
            (Action::ToggleLoop, _, Some(spec)) => {
                let switch = if spec.enabled { Chore::DisableLoop } else { Chore::EnableLoop };
                self.assign(switch(spec.id.clone()));
            }
            (Action::Instruct, ..) => self.ask(Dialog::instruct()),
            (Action::StopOrchestrator, ..) => self.ask(
                Dialog::confirm(
                    "Stop the orchestrator?",
                    Order::Automation(Chore::StopOrchestrator),
                )
                .note("It keeps its memory, and your next message starts it again."),
            ),
            _ => {}
        }
    }

    fn assign(&mut self, chore: Chore) {
        self.order(Order::Automation(chore));
    }
}
