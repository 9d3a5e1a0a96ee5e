//! A window on a transcript of any length. It holds a bounded number of rows, and asks for more as
//! the screen nears either end of them.

use std::collections::VecDeque;

use sybra::SessionId;

use super::scroll::Motion;
use crate::output::Line;
use crate::ui::message::{Page, PageKey, Part};
use crate::views::stream::Detail;

/// How many rows are kept on each side of the screen, and how few make it ask for more.
const KEPT: usize = 2_000;
const MARGIN: usize = 100;

/// A follower that is this many events behind skips to the end.
const FAR_BEHIND: u64 = 1_000;

pub(in crate::ui) struct Transcript {
    pub session: SessionId,
    pub detail: Detail,
    /// The rows of the events after number `before`, up to number `last`.
    rows: VecDeque<(u64, Line)>,
    before: u64,
    last: u64,
    /// The number of the newest event that there is.
    newest: u64,
    /// The first row on the screen. Without one, the screen follows the end.
    top: Option<usize>,
    width: usize,
    height: usize,
    /// Where to start afresh. Until that has come, the old rows stay.
    restart: Option<Part>,
    loading: Option<PageKey>,
}

impl Transcript {
    pub(super) fn new(session: SessionId) -> Self {
        Self {
            session,
            detail: Detail::Short,
            rows: VecDeque::new(),
            before: 0,
            last: 0,
            newest: 0,
            top: None,
            width: 0,
            height: 0,
            restart: Some(Part::End),
            loading: None,
        }
    }

    /// The rows to draw in an area of this size.
    pub fn fit(&mut self, width: usize, height: usize) -> impl Iterator<Item = &Line> {
        if width != self.width {
            self.lay_out_again();
        }
        (self.width, self.height) = (width, height);
        self.rows.iter().skip(self.first_row()).take(height).map(|(_, line)| line)
    }

    /// The event at the top of the screen and the newest, unless the screen follows the end.
    pub fn place(&self) -> Option<(u64, u64)> {
        Some((self.rows.get(self.top?)?.0, self.newest))
    }

    /// Whether it is known to have nothing to show.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.restart.is_none() && self.before == 0
    }

    #[cfg(test)]
    pub fn rows_held(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn go(&mut self, motion: Motion) {
        match motion {
            Motion::Top if self.before > 0 => return self.start_at(Part::After(0)),
            Motion::Bottom if self.last < self.newest => return self.start_at(Part::End),
            _ => {}
        }
        let top = motion.apply(self.first_row(), self.last_top(), self.height);
        let is_at_end = top == self.last_top() && self.last >= self.newest;
        self.top = (!is_at_end).then_some(top);
    }

    pub(super) fn toggle_detail(&mut self) {
        self.detail = if self.detail == Detail::Short { Detail::Full } else { Detail::Short };
        self.lay_out_again();
    }

    pub(super) fn grow(&mut self, last_seq: u64) {
        self.newest = self.newest.max(last_seq);
    }

    /// The page to load next, if one is needed and none is on its way.
    pub(super) fn next_page(&mut self) -> Option<PageKey> {
        if self.loading.is_some() || self.width == 0 {
            return None;
        }
        if self.top.is_none() && self.newest > self.last + FAR_BEHIND {
            self.restart.get_or_insert(Part::End);
        }
        let part = match self.restart {
            Some(part) => part,
            None if self.last < self.newest && self.last_top() < self.first_row() + MARGIN => {
                Part::After(self.last)
            }
            None if self.before > 0 && self.first_row() < MARGIN => Part::Before(self.before + 1),
            None => return None,
        };
        let (session, width, detail) = (self.session.clone(), self.width, self.detail);
        self.loading = Some(PageKey { session, part, width, detail });
        self.loading.clone()
    }

    pub(super) fn add(&mut self, key: &PageKey, page: Page) {
        if self.loading.take_if(|loading| loading == key).is_none() {
            return;
        }
        self.grow(page.last_seq);
        let (before, last) = (page.events.start().saturating_sub(1), *page.events.end());
        if self.restart.take().is_some() {
            (self.rows, self.before, self.last) = (page.rows.into(), before, last);
            self.top = (key.part != Part::End).then_some(0);
        } else if let Part::Before(_) = key.part {
            self.top = self.top.map(|top| top + page.rows.len());
            page.rows.into_iter().rev().for_each(|row| self.rows.push_front(row));
            self.before = before;
        } else {
            self.rows.extend(page.rows);
            self.last = last;
        }
        self.trim();
    }

    /// Drops the events that are far from the screen, each as a whole.
    fn trim(&mut self) {
        let top = self.first_row();
        if let Some((seq, _)) = self.rows.get(top + self.height + KEPT) {
            let (seq, held) = (*seq, self.rows.len());
            self.rows.truncate(self.rows.partition_point(|row| row.0 <= seq));
            self.last = if self.rows.len() < held { seq } else { self.last };
        }
        if let Some(far) = top.checked_sub(KEPT) {
            self.before = self.rows[far].0 - 1;
            let dropped = self.rows.partition_point(|row| row.0 <= self.before);
            self.rows.drain(..dropped);
            self.top = self.top.map(|_| top - dropped);
        }
    }

    fn lay_out_again(&mut self) {
        let here = self.place().map_or(Part::End, |(seq, _)| Part::After(seq - 1));
        self.start_at(self.restart.unwrap_or(here));
    }

    fn start_at(&mut self, part: Part) {
        (self.restart, self.loading) = (Some(part), None);
    }

    fn first_row(&self) -> usize {
        self.top.unwrap_or(usize::MAX).min(self.last_top())
    }

    fn last_top(&self) -> usize {
        self.rows.len().saturating_sub(self.height)
    }
}
