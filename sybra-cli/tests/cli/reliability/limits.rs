//! What is past a limit is refused quickly, and harms nothing else.

use sybra::testing::Lab;
use sybra::{Ask, ErrorKind, Status};

use super::with_shell_agent;
use crate::machine::{assert_has, text, until};

/// Mappings that are too deep, that expand too far, and that are too large.
fn excessive_yaml() -> [String; 4] {
    let laughs = (1..40).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1));
    [
        format!("x: {}{}\n", "[".repeat(100_000), "]".repeat(100_000)),
        format!("x:\n{}1\n", "- ".repeat(100_000)),
        format!("k0: &k0 [1]\n{}", String::from_iter(laughs)),
        format!("x: {}\n", "y".repeat(9 << 20)),
    ]
}

#[test]
fn excessive_yaml_is_refused_in_every_kind_of_file() {
    let machine = with_shell_agent();
    machine.ok(&["task", "create", "--title", "Sound"]);
    for yaml in excessive_yaml() {
        machine.save("tasks/bad.md", format!("---\ntitle: Bad\n{yaml}---\n"));
        let listed = machine.capped(&["task", "list"]).exits(0);
        assert!(listed.stdout.contains("Sound") && listed.stderr.contains("bad.md"), "{listed:#?}");
        machine.save("workflows/bad.yaml", &yaml);
        assert_has(&machine.capped(&["workflow", "check"]).exits(1).stdout, &["bad.yaml"]);
        machine.configure(&yaml);
        assert_has(&machine.refusal(&["ls"]), &["config.yaml"]);
        machine.configure("");
    }
}

#[test]
fn requests_past_a_hundred_are_denied() {
    let machine = with_shell_agent();
    let flood = "do: for n in $(seq 110); do request $n touch$n; done; sleep 600";
    let id = &machine.id(&["run", flood, "--detach"]);
    let denied = || machine.events(id).iter().filter(|event| event["type"] == "denied").count();
    until("ten denials", || (denied() == 10).then_some(()));
    assert_eq!(machine.list(&["inbox"]).len(), 100);
}

#[test]
fn a_huge_commit_or_history_is_refused_and_stays_in_the_session() {
    let machine = with_shell_agent();
    let id = &machine.session_with("yes | head -c 2000000 | git commit -q --allow-empty -F -");
    assert_has(&machine.refusal(&["review", id]), &["commit"]);
    machine.inside(id, "git reset -q HEAD~");
    let commit = "commit $b\ncommitter A <a@example.test> 1 +0000\ndata 0";
    machine.inside(id, &format!(
        "b=$(git symbolic-ref HEAD)
        {{ echo \"{commit}\nfrom $b^0\"; for n in $(seq 10000); do echo \"{commit}\"; done; }} | git fast-import --quiet"
    ));
    assert_has(&machine.refusal(&["review", id]), &["commits"]);
    assert_eq!(text(&machine.json(&["show", id])["status"]), "created");
}

#[tokio::test]
async fn a_flood_of_output_fails_only_its_own_run() {
    let lab = Lab::new().await;
    let sybra = lab.open_with(|settings| settings.max_output = 1 << 20).await;
    let start = |script| sybra.conversation(script).provider("scripted").ask(Ask::Never).start();
    let flood = start("@events 1000000000").await.unwrap();
    let quiet = start("@events 1000").await.unwrap();
    assert_eq!(quiet.settled().await.unwrap().status, Status::Idle);
    let error = flood.settled().await.unwrap().into_result().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge, "{error:#}");
    let journal = lab.state_dir().join(format!("state/journals/{}.ndjson", flood.id()));
    assert!(journal.metadata().unwrap().len() < 4 << 20);
}

#[tokio::test]
async fn messages_past_a_thousand_are_refused() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session = sybra.conversation("@stall").provider("scripted").start().await.unwrap();
    for _ in 1..1000 {
        session.send("@say more").await.unwrap();
    }
    assert_eq!(session.send("@say more").await.unwrap_err().kind(), ErrorKind::Busy);
    session.stop().await.unwrap();
}
