//! Shows a [`State`]. Each frame costs as much as the rows that are on the screen.

mod automation;
mod chrome;
mod dialog;
mod inbox;
mod paint;
mod review;
mod session;
mod sessions;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;

use self::paint::split_top;
use super::state::{Screen, State, Tab};

/// The smallest terminal on which a request can be read.
const LEAST_COLUMNS: u16 = 40;
const LEAST_ROWS: u16 = 14;

pub(super) fn dashboard(frame: &mut Frame<'_>, state: &mut State) {
    let (area, buffer) = (frame.area(), frame.buffer_mut());
    if area.width < LEAST_COLUMNS || area.height < LEAST_ROWS {
        state.card.iter_mut().for_each(|card| card.unread = None);
        let need = format!("It needs {LEAST_COLUMNS}x{LEAST_ROWS}. q quits.");
        return paint::empty(buffer, area, &["The terminal is too small.", &need]);
    }
    let (top, area) = split_top(area, 1);
    chrome::header(buffer, top, state);
    let (area, footer) = chrome::notice(buffer, area, state);
    let (area, cursor) = match &state.dialog {
        Some(open) => dialog::draw(buffer, area, open),
        None => (area, None),
    };
    match &mut state.help {
        Some(scroll) => chrome::help(buffer, area, scroll),
        None => screen(buffer, area, state),
    }
    // The keys come last, since what is on offer depends on what has just been shown.
    chrome::footer(buffer, footer, state);
    if let Some(cursor) = cursor {
        frame.set_cursor_position(cursor);
    }
}

/// Leaves bold, dim and reverse, which with the words carry all the meaning.
pub(super) fn remove_colour(buffer: &mut Buffer) {
    buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
}

fn screen(buffer: &mut Buffer, area: Rect, state: &mut State) {
    match state.screen() {
        Screen::Review => review::draw(buffer, area, state),
        Screen::Session => session::draw(buffer, area, state),
        Screen::Tab(Tab::Sessions) => sessions::draw(buffer, area, state),
        Screen::Tab(Tab::Inbox) => inbox::draw(buffer, area, state),
        Screen::Tab(Tab::Board) => automation::board(buffer, area, state),
        Screen::Tab(Tab::Loops) => automation::loops(buffer, area, state),
        Screen::Tab(Tab::Console) => automation::console(buffer, area, state),
    }
}

/// How long ago `time` was. Seconds are left out, so that an idle screen need not be drawn again.
fn age(time: sybra::Timestamp) -> String {
    Some(crate::views::age(time)).filter(|age| !age.ends_with('s')).unwrap_or_else(|| "now".into())
}
