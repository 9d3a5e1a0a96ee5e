//! Asked first: postures, grants, the approver, questions and the audit log.

use sybra::backend::{Advice, Approver, async_trait};
use sybra::{Answer, AuditQuery, Error, ErrorKind, Escalation, Grant, Risk, Subject};

use super::*;

#[tokio::test]
async fn a_call_waits_until_another_process_answers_it_once() {
    let lab = Lab::new().await;
    let (owner, other) = (lab.open().await, lab.open().await);
    let session = chat(&owner, "ls\n@next\ntouch marker").ask(Ask::Yellow).start().await.unwrap();
    let request = next_request(&session).await;
    assert_eq!((request.risk, &*request.summary), (Risk::Yellow, "Bash: touch marker"));
    assert_eq!(other.inbox().await.unwrap(), std::slice::from_ref(&request));
    assert!(!has_file(&session, "marker").await);

    let answer = || other.answer(&request.id, Answer::approve().by("ada"));
    let (first, second) = tokio::join!(answer(), answer());
    assert_eq!(first.clone().and(second.clone()).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(first.or(second).is_ok());
    assert_ne!(session.info().await.unwrap().status, Status::AwaitingInput);
    settles_as(&session, Status::Idle).await;
    assert!(has_file(&session, "marker").await);

    let mut query = AuditQuery::default();
    query.kind = Some("request.".into());
    let log = other.audit(query).await.unwrap();
    let log: Vec<_> = log.iter().map(|entry| (&*entry.kind, &*entry.by, &*entry.summary)).collect();
    let expected = [
        ("request.approved", "policy", "Bash: ls"),
        ("request.opened", "sybra", "Bash: touch marker"),
        ("request.approved", "ada", "Bash: touch marker"),
    ];
    assert_eq!(log, expected);
}

#[tokio::test]
async fn a_rejection_runs_nothing_and_its_reason_is_the_result() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session = chat(&sybra, "touch marker").ask(Ask::Yellow).start().await.unwrap();
    sybra.answer(next_request(&session).await.id, Answer::reject("not today")).await.unwrap();
    settles_as(&session, Status::Idle).await;
    assert!(!has_file(&session, "marker").await);
    let is_told = |event: &EventKind| matches!(event, EventKind::ToolResult { output, is_error: true, .. } if output.contains("not today"));
    assert!(history(&session).await.iter().any(is_told));
}

#[tokio::test]
async fn always_covers_the_same_command_for_the_run_and_save_for_the_repository() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let script = "touch a\n@next\ntouch a\n@next\ntouch b";
    let first = scripted(&sybra, &lab, script).ask(Ask::Yellow).start().await.unwrap();
    for (command, grant) in [("Bash: touch a", Grant::Run), ("Bash: touch b", Grant::Repository)] {
        let request = next_request(&first).await;
        assert_eq!(request.summary, command);
        sybra.answer(request.id, Answer::approve().remember(grant)).await.unwrap();
    }
    settles_as(&first, Status::Idle).await;
    first.send("touch a").await.unwrap();
    settles_as(&first, Status::Idle).await;

    let second =
        scripted(&sybra, &lab, "touch b\n@next\ntouch a").ask(Ask::Yellow).start().await.unwrap();
    assert_eq!(next_request(&second).await.summary, "Bash: touch a");
    second.stop().await.unwrap();
    assert_eq!(sybra.inbox().await.unwrap(), []);

    let repository = sybra.repository(lab.repo()).await.unwrap();
    assert_eq!(repository.saved_approvals().await.unwrap(), ["Bash: touch b"]);
    repository.revoke().await.unwrap();
    second.run("touch b").provider("scripted").start().await.unwrap();
    assert_eq!(next_request(&second).await.summary, "Bash: touch b");
}

#[tokio::test]
async fn a_pattern_covers_no_red_call_and_a_push_to_main_is_refused_unasked() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let script = "touch a\n@next\ngit push origin main\n@next\nrm -rf /tmp/../etc";
    let session = chat(&sybra, script).ask(Ask::All).allow("Bash").start().await.unwrap();
    assert_eq!(next_request(&session).await.risk, Risk::Red);
    assert!(has_file(&session, "a").await);
    let is_refusal = |event: &EventKind| matches!(event, EventKind::Denied { summary, .. } if summary.contains("git push"));
    assert!(history(&session).await.iter().any(is_refusal));
}

struct Faulty;

#[async_trait]
impl Approver for Faulty {
    async fn advise(&self, request: &Request) -> sybra::Result<Advice> {
        match request.summary.rsplit(' ').next() {
            Some("allowed") => Ok(Advice::Allow),
            Some("errs") => Err(Error::invalid("the policy server is down")),
            _ => panic!("this approver has a bug"),
        }
    }
}

#[tokio::test]
async fn an_approver_that_fails_or_panics_denies() {
    let lab = Lab::new().await;
    let sybra = lab.builder().approver(Faulty).open().await.unwrap();
    let script = "touch errs\n@next\ntouch panics\n@next\ntouch allowed";
    let session = chat(&sybra, script).ask(Ask::All).start().await.unwrap();
    settles_as(&session, Status::Idle).await;
    assert_eq!(inside(&session, "ls").await, "allowed");
}

#[tokio::test]
async fn an_unanswered_request_is_denied_at_the_timeout_and_was_no_stall() {
    let lab = Lab::new().await;
    let sybra = lab
        .open_with(|settings| {
            settings.approval_timeout = Some(Duration::from_secs(6));
            settings.stall_after = Some(Duration::from_secs(5));
        })
        .await;
    let session = chat(&sybra, "touch marker").ask(Ask::Yellow).start().await.unwrap();
    settles_as(&session, Status::Idle).await;
    assert!(!has_file(&session, "marker").await);
    let events = history(&session).await;
    assert!(
        events
            .iter()
            .any(|event| matches!(event, EventKind::Answered { by, .. } if by == "timeout"))
    );
    assert!(!events.contains(&EventKind::Status { status: Status::Escalated }));
}

#[tokio::test]
async fn a_question_takes_a_reply_and_nothing_else_does() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session =
        chat(&sybra, "touch a\n@ask Which colour?").ask(Ask::Yellow).start().await.unwrap();
    let call = next_request(&session).await;
    let error = sybra.answer(&call.id, Answer::reply(["blue"])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    sybra.answer(&call.id, Answer::approve()).await.unwrap();

    let question = next_request(&session).await;
    assert!(matches!(question.subject, Subject::Question { .. }));
    sybra.answer(question.id, Answer::reply(["blue"])).await.unwrap();
    assert!(result(&session).await.contains("blue"));
}

#[tokio::test]
async fn denying_a_required_tool_escalates() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let run =
        |script| chat(&sybra, script).ask(Ask::Yellow).unattended().require("Bash(make *)").start();
    settles_as(&run("touch a").await.unwrap(), Status::Idle).await;
    let info = settles_as(&run("make test").await.unwrap(), Status::Escalated).await;
    assert_eq!(info.escalation_reason, Some(Escalation::ToolDenied));
}
