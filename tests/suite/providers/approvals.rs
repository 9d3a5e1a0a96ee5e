//! Events, and everything that an agent asks a person.

use sybra::{Action, Grant, Inquiry, Question, Risk, Subject};

use super::*;

for_each_agent!(
    a_run_is_told_in_the_same_events,
    an_edit_waits_like_a_command,
    always_covers_the_same_call_again,
    a_subagent_asks_too,
    a_question_is_answered,
    nothing_is_edited_before_the_plan_is_approved,
);

async fn a_run_is_told_in_the_same_events(agent: Agent) {
    let turns = [
        Turn::parallel([Turn::text("Looking."), Turn::shell("echo 'a b' && cat README.md")]),
        Turn::write("new.txt", "héllo\n"),
        Turn::shell("exit 3"),
        Turn::text("All done."),
    ];
    let bench = Bench::new(agent, turns).await;
    let session = bench.session("work").start().await.unwrap();
    let info = settles_as(&session, Status::Idle).await;
    assert_eq!((info.result.as_deref(), info.usage.turns), (Some("All done."), 4));
    assert_eq!(inside(&session, "cat new.txt").await, "héllo");

    let tree = info.worktree.unwrap();
    let told = history(&session).await.into_iter().filter_map(|event| {
        Some(match event {
            EventKind::Init { provider_session_id, model, version } => {
                assert_eq!(Some(provider_session_id), info.provider_session_id);
                assert!(model.is_some() && version.is_some());
                "init".into()
            }
            EventKind::Assistant { text } => text,
            EventKind::ToolUse { call } => match call.action {
                Action::Exec { command, dir } if dir == tree => format!("{}: {command}", call.tool),
                Action::Edit { paths } if tree.join(&paths[0]) == tree.join("new.txt") => {
                    "edit".into()
                }
                other => panic!("{other:?}"),
            },
            EventKind::ToolResult { is_error, .. } => if is_error { "failed" } else { "ok" }.into(),
            EventKind::Result { .. } => "result".into(),
            EventKind::Unknown { .. } | EventKind::Notice { .. } => panic!("{event:?}"),
            _ => return None,
        })
    });
    let first = "Bash: echo 'a b' && cat README.md";
    let expected = [
        "init",
        "Looking.",
        first,
        "ok",
        "edit",
        "ok",
        "Bash: exit 3",
        "failed",
        "All done.",
        "result",
    ];
    assert_eq!(told.collect::<Vec<String>>(), expected);
    assert!(outputs(&session).await.contains("a b\n# Sample"));
}

async fn an_edit_waits_like_a_command(agent: Agent) {
    let turns = [Turn::write("wanted", "x\n"), Turn::write("unwanted", "x\n")];
    let bench = Bench::new(agent, turns).await;
    let session = bench.chat("work").ask(Ask::Yellow).start().await.unwrap();
    let request = next_request(&session).await;
    assert!(request.summary.ends_with("wanted") && request.risk == Risk::Yellow, "{request:?}");
    assert!(!has_file(&session, "wanted").await);
    bench.sybra.answer(request.id, Answer::approve()).await.unwrap();
    bench.answer(&session, Answer::reject("wrong file")).await;
    settles_as(&session, Status::Idle).await;
    assert_eq!(inside(&session, "ls").await, "wanted");
    assert!(bench.last_request().mentions("wrong file"));
}

async fn always_covers_the_same_call_again(agent: Agent) {
    let turns = ["echo a >>log", "echo a >>log", "echo b >>log"].map(Turn::shell);
    let bench = Bench::new(agent, turns).await;
    let session = bench.chat("work").ask(Ask::Yellow).start().await.unwrap();
    bench.answer(&session, Answer::approve().remember(Grant::Run)).await;
    assert_eq!(bench.answer(&session, Answer::reject("no")).await.summary, "Bash: echo b >>log");
    settles_as(&session, Status::Idle).await;
    assert_eq!(inside(&session, "cat log").await, "a\na");
}

async fn a_subagent_asks_too(agent: Agent) {
    let script = Script::new([agent.delegate("CHORE"), Turn::text("Handed over.")])
        .on("CHORE", [Turn::shell("touch ran"), Turn::text("Chore done.")]);
    let bench = Bench::scripted(agent, script).await;
    let session = bench.chat("work").ask(Ask::Yellow).start().await.unwrap();
    assert_eq!(bench.answer(&session, Answer::approve()).await.summary, "Bash: touch ran");
    assert_eq!(result(&session).await, "Handed over.");
    assert!(has_file(&session, "ran").await);
}

async fn a_question_is_answered(agent: Agent) {
    let bench = Bench::new(agent, [Turn::question("Which colour?", ["Red", "Blue"])]).await;
    let session = bench.chat("paint").ask(Ask::Yellow).start().await.unwrap();
    let request = bench.answer(&session, Answer::reply(["ultramarine"])).await;
    let question = Question::new("Which colour?", vec!["Red".into(), "Blue".into()]);
    assert_eq!(request.subject, Subject::Question { inquiry: Inquiry::Questions(vec![question]) });
    settles_as(&session, Status::Idle).await;
    assert!(bench.last_request().mentions("ultramarine"));
}

async fn nothing_is_edited_before_the_plan_is_approved(agent: Agent) {
    let hold = Hold::new();
    let early = || Turn::write("early", "x\n");
    let bench = Bench::new(agent, [early().held(&hold)]).await;
    let session = bench.chat("improve").ask(Ask::Red).plan().start().await.unwrap();

    soon("the first request", hold.reached()).await;
    let propose = |plan| bench.proposal(plan);
    let late = vec![Turn::write("late", "x\n"), Turn::text("Built.")];
    let turns = [vec![early()], propose("Plan A\n"), propose("Plan B\n"), late].concat();
    bench.lab.model().set(Script::new(turns).on("MORE", [Turn::write("later", "x\n")]));
    hold.release();

    let plan = |text: &str| Subject::Question { inquiry: Inquiry::Plan(text.into()) };
    assert_eq!(bench.answer(&session, Answer::reject("too bold")).await.subject, plan("Plan A\n"));
    assert_eq!(bench.answer(&session, Answer::approve()).await.subject, plan("Plan B\n"));
    assert_eq!(result(&session).await, "Built.");
    assert!(bench.last_request().mentions("too bold"));
    assert_eq!(inside(&session, "ls").await, "late");

    rested(&session).await;
    session.send("MORE").await.unwrap();
    settles_as(&session, Status::Idle).await;
    assert!(has_file(&session, "later").await, "the approval outlasts the process");
}
