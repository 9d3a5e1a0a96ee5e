//! Finds the processes that stem from one command, where no namespace holds them together.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Duration;

use rustix::process;
use serde::{Deserialize, Serialize};
use sybra_core::backend::Signal;
use sybra_core::{Error, ErrorKind, Result};

use crate::failure::{Attempt, off_runtime};
use crate::processes::{self, Entry, Identity};
use crate::tether;

/// How often the table is read again for processes that are slow to die.
const MAX_SWEEPS: u32 = 1000;

/// A command's prologue and all that it started.
///
/// No process is taken for a member by its id alone, since ids are reused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Family {
    shell: Identity,
    watcher: Identity,
    mark: Mark,
}

impl Family {
    /// Marks and records the prologue that wrote `pids`, before it has started anything.
    pub(super) async fn found(pids: &str, mark: Mark, dir: &Path) -> Result<Self> {
        let table = processes::table().await?;
        let find = |pid: &str| table.iter().find(|entry| pid.parse() == Ok(entry.id.pid));
        let mut ids = pids.split_whitespace().map_while(find).map(|entry| entry.id.clone());
        let pair = ids.next().zip(ids.next()).ok_or("it has already ended");
        let (shell, watcher) = pair.or_cannot("find the command's shell")?;
        mark.put_on(shell.pid);
        let (family, dir) = (Self { shell, watcher, mark }, dir.to_owned());
        off_runtime(move || tether::write_note(&dir, &family).map(|()| family)).await
    }

    /// Signals the command and all that it started.
    pub(super) async fn signal(&self, signal: Signal) -> Result<()> {
        processes::deliver(signal, |table| {
            let members = self.members(table);
            (!members.is_empty() || self.shell_in(table).is_some()).then_some(members)
        })
        .await
    }

    /// Kills the command, and returns when all that could be found of it is gone.
    pub(super) async fn kill(&self) -> Result<()> {
        self.sweep(|table| self.members(table).into_iter().chain(self.shell_in(table)).collect())
            .await
    }

    /// Kills what a command left behind. The shell is about to exit with its code, and is spared.
    pub(super) async fn kill_strays(&self) -> Result<()> {
        self.sweep(|table| self.members(table)).await
    }

    async fn sweep(&self, pick: impl Fn(&[Entry]) -> BTreeSet<i32>) -> Result<()> {
        for sweep in 0..MAX_SWEEPS {
            if processes::send(pick(&processes::table().await?), process::Signal::KILL) == 0 {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(sweep.min(10).into())).await;
        }
        Err(Error::new(ErrorKind::Busy, "a process of the jail does not die")
            .with_hint("check for a disk or network share that hangs, then try again"))
    }

    fn shell_in(&self, table: &[Entry]) -> Option<i32> {
        table.iter().any(|entry| entry.id == self.shell).then_some(self.shell.pid)
    }

    /// Every process that bears the mark, is in the shell's session or descends from one that does,
    /// but for the shell and the watcher.
    fn members(&self, table: &[Entry]) -> BTreeSet<i32> {
        let is_prologue = |entry: &Entry| entry.id == self.shell || entry.id == self.watcher;
        let in_session = |entry: &Entry| entry.session == self.shell.pid;
        // While one of ours is in it, the session's id cannot have passed to another.
        let session_is_ours = table.iter().any(|entry| is_prologue(entry) && in_session(entry));
        let roots = table.iter().filter(|entry| {
            entry.id == self.shell
                || session_is_ours && in_session(entry)
                || self.mark.is_on(entry.id.pid)
        });
        let mut pids =
            processes::with_descendants(table, roots.map(|entry| entry.id.pid).collect());
        for entry in table.iter().filter(|entry| is_prologue(entry)) {
            pids.remove(&entry.id.pid);
        }
        pids
    }
}

/// A random number that a process hands down to all it starts, whatever session they move to.
///
/// It is kept as the soft limit on file locks, which Linux no longer enforces. Other systems have
/// no such place, and there nothing bears a mark.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Mark(u64);

impl Mark {
    pub(super) fn random() -> Self {
        Self(RandomState::new().hash_one(()) >> 2 | 1 << 61)
    }
}

#[cfg(target_os = "linux")]
impl Mark {
    /// This fails only under a hard limit, which leaves the session and descent to go by.
    fn put_on(self, pid: i32) {
        let (locks, pid) = (process::Resource::Locks, process::Pid::from_raw(pid));
        let limit = process::Rlimit { current: Some(self.0), ..process::getrlimit(locks) };
        process::prlimit(pid, locks, limit).ok();
    }

    #[expect(unsafe_code, reason = "rustix cannot read another process's limit without setting it")]
    fn is_on(self, pid: i32) -> bool {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call writes one `rlimit64`, and sets nothing.
        unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, std::ptr::null(), &raw mut limit) };
        limit.rlim_cur == self.0
    }
}

#[cfg(not(target_os = "linux"))]
impl Mark {
    fn put_on(self, _pid: i32) {}

    fn is_on(self, _pid: i32) -> bool {
        false
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
