//! Seeded mutations of sound input, for the parsers of files and of the control socket.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use super::{scale, seeded, with_shell_agent};
use crate::machine::{Machine, text};

const TOKENS: &str = "\n---\n|\r\n|\n|\n  |\t|\0|\u{feff}|\u{2028}|é|: |- |#|&a |*a|<<: |!!binary |? |\"|'|\\|\
    [|]|{|}|{{|{%|~|null|-1|0|1e999|.nan|18446744073709551615|9999-12-31T23:59:59Z|../";

/// Copies of `sound`, each with a few changes.
fn mutants(sound: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let (mut random, tokens) = (seeded(), Vec::from_iter(TOKENS.split('|')));
    let mutant = move || {
        let mut bytes = sound.to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=bytes.len());
            let word =
                bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            let (end, new) = match random.u8(..5) {
                0 => (start, vec![random.u8(..)]),
                1 => (random.usize(start..=bytes.len()), Vec::new()),
                2 => (
                    start,
                    sound.iter().skip(random.usize(..sound.len())).take(40).copied().collect(),
                ),
                _ => (start + word, random.choice(&tokens).unwrap().as_bytes().to_vec()),
            };
            bytes.splice(start..end, new);
        }
        bytes
    };
    std::iter::repeat_with(mutant).take(count * scale("MUTANTS", 1))
}

/// Fills a folder with mutants, which `command` must read or name, and leave as they are.
fn survives(machine: &Machine, folder: &str, extension: &str, sound: &str, command: &[&str]) {
    let file = |n| format!("{folder}/m{n}.{extension}");
    let mutants = Vec::from_iter(mutants(sound.as_bytes(), 200));
    mutants.iter().enumerate().for_each(|(n, mutant)| machine.save(&file(n), mutant));
    let ran = machine.capped(command);
    let is_named = format!("{}{}", ran.stdout, ran.stderr).contains(&format!(".{extension}:"));
    assert!(matches!(ran.code, 0 | 1) && is_named && !ran.stderr.contains("panicked"), "{ran:#?}");
    for (n, mutant) in mutants.iter().enumerate() {
        assert_eq!(&std::fs::read(machine.state(&file(n))).unwrap(), mutant);
    }
}

#[test]
fn front_matter_loops_and_workflows() {
    let machine = with_shell_agent();
    machine
        .ok(&["task", "create", "--title", "Task", "--tags", "a,b", "--body", "Text", "--pr", "4"]);
    machine.ok(&["loop", "create", "--name", "A", "--prompt", "Look", "--cron", "*/5 1-3 * * MON"]);
    machine.ok(&["loop", "create", "--name", "B", "--prompt", "Look", "--interval", "30m"]);
    // Without an id, each file is known by its name.
    let sound = |files: &str| machine.sh(&format!("grep -hv '^id:' $(ls ../state/{files})"));
    survives(&machine, "tasks", "md", &sound("tasks/*.md"), &["task", "list"]);
    for schedule in ["cron", "interval_sec"] {
        let file = machine.sh(&format!("cd ../state; grep -l ^{schedule} loop*/[0-9a-f]*.yaml"));
        let folder = file.split_once('/').unwrap().0;
        survives(&machine, folder, "yaml", &sound(&file), &["loop", "list"]);
    }
    let workflow = include_str!("../../../../src/automation/workflows/builtin/implement.yaml");
    survives(&machine, "workflows", "yaml", workflow, &["workflow", "check"]);
}

#[test]
fn the_machines_settings() {
    let machine = with_shell_agent();
    let sound = "agent:\n  max_cost_usd: 2.5\n  timeout_seconds: 60\n  stall_seconds: 60\n  \
        allowed_tools: ['Bash(ls *)']\nsandbox:\n  memory: 4G\n  cpus: 0.5\n";
    machine.configure(sound);
    machine.ok(&["ls"]);
    for mutant in mutants(sound.as_bytes(), 40) {
        machine.save("config.yaml", &mutant);
        let ran = machine.capped(&["ls"]);
        let is_refused = ran.code == 1 && ran.stderr.contains("hint: ");
        assert!(ran.code == 0 || is_refused, "{}\n{ran:#?}", mutant.escape_ascii());
    }
}

#[test]
fn a_journal() {
    let machine = with_shell_agent();
    let id = &machine.id(&["run", "do: say Hello"]);
    machine.assert_no_process_is_left();
    let file = format!("state/journals/{id}.ndjson");
    let sound = std::fs::read_to_string(machine.state(&file)).unwrap();
    let overflow = sound.replacen(r#""seq":2}"#, &format!(r#""seq":{}}}"#, u64::MAX), 1);
    for mutant in mutants(sound.as_bytes(), 20).chain([overflow.into_bytes()]) {
        machine.save(&file, mutant);
        machine.capped(&["logs", id]).exits(0);
    }
    // A damaged number hides none of the events after it.
    assert!(machine.events(id).iter().any(|event| event["text"] == "Hello"));
    machine.assert_resumes(id);
}

#[test]
fn the_control_socket() {
    let machine = with_shell_agent();
    let id = &machine.id(&["run", "--detach", "do: ask touch made"]);
    let request = text(&machine.request()["id"]);
    let answer = serde_json::json!({ "request": "00000000", "answer": sybra::Answer::approve() });
    let orders = [
        r#""look""#.to_owned(),
        format!(r#"{{"answer":{answer}}}"#),
        r#"{"continue":{"caps":{"max_turns":9,"timeout":{"secs":900,"nanos":0}},"by":"me"}}"#
            .to_owned(),
    ];
    for order in orders {
        for mutant in mutants(format!(r#"{{"version":1,"request":{order}}}"#).as_bytes(), 300) {
            let mut owner =
                UnixStream::connect(machine.state(&format!("sessions/{id}/control.sock"))).unwrap();
            owner.write_all(&[&mutant[..], b"\n"].concat()).unwrap();
            owner.shutdown(Shutdown::Write).ok();
            let mut reply = Vec::new();
            owner.read_to_end(&mut reply).ok();
            assert!(reply.starts_with(b"{"), "no reply to {}", mutant.escape_ascii());
        }
    }
    assert_eq!(machine.inside(id, "ls"), "README.md");
    machine.ok(&["approve", &request]);
}
