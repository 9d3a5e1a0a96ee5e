//! Filling a new tree on the host, where the user's filters work. No agent has touched it yet.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Site;
use super::history::Depth;
use super::settings::CONFIG_FOLDERS;
use super::source::Source;
use crate::git::{Git, Objects};
use crate::model::{Context, ObjectId, Result};
use crate::store::{blocking, create_private_dir};

/// Settings that make an index one plain file which trusts nothing but `stat`, on a file system
/// that need not be the one that the user's repository is on.
const PLAIN_INDEX: &[(&str, &str)] = &[
    ("core.ignoreStat", "false"),
    ("core.splitIndex", "false"),
    ("core.symlinks", "true"),
    ("core.untrackedCache", "false"),
    ("index.sparse", "false"),
];

/// A folder to fill, and the index to write for it.
#[derive(Clone, Copy)]
pub(super) struct Destination<'a> {
    pub tree: &'a Path,
    pub index: &'a Path,
}

impl Destination<'_> {
    pub fn aim(self, git: Git) -> Git {
        let git = git.work_tree(self.tree).index(self.index);
        PLAIN_INDEX.iter().fold(git, |git, (key, value)| git.config(key, value))
    }
}

impl Site<'_> {
    /// Checks `commit` out, with its submodules. Returns notes on what had to be left out.
    pub(super) async fn check_out(
        &self,
        source: &Source,
        commit: &ObjectId,
        into: Destination<'_>,
    ) -> Result<Vec<String>> {
        let git = into.aim(source.git.clone().borrowing([self.stores.work()]));
        let git = git.config("checkout.workers", "0");
        let fill = async {
            if into.tree == self.layout.tree() && self.claim_spare(source, commit, into).await? {
                return Ok(());
            }
            create_private_dir(into.tree)?;
            let write = git.call("read-tree").args(["--reset", "-u", commit.as_str()]);
            write.attended().run().await.map(drop)
        };
        let (filled, submodules) = tokio::join!(fill, self.submodules(commit));
        let submodules = filled.and(submodules)?;
        if source.sparse_patterns().is_some() {
            widen(&git).await?;
        }
        settle_filtered(&git, source, into.tree).await?;
        self.stores.share_lfs(source, commit).await?;

        let mut notes = Vec::new();
        for (path, commit) in submodules {
            let tree = into.tree.join(&path);
            // Git has made a folder for each submodule that a sparse checkout includes.
            if tree.canonicalize().ok().as_ref() != Some(&tree) {
                continue;
            }
            match self.take_submodule(source, &path, &commit).await? {
                Some(source) => notes.extend(Box::pin(self.fill(source, &commit, &tree)).await?),
                None => notes.push(format!(
                    "the submodule {} is left empty: run `git submodule update --init` in your \
                     checkout to have it in new sessions",
                    path.display()
                )),
            }
        }
        Ok(notes)
    }

    pub(super) async fn submodules(&self, commit: &ObjectId) -> Result<Vec<(PathBuf, ObjectId)>> {
        let commit = commit.clone();
        Objects::with(self.stores.work(), move |objects| objects.submodules(&commit)).await
    }

    /// Copies a submodule's commit into the base store, if the user's checkout has it.
    pub(super) async fn take_submodule(
        &self,
        parent: &Source,
        path: &Path,
        commit: &ObjectId,
    ) -> Result<Option<Source>> {
        let Some(source) = parent.submodule(path).await else { return Ok(None) };
        if source.resolve(commit.as_str()).await?.is_none() {
            return Ok(None);
        }
        self.stores.take_history(&source, commit, Depth::Newest(self.record.history)).await?;
        Ok(Some(source))
    }

    /// Makes `tree` a repository of its own, which reads the same inside a jail and outside.
    async fn fill(
        &self,
        mut source: Source,
        commit: &ObjectId,
        tree: &Path,
    ) -> Result<Vec<String>> {
        source.git = source.git.config("core.sparseCheckout", "false");
        source.settings.set("core.sparsecheckout", "false");
        let git_dir = tree.join(".git");
        self.inner_git_dir(&source)
            .reference("HEAD", commit)
            .reference("refs/remotes/origin/base", commit)
            .file("sybra", "Sybra checked this submodule out.\n")
            .create(&git_dir)?;
        self.check_out(&source, commit, Destination { tree, index: &git_dir.join("index") }).await
    }
}

/// Adds what a sparse checkout must not lack.
async fn widen(git: &Git) -> Result<()> {
    let files = git.call("ls-files").args(["-z", "--"]).args(CONFIG_FOLDERS).run().await?.stdout;
    let include = git.call("update-index").args(["--no-skip-worktree", "-z", "--stdin"]);
    include.input(&*files).run().await?;
    git.call("checkout-index")
        .args(["-f", "-u", "-z", "--stdin"])
        .input(files)
        .run()
        .await
        .map(drop)
}

/// Dates filtered files before the index. Git then trusts that they are unchanged, so a filter that
/// cannot work inside a jail, for want of its key, is not run until one of its files is edited.
async fn settle_filtered(git: &Git, source: &Source, tree: &Path) -> Result<()> {
    let filters: Vec<_> = source.filters().into_iter().filter(|name| *name != "lfs").collect();
    let mut files = filtered_files(git, tree, &filters).await?;
    if files.is_empty() {
        return Ok(());
    }
    blocking(move || {
        let earlier = SystemTime::now() - Duration::from_secs(5);
        files.retain(|file| file.symlink_metadata().is_ok_and(|it| it.is_file()));
        for file in files {
            File::open(&file).and_then(|it| it.set_modified(earlier)).on_path("date", &file)?;
        }
        Ok(())
    })
    .await?;
    git.call("update-index").args(["-q", "--refresh"]).optional().await.map(drop)
}

/// The files of a checkout at `tree` that go through one of `filters`.
pub(super) async fn filtered_files(
    git: &Git,
    tree: &Path,
    filters: &[&str],
) -> Result<Vec<PathBuf>> {
    if filters.is_empty() {
        return Ok(Vec::new());
    }
    let patterns = filters.iter().map(|name| format!(":(attr:filter={name})"));
    let names = git.call("ls-files").args(["-z", "--"]).args(patterns).run().await?.stdout;
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| tree.join(OsStr::from_bytes(name))).collect())
}
