//! Git on the host: the one way to run the program, and the only module that names `gix`.
//!
//! Nothing here may be pointed at a git directory or a tree that an agent can write.

mod diff;
mod diff_text;
mod files;
mod filters;
mod history;
mod lookup;
mod merge;
mod objects;
mod program;
mod settings;
mod transfer;

pub(crate) use diff::{Delta, Entry, MAX_CONTENT, index_info, to_path};
pub(crate) use diff_text::{Edit, binary_literal, edits, quoted};
pub(crate) use filters::FILTER_STEPS;
pub(crate) use history::{Author, RawCommit};
pub(crate) use merge::{Blend, Footprint, Sides};
pub(crate) use objects::Objects;
pub(crate) use program::{Git, failure};
pub(crate) use settings::GitSettings;
pub(crate) use transfer::{Range, relay};
