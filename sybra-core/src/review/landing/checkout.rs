//! A checkout of the user's: finding the one that has a branch, and holding its index.

use std::fs::{self, Metadata};
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::model::{Context, Error, ErrorKind, ObjectId, Result};
use crate::review::Repo;

/// How long to wait for another git command to let go of the index.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The files in which git names a branch that it will come back to, with what it is doing.
const RETURNING: [(&str, &str); 3] = [
    ("rebase-merge/head-name", "rebase"),
    ("rebase-apply/head-name", "rebase"),
    ("BISECT_START", "bisection"),
];

/// What git leaves while an operation on the current branch is unfinished.
const UNFINISHED: [(&str, &str); 4] = [
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("rebase-apply", "series of patches"),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Checkout {
    pub tree: PathBuf,
    pub git_dir: PathBuf,
}

impl Checkout {
    /// The checkout that has `branch`, if one does. It is never one in the state folder `state`.
    pub async fn holding(repo: &Repo, branch: &str, state: &Path) -> Result<Option<Self>> {
        let mut holders = Vec::new();
        for checkout in Self::all(repo) {
            let returns_to = |file: &str| {
                let name = fs::read_to_string(checkout.git_dir.join(file)).unwrap_or_default();
                name.trim_end().trim_start_matches("refs/heads/") == branch
            };
            if let Some((_, operation)) = RETURNING.iter().find(|(file, _)| returns_to(file)) {
                return Err(checkout.in_the_middle_of(operation));
            }
            if checkout.has(repo, branch).await? {
                holders.push(checkout);
            }
        }
        let refuse = |checkout: &Self, why: &str, hint: &str| {
            let message =
                format!("`{branch}` is checked out in {}, {why}", checkout.tree.display());
            Err(Error::new(ErrorKind::WrongState, message).with_hint(hint))
        };
        match &holders[..] {
            [first, _, ..] => {
                refuse(first, "and elsewhere too", "switch one of them to another branch")
            }
            [one] if one.tree.starts_with(state) => {
                refuse(one, "which is a session's worktree", "merge into a branch of your own")
            }
            [one] if !one.exists() => {
                refuse(one, "which is missing", "bring it back, or run `git worktree prune`")
            }
            _ => Ok(holders.pop()),
        }
    }

    fn all(repo: &Repo) -> Vec<Self> {
        let (tree, git_dir) = (repo.workspace.repo.clone(), repo.workspace.git_dir.clone());
        let linked = fs::read_dir(git_dir.join("worktrees")).into_iter().flatten().flatten();
        let linked = linked.filter_map(|entry| {
            let git_dir = entry.path();
            let pointer = fs::read(git_dir.join("gitdir")).ok()?;
            let pointer = git_dir.join(crate::git::to_path(pointer.trim_ascii_end()));
            let tree = pointer.parent()?;
            Some(Self { tree: tree.canonicalize().unwrap_or_else(|_| tree.into()), git_dir })
        });
        (tree != git_dir).then_some(Self { tree, git_dir }).into_iter().chain(linked).collect()
    }

    async fn has(&self, repo: &Repo, branch: &str) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        let head = fs::read_to_string(self.git_dir.join("HEAD")).unwrap_or_default();
        if head.trim_end().strip_prefix("ref: ") == Some(&name) {
            return Ok(true);
        }
        let alias = head.trim_end().strip_prefix("ref: ").map(|to| repo.workspace.git_dir.join(to));
        let is_plain = |file: PathBuf| match fs::read(file) {
            Ok(content) => !content.starts_with(b"ref:"),
            Err(error) => error.kind() == NotFound,
        };
        if alias.is_none_or(is_plain) {
            return Ok(false);
        }
        // HEAD is in a reftable, or names a branch that is an alias of another.
        let git = repo.git.clone().env("GIT_DIR", &self.git_dir);
        let head = git.call("symbolic-ref").args(["--quiet", "HEAD"]).output().await?;
        Ok(head.text() == name)
    }

    pub fn exists(&self) -> bool {
        self.tree.is_dir() && self.git_dir.is_dir()
    }

    /// Refuses unless the checkout still has `branch`, and git is not in the middle of something.
    pub async fn check_idle(&self, repo: &Repo, branch: &str) -> Result<()> {
        if let Some((_, what)) =
            UNFINISHED.iter().find(|(file, _)| self.git_dir.join(file).exists())
        {
            return Err(self.in_the_middle_of(what));
        }
        if self.has(repo, branch).await? {
            return Ok(());
        }
        let message = format!("{} has just left `{branch}`", self.tree.display());
        Err(Error::new(ErrorKind::Busy, message).with_hint("try again"))
    }

    fn in_the_middle_of(&self, operation: &str) -> Error {
        let message = format!("{} is in the middle of a {operation}", self.tree.display());
        Error::new(ErrorKind::WrongState, message).with_hint("finish or abort it, then merge again")
    }

    /// Turns `git` to this checkout.
    pub fn aim(&self, git: Git) -> Git {
        git.env("GIT_DIR", &self.git_dir).work_tree(&self.tree)
    }

    /// Takes git's own lock on the index, unless the landing of `commit` has it already. The lock
    /// appears whole and names that commit, so it is never mistaken for anyone else's.
    pub async fn lock(&self, commit: &ObjectId) -> Result<()> {
        if self.is_locked_for(commit) {
            return Ok(());
        }
        let (claim, lock) = (self.own_file(commit.as_str()), self.git_dir.join("index.lock"));
        fs::write(&claim, token(commit)).on_path("write", &claim)?;
        let deadline = tokio::time::Instant::now() + LOCK_PATIENCE;
        loop {
            match fs::hard_link(&claim, &lock) {
                Err(error) if error.kind() == AlreadyExists => {}
                linked => return linked.on_path("create", &lock),
            }
            if tokio::time::Instant::now() > deadline {
                let message = format!("another git command is using {}", self.tree.display());
                let hint = format!("wait for it, or delete {} if none runs", lock.display());
                return Err(Error::new(ErrorKind::Busy, message).with_hint(hint));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn is_locked_for(&self, commit: &ObjectId) -> bool {
        fs::read(self.git_dir.join("index.lock")).is_ok_and(|held| held == token(commit).as_bytes())
    }

    /// Whether the landing of `commit` has locked the index, and has not itself unlocked it.
    pub fn is_claimed_for(&self, commit: &ObjectId) -> bool {
        self.own_file(commit.as_str()).exists()
    }

    /// Removes all that the landing of `commit` has put in the git directory.
    pub fn unlock(&self, commit: &ObjectId) -> Result<()> {
        remove(&self.own_file(commit.as_str()))?;
        if self.is_locked_for(commit) {
            self.discard_draft()?;
            self.clear("probe")?;
            remove(&self.git_dir.join("index.lock"))?;
        }
        Ok(())
    }

    /// `git` with a fresh copy of the index, which can be [adopted](Self::adopt_draft).
    pub fn draft(&self, git: &Git) -> Result<Git> {
        self.with_copy(git, "draft")
    }

    /// The same with a copy that never is.
    pub fn probe(&self, git: &Git) -> Result<Git> {
        self.with_copy(git, "probe")
    }

    /// Git never edits an index in place, so a link serves, and it keeps the date by which git
    /// tells whether a file can have changed unnoticed. A split one would write files that the
    /// real index shares.
    fn with_copy(&self, git: &Git, name: &str) -> Result<Git> {
        let (index, copy) = (self.git_dir.join("index"), self.clear(name)?);
        fs::hard_link(&index, &copy).on_path("copy", &index)?;
        Ok(git.clone().index(&copy).config("core.splitIndex", "false"))
    }

    /// Gives the draft the index's date, so that git doubts every file that it doubted before.
    pub fn backdate_draft(&self) -> Result<()> {
        let (index, draft) = (self.git_dir.join("index"), self.own_file("draft"));
        let date = || fs::File::open(&draft)?.set_modified(index.metadata()?.modified()?);
        date().on_path("date", &draft)
    }

    /// Puts the copy in the index's place, unless that has been done.
    pub fn adopt_draft(&self) -> Result<()> {
        let draft = self.own_file("draft");
        match fs::rename(&draft, self.git_dir.join("index")) {
            Err(error) if error.kind() == NotFound => Ok(()),
            renamed => renamed.on_path("move", &draft),
        }
    }

    pub fn discard_draft(&self) -> Result<()> {
        self.clear("draft").map(drop)
    }

    fn clear(&self, index: &str) -> Result<PathBuf> {
        let path = self.own_file(index);
        remove(&path.with_extension("lock"))?;
        remove(&path).map(|()| path)
    }

    fn own_file(&self, name: &str) -> PathBuf {
        self.git_dir.join(format!("sybra-{name}"))
    }
}

/// The first part of `path` in `tree` that is not a folder, or else all of it, if that exists. No
/// link is followed.
pub(super) fn first_on_disk<'a>(tree: &Path, path: &'a Path) -> Option<(&'a Path, Metadata)> {
    let parts: Vec<_> = path.ancestors().filter(|part| !part.as_os_str().is_empty()).collect();
    for part in parts.into_iter().rev() {
        let found = tree.join(part).symlink_metadata().ok()?;
        if part == path || !found.is_dir() {
            return Some((part, found));
        }
    }
    None
}

fn token(commit: &ObjectId) -> String {
    format!("sybra is landing {commit}\n")
}

pub(super) fn remove(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == NotFound => Ok(()),
        removed => removed.on_path("remove", file),
    }
}
