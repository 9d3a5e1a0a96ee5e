//! `sybra-cli`, and tasks, workflows, loops, `serve` and the console with the real agents.

use std::process::{Child, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use sybra::testing::{Hold, Script, Turn};

use crate::machine::{Machine, Ran, SYBRA, assert_has, assert_keys, finish, signal, text, until};

const SYBRA_CLI: &str = env!("CARGO_BIN_EXE_sybra-cli");

/// A running `sybra serve`, which is killed when it is dropped.
struct Serve(Child);

impl Drop for Serve {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

impl Machine {
    fn sybra_cli(&self, args: &[&str]) -> Ran {
        finish(self.command(SYBRA_CLI, args).spawn().unwrap())
    }

    fn add_task(&self, title: &str, more: &[&str]) -> String {
        self.id(&[&["task", "create", "--title", title], more].concat())
    }

    /// The task's file, read without Sybra.
    fn task_file(&self, id: &str) -> String {
        std::fs::read_to_string(self.lab.state_dir().join(format!("tasks/{id}.md"))).unwrap()
    }

    fn until_status(&self, id: &str, status: &str) {
        until(status, || {
            self.task_file(id).contains(&format!("\nstatus: {status}\n")).then_some(())
        });
    }

    fn serve(&self) -> Serve {
        Serve(self.command(SYBRA, &["serve"]).stderr(Stdio::null()).spawn().unwrap())
    }
}

#[test]
fn sybra_cli_takes_the_flags_of_the_go_sybra() {
    let machine = Machine::new([]);
    let json = |line: &str| {
        let args = Vec::from_iter(line.split(' ').chain(["--json"]));
        machine.sybra_cli(&args).exits(0).json()
    };
    let project = text(&json("project create --url . --type work")["id"]);
    assert_eq!(
        json(&format!("project update {project} --setup-commands a,b"))["setup_commands"],
        json!(["a", "b"])
    );
    assert_eq!(json("project list")[0]["type"], "work");

    let flags = "--body -x --plan P --plan-critique C --mode interactive --type debug --tags a,b --branch b --pr 4 --issue I";
    let task = json(&format!("create --title T --project {project} {flags}"));
    let keys =
        ["status", "body", "plan", "plan_critique", "agent_mode", "task_type", "tags", "pr_number"];
    assert_eq!(
        json!(keys.map(|key| &task[key])),
        json!(["todo", "-x", "P", "C", "interactive", "debug", ["a", "b"], 4])
    );
    let id = text(&task["id"]);
    let task = json(&format!(
        "update {id} --status human-required --status-reason why --tags c --code-review-file README.md"
    ));
    assert_eq!((&task["tags"], &task["code_review"]), (&json!(["c"]), &json!("# Sample")));

    assert_eq!(
        json(&format!("list --tag c --project {project} --status human-required"))[0]["id"],
        id
    );
    assert_eq!(json("list --tag a"), json!([]));
    let board = json("board");
    assert_eq!(
        (&board["counts"]["human-required"], &board["human_required"][0]["id"]),
        (&json!(1), &json!(id))
    );
    let audit = json(&format!("audit --since 1h --type task.status --task {id}"));
    assert_keys(&audit[0], "ts type task_id agent_id data");
    assert_eq!(json("audit --summary")["tasks_created"], 1);

    machine.sh("printf -- '---\\ntitle: [\\n---\\n' >../state/tasks/broken.md");
    let listed = machine.sybra_cli(&["list"]).exits(0);
    assert!(listed.stdout.contains(&id) && listed.stderr.contains("broken.md:"), "{listed:?}");
    json(&format!("delete {id}"));
    assert_eq!(machine.sybra_cli(&["--json", "get", &id]).exits(1).error()["kind"], "not_found");
}

#[test]
fn the_file_follows_the_session_with_no_serve() {
    let hold = Hold::new();
    let script =
        Script::new([Turn::shell("touch work")]).on("Hang", [Turn::text("never").held(&hold)]);
    let machine = Machine::with_script(script);
    let id = machine.add_task("Add a file", &["--require-permissions", "false"]);
    let session = machine.id(&["task", "start", &id]);
    assert_has(&machine.task_file(&id), &["status: in-review", "cost_usd: 0.0"]);
    machine.run(&["task", "start", &id]).exits(1);
    machine.ok(&["merge", &session, "--yes"]);
    assert_has(&machine.task_file(&id), &["status: done", "closed_at"]);

    let id = machine.add_task("Hang", &[]);
    let session = machine.id(&["task", "start", &id, "--detach"]);
    machine.runtime.block_on(hold.reached());
    assert_has(&machine.task_file(&id), &["status: in-progress"]);
    machine.ok(&["kill", &session]);
    assert_has(&machine.task_file(&id), &["status: human-required"]);
    hold.release();
    machine.ok(&["continue", &session]);
    machine.until_status(&id, "in-review");
}

#[test]
fn the_built_in_workflow_has_the_other_provider_review_and_a_person_land() {
    let verdict = json!({ "passed": true, "summary": "Sound.", "comments": [] }).to_string();
    let script =
        Script::new([Turn::shell("touch work")]).on("You are reviewing", [Turn::text(verdict)]);
    let machine = Machine::with_script(script);
    machine.configure("agent: {require_permissions: false}");
    let id = machine.add_task("Add a file", &[]);
    let ran = machine.run(&["workflow", "run", "implement", &id]).exits(3);
    assert_has(&ran.stdout, &["touch work", "✓ implement", "✓ review", "in-review"]);
    let reviews =
        machine.lab.model().requests().into_iter().filter(|it| it.mentions("You are reviewing"));
    assert!(reviews.map(|request| request.path).any(|path| path.ends_with("/responses")));
    assert_eq!(machine.json(&["workflow", "act", &id, "merge"])["status"], "done");
    assert_eq!(machine.sh("echo *"), "README.md work");

    machine.sh("printf 'steps:\\n- id: a\\n  type: shel\\n' >../w.yaml");
    assert_has(
        &machine.run(&["workflow", "check", "../w.yaml"]).exits(1).stdout,
        &["w.yaml:3:", "write `shell`"],
    );
    assert_eq!(machine.json(&["workflow", "check"]), json!([]));
}

#[test]
fn a_loop_runs_and_the_orchestrator_answers() {
    let script = Script::new([Turn::shell("touch a"), Turn::text("Reported.")])
        .on("Status?", [Turn::host_tool("task_list", json!({})), Turn::text("All quiet.")]);
    let machine = Machine::with_script(script);
    let id =
        machine.id(&["loop", "create", "--name", "Watch", "--prompt", "Look", "--interval", "30m"]);
    let run = machine.json(&["loop", "run", &id]);
    assert_eq!((&run["result"], run["denied"].as_array().unwrap().len()), (&json!("Reported."), 1));
    machine.ok(&["loop", "run", "watch"]);
    assert_eq!(machine.json(&["loop", "history", &id])[0], run);
    assert_eq!(machine.json(&["ls"]).as_array().unwrap().len(), 1);
    assert_eq!(machine.json(&["loop", "disable", &id])["next_run_at"], Value::Null);

    let talk = machine.feed(&["console"], b"Status?\n\nStatus?\n").exits(0);
    assert_eq!(talk.stdout.matches("All quiet.").count(), 2, "{talk:?}");
    machine.ok(&["console", "--stop"]);
}

const CHAIN: &str = "
trigger: {on: task.created}
steps:
  - id: work
    type: run_agent
    config: {needs_worktree: true, prompt: 'Do {{ task.title }}'}
    next: [{goto: second}]
  - id: second
    type: run_agent
    config: {needs_worktree: true, provider: cross, prompt: 'Sign {{ task.title }}'}
    next: [{goto: check}]
  - {id: check, type: review, next: [{goto: land}]}
  - {id: land, type: merge, config: {squash: true}}
";

#[test]
fn five_dependent_tasks_land_once_each_though_serve_is_killed_halfway() {
    let (hold, mut script) = (Hold::new(), Script::new([]));
    for n in 1..=5 {
        let done = if n == 3 { Turn::text("done").held(&hold) } else { Turn::text("done") };
        let work = Turn::shell(format!("echo {n} >>log && git add log && git commit -qm work"));
        script = script.on(format!("Do part{n}"), [work, done]);
        script = script.on(format!("Sign part{n}"), [Turn::shell("git show HEAD:log >signed")]);
    }
    let machine = Machine::with_script(script);
    machine.commit(".sybra/config.toml", "checks = ['cmp log signed']");
    machine.ok(&["trust", "--yes"]);
    machine.configure("agent: {require_permissions: false}");
    std::fs::create_dir(machine.lab.state_dir().join("workflows")).unwrap();
    std::fs::write(machine.lab.state_dir().join("workflows/chain.yaml"), CHAIN).unwrap();
    let mut ids = Vec::<String>::new();
    for n in 1..=5 {
        let after = ids.last().cloned().unwrap_or_default();
        ids.push(machine.add_task(&format!("part{n}"), &["--depends-on", &after]));
    }

    let first = machine.serve();
    machine.until_status(&ids[1], "done");
    machine.runtime.block_on(hold.reached());
    assert_eq!(machine.run(&["serve", "--json"]).exits(1).error()["kind"], "busy");
    drop(first);
    hold.release();
    let mut second = machine.serve();
    machine.until_status(&ids[4], "done");
    signal(second.0.id(), Signal::TERM);
    assert!(second.0.wait().unwrap().success());

    assert_eq!(machine.sh("cat log signed | xargs; git status --short"), "1 2 3 4 5 1 2 3 4 5");
    assert_eq!(machine.sh("git log -5 --format=%s | xargs"), "part5 part4 part3 part2 part1");
    for task in machine.json(&["task", "list"]).as_array().unwrap() {
        let providers =
            task["agent_runs"].as_array().unwrap().iter().map(|run| text(&run["provider"]));
        assert_eq!(Vec::from_iter(providers), ["claude", "codex"], "{task:#}");
    }
    assert_eq!(machine.json(&["ls"]).as_array().unwrap().len(), 5);
}
