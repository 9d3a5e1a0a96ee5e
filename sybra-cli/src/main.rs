//! Sybra.
fn main() {}
