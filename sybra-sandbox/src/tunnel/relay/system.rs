//! The calls of Linux that the standard library lacks.

use std::ffi::{c_int, c_short, c_ulong};
use std::io;
use std::os::fd::{AsFd, AsRawFd};

const SIGCHLD: c_int = 17;
const SIG_IGN: usize = 1;
/// `SIGHUP`, `SIGINT`, `SIGQUIT`, `SIGTERM` and `SIGTSTP`.
const POLITE_SIGNALS: [c_int; 5] = [1, 2, 3, 15, 20];
const PR_SET_DUMPABLE: c_int = 4;
const PR_SET_SECCOMP: c_int = 22;
const PR_SET_NO_NEW_PRIVS: c_int = 38;
const SECCOMP_MODE_FILTER: c_ulong = 2;
const TIOCGWINSZ: c_ulong = 0x5413;
const TIOCSWINSZ: c_ulong = 0x5414;
const POLLIN: c_short = 1;

#[repr(C)]
struct PollFd(c_int, c_short, c_short);

#[repr(C)]
struct Filter(u16, *const u8);

unsafe extern "C" {
    safe fn kill(pid: c_int, signal: c_int) -> c_int;
    fn signal(signal: c_int, handler: usize) -> usize;
    fn prctl(option: c_int, a: c_ulong, b: c_ulong, c: c_ulong, d: c_ulong) -> c_int;
    fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
    fn poll(fds: *mut PollFd, count: c_ulong, timeout: c_int) -> c_int;
}

/// Outlasts the signals that are meant for commands, and closes this process's `/proc` to them.
/// A child inherits neither.
pub fn shield() {
    extern "C" fn ignore(_: c_int) {}
    // SAFETY: the handler does nothing, and the option takes no pointer.
    unsafe {
        for number in POLITE_SIGNALS {
            signal(number, ignore as *const () as usize);
        }
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    }
}

/// Leaves no zombies of the orphans that the first process inherits.
pub fn reap_orphans() {
    // SAFETY: no handler is installed.
    unsafe { signal(SIGCHLD, SIG_IGN) };
}

/// Signals every process but this one and the first.
pub fn signal_all(number: c_int) {
    kill(-1, number);
}

/// Gives up gaining privileges, and installs a seccomp filter unless it is empty.
pub fn restrict(filter: &[u8]) -> io::Result<()> {
    let program = Filter((filter.len() / 8) as u16, filter.as_ptr());
    // SAFETY: `program` describes `filter`, and the kernel copies both during the call.
    let failed = unsafe {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
            || (!filter.is_empty()
                && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &raw const program as _, 0, 0) != 0)
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Sizes the terminal on standard input, unless the engine already has.
pub fn size_terminal(rows: u16, columns: u16) {
    let mut size = [0u16; 4];
    // SAFETY: both requests take four 16-bit numbers.
    unsafe {
        if ioctl(0, TIOCGWINSZ, size.as_mut_ptr()) == 0 && size[0] == 0 {
            ioctl(0, TIOCSWINSZ, [rows, columns, 0, 0].as_ptr());
        }
    }
}

/// Waits until one of `files` can be read, or for `millis` unless that is negative.
pub fn readable<const N: usize>(files: [&dyn AsFd; N], millis: c_int) -> [bool; N] {
    let mut fds = files.map(|file| PollFd(file.as_fd().as_raw_fd(), POLLIN, 0));
    // SAFETY: `fds` has `N` entries.
    while unsafe { poll(fds.as_mut_ptr(), N as c_ulong, millis) } < 0 {}
    fds.map(|fd| fd.2 != 0)
}
