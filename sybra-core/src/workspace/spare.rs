//! Spare trees: checkouts that are made ahead of time, so that a new session only has to move one.
//!
//! A spare is a folder with a tree, its index and a label. It is built under another name and
//! claimed by renaming, so no crash or race shows half of one, and two sessions never share one. The
//! user's repository knows nothing of it, no jail sees it, and no used tree ever becomes one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checkout::Destination;
use super::folders::{self, children};
use super::source::Source;
use super::{Site, Stores, scan};
use crate::backend::Command;
use crate::git::{Git, to_path};
use crate::model::{Context, HostEnv, ObjectId, Result};
use crate::store::{FileLock, Paths, blocking, create_private_dir};

/// A checkout of fewer files than this is quick enough.
const MIN_FILES: usize = 1000;

/// Git reads a file again, each time, while the index is no newer than it to the second.
const RACY: Duration = Duration::from_millis(1050);

/// The least that a file takes on disk.
const BLOCK: u64 = 4096;

/// The spare trees of one state folder, at most one for each repository.
pub(crate) struct Spares<'a>(pub &'a Paths);

#[derive(Clone)]
struct Spare(PathBuf);

#[derive(Serialize, Deserialize)]
struct Label {
    commit: ObjectId,
    /// The [`Source::recipe`] that it was checked out by.
    recipe: String,
    bytes: u64,
    /// When the tree was finished, by its file system's clock.
    finished: Duration,
    /// Whether it lacks files that need a filter.
    has_gaps: bool,
}

impl Spares<'_> {
    /// Gives the repository around `dir` a spare of its `HEAD`, if that is worth it and all spares
    /// together can stay within `limit` bytes. Says whether it has one.
    pub async fn make(&self, env: &HostEnv, dir: &Path, limit: u64) -> Result<bool> {
        let source = Source::around(env, dir).await?;
        let (Some(recipe), Some(commit)) = (source.recipe(), source.resolve("HEAD").await?) else {
            return Ok(false);
        };
        let Some(bytes) = weigh(&source, &commit).await?.filter(|bytes| *bytes <= limit) else {
            return Ok(false);
        };
        let (spare, _lock) = (self.of(&source), FileLock::take(self.lock_file()).await?);
        if spare.label().is_some_and(|it| it.commit == commit && it.recipe == recipe) {
            return Ok(true);
        }
        let (all, old) = (self.0.spares(), spare.clone());
        if !blocking(move || old.delete().and(make_room(&all, bytes, limit))).await? {
            return Ok(false);
        }
        let draft = spare.aside();
        let label = Label { commit, recipe, bytes, finished: Duration::ZERO, has_gaps: false };
        match draft.build(&source, label).await {
            Ok(()) => folders::rename(&draft.0, &spare.0).map(|()| true),
            Err(error) => blocking(move || draft.delete()).await.and(Err(error)),
        }
    }

    /// Moves them all to the trash, unless one is being made.
    pub fn trash(&self) -> Result<()> {
        let Some(_lock) = FileLock::try_take(&self.lock_file())? else { return Ok(()) };
        folders::trash(self.0, &self.0.spares())
    }

    fn of(&self, source: &Source) -> Spare {
        let stores = Stores::locate(self.0, &source.git_dir, source.format);
        Spare(self.0.spares().join(stores.dir().file_name().unwrap_or_default()))
    }

    fn lock_file(&self) -> PathBuf {
        self.0.spares().with_extension("lock")
    }
}

impl Site<'_> {
    /// Moves the repository's spare `into` place, if it has one that is of use for `commit`. Says
    /// whether that is now checked out whole; otherwise git has yet to write what differs.
    pub(super) async fn claim_spare(
        &self,
        source: &Source,
        commit: &ObjectId,
        into: Destination<'_>,
    ) -> Result<bool> {
        let (paths, spare) = (self.workspace.store.paths(), Spare(self.layout.file("spare")));
        if folders::rename(&Spares(paths).of(source).0, &spare.0).is_err() {
            return Ok(false);
        }
        let mut is_whole = false;
        if let Some(label) = spare.label()
            && spare.suits(&label, source, commit).await?
        {
            folders::rename(&spare.tree(), into.tree)?;
            folders::rename(&spare.index(), into.index)?;
            is_whole = label.commit == *commit && !label.has_gaps;
        }
        if folders::exists(&spare.tree()) {
            folders::trash(paths, &spare.0)
        } else {
            folders::delete(&spare.0)
        }?;
        Ok(is_whole)
    }
}

impl Spare {
    /// Checks out, at the lowest priority, all but the files that need a filter. What a filter
    /// makes can change at any time, or be a secret, so it is run only for a session.
    async fn build(&self, source: &Source, mut label: Label) -> Result<()> {
        let (tree, index, filters) = (self.tree(), self.index(), source.filters());
        create_private_dir(&tree)?;
        let git = source.git.clone().without_filters(&source.settings);
        let mut git = Destination { tree: &tree, index: &index }.aim(git);
        if let Some(nice) = source.env.which("nice") {
            git = git.through(Command::new(nice).args(["-n", "19"]));
        }
        git = git.env("GIT_NO_LAZY_FETCH", "1");
        git.call("read-tree").args(["--reset", "-u", label.commit.as_str()]).run().await?;

        let gaps = filtered_files(&git, &filters).await?;
        label.has_gaps = !gaps.is_empty();
        blocking(move || gaps.iter().try_for_each(|file| folders::delete(&tree.join(file))))
            .await?;
        folders::write(&self.label_file(), "")?;
        label.finished = scan::change_time(&self.label_file()).unwrap_or_default();

        tokio::time::sleep(RACY).await;
        let refresh = ["-q", "--ignore-missing", "--refresh", "--force-write-index"];
        git.call("update-index").args(refresh).run().await?;
        folders::write(&self.label_file(), serde_json::to_vec(&label).unwrap_or_default())
    }

    /// Whether it is as it was made, and each of its files is as a checkout of `commit` would
    /// write the same content now.
    async fn suits(&self, label: &Label, source: &Source, commit: &ObjectId) -> Result<bool> {
        if source.recipe().as_ref() != Some(&label.recipe) {
            return Ok(false);
        }
        if label.commit != *commit {
            let compare = source.git.call("diff-tree").args(["-r", "--quiet"]);
            let compare = compare.args([label.commit.as_str(), commit.as_str(), "--"]);
            if !compare.arg(":(glob,icase)**/.gitattributes").output().await?.success() {
                return Ok(false);
            }
        }
        let (tree, finished) = (self.tree(), label.finished);
        blocking(move || Ok(scan::is_unchanged(&tree, &BTreeSet::new(), finished))).await
    }

    /// A place that no session claims from. It is new, since the git of a maker that died may still
    /// be writing to another.
    fn aside(&self) -> Self {
        Self(self.0.with_extension(uuid::Uuid::new_v4().simple().to_string()))
    }

    /// Deletes it, unless a session is quicker. It blocks.
    fn delete(&self) -> Result<()> {
        let Self(aside) = self.aside();
        folders::rename(&self.0, &aside).map_or(Ok(()), |()| folders::delete(&aside))
    }

    fn label(&self) -> Option<Label> {
        serde_json::from_slice(&std::fs::read(self.label_file()).ok()?).ok()
    }

    fn label_file(&self) -> PathBuf {
        self.0.join("label.json")
    }

    fn tree(&self) -> PathBuf {
        self.0.join("tree")
    }

    fn index(&self) -> PathBuf {
        self.0.join("index")
    }
}

/// The files in the index of `git` that go through one of `filters`.
async fn filtered_files(git: &Git, filters: &[&str]) -> Result<Vec<PathBuf>> {
    if filters.is_empty() {
        return Ok(Vec::new());
    }
    let patterns = filters.iter().map(|name| format!(":(attr:filter={name})"));
    let names = git.call("ls-files").args(["-z", "--"]).args(patterns).run().await?.stdout;
    Ok(names.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(to_path).collect())
}

/// The disk space that a checkout of `commit` takes, if it has enough files to be slow.
async fn weigh(source: &Source, commit: &ObjectId) -> Result<Option<u64>> {
    let list = source.git.call("ls-tree").args(["-r", "--full-tree", "--format=%(objectsize)"]);
    let sizes = list.arg(commit.as_str()).env("GIT_NO_LAZY_FETCH", "1").text().await?;
    let on_disk = |size: &str| size.parse::<u64>().unwrap_or(0).div_ceil(BLOCK).max(1) * BLOCK;
    Ok((sizes.lines().count() >= MIN_FILES).then(|| sizes.lines().map(on_disk).sum()))
}

/// Deletes what crashes have left in `all`, and the oldest spares until `bytes` more are within
/// `limit`. Says whether the disk has twice that free. It blocks.
fn make_room(all: &Path, bytes: u64, limit: u64) -> Result<bool> {
    create_private_dir(all)?;
    let mut spares: Vec<_> = children(all).into_iter().map(Spare).collect();
    spares.sort_by_cached_key(|spare| spare.label().map(|label| label.finished));
    let mut total = bytes;
    for spare in spares.iter().rev() {
        match spare.label().filter(|_| spare.0.extension().is_none()) {
            Some(label) if total + label.bytes <= limit => total += label.bytes,
            _ => spare.delete()?,
        }
    }
    let disk = rustix::fs::statvfs(all).map_err(std::io::Error::from).on_path("measure", all)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize) / 2 >= bytes)
}
