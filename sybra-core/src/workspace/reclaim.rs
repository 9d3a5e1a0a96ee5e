//! Deleting the ignored folders that a build can make again.

use std::path::{Component, Path, PathBuf};

use super::capture::Look;
use super::copy::exact_pattern;
use super::folders::{self, exists};
use super::{Site, Workspace};
use crate::model::{Reclaimed, Result};
use crate::store::blocking;

/// The names of build folders. Any other is known by its `CACHEDIR.TAG`.
const BUILD_FOLDERS: &[&str] = &[
    ".build",
    ".dart_tool",
    ".gradle",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".venv",
    ".zig-cache",
    "__pycache__",
    "_build",
    "build",
    "dist",
    "node_modules",
    "target",
    "venv",
];

impl Workspace {
    /// The ignored build folders of a tree that no command is using.
    pub async fn reclaimable(&self) -> Result<Vec<Reclaimed>> {
        self.lock().await?.build_folders().await
    }

    /// Deletes those folders. A link in one goes, and what it leads to stays.
    pub async fn reclaim(&self) -> Result<Vec<Reclaimed>> {
        let mut site = self.lock().await?;
        let found = site.build_folders().await?;
        if !found.is_empty() {
            site.record.needs_setup = true;
            site.save().await?;
            let names: Vec<_> = found.iter().map(|it| it.path.to_string_lossy() + "\n").collect();
            let script = site.script(include_str!("scripts/reclaim.sh"));
            site.run(site.writing_cell().await?, script, names.concat().as_bytes()).await?;
        }
        Ok(found)
    }
}

impl Site<'_> {
    /// Whether an ignored path is a build folder, or was copied from the user's checkout.
    pub(super) fn can_be_made_again(&self, ignored: &str) -> bool {
        match ignored.strip_suffix('/') {
            Some(folder) => is_build_folder(&self.layout.tree(), folder.as_ref()),
            None => exact_pattern(ignored.as_ref())
                .is_some_and(|it| self.record.borrowed.copied.contains(&it)),
        }
    }

    async fn build_folders(&mut self) -> Result<Vec<Reclaimed>> {
        if self.is_in_use().await? {
            return Ok(Vec::new());
        }
        let ignored = self.refresh(Look::Everywhere).await?.ignored;
        let (session, tree) = (self.id().clone(), self.layout.tree());
        let copied = self.record.borrowed.copied.clone();
        blocking(move || {
            let holds_copy =
                |folder: &str| copied.iter().any(|it| it.starts_with(&format!("/{folder}")));
            let mut found: Vec<Reclaimed> = Vec::new();
            for folder in ignored.iter().filter(|it| it.ends_with('/') && !holds_copy(it)) {
                let path = PathBuf::from(folder.trim_end_matches('/'));
                let is_within_last = found.last().is_some_and(|last| path.starts_with(&last.path));
                if is_build_folder(&tree, &path) && !is_within_last {
                    let bytes = folders::size(&tree.join(&path));
                    found.push(Reclaimed { session: session.clone(), path, bytes });
                }
            }
            Ok(found)
        })
        .await
    }
}

fn is_build_folder(tree: &Path, path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
        && (BUILD_FOLDERS.iter().any(|name| path.ends_with(name))
            || exists(&tree.join(path).join("CACHEDIR.TAG")))
}
