//! What every sandbox asks of a spec's paths.

use std::path::{Component, Path};

use sybra_core::backend::{Access, JailSpec, Mount};
use sybra_core::{Error, ErrorKind, Result};

/// Refuses a path whose meaning would depend on where it is read.
pub(crate) fn refuse_relative_paths(spec: &JailSpec) -> Result<()> {
    let on_host = spec.mounts.iter().map(|mount| &mount.host).chain([&spec.control_dir]);
    let inside = spec.mounts.iter().map(|mount| &mount.inner);
    let climbs = |path: &Path| path.components().any(|name| name == Component::ParentDir);
    let bad = on_host.chain(inside.clone()).find(|path| path.is_relative());
    bad.or_else(|| inside.clone().find(|path| climbs(path))).map_or(Ok(()), |path| {
        Err(Error::invalid(format!("a jail cannot use the path {}", path.display()))
            .with_hint("give an absolute path without `..`"))
    })
}

/// Refuses a mount whose source lies in a writable one and has become a link, which would show
/// whatever the link names. It blocks.
pub(crate) fn refuse_planted_sources(mounts: &[Mount]) -> Result<()> {
    for writable in mounts.iter().filter(|mount| mount.access == Access::Write) {
        for within in mounts.iter().filter_map(|mount| mount.host.strip_prefix(&writable.host).ok())
        {
            refuse_links(&writable.host, within)?;
        }
    }
    Ok(())
}

/// Refuses a symbolic link at any step from `folder` down to `within`. It blocks.
pub(crate) fn refuse_links(folder: &Path, within: &Path) -> Result<()> {
    let steps = within.ancestors().filter(|step| !step.as_os_str().is_empty());
    steps.map(|step| folder.join(step)).find(|path| path.is_symlink()).map_or(Ok(()), |link| {
        let message = format!("{} is a symbolic link, where the jail has a mount", link.display());
        Err(Error::new(ErrorKind::Sandbox, message).with_hint("remove the link, then try again"))
    })
}
