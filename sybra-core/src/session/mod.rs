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
mod proposal;
mod recovery;

use agent::Agent;
pub(crate) use config::LoadedConfig;
#[cfg(feature = "schema")]
pub(crate) use config::RepositoryConfig;
pub(crate) use control::{NewRun, Order, Reply};
pub(crate) use create::{Blueprint, Created, OnProgress};
pub(crate) use engine::{Engine, refuse_removed};
pub(crate) use plugins::Plugins;
pub(crate) use proposal::propose_config;
