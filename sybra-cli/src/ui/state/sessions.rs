//! The list of sessions: its order, its filter, and which conflict warnings are due.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use sybra::{Conflict, SessionId, SessionInfo, Status};

use super::scroll::Cursor;
use crate::views::session::status;

#[derive(Default)]
pub(in crate::ui) struct Sessions {
    all: HashMap<SessionId, SessionInfo>,
    /// Those that pass the filter, in order.
    pub rows: Vec<SessionId>,
    pub cursor: Cursor,
    pub filter: String,
    /// Whether the first news has come.
    pub is_loaded: bool,
    /// A session to select as soon as it is listed.
    awaited: Option<SessionId>,
    conflicts: HashMap<SessionId, Vec<Conflict>>,
    /// Those that were checked for conflicts since they last changed.
    checked: HashSet<SessionId>,
    is_checking: bool,
}

impl Sessions {
    pub fn get(&self, id: &SessionId) -> Option<&SessionInfo> {
        self.all.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &SessionInfo> {
        self.all.values()
    }

    pub fn selected(&self) -> Option<&SessionId> {
        self.rows.get(self.cursor.index)
    }

    pub fn conflicts(&self, id: &SessionId) -> &[Conflict] {
        self.conflicts.get(id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn update(&mut self, changed: Vec<SessionInfo>) {
        self.is_loaded = true;
        if changed.is_empty() {
            return;
        }
        for session in changed {
            self.outdate_conflicts(&session);
            match session.status {
                Status::Removed => self.all.remove(&session.id),
                _ => self.all.insert(session.id.clone(), session),
            };
        }
        self.arrange();
    }

    pub(super) fn set_filter(&mut self, filter: &str) {
        self.filter = filter.trim().to_lowercase();
        self.arrange();
    }

    pub(super) fn select(&mut self, id: SessionId) {
        self.awaited = Some(id);
        self.set_filter("");
    }

    /// Sorts and filters. The selection stays with its session.
    fn arrange(&mut self) {
        let awaited = self.awaited.take_if(|id| self.all.contains_key(id));
        let selected = awaited.or_else(|| self.selected().cloned());
        let mut rows: Vec<_> = self.all.values().filter(|it| matches(it, &self.filter)).collect();
        rows.sort_by_key(|it| (urgency(it.status), Reverse(it.created_at), &it.id));
        self.rows = rows.into_iter().map(|it| it.id.clone()).collect();
        self.cursor.find(&self.rows, |id| Some(id) == selected.as_ref());
    }

    /// The next session to check for conflicts: `focus`, or one on the screen. A check takes
    /// snapshots, so there is one at a time.
    pub(super) fn next_check(&mut self, focus: Option<&SessionId>) -> Option<SessionId> {
        let visible = self.rows.get(self.cursor.visible()).unwrap_or_default();
        let is_due =
            |id: &&SessionId| !self.checked.contains(id) && self.get(id).is_some_and(can_conflict);
        let id = focus.into_iter().chain(visible).find(is_due).filter(|_| !self.is_checking)?;
        let id = id.clone();
        self.checked.insert(id.clone());
        self.is_checking = true;
        Some(id)
    }

    pub(super) fn finish_check(&mut self, id: &SessionId, found: Vec<Conflict>) {
        self.is_checking = false;
        self.set_conflicts(id, found);
    }

    /// Has the session checked again, since its target can move without any news.
    pub(super) fn recheck(&mut self, id: &SessionId) {
        self.checked.remove(id);
    }

    /// A conflict between two sessions is one for both.
    fn set_conflicts(&mut self, id: &SessionId, mut found: Vec<Conflict>) {
        let is_open = |id| self.all.get(id).is_some_and(can_conflict);
        found.retain(|it| {
            is_open(id) && it.session.as_ref().is_none_or(|id| self.all.contains_key(id))
        });
        for conflicts in self.conflicts.values_mut() {
            conflicts.retain(|conflict| conflict.session.as_ref() != Some(id));
        }
        for mut mirrored in found.iter().cloned() {
            mirrored.with = id.to_string();
            if let Some(other) = mirrored.session.replace(id.clone()) {
                self.conflicts.entry(other).or_default().push(mirrored);
            }
        }
        self.conflicts.insert(id.clone(), found);
    }

    fn outdate_conflicts(&mut self, new: &SessionInfo) {
        let Some(old) = self.all.get(&new.id) else { return };
        let has_settled = old.status != new.status && new.status.is_settled();
        if !has_settled && old.base == new.base && old.usage.turns == new.usage.turns {
            return;
        }
        if new.status.is_settled() {
            self.checked.remove(&new.id);
        }
        if new.status == Status::Merged {
            // The target has moved under every other session of the repository.
            self.checked.retain(|id| self.all.get(id).is_some_and(|it| it.repo != new.repo));
        }
        if !can_conflict(new) {
            self.set_conflicts(&new.id, Vec::new());
        }
    }
}

/// Those that need a person come first, and finished ones last.
fn urgency(status: Status) -> u8 {
    match status {
        status if status.needs_person() => 0,
        Status::Failed | Status::Interrupted => 1,
        Status::Running | Status::Queued => 2,
        Status::Idle => 3,
        Status::Merged => 5,
        _ => 4,
    }
}

fn can_conflict(session: &SessionInfo) -> bool {
    session.repo.is_some() && !matches!(session.status, Status::Merged | Status::Removed)
}

/// Whether each word of the filter is somewhere in the session's row or branch.
fn matches(session: &SessionInfo, filter: &str) -> bool {
    let SessionInfo { id, title, branch, provider, repo, .. } = session;
    filter.split_whitespace().all(|word| {
        let repo = repo.as_ref().and_then(|repo| repo.file_name()?.to_str());
        let texts = [id.as_str(), title, &status(session)];
        let texts = texts.into_iter().chain(branch.as_deref()).chain(provider.as_deref());
        texts.chain(repo).any(|text| text.to_lowercase().contains(word))
    })
}
