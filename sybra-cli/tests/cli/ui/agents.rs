//! The real agents, steered from the dashboard alone.

use sybra::testing::{Script, Turn};

use super::Dashboard;
use crate::machine::{Machine, assert_has, text, until};

#[test]
fn claude_goes_from_the_box_to_the_merge() {
    from_the_box_to_the_merge("claude", "Right");
}

#[test]
fn codex_goes_from_the_box_to_the_merge() {
    from_the_box_to_the_merge("codex", "Right Right");
}

fn from_the_box_to_the_merge(agent: &str, choice: &str) {
    let turns = [
        Turn::shell("printf 'hello\\nwrold\\n' >greeting.txt"),
        Turn::shell("rm -rf ../everything").tokens(80_000, 10),
        Turn::text("I wrote the greeting."),
    ];
    let fix = [Turn::shell("sed -i s/wrold/world/ greeting.txt"), Turn::text("Fixed the typo.")];
    let machine = Machine::with_script(Script::new(turns).on("A typo", fix));
    let ui = Dashboard::open(&machine);
    let capture = |name: &str, part| ui.capture(&format!("{agent}-{name}"), part);

    capture("empty", "No sessions yet");
    ui.press("n");
    ui.shows("New session in");
    ui.paste("Greet the 世界\nin two lines");
    ui.press(&format!("Tab {choice} Tab Tab Tab 0 . 2 0"));
    capture("box", "0.20");
    ui.press("Enter");
    assert_has(&capture("list", "needs you"), &["Greet the 世界", agent, "/$0.20", "Inbox (1)"]);

    // Quitting stops nothing.
    ui.quit();
    ui.enter("clear; sybra ui");
    ui.shows("needs you");
    ui.press("Enter");
    let id = text(&machine.json(&["ls"])[0]["provider_session_id"]);
    assert_has(&capture("request", "YELLOW"), &[">greeting.txt", &id]);
    ui.respond("y approve", "y");
    ui.press("2");
    capture("inbox", "│ rm -rf ../everything");
    ui.respond("RED", "r");
    capture("reason", "Reason");
    ui.enter("leave that alone");
    capture("escalation", "Escalated: budget exhausted");
    ui.respond("c continue", "c");
    ui.shows("Nothing waits for you");
    ui.press("1 Enter");
    ui.shows("I wrote the greeting.");
    capture("idle", "○ idle");
    assert!(machine.model_heard("leave that alone") && machine.model_heard("in two lines"));

    ui.press("d");
    assert!(!capture("summary", "uncommitted").contains("M merge"));
    ui.press("Enter");
    ui.shows("+ wrold");
    ui.press("j j c");
    ui.shows("Comment on greeting.txt:2");
    ui.enter("A typo");
    capture("comment", "» A typo");
    ui.press("m Enter");
    ui.respond("│ sed -i", "y");
    ui.shows("Fixed the typo.");
    ui.shows("○ idle");
    assert!(machine.model_heard("greeting.txt:2"));

    ui.press("d");
    ui.shows("0 of 1 file seen");
    ui.press("Enter");
    ui.shows("+ world");
    let tree = text(&machine.json(&["ls"])[0]["worktree"]);
    std::fs::write(format!("{tree}/unseen.txt"), "late\n").unwrap();
    ui.press("M");
    capture("merge", "into main?");
    ui.press("y");
    capture("merged", "Merged into main");
    assert_eq!(
        machine.sh("git ls-files; cat greeting.txt"),
        "README.md\ngreeting.txt\nhello\nworld"
    );
}

/// `scripts/dashboard-picture` draws the capture `overview`.
#[test]
fn several_agents_share_one_screen() {
    let step = |turn: Turn| turn.tokens(21_000, 900);
    let edit =
        |name: &str| step(Turn::shell(format!("echo 'pub fn {name}() {{}}' >>src/client.rs")));
    let upgrade = [
        Turn::text("I will see where the old connector is used."),
        Turn::shell("grep -rn tls src Cargo.toml"),
    ];
    let script = Script::default()
        .on("Retry", [edit("retry"), Turn::text("Uploads are retried.")])
        .on("timeout", [edit("timeout"), step(Turn::text("Requests time out."))])
        .on("Document", [step(Turn::shell("echo Flags >>README.md")), Turn::text("Done.")])
        .on("flaky", [step(Turn::shell("ls")), step(Turn::shell("sleep 600"))])
        .on("Profile", [Turn::shell("ls").tokens(200_000, 900), Turn::text("Done.")])
        .on(
            "Upgrade",
            [
                step(Turn::parallel(upgrade)),
                step(Turn::shell("curl -sO https://example.test/roots.pem")),
            ],
        );
    let machine = Machine::with_script(script);
    machine.commit("Cargo.toml", "[dependencies]\ntls = \"0.9\"\n");
    machine.commit("src/client.rs", "use tls::Connector;\n");
    let start = |provider, cap, prompt| {
        machine.id(&["run", "-d", "--ask=red", "--provider", provider, "--max-cost", cap, prompt])
    };
    let documented = start("codex", "2", "Document the flags");
    machine.ok(&["wait", &documented]);
    machine.ok(&["merge", &documented, "--yes"]);
    start("claude", "2", "Retry failed uploads");
    start("codex", "2", "Add a request timeout");
    start("codex", "2", "Fix the flaky login test");
    start("claude", "0.50", "Profile the importer");
    start("claude", "5", "Upgrade the TLS library");

    let ui = Dashboard::open(&machine);
    ui.resize(110, 34);
    for part in ["Inbox (2)", "Retry failed uploads ! conflict", "Add a request timeout ! conflict"]
    {
        ui.shows(part);
    }
    until("two idle sessions", || (ui.shows("").matches("○ idle").count() == 2).then_some(()));
    ui.press("g");
    ui.shows("src/client.rs:1");
    let screen = ui.capture("overview", "│ curl -sO https://example.test/roots.pem");
    let order = ["needs you", "escalated", "● running", "○ idle", "merged"];
    assert!(order.map(|status| screen.find(status).expect(status)).is_sorted(), "{screen}");
    ui.resize(170, 40);
    ui.press("j j j");
    ui.capture("wide", "! conflict with");
    ui.press("?");
    ui.capture("help", "Everywhere");
    ui.press("? k s");
    ui.capture("stop", "Fix the flaky login test?");
    ui.press("y");
    ui.shows("■ stopped");
}
