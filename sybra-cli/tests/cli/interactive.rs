//! Joining an interactive run, and what is left of one afterwards.

use rustix::process::Signal;
use sybra::testing::{Script, Turn};

use crate::machine::{Machine, assert_has, signal, text, until};
use crate::screen::Screen;

#[test]
fn claude_is_joined_and_leaves_nothing() {
    is_joined_and_leaves_nothing("claude");
}

#[test]
fn codex_is_joined_and_leaves_nothing() {
    is_joined_and_leaves_nothing("codex");
}

fn is_joined_and_leaves_nothing(agent: &str) {
    let turns = [Turn::shell("setsid sleep 600 >/dev/null 2>&1 &"), Turn::text("First reply.")];
    let machine = Machine::with_script(Script::new(turns).on("Xyzzy", [Turn::text("Heard.")]));
    let run = ["run", "--provider", agent, "--mode=interactive", "--ask=never", "--detach", "work"];
    let id = machine.id(&run);
    machine.ok(&["wait", &id]);
    until("the frame", || machine.ok(&["peek", &id]).contains("First reply.").then_some(()));

    let screen = Screen::new(&machine);
    let leave = |mark: &str| {
        machine.sh(&format!("tmux detach-client -s sybra-{id}"));
        screen.shows(mark);
    };
    screen.enter(&format!("tmux attach -t sybra-{id}; echo left $?"));
    screen.shows("First reply.");
    screen.tmux(&["send-keys", "-l", "\x1b[200~Xyzzy\x1b[201~"]);
    screen.shows("Xyzzy");
    screen.enter("");
    screen.shows("Heard.");
    leave("left 0");
    screen.enter(&format!("clear; sybra attach {id}; echo back $?"));
    screen.shows("Heard.");
    leave("back 0");

    // From another session of the same server, to which it returns when the run ends.
    screen.enter("clear; tmux new-session -s own \"PATH='$PATH' PS1='own> ' sh\"");
    screen.shows("own>");
    screen.enter(&format!("sybra attach {id}"));
    screen.shows("Heard.");
    assert!(!remains(&machine, &id).is_empty());
    machine.ok(&["stop", &id]);
    assert_eq!(remains(&machine, &id), [""; 0]);
    assert_has(&machine.ok(&["peek", &id]), &["Heard."]);
    screen.shows("own>");
    machine.sh("tmux kill-server");

    machine.ok(&["send", &id, "Xyzzy again"]);
    machine.ok(&["wait", &id]);
    assert!(!remains(&machine, &id).is_empty());
    signal(machine.json(&["show", &id])["owner_pid"].as_u64().unwrap(), Signal::KILL);
    until("the end of it all", || remains(&machine, &id).is_empty().then_some(()));
    assert_eq!(text(&machine.json(&["show", &id])["status"]), "idle");
}

/// The session's tmux session and processes.
fn remains(machine: &Machine, id: &str) -> Vec<String> {
    let list = format!(
        "tmux list-sessions -F '#S' 2>/dev/null | grep {id} || :
        grep -lsa SYBRA_SESSION={id} /proc/[0-9]*/environ || :"
    );
    machine.sh(&list).lines().map(str::to_owned).collect()
}
#[test]
fn an_interactive_run_attaches_and_can_be_left() {
    let machine = Machine::new([Turn::text("Hello from the model")]);
    let screen = Screen::new(&machine);
    screen.enter("sybra run Greet --mode interactive; echo exit $?");
    screen.shows("Hello from the model");
    screen.tmux(&["send-keys", "C-b", "d"]);
    screen.shows("exit 0");
    let id = &text(&machine.json(&["ls"])[0]["id"]);
    assert_has(&machine.ok(&["peek", id]), &["Hello from the model"]);
    assert_has(&machine.run(&["attach", id]).exits(1).stderr, &["needs a terminal", "sybra peek"]);
}
