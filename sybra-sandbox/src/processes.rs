//! The host's table of processes.

use std::collections::BTreeSet;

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

/// The system's number for a signal.
pub(crate) fn number(signal: Signal) -> process::Signal {
    match signal {
        Signal::Interrupt => process::Signal::INT,
        _ => process::Signal::TERM,
    }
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
