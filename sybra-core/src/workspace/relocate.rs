//! Following a repository that the user has moved.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::Site;
use super::folders::{self, children};
use super::layout::line;
use super::link::{Entry, read_path};
use super::source::Source;
use crate::git::to_path;
use crate::model::{Context, Result};

impl Site<'_> {
    /// Finds the repository's new place, if it has one, and points the workspace at that.
    pub(super) async fn follow_repo(&mut self) -> Result<()> {
        let found = match self.repaired() {
            None if self.has_repo() => return Ok(()),
            None => self.search().await,
            Some(git_dir) => Some(Source::around(self.env(), &git_dir).await?),
        };
        let Some(source) = found else { return Ok(()) };
        let was_sound = self.read_pointer() == Some(self.pointer()) || self.repaired().is_some();
        folders::replace(&self.stores.origin_file(), line(&source.git_dir))?;
        (self.record.repo, self.record.git_dir) = (source.main_checkout(), source.git_dir);
        if was_sound && self.layout.remaps {
            // A new file would not have the mount that covers this one in a live jail.
            let (file, mut open) = (self.layout.pointer(), File::options());
            let opened = open.write(true).truncate(true).custom_flags(libc::O_NOFOLLOW).open(&file);
            opened.and_then(|mut it| it.write_all(&self.pointer())).on_path("write", &file)?;
        }
        self.save().await
    }

    /// The git directory that `git worktree repair` has named in the tree.
    fn repaired(&self) -> Option<PathBuf> {
        let pointer = self.read_pointer().filter(|found| *found != self.pointer())?;
        let named = to_path(pointer.strip_prefix(b"gitdir: ")?.strip_suffix(b"\n")?);
        let git_dir = named.ancestors().nth(2)?.canonicalize().ok()?;
        (self.is_users(&git_dir) && self.entry_in(&git_dir).is_linked()).then_some(git_dir)
    }

    /// Looks where another session has found it, where the user is, and beside where it was.
    async fn search(&self) -> Option<Source> {
        let beside = children(self.record.repo.parent()?).into_iter();
        let renamed = beside.flat_map(|dir| [dir.join(".git"), dir]);
        // Nobody has pointed to these, and one can be a backup.
        let renamed = renamed.filter(|git_dir| self.entry_in(git_dir).is_original());
        let named =
            [read_path(&self.stores.origin_file()), self.env().get_os("PWD").map(Into::into)];
        for dir in named.into_iter().flatten().chain(renamed) {
            if let Ok(source) = Source::around(self.env(), &dir).await
                && self.is_users(&source.git_dir)
                && self.belongs_in(&source).await
            {
                return Some(source);
            }
        }
        None
    }

    /// Whether `source` has whatever this session has left in its repository.
    async fn belongs_in(&self, source: &Source) -> bool {
        if self.record.checked_out {
            return self.entry_in(&source.git_dir).is_linked();
        }
        let trace = match self.record.published {
            Some(_) => self.branch_ref(),
            None => self.record.start.to_string(),
        };
        source.resolve(&trace).await.is_ok_and(|found| found.is_some())
    }

    /// An agent can write nowhere but in the state folder, so it cannot have forged any other.
    fn is_users(&self, git_dir: &Path) -> bool {
        !git_dir.starts_with(self.workspace.store.paths().root())
    }

    fn entry_in(&self, git_dir: &Path) -> Entry {
        Entry::new(self.workspace.store.paths(), git_dir, self.id())
    }
}
