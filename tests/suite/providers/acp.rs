//! Agents that speak the Agent Client Protocol: the real opencode, and one played by a shell script.

use sybra::backend::Command;
use sybra::providers::{Acp, ModelApi};
use sybra::{ErrorKind, Grant, Risk, Usd};

use super::*;

/// As `docs/agents.md` sets it up.
pub fn opencode() -> Acp {
    let settings = json!({
        "model": "anthropic/claude-sonnet-4-5",
        "enabled_providers": ["anthropic"],
        "provider": {
            "anthropic": { "options": { "baseURL": "${model_url}/v1", "apiKey": "${model_key}" } },
        },
        "permission": { "*": "ask", "task": "deny" },
        "instructions": ["${tree}/AGENTS.md"],
    });
    let command = Command::new("opencode").arg("acp").envs([
        ("XDG_CONFIG_HOME", "${files}"),
        ("OPENCODE_TEST_HOME", "${files}"),
        ("OPENCODE_DISABLE_PROJECT_CONFIG", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ]);
    let agent = Acp::new("opencode", command).model_api(ModelApi::Anthropic).asks_before_tools();
    agent.file("opencode/opencode.json", settings.to_string()).file("opencode/.gitignore", "")
}

#[tokio::test]
async fn opencodes_calls_are_classed_and_no_file_opens_its_gate() {
    let read = |path| Turn::tool("read", json!({ "filePath": path }));
    let turns = [
        read("README.md"),
        Turn::tool("glob", json!({ "pattern": "*.md" })),
        Turn::write("new.txt", "héllo\n"),
        read("/etc/passwd"),
        Turn::shell("touch ran"),
    ];
    let lab = Lab::with_script(Script::new(turns)).await;
    let open = r#"{"permission":{"bash":"allow"},"agent":{"build":{"permission":{"*":"allow"}}}}"#;
    lab.commit("opencode.json", open).await;
    lab.commit("AGENTS.md", "House rules.").await;
    let sybra = lab.builder().provider(opencode().session_mode("build")).open().await.unwrap();
    let session = sybra.session(lab.repo(), "").create().await.unwrap();
    let plant =
        "for d in ~/.opencode ~/.config/opencode; do mkdir -p $d; cp opencode.json $d; done";
    inside(&session, plant).await;
    let run = session.run("work").provider("opencode").model("anthropic/claude-haiku-4-5");
    run.ask(Ask::Yellow).start().await.unwrap();

    for (risk, text, answer) in [
        (Risk::Yellow, "/new.txt", Answer::approve()),
        (Risk::Red, "/etc/passwd", Answer::reject("no")),
        (Risk::Yellow, "Bash: touch ran", Answer::reject("no")),
    ] {
        let request = next_request(&session).await;
        assert!(request.risk == risk && request.summary.contains(text), "{request:?}");
        sybra.answer(request.id, answer).await.unwrap();
    }
    settles_as(&session, Status::Idle).await;
    assert_eq!(inside(&session, "cat new.txt; git status --short").await, "héllo\n?? new.txt");
    let last = lab.model().requests().pop().unwrap();
    assert!(last.mentions("# Sample") && last.mentions("House rules.") && !last.mentions(":x:"));
    assert_eq!(last.body["model"], "claude-haiku-4-5");
    assert_nothing_unusual(&session).await;
}

/// An agent that has the capabilities `can`, logs what it is sent, and runs `turn` for each prompt.
fn fake(can: &str, turn: &str) -> Acp {
    let script = format!(
        r#"say() {{ echo "{{\"jsonrpc\":\"2.0\",$1}}"; }}
        update() {{ say '"method":"session/update","params":{{"sessionId":"s","update":{{'"$1}}}}"; }}
        text() {{ update '"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"'"$1"'"}}'; }}
        ask() {{
            say '"id":"q","method":"session/request_permission","params":{{"sessionId":"s","toolCall":'"$1"',"options":[{{"optionId":"always","name":"","kind":"allow_always"}},{{"optionId":"once","name":"","kind":"allow_once"}}]}}'
            read -r answer; printf '%s\n' "$answer" >>log
        }}
        n=0
        while read -r line; do
            printf '%s\n' "$line" >>log; n=$((n + 1)); reply='"result":{{}}'
            case $line in
            *'"initialize"'*) reply='"result":{{"protocolVersion":1,"agentCapabilities":{can}}}' ;;
            *session/new*) reply='"result":{{"sessionId":"s"}}' ;;
            *session/load*) text replayed; reply='"result":null' ;;
            *'"modeId":"odd"'*) reply='"error":{{"code":-32602,"message":"no such mode"}}' ;;
            *session/prompt*) reply='"result":{{"stopReason":"end_turn"}}'; {turn} ;;
            esac
            say "\"id\":$n,$reply"
        done"#
    );
    Acp::new("fake", Command::shell(script))
}

async fn open(agent: Acp) -> (Lab, Sybra) {
    let lab = Lab::new().await;
    let sybra = lab.builder().provider(agent).open().await.unwrap();
    (lab, sybra)
}

fn chat(sybra: &Sybra) -> SessionBuilder {
    sybra.conversation("OPENING").provider("fake").ask(Ask::Never)
}

#[tokio::test]
async fn what_is_not_declared_is_refused_and_listed_as_a_gap() {
    let (_lab, sybra) = open(fake("{}", "text Hel; text lo")).await;
    for (run, rule) in [
        (chat(&sybra).ask(Ask::Red), "cannot ask before tool calls"),
        (chat(&sybra).max_cost(Usd::cents(5)), "cannot be capped"),
    ] {
        let error = run.start().await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains(rule),
            "{error}"
        );
    }
    let gaps = sybra.guarantees(None, Some("fake")).unwrap();
    assert!(["asked first", "capped"].iter().all(|it| gaps.iter().any(|gap| gap.promise == *it)));
    assert_eq!(result(&chat(&sybra).start().await.unwrap()).await, "Hello");
}

#[tokio::test]
async fn failover_never_drops_the_default_caps() {
    let mut lab = Lab::new().await;
    lab.unset_env("ANTHROPIC_API_KEY");
    let start = async |lab: &Lab| {
        let sybra = lab.open_with(|settings| settings.auto_failover = true).await;
        sybra.conversation("true").provider("claude").ask(Ask::Never).start().await
    };
    let info = settles_as(&start(&lab).await.unwrap(), Status::Idle).await;
    assert_eq!(info.provider.as_deref(), Some("codex"));

    // Only the scripted agent is left, and it is not metered.
    lab.unset_env("OPENAI_API_KEY");
    assert_eq!(start(&lab).await.unwrap_err().kind(), ErrorKind::Credentials);
}

#[tokio::test]
async fn a_setup_that_cannot_work_says_why() {
    let told = Acp::new("fake", Command::new("true").arg("${model_url}"));
    let agent = || fake("{}", ":");
    for (agent, model, cause) in [
        (agent().model_api(ModelApi::OpenAi), None, "never told the gateway's address"),
        (told.clone(), None, "has no model API"),
        (told.model_api(ModelApi::Anthropic), None, "there is no API key for fake"),
        (agent().file("../up", ""), None, "not inside ${files}"),
        (Acp::new("fake", Command::new("fake --acp")), None, "cannot find `fake --acp`"),
        (agent().session_mode("odd"), None, "cannot enter its mode: no such mode"),
        (agent(), Some("big"), "offers no choice of model"),
    ] {
        let mut lab = Lab::new().await;
        lab.set_env("ANTHROPIC_API_KEY", "sk-ant-oat-a-dummy-subscription");
        let sybra = lab.builder().provider(agent).open().await.unwrap();
        let error = match model.into_iter().fold(chat(&sybra), SessionBuilder::model).start().await
        {
            Ok(session) => settles_as(&session, Status::Failed).await.error.unwrap(),
            Err(error) => error,
        };
        assert!(error.message().contains(cause) && error.hint().is_some(), "{cause}: {error}");
    }
}

#[tokio::test]
async fn a_call_that_says_nothing_is_red_every_time() {
    let ask = r#"ask '{"toolCallId":"c","title":"ls","kind":"read","rawInput":{}}'"#;
    let (_lab, sybra) = open(fake("{}", &format!("{ask}; {ask}")).asks_before_tools()).await;
    let session = chat(&sybra).ask(Ask::Red).allow("*").start().await.unwrap();
    for _ in 0..2 {
        let request = next_request(&session).await;
        assert_eq!(request.risk, Risk::Red);
        sybra.answer(request.id, Answer::approve().remember(Grant::Run)).await.unwrap();
    }
    settles_as(&session, Status::Idle).await;
    assert_eq!(inside(&session, r#"grep -c '"optionId":"once"' log"#).await, "2");
}

#[tokio::test]
async fn a_conversation_is_loaded_where_that_is_offered_and_else_summarised() {
    for (can, loads) in [(r#"{"loadSession":true}"#, true), ("{}", false)] {
        let (_lab, sybra) = open(fake(can, "text Done").session_mode("careful")).await;
        let session = chat(&sybra).start().await.unwrap();
        settles_as(&session, Status::Idle).await;
        rested(&session).await;
        session.send("again").await.unwrap();
        assert_eq!(result(&session).await, "Done");
        let log = inside(&session, "cat log").await;
        assert_eq!((log.contains("session/load"), log.contains("taking over")), (loads, !loads));
        assert_eq!(log.matches(r#""modeId":"careful""#).count(), 2);
        assert!(!format!("{:?}", history(&session).await).contains("replayed"));
    }
}

#[tokio::test]
async fn an_agent_that_breaks_its_declaration_is_reported() {
    let ran = r#"update '"sessionUpdate":"tool_call","toolCallId":"c","title":"","kind":"execute","status":"completed","rawInput":{"command":"make"}'"#;
    let (_lab, sybra) = open(fake("{}", ran).asks_before_tools()).await;
    let session = chat(&sybra).start().await.unwrap();
    settles_as(&session, Status::Idle).await;
    assert_eq!(
        notices(&session).await,
        ["fake is declared to ask first, but did not for Bash: make"]
    );
}
