//! The built binary on a scratch machine, with the real agents, git, sandbox and tmux.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod acp;
mod automation;
mod bad_input;
mod docs;
mod engines;
mod interactive;
mod landing;
mod machine;
mod owners;
mod pipeline;
mod reliability;
mod screen;
mod scripting;
mod setup;
mod terminal;
mod ui;
