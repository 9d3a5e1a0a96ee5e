//! Filling a new tree on the host, where the user's filters work. No agent has touched it yet.

use std::path::{Path, PathBuf};

use super::Site;
use super::history::Depth;
use super::settings::CONFIG_FOLDERS;
use super::source::Source;
use crate::git::{Git, Objects};
use crate::model::{ObjectId, Result};
use crate::store::create_private_dir;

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
        // The commit can be an agent's, as when a session continues another's branch.
        let home = source.checkout.as_ref().unwrap_or(&source.git_dir);
        let git = git.filtering_in(home, &source.settings).config("checkout.workers", "0");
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
