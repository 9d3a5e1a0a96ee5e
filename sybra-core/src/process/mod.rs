//! The only place that starts processes.

mod cell;
mod piped;
mod spawner;

pub(crate) use cell::Cell;
pub use piped::Piped;
