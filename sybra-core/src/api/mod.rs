//! What integrators hold: [`Sybra`], its builders and the handles of sessions.

mod builder;
mod checkpoints;
mod cleanup;
mod doctor;
mod events;
mod exec;
mod export;
mod gc;
mod info;
mod keys;
mod land;
mod programs;
mod repository;
mod review;
mod reviewers;
mod scratch;
mod session;
mod start;
mod sybra;
mod terminal;

pub use builder::Builder;
pub use doctor::{Finding, Gap, Health};
pub use events::Events;
pub use exec::{Exec, Execution};
pub use gc::Gc;
pub use keys::{KeyCommand, KeyFile};
pub use land::{Conflict, Merge, Merged, PullRequest, Push, Pushed, Synced};
pub use repository::{ConfigFile, Repository};
pub use review::{Approved, Review};
pub use session::Session;
pub use start::SessionBuilder;
pub use sybra::Sybra;
