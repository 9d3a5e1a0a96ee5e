//! The agents that Sybra can run.

#[cfg(feature = "testing")]
pub mod testing;
