//! The user's view of a tree: its entry among the linked worktrees of their repository.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Site;
use super::checkout::Destination;
use super::folders::{self, exists};
use super::layout::{line, pointer_to};
use crate::backend::Access;
use crate::git::Git;
use crate::model::{Error, ErrorKind, ObjectId, Result, SessionId};
use crate::store::{FileLock, Paths, create_private_dir};

/// The file in which an entry notes its own inode.
const SERIAL: &str = "inode";

/// A session's folder under `worktrees` in the user's git directory.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub dir: PathBuf,
    session_dir: PathBuf,
}

impl Entry {
    pub fn new(paths: &Paths, git_dir: &Path, id: &SessionId) -> Self {
        let dir = git_dir.join("worktrees").join(format!("sybra-{id}"));
        Self { dir, session_dir: paths.session(id).dir().to_owned() }
    }

    /// Whether it exists and leads to the session's folder.
    pub fn is_linked(&self) -> bool {
        read_path(&self.dir.join("gitdir")).is_some_and(|to| to.starts_with(&self.session_dir))
    }

    /// Whether it is the very folder that was made, and no copy of that.
    pub fn is_original(&self) -> bool {
        fs::read_to_string(self.dir.join(SERIAL)).is_ok_and(|noted| noted == self.serial())
    }

    fn serial(&self) -> String {
        self.dir.metadata().map(|found| found.ino()).unwrap_or_default().to_string()
    }

    /// Deletes it, also if it is half made, unless it belongs to another state folder.
    pub fn delete(&self) -> Result<()> {
        if self.is_linked() || read_path(&self.dir.join("gitdir")).is_none() {
            folders::delete(&self.dir)?;
            // As git does, when the last one goes.
            self.dir.parent().map(fs::remove_dir);
        }
        Ok(())
    }
}

impl Site<'_> {
    pub(super) fn entry(&self) -> Entry {
        Entry::new(self.workspace.store.paths(), &self.record.git_dir, self.id())
    }

    /// Adds the entry, on the session's branch, without touching the tree.
    pub(super) async fn link(&self, git: &Git) -> Result<()> {
        let (entry, _lock) = (self.entry(), self.lock_entries().await?);
        // Git names an entry after its folder, and wants that folder empty.
        let stand_in = self.layout.paths.dir().join(entry.dir.file_name().unwrap_or_default());
        entry.delete()?;
        folders::delete(&stand_in)?;
        let add = git.clone().config("worktree.useRelativePaths", "false").call("worktree");
        let add = add.args(["add", "--quiet", "--no-checkout", "--lock", "--reason"]);
        let add = add.arg(format!("remove it with `sybra rm {}`", self.id()));
        add.arg(&stand_in).arg(&self.record.branch).run().await.map_err(|error| {
            error.with_hint(format!(
                "if {} is checked out elsewhere, switch away from it there",
                self.record.branch
            ))
        })?;
        folders::write(&entry.dir.join(SERIAL), entry.serial())?;
        folders::replace(&entry.dir.join("gitdir"), line(&self.layout.pointer()))?;
        folders::delete(&stand_in)
    }

    pub(super) async fn unlink(&self) -> Result<()> {
        let _lock = self.lock_entries().await?;
        self.entry().delete()
    }

    /// Git fails to add a worktree while it can see another that is half made.
    async fn lock_entries(&self) -> Result<FileLock> {
        self.stores.lock().await
    }

    /// What the tree's `.git` file should hold.
    pub(super) fn pointer(&self) -> Vec<u8> {
        let private = self.layout.private(Access::Read).host;
        pointer_to(&if self.layout.remaps { self.entry().dir } else { private })
    }

    /// What it does hold, if it is a small, plain file.
    pub(super) fn read_pointer(&self) -> Option<Vec<u8>> {
        let file = self.layout.pointer();
        file.symlink_metadata().ok().filter(|found| found.is_file() && found.len() < 8192)?;
        fs::read(file).ok()
    }

    /// Puts it right. A correct one is left alone, since a live jail's mount would come off it.
    pub(super) fn write_pointer(&self) -> Result<()> {
        let file = self.layout.pointer();
        if self.read_pointer() == Some(self.pointer()) {
            return Ok(());
        }
        if exists(&file) {
            folders::rename(&file, &self.layout.displaced())?;
        }
        folders::write(&file, self.pointer())
    }

    /// Git for the entry. It works in an empty folder, so that it cannot look at the tree.
    fn entry_git(&self, index: &Path) -> Result<Git> {
        let tree = self.layout.file("void");
        create_private_dir(&tree)?;
        Ok(Destination { tree: &tree, index }.aim(Git::new(self.env(), &self.entry().dir)?))
    }

    /// The branch that the user has the worktree on, by its full name.
    pub(super) async fn users_branch(&self) -> Result<Option<String>> {
        let entry = self.entry().dir;
        if exists(&entry.join("reftable")) {
            let ask = Git::new(self.env(), &entry)?.call("symbolic-ref").args(["--quiet", "HEAD"]);
            return Ok(ask.optional().await?.map(|found| found.text()));
        }
        let head = fs::read_to_string(entry.join("HEAD")).unwrap_or_default();
        Ok(head.trim_end().strip_prefix("ref: ").map(str::to_owned))
    }

    /// Whether the user's index has nothing but `commit` in it.
    pub(super) async fn shows(&self, commit: &ObjectId) -> Result<bool> {
        let git = self.entry_git(&self.entry().dir.join("index"))?.borrowing([self.stores.work()]);
        let compare = git.call("diff-index").args(["--cached", "--quiet", commit.as_str()]);
        Ok(compare.optional().await?.is_some())
    }

    /// Makes the user's index match `commit`, so that their `git status` shows what is uncommitted.
    pub(super) async fn show(&self, commit: &ObjectId) -> Result<()> {
        if self.users_branch().await? != Some(self.branch_ref()) {
            return Ok(());
        }
        let entry = self.entry().dir;
        let (index, draft) = (entry.join("index"), entry.join("index.sybra"));
        if exists(&entry.join("index.lock")) {
            let message = format!("git is at work in the worktree of session {}", self.id());
            return Err(Error::new(ErrorKind::Busy, message).with_hint("try again when it ends"));
        }
        let submodules = self.submodules(commit).await?;
        folders::delete(&draft)?;
        folders::delete(&draft.with_added_extension("lock"))?;
        let had_index = exists(&index);
        if had_index {
            folders::copy_index(&index, &draft).await?;
        }

        let git = self.entry_git(&draft)?;
        git.call("read-tree").args(["--reset", "-i", commit.as_str()]).run().await?;
        if exists(&entry.join("info/sparse-checkout")) {
            git.call("sparse-checkout").arg("reapply").output().await?;
        }
        if !submodules.is_empty() {
            // This keeps the user's `git status` from running what a submodule's settings name.
            let paths = submodules.iter().map(|(path, _)| [path.as_os_str().as_bytes(), b"\0"]);
            let skip = git.call("update-index").args(["--skip-worktree", "-z", "--stdin"]);
            skip.input(paths.flatten().flatten().copied().collect::<Vec<_>>()).run().await?;
        }
        if had_index {
            folders::copy_time(&index, &draft)?;
        }
        folders::rename(&draft, &index)
    }
}

/// The path that a file of one line holds.
pub(super) fn read_path(file: &Path) -> Option<PathBuf> {
    let content = fs::read(file).ok()?;
    Some(OsStr::from_bytes(content.strip_suffix(b"\n")?).into())
}
