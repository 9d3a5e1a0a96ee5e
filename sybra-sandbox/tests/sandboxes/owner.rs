//! Tests that need this program as a second process: as another user, or as an owner to kill.
#![expect(clippy::disallowed_methods, reason = "no runner changes the user or yields a process id")]

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use sybra_core::backend::Sandbox;
use sybra_sandbox::{Bubblewrap, Unconfined};

use crate::rig::{DAEMON, Rig, is_held, until};

/// It leads to this program even for a user who may not enter the build folder.
const THIS_PROGRAM: &str = "/proc/self/exe";

const NOBODY: u32 = 65534;

#[test]
fn all_holds_for_an_ordinary_user_too() {
    if !rustix::process::geteuid().is_root() {
        return println!("skipped: these tests already run as an ordinary user");
    }
    let mut tests = Command::new(THIS_PROGRAM);
    tests.args(["--skip", "claims_too_much", "--skip", "real_toolchains", "--nocapture"]);
    tests.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").current_dir("/");
    let output = tests.uid(NOBODY).gid(NOBODY).output().unwrap();
    println!(
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(output.status.success());
}

#[tokio::test]
async fn a_killed_owner_leaves_nothing_in_bubblewrap() {
    let name = "owner::a_killed_owner_leaves_nothing_in_bubblewrap";
    kill_the_owner(name, |rig| Arc::new(Bubblewrap::new(&rig.env(&[])))).await;
}

#[tokio::test]
async fn a_killed_owner_leaves_nothing_unconfined() {
    let name = "owner::a_killed_owner_leaves_nothing_unconfined";
    kill_the_owner(name, |rig| Arc::new(Unconfined::new(&rig.env(&[])))).await;
}

/// Runs the test `name` again in a second process, where it plays the owner.
async fn kill_the_owner(name: &str, make: fn(&Rig) -> Arc<dyn Sandbox>) {
    if let Some(root) = std::env::var_os("OWNER_OF") {
        let rig = Rig::at(Path::new(&root));
        let jail = rig.open(&*make(&rig)).await;
        let process = rig.start(&*jail, &format!("{DAEMON}; exec sleep 600")).await.unwrap();
        panic!("the command ended with {}", process.wait().await);
    }
    let rig = Rig::new();
    let mut owner = Command::new(THIS_PROGRAM);
    owner.args(["--exact", name]).env("OWNER_OF", rig.path("")).stdout(Stdio::null());
    let mut owner = owner.spawn().unwrap();
    let lifeline = rig.path("tree/lifeline");
    until("the daemon lives", || is_held(&lifeline)).await;
    owner.kill().unwrap();
    owner.wait().unwrap();
    until("the daemon is gone with no reaping", || !is_held(&lifeline)).await;
    make(&rig).reap(&rig.path("control")).await.unwrap();
}
