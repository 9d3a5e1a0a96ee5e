//! Carries a command's variables past the programs that confine it.
//!
//! A variable such as `LD_PRELOAD` must not act on those programs, and a value can be a secret,
//! which arguments would show to every user of the host. So each value travels in a variable with a
//! neutral name, and `env -S`, the last program before the command, gives it its real one.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use sybra_core::backend::Command;
use sybra_core::{Error, Result};

/// A command that runs `command` with exactly its own variables, whatever is added on the way, and
/// exits with 127 if there is no such program. `options` are given to `env`.
pub(crate) fn carry(command: Command, options: &[&str]) -> Result<Command> {
    let mut carrier = Command::new("/usr/bin/env").args(options);
    let mut assignments = b"-i --".to_vec();
    for (index, (name, value)) in command.env.into_iter().enumerate() {
        check(&name, &value)?;
        assignments.extend(b" '");
        for &byte in name.as_bytes() {
            assignments.extend(matches!(byte, b'\\' | b'\'').then_some(b'\\'));
            assignments.push(byte);
        }
        assignments.extend(format!("'=${{SYBRA_{index}}}").bytes());
        carrier = carrier.env(format!("SYBRA_{index}"), value);
    }
    carrier = carrier.arg("-S").arg(std::ffi::OsString::from_vec(assignments));
    if command.program.as_bytes().contains(&b'=') {
        // `env` would take this program for one more variable.
        carrier = carrier.args(["/usr/bin/nice", "-n", "0", "--"]);
    }
    carrier.dir = command.dir;
    Ok(carrier.arg(command.program).args(command.args))
}

/// Refuses what no process can have as a variable.
pub(crate) fn check(name: &OsStr, value: &OsStr) -> Result<()> {
    if name.is_empty() || name.as_bytes().iter().any(|byte| matches!(byte, b'=' | 0)) {
        return Err(Error::invalid(format!("{name:?} cannot be the name of a variable")));
    }
    if value.as_bytes().contains(&0) {
        return Err(Error::invalid(format!("the variable {name:?} holds a null byte")));
    }
    Ok(())
}
