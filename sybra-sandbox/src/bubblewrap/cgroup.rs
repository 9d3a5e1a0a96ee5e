//! Limits on a whole jail, through a cgroup v2 that is delegated to the user.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Access, access};
use sybra_core::ResourceLimits;
use sybra_core::{Error, ErrorKind, Result};

use crate::failure::Attempt;

const ROOT: &str = "/sys/fs/cgroup";

/// The file in the control folder that names the jail's cgroup.
const NOTE: &str = "cgroup";

/// The period that processor time is shared out in, in microseconds.
const PERIOD: u64 = 100_000;

/// The cgroup of one jail. Every function here blocks.
pub(super) struct Cgroup(PathBuf);

/// One limit: its name for people, its controller and the value of that controller's `max` file.
struct Rule(&'static str, &'static str, String);

impl Cgroup {
    /// A cgroup that enforces `limits`, or `None` if there are none.
    pub(super) fn create(limits: ResourceLimits, control_dir: &Path) -> Result<Option<Self>> {
        let rules = rules(limits);
        if rules.is_empty() {
            return Ok(None);
        }
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
        Self::near(Path::new(ROOT), Path::new(own), &rules, control_dir).map(Some)
    }

    /// A cgroup that holds processes cannot hand out controllers, so the new one goes under the
    /// nearest ancestor of `own` that does.
    fn near(root: &Path, own: &Path, rules: &[Rule], control_dir: &Path) -> Result<Self> {
        let mut parents = own.ancestors().map(|ancestor| root.join(ancestor));
        let parent = parents.find(|dir| delegates(dir, rules)).ok_or_else(|| refusal(rules))?;
        let make = || -> io::Result<Self> {
            let dir = tempfile::Builder::new().prefix("sybra-").tempdir_in(parent)?.keep();
            fs::write(control_dir.join(NOTE), dir.as_os_str().as_bytes())?;
            for Rule(_, controller, value) in rules {
                fs::write(dir.join(format!("{controller}.max")), value)?;
                if *controller == "memory" {
                    // The file is absent from a kernel that does not count swap.
                    fs::write(dir.join("memory.swap.max"), "0").ok();
                }
            }
            Ok(Self(dir))
        };
        make().or_cannot("limit the jail's resources").inspect_err(|_| drop(remove(control_dir)))
    }

    /// Moves a process in, and with it all that it will start.
    pub(super) fn admit(&self, pid: i32) -> Result<()> {
        fs::write(self.0.join("cgroup.procs"), pid.to_string()).or_cannot("enter the jail's cgroup")
    }
}

/// Removes the cgroup of a jail whose processes are gone, if it had one.
pub(super) fn remove(control_dir: &Path) -> Result<()> {
    let Ok(dir) = fs::read(control_dir.join(NOTE)) else { return Ok(()) };
    match fs::remove_dir(OsString::from_vec(dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.or_cannot("remove the jail's cgroup"),
    }
}

fn rules(limits: ResourceLimits) -> Vec<Rule> {
    // The kernel takes no quota under a millisecond.
    let quota =
        |millicores| format!("{} {PERIOD}", (u64::from(millicores) * PERIOD / 1000).max(1000));
    let rules = [
        limits.memory.map(|bytes| Rule("memory", "memory", bytes.to_string())),
        limits.millicores.map(|share| Rule("processor time", "cpu", quota(share))),
        limits.processes.map(|count| Rule("processes", "pids", count.to_string())),
    ];
    rules.into_iter().flatten().collect()
}

fn delegates(dir: &Path, rules: &[Rule]) -> bool {
    let enabled = fs::read_to_string(dir.join("cgroup.subtree_control")).unwrap_or_default();
    rules.iter().all(|Rule(_, controller, _)| enabled.split_whitespace().any(|c| c == *controller))
        && access(dir.join("cgroup.procs"), Access::WRITE_OK).is_ok()
}

fn refusal(rules: &[Rule]) -> Error {
    let names = rules.iter().map(|Rule(name, ..)| *name).collect::<Vec<_>>().join(" and ");
    let message = format!("bubblewrap cannot limit {names} without a delegated cgroup v2");
    Error::new(ErrorKind::Unsupported, message).with_hint(
        "start Sybra under `systemd-run --user --scope -p Delegate=yes`, or set no limit",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_limits() -> Vec<Rule> {
        let mut limits = ResourceLimits::default();
        (limits.memory, limits.millicores, limits.processes) =
            (Some(1 << 30), Some(1500), Some(64));
        rules(limits)
    }

    /// A stand-in for the cgroup file system, in which `user` hands out `controllers`.
    fn hierarchy(controllers: &str) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("user/shell")).unwrap();
        fs::write(root.path().join("user/cgroup.subtree_control"), controllers).unwrap();
        fs::write(root.path().join("user/cgroup.procs"), "").unwrap();
        root
    }

    #[test]
    fn limits_go_under_the_nearest_ancestor_that_delegates() {
        let root = hierarchy("cpu memory pids\n");
        let (root, own) = (root.path(), Path::new("user/shell"));
        let cgroup = Cgroup::near(root, own, &all_limits(), root).unwrap();
        cgroup.admit(42).unwrap();
        assert_eq!(cgroup.0.parent().unwrap(), root.join("user"));
        let read = |file| fs::read_to_string(cgroup.0.join(file)).unwrap();
        let files = ["memory.max", "memory.swap.max", "cpu.max", "pids.max", "cgroup.procs"];
        assert_eq!(files.map(read), ["1073741824", "0", "150000 100000", "64", "42"]);
    }

    #[test]
    fn a_missing_controller_is_refused_by_name() {
        let root = hierarchy("cpuset memory pids\n");
        let (root, own) = (root.path(), Path::new("user/shell"));
        let error = Cgroup::near(root, own, &all_limits(), root).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.message().contains("processor time"), "{error}");
    }
}
