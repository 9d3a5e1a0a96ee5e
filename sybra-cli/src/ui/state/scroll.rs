//! Places in something longer than the screen. Drawing tells them how much fits.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ui) enum Motion {
    Down,
    Up,
    PageDown,
    PageUp,
    Top,
    Bottom,
}

impl Motion {
    pub const ALL: [Self; 6] =
        [Self::Down, Self::Up, Self::PageDown, Self::PageUp, Self::Top, Self::Bottom];

    pub fn is_page(self) -> bool {
        matches!(self, Self::PageDown | Self::PageUp)
    }

    /// Where it leads from `from`, going no further than `last`. Pages overlap by a row.
    pub fn apply(self, from: usize, last: usize, height: usize) -> usize {
        let page = height.saturating_sub(1).max(1);
        let to = match self {
            Self::Down => from + 1,
            Self::Up => from.saturating_sub(1),
            Self::PageDown => from + page,
            Self::PageUp => from.saturating_sub(page),
            Self::Top => 0,
            Self::Bottom => last,
        };
        to.min(last)
    }
}

/// The selected row of a list, and the rows around it that are on the screen.
#[derive(Clone, Debug, Default)]
pub(in crate::ui) struct Cursor {
    pub index: usize,
    visible: Range<usize>,
}

impl Cursor {
    pub fn go(&mut self, motion: Motion, len: usize) {
        let height = self.visible.len();
        self.index = motion.apply(self.index, len.saturating_sub(1), height);
        if motion.is_page() {
            let top = motion.apply(self.visible.start, len.saturating_sub(height), height);
            self.visible = top..top + height;
        }
    }

    /// Selects the row of `items` that `is_wanted`, or failing that the nearest to the old one.
    pub fn find<T>(&mut self, items: &[T], is_wanted: impl FnMut(&T) -> bool) {
        let nearest = self.index.min(items.len().saturating_sub(1));
        self.index = items.iter().position(is_wanted).unwrap_or(nearest);
    }

    /// The rows to draw, having scrolled no more than is needed to show the selected one.
    pub fn fit(&mut self, len: usize, height: usize) -> Range<usize> {
        self.index = self.index.min(len.saturating_sub(1));
        let top = self.visible.start.max((self.index + 1).saturating_sub(height));
        let top = top.min(self.index).min(len.saturating_sub(height));
        self.visible = top..len.min(top + height);
        self.visible()
    }

    pub fn visible(&self) -> Range<usize> {
        self.visible.clone()
    }
}

/// The part of a text that is on the screen.
#[derive(Clone, Debug, Default)]
pub(in crate::ui) struct Scroll {
    top: usize,
    height: usize,
    len: usize,
}

impl Scroll {
    pub fn go(&mut self, motion: Motion) {
        self.top = motion.apply(self.top, self.len.saturating_sub(self.height), self.height);
    }

    /// The rows to draw.
    pub fn fit(&mut self, len: usize, height: usize) -> Range<usize> {
        *self = Self { top: self.top.min(len.saturating_sub(height)), height, len };
        self.top..len.min(self.top + height)
    }

    pub fn is_long(&self) -> bool {
        self.len > self.height
    }

    pub fn rows_below(&self) -> usize {
        self.len.saturating_sub(self.top + self.height)
    }
}
