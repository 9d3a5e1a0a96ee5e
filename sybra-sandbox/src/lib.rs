//! Sybra.
