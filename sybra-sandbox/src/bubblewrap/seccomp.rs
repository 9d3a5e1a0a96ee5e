//! The system calls that reach past namespaces, and so are refused.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// Refused whatever their arguments.
const REFUSED: &[libc::c_long] = &[
    // The user's keyring belongs to no namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // A ring makes calls that this filter would not see.
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    // A filter cannot read its flags. The C library falls back on `clone`.
    libc::SYS_clone3,
    libc::SYS_bpf,
    libc::SYS_open_by_handle_at,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

/// Set in the number of every call of the x32 ABI, which shares its architecture with x86-64.
const X32_CALL: u32 = 0x4000_0000;

/// The filter, as `bwrap --seccomp` reads it.
///
/// A refused call fails as if the kernel lacked it, which programs are ready for. A call of
/// another architecture kills the process.
pub(crate) fn filter() -> Result<Vec<u8>, BackendError> {
    // The kernel reads 32 bits of each of these arguments, so only those are compared.
    let when = |argument, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            test,
            value,
        )?])
    };
    let equal = |argument, value| when(argument, SeccompCmpOp::Eq, value);
    let new_user = libc::CLONE_NEWUSER as u64;
    let new_user = when(0, SeccompCmpOp::MaskedEq(new_user), new_user)?;

    let mut rules: BTreeMap<_, _> = REFUSED.iter().map(|&call| (call, Vec::new())).collect();
    rules.extend([
        (libc::SYS_ioctl, vec![equal(1, libc::TIOCSTI as _)?, equal(1, libc::TIOCLINUX as _)?]),
        (libc::SYS_socket, vec![equal(0, libc::AF_VSOCK as _)?]),
        (libc::SYS_clone, vec![new_user.clone()]),
        (libc::SYS_unshare, vec![new_user]),
    ]);
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse.clone(), architecture)?;
    let program = refuse_x32(refuse).into_iter().chain(BpfProgram::try_from(filter)?);
    Ok(program.flat_map(encode).collect())
}

fn refuse_x32(refuse: SeccompAction) -> [sock_filter; 3] {
    let step = |code: u32, skip, k| sock_filter { code: code as u16, jt: 0, jf: skip, k };
    [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_CALL),
        step(libc::BPF_RET | libc::BPF_K, 0, refuse.into()),
    ]
}

fn encode(step: sock_filter) -> impl Iterator<Item = u8> {
    step.code.to_ne_bytes().into_iter().chain([step.jt, step.jf]).chain(step.k.to_ne_bytes())
}
