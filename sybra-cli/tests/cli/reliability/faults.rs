//! A disk, a state folder, a clock or a model server that goes wrong.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use sybra::testing::{Script, Turn};

use super::{alone, scale, with_shell_agent};
use crate::machine::{Machine, assert_has, text, until};

const WORK: &str = "do: echo 1 >1.txt; git add .; git commit -m 1; echo 2 >2.txt";

/// Runs `body` with the state folder on a small disk, in a mount namespace of its own.
fn on_a_small_disk(body: impl FnOnce(&Machine)) {
    alone(&["unshare", "--map-root-user", "--mount"], || {
        let machine = with_shell_agent();
        machine.begin_users_work();
        machine.sh("mkdir ../state && mount -t tmpfs -o size=16m,mode=700 small ../state");
        body(&machine);
        machine.assert_whole();
        machine.sh("umount --lazy ../state");
    });
}

#[test]
fn a_full_disk_fails_each_command_clearly_and_loses_nothing() {
    on_a_small_disk(|machine| {
        let id = &machine.id(&["run", WORK]);
        // Each amount of room runs out at another write.
        for step in 0..scale("ROOMS", 3) {
            let room = step * 192 / scale("ROOMS", 3);
            for args in
                [&["new", "More"][..], &["send", id, WORK], &["review", id], &["rm", "-f", id]]
            {
                machine.sh(&format!(
                    "cat /dev/zero >../state/full || truncate -s -{room}K ../state/full"
                ));
                let ran = machine.run(args);
                let is_clear = ran.code == 1 && ran.stderr.contains("space");
                assert!(
                    ran.code == 0 || is_clear && ran.stderr.contains("hint: "),
                    "{args:?}: {ran:#?}"
                );
                machine.assert_no_process_is_left();
                machine.sh("rm ../state/full");
                machine.ok(&["restore", id]);
            }
            assert_eq!(machine.inside(id, "git show HEAD:1.txt; cat 2.txt"), "1\n2");
            machine.inside(
                id,
                &format!("git rm -q --cached --ignore-unmatch 2.txt; echo {step} >step"),
            );
        }
        machine.assert_resumes(id);
    });
}

#[test]
fn an_agent_that_fills_the_disk_is_ended_and_can_go_on() {
    on_a_small_disk(|machine| {
        let flood = "do: touch kept; cat /dev/zero >big || true; while :; do say $(seq 999); done";
        assert_has(&machine.refusal(&["run", flood]), &["space"]);
        machine.assert_no_process_is_left();
        machine.sh("rm ../state/sessions/*/tree/big");
        let id = &text(&machine.list(&["ls"])[0]["id"]);
        assert_eq!(machine.json(&["run", "--session", id, "do: ls kept"])["status"], "idle");
    });
}

#[test]
fn a_read_only_state_folder_is_named() {
    on_a_small_disk(|machine| {
        let id = &machine.id(&["run", WORK]);
        machine.assert_no_process_is_left();
        machine.sh("mount -o remount,bind,ro ../state");
        for args in [&["new", "More"][..], &["send", id, "More"], &["merge", id, "--yes"], &["gc"]]
        {
            assert_has(&machine.refusal(args), &["yours to write"]);
        }
        machine.sh("mount -o remount,bind,rw ../state");
        machine.assert_resumes(id);
    });
}

#[test]
fn a_damaged_database_is_named_and_starting_afresh_keeps_the_work() {
    let machine = with_shell_agent();
    let session = machine.json(&["run", WORK]);
    machine.assert_no_process_is_left();
    machine.sh("cd ../state/state && rm -f sybra.db-* && yes | head -c 50000 >sybra.db");
    for args in [&["ls"][..], &["run", "More"], &["gc"]] {
        assert_has(&machine.refusal(args), &["state database", "move it away"]);
    }
    machine.sh("mv ../state/state/sybra.db ..");
    machine.ok(&["gc"]);
    let (branch, tree) = (text(&session["branch"]), text(&session["worktree"]));
    assert_eq!(machine.sh(&format!("git show {branch}:1.txt; cat {tree}/2.txt")), "1\n2");
    machine.ok(&["run", WORK]);
}

#[test]
fn a_torn_journal_and_a_deleted_worktree_lose_nothing() {
    let machine = with_shell_agent();
    machine.begin_users_work();
    let id = &machine.id(&["run", WORK]);
    machine.assert_no_process_is_left();
    let events = machine.events(id);
    machine.sh(&format!("truncate -s -9 ../state/state/journals/{id}.ndjson"));
    assert_eq!(machine.events(id), events[..events.len() - 1]);

    machine.sh(&format!("rm -r ../state/sessions/{id}/tree"));
    assert_has(&machine.refusal(&["send", id, "More"]), &["deleted", "sybra restore"]);
    machine.ok(&["restore", id]);
    assert_eq!(machine.inside(id, "cat *.txt"), "1\n2");
    machine.assert_resumes(id);
    machine.assert_whole();
}

#[test]
fn a_jump_of_the_clock_times_nothing_out_and_collects_no_work() {
    let mut machine = with_shell_agent();
    machine.begin_users_work();
    machine.configure("agent: {approval_timeout_seconds: 3600, timeout_seconds: 3600}");
    let (library, clock) =
        (machine.sh("faketime -m -f +0 printenv LD_PRELOAD"), machine.lab.home().join("clock"));
    std::fs::write(&clock, "+0").unwrap();
    machine.lab.set_env("LD_PRELOAD", library);
    machine.lab.set_env("FAKETIME_TIMESTAMP_FILE", &clock);
    machine.lab.set_env("FAKETIME_NO_CACHE", "1");
    machine.lab.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    machine.lab.set_env("NO_FAKE_STAT", "1");

    let id = &machine.id(&["run", "--detach", "do: for n in 1 2; do ask touch $n; model; done"]);
    for jump in ["+800d", "-800d"] {
        let request = text(&machine.request()["id"]);
        machine.sh(&format!("echo {jump} >~/next && mv ~/next ~/clock"));
        machine.ok(&["gc"]);
        machine.ok(&["approve", &request]);
    }
    assert_eq!(machine.json(&["wait", id])["status"], "idle");
    let years = machine.events(id).into_iter().map(|event| text(&event["time"])[..4].to_owned());
    assert!(std::collections::BTreeSet::from_iter(years).len() >= 3, "the clock never jumped");
    std::fs::write(&clock, "+800d").unwrap();
    machine.assert_whole();
    assert_eq!(machine.inside(id, "echo ?"), "1 2");
}

fn survives_a_broken_stream(provider: &str) {
    let reply = || Turn::text("Some words.");
    for (fault, turn) in
        [("stall", reply().stall()), ("cut", reply().cut()), ("garbage", reply().garbage())]
    {
        let machine = Machine::new([turn]);
        machine.configure(if fault == "stall" { "agent: {stall_seconds: 2}" } else { "" });
        let ran = machine.run(&["run", "Go", "--provider", provider, "--json"]);
        let (session, id) = (ran.json(), &text(&ran.json()["id"]));
        match ran.code {
            1 => assert!(ran.error()["hint"].is_string(), "{fault}: {ran:#?}"),
            3 => assert_eq!(machine.request()["kind"], "escalation"),
            _ => panic!("{fault}: {ran:#?}"),
        }
        assert!(fault != "stall" || session["escalation_reason"] == "stalled", "{session:#}");

        machine.ok(&["stop", id]);
        machine.assert_no_process_is_left();
        machine.configure("");
        machine.lab.model().set(Script::new([]));
        assert_eq!(machine.json(&["send", id, "Again"])["result"], "done", "{fault}");
    }
}

#[test]
fn claude_survives_a_broken_stream() {
    survives_a_broken_stream("claude");
}

#[test]
fn codex_survives_a_broken_stream() {
    survives_a_broken_stream("codex");
}

#[test]
fn a_reply_that_trickles_is_counted_whole() {
    let mut machine = with_shell_agent();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    machine.lab.set_env("ANTHROPIC_BASE_URL", format!("http://{}", listener.local_addr().unwrap()));
    let mut model = TcpStream::connect(&machine.lab.model().url()["http://".len()..]).unwrap();
    std::thread::spawn(move || {
        let mut gateway = listener.accept().unwrap().0;
        gateway.set_nodelay(true).unwrap();
        let (mut from, mut to) = (gateway.try_clone().unwrap(), model.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        let mut byte = [0];
        while model.read_exact(&mut byte).and_then(|()| gateway.write_all(&byte)).is_ok() {
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
    });
    let id = &machine.id(&["run", "do: model | grep message_stop"]);
    let session =
        until("the count", || Some(machine.json(&["show", id])).filter(|it| it["turns"] == 1));
    assert_eq!([&session["input_tokens"], &session["output_tokens"]], [100, 10]);
}
