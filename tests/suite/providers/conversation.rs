//! Messages, interrupts and resuming.

use sybra::Piped;

use super::*;

for_each_agent!(
    prompts_reach_the_model_exactly,
    the_model_effort_and_instructions_are_the_runs,
    a_message_joins_a_running_turn,
    an_interrupt_withdraws_a_request_and_ends_a_silent_stream,
    a_conversation_outlives_its_worktree,
    a_lost_conversation_starts_afresh,
    an_exported_conversation_resumes_in_the_plain_agent,
);

async fn prompts_reach_the_model_exactly(agent: Agent) {
    let bench = Bench::new(agent, []).await;
    let huge = "é ".repeat(1 << 19) + "and the end";
    let prompts =
        ["/clear", "--help -x", "@/etc/passwd\n\t\"$(id)\" `id` \\ \u{1b}[0m 😀", "!id", &huge];
    let session = bench.chat(prompts[0]).start().await.unwrap();
    for (number, prompt) in prompts.into_iter().enumerate() {
        if number > 0 {
            session.send(prompt).await.unwrap();
        }
        settles_as(&session, Status::Idle).await;
        let requests = bench.lab.model().requests();
        assert!(requests.iter().any(|it| it.user_texts().contains(&prompt)), "{prompt:.40}");
        assert!(!bench.last_request().mentions(":x:"), "a file was attached");
    }
}

async fn the_model_effort_and_instructions_are_the_runs(agent: Agent) {
    let turns =
        [Turn::shell("echo ran"), Turn::write("a", "x\n"), Turn::question("So?", ["A", "B"])];
    let bench = Bench::new(agent, turns).await;
    let model = agent.pick("claude-sonnet-5-6", "gpt-5.5");
    let builder =
        bench.chat("go").ask(Ask::Red).model(model).effort("High").instructions("Be \"terse\".");
    let session = builder.start().await.unwrap();
    bench.answer(&session, Answer::reply(["neither one"])).await;
    assert!(!settles_as(&session, Status::Idle).await.usage.cost_estimated);
    assert!(has_file(&session, "a").await && outputs(&session).await.contains("ran"));
    let request = bench.last_request();
    assert_eq!(request.body["model"], model);
    assert_eq!(request.body[agent.pick("output_config", "reasoning")]["effort"], "high");
    assert!(request.mentions("Be \"terse\".") && request.mentions("neither one"));
}

async fn a_message_joins_a_running_turn(agent: Agent) {
    let hold = Hold::new();
    let script = Script::new([Turn::shell("touch first")])
        .on("SECOND", [Turn::text("Two.").held(&hold)])
        .on("THIRD", [Turn::text("Three.")]);
    let bench = Bench::scripted(agent, script).await;
    let session = bench.chat("work").ask(Ask::Yellow).start().await.unwrap();
    next_request(&session).await;
    session.send("SECOND").await.unwrap();
    bench.answer(&session, Answer::approve()).await;

    // This one comes too late for the turn, and must get one of its own.
    soon("the second message", hold.reached()).await;
    session.send("THIRD").await.unwrap();
    hold.release();
    assert_eq!(result(&session).await, "Three.");
    assert!(has_file(&session, "first").await);
    assert_eq!(bench.last_request().body.to_string().matches("SECOND").count(), 1);
}

async fn an_interrupt_withdraws_a_request_and_ends_a_silent_stream(agent: Agent) {
    let script = Script::new([Turn::shell("touch ran")]).on("MUTE", [Turn::text("Hm").stall()]);
    let bench = Bench::scripted(agent, script).await;
    let session = bench.chat("work").ask(Ask::Yellow).start().await.unwrap();
    next_request(&session).await;
    session.interrupt().await.unwrap();
    settles_as(&session, Status::Idle).await;
    assert!(session.requests().await.unwrap().is_empty() && !has_file(&session, "ran").await);

    session.send("MUTE").await.unwrap();
    until("the request", async || bench.last_request().mentions("MUTE")).await;
    session.interrupt().await.unwrap();
    settles_as(&session, Status::Idle).await;

    // An interrupt can also come before the agent has started.
    let early = bench.chat("MUTE").start().await.unwrap();
    early.interrupt().await.unwrap();
    assert_ne!(soon("settling", early.settled()).await.unwrap().status, Status::Failed);
}

/// Claude Code finds a conversation by the path of its folder.
async fn a_conversation_outlives_its_worktree(agent: Agent) {
    let bench = Bench::new(agent, []).await;
    let session = bench.session("OPENING").start().await.unwrap();
    let before = settles_as(&session, Status::Idle).await;
    rested(&session).await;
    assert_eq!(inside(&session, "git status --porcelain --ignored").await, "");
    session.remove().await.unwrap();
    bench.sybra.empty_trash().await.unwrap();
    session.restore().await.unwrap();
    session.send("again").await.unwrap();
    let after = settles_as(&session, Status::Idle).await;
    assert_eq!(after.provider_session_id, before.provider_session_id);
    assert!(bench.last_request().mentions("OPENING"));
}

async fn a_lost_conversation_starts_afresh(agent: Agent) {
    let bench = Bench::new(agent, []).await;
    let session = bench.chat("OPENING").start().await.unwrap();
    let before = settles_as(&session, Status::Idle).await;
    rested(&session).await;
    inside(&session, "rm -r ~/.claude ~/.codex").await;
    session.send("again").await.unwrap();
    assert_ne!(
        settles_as(&session, Status::Idle).await.provider_session_id,
        before.provider_session_id
    );
    assert!(notices(&session).await.concat().contains("starts afresh"));
}

async fn an_exported_conversation_resumes_in_the_plain_agent(agent: Agent) {
    let bench = Bench::new(agent, [Turn::text("One."), Turn::text("Two.")]).await;
    let session = bench.session("OPENING").start().await.unwrap();
    settles_as(&session, Status::Idle).await;
    rested(&session).await;
    let config = format!(
        "model_provider = 'm'\nanalytics.enabled = false\nfeatures = {{ plugins = false, apps = false }}\n\
         model_providers.m = {{ name = 'm', base_url = '{}' }}",
        bench.lab.model().url()
    );
    write(bench.lab.home().join(".codex/config.toml"), &config);
    let mut resume = session.export().await.unwrap().envs(bench.lab.env().iter());

    // The same conversation, without a terminal.
    match agent {
        Agent::Claude => {
            resume = resume.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").arg("-p")
        }
        Agent::Codex => resume.args.insert(0, "exec".into()),
    }
    let output = soon("the agent", Piped::output(resume.arg("again"), b"")).await.unwrap();
    assert_eq!(output.text(), "Two.", "{}", output.stderr);
}
