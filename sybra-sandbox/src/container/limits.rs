//! Limits on a container. An engine that cannot enforce one may only warn, so each is read back.

use sybra_core::backend::{Command, Jail, Launch, Stdio};
use sybra_core::{Error, ErrorKind, Piped, ResourceLimits, Result};

/// Prints the limits on memory, processor time and processes, from either version of cgroups.
const READ: &str = r#"first() { for file; do read -r value _ <"/sys/fs/cgroup/$file" && break; done; echo "$value"; value=; }
first memory.max memory/memory.limit_in_bytes
first cpu.max cpu/cpu.cfs_quota_us
first pids.max pids/pids.max"#;

/// The period that a share of processor time is counted in, in microseconds.
const PERIOD: u64 = 100_000;

pub(super) fn options(limits: ResourceLimits) -> Vec<String> {
    let [memory, quota, processes] = values(limits);
    let options = [
        ("memory", memory),
        ("memory-swap", memory),
        ("cpu-period", quota.and(Some(PERIOD))),
        ("cpu-quota", quota),
        ("pids-limit", processes),
    ];
    options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", (*value)?))).collect()
}

/// Refuses a jail in which a limit is not in force.
pub(super) async fn confirm(jail: &dyn Jail, limits: ResourceLimits) -> Result<()> {
    if limits == ResourceLimits::default() {
        return Ok(());
    }
    let process = jail.start(&Piped, Launch::new(Command::shell(READ), Stdio::Pipes)).await?;
    let found = process.output(&[], 1 << 10).await?.text();
    let mut found = found.lines().map(|line| line.parse::<u64>().ok());
    for (name, wanted) in ["memory", "processor time", "processes"].iter().zip(values(limits)) {
        let found = found.next().flatten();
        if wanted.is_some_and(|wanted| found.is_none_or(|found| found > wanted)) {
            return Err(unsupported(format!("the engine does not enforce the limit on {name}")));
        }
    }
    Ok(())
}

/// Says so if it is the limits that kept a container from starting.
pub(super) fn explain(error: Error, limits: ResourceLimits) -> Error {
    let is_theirs = limits != ResourceLimits::default() && error.message().contains("cgroup");
    if is_theirs { unsupported(error.message().to_owned()) } else { error }
}

fn values(limits: ResourceLimits) -> [Option<u64>; 3] {
    let quota = limits.millicores.map(|share| u64::from(share) * PERIOD / 1000);
    [limits.memory, quota, limits.processes.map(u64::from)]
}

fn unsupported(message: String) -> Error {
    Error::new(ErrorKind::Unsupported, message)
        .with_hint("give the engine cgroups, or leave the limits out")
}
