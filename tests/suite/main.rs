//! The whole pipeline through the public API, with real git, sandboxes and agents.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

#[macro_use]
mod providers;

mod automation;
mod gateway;
mod house_rules;
mod interactive;
mod issue_bot;
mod review;
mod supervision;
mod waiting;
mod workspace;
