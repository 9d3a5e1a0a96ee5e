//! Sessions from the prompt to their removal, with the real Claude Code.

use serde_json::{Value, json};
use sybra::testing::{Script, Turn};

use crate::machine::{Machine, assert_has, assert_keys, finish, text};

const SESSION_KEYS: &str = "id title status repo branch base worktree owner_pid provider mode
    provider_session_id result cost_usd turns input_tokens output_tokens max_cost_usd max_turns
    escalation_reason runs";

#[test]
fn a_prompt_is_approved_reviewed_merged_and_removed() {
    let fix =
        "echo 42 >answer && git add answer && git commit -qm 'Add the answer' && echo x >note";
    let machine = Machine::new([Turn::shell("ls"), Turn::shell(fix), Turn::text("Fixed it.")]);
    let run = machine.spawn(&["run", "Find the answer", "--json"]);

    let request = machine.request();
    assert_keys(&request, "id session kind risk summary");
    assert_eq!((&request["kind"], &request["risk"]), (&json!("tool"), &json!("yellow")));
    assert_has(&machine.ok(&["inbox"]), &[fix, "yellow", "sybra approve"]);
    let id = &text(&request["session"]);
    assert_eq!(machine.run(&["wait", id, "--json"]).exits(3).json()["status"], "awaiting_input");
    assert_ne!(machine.json(&["approve", &text(&request["id"])[..6]])["status"], "awaiting_input");

    let session = finish(run).exits(0).json();
    assert_keys(&session, SESSION_KEYS);
    let expected = json!(["idle", "Fixed it.", "claude", "headless", 3, 150, 5.0, null]);
    let keys = [
        "status",
        "result",
        "provider",
        "mode",
        "turns",
        "max_turns",
        "max_cost_usd",
        "escalation_reason",
    ];
    assert_eq!(json!(keys.map(|key| &session[key])), expected);
    assert!(session["cost_usd"].as_f64().unwrap() > 0.0);
    assert_keys(&machine.json(&["ls"])[0], SESSION_KEYS);
    assert_eq!(machine.json(&["show", &text(&session["branch"])])["conflicts"], json!([]));
    assert_eq!(machine.ok(&["path", &id[..4]]).trim_end(), session["worktree"]);

    let log = machine.ok(&["logs", id, "--json"]);
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    events.iter().for_each(|event| assert_keys(event, "seq time type"));
    for kind in ["init", "assistant", "tool_use", "tool_result", "result"] {
        assert!(events.iter().any(|event| event["type"] == kind), "{kind}");
    }
    assert_eq!(
        machine.ok(&["logs", id, "--json", "--follow", "--from", "3"]).lines().count(),
        events.len() - 2
    );
    assert_has(
        &machine.ok(&["logs", id]),
        &["› Find the answer", "▸ Bash ls", "README.md", "approved by tester"],
    );

    assert_eq!(machine.run(&["merge", id, "--json"]).exits(1).error()["kind"], "unreviewed");
    assert_eq!(machine.run(&["rm", id, "--json"]).exits(1).error()["kind"], "unlanded_work");
    let review = machine.json(&["review", id]);
    assert_keys(&review, "base revision commits files");
    assert_keys(&review["commits"][0], "id subject");
    assert_keys(&review["files"][0], "path status added removed uncommitted collapsed");
    assert_eq!(review["files"][1]["uncommitted"], true);

    assert_eq!(machine.json(&["merge", id, "--squash", "--message", "Answer"])["status"], "merged");
    assert_eq!(
        machine.sh("cat answer note; git log -1 --format=%s; git status -s"),
        "42\nx\nAnswer"
    );
    machine.ok(&["rm", id]);
    assert_eq!(machine.json(&["ls"]), json!([]));
    let removed = &machine.json(&["ls", "--all"])[0];
    assert_eq!((&removed["status"], &removed["worktree"]), (&json!("removed"), &Value::Null));
    assert_eq!(machine.sh("git branch --format='%(refname:short)'"), "main");

    let merges =
        machine.json(&["audit", "--type", "session.merged", "--session", id, "--since", "1h"]);
    assert_eq!(merges[0]["by"], "tester");
    assert_eq!(machine.json(&["audit", "--until", "2020-01-01"]), json!([]));
    let summary = machine.json(&["audit", "--summary"]);
    assert_eq!(
        (&summary["agent_runs"], &summary["total_cost_usd"]),
        (&json!(1), &session["cost_usd"])
    );
}

#[test]
fn a_cap_exits_with_three_and_continue_goes_on() {
    let machine = Machine::new(["ls", "pwd", "ls -a", "ls -l"].map(Turn::shell));
    let session =
        machine.run(&["run", "Look around", "--max-turns", "2", "--json"]).exits(3).json();
    let id = &text(&session["id"]);
    assert_eq!(session["escalation_reason"], "turns_exhausted");
    assert_eq!(machine.request()["kind"], "escalation");
    assert_has(&machine.ok(&["inbox"]), &[&format!("sybra continue {id} or sybra kill {id}")]);

    assert_eq!(machine.json(&["approve", &text(&machine.request()["id"])])["max_turns"], 3);
    assert_eq!(machine.run(&["wait", id, "--json"]).exits(3).json()["turns"], 3);
    assert_ne!(machine.json(&["continue", id, "--max-turns", "9"])["status"], "escalated");
    assert_eq!(machine.json(&["wait", id, "--timeout", "3m"])["status"], "idle");
}

#[test]
fn reasons_answers_and_comments_reach_the_model() {
    let turns = [Turn::shell("touch no"), Turn::question("Which colour?", ["red", "blue"])];
    let machine = Machine::new(turns);
    let prompt = "-- $(a) \"b\"\n\ttwo";
    let id = &text(
        &machine.feed(&["run", "-", "--detach", "--json"], prompt.as_bytes()).exits(0).json()["id"],
    );
    machine.ok(&["reject", &text(&machine.request()["id"]), "--reason", "not on Fridays"]);
    let question = machine.request();
    assert_eq!(question["kind"], "question");
    machine.ok(&["answer", &text(&question["id"]), "chartreuse"]);
    machine.ok(&["wait", id]);

    machine.ok(&["comment", id, "README.md:1", "a better title"]);
    assert_eq!(machine.json(&["send", id])["status"], "idle");
    for heard in [prompt, "not on Fridays", "chartreuse", "README.md:1", "a better title"] {
        assert!(machine.model_heard(heard), "{heard}");
    }
    assert_eq!(machine.run(&["send", id, "--json"]).exits(1).error()["kind"], "invalid_input");

    let exported = machine.json(&["export", id]);
    assert_has(&text(&exported["command"]), &["cd ", "claude", "--resume"]);
}

#[test]
fn the_flags_of_a_run_take_effect() {
    let script = Script::new([Turn::shell("touch made"), Turn::text(r#"{"ok": true}"#)])
        .on("again", [Turn::text("twice")]);
    let machine = Machine::with_script(script);
    machine.sh(r#"printf '\357\273\277{"type": "object", "required": ["ok"]}' >../schema.json"#);
    let flags = "run Go --title Titled --key once --model claude-sonnet-4-5 --effort low --max-cost 1.5 --timeout 10m
        --schema ../schema.json --ask all --allow Bash";
    let flags: Vec<_> = flags.split_whitespace().collect();
    let session = machine.json(&flags);
    let keys = ["title", "output", "max_cost_usd", "timeout_seconds"];
    assert_eq!(json!(keys.map(|key| &session[key])), json!(["Titled", { "ok": true }, 1.5, 600.0]));
    assert_eq!(machine.lab.model().requests().last().unwrap().body["model"], "claude-sonnet-4-5");
    assert_eq!(machine.json(&flags)["id"], session["id"]);

    let resumed = machine.json(&["run", "again", "--session", &text(&session["id"]), "--resume"]);
    assert_eq!(
        (&resumed["result"], resumed["runs"].as_array().unwrap().len()),
        (&json!("twice"), 2)
    );
    assert_eq!(resumed["provider_session_id"], session["provider_session_id"]);
}

#[test]
fn findings_and_conflicts_go_to_the_agent() {
    let resolve = "echo both >README.md && git commit -qam Resolve";
    let script = Script::new([Turn::shell("echo mine >README.md")])
        .on("test -e fixed", [Turn::shell("touch fixed")])
        .on("has moved on", [Turn::shell(resolve)]);
    let machine = Machine::with_script(script);
    machine.commit(".sybra/config.toml", "checks = ['test -e fixed']\n");
    machine.ok(&["trust"]);
    let id = &machine.id(&["run", "Edit", "--ask", "never"]);

    let failed = machine.run(&["review", id, "--reviewer", "checks", "--json"]).exits(1);
    assert_eq!(
        (&failed.json()["verdicts"][0]["ruling"], &failed.error()["kind"]),
        (&json!("failed"), &json!("rejected"))
    );
    assert_has(
        &machine.ok(&["review", id, "--refine", "1"]),
        &["▸ Bash touch fixed", "✓ checks passed"],
    );

    machine.commit("README.md", "theirs\n");
    assert_eq!(machine.json(&["show", id])["conflicts"][0]["paths"], json!(["README.md"]));
    let synced = machine.json(&["sync", id]);
    assert_eq!((&synced["conflicts"], &synced["status"]), (&json!(["README.md"]), &json!("idle")));
    machine.ok(&["merge", id, "--yes"]);
    assert_eq!(machine.sh("cat README.md"), "both");

    assert_eq!(machine.json(&["checkpoints", id])[0]["number"], 1);
    machine.ok(&["rewind", id, "1"]);
    assert_eq!(machine.ok(&["exec", id, "--", "cat", "README.md"]), "mine\n");
}
