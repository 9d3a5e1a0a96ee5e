//! The files that people edit: reading them kindly, and rewriting them without loss.

mod disk;
pub(super) mod fields;
mod folder;
pub(super) mod yaml;

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

pub(super) use self::disk::{Lock, Source, blocking, create_dir, io_error, read, write};
pub(super) use self::folder::{Document, Draft, Editable, Folder};
use crate::Error;

/// What a folder holds. A broken file is a problem here, and hides nothing else.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Listing<T> {
    /// What could be read.
    pub items: Vec<T>,
    /// What is wrong with the rest.
    pub problems: Vec<Problem>,
}

impl<T> Listing<T> {
    pub(super) fn map<U>(self, convert: impl FnMut(T) -> U) -> Listing<U> {
        Listing { items: self.items.into_iter().map(convert).collect(), problems: self.problems }
    }
}

/// A mistake in a file. `Display` writes it as `file:line: message`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Problem {
    /// The file.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: u32,
    /// What is wrong. It can quote the file, so escape it like any outside text.
    pub message: String,
}

impl Problem {
    pub(super) fn new(file: impl Into<PathBuf>, line: u32, message: impl fmt::Display) -> Self {
        Self { file: file.into(), line, message: format!("{:.500}", message.to_string()) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.display(), self.line, self.message)
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::invalid(problem.to_string()).with_hint("correct the file; it has not been changed")
    }
}
