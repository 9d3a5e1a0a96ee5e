//! Starting, messages, stopping, and what survives an owner.

use futures::StreamExt;
use serde_json::json;
use sybra::{Answer, ErrorKind};

use super::*;

/// Starts a daemon that ignores SIGTERM and keeps touching a file, and waits until it does.
const DAEMON: &str = r#"setsid sh -c 'trap "" TERM; while :; do touch beat; sleep 0.05; done' >/dev/null 2>&1 &
until test -e beat; do sleep 0.02; done"#;

async fn daemon_is_gone(session: &Session) -> bool {
    inside(session, "rm beat; sleep 0.4; test -e beat || echo gone").await == "gone"
}

#[tokio::test]
async fn events_are_numbered_in_order_and_end_when_the_run_settles() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let mut everything = lab.open().await.events().await.unwrap();
    let session = chat(&sybra, "@events 3000\necho last").start().await.unwrap();
    let events: Vec<_> = soon("the end", session.events().try_collect()).await.unwrap();
    assert!(events.len() > 3000);
    assert!(events.iter().map(|event| event.seq).eq(1..=events.len() as u64));
    assert_eq!(events.last().unwrap().kind, EventKind::Status { status: Status::Idle });

    let tail: Vec<_> = session.events_from(2990).try_collect().await.unwrap();
    assert_eq!(tail, events[2989..]);
    let seen: Vec<_> =
        soon("all", everything.by_ref().take(events.len()).try_collect()).await.unwrap();
    assert_eq!(seen, events);
}

#[tokio::test]
async fn messages_reach_a_running_and_a_settled_agent_and_a_new_run_starts_afresh() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session =
        chat(&sybra, "until test -e go; do sleep 0.02; done; echo 1 >>log").start().await.unwrap();
    session.send("echo 2 >>log").await.unwrap();
    assert_eq!(
        session.run("true").provider("scripted").start().await.unwrap_err().kind(),
        ErrorKind::Busy
    );
    inside(&session, "touch go").await;
    let first = settles_as(&session, Status::Idle).await;
    assert_eq!(first.owner_pid, None);

    lab.open().await.get(session.id()).await.unwrap().send("cat log").await.unwrap();
    assert_eq!(result(&session).await, "1\n2");
    assert_eq!(session.info().await.unwrap().provider_session_id, first.provider_session_id);

    session.run("ls").provider("scripted").start().await.unwrap();
    let info = settles_as(&session, Status::Idle).await;
    assert_eq!(info.runs.len(), 2);
    assert_ne!(info.provider_session_id, first.provider_session_id);
}

#[tokio::test]
async fn no_daemon_outlives_a_stop_an_exit_or_a_crash() {
    let lab = Lab::new().await;
    let sybra = lab.open_with(|settings| settings.stop_grace = Duration::from_millis(300)).await;
    for (ending, status) in
        [("@stall", Status::Stopped), ("@linger", Status::Idle), ("@crash", Status::Failed)]
    {
        let session = chat(&sybra, &format!("{DAEMON}\n{ending}")).start().await.unwrap();
        if status == Status::Stopped {
            until("the daemon", async || has_file(&session, "beat").await).await;
            assert!(
                !inside(&session, "rm beat; until test -e beat; do :; done; echo alive")
                    .await
                    .is_empty()
            );
            session.stop().await.unwrap();
        }
        let info = settles_as(&session, status).await;
        assert_eq!(
            info.error.is_some_and(|error| error.hint().is_some()),
            status == Status::Failed
        );
        assert!(daemon_is_gone(&session).await, "after {ending}");
    }
}

#[tokio::test]
async fn a_stop_drops_only_a_worktree_that_holds_no_work() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    for (script, keeps) in [("true", false), ("touch work", true)] {
        let session = scripted(&sybra, &lab, script).start().await.unwrap();
        let tree = settles_as(&session, Status::Idle).await.worktree.unwrap();
        session.stop().await.unwrap();
        assert_eq!(settles_as(&session, Status::Stopped).await.worktree.is_some(), keeps);
        assert_eq!(tree.exists(), keeps);
        session.send("cat README.md").await.unwrap();
        assert_eq!(result(&session).await, "# Sample");
    }
}

#[tokio::test]
async fn an_interrupt_ends_the_turn_and_withdraws_its_request() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session = chat(&sybra, "touch marker").ask(Ask::Yellow).start().await.unwrap();
    next_request(&session).await;
    session.interrupt().await.unwrap();
    settles_as(&session, Status::Idle).await;
    assert_eq!(sybra.inbox().await.unwrap(), []);
    assert!(!has_file(&session, "marker").await);
}

#[tokio::test]
async fn a_dead_owners_session_is_interrupted_and_loses_no_message() {
    let lab = Lab::new().await;
    let (builder, (started, ids), (kill, killed)) =
        (lab.builder(), tokio::sync::oneshot::channel(), tokio::sync::oneshot::channel::<()>());
    let owner = std::thread::spawn(move || {
        // Dropping a runtime ends its tasks wherever they are, as the death of a process would.
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let sybra = builder.open().await.unwrap();
            let session = chat(&sybra, "touch marker").ask(Ask::Yellow).start().await.unwrap();
            let request = next_request(&session).await;
            session.send("echo kept").await.unwrap();
            started.send((session.id().clone(), request.id)).unwrap();
            killed.await.ok();
        });
    });
    let (id, request) = ids.await.unwrap();
    drop(kill);
    tokio::task::spawn_blocking(|| owner.join().unwrap()).await.unwrap();

    let sybra = lab.open_with(|settings| settings.max_concurrent = Some(1)).await;
    let session = sybra.get(id).await.unwrap();
    assert_eq!(settles_as(&session, Status::Interrupted).await.owner_pid, None);
    assert_eq!(
        sybra.answer(request, Answer::approve()).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    settles_as(&chat(&sybra, "true").start().await.unwrap(), Status::Idle).await;

    session.resume().await.unwrap();
    assert_eq!(result(&session).await, "kept");
    assert!(!has_file(&session, "marker").await);
}

#[tokio::test]
async fn a_shutdown_saves_the_work_and_another_process_resumes() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session = scripted(&sybra, &lab, "touch work\n@stall").start().await.unwrap();
    until("the work", async || has_file(&session, "work").await).await;
    sybra.shutdown(Duration::from_secs(1)).await;
    settles_as(&session, Status::Interrupted).await;
    assert_eq!(session.send("ls").await.unwrap_err().kind(), ErrorKind::WrongState);

    let bare = sybra::Builder::new(lab.state_dir(), lab.env().clone()).open().await.unwrap();
    let error = bare.get(session.id()).await.unwrap().send("ls").await.unwrap_err();
    assert!(error.message().contains("there is no"), "reading needs no plugin, but owning does");

    let session = lab.open().await.get(session.id()).await.unwrap();
    session.send("ls work").await.unwrap();
    assert_eq!(result(&session).await, "work");
}

#[tokio::test]
async fn one_key_starts_one_session() {
    let lab = Lab::new().await;
    let (one, other) = (lab.open().await, lab.open().await);
    let start = |sybra| scripted(sybra, &lab, "echo once >>log").key("issue-7").start();
    let (first, second) = tokio::try_join!(start(&one), start(&other)).unwrap();
    assert_eq!(first.id(), second.id());
    settles_as(&first, Status::Idle).await;
    assert_eq!(start(&one).await.unwrap().id(), first.id());
    assert_eq!(inside(&first, "cat log").await, "once");
    assert_eq!(lab.sh("git branch --list 'sybra/*' | wc -l").await.trim(), "1");
}

#[tokio::test]
async fn a_result_is_checked_against_its_schema() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let schema = json!({"type": "object", "required": ["ok"]});
    let run = |script| chat(&sybra, script).output_schema(schema.clone()).start();
    let good = settles_as(&run(r#"@say {"ok": true}"#).await.unwrap(), Status::Idle).await;
    assert_eq!(good.output, Some(json!({"ok": true})));
    let bad = settles_as(&run("@say {}").await.unwrap(), Status::Failed).await;
    assert!(bad.output.is_none() && bad.error.unwrap().message().contains("schema"));
    let refused = chat(&sybra, "true").output_schema(json!({"type": 7})).start().await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn known_secrets_are_stored_nowhere() {
    let mut lab = Lab::new().await;
    lab.set_env("DEPLOY_TOKEN", "dummy-deploy-token");
    let sybra = lab.open().await;
    let session =
        chat(&sybra, "printf dummy-deploy-token; : >done").ask(Ask::Yellow).start().await.unwrap();
    sybra.answer(next_request(&session).await.id, Answer::approve()).await.unwrap();
    assert_eq!(result(&session).await, "[redacted]");
    let search = |text| format!("grep -rl {text} ../state/state || true");
    assert_eq!(lab.sh(&search("dummy-deploy-token")).await, "");
    assert_ne!(lab.sh(&search("redacted")).await, "");
    assert_eq!(lab.sh("find ../state -maxdepth 2 -perm /077").await, "");
}
