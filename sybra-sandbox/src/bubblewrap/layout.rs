//! The file system of a jail, as a list of mounts.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sybra_core::Result;
use sybra_core::backend::{Access, JailSpec, Mount};

use crate::failure::Attempt;
use crate::host::{Node, View};
use crate::mounts::{refuse_links, refuse_planted_sources};

/// What is at each path inside. Paths sort parents first, which is the order to mount them in.
pub(super) struct Layout {
    places: BTreeMap<PathBuf, Place>,
    mounts: Vec<Mount>,
}

enum Place {
    /// A part of the host that every jail shows.
    Shared(Node),
    /// One of the spec's mounts.
    Own(Mount),
    /// An empty file over one of the host's.
    Blank(PathBuf),
    /// A file system that bubblewrap makes with this option.
    Fresh(&'static str),
}

impl Layout {
    /// Lays the spec's mounts over `view`. It blocks.
    pub(super) fn new(mut view: View, spec: &JailSpec) -> Result<Self> {
        refuse_planted_sources(&spec.mounts)?;
        let own: Vec<_> = spec.mounts.iter().map(|mount| place(mount, &mut view)).collect();
        let is_own = |path: &Path| {
            own.iter().any(|(at, mount)| mount.host == mount.inner && path.starts_with(at))
        };

        let fresh =
            [("/proc", "--proc"), ("/dev", "--dev"), ("/tmp", "--tmpfs"), ("/var/tmp", "--tmpfs")];
        let mut places =
            BTreeMap::from(fresh.map(|(at, option)| (at.into(), Place::Fresh(option))));
        let shared = view.nodes().filter(|(path, node)| match node {
            Node::Hidden => view.covers(path.parent().unwrap_or(path)),
            _ => !is_own(path),
        });
        for (path, node) in shared {
            places.extend(share(path, node, &spec.control_dir)?.map(|place| (path.into(), place)));
        }
        places.extend(own.into_iter().map(|(at, mount)| (at, Place::Own(mount))));

        let mut layout = Self { places, mounts: spec.mounts.clone() };
        layout.hide(&spec.control_dir);
        Ok(layout)
    }

    /// Covers a folder of the host wherever a mount would show it.
    fn hide(&mut self, folder: &Path) {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let inside = |(at, place): (&PathBuf, &Place)| match place {
            Place::Own(mount) => {
                Some(at.join(folder.strip_prefix(mount.host.canonicalize().ok()?).ok()?))
            }
            Place::Shared(Node::Shown) => folder.starts_with(at).then(|| folder.clone()),
            _ => None,
        };
        let shown: Vec<_> = self.places.iter().filter_map(inside).collect();
        self.places.extend(shown.into_iter().map(|at| (at, Place::Shared(Node::Hidden))));
    }

    /// Refuses to mount from or onto a link that an earlier command could have planted. It blocks.
    pub(super) fn check(&self) -> Result<()> {
        refuse_planted_sources(&self.mounts)?;
        for (at, place) in &self.places {
            let mut above = at.ancestors().skip(1).filter_map(|up| self.places.get_key_value(up));
            let Some((parent, Place::Own(around))) = above.next() else { continue };
            let Ok(mut within) = at.strip_prefix(parent) else { continue };
            if let Place::Shared(Node::Link(_)) = place {
                within = within.parent().unwrap_or(within);
            }
            refuse_links(&around.host, within)?;
        }
        Ok(())
    }

    /// The options of `bwrap` that build it.
    pub(super) fn arguments(&self) -> Vec<&OsStr> {
        let mut words = Vec::<&OsStr>::new();
        for (at, place) in &self.places {
            let (option, source) = match place {
                Place::Own(mount) if mount.access == Access::Write => ("--bind", Some(&mount.host)),
                Place::Own(mount) => ("--ro-bind", Some(&mount.host)),
                // A toolchain can have been removed since the host was surveyed.
                Place::Shared(Node::Shown) => ("--ro-bind-try", Some(at)),
                Place::Shared(Node::Link(target)) => ("--symlink", Some(target)),
                Place::Shared(Node::Hidden) => {
                    words.extend(["--perms", "0555"].map(OsStr::new));
                    ("--tmpfs", None)
                }
                Place::Blank(empty) => ("--ro-bind", Some(empty)),
                Place::Fresh(option) => (*option, None),
            };
            words.push(option.as_ref());
            words.extend(source.into_iter().chain([at]).map(|path| path.as_os_str()));
        }
        words.extend(["--remount-ro", "/"].map(OsStr::new));
        words
    }
}

/// What stands for a node of the view. What has gone from the host needs no hiding.
fn share(path: &Path, node: &Node, control_dir: &Path) -> Result<Option<Place>> {
    if *node != Node::Hidden || path.is_dir() {
        return Ok(Some(Place::Shared(node.clone())));
    }
    if !path.exists() {
        return Ok(None);
    }
    let empty = control_dir.join("empty");
    std::fs::write(&empty, "").or_cannot(format_args!("write {}", empty.display()))?;
    Ok(Some(Place::Blank(empty)))
}

/// Where a mount goes. The host's links that are visible inside are followed, since nothing can
/// be mounted on a link.
fn place(mount: &Mount, view: &mut View) -> (PathBuf, Mount) {
    let at = view.resolve(&mount.inner);
    let is_visible = mount.host == mount.inner && view.covers(&at);
    let real = is_visible.then(|| view.follow(&at)).flatten();
    (real.unwrap_or(at), mount.clone())
}
