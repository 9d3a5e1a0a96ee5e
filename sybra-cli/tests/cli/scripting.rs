//! What scripts rely on: exit codes, clean streams and exact bytes.

use std::io::{Read, Write};

use serde_json::json;

use crate::machine::{Machine, assert_has, finish, text};

#[test]
fn wrong_usage_exits_with_two() {
    let machine = Machine::new([]);
    for args in [
        "",
        "nonsense",
        "run",
        "run Go --ask sometimes",
        "run Go --max-cost 0",
        "run Go --resume",
        "wait a --timeout soon",
    ] {
        let args: Vec<_> = args.split_whitespace().collect();
        assert_eq!(machine.run(&args).exits(2).stdout, "");
        for args in [[&["--json"], &args[..]].concat(), [&args[..], &["--json"]].concat()] {
            let ran = machine.run(&args).exits(2);
            assert_eq!((&*ran.stdout, &ran.error()["kind"]), ("", &json!("invalid_input")));
            assert!(!text(&ran.error()["message"]).contains('\n'));
        }
    }
    assert_has(&machine.ok(&["--help"]), &["Exit codes"]);
    assert!(!machine.lab.state_dir().exists());
}

#[test]
fn exec_relays_bytes_and_the_exit_code() {
    let machine = Machine::new([]);
    let id = &machine.id(&["new", "Relay"]);
    let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let mut child =
        machine.spawn(&["exec", id, "--", "sh", "-c", r"cat; printf 'e\033\r' >&2; exit 7"]);
    let (mut stdin, input) = (child.stdin.take().unwrap(), bytes.clone());
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    assert!(output.stdout == bytes);
    assert_eq!((output.status.code(), &*output.stderr), (Some(7), &b"e\x1b\r"[..]));

    assert_eq!(machine.ok(&["exec", id, "--", "echo", "--json"]), "--json\n");
    assert_eq!(
        machine.json(&["exec", id, "--", "echo", "hi"]),
        json!({ "exit_code": 0, "stdout": "hi\n", "stderr": "" })
    );
    machine.run(&["exec", id, "--", "no-such-program"]).exits(127);

    // Standard input that never ends holds nothing up.
    let mut child = machine.spawn(&["exec", id, "--", "true"]);
    let _open = child.stdin.take();
    finish(child).exits(0);
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let machine = Machine::new([]);
    let id = &machine.session_with("for i in 1 2 3 4 5 6 7 8 9; do seq 1000 | sed 's/$/ and a long enough line/' >file$i; done");
    for args in [&["diff", id][..], &["exec", id, "--", "yes"]] {
        let mut child = machine.spawn(args);
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(finish(child).exits(0).stderr, "");
    }
}

#[test]
fn an_agents_text_cannot_act_on_a_terminal() {
    const NASTY: &str = "a\x1b]0;owned\x07\x1b[2J\r\u{9b}1m\u{202e}z";
    let command = format!("printf '%s' '{NASTY}' | tee '{NASTY}'");
    // Claude Code refuses such a command by itself, so the agent here is the scripted one.
    let machine = Machine::new([]);
    let session = machine.runtime.block_on(async {
        let (sybra, prompt) = (machine.lab.open().await, format!("@say {NASTY}\n{command}"));
        sybra.session(machine.lab.repo(), prompt).provider("scripted").start().await.unwrap()
    });
    let id = session.id().as_str();
    let assert_inert = |args: &[&str]| {
        for args in [args, &[args, &["--json"]].concat()] {
            let ran = machine.run(args);
            let all = format!("{}{}", ran.stdout, ran.stderr);
            let is_active = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
            assert!(!all.is_empty() && !all.contains(is_active), "{args:?}: {all:?}");
        }
    };
    let request = machine.request();
    assert_has(&text(&request["summary"]), &[&command]);
    assert_has(&machine.ok(&["inbox"]), &[r"a\x1b]0;owned\x07\x1b[2J\r\u{9b}1m\u{202e}z"]);
    assert_inert(&["inbox"]);
    assert_inert(&["approve", &text(&request["id"])]);
    machine.ok(&["wait", id]);
    for args in [
        &["ls"][..],
        &["show", id],
        &["logs", id],
        &["logs", id, "--full"],
        &["review", id],
        &["audit"],
        &["rm", id],
        &["show", NASTY],
    ] {
        assert_inert(args);
    }
    assert_has(&machine.ok(&["diff", id]), &[&format!("+{NASTY}\n")]);
}
