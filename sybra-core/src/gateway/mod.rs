//! The sandbox's one door, and the only HTTP server: the model route, egress, hooks and host tools.

mod gate;

pub(crate) use gate::{Charge, Gate, Reach, Turn};
