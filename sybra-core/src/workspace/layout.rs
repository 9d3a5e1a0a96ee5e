//! Where a workspace's files are, on the host and inside a jail.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::backend::{Access, Mount, SandboxCapabilities};
use crate::model::Result;
use crate::store::{FileLock, SessionPaths, create_private_dir};

/// What stays read-only in the agent's git directory where the user's git reads it too, since each
/// could make that git run a program or read another repository.
const SEALED: &[&str] = &[
    "commondir",
    "config",
    "config.worktree",
    "hooks",
    "info",
    "modules",
    "objects/info/alternates",
];

/// The workspace's part of a session's folder.
///
/// Where the sandbox remaps paths, `tree/.git` names the user's linked worktree, and a jail sees
/// another file in its place. Elsewhere it names the agent's git directory for everyone.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub paths: SessionPaths,
    pub remaps: bool,
}

impl Layout {
    pub fn new(paths: SessionPaths, sandbox: SandboxCapabilities) -> Self {
        Self { paths, remaps: sandbox.remaps_paths }
    }

    pub async fn lock(&self) -> Result<FileLock> {
        create_private_dir(self.paths.dir())?;
        FileLock::take(self.file("workspace.lock")).await
    }

    pub fn tree(&self) -> PathBuf {
        self.paths.tree()
    }

    /// The tree's `.git` file.
    pub fn pointer(&self) -> PathBuf {
        self.tree().join(".git")
    }

    /// Where the tree goes when it is put away.
    pub fn kept(&self) -> PathBuf {
        self.file("kept")
    }

    /// A new place for something that is in the way of a repair, and could hold work.
    pub fn displaced(&self) -> PathBuf {
        self.file(&format!("displaced-{}", uuid::Uuid::new_v4().simple()))
    }

    /// Describes what the last snapshot was taken of.
    pub fn receipt(&self) -> PathBuf {
        self.file("receipt.json")
    }

    /// Holds what the host writes for git inside to read.
    pub fn settings(&self) -> PathBuf {
        self.file("settings")
    }

    /// What a jail sees in place of [`pointer`](Self::pointer).
    pub fn inner_pointer(&self) -> PathBuf {
        self.settings().join("gitfile")
    }

    /// The agent's git directory.
    pub fn private(&self, access: Access) -> Mount {
        self.git_dir("git", access)
    }

    /// The git directory that snapshots are made with.
    pub fn shadow(&self, access: Access) -> Mount {
        self.git_dir("shadow", access)
    }

    /// The tree and the agent's git directory, for a jail that works in them.
    pub fn working_mounts(&self) -> Vec<Mount> {
        let private = self.private(Access::Write);
        let mut mounts = vec![Mount::write(self.tree()), private.clone()];
        if self.remaps {
            mounts.push(Mount::read(self.inner_pointer()).at(self.pointer()));
        } else {
            mounts.push(Mount::read(self.pointer()));
            mounts.extend(SEALED.iter().map(|name| Mount::read(private.host.join(name))));
        }
        mounts
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.paths.dir().join(name)
    }

    fn git_dir(&self, name: &str, access: Access) -> Mount {
        let mut mount = Mount::read(self.file(name));
        mount.access = access;
        if self.remaps { mount.at(Path::new("/run/sybra").join(name)) } else { mount }
    }
}

/// The content of a `.git` file that leads to `git_dir`.
pub(super) fn pointer_to(git_dir: &Path) -> Vec<u8> {
    [b"gitdir: ", &*line(git_dir)].concat()
}

/// A path as a line of one of git's files.
pub(super) fn line(path: &Path) -> Vec<u8> {
    [path.as_os_str().as_bytes(), b"\n"].concat()
}
