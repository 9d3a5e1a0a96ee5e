//! Driving one process in a session's jail: the jail itself, who answers for it, and what a
//! provider is offered.

mod context;
mod enclosure;
mod gatekeeper;
mod harvest;
mod link;
mod ports;
mod prologue;

pub(crate) use context::{AgentContext, TerminalWatch};
pub(crate) use enclosure::{Door, Enclosure, JailPlan};
pub(crate) use gatekeeper::{Gatekeeper, Grounds};
pub(crate) use harvest::Remote;
pub(crate) use link::{Link, Pending, Report, Ticket};
pub(crate) use ports::publish;
