//! The state folder is the user's alone, and holds no secret.

use std::os::unix::fs::PermissionsExt;

use sybra::testing::ScriptedModel;

use super::{report, with_shell_agent};
use crate::machine::{SYBRA, finish, text};

#[test]
fn state_is_private_whatever_the_umask_and_holds_no_secret() {
    let mut machine = with_shell_agent();
    machine.lab.set_env("SYBRA_LOG_LEVEL", "trace");
    let key = ScriptedModel::KEY;
    machine.sh(&format!(
        "umask 0; chmod 755 ..; mkdir -m 755 ../state
        echo sk-a-stored-dummy-key-0123456789 | {SYBRA} login codex
        {SYBRA} task create --title Task
        {SYBRA} loop create --name Loop --prompt Look --interval 30m
        {SYBRA} project create --url .
        {SYBRA} run --detach 'do: env >env; model; say {key}; ask touch {key}'"
    ));
    let request = machine.request();
    let id = &text(&request["session"]);
    let open = "cd ../state; find . -mindepth 1 -maxdepth 2 -perm /77; find state -perm /77";
    assert_eq!(machine.sh(open), "");
    let session = machine.state(&format!("sessions/{id}"));
    assert_eq!(session.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let socket = session.join("control.sock");
    let call = ["curl", "-s", "--http0.9", "--unix-socket", socket.to_str().unwrap(), "localhost"];
    let reply = |wrapper: &[&str]| {
        finish(machine.command("env", &[wrapper, &call].concat()).spawn().unwrap())
    };
    assert!(reply(&[]).stdout.contains("cannot read a command"));
    if rustix::process::geteuid().is_root() {
        const CANNOT_CONNECT: i32 = 7;
        reply(&["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"])
            .exits(CANNOT_CONNECT);
    } else {
        report("skipped: only root can call the socket as another user");
    }

    machine.ok(&["reject", &text(&request["id"]), "--reason", key]);
    machine.ok(&["wait", id]);
    machine.ok(&["review", id]);
    machine.ok(&["comment", id, "env:1", "Why?"]);
    machine.assert_no_process_is_left();
    machine.assert_no_secret_is_stored();
    assert_eq!(machine.sh("cd ../state; grep -rla a-stored-dummy ."), "./credentials.json");
}
