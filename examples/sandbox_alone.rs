//! The sandbox with no git, no agent and no state folder: one command that can write one folder.

use sybra::backend::{Command, JailSpec, Launch, Mount, Stdio};
use sybra::{HostEnv, Piped, sandboxes};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (work, private, control) =
        (tempfile::tempdir()?, tempfile::tempdir()?, tempfile::tempdir()?);
    let secret = private.path().join("secret");
    std::fs::write(&secret, "hunter2")?;

    let mut spec = JailSpec::new(control.path());
    spec.mounts.push(Mount::write(work.path()));
    let jail = sandboxes::native(&HostEnv::capture()).open(spec).await?;

    let command = Command::shell(r#"echo built >artifact; cat "$1""#).arg(secret).dir(work.path());
    let process = jail.start(&Piped, Launch::new(command, Stdio::Pipes)).await?;
    let output = process.output(b"", 1 << 20).await?;
    jail.close().await?;

    print!("{}", output.stderr);
    assert!(work.path().join("artifact").exists() && output.stdout.is_empty());
    Ok(())
}
