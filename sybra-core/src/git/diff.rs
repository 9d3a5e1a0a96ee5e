//! Which files differ between two trees, and what they hold.
//!
//! No attribute of the newer tree is consulted, so a tree cannot change how it is compared.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::bstr::{BStr, BString};
use gix::diff::tree_with_rewrites::{ChangeRef, Options};
use gix::objs::tree::{EntryKind, EntryMode};
use gix::worktree::stack::State;

use super::Objects;
use super::objects::{from_gix, to_gix};
use crate::model::{Context, Error, ErrorKind, FileMode, ObjectId, Result, path_text};

/// The most files and folders that two trees may differ in.
const MAX_CHANGES: usize = 500_000;

/// The largest file whose content is ever held in memory.
pub(crate) const MAX_CONTENT: u64 = 64 << 20;

/// One file that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Delta {
    pub path: PathBuf,
    /// Where it was, if it has been recognised as renamed.
    pub old_path: Option<PathBuf>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// What a tree holds at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub mode: FileMode,
    pub id: ObjectId,
}

impl Objects {
    /// The files that differ between two commits or trees, in the order of their paths.
    pub fn changes(&self, old: &ObjectId, new: &ObjectId) -> Result<Vec<Delta>> {
        self.compare(old, new, None)
    }

    /// Like [`changes`](Self::changes), with a deletion and a similar addition joined as a rename.
    pub fn changes_with_renames(&self, old: &ObjectId, new: &ObjectId) -> Result<Vec<Delta>> {
        // The search for renames cannot be interrupted, so the plain pass enforces the limit.
        let plain = self.changes(old, new)?;
        if plain.iter().all(|file| file.old.is_some()) || plain.iter().all(|f| f.new.is_some()) {
            return Ok(plain);
        }
        self.compare(old, new, Some(gix::diff::Rewrites::default()))
    }

    fn compare(
        &self,
        old: &ObjectId,
        new: &ObjectId,
        rewrites: Option<gix::diff::Rewrites>,
    ) -> Result<Vec<Delta>> {
        let (old, new) = (self.find_tree(old)?, self.find_tree(new)?);
        let (mut deltas, mut visited) = (Vec::new(), 0);
        let outcome = gix::diff::tree_with_rewrites(
            gix::objs::TreeRefIter::from_bytes(&old.data, self.repo.object_hash()),
            gix::objs::TreeRefIter::from_bytes(&new.data, self.repo.object_hash()),
            &mut self.comparer()?,
            &mut Default::default(),
            &self.repo.objects,
            |change| {
                deltas.extend(delta(change));
                visited += 1;
                Ok(if visited > MAX_CHANGES {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            },
            Options { location: Some(gix::diff::tree::recorder::Location::Path), rewrites },
        );
        if visited > MAX_CHANGES {
            let message = format!("the change touches over {MAX_CHANGES} files and folders");
            return Err(Error::new(ErrorKind::TooLarge, message)
                .with_hint("have the agent ignore or delete what it generated"));
        }
        outcome.or_fail(ErrorKind::Git, "compare two trees")?;
        deltas.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(deltas)
    }

    /// What gix measures the likeness of files with. It knows no attributes.
    pub(super) fn comparer(&self) -> Result<gix::diff::blob::Platform> {
        let mode = gix::diff::blob::pipeline::Mode::ToGit;
        let mut comparer =
            gix::diff::resource_cache(&self.repo, mode, self.stack(Vec::new()), Default::default())
                .or_fail(ErrorKind::Git, "prepare to compare files")?;
        comparer.filter.options.large_file_threshold_bytes = MAX_CONTENT;
        Ok(comparer)
    }

    pub(super) fn find_tree(&self, treeish: &ObjectId) -> Result<gix::Tree<'_>> {
        let tree = self.repo.find_object(to_gix(treeish)).and_then(gix::Object::peel_to_tree);
        tree.or_fail(ErrorKind::Git, format_args!("read the tree of {treeish}"))
    }

    /// The file at `path` in a commit or tree.
    pub fn entry(&self, treeish: &ObjectId, path: &Path) -> Result<Option<Entry>> {
        let names = path.as_os_str().as_bytes().split(|byte| *byte == b'/');
        let found = self.find_tree(treeish)?.lookup_entry(names);
        let found = found.or_fail(ErrorKind::Git, format_args!("look up {}", path_text(path)))?;
        Ok(found.and_then(|found| entry(found.mode(), found.object_id())))
    }

    /// A file's bytes, unless it has more than [`MAX_CONTENT`]. A submodule reads as in a patch.
    pub fn content(&self, file: &Entry) -> Result<Option<Vec<u8>>> {
        let Entry { mode, id } = file;
        if *mode == FileMode::Submodule {
            return Ok(Some(format!("Subproject commit {id}\n").into_bytes()));
        }
        let read = || -> gix::Result<_> {
            if self.repo.find_header(to_gix(id))?.size() > MAX_CONTENT {
                return Ok(None);
            }
            Ok(Some(self.repo.find_blob(to_gix(id))?.take_data()))
        };
        read().or_fail(ErrorKind::Git, format_args!("read the file {id}"))
    }

    /// For each of `files`, whether the attributes in `treeish` turn `attribute` on for it.
    pub fn marked(
        &self,
        treeish: &ObjectId,
        attribute: &str,
        files: &[Delta],
    ) -> Result<Vec<bool>> {
        let mut stack = self.attributes(treeish, files)?;
        let mut matches = stack.selected_attribute_matches([attribute]);
        let mut is_marked = |file: &Delta| {
            let path = BStr::new(file.path.as_os_str().as_bytes());
            stack.at_entry(path, None, &self.repo.objects).is_ok_and(|found| {
                found.matching_attributes(&mut matches);
                matches.iter_selected().any(|found| {
                    let state = found.assignment.state;
                    state.is_set() || state.as_bstr().is_some_and(|value| value == "true")
                })
            })
        };
        Ok(files.iter().map(&mut is_marked).collect())
    }

    /// The attributes that `treeish` has for the folders of `files`.
    pub(super) fn attributes(
        &self,
        treeish: &ObjectId,
        files: &[Delta],
    ) -> Result<gix::worktree::Stack> {
        let folders: BTreeSet<_> = files.iter().flat_map(|f| f.path.ancestors().skip(1)).collect();
        let mut sources = Vec::new();
        for path in folders.into_iter().map(|folder| folder.join(".gitattributes")) {
            if let Some(Entry { mode: FileMode::File | FileMode::Executable, id }) =
                self.entry(treeish, &path)?
            {
                sources.push((BString::from(path.as_os_str().as_bytes()), to_gix(&id)));
            }
        }
        sources.sort();
        Ok(self.stack(sources))
    }

    fn stack(&self, sources: Vec<(BString, gix::ObjectId)>) -> gix::worktree::Stack {
        let mut names = Default::default();
        let macros = gix::attrs::Search::new_globals(None::<PathBuf>, &mut Vec::new(), &mut names);
        let attributes = gix::worktree::stack::state::Attributes::new(
            macros.unwrap_or_default(),
            None,
            gix::worktree::stack::state::attributes::Source::IdMapping,
            names,
        );
        let (state, case) =
            (State::AttributesStack(attributes), gix::glob::pattern::Case::Sensitive);
        gix::worktree::Stack::new(self.repo.git_dir(), state, case, Vec::new(), sources)
    }
}

fn delta(change: ChangeRef<'_>) -> Option<Delta> {
    let (location, old_path, old, new) = match change {
        ChangeRef::Addition { location, entry_mode, id, .. } => {
            (location, None, None, entry(entry_mode, id))
        }
        ChangeRef::Deletion { location, entry_mode, id, .. } => {
            (location, None, entry(entry_mode, id), None)
        }
        ChangeRef::Modification { location, previous_entry_mode, previous_id, entry_mode, id } => {
            (location, None, entry(previous_entry_mode, previous_id), entry(entry_mode, id))
        }
        ChangeRef::Rewrite {
            location,
            source_location,
            source_entry_mode,
            source_id,
            entry_mode,
            id,
            ..
        } => {
            let old = entry(source_entry_mode, source_id);
            (location, Some(to_path(source_location)), old, entry(entry_mode, id))
        }
    };
    let differs = old != new || (old.is_some() && old_path.is_some());
    differs.then(|| Delta { path: to_path(location), old_path, old, new })
}

/// A folder is no entry.
pub(super) fn entry(mode: EntryMode, id: gix::ObjectId) -> Option<Entry> {
    let mode = match mode.kind() {
        EntryKind::Tree => return None,
        EntryKind::Blob => FileMode::File,
        EntryKind::BlobExecutable => FileMode::Executable,
        EntryKind::Link => FileMode::Symlink,
        EntryKind::Commit => FileMode::Submodule,
    };
    Some(Entry { mode, id: from_gix(id) })
}

pub(crate) fn to_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// One record for `git update-index -z --index-info`.
pub(crate) fn index_info(path: &Path, stage: u32, version: &Entry) -> Vec<u8> {
    let fields = format!("{} {} {stage}\t", version.mode.octal(), version.id);
    [fields.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
}
