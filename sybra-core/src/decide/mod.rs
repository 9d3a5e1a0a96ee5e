//! The rules. Nothing here does I/O or reads a clock.

pub(crate) mod risk;
pub(crate) mod rule;
