//! The fixed cost of a sandboxed command, and of a whole run.

use sybra::Ask;
use sybra::backend::Command;
use sybra::testing::{Lab, Script, Turn};

use crate::rig::{self, Rig, installed};
use crate::table::{Race, Samples};

pub async fn exec() {
    let rig = Rig::new().await;
    let (session, settings) = (rig.session(&rig.repo()).await, rig.root().join("srt.json"));
    let rules = serde_json::json!({
        "network": { "allowedDomains": [], "deniedDomains": [] },
        "filesystem": { "denyRead": [], "allowWrite": ["."], "denyWrite": [] },
    });
    std::fs::write(&settings, rules.to_string()).expect("a file");
    let (mut race, mut srt) = (Race::default(), Samples::default());
    for _ in 0..31 {
        race.peer
            .time(rig::run(rig.command("codex").args([
                "sandbox",
                "-P",
                ":workspace",
                "--",
                "true",
            ])))
            .await;
        srt.time(rig::run(
            rig.command(installed("node_modules/.bin/srt")).arg("-s").arg(&settings).arg("true"),
        ))
        .await;
        race.cli.time(rig.cli(&["exec", session.id().as_str(), "--", "true"])).await;
        race.library.time(session.exec(Command::new("true")).output()).await.expect("it runs");
    }
    race.print("`exec true`", "`codex sandbox`", "ms");
    Race { peer: srt, ..race }.print("`exec true`", "`srt`", "ms");
}

pub async fn run() {
    let calls = (0..10).map(|n| Turn::shell(format!("echo {n} >file{n}")));
    let (rig, mut race) =
        (Rig::of(Lab::with_script(Script::new(calls)).await).await, Race::default());
    for _ in 0..9 {
        let mut bare = rig.command("claude");
        bare.args(["-p", "Work", "--allowedTools", "Bash"])
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        race.peer.time(rig::run(&mut bare)).await;
        race.cli.time(rig.cli(&["run", "--ask", "never", "Work"])).await;
        let embedded = async {
            rig.sybra
                .session(rig.repo(), "Work")
                .ask(Ask::Never)
                .start()
                .await?
                .settled()
                .await?
                .into_result()
        };
        race.library.time(embedded).await.expect("the run succeeds");
    }
    assert!(rig.repo().join("file9").exists(), "the peer made its calls");
    race.print("A run of ten tool calls", "bare `claude -p`", "ms");
}
