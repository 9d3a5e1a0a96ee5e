//! Making sure that the user's filters work in a jail, where every snapshot needs them.

use super::confined::patiently;
use super::folders::exists;
use super::source::Source;
use super::{Origin, Site, Workspace};
use crate::backend::Command;
use crate::model::{Error, ErrorKind, Result};
use crate::process::Cell;

impl Workspace {
    /// Refuses if one of the filters of `origin` fails in a jail, as one does whose key stays
    /// outside. Nothing that an agent did to that filter's files could be saved.
    pub async fn try_filters(&self, origin: &Origin) -> Result<()> {
        let site = self.site().await?;
        let Some(trial) = site.filter_trial(&origin.source) else { return Ok(()) };
        let cell = site.reading_cell().await?;
        let tried = origin.source.try_filters(&cell, trial).await;
        cell.close().await.and(tried)
    }
}

impl Site<'_> {
    /// The script that tries the filters of `source`, if it has any that can be in use.
    pub(super) fn filter_trial(&self, source: &Source) -> Option<Command> {
        let mut filters = source.filters();
        // Git LFS is set up for every repository of a machine, and used by few.
        filters.retain(|name| *name != "lfs" || exists(&self.stores.base().join("lfs")));
        let script = self.script(include_str!("scripts/try_filters.sh"));
        (!filters.is_empty()).then(|| script.env("FILTERS", filters.join(" ")))
    }
}

impl Source {
    /// Runs a [`Site::filter_trial`] in `jail`.
    pub(super) async fn try_filters(&self, jail: &Cell, trial: Command) -> Result<()> {
        let output = patiently(jail.output(trial, &[])).await?;
        if output.success() {
            return Ok(());
        }
        let (tried, cause) = (output.text(), output.stderr.lines().next().unwrap_or_default());
        let filter = tried.lines().last().unwrap_or_default();
        let message =
            format!("your git filter `{filter:.100}` cannot run in the sandbox: {cause:.500}");
        let keys = self.git_dir.join(filter);
        let named = keys.strip_prefix(self.main_checkout()).unwrap_or(&keys).to_string_lossy();
        let grant = match filter != "lfs" && self.filters().contains(&filter) && keys.exists() {
            true => format!("if the agent may have its key, add `read = [{named:?}]`"),
            false => "list its program and its files under `read`".to_owned(),
        };
        Err(Error::new(ErrorKind::Repository, message).with_hint(format!(
            "{grant} in .sybra/config.toml and commit that; an image needs the program too"
        )))
    }
}
