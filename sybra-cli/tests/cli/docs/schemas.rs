//! `schemas/` holds what `sybra schema` prints, and real output meets it.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::{Value, json};
use sybra::testing::Turn;

use super::{assert_current, listed, read};
use crate::machine::Machine;

/// Fails unless `printed` is what the command with these arguments may print.
#[track_caller]
pub fn assert_output(args: &[&str], printed: &Value) {
    static OUTPUT: LazyLock<Validator> = LazyLock::new(|| validator("output"));
    let matches = sybra_cli::command().get_matches_from(["sybra"].iter().chain(args));
    let names = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    let name = names.map(|(name, _)| name).collect::<Vec<_>>().join(" ");
    assert_meets(&OUTPUT, &json!({ name.replace("task project", "project"): printed }));
}

#[track_caller]
pub fn assert_meets(schema: &Validator, value: &Value) {
    let faults = schema.iter_errors(value).map(|it| format!("{}: {it}", it.instance_path()));
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}

pub fn validator(subject: &str) -> Validator {
    jsonschema::validator_for(&schema(subject)).unwrap()
}

fn schema(subject: &str) -> Value {
    serde_json::from_str(&read(format!("schemas/{subject}.json"))).unwrap()
}

#[test]
fn the_generated_schemas_are_up_to_date() {
    let (machine, root) = (Machine::new([]), sybra_cli::command());
    let subjects = root.find_subcommand("schema").unwrap().get_positionals().next().unwrap();
    for subject in subjects.get_possible_values().iter().map(|it| it.get_name()) {
        assert_current(&format!("schemas/{subject}.json"), &machine.ok(&["schema", subject]));
    }
}

#[test]
fn every_command_has_a_schema() {
    let (root, mut names) = (sybra_cli::command(), vec!["stderr".to_owned()]);
    for command in listed(&root).filter(|it| it.get_name() != "ui") {
        let name = command.get_name();
        let verbs = listed(command).filter(|verb| !verb.has_subcommands());
        names.extend(verbs.map(|verb| format!("{name} {}", verb.get_name())));
        names.extend((!command.has_subcommands()).then(|| name.to_owned()));
    }
    names.sort();
    let mut described =
        Vec::from_iter(schema("output")["properties"].as_object().unwrap().keys().cloned());
    described.sort();
    assert_eq!(described, names);
}

#[test]
fn events_errors_and_the_files_that_sybra_writes_meet_their_schemas() {
    let machine = Machine::new([Turn::shell("touch made"), Turn::text("Done.")]);
    let id = machine.id(&["run", "--ask", "never", "Make a file"]);
    let (events, log) = (validator("event"), machine.ok(&["logs", &id, "--json"]));
    assert!(log.contains("tool_result"), "{log}");
    log.lines().for_each(|line| assert_meets(&events, &serde_json::from_str(line).unwrap()));
    assert!(!events.is_valid(&json!({ "seq": 1, "type": "tool_result" })));

    let refusal = machine.run(&["show", "nothing", "--json"]).exits(1);
    assert_meets(&validator("output"), &json!({ "stderr": { "error": refusal.error() } }));

    let written = |args: &[&str]| read(machine.json(args)["file"].as_str().unwrap());
    let task = written(&["task", "create", "--title", "Sweep", "--tags", "small"]);
    let looped =
        written(&["loop", "create", "--name", "Daily", "--prompt", "Hi", "--interval", "1h"]);
    let yaml = |text| serde_saphyr::from_str(text).unwrap();
    assert_meets(&validator("task"), &yaml(task.split("---\n").nth(1).unwrap()));
    assert_meets(&validator("loop"), &yaml(&looped));
    assert!(!validator("config").is_valid(&yaml("agent: {max_trns: 3}")));
    for entry in std::fs::read_dir(super::path("src/automation/workflows/builtin")).unwrap() {
        assert_meets(
            &validator("workflow"),
            &serde_saphyr::from_str(&read(entry.unwrap().path())).unwrap(),
        );
    }
}
