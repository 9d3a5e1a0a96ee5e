//! The rules. Nothing here does I/O or reads a clock.

pub(crate) mod approvals;
pub(crate) mod budget;
pub(crate) mod failover;
pub(crate) mod lifecycle;
pub(crate) mod output;
pub(crate) mod risk;
pub(crate) mod rule;
pub(crate) mod watchdog;

/// Makes a property test try the same cases on every run.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
