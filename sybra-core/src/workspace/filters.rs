//! The user's filters inside a jail, where every snapshot needs them.

use std::path::PathBuf;

use super::Site;
use super::checkout::Destination;
use super::confined::patiently;
use super::source::Source;
use crate::git::{Git, to_path};
use crate::model::{Error, ErrorKind, Result};

/// Takes the file `$1` through its filter, out of git and back in.
const ROUND_TRIP: &str = r#"shadow cat-file --filters ":0:$1" >"$SHADOW/sample"
shadow hash-object --stdin --path="$1" <"$SHADOW/sample""#;

impl Site<'_> {
    /// Refuses a new tree if one of its filters fails in a jail, as one does whose key stays outside.
    /// Nothing that the agent did to that filter's files could be saved.
    pub(super) async fn try_filters(&self, source: &Source, new: Destination<'_>) -> Result<()> {
        let git = new.aim(source.git.clone());
        // Git LFS has its files from `share_lfs`, and one of them can take long to read.
        for filter in source.filters().into_iter().filter(|name| *name != "lfs") {
            let Some(file) = filtered_files(&git, &[filter]).await?.pop() else { continue };
            let (cell, script) = (self.reading_cell().await?, self.script(ROUND_TRIP).arg(file));
            let output = patiently(cell.output(script, &[])).await;
            let output = cell.close().await.and(output)?;
            if !output.success() {
                return Err(refusal(source, filter, &output.stderr));
            }
        }
        Ok(())
    }
}

fn refusal(source: &Source, filter: &str, said: &str) -> Error {
    let cause = said.lines().next().unwrap_or_default();
    let message = format!("your git filter `{filter}` cannot run in the sandbox: {cause:.500}");
    let keys = source.git_dir.join(filter);
    let needs = match keys.strip_prefix(source.main_checkout()).unwrap_or(&keys) {
        named if keys.exists() => format!("add `read = [{:?}]`", named.to_string_lossy()),
        _ => "list its program and its files under `read`".to_owned(),
    };
    Error::new(ErrorKind::Repository, message).with_hint(format!(
        "if the agent may read what the filter needs, {needs} in .sybra/config.toml and commit that"
    ))
}

/// The files in the index of `git` that go through one of `filters`.
pub(super) async fn filtered_files(git: &Git, filters: &[&str]) -> Result<Vec<PathBuf>> {
    if filters.is_empty() {
        return Ok(Vec::new());
    }
    let patterns = filters.iter().map(|name| format!(":(attr:filter={name})"));
    let names = git.call("ls-files").args(["-z", "--"]).args(patterns).run().await?.stdout;
    Ok(names.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(to_path).collect())
}
