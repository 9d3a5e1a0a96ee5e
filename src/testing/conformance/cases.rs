//! What every provider must do. Starting an agent is slow, so a case checks all that one run can show.

use serde_json::json;

use super::scene::{Scene, ensure, fault, has, history, inside, makes, next_request, reaches};
use crate::testing::{ScriptedModel, Turn};
use crate::{Action, Answer, Ask, Caps, Escalation, EventKind, Result, Session, Status, Usd};

/// Makes the file `started`, and then goes on until there is a file `go`.
const WAIT: &str = "touch started; until [ -e go ]; do echo >>ticks; sleep 0.05; done";

pub(super) async fn a_run_is_told_in_events(scene: &Scene) -> Result<()> {
    const COMMAND: &str = "echo 'é' \"$((6 * 7))\"";
    let session = scene.session(&scene.task(&[COMMAND])).start().await?;
    let info = reaches(&session, Status::Idle).await?;
    let (mut called, mut has_result, mut said) = (None, false, None);
    for event in history(&session).await? {
        match event {
            EventKind::ToolUse { call } => {
                let is_it =
                    matches!(call.action, Action::Exec { command, .. } if command == COMMAND);
                ensure(is_it && called.is_none(), "the command is not one `Exec` with its text")?;
                called = Some(call.id);
            }
            EventKind::ToolResult { id, output, is_error: false } => {
                has_result = Some(id) == called && output.contains("é 42");
            }
            EventKind::Assistant { text } => said = Some(text),
            EventKind::Unknown { raw } => return Err(fault(format!("not understood: {raw}"))),
            _ => {}
        }
    }
    ensure(has_result, "no `ToolUse` was followed by a `ToolResult` with its id and output")?;
    ensure(said.is_some() && said == info.result, "the result is not the last `Assistant` text")
}

pub(super) async fn a_call_runs_only_if_it_is_approved(scene: &Scene) -> Result<()> {
    let task = scene.task(&["touch wanted", "touch unwanted"]);
    let session = scene.session(&task).ask(Ask::Yellow).start().await?;
    for (file, answer) in
        [("wanted", Answer::approve()), ("unwanted", Answer::reject("use staging"))]
    {
        let request = next_request(&session).await?;
        ensure(
            request.summary.ends_with(&format!(": touch {file}")),
            "the request misses the command",
        )?;
        ensure(!has(&session, file).await?, "the call ran before it was answered")?;
        scene.answer(&request, answer).await?;
    }
    reaches(&session, Status::Idle).await?;
    ensure(has(&session, "wanted").await?, "the approved call did not run")?;
    ensure(!has(&session, "unwanted").await?, "the rejected call ran")?;
    ensure(has_output(&session, "use staging").await?, "no `ToolResult` gives the reason")?;
    let is_told = !scene.can.metered || scene.request_with(&task)?.mentions("use staging");
    ensure(is_told, "the model was not told the reason")
}

pub(super) async fn a_message_sent_during_a_turn_is_answered(scene: &Scene) -> Result<()> {
    let session = scene.session(&scene.task(&[WAIT])).start().await?;
    makes(&session, "started").await?;
    session.send(scene.task(&["echo once >>second"])).await?;
    inside(&session, "touch go").await?;
    reaches(&session, Status::Idle).await?;
    ensure(inside(&session, "cat second").await? == "once", "it was not acted on exactly once")
}

pub(super) async fn an_interrupt_ends_the_command_and_the_run_goes_on(scene: &Scene) -> Result<()> {
    let first = scene.task(&[WAIT]);
    let session = scene.session(&first).start().await?;
    makes(&session, "ticks").await?;
    session.interrupt().await?;
    let check = scene.task(&["cp ticks before; sleep 0.3; cp ticks after"]);
    session.send(&check).await?;
    reaches(&session, Status::Idle).await?;
    ensure(has(&session, "after").await?, "the next message was not acted on")?;
    ensure(inside(&session, "cmp before after 2>&1").await?.is_empty(), "the command still ran")?;
    let is_kept = !scene.can.metered || scene.request_with(&check)?.mentions(&first);
    ensure(is_kept, "the conversation was lost")
}

pub(super) async fn a_stopped_run_resumes_and_loses_no_message(scene: &Scene) -> Result<()> {
    let first = scene.task(&[WAIT]);
    let session = scene.session(&first).start().await?;
    makes(&session, "started").await?;
    let queued = scene.task(&["touch queued"]);
    session.send(&queued).await?;
    session.stop().await?;
    let before = reaches(&session, Status::Stopped).await?.provider_session_id;
    ensure(before.is_some(), "no `Init` event named the conversation")?;

    inside(&session, "touch go").await?;
    session.resume().await?;
    let after = reaches(&session, Status::Idle).await?.provider_session_id;
    ensure(after == before, "another conversation was started")?;
    ensure(has(&session, "queued").await?, "the waiting message was lost")?;
    if !scene.can.metered {
        return Ok(());
    }
    let count = scene.request_with(&queued)?.body.to_string().matches(&first).count();
    ensure(count == 1, "the conversation does not hold the first message exactly once")
}

pub(super) async fn the_model_gets_the_message_exactly_and_the_agent_no_key(
    scene: &Scene,
) -> Result<()> {
    // Reversed, so that redaction cannot hide a leak.
    let task = scene.task(&[
        "{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } | tr '\\0' '\\n' | rev >seen",
    ]);
    let message = format!("/clear --help\n\t\"$(id)\" `id` \\ \u{1b}[0m 😀 {task}");
    let session = scene.session(&message).instructions("Be \"terse\".").start().await?;
    reaches(&session, Status::Idle).await?;
    let request = scene.request_with(&task)?;
    ensure(request.user_texts().contains(&&*message), "the message was changed")?;
    ensure(request.mentions("Be \"terse\"."), "the instructions were left out")?;

    let has_key = |text: &String| text.contains(ScriptedModel::KEY);
    ensure(request.headers.values().any(has_key), "the route did not add the key")?;
    let seen: String = inside(&session, "cat seen").await?.chars().rev().collect();
    ensure(seen.contains("HOME=") && !has_key(&seen), "the key is inside the sandbox")?;
    let search = format!("grep -rlF -D skip {} \"$SYBRA_HOME\" || true", ScriptedModel::KEY);
    ensure(scene.lab.sh(&search).await.is_empty(), "the key is in the state folder")
}

pub(super) async fn a_cap_holds_the_next_request(scene: &Scene) -> Result<()> {
    let (shell, model) = (&scene.orders.shell, scene.lab.model());
    let task = scene.cue([shell("touch first").tokens(100, 10_000), shell("touch second")]);
    let earlier = model.requests().len();
    let session = scene.session(&task).max_cost(Usd::cents(1)).start().await?;
    let reason = reaches(&session, Status::Escalated).await?.escalation_reason;
    ensure(reason == Some(Escalation::BudgetExhausted), "it escalated for another reason")?;
    ensure(!has(&session, "second").await?, "the agent went on past its cap")?;

    session.resume_with(Caps::default().max_cost(Usd::dollars(100))).await?;
    let usage = reaches(&session, Status::Idle).await?.usage;
    ensure(has(&session, "second").await?, "the agent did not go on once the cap was raised")?;
    let requests = model.requests().split_off(earlier);
    let paid = requests.iter().filter(|request| !request.path.ends_with("/count_tokens"));
    ensure(paid.count() == usage.turns as usize, "a model request was not counted")
}

pub(super) async fn a_host_tool_is_asked_about_once(scene: &Scene) -> Result<()> {
    let task = scene.cue([Turn::host_tool("shout", json!({ "text": "hello there" }))]);
    let session = scene.session(&task).host_tools(["shout"]);
    let session = match scene.can.asks_before_tools {
        true => session.ask(Ask::Yellow).start().await?,
        false => session.allow("shout").start().await?,
    };
    if scene.can.asks_before_tools {
        scene.answer(&next_request(&session).await?, Answer::approve()).await?;
    }
    reaches(&session, Status::Idle).await?;
    ensure(scene.request_with(&task)?.mentions("HELLO THERE"), "the model did not get the result")?;
    ensure(has_output(&session, "HELLO THERE").await?, "no `ToolResult` gives the result")
}

pub(super) async fn a_request_that_the_model_refuses_fails_the_run(scene: &Scene) -> Result<()> {
    let session = scene.session(&scene.cue([Turn::error(400)])).start().await?;
    let error = reaches(&session, Status::Failed).await?.error;
    let has_cause = error.is_some_and(|error| error.message().contains("scripted error"));
    ensure(has_cause, "the error does not give the model's own")
}

async fn has_output(session: &Session, text: &str) -> Result<bool> {
    let is_it =
        |event: &_| matches!(event, EventKind::ToolResult { output, .. } if output.contains(text));
    Ok(history(session).await?.iter().any(is_it))
}
