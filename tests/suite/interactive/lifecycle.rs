//! Interrupting, leaving, starting over, changing mode, caps and outages.

use futures::StreamExt;
use sybra::backend::TerminalSize;
use sybra::{Caps, Escalation, Outage};

use super::*;

for_each_agent!(
    a_turn_is_interrupted_from_either_side,
    a_conversation_moves_between_the_modes,
    a_new_conversation_still_asks,
    a_cap_holds_and_an_outage_escalates,
    an_embedder_has_the_terminal_under_a_sandbox_with_no_mounts,
);

async fn a_turn_is_interrupted_from_either_side(agent: Agent) {
    let wait = |name: &str| [Turn::shell(format!("touch {name}; sleep 600"))];
    let script = Script::new(wait("a")).on("second", wait("b")).on("third", wait("c"));
    let bench = Bench::scripted(agent, script).await;
    let pane = Pane::open(bench.session("first")).await;
    let tree = pane.session.info().await.unwrap().worktree.unwrap();
    for (file, key) in [("a", "\x1b"), ("b", "\x03")] {
        until("the command", async || tree.join(file).exists()).await;
        pane.press(key).await;
        settles_as(&pane.session, Status::Idle).await;
        pane.enter(if file == "a" { "second" } else { "third" }).await;
    }
    until("the command", async || tree.join("c").exists()).await;
    pane.session.interrupt().await.unwrap();
    assert!(settles_as(&pane.session, Status::Idle).await.owner_pid.is_some());
    assert_eq!(bench.request_count(), 3);
    pane.finish().await;
}

async fn a_conversation_moves_between_the_modes(agent: Agent) {
    let script = Script::new(["One.", "Two.", "Three.", "Four."].map(Turn::text));
    let bench = Bench::scripted(agent, script).await;
    let session = bench.chat("first").start().await.unwrap();
    let conversation = settles_as(&session, Status::Idle).await.provider_session_id;

    let pane = Pane::open(session.run("second").resume_conversation()).await;
    pane.replies("Two.").await;
    pane.shows("One.").await;
    pane.enter(agent.pick("/exit", "/quit")).await;
    rested(&session).await;
    settles_as(&session, Status::Idle).await;
    assert_eq!(bench.lab.sh("tmux list-sessions 2>/dev/null || :").await, "");

    session.send("third").await.unwrap();
    assert_eq!(result(&session).await, "Three.");
    session.run("fourth").resume_conversation().mode(Mode::Headless).start().await.unwrap();
    assert_eq!(result(&session).await, "Four.");
    assert_eq!(session.info().await.unwrap().provider_session_id, conversation);
    assert_nothing_unusual(&session).await;
}

async fn a_new_conversation_still_asks(agent: Agent) {
    let script = Script::new([Turn::text("Old.")])
        .on("anew", [Turn::shell("touch ran"), Turn::text("New.")]);
    let bench = Bench::scripted(agent, script).await;
    let pane = Pane::open(bench.chat("earlier").ask(Ask::Yellow)).await;
    pane.replies("Old.").await;
    let conversation = async || pane.session.info().await.unwrap().provider_session_id;
    let old = conversation().await;

    pane.enter(agent.pick("/clear", "/new")).await;
    until("another conversation", async || conversation().await != old).await;
    pane.hides("Old.").await;
    pane.enter("anew").await;
    pane.shows(dialog(agent)).await;
    assert!(!has_file(&pane.session, "ran").await);
    bench.answer(&pane.session, Answer::approve()).await;
    pane.replies("New.").await;

    pane.session.run("last").resume_conversation().mode(Mode::Headless).start().await.unwrap();
    settles_as(&pane.session, Status::Idle).await;
    let request = bench.last_request();
    assert!(request.mentions("New.") && !request.mentions("Old."));
    pane.finish().await;
}

async fn a_cap_holds_and_an_outage_escalates(agent: Agent) {
    let script = Script::new([Turn::shell("true"), Turn::text("Finished.")])
        .on("invalid", [Turn::error(400)])
        .on("limited", [Turn::error(429).header("x-should-retry", "false")]);
    let bench = Bench::scripted(agent, script).await;
    let pane @ Pane { session, .. } = &Pane::open(bench.chat("work").max_turns(1)).await;
    let escalation = async || settles_as(session, Status::Escalated).await.escalation_reason;
    assert_eq!((escalation().await, bench.request_count()), (Some(Escalation::TurnsExhausted), 1));
    session.resume_with(Caps::default().max_turns(9)).await.unwrap();
    assert_eq!(result(session).await, "Finished.");

    session.send("invalid").await.unwrap();
    settles_as(session, Status::Idle).await;
    let is_failure = |event: &EventKind| matches!(event, EventKind::Result { is_error: true, .. });
    assert!(history(session).await.iter().any(is_failure));
    pane.shows("invalid").await;

    session.send("limited").await.unwrap();
    assert_eq!(escalation().await, Some(Escalation::ProviderUnavailable));
    let outage = bench.sybra.outages().await.unwrap()[agent.name()];
    assert_eq!(outage, Outage::RateLimited { resets_at: None });
    // An outage ends the agent, which may not have drawn the last message by then.
    assert!(session.frame().await.unwrap().contains("invalid"));
}

async fn an_embedder_has_the_terminal_under_a_sandbox_with_no_mounts(agent: Agent) {
    let script = Script::new([Turn::shell("touch ran"), Turn::text("Drawn.")]);
    let bench = Bench::scripted(agent, script).await;
    let run = bench.chat("work").runner("pty").sandbox("unconfined").ask(Ask::Yellow);
    let pane = Pane::open(run).await;
    let bytes = tokio::spawn(pane.terminal.output().unwrap().concat());
    pane.choose(dialog(agent), "1").await;
    pane.replies("Drawn.").await;

    for columns in [60, 120] {
        pane.terminal.resize(TerminalSize { columns, rows: 30 }).await.unwrap();
        let rule = "─".repeat(columns.into());
        pane.frame_where(&rule, |frame| frame.lines().any(|line| line == rule)).await;
    }
    assert!(has_file(&pane.session, "ran").await);
    pane.finish().await;
    let bytes = soon("the end of the output", bytes).await.unwrap();
    assert!(String::from_utf8_lossy(&bytes).contains("Drawn."));
}
