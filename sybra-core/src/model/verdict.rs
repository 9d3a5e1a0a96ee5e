//! What people and reviewers say about a change.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::change::serialize_path;
use super::{path_text, words};

/// What one reviewer makes of one revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verdict {
    /// The reviewer's name. Sybra fills it in.
    pub reviewer: String,
    /// Whether the revision passes.
    pub ruling: Ruling,
    /// Why, in words that the agent can act on.
    pub summary: String,
    /// Remarks on single lines.
    pub comments: Vec<Comment>,
}

impl Verdict {
    /// The revision is good.
    pub fn pass(summary: impl Into<String>) -> Self {
        Self::new(Ruling::Passed, summary)
    }

    /// The revision needs more work.
    pub fn fail(summary: impl Into<String>) -> Self {
        Self::new(Ruling::Failed, summary)
    }

    /// The reviewer has nothing to judge by. This is not a pass.
    pub fn abstain(summary: impl Into<String>) -> Self {
        Self::new(Ruling::Abstained, summary)
    }

    pub(crate) fn new(ruling: Ruling, summary: impl Into<String>) -> Self {
        Self { reviewer: String::new(), ruling, summary: summary.into(), comments: Vec::new() }
    }

    /// Adds remarks on single lines.
    #[must_use]
    pub fn with_comments(mut self, comments: impl IntoIterator<Item = Comment>) -> Self {
        self.comments.extend(comments);
        self
    }

    /// Whether the ruling is [`Ruling::Passed`].
    pub fn passed(&self) -> bool {
        self.ruling == Ruling::Passed
    }
}

/// Whether a revision passes a reviewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ruling {
    /// It does.
    Passed,
    /// It does not.
    Failed,
    /// The reviewer had nothing to judge by.
    Abstained,
    /// The reviewer returned an error or panicked.
    Broke,
}

words!(Ruling, "a ruling" {
    Passed = "passed",
    Failed = "failed",
    Abstained = "abstained",
    Broke = "broke",
});

/// A remark on one line. `Display` writes it as `path:line: text`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Comment {
    /// The file, from the root of the repository.
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    /// The line, from 1, in the file as the session has it.
    pub line: u32,
    /// The remark.
    pub text: String,
}

impl Comment {
    /// `text`, about one line of the file at `path`.
    pub fn new(path: impl Into<PathBuf>, line: u32, text: impl Into<String>) -> Self {
        Self { path: path.into(), line, text: text.into() }
    }
}

impl fmt::Display for Comment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", path_text(&self.path), self.line, self.text)
    }
}
