//! The only place that starts processes.

mod cell;
mod piped;
mod pty;
pub(crate) mod socket;
mod spawner;
mod terminal;
#[cfg(test)]
pub(crate) mod tests;
mod tmux;

pub(crate) use cell::Cell;
pub(crate) use piped::OUTPUT_LIMIT;
pub use piped::Piped;
pub use pty::Pty;
pub use tmux::Tmux;
