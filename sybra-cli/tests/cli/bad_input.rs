//! Each kind of bad input gives one line of cause and a next step, and leaves nothing behind.

use serde_json::json;

use crate::machine::{Machine, assert_has, text};

/// Checks both forms of the error, and that no session, branch, worktree or folder was made.
#[track_caller]
fn assert_refused(machine: &Machine, args: &[&str], kind: &str, said: &[&str]) {
    let ran = machine.run(args).exits(1);
    let lines: Vec<_> = ran.stderr.lines().collect();
    assert!(
        matches!(lines[..], [cause, hint] if cause.starts_with("error: ") && hint.starts_with("hint: ")),
        "{ran:#?}"
    );
    assert_has(&ran.stderr, said);
    let ran = machine.run(&[args, &["--json"]].concat()).exits(1);
    assert_eq!((&*ran.stdout, &*text(&ran.error()["kind"])), ("", kind));

    assert_eq!(
        machine.sh("git branch --format='%(refname:short)'; git worktree list | wc -l | tr -d ' '"),
        "main\n1"
    );
    assert_eq!(machine.sh(r#"ls "$SYBRA_HOME/sessions" 2>/dev/null || true"#), "");
}

#[test]
fn there_must_be_a_repository_with_a_commit() {
    let machine = Machine::new([]);
    assert_refused(&machine, &["run", "Go", "--repo", "../home"], "repository", &["repository"]);
    machine.sh("git init -q ../empty");
    assert_refused(&machine, &["run", "Go", "--repo", "../empty"], "repository", &["commit"]);
    assert_eq!(machine.json(&["ls", "--all"]), json!([]));
}

#[test]
fn there_must_be_an_agent() {
    let mut machine = Machine::new([]);
    let tools = "git bwrap sh ls wc tr";
    machine.sh(&format!(
        "mkdir ../few; for t in {tools}; do ! p=$(which $t) || ln -s $p ../few; done"
    ));
    machine.lab.set_env("PATH", machine.lab.root().join("few"));
    assert_refused(&machine, &["run", "Go"], "agent", &["claude", "install"]);
}

#[test]
fn there_must_be_a_key() {
    let mut machine = Machine::new([]);
    machine.lab.unset_env("ANTHROPIC_API_KEY");
    assert_refused(&machine, &["run", "Go"], "credentials", &["no key", "ANTHROPIC_API_KEY"]);
    let doctor = machine.run(&["doctor", "--json"]).exits(1);
    assert_eq!(doctor.json()["ok"], false);
    assert_has(&text(&doctor.error()["message"]), &["claude credential"]);
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_runs_without_a_sandbox() {
    let mut machine = Machine::new([]);
    machine.install(
        "bwrap",
        "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1",
    );
    assert_refused(&machine, &["run", "Go"], "sandbox", &["AppArmor"]);
    assert_eq!(machine.lab.model().requests().len(), 0);
}

#[test]
fn wrong_values_are_refused_before_anything_is_made() {
    let machine = Machine::new([]);
    assert_refused(&machine, &["run", " "], "invalid_input", &["empty"]);
    assert_refused(&machine, &["run", "Go", "--provider", "nobody"], "not_found", &["claude"]);
    assert_refused(
        &machine,
        &["run", "Go", "--schema", "README.md"],
        "invalid_input",
        &["not JSON"],
    );
    assert_refused(&machine, &["show", "nothing"], "not_found", &["nothing"]);
    assert_refused(&machine, &["approve", "abc"], "not_found", &["sybra inbox"]);
    machine.configure("agent:\n  max_turn: 3\n");
    assert_refused(
        &machine,
        &["run", "Go"],
        "invalid_input",
        &["config.yaml, line 2", "`max_turns`"],
    );
}

#[test]
fn an_agent_that_dies_or_talks_nonsense_fails_the_run() {
    for script in ["echo 'out of memory' >&2; exit 9", "echo '{{{ not json'; echo '{\"type\": 7'"] {
        let mut machine = Machine::new([]);
        machine.install("claude", script);
        let ran = machine.run(&["run", "Go", "--json"]).exits(1);
        assert_eq!(
            (&ran.json()["status"], &ran.error()["kind"]),
            (&json!("failed"), &json!("agent"))
        );

        let ran = machine.run(&["run", "Go"]).exits(1);
        let last: Vec<_> = ran.stderr.lines().rev().take(2).collect();
        assert!(last[1].starts_with("error: ") && last[0].starts_with("hint: "), "{ran:#?}");
    }
}
