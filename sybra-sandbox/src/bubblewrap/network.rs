//! Sockets that belong to a command's network namespace but are held outside it.
//!
//! A socket stays in the namespace that it was made in, so no relay has to run inside.
#![expect(unsafe_code, reason = "only a process with one thread can enter a user namespace")]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::{io, ptr};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};
use rustix::thread::move_into_link_name_space;
use tokio::net::{TcpListener, TcpSocket};

/// How many connections the kernel holds for a listener.
const BACKLOG: u32 = 1024;

/// The stack of the process that visits a namespace, in bytes.
const STACK: usize = 64 << 10;

/// A network namespace, and the user namespace that grants entry to it.
pub(super) struct Network {
    net: File,
    user: OwnedFd,
}

impl Network {
    /// The network of a process. It blocks.
    pub(super) fn of(pid: i32) -> io::Result<Self> {
        let net = File::open(format!("/proc/{pid}/ns/net"))?;
        // SAFETY: this request takes no argument.
        let user = unsafe { libc::ioctl(net.as_raw_fd(), libc::NS_GET_USERNS) };
        if user < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the request returned a new descriptor, which nothing else owns.
        Ok(Self { net, user: unsafe { OwnedFd::from_raw_fd(user) } })
    }

    /// Listens inside, even if the loopback is not up yet. It blocks.
    pub(super) fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        sockopt::set_ip_freebind(&socket, true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    /// A socket inside, of the family of `address`. It blocks.
    pub(super) fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let mut visit = Visit { network: self, family, socket: Err(Errno::INTR) };
        visit.run()?;
        Ok(TcpSocket::from_std_stream(visit.socket?.into()))
    }
}

/// The errand of a short-lived process that shares our memory and descriptors, as the child of
/// `posix_spawn` does, so that its cost does not grow with the size of the host program.
struct Visit<'a> {
    network: &'a Network,
    family: AddressFamily,
    socket: Result<OwnedFd, Errno>,
}

impl Visit<'_> {
    fn run(&mut self) -> io::Result<()> {
        let mut stack = Vec::<u128>::with_capacity(STACK / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES;
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: each signal set is written before it is read. `CLONE_VFORK` suspends this thread
        // until the child has exited, so the child has `self` and `stack` to itself, and both
        // outlive it. With every signal blocked, none of the host's handlers runs in the child.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            let child = libc::clone(Self::enter, top.cast(), flags, ptr::from_mut(self).cast());
            let outcome = if child < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
            if outcome.is_ok() {
                libc::waitpid(child, ptr::null_mut(), libc::__WALL);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
            outcome
        }
    }

    /// Runs in the child. It makes plain system calls only: it neither allocates nor locks.
    extern "C" fn enter(visit: *mut c_void) -> c_int {
        // SAFETY: `run` passes its `&mut self`, and is suspended until this returns.
        let visit = unsafe { &mut *visit.cast::<Self>() };
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        visit.socket = move_into_link_name_space(visit.network.user.as_fd(), None)
            .and_then(|()| move_into_link_name_space(visit.network.net.as_fd(), None))
            .and_then(|()| net::socket_with(visit.family, SocketType::STREAM, flags, None));
        0
    }
}
