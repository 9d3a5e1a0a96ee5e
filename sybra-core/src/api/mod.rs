//! What integrators hold: [`Sybra`], its builders and the handles of sessions.

mod builder;
mod events;
mod exec;
mod info;
mod scratch;
mod session;
mod start;
mod sybra;
mod terminal;

pub use builder::Builder;
pub use events::Events;
pub use exec::{Exec, Execution};
pub use session::Session;
pub use start::SessionBuilder;
pub use sybra::Sybra;
