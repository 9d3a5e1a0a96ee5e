//! An agent that is set up in `config.yaml` alone.

use sybra::testing::Turn;

use crate::machine::{Machine, text};

#[test]
fn opencode_runs_as_the_manual_sets_it_up() {
    let manual = include_str!("../../../docs/agents.md");
    let yaml = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let machine = Machine::new([Turn::shell("touch ran"), Turn::text("Touched.")]);
    machine.configure(yaml);
    let id = machine.id(&["run", "--provider", "opencode", "--detach", "work"]);
    let request = machine.request();
    assert_eq!(request["summary"], "Bash: touch ran");
    machine.ok(&["approve", &text(&request["id"])]);
    let session = machine.json(&["wait", &id]);
    assert!(
        session["result"] == "Touched." && session["cost_usd"].as_f64() > Some(0.0),
        "{session}"
    );
    assert_eq!(machine.json(&["review", &id])["files"][0]["path"], "ran");
}
