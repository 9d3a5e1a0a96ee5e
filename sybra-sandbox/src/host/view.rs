//! A selection of the host's files, with the symbolic links that lead to them.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::real_path;

/// The most links that one path may pass through, as in the kernel.
const MAX_LINKS: usize = 40;

/// Real paths of the host, and how each appears. The nearest one above a file decides for it.
#[derive(Clone, Debug, Default)]
pub(crate) struct View(BTreeMap<PathBuf, Node>);

/// How a path appears.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    /// It can be read, with all that it holds.
    Shown,
    /// It cannot be read, though it lies within a shown folder.
    Hidden,
    /// A symbolic link, with the real path that it ends at.
    Link(PathBuf),
}

impl View {
    /// Shows what `path` leads to, if it exists and has not itself been hidden.
    pub(crate) fn show(&mut self, path: &Path) {
        if let Some(real) = self.follow(path) {
            self.show_real(&real);
        }
    }

    /// The same for a path that is known to exist and to have no link in it.
    pub(crate) fn show_real(&mut self, real: &Path) {
        if !self.covers(real) {
            self.0.entry(real.to_owned()).or_insert(Node::Shown);
        }
    }

    /// Hides what `path` leads to, if that lies within a shown folder.
    pub(crate) fn hide(&mut self, path: &Path) {
        if let Some(real) = real_path(path).filter(|real| self.covers(real)) {
            self.0.entry(real).or_insert(Node::Hidden);
        }
    }

    /// The real path of `path`, if it exists. The links on the way to it are added.
    pub(crate) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = real_path(path)?;
        self.add_links(path, &real).map(|()| real)
    }

    /// Adds the links by which `path` leads to `real`.
    pub(crate) fn add_links(&mut self, path: &Path, real: &Path) -> Option<()> {
        let mut rest = path.to_owned();
        for _ in 0..MAX_LINKS {
            let Some((link, after)) = first_link(&rest, real) else { break };
            let is_last = after.as_os_str().is_empty();
            let end = if is_last { real.to_owned() } else { link.canonicalize().ok()? };
            rest = link.parent()?.join(link.read_link().ok()?).join(after);
            self.0.insert(link, Node::Link(end));
        }
        Some(())
    }

    /// Whether a real path can be read.
    pub(crate) fn covers(&self, real: &Path) -> bool {
        let mut above = real.ancestors().filter_map(|path| self.0.get(path));
        above.find(|node| !matches!(node, Node::Link(_))) == Some(&Node::Shown)
    }

    /// `path`, with the links of this view followed. It does not touch the disk.
    #[cfg(target_os = "linux")]
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        path.components().fold(PathBuf::new(), |parent, name| {
            let path = parent.join(name);
            if let Some(Node::Link(real)) = self.0.get(&path) { real.clone() } else { path }
        })
    }

    /// What differs from the folder around it, parents first.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (&Path, &Node)> {
        self.0.iter().map(|(path, node)| (path.as_path(), node)).filter(|(path, node)| {
            **node == Node::Hidden || !path.parent().is_some_and(|parent| self.covers(parent))
        })
    }
}

/// The first symbolic link in `path`, and what follows it. No part of `real` is one.
fn first_link<'a>(path: &'a Path, real: &Path) -> Option<(PathBuf, &'a Path)> {
    let (mut walked, mut names) = (PathBuf::new(), path.components());
    while let Some(name) = names.next() {
        if name == Component::ParentDir {
            walked.pop();
            continue;
        }
        walked.push(name);
        if !real.starts_with(&walked) && walked.is_symlink() {
            return Some((walked, names.as_path()));
        }
    }
    None
}
