//! Where things are in the state folder. Every folder that Sybra makes there is mode 0700.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::model::{Context, Result, SessionId};

/// The layout of a state folder.
#[derive(Clone, Debug)]
pub(crate) struct Paths {
    root: PathBuf,
}

impl Paths {
    /// Makes the folders that are missing. Paths come out canonical, as sandboxes need them.
    pub(super) fn create(root: &Path) -> Result<Self> {
        create_private_dir(root)?;
        let paths = Self { root: root.canonicalize().on_path("resolve", root)? };
        for dir in [paths.journals(), paths.sessions(), paths.repos(), paths.trash()] {
            create_private_dir(&dir)?;
        }
        Ok(paths)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn database(&self) -> PathBuf {
        self.root.join("state/sybra.db")
    }

    /// Says where the state folder was when it was last opened.
    pub fn location(&self) -> PathBuf {
        self.root.join("state/location")
    }

    pub(super) fn journals(&self) -> PathBuf {
        self.root.join("state/journals")
    }

    pub(super) fn journal(&self, id: &SessionId) -> PathBuf {
        self.journals().join(format!("{id}.ndjson"))
    }

    /// Holds one folder for each session.
    pub fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// Holds the object stores of each repository.
    pub fn repos(&self) -> PathBuf {
        self.root.join("repos")
    }

    /// Holds the trees that are checked out ahead of their sessions.
    pub fn spares(&self) -> PathBuf {
        self.root.join("spares")
    }

    /// Holds the journal of each merge that is under way or was cut short.
    pub fn landings(&self) -> PathBuf {
        self.root.join("state/landings")
    }

    /// Where folders are moved to be deleted later, since a rename is quick and deleting is not.
    pub fn trash(&self) -> PathBuf {
        self.root.join("trash")
    }

    pub fn session(&self, id: &SessionId) -> SessionPaths {
        SessionPaths(self.sessions().join(id.as_str()))
    }
}

/// The layout of one session's folder. Of these, a jail is given only the tree, home and temp.
#[derive(Clone, Debug)]
pub(crate) struct SessionPaths(PathBuf);

impl SessionPaths {
    pub fn dir(&self) -> &Path {
        &self.0
    }

    /// The worktree, or the working folder of a session without a workspace.
    pub fn tree(&self) -> PathBuf {
        self.0.join("tree")
    }

    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// What the provider builds for the agent to read.
    pub fn assets(&self) -> PathBuf {
        self.0.join("assets")
    }

    /// Holds one folder for each open jail.
    pub fn jails(&self) -> PathBuf {
        self.0.join("jails")
    }

    /// The last frame of an interactive run that has ended.
    pub fn frame(&self) -> PathBuf {
        self.0.join("frame.txt")
    }

    /// Held while the session is being created, and for the whole life of a scratch session.
    pub fn creator_lock(&self) -> PathBuf {
        self.0.join("creator.lock")
    }

    /// Held by the session's owner, and by a command that needs there to be none.
    pub fn owner_lock(&self) -> PathBuf {
        self.0.join("owner.lock")
    }
}

/// Creates a folder and any missing parents, for the user alone.
pub(crate) fn create_private_dir(dir: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).on_path("create", dir)
}
