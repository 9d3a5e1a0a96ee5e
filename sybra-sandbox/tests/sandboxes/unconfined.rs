//! The jail that has no namespaces.

use sybra_core::ErrorKind;
use sybra_core::backend::{Mount, Sandbox};
use sybra_sandbox::Unconfined;

use crate::rig::Rig;

#[tokio::test]
async fn what_it_cannot_honour_is_refused() {
    let rig = Rig::new();
    let sandbox = Unconfined::new(&rig.env(&[]));
    let refusal = async |spec| sandbox.open(spec).await.err().unwrap().kind();

    let mut spec = rig.spec();
    spec.mounts.push(Mount::read(rig.path("user")).at("/elsewhere"));
    assert_eq!(refusal(spec).await, ErrorKind::Unsupported);

    let mut spec = rig.spec();
    spec.mounts.push(Mount::read("relative"));
    assert_eq!(refusal(spec).await, ErrorKind::InvalidInput);

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut spec = rig.spec();
    spec.gateway_port = Some(taken.local_addr().unwrap().port());
    assert_eq!(refusal(spec).await, ErrorKind::Busy);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_ends_with_its_command_or_its_jail() {
    use crate::rig::{DAEMON, is_held, until};

    for closes in [false, true] {
        let rig = Rig::new();
        let jail = rig.open(&Unconfined::new(&rig.env(&[]))).await;
        let mut process = rig.start(&*jail, &format!("{DAEMON}; read -r _")).await.unwrap();
        let lifeline = rig.path("tree/lifeline");
        until("the daemon lives", || is_held(&lifeline)).await;
        if closes {
            jail.close().await.unwrap();
            assert!(!is_held(&lifeline));
        } else {
            process.stdin = None;
            until("the daemon is gone", || !is_held(&lifeline)).await;
        }
    }
}

#[tokio::test]
async fn reaping_spares_a_stranger_with_a_recorded_id() {
    let rig = Rig::new();
    let sandbox = Unconfined::new(&rig.env(&[]));
    let jail = rig.open(&sandbox).await;
    let (stranger, control) = (rig.start(&*jail, "cat").await.unwrap(), rig.path("control"));

    // A note from another time names the same ids.
    let note = control.read_dir().unwrap().next().unwrap().unwrap().path().join("note");
    let mut old: serde_json::Value = serde_json::from_slice(&std::fs::read(note).unwrap()).unwrap();
    (old["shell"]["started"], old["watcher"]["started"]) = ("then".into(), "then".into());
    old["mark"] = (old["mark"].as_u64().unwrap() ^ 1).into();
    rig.file("old/0/note", &old.to_string());
    sandbox.reap(&rig.path("old")).await.unwrap();
    assert_eq!(stranger.output(b"alive", 100).await.unwrap().text(), "alive");

    let ours = rig.start(&*jail, "cat").await.unwrap();
    sandbox.reap(&control).await.unwrap();
    assert_eq!(ours.wait().await, 137);
    sandbox.reap(&rig.path("never-was")).await.unwrap();
}
