//! Getting a machine and a repository ready.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::machine::{Machine, assert_has, finish, signal, text, until};

#[test]
fn a_configuration_works_once_it_is_trusted() {
    let machine = Machine::new([]);
    let proposed = machine.ok(&["init", "--print"]);
    assert_eq!(machine.sh("git status -s"), "");
    machine.ok(&["init"]);
    assert_eq!(machine.sh("cat .sybra/config.toml"), proposed.trim_end());
    machine.sh("echo 'echo from setup' >.sybra/setup.sh; git add .; git commit -qm Configure");

    assert_eq!(machine.run(&["new", "A", "--json"]).exits(1).error()["kind"], "untrusted");
    assert_has(&machine.ok(&["trust", "--base", "HEAD"]), &[".sybra/config.toml", "Trusted"]);
    assert_has(&machine.run(&["new", "A"]).exits(0).stderr, &["│ from setup"]);
    machine.ok(&["trust", "--revoke"]);
    assert_has(&machine.run(&["new", "B"]).exits(1).stderr, &["sybra trust"]);
}

#[test]
fn a_stored_key_reaches_the_model_until_logout() {
    let mut machine = Machine::new([]);
    machine.lab.unset_env("ANTHROPIC_API_KEY");
    let login = |key: &str| machine.feed(&["login", "--json"], key.as_bytes());
    let last_header =
        |name: &str| machine.lab.model().requests().pop().unwrap().headers.remove(name);
    assert_eq!(login("sk-ant-api03-dummy\r\n").exits(0).json()["kind"], "api_key");
    assert_eq!(login("sk-ant-oat01-dummy\n").exits(0).json()["kind"], "setup_token");
    let file = machine.lab.state_dir().join("credentials.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    machine.ok(&["run", "Go"]);
    assert_eq!(last_header("authorization").unwrap(), "Bearer sk-ant-oat01-dummy");

    login("").exits(1);
    assert_has(&login("sk-of-nobody").exits(1).stderr, &["sybra login codex"]);
    assert_has(
        &machine.feed(&["login", "codex"], b"sk-ant-api03-dummy").exits(1).stderr,
        &["sybra login claude"],
    );
    assert_eq!(machine.json(&["logout"])["forgotten"], json!(["claude"]));
    assert_eq!(machine.run(&["run", "Go", "--json"]).exits(1).error()["kind"], "credentials");

    machine.configure("providers:\n  claude:\n    key_command: echo dummy-from-a-command\nagent: {max_cost_usd: 0}");
    assert_eq!(machine.json(&["run", "Go"])["max_cost_usd"], json!(null));
    assert_eq!(last_header("x-api-key").unwrap(), "dummy-from-a-command");
}

#[test]
fn a_weaker_sandbox_names_the_promises_that_it_drops() {
    let machine = Machine::new([]);
    assert_has(&machine.ok(&["doctor"]), &["✓ git", "✓ sandbox", "✓ claude"]);
    assert_has(
        &machine.ok(&["doctor", "--sandbox", "unconfined"]),
        &["can write whatever you can"],
    );
    let ran = machine.run(&["run", "Go", "--sandbox", "unconfined"]).exits(0);
    assert_has(&ran.stderr, &["drops promises", "contained: the agent can write whatever you can"]);
    assert_eq!(
        machine.json(&["new", "A", "--sandbox", "unconfined"])["dropped_promises"][0]["promise"],
        "contained"
    );
}

#[test]
fn a_port_is_published_and_a_host_is_reached_only_when_allowed() {
    let machine = Machine::new([]);
    let id = &machine.id(&["new", "Serve"]);
    let server = machine.spawn(&[
        "exec",
        id,
        "--",
        "python3",
        "-m",
        "http.server",
        "8123",
        "--bind",
        "127.0.0.1",
    ]);
    let address = until("the server", || {
        let ran = Some(machine.run(&["port", id, "8123", "--json"])).filter(|ran| ran.code == 0)?;
        let (address, mut page) = (text(&ran.json()["address"]), String::new());
        let mut stream = std::net::TcpStream::connect(&address).ok()?;
        stream
            .write_all(b"GET / HTTP/1.0\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut page))
            .ok()?;
        page.contains("README.md").then_some(address)
    });

    let other = &machine.id(&["new", "Fetch"]);
    let curl = ["--", "curl", "-sf", "--noproxy", "", &format!("http://{address}/README.md")];
    assert_ne!(machine.run(&[&["exec", other][..], &curl].concat()).code, 0);
    assert_eq!(
        machine.ok(&[&["exec", other, "--allow-host", &address][..], &curl].concat()),
        "# Sample\n"
    );
    signal(server.id(), rustix::process::Signal::TERM);
    finish(server).exits(143);
}

#[test]
fn completions_and_the_manual_cover_the_commands() {
    let machine = Machine::new([]);
    assert_has(&machine.ok(&["completions", "zsh"]), &["#compdef sybra", "--allow-host"]);
    assert_has(&machine.ok(&["man"]), &[".TH sybra 1", "checkpoints"]);
    machine.ok(&["man", "--dir", "../pages"]);
    assert_has(&machine.sh("cat ../pages/sybra-run.1"), &["max\\-cost"]);
}
