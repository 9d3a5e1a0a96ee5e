//! A session's worktree: creating it, taking snapshots of it, and putting it back or away.

mod stores;

pub(crate) use stores::Stores;
