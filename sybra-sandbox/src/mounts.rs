//! What every sandbox asks of a spec's paths.

use std::path::{Component, Path};

use sybra_core::backend::JailSpec;
use sybra_core::{Error, Result};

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
