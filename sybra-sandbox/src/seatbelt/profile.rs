//! The Seatbelt profile of one jail.
//!
//! No path is ever written into the profile's text. Each is a numbered parameter that is passed
//! beside it, so no name of a file can change a rule.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use sybra_core::backend::{Access, JailSpec, Mount};

use crate::host::{Node, View};

/// The rules that do not depend on the jail.
const BASE: &str = include_str!("base.sb");

pub(super) struct Profile {
    /// Real paths in the order of their rules, which is parents first.
    rules: Vec<(Rule, PathBuf)>,
    ports: BTreeSet<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    /// This one folder or link can be passed through, but not listed.
    Pass,
    /// All within can be read, and not written.
    Read,
    /// All within can be read and written.
    Write,
    /// Nothing within can be read or written.
    Hide,
    /// This one name cannot be removed, renamed or taken by something else.
    Pin,
}

impl Profile {
    /// Lays the spec's mounts over `view`. It blocks.
    pub(super) fn new(mut view: View, spec: &JailSpec) -> Self {
        let mut own = BTreeMap::new();
        for mount in &spec.mounts {
            let rule = if mount.access == Access::Write { Rule::Write } else { Rule::Read };
            own.insert(real_path(mount, &spec.mounts, &mut view), rule);
        }
        own.insert(resolve(&spec.control_dir, &mut View::default()), Rule::Hide);

        let mut areas = BTreeMap::new();
        let mut passed = BTreeSet::new();
        for (path, node) in view.nodes() {
            let is_own = own.keys().any(|mount| path.starts_with(mount));
            match node {
                Node::Link(_) => passed.extend(path.ancestors().map(Path::to_owned)),
                Node::Shown if is_own => {}
                Node::Shown => areas.extend([(path.to_owned(), Rule::Read)]),
                Node::Hidden => areas.extend([(path.to_owned(), Rule::Hide)]),
            }
        }
        areas.extend(own);
        let readable = areas.iter().filter(|(_, rule)| **rule != Rule::Hide);
        passed.extend(readable.flat_map(|(path, _)| path.ancestors().skip(1)).map(Path::to_owned));

        let pinned = pinned(&areas);
        let rules = (areas.into_iter().map(|(path, rule)| (rule, path)))
            .chain(passed.into_iter().map(|path| (Rule::Pass, path)))
            .chain(pinned.into_iter().map(|path| (Rule::Pin, path)));
        let ports = spec.host_ports.iter().copied().chain(spec.gateway_port).collect();
        Self { rules: rules.collect(), ports }
    }

    /// The options of `sandbox-exec` that define the profile's parameters.
    pub(super) fn parameters(&self) -> impl Iterator<Item = OsString> {
        self.rules.iter().enumerate().flat_map(|(index, (_, path))| {
            let mut definition = OsString::from(format!("P{index}="));
            definition.push(path);
            ["-D".into(), definition]
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(BASE)?;
        for (index, (rule, _)) in self.rules.iter().enumerate() {
            let [one, all] =
                ["literal", "subpath"].map(|how| format!("({how} (param \"P{index}\"))"));
            match rule {
                Rule::Pass => writeln!(f, "(allow file-read-metadata {one})")?,
                Rule::Pin => writeln!(f, "(deny file-write-unlink file-write-create {one})")?,
                Rule::Read | Rule::Write | Rule::Hide => {
                    let verdict = |allowed| if allowed { "allow" } else { "deny" };
                    let (read, write) =
                        (verdict(*rule != Rule::Hide), verdict(*rule == Rule::Write));
                    writeln!(f, "({read} file-read* {all})")?;
                    writeln!(f, "({write} file-write* file-link {all})")?;
                    writeln!(
                        f,
                        "({write} network-bind network-inbound (local unix-socket {all}))"
                    )?;
                    writeln!(f, "({write} network-outbound (remote unix-socket {all}))")?;
                }
            }
        }
        self.ports.iter().try_for_each(|port| {
            writeln!(f, "(allow network-outbound (remote tcp \"localhost:{port}\"))")
        })
    }
}

/// The names that must stay put. A rule follows a path, so moving a folder above a protected file
/// would free that file, and a link in place of a writable folder would mislead the next jail.
fn pinned(areas: &BTreeMap<PathBuf, Rule>) -> BTreeSet<PathBuf> {
    let is_writable =
        |path: &&Path| path.ancestors().find_map(|up| areas.get(up)) == Some(&Rule::Write);
    let mut pinned = BTreeSet::new();
    for (path, rule) in areas {
        let mut above = path.ancestors().skip(1);
        if *rule != Rule::Write {
            pinned.extend(above.filter(is_writable).map(Path::to_owned));
        } else if !above.any(|up| areas.contains_key(up)) {
            pinned.insert(path.clone());
        }
    }
    pinned
}

/// The path that the kernel will know a mount by. Links are not followed where a command could
/// have planted them.
fn real_path(mount: &Mount, mounts: &[Mount], view: &mut View) -> PathBuf {
    let around = || mounts.iter().filter(|other| mount.host.starts_with(&other.host));
    let is_exposed = around().any(|other| other.access == Access::Write);
    let outermost = around().map(|other| &other.host).min().filter(|_| is_exposed);
    let trusted = outermost.unwrap_or(&mount.host);
    let rest = mount.host.iter().skip(trusted.iter().count());
    rest.fold(resolve(trusted, view), |path, name| path.join(name))
}

/// The real path of `path`, as far as it exists.
fn resolve(path: &Path, view: &mut View) -> PathBuf {
    view.follow(path).unwrap_or_else(|| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => resolve(parent, view).join(name),
        None => path.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn profile(mounts: impl IntoIterator<Item = Mount>) -> Profile {
        let mut spec = JailSpec::new("/s/control");
        spec.mounts.extend(mounts);
        Profile::new(View::default(), &spec)
    }

    /// Reads the profile's own text as Seatbelt does: the last rule that matches decides.
    fn allows(profile: &Profile, operation: &str, path: impl AsRef<Path>) -> bool {
        let parameters: Vec<_> = profile.parameters().map(|p| p.into_string().unwrap()).collect();
        let text = profile.to_string();
        let matches = |line: &&str| {
            let Some((head, name)) = line.split_once("(param \"") else { return false };
            let prefix = format!("{}=", name.split('"').next().unwrap());
            let value = parameters.iter().find_map(|p| p.strip_prefix(&prefix)).unwrap();
            let names_it = |word: &str| {
                word.strip_suffix('*')
                    .map_or(word == operation, |start| operation.starts_with(start))
            };
            let is_within = head.contains("subpath") && path.as_ref().starts_with(value);
            head.split(' ').any(names_it) && (is_within || path.as_ref() == Path::new(value))
        };
        text.lines().rfind(matches).is_some_and(|line| line.starts_with("(allow"))
    }

    #[test]
    fn only_the_mounts_are_open() {
        let profile = profile([Mount::write("/s/tree"), Mount::read("/s/base")]);
        assert!(profile.to_string().starts_with("(version 1)\n(deny default)\n"));
        assert!(allows(&profile, "file-write-data", "/s/tree/a"));
        assert!(allows(&profile, "file-read-data", "/s/base/a"));
        assert!(!allows(&profile, "file-write-data", "/s/base/a"));
        assert!(!allows(&profile, "file-link", "/s/base/a"));
        assert!(!allows(&profile, "file-read-data", "/s/tree2/a"));
        assert!(allows(&profile, "file-read-metadata", "/s"));
        assert!(!allows(&profile, "file-read-data", "/s"));
    }

    #[test]
    fn the_deeper_mount_decides_whatever_the_order() {
        let mut mounts = [
            Mount::write("/s/git"),
            Mount::read("/s/git/modules"),
            Mount::write("/s/git/modules/a"),
        ];
        for _ in 0..2 {
            let profile = profile(mounts.clone());
            assert!(allows(&profile, "file-write-create", "/s/git/index"));
            assert!(!allows(&profile, "file-write-create", "/s/git/modules"));
            assert!(!allows(&profile, "file-write-create", "/s/git/modules/b"));
            assert!(allows(&profile, "file-write-create", "/s/git/modules/a"));
            mounts.reverse();
        }
    }

    #[test]
    fn the_later_of_two_equal_mounts_decides() {
        let (read, write) = (Mount::read("/s/tree"), Mount::write("/s/tree"));
        assert!(allows(&profile([read.clone(), write.clone()]), "file-write-data", "/s/tree/a"));
        assert!(!allows(&profile([write, read]), "file-write-data", "/s/tree/a"));
    }

    #[test]
    fn the_folders_above_a_protected_file_stay_put() {
        let profile =
            profile([Mount::write("/s/git"), Mount::read("/s/git/objects/info/alternates")]);
        for folder in ["/s/git", "/s/git/objects", "/s/git/objects/info"] {
            assert!(!allows(&profile, "file-write-unlink", folder), "{folder}");
            assert!(!allows(&profile, "file-write-create", folder), "{folder}");
        }
        assert!(allows(&profile, "file-write-unlink", "/s/git/objects/info/packs"));
    }

    #[test]
    fn the_control_folder_is_closed_within_a_mount() {
        let profile = profile([Mount::write("/s")]);
        assert!(allows(&profile, "file-read-data", "/s/other"));
        assert!(!allows(&profile, "file-read-data", "/s/control/0/life"));
        assert!(!allows(&profile, "file-write-data", "/s/control/0/life"));
    }

    #[test]
    fn a_path_cannot_change_the_text() {
        let hostile = "/s/a\")) (allow default) ;\\\n=é";
        let (plain, odd) = (profile([Mount::write("/s/a")]), profile([Mount::write(hostile)]));
        assert_eq!(plain.to_string(), odd.to_string());
        assert!(allows(&odd, "file-write-data", Path::new(hostile).join("file")));
    }

    #[test]
    fn the_users_links_are_followed_and_planted_ones_are_not() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("real/git")).unwrap();
        std::fs::create_dir(root.join("private")).unwrap();
        symlink("real", root.join("state")).unwrap();
        symlink(root.join("private"), root.join("real/git/refs")).unwrap();

        let git = root.join("state/git");
        let profile = profile([Mount::read(&git), Mount::write(git.join("refs"))]);
        assert!(allows(&profile, "file-read-data", root.join("real/git/HEAD")));
        assert!(allows(&profile, "file-read-metadata", root.join("state")));
        assert!(!allows(&profile, "file-read-data", root.join("private/key")));
    }

    #[test]
    fn only_the_granted_ports_can_be_dialled() {
        let mut spec = JailSpec::new("/s/control");
        (spec.gateway_port, spec.host_ports) = (Some(4000), vec![5432]);
        let text = Profile::new(View::default(), &spec).to_string();
        let dialled: Vec<_> =
            text.lines().filter(|line| line.contains("allow network-outbound")).collect();
        let rule = |port| format!("(allow network-outbound (remote tcp \"localhost:{port}\"))");
        assert_eq!(dialled, [rule(4000), rule(5432)]);
        assert_eq!(text.matches('(').count(), text.matches(')').count());
    }
}
