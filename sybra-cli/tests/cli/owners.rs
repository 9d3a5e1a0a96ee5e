//! Runs belong to background processes, which outlive commands and can die.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};
use sybra::testing::{Hold, Turn};

use crate::machine::{Machine, assert_has, finish, signal, text, until};

fn owner(session: &Value) -> i64 {
    session["owner_pid"].as_i64().unwrap()
}

fn becomes(machine: &Machine, id: &str, status: &str) -> Value {
    until(status, || {
        Some(machine.json(&["show", id])).filter(|session| session["status"] == status)
    })
}

#[test]
fn a_detached_run_holds_no_pipe_and_shows_no_prompt() {
    let hold = Hold::new();
    let machine = Machine::new([Turn::text("late").held(&hold)]);
    // This returns only once the command's pipes are closed.
    let session = machine.json(&["run", "a private prompt", "--detach"]);
    let (id, pid) = (&text(&session["id"]), owner(&session));
    let process = machine.sh(&format!("ps -o pgid= -o args= -p {pid}"));
    assert!(
        process.trim().starts_with(&format!("{pid} ")) && !process.contains("private"),
        "{process}"
    );
    let log = machine.lab.state_dir().join("logs/owner.log");
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let timed_out = machine.run(&["wait", id, "--timeout", "0.1", "--json"]).exits(1);
    assert_eq!(timed_out.error()["kind"], "timed_out");
    hold.release();
    assert_eq!(machine.json(&["wait", id])["result"], "late");
    let is_gone = || machine.sh(&format!("ps -o stat= -p {pid} | grep -v Z || true")).is_empty();
    until("the owner's end", || is_gone().then_some(()));
}

#[test]
fn leaving_a_run_stops_nothing() {
    let machine = Machine::new([Turn::shell("touch made")]);
    let mut run = machine.spawn(&["run", "Make it"]);
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(run.stdout.as_mut().unwrap()));
    lines.find(|line| line.as_ref().unwrap().contains("sybra approve")).unwrap().unwrap();
    signal(run.id(), Signal::INT);
    assert_has(&finish(run).exits(130).stderr, &["The run goes on"]);

    let request = machine.request();
    machine.ok(&["approve", &text(&request["id"])]);
    assert_eq!(machine.json(&["wait", &text(&request["session"])])["status"], "idle");
}

#[test]
fn a_run_whose_owner_ends_is_interrupted_and_resumes() {
    let hold = Hold::new();
    let machine = Machine::new([Turn::text("resumed").held(&hold)]);
    let run = machine.spawn(&["run", "Slow work", "--json"]);
    machine.runtime.block_on(hold.reached());
    let session = &machine.json(&["ls"])[0];
    let id = &text(&session["id"]);

    signal(owner(session), Signal::KILL);
    let ran = finish(run).exits(1);
    assert_eq!(
        (&ran.json()["status"], &ran.json()["owner_pid"]),
        (&json!("interrupted"), &Value::Null)
    );
    assert_has(&text(&ran.error()["hint"]), &["sybra continue"]);

    signal(owner(&machine.json(&["continue", id])), Signal::TERM);
    becomes(&machine, id, "interrupted");
    hold.release();
    machine.ok(&["continue", id]);
    assert_eq!(machine.json(&["wait", id])["status"], "idle");
}

#[test]
fn a_run_is_interrupted_stopped_and_killed() {
    let hold = Hold::new();
    let machine = Machine::new([Turn::text("never").held(&hold), Turn::text("never").held(&hold)]);
    let id = &machine.id(&["run", "Slow work", "--detach"]);
    machine.runtime.block_on(hold.reached());
    machine.ok(&["interrupt", id]);
    becomes(&machine, id, "idle");
    machine.ok(&["send", id, "more", "--detach"]);
    assert_eq!(machine.json(&["stop", id])["status"], "stopped");
    assert_eq!(machine.json(&["kill", id])["runs"][0]["killed"], true);
}

#[test]
fn a_request_is_announced() {
    let mut machine = Machine::new([Turn::shell("echo '<b>' >page")]);
    let desktop = if cfg!(target_os = "macos") { "osascript" } else { "notify-send" };
    machine.install(desktop, r#"printf '%s\n' "$@" >~/new && mv ~/new ~/desktop"#);
    machine.lab.set_env("DISPLAY", "none");
    machine.configure("notification:\n  command: cat >~/next && mv ~/next ~/forwarded\n");
    machine.ok(&["run", "Write a page", "--detach"]);

    let read = |name| until(name, || std::fs::read_to_string(machine.lab.home().join(name)).ok());
    assert_eq!(serde_json::from_str::<Value>(&read("forwarded")).unwrap(), machine.request());
    let command = if cfg!(target_os = "macos") { "'<b>'" } else { "'&lt;b&gt;'" };
    assert_has(&read("desktop"), &["Sybra: Write a page\n", "Bash needs approval", command]);
}

#[test]
fn only_an_owner_of_a_run_starts_the_mcp_servers() {
    const SERVER: &str = r#"echo started >>~/starts
while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *tools/list*) result='{"tools":[{"name":"look"}]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"from the server"}]}' ;;
    *) continue ;;
    esac
    echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done"#;
    let mut machine = Machine::new([Turn::host_tool("docs_look", json!({}))]);
    let server = machine.install("docs-server", SERVER);
    machine.configure(&format!(
        "mcp_servers:\n  docs: {{command: {}, risk: green}}\n",
        server.display()
    ));
    let id = &machine.id(&["run", "Look it up"]);
    assert!(machine.model_heard("from the server"));
    for args in [&["ls"][..], &["review", id], &["exec", id, "--", "true"], &["new", "Other"]] {
        machine.ok(args);
    }
    assert_eq!(machine.sh("cat ~/starts"), "started");
    assert_eq!(machine.json(&["send", id, "more"])["status"], "idle");
    assert_eq!(machine.sh("cat ~/starts"), "started\nstarted");
}
