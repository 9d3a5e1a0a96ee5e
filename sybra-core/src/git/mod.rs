//! Git on the host: the one way to run the program, and the only module that names `gix`.
//!
//! Nothing here may be pointed at a git directory or a tree that an agent can write.

mod objects;
mod program;

pub(crate) use objects::Objects;
pub(crate) use program::{Call, Git, failure};
