//! The terminal while the dashboard has it. It is given back on every way out, a panic included.

use std::io::{self, BufWriter, Stdout};

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, Event, EventStream};
use crossterm::terminal::{Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, terminal};
use futures::StreamExt;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use rustix::process::{Signal, kill_current_process_group};
use sybra::Result;

use super::draw;
use super::state::State;
use crate::failure::io_error;

pub(super) struct Tty {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    /// Unset while another program reads the keyboard.
    input: Option<EventStream>,
    has_colour: bool,
}

impl Tty {
    pub fn take(has_colour: bool) -> Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
        }));
        let backend = CrosstermBackend::new(BufWriter::new(io::stdout()));
        let terminal = Terminal::new(backend).map_err(io_error("use the terminal"))?;
        let mut tty = Self { terminal, input: None, has_colour };
        tty.clear()?;
        Ok(tty)
    }

    pub fn draw(&mut self, state: &mut State) -> Result<()> {
        let drawn = self.terminal.draw(|frame| {
            draw::dashboard(frame, state);
            if !self.has_colour {
                draw::remove_colour(frame.buffer_mut());
            }
        });
        drawn.map(drop).map_err(io_error("draw on the terminal"))
    }

    /// The next key, paste or change of size. Dropping the future loses none.
    pub async fn input(&mut self) -> Result<Event> {
        let event = self.input.get_or_insert_default().next().await;
        let event = event.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
        event.map_err(io_error("read the keyboard"))
    }

    /// Sets the terminal up, whatever was done to it, and has the next frame drawn in full.
    pub fn clear(&mut self) -> Result<()> {
        self.terminal.swap_buffers();
        self.terminal.swap_buffers();
        enter().map_err(io_error("use the terminal"))
    }

    /// Puts the terminal back as it was for as long as `work` takes.
    pub async fn lend<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        self.input = None;
        leave();
        let value = work.await;
        self.clear().map(|()| value)
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        leave();
    }
}

/// Stops the job as Ctrl-Z would, and returns when the shell continues it.
pub(super) fn suspend() {
    kill_current_process_group(Signal::TSTP).ok();
}

fn enter() -> io::Result<()> {
    if !terminal::is_raw_mode_enabled()? {
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen)?;
    }
    execute!(io::stdout(), EnableBracketedPaste, Clear(ClearType::All))
}

/// Leaving twice would move the cursor back over a panic's message.
fn leave() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show).ok();
        terminal::disable_raw_mode().ok();
    }
}
