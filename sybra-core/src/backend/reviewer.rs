//! What decides whether a change is good.

use std::path::Path;

use async_trait::async_trait;
use serde_json::Value;

use super::{Command, Output};
use crate::model::{Commit, FileChange, Hunk, ObjectId, Result, Usd, Verdict};

/// Judges one revision of a session.
///
/// A reviewer runs on the host, and the change is written by an agent: run any part of it only
/// through [`ReviewContext::exec`]. An error or a panic is not a pass.
#[async_trait]
pub trait Reviewer: Send + Sync + 'static {
    /// The name that it is registered, required and recorded under.
    fn name(&self) -> &str;

    /// Gives a verdict. It is kept, so a revision that passed is not reviewed again.
    async fn review(&self, cx: &dyn ReviewContext) -> Result<Verdict>;
}

/// The revision that a [`Reviewer`] is asked about. Sybra implements it, and may add methods.
///
/// [`exec`](Self::exec) and [`agent`](Self::agent) work in a sandboxed copy of the revision. It is
/// made at first use, belongs to this reviewer alone, and is thrown away after the verdict.
#[async_trait]
pub trait ReviewContext: super::Sealed + Send + Sync {
    /// What the session was asked to do.
    fn task(&self) -> &str;

    /// The shell commands in the repository's trusted `checks`.
    fn checks(&self) -> &[String];

    /// The commit that the change starts from.
    fn base(&self) -> &ObjectId;

    /// The session's commits, oldest first.
    fn commits(&self) -> &[Commit];

    /// The files that differ.
    fn files(&self) -> &[FileChange];

    /// The changed lines of one file.
    async fn hunks(&self, path: &Path) -> Result<Vec<Hunk>>;

    /// The patch of all the files that are not collapsed.
    async fn patch(&self) -> Result<Vec<u8>>;

    /// The patch of one file, collapsed or not.
    async fn file_patch(&self, path: &Path) -> Result<Vec<u8>>;

    /// The bytes of any file of the revision, if it has one at `path`.
    async fn content(&self, path: &Path) -> Result<Option<Vec<u8>>>;

    /// Runs a command in the copy, to its end.
    async fn exec(&self, command: Command) -> Result<Output>;

    /// Has an agent answer a question in the copy. Whatever would need a person is denied.
    async fn agent(&self, question: Consultation) -> Result<Value>;
}

/// A question for [`ReviewContext::agent`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Consultation {
    /// The agent's first message.
    pub prompt: String,
    /// The JSON Schema that its answer must meet.
    pub schema: Value,
    /// The provider. The default is another than the session's, where one is usable.
    pub provider: Option<String>,
    /// The model. The default is the provider's own.
    pub model: Option<String>,
    /// The most that it may spend. The default is that of any run.
    pub max_cost: Option<Usd>,
}

impl Consultation {
    /// `prompt`, to be answered with JSON that meets `schema`.
    pub fn new(prompt: impl Into<String>, schema: Value) -> Self {
        Self { prompt: prompt.into(), schema, provider: None, model: None, max_cost: None }
    }
}
