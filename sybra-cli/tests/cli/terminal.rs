//! What a person sees and types, under a real tmux.

use sybra::testing::Turn;

use crate::machine::{Machine, assert_has, text};
use crate::screen::Screen;

#[test]
fn requests_are_answered_in_place_and_never_by_type_ahead() {
    let calls = ["touch first", "touch second", "touch second", "touch third"].map(Turn::shell);
    let machine =
        Machine::new(calls.into_iter().chain([Turn::question("Which colour?", ["red", "blue"])]));
    let screen = Screen::new(&machine);
    screen.enter("sybra run 'Make files'; echo exit $?\ry\ryes\ra");

    let card = screen.shows("Allow?");
    assert_has(&card, &["│ touch first", "├ in /", "├ yellow: "]);
    let id = text(&machine.request()["session"]);
    screen.enter("no");
    screen.answer("touch first", "Why not?", "not that one");
    screen.answer("│ touch second", "Allow?", "a");
    screen.shows("│ touch third");
    screen.shows("Allow?");
    machine.ok(&["approve", &text(&machine.request()["id"])]);
    screen.answer("2. blue", "Answer", "2");

    let end = screen.shows("exit 0");
    assert_has(
        &end,
        &[
            "rejected by tester: not that one",
            "tester answered: blue",
            &format!("sybra review {id}"),
        ],
    );
    assert!(!end.contains("Allow?") && screen.has_colour(), "{end}");
    assert_eq!(machine.ok(&["exec", &id, "--", "ls"]), "README.md\nsecond\nthird\n");

    screen.enter(&format!("clear; sybra merge {id}; echo exit $?"));
    screen.answer("2 files", "Merge this?", "y");
    screen.shows("Merged into main");
}

#[test]
fn an_escalation_is_answered_in_place_and_ctrl_c_leaves_the_run() {
    let machine = Machine::new(["ls", "pwd", "touch it"].map(Turn::shell));
    let screen = Screen::new(&machine);
    screen.enter("NO_COLOR=1 sybra run Look --max-turns 1");
    screen.answer("Escalated: turns exhausted", "What now?", "n");
    screen.answer("Escalated", "New limit", "9");
    screen.shows("Allow?");
    screen.tmux(&["send-keys", "C-c"]);
    let id = text(&machine.request()["session"]);
    assert_has(
        &screen.shows(&format!("sybra stop {id}")),
        &["The run goes on", &format!("sybra logs -f {id}")],
    );
    assert!(!screen.has_colour());

    screen.enter(&format!("clear; sybra logs -f {id}; stty -a | grep -o ' -*echo '; echo exit $?"));
    screen.answer("› Look", "Allow?", "yes");
    assert_has(&screen.shows("exit 0"), &["is idle", "\n echo "]);
}

#[test]
fn a_plan_is_approved_in_place() {
    let machine = Machine::new([]);
    let session = machine.runtime.block_on(async {
        let session = machine.lab.open().await.conversation("@plan First this, then that");
        session.provider("scripted").start().await.unwrap()
    });
    let screen = Screen::new(&machine);
    screen.enter(&format!("sybra logs -f {}", session.id()));
    screen.answer("│ First this, then that", "Go ahead?", "y");
    assert_has(&screen.shows("is idle"), &["approved by tester"]);
}

#[test]
fn exec_gets_a_terminal_of_its_own() {
    let machine = Machine::new([]);
    let (id, screen) = (machine.id(&["new", "Shell"]), Screen::new(&machine));
    screen.enter(&format!("a=$(stty -g); sybra exec {id} -- env PS1='in> ' sh; echo exit $?; [ $a = $(stty -g) ] && echo sa''me"));
    screen.answer("", "in>", "stty size");
    screen.shows("50 100");
    screen.tmux(&["resize-window", "-x", "90", "-y", "30"]);
    screen.enter("until [ \"$(stty size)\" = '30 90' ]; do sleep 0.1; done; sh -c 'echo re''sized; sleep 600'");
    screen.shows("resized");
    screen.tmux(&["send-keys", "C-c"]);
    screen.answer("resized", "in>", "exit 5");
    assert_has(&screen.shows("same"), &["exit 5"]);
}

#[test]
fn a_long_diff_is_paged_with_its_escapes_spelt_out() {
    let machine = Machine::new([]);
    let id = machine.session_with(r"{ printf '\033[2Jhidden\n'; seq 200; } >file");
    let screen = Screen::new(&machine);
    screen.enter(&format!("PAGER='cat >~/paged' sybra diff {id}"));
    screen.shows("sybra merge");
    assert_has(&machine.sh("cat ~/paged"), &["\x1b[32m+\\x1b[2Jhidden", "+200"]);
}

#[test]
fn a_key_is_not_shown_as_it_is_typed() {
    let machine = Machine::new([]);
    let screen = Screen::new(&machine);
    screen.enter("sybra login");
    screen.answer("", "(hidden)", "sk-ant-api03-dummy");
    assert!(!screen.shows("Stored an API key for claude").contains("dummy"));
}

#[test]
fn a_person_is_told_that_uncommitted_changes_stay_behind() {
    let machine = Machine::new([]);
    let screen = Screen::new(&machine);
    screen.enter("sybra new Clean; echo first $?");
    assert!(!screen.shows("first 0").contains("uncommitted"));
    screen.enter("touch draft; sybra new Dirty");
    screen.shows("warning: the session starts from your last commit");
}
