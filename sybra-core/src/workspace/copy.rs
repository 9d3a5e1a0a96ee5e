//! Copying untracked files, such as `.env`, from the user's checkout into a new tree.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Site;
use super::folders::exists;
use super::source::Source;
use crate::model::{Context, Result};
use crate::store::blocking;

impl Site<'_> {
    /// Copies what the repository's `copy` patterns match. Returns ignore patterns for just those
    /// files.
    pub(super) async fn copy_untracked(&self, source: &Source, tree: &Path) -> Result<Vec<String>> {
        let Some(checkout) = source.checkout.clone().filter(|_| !self.config.copy.is_empty())
        else {
            return Ok(Vec::new());
        };
        let patterns = self.config.copy.iter().map(|pattern| format!("--exclude={pattern}"));
        let list = source.git.clone().work_tree(&checkout).call("ls-files");
        let list = list.args(["-z", "--others", "--ignored"]).args(patterns).run().await?.stdout;

        let (tree, state) = (tree.to_owned(), self.workspace.store.paths().root().to_owned());
        blocking(move || {
            let mut copied = Vec::new();
            for name in list.split(|byte| *byte == 0).map(OsStr::from_bytes).map(Path::new) {
                let from = checkout.join(name);
                if let Some(pattern) = exact_pattern(name)
                    && !from.starts_with(&state)
                    && let Some(to) = vacancy(&tree, name)
                    && copy(&from, &to).on_path("copy", &from)?
                {
                    copied.push(pattern);
                }
            }
            Ok(copied)
        })
        .await
    }
}

/// Where `name` goes, unless the base has a file there, or a link or a file on the way.
fn vacancy(tree: &Path, name: &Path) -> Option<PathBuf> {
    let is_open = |up: &Path| tree.join(up).symlink_metadata().ok().is_none_or(|it| it.is_dir());
    Some(tree.join(name)).filter(|to| name.ancestors().skip(1).all(is_open) && !exists(to))
}

/// Copies a file or a link, and says whether `from` was one.
fn copy(from: &Path, to: &Path) -> std::io::Result<bool> {
    let kind = from.symlink_metadata()?.file_type();
    if !kind.is_file() && !kind.is_symlink() {
        return Ok(false);
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if kind.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else {
        fs::copy(from, to)?;
    }
    Ok(true)
}

/// The ignore pattern for this path alone, if one can be written.
pub(super) fn exact_pattern(name: &Path) -> Option<String> {
    let name = name.to_str().filter(|name| !name.is_empty() && !name.contains(['\n', '\r']))?;
    let escaped =
        name.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c]));
    Some(['/'].into_iter().chain(escaped).collect())
}
