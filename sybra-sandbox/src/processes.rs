//! The host's table of processes.

use std::collections::BTreeSet;
use std::time::Duration;

use rustix::process::{self, Pid};
use serde::{Deserialize, Serialize};
use sybra_core::Result;
use sybra_core::backend::Signal;

/// Names one process for good: an id can be used again, but not with the same start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) pid: i32,
    started: String,
}

/// A process that has not ended.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) id: Identity,
    pub(crate) parent: i32,
    pub(crate) session: i32,
}

/// `roots` and all that descends from them.
pub(crate) fn with_descendants(table: &[Entry], mut roots: BTreeSet<i32>) -> BTreeSet<i32> {
    loop {
        let known = roots.len();
        for entry in table {
            if roots.contains(&entry.parent) {
                roots.insert(entry.id.pid);
            }
        }
        if roots.len() == known {
            return roots;
        }
    }
}

/// Signals each process, and says how many were there to take it.
pub(crate) fn send(pids: impl IntoIterator<Item = i32>, signal: process::Signal) -> usize {
    let pids = pids.into_iter().filter_map(Pid::from_raw);
    pids.filter(|&pid| process::kill_process(pid, signal).is_ok()).count()
}

/// Signals the processes of a command, which `pick` finds in the table, or `None` once it has ended.
pub(crate) async fn deliver(
    signal: Signal,
    pick: impl Fn(&[Entry]) -> Option<BTreeSet<i32>>,
) -> Result<()> {
    let signal =
        if signal == Signal::Interrupt { process::Signal::INT } else { process::Signal::TERM };
    // For a moment after its release, a command has no process yet.
    for _ in 0..100 {
        if pick(&table().await?).is_none_or(|pids| send(pids, signal) > 0) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

/// Every process.
#[cfg(target_os = "linux")]
pub(crate) async fn table() -> Result<Vec<Entry>> {
    use crate::failure::{Attempt, off_runtime};

    off_runtime(|| {
        let dirs = std::fs::read_dir("/proc").or_cannot("list processes")?.flatten();
        Ok(dirs.filter_map(|dir| find(dir.file_name().to_str()?.parse().ok()?)).collect())
    })
    .await
}

/// The process with this id. It blocks.
#[cfg(target_os = "linux")]
pub(crate) fn find(pid: i32) -> Option<Entry> {
    static BOOT: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
    });

    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The fields are counted from the end of the program's name, which can hold anything.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let (state, threads, ticks) = (*fields.first()?, *fields.get(17)?, fields.get(19)?);
    if matches!(state, "Z" | "X") && matches!(threads, "0" | "1") {
        return None;
    }
    let id = Identity { pid, started: format!("{} {ticks}", BOOT.trim()) };
    Some(Entry { id, parent: fields.get(1)?.parse().ok()?, session: fields.get(3)?.parse().ok()? })
}

/// Every process.
#[cfg(not(target_os = "linux"))]
pub(crate) async fn table() -> Result<Vec<Entry>> {
    ask_ps().await
}

/// The table of a system that has no `/proc`.
#[cfg(any(test, not(target_os = "linux")))]
#[expect(unsafe_code, reason = "rustix cannot express the session of a kernel thread")]
async fn ask_ps() -> Result<Vec<Entry>> {
    let columns = ["pid=", "ppid=", "stat=", "lstart="].into_iter().flat_map(|name| ["-o", name]);
    let ps = sybra_core::backend::Command::new("/bin/ps").arg("-A").args(columns).env("TZ", "UTC");
    let entry = |line: &str| {
        let mut words = line.split_whitespace();
        let (pid, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        words.next().filter(|state| !state.starts_with('Z'))?;
        // SAFETY: the call takes no pointers.
        let session = unsafe { libc::getsid(pid) };
        let id = Identity { pid, started: words.collect::<Vec<_>>().join(" ") };
        Some(Entry { id, parent, session })
    };
    Ok(sybra_core::Piped::output(ps, b"").await?.text().lines().filter_map(entry).collect())
}

#[cfg(test)]
mod tests {
    use sybra_core::Piped;
    use sybra_core::backend::{Command, Launch, Runner, Stdio};

    use super::*;

    #[tokio::test]
    async fn ps_and_the_system_agree_on_a_child() {
        let cat = Piped.start(Launch::new(Command::new("/bin/cat"), Stdio::Pipes)).await.unwrap();
        let own = process::getpid().as_raw_pid();
        for table in [table().await.unwrap(), ask_ps().await.unwrap()] {
            let family = with_descendants(&table, [own].into());
            let leads = |entry: &&Entry| entry.parent == own && entry.session == entry.id.pid;
            assert!(family.contains(&table.iter().find(leads).unwrap().id.pid));
        }
        cat.aborter()();
    }
}
