//! Tries a sandbox on a real command.

use sybra_core::backend::{Command, JailSpec, Launch, Sandbox, Stdio};
use sybra_core::{Error, ErrorKind, Piped, Result};

use crate::failure::{Attempt, off_runtime};

/// Runs a shell in a jail with no mounts, and checks that its variable arrives.
pub(crate) async fn run(sandbox: &dyn Sandbox, gateway_port: Option<u16>) -> Result<()> {
    let control = off_runtime(|| tempfile::tempdir().or_cannot("make a temporary folder")).await?;
    let mut spec = JailSpec::new(control.path());
    spec.gateway_port = gateway_port;
    let jail = sandbox.open(spec).await?;
    let launch = Launch::new(Command::shell("echo $PROBE").env("PROBE", "ok"), Stdio::Pipes);
    let output = async { jail.start(&Piped, launch).await?.output(b"", 1 << 10).await }.await;
    jail.close().await?;
    off_runtime(move || control.close().or_cannot("remove a temporary folder")).await?;

    let output = output?;
    if output.text() == "ok" {
        return Ok(());
    }
    let cause = output.stderr.lines().next().unwrap_or("no message");
    let remedy = if cause.contains("env:") {
        "install GNU coreutils 8.31 or later, for its `env` (on Alpine: `apk add coreutils`)".into()
    } else {
        jail.remedy(cause).unwrap_or_else(|| "check that `/bin/sh` and `/usr/bin/env` run".into())
    };
    let message = format!("a command failed in the sandbox with code {}: {cause}", output.code);
    Err(Error::new(ErrorKind::Sandbox, message).with_hint(remedy))
}
