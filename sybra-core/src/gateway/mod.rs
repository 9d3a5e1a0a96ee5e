//! The sandbox's one door, and the only HTTP server: the model route, egress, hooks and host tools.
//!
//! [`Gateway`] serves one jail and asks its [`Gate`] before anything leaves. [`Network`] is the way
//! out that all gateways share.

mod address;
mod bill;
mod body;
mod egress;
mod exchange;
mod gate;
mod hooks;
mod mcp;
mod network;
mod redact;
mod relay;
mod reply;
mod server;
#[cfg(test)]
mod tests;
mod tools;

pub(crate) use address::Address;
pub(crate) use gate::{Charge, Gate, Reach, Turn};
pub use mcp::McpServer;
pub(crate) use network::Network;
pub(crate) use relay::Model;
pub(crate) use server::Gateway;
