//! The only place that starts processes.

mod piped;
mod spawner;

pub use piped::Piped;
