//! No terminal, no colour, hostile text, long transcripts and signals.

use std::fmt::Write;

use rustix::process::Signal;
use serde_json::json;
use sybra::testing::Turn;

use super::Dashboard;
use crate::machine::{Machine, assert_has, signal};
use crate::screen::Screen;

#[test]
fn it_refuses_a_pipe_and_json() {
    let machine = Machine::new([]);
    let ran = machine.run(&["ui"]).exits(1);
    assert_eq!(ran.stdout, "");
    assert_has(&ran.stderr, &["needs a terminal", "hint: "]);
    assert_eq!(machine.run(&["ui", "--json"]).exits(1).error()["kind"], "unsupported");
    let screen = Screen::new(&machine);
    screen.enter("sybra --json ui; echo exit $?");
    assert_has(&screen.shows("exit 1"), &["no JSON output"]);
}

#[test]
fn without_colour_it_shows_risk_in_words_and_spells_out_escapes() {
    let attack = "\x1b]2;taken\x07\x1b[31m";
    let turn = Turn::parallel([Turn::text(format!("Look{attack}")), Turn::shell("sudo ls")]);
    let machine = Machine::new([turn]);
    let ui = Dashboard::open_with(&machine, "NO_COLOR=1");
    machine.id(&["run", "-d", "Try"]);
    ui.shows("needs you");
    ui.press("Enter");
    ui.shows("RED · Bash");
    ui.capture("no-colour", r"Look\x1b]2;taken\x07\x1b[31m");
    assert!(!ui.tmux(&["display", "-p", "#{pane_title}"]).contains("taken"));
    let styled = ui.tmux(&["capture-pane", "-p", "-e"]).replace("\x1b[39m", "");
    assert!(!styled.contains("\x1b[3"), "{styled}");
    ui.respond("x reject", "x");
    ui.shows("rejected by tester");
    ui.quit();
}

#[test]
fn a_long_transcript_opens_at_its_end_and_a_signal_restores_the_terminal() {
    let machine = Machine::new([]);
    let ui = Dashboard::open(&machine);
    let (id, mut journal) = (machine.id(&["new", "Long"]), String::new());
    ui.shows("○ created");
    for seq in 1..=100_000 {
        let text = json!(format!("Step {seq}."));
        let place = format!(r#""time":"2027-01-01T00:00:00Z","session":"{id}","seq":{seq}"#);
        writeln!(journal, r#"{{"type":"assistant","text":{text},{place}}}"#).unwrap();
    }
    let path = machine.lab.state_dir().join(format!("state/journals/{id}.ndjson"));
    std::fs::write(path, journal).unwrap();
    ui.press("Enter");
    ui.shows("Step 100000.");
    ui.press("g");
    ui.shows("Step 1.");
    ui.press("Space");
    ui.capture("long", "of 100000");

    ui.press("C-z");
    ui.shows("restored");
    ui.enter("clear; fg; echo exit $?; [ $a = $(stty -g) ] && echo ag''ain");
    ui.shows("of 100000");
    let terminal = ui.tmux(&["display", "-p", "#{pane_tty}"]);
    let pid =
        machine.sh(&format!("pgrep -x -t {} sybra", terminal.trim().trim_start_matches("/dev/")));
    signal(pid.parse::<i32>().unwrap(), Signal::TERM);
    assert_has(&ui.shows("again"), &["exit 143"]);
}
