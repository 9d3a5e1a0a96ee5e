//! Where a path leads, judged by its text alone.

use std::path::{Component, Path, PathBuf};

use super::{Level, Scope, wildcard};

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// What is wrong with using the [resolved](resolve) `path`, unless that is green.
pub(super) fn judge(path: &Path, access: Access, scope: &Scope) -> Option<(Level, &'static str)> {
    let in_tree = path.strip_prefix(&scope.tree).ok().filter(|_| scope.tree.is_absolute());
    let Some(inner) = in_tree.or_else(|| in_scratch(path, scope)) else {
        return judge_outside(path);
    };
    match access {
        Access::Write if passes_through(inner, ".git") => Some((Level::Red, "is git's own data")),
        Access::Write if scope.settings.iter().any(|name| passes_through(inner, name)) => {
            Some((Level::Red, "holds agent settings"))
        }
        _ if in_tree.is_none() => Some((Level::Yellow, "is in the temp folder")),
        Access::Write => Some((Level::Yellow, "may be changed")),
        Access::Read => None,
    }
}

/// `path` as seen from `dir`, without `.` and `..`. No `..` leads back from a home folder or from
/// one of the shell's network paths.
pub(in crate::decide) fn resolve(dir: &Path, path: &Path) -> PathBuf {
    let text = path.as_os_str().as_encoded_bytes();
    if let Some(start) =
        ["~", "/dev/tcp/", "/dev/udp/"].iter().find(|start| text.starts_with(start.as_bytes()))
    {
        return Path::new("/").join(start);
    }
    let mut resolved = dir.to_owned();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
    }
    resolved
}

/// The part of `path` below a temp folder. Where the tree itself is in one, the folder that holds
/// it and its siblings does not count as temp.
fn in_scratch<'a>(path: &'a Path, scope: &Scope) -> Option<&'a Path> {
    scope.scratch.iter().find_map(|scratch| {
        let inner = path.strip_prefix(scratch).ok()?;
        let holder = scope.tree.strip_prefix(scratch).ok().and_then(|tree| tree.iter().next());
        holder.is_none_or(|holder| !inner.starts_with(holder)).then_some(inner)
    })
}

fn judge_outside(path: &Path) -> Option<(Level, &'static str)> {
    let device = path.strip_prefix("/dev").ok().and_then(|name| name.iter().next()?.to_str());
    match device {
        Some("null") => None,
        Some("stdin" | "stdout" | "stderr" | "fd" | "tty" | "zero" | "random" | "urandom") => {
            Some((Level::Yellow, "is a device"))
        }
        Some("tcp" | "udp") => Some((Level::Red, "reaches the network")),
        _ => Some((Level::Red, "is outside the tree")),
    }
}

/// Whether `path` is, or is under, something called `name`, at any depth and in any letter case.
fn passes_through(path: &Path, name: &str) -> bool {
    let path = path.to_string_lossy();
    let parts: Vec<&str> = path.split('/').collect();
    let names: Vec<&str> = name.split('/').filter(|name| !name.is_empty()).collect();
    !names.is_empty()
        && parts.windows(names.len()).any(|parts| {
            parts.iter().zip(&names).all(|(part, name)| part.eq_ignore_ascii_case(name))
        })
}

/// What is wrong with a glob for hidden files, such as `.*`, beyond where its text leads.
pub(super) fn judge_glob(
    glob: &str,
    access: Access,
    scope: &Scope,
) -> Option<(Level, &'static str)> {
    let mut parts = glob.split('/').filter(|part| !part.is_empty());
    let mut guarded =
        scope.settings.iter().filter_map(|name| name.split('/').next()).chain([".git"]);
    if access == Access::Write
        && guarded.any(|name| parts.clone().any(|part| may_match(part, name)))
    {
        return Some((Level::Red, "can match git's data or agent settings"));
    }
    // Some shells let `.*` match `..`.
    parts.any(|part| may_match(part, "..")).then(|| {
        let level = if parts.next().is_some() { Level::Red } else { Level::Yellow };
        (level, "can match a parent folder")
    })
}

/// Whether `part` is a glob for hidden files that may match `name`.
fn may_match(part: &str, name: &str) -> bool {
    if !part.starts_with('.') || !part.contains(['*', '?', '[']) {
        return false;
    }
    let pattern = part.split_once('[').map_or(part.into(), |(before, _)| format!("{before}*"));
    let fits = |a: &u8, b: &u8| *a == b'?' || a == b;
    wildcard::sequence(pattern.as_bytes(), name.as_bytes(), |&byte| byte == b'*', fits)
}
