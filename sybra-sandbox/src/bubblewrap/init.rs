//! The first process of a command's namespaces. When it dies, the kernel kills all the others.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags};
use sybra_core::Result;
use sybra_core::backend::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::processes::{self, Identity};

/// A handle that goes on naming this process after its id has been reused.
pub(super) struct Init {
    pub(super) id: Identity,
    handle: AsyncFd<OwnedFd>,
}

impl Init {
    /// Takes hold of a process that is known to be bubblewrap's. It blocks.
    #[expect(unsafe_code, reason = "tokio has no safe way to wait on a process descriptor")]
    pub(super) fn adopt(pid: i32) -> io::Result<Self> {
        let gone = || io::Error::from(rustix::io::Errno::SRCH);
        let handle =
            process::pidfd_open(Pid::from_raw(pid).ok_or_else(gone)?, PidfdFlags::empty())?;
        let id = processes::find(pid).ok_or_else(gone)?.id;
        // SAFETY: an `OwnedFd` keeps its descriptor open, and the same, until it is dropped.
        let handle = unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }?;
        Ok(Self { id, handle })
    }

    /// The process that an earlier owner recorded, if it still runs. It blocks.
    pub(super) fn recover(id: &Identity) -> Option<Self> {
        Self::adopt(id.pid).ok().filter(|init| init.id == *id)
    }

    /// The processes that still wait for a dead owner to release them. Until then nothing but the
    /// watcher ends one, and it may not be on record yet. It blocks.
    pub(super) fn unreleased(control_dir: &Path) -> Vec<Self> {
        let identity = |file: PathBuf| file.metadata().map(|it| (it.dev(), it.ino())).ok();
        let entries = |dir: &Path| dir.read_dir().into_iter().flatten().flatten();
        let pipes: Vec<_> =
            entries(control_dir).filter_map(|it| identity(it.path().join("block"))).collect();
        if pipes.is_empty() {
            return Vec::new();
        }
        let waits = |pid: &i32| {
            let held = PathBuf::from(format!("/proc/{pid}/fd/5"));
            // The name comes first, since looking at a stranger's file can hang on a network.
            held.read_link().is_ok_and(|name| name.ends_with("block"))
                && identity(held).is_some_and(|held| pipes.contains(&held))
        };
        let pids = entries("/proc".as_ref()).filter_map(|it| it.file_name().to_str()?.parse().ok());
        let adopted = pids.filter(waits).filter_map(|pid| Self::adopt(pid).ok());
        adopted.filter(|init| waits(&init.id.pid)).collect()
    }

    /// Returns once every process of the command is gone.
    pub(super) async fn ended(&self) {
        self.handle.readable().await.ok();
    }

    pub(super) fn has_ended(&self) -> bool {
        let mut handle = [PollFd::new(&self.handle, PollFlags::IN)];
        poll(&mut handle, Some(&Timespec::default())) == Ok(1)
    }

    /// Signals every process of the command.
    pub(super) async fn signal(&self, signal: Signal) -> Result<()> {
        processes::deliver(signal, |table| {
            let mut pids = processes::with_descendants(table, [self.id.pid].into());
            pids.remove(&self.id.pid);
            (!self.has_ended()).then_some(pids)
        })
        .await
    }

    /// Kills every process of the command, and returns when they are gone.
    pub(super) async fn kill(&self) {
        // A command on a terminal can stop its process group, and with it the `bwrap` outside.
        let group = process::getpgid(Pid::from_raw(self.id.pid)).ok().filter(|_| !self.has_ended());
        process::pidfd_send_signal(&self.handle, process::Signal::KILL).ok();
        group.map(|group| process::kill_process_group(group, process::Signal::CONT));
        self.ended().await;
    }
}
