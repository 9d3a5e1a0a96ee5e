//! The owner of a session, the way to it, and recovery after its death. This layer puts steps in
//! order; the rules are in `decide`.

mod agent;
mod config;
mod control;
mod create;
mod engine;
mod exec;
mod owner;
mod plugins;
mod recovery;

pub(crate) use agent::Agent;
pub(crate) use config::{ConfigSource, LoadedConfig};
pub(crate) use control::{NewRun, Order, Reply};
pub(crate) use create::{Blueprint, Created, OnProgress};
pub(crate) use engine::Engine;
pub(crate) use plugins::{Plugins, Registry};
