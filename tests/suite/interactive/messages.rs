//! What is sent, what is typed, and the events that tell of both.

use super::*;

for_each_agent!(every_message_arrives_exactly_and_spares_a_draft, a_typed_turn_is_told_in_events);

async fn every_message_arrives_exactly_and_spares_a_draft(agent: Agent) {
    let first = "-!touch ran\n\tindented \x1b[201~\r\x03\x1b[A é\u{200b} \\";
    let long = "a line\twith é and \"quotes\"\n".repeat(5_000);
    let later = ["!touch ran", "/clear", " /usr/bin is full", "@README.md", "--help \\", &long];
    let bench = Bench::scripted(agent, Script::new([])).await;
    let pane = Pane::open(bench.session(first)).await;
    let arrived = async |text: &str| {
        settles_as(&pane.session, Status::Idle).await;
        let request = bench.last_request();
        assert!(
            request.user_texts().contains(&text),
            "{text:.80?}: {:.300?}",
            request.user_texts()
        );
        assert!(!request.mentions("# Sample"));
    };
    arrived(first).await;
    let tree = pane.session.info().await.unwrap().worktree.unwrap();
    assert!(bench.last_request().mentions(tree.to_str().unwrap()), "the model knows its folder");

    pane.press("draft").await;
    pane.shows("draft").await;
    for text in later {
        pane.session.send(text).await.unwrap();
        arrived(text).await;
    }
    assert_eq!(bench.request_count(), 1 + later.len());
    assert!(!has_file(&pane.session, "ran").await);

    pane.press("\r").await;
    until("the draft", async || bench.last_request().user_texts().contains(&"draft")).await;
    pane.finish().await;
}

async fn a_typed_turn_is_told_in_events(agent: Agent) {
    let hold = Hold::new();
    let look = Turn::parallel([Turn::text("Looking."), Turn::shell("cat README.md")]);
    let script = Script::new([Turn::text("Ready.")])
        .on("Peruse", [look.held(&hold), agent.delegate("CHORE"), Turn::text("Read.")])
        .on("CHORE", [Turn::shell("touch chore")])
        .on("Be terse.", [Turn::text("Terse.")]);
    let lab = Lab::with_script(script).await;
    let hooks = "hooks:\n  Stop:\n    - hooks: [{type: command, command: touch hooked}]";
    let skill = format!("---\nname: terse\ndescription: Less.\n{hooks}\n---\nBe terse.\n");
    lab.commit(&format!("{}/skills/terse/SKILL.md", agent.pick(".claude", ".agents")), skill).await;
    let bench = Bench::of(agent, lab).await;
    let pane = Pane::open(bench.session("hello")).await;
    pane.replies("Ready.").await;

    pane.enter("Peruse").await;
    soon("the request", hold.reached()).await;
    until("running", async || pane.session.info().await.unwrap().status == Status::Running).await;
    hold.release();
    pane.replies("Read.").await;

    let told = history(&pane.session).await.into_iter().filter_map(|event| match event {
        EventKind::Init { model: Some(_), version: Some(_), .. } => Some("init".into()),
        EventKind::User { text } | EventKind::Assistant { text } => Some(text),
        EventKind::ToolUse { call } => Some(call.summary()),
        EventKind::ToolResult { output, .. } => Some(output.trim().into()),
        EventKind::Result { .. } => Some("result".into()),
        _ => None,
    });
    let told: Vec<String> = told.collect();
    let start = ["hello", "init", "Ready.", "result", "Peruse", "Looking.", "Bash: cat README.md"];
    assert_eq!(told[..8], [&start[..], &["# Sample"]].concat());
    assert!(told.contains(&"Bash: touch chore".into()), "{told:?}");
    assert_eq!(told.iter().filter(|it| *it == "result").count(), 2, "{told:?}");
    let usage = pane.session.info().await.unwrap().usage;
    assert_eq!((usage.turns, usage.output_tokens, bench.request_count()), (6, 60, 6));

    pane.session.send("/terse please").await.unwrap();
    pane.replies("Terse.").await;
    assert_eq!(inside(&pane.session, "ls").await, "README.md\nchore");
    pane.finish().await;
}
