//! What is past a limit is refused quickly.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use sybra::testing::Lab;
use sybra::{Comment, ErrorKind};

use super::with_shell_agent;
use crate::machine::{assert_has, text};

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

#[test]
fn a_huge_message_comment_workflow_or_configuration_is_refused() {
    let machine = with_shell_agent();
    let id = &machine.session_with("true");
    let sent = machine.feed(&["send", id, "-"], &vec![b'x'; (64 << 20) + 1]).exits(1);
    assert_has(&sent.stderr, &["64 MiB"]);

    machine.ok(&["comment", id, "README.md:1", &"x".repeat(64 << 10)]);
    assert_has(
        &machine.refusal(&["comment", id, "README.md:1", &"x".repeat(65 << 10)]),
        &["64 KiB"],
    );

    for (steps, code) in [(500, 0), (501, 1)] {
        let step = |n| format!("- {{id: s{n}, type: set_status, config: {{status: done}}}}\n");
        machine.save(
            "workflows/long.yaml",
            format!("steps:\n{}", String::from_iter((0..steps).map(step))),
        );
        let said = machine.capped(&["workflow", "check"]).exits(code).stdout;
        assert_eq!(said.contains("1 to 500"), code == 1, "{said}");
    }

    machine.commit(".sybra/config.toml", &"#".repeat(1 << 20));
    machine.ok(&["trust", "--yes"]);
    machine.commit(".sybra/config.toml", &"#".repeat((1 << 20) + 1));
    assert_has(&machine.refusal(&["new", "Work"]), &["config.toml", "1 MiB"]);
}

#[test]
fn a_huge_lfs_file_or_list_of_refs_is_refused_and_stays_in_the_session() {
    let machine = with_shell_agent();
    let id = &machine.session_with("echo work >file");
    let cases = [
        (
            "mkdir -p lfs/objects/00/00; truncate -s 17G lfs/objects/00/00/$(printf %064d 0)",
            "16 GiB",
        ),
        (r#"seq -f "$(git rev-parse HEAD) refs/tags/%0900g" 20000 >packed-refs"#, "16 MiB"),
    ];
    for (excess, limit) in cases {
        machine.inside(id, &format!("cd $(git rev-parse --git-dir); {excess}"));
        assert_has(&machine.refusal(&["review", id]), &[limit]);
        machine.inside(id, "cd $(git rev-parse --git-dir); rm -rf lfs packed-refs");
    }
    assert_has(&machine.ok(&["review", id]), &["1 file +1"]);
}

#[test]
fn an_endless_line_on_the_control_socket_is_cut_off() {
    let machine = with_shell_agent();
    let id = &machine.id(&["run", "--detach", "do: ask touch made"]);
    let request = text(&machine.request()["id"]);
    let mut owner =
        UnixStream::connect(machine.state(&format!("sessions/{id}/control.sock"))).unwrap();
    let mebibyte = vec![b' '; 1 << 20];
    let taken = (0..500).take_while(|_| owner.write_all(&mebibyte).is_ok()).count();
    assert!((400..410).contains(&taken) && owner.read(&mut [0]).unwrap_or(0) == 0, "{taken}");
    machine.ok(&["approve", &request]);
}

#[tokio::test]
#[ignore = "slow, so only scripts/soak runs it"]
async fn comments_past_a_thousand_and_a_huge_patch_are_refused() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session = sybra.session(lab.repo(), "Work").create().await.unwrap();
    let comment = || session.comment(Comment::new("README.md", 1, "Why?"));
    for _ in 0..1000 {
        comment().await.unwrap();
    }
    assert_eq!(comment().await.unwrap_err().kind(), ErrorKind::TooLarge);

    let script = "yes $(seq -s, 2000) | head -c 60000000 | tee 1 2 3 4 5 6 7 8 >9";
    session.exec(sybra::backend::Command::shell(script)).output().await.unwrap();
    let review = session.review().await.unwrap();
    assert_eq!(review.files().len(), 9);
    assert_eq!(review.full_patch().await.unwrap_err().kind(), ErrorKind::TooLarge);
}
