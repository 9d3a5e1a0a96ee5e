//! The board, the loops and the console.

use sybra::testing::{Script, Turn};

use super::Dashboard;
use crate::machine::{Machine, assert_has};

#[test]
fn a_task_is_written_started_and_followed() {
    let machine = Machine::new([Turn::text("The docs are written.")]);
    let ui = Dashboard::open(&machine);
    ui.press("3");
    ui.capture("board-empty", "No tasks yet");
    ui.press("n");
    ui.enter("Write the docs\tAll of them");
    ui.shows("To do 1");
    machine.ok(&["task", "create", "--title", "Translate the docs"]);
    std::fs::write(machine.lab.state_dir().join("tasks/broken.md"), "---\nstatus: odd\n---\n")
        .unwrap();
    ui.shows("! broken.md:");
    ui.shows("To do 2");
    ui.press("r");
    ui.capture("board", "Needs you 1");
    ui.press("Enter");
    ui.shows("The docs are written.");
    ui.press("3 h m");
    ui.capture("board-move", "from todo");
    ui.press("Left Enter");
    ui.shows("Closed 1");
    assert!(machine.model_heard("All of them"));
}

#[test]
fn a_loop_runs_now_and_the_orchestrator_answers() {
    let script = Script::new([Turn::text("All is green.")]).on("How", [Turn::text("Calm.")]);
    let machine = Machine::with_script(script);
    machine.ok(&[
        "loop",
        "create",
        "--name",
        "Watch CI",
        "--prompt",
        "Look at CI",
        "--interval",
        "3600",
    ]);
    let ui = Dashboard::open(&machine);
    ui.press("4");
    ui.shows("It has not run yet");
    ui.press("r");
    ui.shows("The loop has run");
    assert_has(&ui.capture("loops", "All is green."), &["Watch CI", "every 1h"]);
    ui.press("e");
    ui.shows("Disabled Watch CI");

    ui.press("5");
    ui.capture("console-empty", "not started");
    ui.press("m");
    ui.enter("How is the board?");
    ui.capture("console", "● Calm.");
    ui.press("s y");
    ui.shows("not started");
}
