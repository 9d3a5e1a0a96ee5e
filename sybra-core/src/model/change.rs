//! A change to a repository, as a review describes it: commits, files and lines.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::{ObjectId, Timestamp, words};

/// What happened to one file between a review's base and its revision.
///
/// In JSON, a path that is not UTF-8 has its other bytes written as `\xff`. Methods that take a
/// path accept that spelling too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileChange {
    /// Where the file is, or was if it is deleted, from the root of the repository.
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    /// Where it was, if it is renamed.
    #[serde(serialize_with = "serialize_optional_path")]
    pub old_path: Option<PathBuf>,
    /// What happened to it.
    pub status: FileStatus,
    /// How many lines it gains. Zero for a binary file.
    pub added: u32,
    /// How many lines it loses. Zero for a binary file.
    pub removed: u32,
    /// What it was, unless it is added.
    pub old_mode: Option<FileMode>,
    /// What it is, unless it is deleted.
    pub new_mode: Option<FileMode>,
    /// The object that it was, unless it is added.
    pub old_id: Option<ObjectId>,
    /// The object that it is, unless it is deleted.
    pub new_id: Option<ObjectId>,
    /// Whether it has no lines to show. Its bytes decide that, never an attribute.
    pub binary: bool,
    /// Whether some of the change has not been committed.
    pub uncommitted: bool,
    /// Whether it is a lockfile, generated or huge, and so is shown only when asked for.
    pub collapsed: bool,
    /// Why it deserves a closer look.
    pub flags: Vec<Flag>,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileStatus {
    /// It is new.
    Added,
    /// Its content or its mode differs.
    Modified,
    /// It is gone.
    Deleted,
    /// It has moved, and may differ too.
    Renamed,
}

words!(FileStatus, "a file's status" {
    Added = "added",
    Modified = "modified",
    Deleted = "deleted",
    Renamed = "renamed",
});

/// What git records a path to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileMode {
    /// An ordinary file.
    File,
    /// A file that can be run.
    Executable,
    /// A symbolic link, whose content is its target.
    Symlink,
    /// A commit of another repository.
    Submodule,
}

words!(FileMode, "a file's mode" {
    File = "file",
    Executable = "executable",
    Symlink = "symlink",
    Submodule = "submodule",
});

impl FileMode {
    /// The mode as git writes it, such as `100644`.
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
        }
    }
}

/// A reason to look closely at a file: most of these take effect outside the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flag {
    /// It configures continuous integration.
    Ci,
    /// It is a git hook, or installs one.
    Hooks,
    /// It sets git attributes, which pick filters and can hide diffs.
    Attributes,
    /// It is a submodule, or lists them.
    Submodule,
    /// It is, or was, a symbolic link.
    Symlink,
    /// It configures or instructs a coding agent, or Sybra.
    AgentSettings,
    /// An editor or a shell acts on it when the folder is opened.
    EditorSettings,
    /// It gains the markers of an unresolved conflict.
    ConflictMarkers,
}

words!(Flag, "a flag" {
    Ci = "ci",
    Hooks = "hooks",
    Attributes = "attributes",
    Submodule = "submodule",
    Symlink = "symlink",
    AgentSettings = "agent_settings",
    EditorSettings = "editor_settings",
    ConflictMarkers = "conflict_markers",
});

/// One of a session's commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Commit {
    /// Its id.
    pub id: ObjectId,
    /// The first line of its message.
    pub subject: String,
    /// The rest of its message.
    pub body: String,
    /// Its author, as `Name <address>`.
    pub author: String,
    /// When it was written.
    pub time: Timestamp,
    /// The files to which it adds something that the revision no longer has. That content lands
    /// with the commit unless it is squashed, so the patch lists it after the last file.
    #[serde(serialize_with = "serialize_paths")]
    pub history_only: Vec<PathBuf>,
}

/// A run of changed lines, with up to three unchanged ones around it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Hunk {
    /// The line that opens it in a patch, such as `@@ -1,4 +1,5 @@`.
    pub header: String,
    /// Its lines.
    pub lines: Vec<HunkLine>,
}

/// One line of a [`Hunk`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HunkLine {
    /// Which side it is on.
    pub kind: LineKind,
    /// Its number in the old file, from 1, unless it is added.
    pub old: Option<u32>,
    /// Its number in the new file, from 1, unless it is removed.
    pub new: Option<u32>,
    /// Its text, without the final `\n`. It can hold any control character: escape it for display.
    pub text: String,
}

/// Which side of a change a line is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LineKind {
    /// Both.
    Context,
    /// The new one.
    Added,
    /// The old one.
    Removed,
}

words!(LineKind, "a kind of line" { Context = "context", Added = "added", Removed = "removed" });

impl LineKind {
    /// The character that starts such a line in a patch.
    pub fn sign(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}

/// A path as text that keeps two different paths apart.
pub(crate) fn path_text(path: &Path) -> Cow<'_, str> {
    if let Some(text) = path.to_str() {
        return text.into();
    }
    let chunks = path.as_os_str().as_bytes().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

pub(super) fn serialize_path<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path_text(path))
}

fn serialize_optional_path<S: Serializer>(
    path: &Option<PathBuf>,
    to: S,
) -> Result<S::Ok, S::Error> {
    path.as_deref().map(path_text).serialize(to)
}

pub(crate) fn serialize_paths<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(paths.iter().map(|path| path_text(path)))
}
