//! What a process that is killed at one exact step leaves behind.

use rustix::process::Signal;
use serde_json::Value;

use super::with_shell_agent;
use crate::machine::{Machine, assert_has, signal, text, until};

#[test]
fn the_locks_of_a_killed_git_do_not_stop_the_next_agent() {
    let machine = with_shell_agent();
    let lock = "cd $(git rev-parse --git-dir); touch index.lock $(git symbolic-ref HEAD).lock";
    let id = &machine.session_with(lock);
    let commit = "do: touch a; git add a; git commit -m A";
    assert_eq!(machine.json(&["run", "--session", id, commit])["status"], "idle");

    // While one command runs, its locks are not another's to free.
    let hold = "f=$(git rev-parse --git-dir)/index.lock; touch $f; echo held; read _; rm $f";
    let mut holder = machine.spawn(&["exec", id, "--", "sh", "-c", hold]);
    std::io::Read::read_exact(holder.stdout.as_mut().unwrap(), &mut [0; 5]).unwrap();
    machine.run(&["exec", id, "--", "git", "add", "."]).exits(128);
    crate::machine::finish(holder).exits(0);
}

#[test]
fn a_call_whose_owner_is_killed_never_runs_and_no_daemon_is_left() {
    let machine = with_shell_agent();
    machine.begin_users_work();
    let script = "do: trap '' TERM HUP; setsid sleep 600 & ask touch marker";
    let session = machine.json(&["run", "--detach", script]);
    let (id, request) = (&text(&session["id"]), text(&machine.request()["id"]));
    signal(session["owner_pid"].as_i64().unwrap(), Signal::KILL);
    machine.assert_whole();
    assert_eq!(machine.json(&["show", id])["status"], "interrupted");
    machine.refusal(&["approve", &request]);
    assert_eq!(machine.inside(id, "echo *"), "README.md mine");
}

#[test]
fn a_dead_owner_frees_its_slot_and_its_process_id_is_not_used_again() {
    let machine = with_shell_agent();
    machine.configure("agent: {max_concurrent: 1}");
    let session = machine.json(&["run", "--detach", "do: sleep 600"]);
    let id = &text(&session["id"]);
    signal(session["owner_pid"].as_i64().unwrap(), Signal::KILL);
    machine.assert_no_process_is_left();

    let mut stranger = machine.command("cat", &[]).spawn().unwrap();
    let database = rusqlite::Connection::open(machine.state("state/sybra.db")).unwrap();
    let reuse = "UPDATE sessions SET record = json_replace(record, '$.owner_pid', ?)
        WHERE record ->> 'owner_pid' IS NOT NULL";
    assert_eq!(database.execute(reuse, [stranger.id()]), Ok(1));
    assert_eq!(machine.json(&["run", "do: true"])["status"], "idle");
    assert_eq!(machine.json(&["show", id])["status"], "interrupted");
    for command in [&["stop", id][..], &["rm", "--force", id], &["gc"]] {
        machine.ok(command);
    }
    // Waiting closes its input, at which it exits by itself.
    assert!(stranger.wait().unwrap().success());
}

#[test]
fn a_jail_that_was_starting_when_all_its_keepers_died_is_reaped() {
    let mut machine = with_shell_agent();
    machine.begin_users_work();
    let (kept, removed) = (machine.session_with("true"), machine.session_with("touch work"));
    machine.ok(&["rm", "--force", &removed]);
    let bwrap = machine.sh("command -v bwrap");
    // The status goes astray, so the owner never hears of the jail.
    let deaf = format!(
        "[ ! -e {0}/deaf ] || exec 4>{0}/status; exec {bwrap} \"$@\"",
        machine.lab.home().display()
    );
    machine.install("bwrap", &deaf);
    for command in [&["exec", &kept, "--", "true"][..], &["restore", &removed]] {
        machine.sh("touch ~/deaf; : >~/status");
        let mut command = machine.spawn(command);
        let status = || std::fs::read(machine.lab.home().join("status")).unwrap();
        let init = until("the jail", || serde_json::from_slice::<Value>(&status()).ok());
        let mut keepers = machine.processes();
        keepers.retain(|it| init["child-pid"] != it.pid);
        for step in [Signal::STOP, Signal::KILL] {
            keepers.iter().for_each(|it| signal(it.pid, step));
        }
        command.wait().unwrap();
        until("all but the jail to end", || (machine.processes().len() == 1).then_some(()));
        machine.sh("rm ~/deaf");
        machine.ok(&["gc"]);
        machine.assert_whole();
    }
}

/// A machine on which, while the file `~/doom` exists, each `git update-ref` is killed once it has
/// its locks. If that file is not empty, so is the command that started it.
fn with_doomed_git() -> Machine {
    let mut machine = with_shell_agent();
    machine.begin_users_work();
    let git = machine.sh("command -v git");
    let hook = "[ $1 != prepared ] || kill -9 $PPID $([ ! -s ~/doom ] || echo $STARTER)";
    let hooks = machine.install("reference-transaction", hook).with_file_name("");
    machine.install(
        "git",
        &format!(
            r#"if [ -e ~/doom ]; then
            export STARTER=$PPID
            for word; do
                shift
                [ "$word" != update-ref ] || set -- "$@" -c core.hooksPath={}
                set -- "$@" "$word"
            done
        fi
        exec {git} "$@""#,
            hooks.display()
        ),
    );
    machine
}

#[test]
fn a_git_that_is_killed_leaves_no_lock_in_the_users_repository() {
    let machine = with_doomed_git();
    let locks = || machine.sh("find .git -name '*.lock'");
    let doomed = |doom: &str, command: &[&str]| {
        machine.sh(&format!("printf '{doom}' >~/doom"));
        let code = machine.run(command).code;
        machine.sh("rm ~/doom");
        code
    };
    assert_eq!((doomed("", &["new", "Work"]), locks()), (1, String::new()));
    doomed("all", &["new", "Work"]);
    assert_has(&locks(), &["refs/heads/sybra/"]);
    machine.assert_whole();

    let id = &machine.session_with("true");
    machine.sh("git pack-refs --all");
    doomed("all", &["rm", id]);
    assert_has(&locks(), &["packed-refs.lock"]);
    machine.assert_whole();

    // One that was taken long after the kill is someone else's.
    doomed("all", &["rm", &machine.session_with("true")]);
    machine.sh("touch -d '1 minute' .git/packed-refs.lock");
    machine.run(&["gc"]);
    assert_has(&locks(), &["packed-refs.lock"]);
}
