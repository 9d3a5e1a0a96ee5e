//! The review screen. It holds one revision, which is the only one that it can land.

use std::collections::HashSet;

use sybra::{Comment, FileChange, Review, SessionId, SessionInfo};

use super::State;
use super::dialog::Dialog;
use super::keys::Action;
use super::scroll::{Cursor, Motion};
use crate::ui::message::{DiffKey, DiffRow, Landing, Load, Order};
use crate::views::{count, list};

pub(in crate::ui) struct ReviewScreen {
    pub session: SessionId,
    /// Unset until the snapshot has been taken.
    pub review: Option<Review>,
    pub comments: Vec<Comment>,
    /// The summary comes first in this list, then the files.
    pub entries: Cursor,
    /// Whether keys move in the diff instead of the list.
    pub is_in_diff: bool,
    pub lines: Cursor,
    /// The files whose diff has been on the screen.
    pub shown: HashSet<usize>,
    /// Whether the agent has used a tool since the snapshot.
    pub is_outdated: bool,
    pane: Option<(DiffKey, Vec<DiffRow>)>,
    loading: Option<DiffKey>,
    width: usize,
    is_marked_seen: bool,
}

impl ReviewScreen {
    pub(super) fn new(session: SessionId) -> Self {
        Self {
            session,
            review: None,
            comments: Vec::new(),
            entries: Cursor::default(),
            is_in_diff: false,
            lines: Cursor::default(),
            shown: HashSet::new(),
            is_outdated: false,
            pane: None,
            loading: None,
            width: 0,
            is_marked_seen: false,
        }
    }

    pub fn files(&self) -> &[FileChange] {
        self.review.as_ref().map_or(&[], Review::files)
    }

    pub fn file(&self) -> Option<&FileChange> {
        self.files().get(self.file_index()?)
    }

    /// Whether the selected file is collapsed, and has not been asked for.
    pub fn is_folded(&self) -> bool {
        let was_shown = self.file_index().is_some_and(|index| self.shown.contains(&index));
        self.file().is_some_and(|file| file.collapsed) && !self.is_in_diff && !was_shown
    }

    /// The rows to draw in an area of this size, once they are loaded. They count as shown.
    pub fn fit(&mut self, width: usize, height: usize) -> Option<(&[DiffRow], &Cursor)> {
        self.width = width;
        let len = self.rows()?.len();
        self.lines.fit(len, height);
        self.shown.extend(self.file_index().filter(|_| height > 0));
        Some((self.rows()?, &self.lines))
    }

    pub(super) fn set_rows(&mut self, key: DiffKey, rows: Vec<DiffRow>) {
        if self.loading.take_if(|loading| *loading == key).is_some() {
            self.pane = Some((key, rows));
        }
    }

    pub(super) fn next_load(&mut self, session: &SessionInfo) -> Option<Load> {
        let review = self.review.as_ref().filter(|_| self.loading.is_none() && self.width > 0)?;
        let key = DiffKey {
            revision: review.revision().clone(),
            file: self.file_index(),
            width: self.width,
            comments: self.comments.len(),
        };
        if self.is_folded() || self.pane.as_ref().is_some_and(|(loaded, _)| *loaded == key) {
            return None;
        }
        self.loading = Some(key.clone());
        let (review, session) = (Box::new(review.clone()), Box::new(session.clone()));
        Some(Load::Diff { key, review, session, comments: self.comments.clone() })
    }

    /// The order that records the revision as seen, once, when the first diff has been shown.
    pub(super) fn mark_seen(&mut self) -> Option<Order> {
        let review = self.review.as_ref().filter(|_| !self.is_marked_seen && self.can_land())?;
        self.is_marked_seen = true;
        Some(Order::MarkSeen(Box::new(review.clone())))
    }

    pub(super) fn actions(&self) -> Vec<Action> {
        let landings = [Landing::Merge, Landing::Squash, Landing::PullRequest].map(Action::Land);
        let (has_files, is_loaded) = (!self.files().is_empty(), self.review.is_some());
        let offers = [
            (Action::ReadDiff, has_files && (!self.is_in_diff || self.file().is_none())),
            (Action::Comment, self.is_in_diff && self.line().is_some()),
            (Action::NextFile, has_files),
            (Action::PreviousFile, has_files),
            (Action::SendComments, !self.comments.is_empty()),
        ];
        let offers = offers.into_iter().chain(landings.map(|action| (action, self.can_land())));
        let offers = offers.chain([(Action::Sync, is_loaded), (Action::Reload, is_loaded)]);
        offers.filter_map(|(action, applies)| applies.then_some(action)).collect()
    }

    pub(super) fn go(&mut self, motion: Motion) {
        if self.is_in_diff || motion.is_page() {
            let len = self.rows().map_or(0, <[_]>::len);
            self.lines.go(motion, len);
        } else {
            self.select(motion);
        }
    }

    fn select(&mut self, motion: Motion) {
        let before = self.entries.index;
        self.entries.go(motion, self.files().len() + 1);
        if self.entries.index != before {
            self.lines = Cursor::default();
        }
    }

    fn can_land(&self) -> bool {
        !self.shown.is_empty()
    }

    fn file_index(&self) -> Option<usize> {
        self.entries.index.checked_sub(1)
    }

    fn rows(&self) -> Option<&[DiffRow]> {
        let (key, rows) = self.pane.as_ref()?;
        (key.file == self.file_index()).then_some(rows)
    }

    fn line(&self) -> Option<u32> {
        self.rows()?.get(self.lines.index)?.number
    }

    /// The question before landing, with all that the user might not expect to land.
    fn landing(&self, session: &SessionInfo, how: Landing) -> Option<Dialog> {
        let (review, files) = (self.review.as_ref()?, self.files());
        let (commits, unseen) = (review.commits(), files.len() - self.shown.len());
        let flagged: Vec<_> =
            files.iter().filter(|file| !file.flags.is_empty()).map(|file| &file.path).collect();
        let has_history = commits.iter().any(|commit| !commit.history_only.is_empty());
        let warnings = [
            (unseen > 0).then(|| format!("You have not opened {unseen} of the files.")),
            (!flagged.is_empty()).then(|| format!("Flagged: {:.200}", list(&flagged))),
            (has_history && how != Landing::Squash)
                .then(|| "Its commits hold content that the diff does not show.".into()),
            self.is_outdated.then(|| "What the agent has done since is left out.".into()),
        ];
        let size = format!("{}, {}.", count(commits.len(), "commit"), count(files.len(), "file"));
        let size =
            if commits.is_empty() { count(files.len(), "uncommitted file") + "." } else { size };
        let dialog = Dialog::land(session, review, how).note(size);
        Some(warnings.into_iter().flatten().fold(dialog, Dialog::warning))
    }
}

impl State {
    pub(super) fn open_review(&mut self, session: SessionId) {
        self.load(Load::Review(session.clone()));
        self.review = Some(ReviewScreen::new(session));
    }

    pub(super) fn act_in_review(&mut self, action: Action) {
        let Some(screen) = &mut self.review else { return };
        let Some(session) = self.sessions.get(&screen.session) else { return };
        let id = session.id.clone();
        let dialog = match action {
            Action::ReadDiff => {
                screen.is_in_diff = true;
                if screen.file().is_none() {
                    screen.select(Motion::Down);
                }
                return;
            }
            Action::NextFile => return screen.select(Motion::Down),
            Action::PreviousFile => return screen.select(Motion::Up),
            Action::Reload => return self.open_review(id),
            Action::Comment => {
                let place = screen.file().zip(screen.line());
                place.map(|(file, line)| Dialog::comment(&id, &file.path, line))
            }
            Action::SendComments => Some(Dialog::message(session, screen.comments.len())),
            Action::Land(how) => screen.landing(session, how),
            _ => {
                let target = session.target.as_deref().unwrap_or("the target");
                let dialog = Dialog::confirm(format!("Bring {target} into {id}?"), Order::Sync(id));
                Some(dialog.note("A conflict goes to the agent."))
            }
        };
        if let Some(dialog) = dialog {
            self.ask(dialog);
        }
    }
}
