//! The built-in sandboxes, on real processes.
#![cfg(test)]

use sybra_core::backend::*;
use sybra_core::*;
use tokio::io::*;

#[tokio::test(flavor = "multi_thread")]
async fn bubblewrap_runs_a_command() {
    let sandbox = sybra_sandbox::native(&HostEnv::capture());
    sandbox.probe().await.unwrap();
    let (dir, control) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let tree = dir.path().join("tree");
    std::fs::create_dir(&tree).unwrap();
    std::fs::create_dir(dir.path().join("tmp")).unwrap();
    let mut spec = JailSpec::new(control.path());
    spec.mounts = vec![Mount::write(&tree), Mount::write(dir.path().join("tmp")).at("/tmp")];
    spec.gateway_port = Some(4000);
    let jail = sandbox.open(spec.clone()).await.unwrap();
    let script = "id; env; git --version; ls /proc/self/fd /etc; touch x; bash -c 'echo hi >/dev/tcp/localhost/4000'";
    let command = Command::shell(script).dir(&tree).env("A'\\ b", "x y").env("E", "");
    let process = jail.start(&Piped, Launch::new(command, Stdio::Private)).await.unwrap();
    let output = process.output(b"", 1 << 20).await.unwrap();
    println!("{} {}", output.text(), output.stderr);
    assert!(output.success());
    let mut said = String::new();
    jail.accept().await.unwrap().1.read_to_string(&mut said).await.unwrap();
    assert_eq!(said, "hi\n");
    let sleep = Launch::new(Command::new("sleep").arg("100"), Stdio::Pipes);
    let process = jail.start(&Piped, sleep.clone()).await.unwrap();
    jail.signal(Signal::Terminate).await.unwrap();
    assert_eq!(process.wait().await, 143);
    let process = jail.start(&Piped, sleep).await.unwrap();
    jail.close().await.unwrap();
    assert_eq!(process.wait().await, 137);
}
