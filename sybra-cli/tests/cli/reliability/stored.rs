//! State folders of other versions, and in other places.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use super::with_shell_agent;
use crate::machine::{Machine, assert_has, text};

/// Each archive here holds a state folder and its repository, as some release made them.
fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/reliability/fixtures")
}

/// Leaves something of every kind that is stored.
fn fill(machine: &Machine) {
    machine.commit(".sybra/config.toml", "checks = ['true']");
    machine.ok(&["trust", "--yes"]);
    let run = |title, script, more: &[&str]| {
        text(
            &machine.run(&[&["run", "--json", "--title", title, script], more].concat()).json()["id"],
        )
    };
    let idle = &run("idle", "do: model; say Hello; echo 1 >1; git add 1; git commit -m 1", &[]);
    machine.ok(&["send", idle, "do: echo s >s; git stash -u; echo 2 >2"]);
    machine.ok(&["review", idle]);
    machine.ok(&["comment", idle, "1:1", "A comment that waits"]);
    machine.ok(&["merge", &run("merged", "do: touch merged", &[]), "--yes"]);
    machine.ok(&["rm", "--force", &run("removed", "do: echo 3 >3", &[])]);
    let escalated = &run("escalated", "do: model; model", &["--max-turns", "1"]);
    let owner = machine.json(&["show", escalated])["owner_pid"].as_i64().unwrap();
    crate::machine::signal(owner, rustix::process::Signal::KILL);
    machine.ok(&["task", "create", "--title", "A task"]);
    machine.ok(&["loop", "create", "--name", "A loop", "--prompt", "Look", "--interval", "30m"]);
    machine.assert_no_process_is_left();
}

/// Uses all that [`fill`] left.
fn assert_whole(machine: &Machine) {
    let sessions = machine.list(&["ls", "--all"]);
    let [idle, _, removed, escalated] = ["idle", "merged", "removed", "escalated"].map(|status| {
        let session = sessions.iter().find(|session| session["title"] == status).unwrap();
        assert_eq!(session["status"], status);
        text(&session["id"])
    });
    let events = machine.events(&idle);
    assert!(events.iter().all(|event| event["type"] != "unknown"), "{events:#?}");
    assert!(events.iter().any(|event| event["text"] == "Hello"));
    assert_eq!(machine.json(&["show", &idle])["input_tokens"], 100);
    assert_eq!(machine.list(&["task", "list"])[0]["title"], "A task");
    assert_eq!(machine.list(&["loop", "list"])[0]["name"], "A loop");
    assert_has(&machine.ok(&["audit", "--since", "36500d", "--json"]), &["session.created"]);

    assert_eq!(machine.request()["session"], escalated);
    machine.ok(&["kill", &escalated]);
    assert_eq!(machine.inside(&idle, "git fsck --no-dangling; git show stash^3:s; cat 2"), "s\n2");
    machine.ok(&["restore", &removed]);
    assert_eq!(machine.inside(&removed, "cat 3"), "3");
    machine.assert_resumes(&idle);
    assert_has(&machine.ok(&["logs", &idle, "--json"]), &["A comment that waits"]);
    machine.ok(&["rewind", &idle, "1"]);
    machine.ok(&["merge", &idle, "--yes"]);
    assert_eq!(machine.sh("git status --short; echo *"), "1 README.md merged");
    machine.ok(&["run", "do: touch new"]);
    machine.ok(&["gc"]);
}

#[test]
fn a_state_folder_can_be_moved() {
    let mut machine = with_shell_agent();
    fill(&machine);
    let fixture = fixtures().join(concat!(env!("CARGO_PKG_VERSION"), ".tar.gz"));
    if std::env::var_os("SYBRA_BLESS").is_some() && !fixture.exists() {
        let tar = "tar -C .. --numeric-owner --exclude=*.sock --exclude=*.sample -czf";
        machine.sh(&format!("{tar} '{}' state repo", fixture.display()));
    }
    machine.sh("mv ../state ../elsewhere");
    machine.lab.set_env("SYBRA_HOME", machine.lab.root().join("elsewhere"));
    assert_whole(&machine);
}

#[test]
fn the_state_folder_of_every_release_opens() {
    let archives =
        Vec::from_iter(fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(!archives.is_empty());
    for archive in archives {
        let machine = with_shell_agent();
        machine
            .sh(&format!("rm -rf .git *; tar -C .. --no-same-owner -xzf '{}'", archive.display()));
        // The repository has moved too, which takes a word to git and a new approval.
        machine.sh("git worktree repair ../state/sessions/*/tree");
        machine.ok(&["trust", "--yes"]);
        assert_whole(&machine);
    }
}

#[test]
fn a_newer_schema_is_refused_and_left_as_it_is() {
    let machine = with_shell_agent();
    machine.ok(&["ls"]);
    let database = machine.state("state/sybra.db");
    rusqlite::Connection::open(&database)
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let before = std::fs::read(&database).unwrap();
    for args in [&["ls"][..], &["run", "Go"], &["gc"]] {
        assert_has(&machine.refusal(args), &["newer Sybra", "upgrade"]);
    }
    assert!(std::fs::read(&database).unwrap() == before);
}

#[test]
fn another_protocol_is_refused_by_either_side() {
    let machine = with_shell_agent();
    let id = &machine.id(&["run", "--detach", "do: ask touch a"]);
    machine.request();
    let socket = machine.state(&format!("sessions/{id}/control.sock"));
    let mut owner = UnixStream::connect(&socket).unwrap();
    writeln!(owner, r#"{{"version":999,"request":{{"stop":{{"by":"me"}}}}}}"#).unwrap();
    assert_has(&std::io::read_to_string(owner).unwrap(), &["protocol", "999", "use the version"]);
    assert_eq!(machine.json(&["show", id])["status"], "awaiting_input");
    machine.ok(&["stop", id]);
    machine.assert_no_process_is_left();

    let newer_owner = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        let mut caller = newer_owner.accept().unwrap().0;
        BufReader::new(&caller).read_line(&mut String::new()).unwrap();
        writeln!(caller, r#"{{"of":"another shape"}}"#).unwrap();
    });
    assert_has(&machine.refusal(&["kill", id]), &["owner's reply", "use the version"]);
}
