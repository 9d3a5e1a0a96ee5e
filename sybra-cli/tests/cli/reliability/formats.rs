//! The files that people edit.

use super::with_shell_agent;
use crate::machine::assert_has;

const TASK: (&str, &[&str]) = ("tasks/a.md", &["task", "get", "a"]);
const LOOP: (&str, &[&str]) = ("loop-agents/a.yaml", &["loop", "history", "a"]);
const PROJECT: (&str, &[&str]) = ("projects/a--b.yaml", &["project", "get", "a/b"]);
const WORKFLOW: (&str, &[&str]) = ("workflows/a.yaml", &["workflow", "check"]);
const CONFIG: (&str, &[&str]) = ("config.yaml", &["ls"]);

#[test]
fn a_misspelt_key_is_named_with_the_right_one_in_every_format() {
    let machine = with_shell_agent();
    let step = "steps: [{id: a, type: set_status, config: {status: done}";
    let when = "when: {field: task.status, operator: equals, KEY: done}";
    for ((file, command), text, wrong, right) in [
        (TASK, "---\ntitle: A\nKEY: [a]\n---\n", "tgas", "tags"),
        (TASK, "---\ntitle: A\nKEY: true\n---\n", "require_permision", "require_permissions"),
        (LOOP, "name: A\nprompt: B\ncron: 0 9 * * *\nKEY: m", "modle", "model"),
        (LOOP, "name: A\nprompt: B\ncron: 0 9 * * *\nKEY: false", "enable", "enabled"),
        (PROJECT, "id: a/b\nurl: /a\nclone_path: /a\nKEY: []", "setupCommand", "setup_commands"),
        (WORKFLOW, &format!("KEY: A\n{step}}}]"), "descripton", "description"),
        (WORKFLOW, &format!("{step}, KEY: A}}]"), "nmae", "name"),
        (WORKFLOW, &format!("{step}, next: [{{{when}, goto: ''}}]}}]"), "valeu", "value"),
        (CONFIG, "sandbox: {KEY: []}", "host", "hosts"),
        (CONFIG, "mcp_servers: {a: {KEY: a}}", "comand", "command"),
    ] {
        machine.save(file, text.replace("KEY", wrong));
        let ran = machine.run(command).exits(1);
        assert_has(&(ran.stdout + &ran.stderr), &[&format!("`{wrong}`"), &format!("`{right}`")]);
        machine.save(file, text.replace("KEY", right));
        machine.ok(command);
    }

    machine.commit(".sybra/config.toml", "cheks = []");
    assert_has(&machine.refusal(&["trust", "--yes"]), &["`cheks`", "`checks`"]);
    machine.commit(".sybra/config.toml", "checks = []");
    machine.ok(&["trust", "--yes"]);
}
