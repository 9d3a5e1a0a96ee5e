//! Agents that misbehave, played by a shell script called `claude`.

use std::os::unix::fs::PermissionsExt;

use sybra::ErrorKind;

use super::*;

const RESULT: &str = r#"echo '{"type":"result","is_error":false,"result":"the end"}'"#;

const TURN: &str = r#"curl -sSf "$ANTHROPIC_BASE_URL/v1/messages" -o ~/reply \
    -d '{"model":"claude-sonnet-4-5","stream":true,"messages":[]}'"#;

/// Starts a session of an agent that reads up to the prompt and then runs `script`.
async fn fake(script: &str) -> (Bench, Session) {
    let mut lab = Lab::new().await;
    let program = lab.root().join("bin/claude");
    write(program.clone(), &format!("#!/bin/sh\nread -r _; read -r _\n{script}\n"));
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    lab.set_env("PATH", format!("{}/bin:{}", lab.root().display(), lab.env().get("PATH").unwrap()));
    let bench = Bench::of(Agent::Claude, lab).await;
    let session = bench.chat("work").start().await.unwrap();
    (bench, session)
}

#[tokio::test]
async fn a_huge_line_a_garbled_one_and_a_split_character_lose_nothing() {
    let (_bench, session) = fake(&format!(
        r#"printf '{{"type":"user","file":"'; head -c 60000000 /dev/zero | tr '\0' x
        echo '","message":{{"content":[{{"type":"tool_result","tool_use_id":"t","content":"read"}}]}}}}'
        echo 'not JSON'
        echo '{{"type":"novelty"}}'
        printf '{{"type":"assistant","message":{{"content":"caf\303'; sleep 0.1; printf '\251"}}}}\n'
        {RESULT}"#
    ))
    .await;
    assert_eq!(result(&session).await, "the end");
    let events = history(&session).await;
    for event in [
        EventKind::ToolResult { id: "t".into(), output: "read".into(), is_error: false },
        EventKind::Unknown { raw: json!("not JSON") },
        EventKind::Unknown { raw: json!({ "type": "novelty" }) },
        EventKind::Assistant { text: "café".into() },
    ] {
        assert!(events.contains(&event), "{event:?} in {events:#?}");
    }
}

#[tokio::test]
async fn a_result_settles_whether_or_not_the_process_ends() {
    for after in ["exec sleep 1000", "sleep 1000 &", "exit 1"] {
        let (_bench, session) = fake(&format!("{TURN}\n{RESULT}\n{after}")).await;
        assert_eq!(result(&session).await, "the end");
        rested(&session).await;
        let info = session.info().await.unwrap();
        assert_eq!((info.status, info.usage.turns), (Status::Idle, 1));
        assert!(info.usage.cost > sybra::Usd::ZERO);
    }
}

#[tokio::test]
async fn a_death_gives_one_line_of_cause_and_a_hint() {
    let (_bench, session) = fake("printf 'out of\\nluck\\n' >&2; sleep 1000 & exit 7").await;
    let error = settles_as(&session, Status::Failed).await.error.unwrap();
    assert_eq!(error.message(), "claude exited with code 7 before it had finished: out of luck");
    assert!(error.kind() == ErrorKind::Agent && error.hint().is_some());
}

#[tokio::test]
async fn an_untested_version_is_reported() {
    let init =
        r#"{"type":"system","subtype":"init","session_id":"s","claude_code_version":"3.0.0"}"#;
    let (_bench, session) = fake(&format!("echo '{init}'; {RESULT}")).await;
    settles_as(&session, Status::Idle).await;
    assert!(notices(&session).await.concat().contains("3.0.0 is outside the tested range"));
}
