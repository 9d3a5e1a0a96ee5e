//! Escalations, the queue and failover.

use sybra::testing::ScriptedAgent;
use sybra::{Answer, Caps, ErrorKind, Escalation, Settings, Usd};

use super::*;

async fn escalates(session: &Session, reason: Escalation) {
    assert_eq!(settles_as(session, Status::Escalated).await.escalation_reason, Some(reason));
}

#[tokio::test]
async fn silence_escalates_and_rejecting_the_escalation_kills() {
    let lab = Lab::new().await;
    let sybra =
        lab.open_with(|settings| settings.stall_after = Some(Duration::from_millis(300))).await;
    let session = chat(&sybra, "touch started\n@stall").start().await.unwrap();
    until("the start", async || has_file(&session, "started").await).await;
    escalates(&session, Escalation::Stalled).await;
    assert_eq!(
        session.info().await.unwrap().into_result().unwrap_err().kind(),
        ErrorKind::NeedsPerson
    );
    sybra.answer(next_request(&session).await.id, Answer::reject("enough")).await.unwrap();
    assert!(settles_as(&session, Status::Stopped).await.runs[0].killed);
    assert_eq!(sybra.inbox().await.unwrap(), []);
}

#[tokio::test]
async fn a_timeout_is_raised_by_half_or_to_a_new_limit() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let timeout = Duration::from_millis(400);
    let session = chat(&sybra, "until test -e go; do sleep 0.02; done")
        .timeout(timeout)
        .start()
        .await
        .unwrap();
    escalates(&session, Escalation::TimedOut).await;
    let too_low = session.resume_with(Caps::default().timeout(timeout / 2)).await;
    assert_eq!(too_low.unwrap_err().kind(), ErrorKind::InvalidInput);
    session.resume().await.unwrap();
    assert!(session.info().await.unwrap().caps.timeout.unwrap() >= timeout * 3 / 2);
    escalates(&session, Escalation::TimedOut).await;

    session.resume_with(Caps::default().timeout(Duration::from_secs(600))).await.unwrap();
    assert_eq!(session.info().await.unwrap().status, Status::Running);
    inside(&session, "touch go").await;
    settles_as(&session, Status::Idle).await;
}

#[tokio::test]
async fn the_same_error_three_times_escalates_and_a_message_answers_it() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let failures = |count| vec!["cat missing"; count].join("\n@next\n");
    settles_as(&chat(&sybra, &failures(2)).start().await.unwrap(), Status::Idle).await;
    let session = chat(&sybra, &failures(3)).start().await.unwrap();
    escalates(&session, Escalation::RepeatedFailure).await;
    sybra.drained().await;
    assert_eq!(sybra.inbox().await.unwrap().len(), 1, "an escalation outlives its owner");
    session.send("echo fixed").await.unwrap();
    assert_eq!(result(&session).await, "fixed");
    assert_eq!(sybra.inbox().await.unwrap(), []);
}

#[tokio::test]
async fn runs_beyond_the_limit_queue_in_order_across_processes() {
    let lab = Lab::new().await;
    let open = || lab.open_with(|settings| settings.max_concurrent = Some(1));
    let (one, other) = (open().await, open().await);
    let first = chat(&one, "@stall").start().await.unwrap();
    let second = chat(&other, "@stall").start().await.unwrap();
    let third = chat(&one, "echo third").start().await.unwrap();
    let statuses =
        async || one.list().await.unwrap().iter().map(|info| info.status).collect::<Vec<_>>();
    assert_eq!(statuses().await, [Status::Running, Status::Queued, Status::Queued]);

    first.stop().await.unwrap();
    until("the next run", async || statuses().await[1] == Status::Running).await;
    assert_eq!(statuses().await[2], Status::Queued);
    settles_as(&chat(&one, "true").unqueued().start().await.unwrap(), Status::Idle).await;
    second.stop().await.unwrap();
    assert_eq!(result(&third).await, "third");
}

#[tokio::test]
async fn an_unavailable_provider_escalates_or_hands_over() {
    let lab = Lab::new().await;
    let plain = lab.open().await;
    let session = chat(&plain, "@unavailable").start().await.unwrap();
    escalates(&session, Escalation::ProviderUnavailable).await;
    assert!(plain.outages().await.unwrap().contains_key("scripted"));

    let mut settings = Settings::default();
    settings.auto_failover = true;
    settings.disabled_providers = vec!["claude".into(), "codex".into()];
    let builder = lab.builder().provider(ScriptedAgent::new().named("spare")).settings(settings);
    let sybra = builder.open().await.unwrap();
    let new_run = chat(&sybra, "true").start().await.unwrap();
    assert_eq!(settles_as(&new_run, Status::Idle).await.provider.as_deref(), Some("spare"));

    // The task that the spare is handed makes it unavailable too, and then none is left.
    let live = sybra.get(session.id()).await.unwrap();
    live.send("@unavailable").await.unwrap();
    escalates(&live, Escalation::ProviderUnavailable).await;
    assert!(
        history(&live)
            .await
            .contains(&EventKind::Failover { from: "scripted".into(), to: "spare".into() })
    );
}

#[tokio::test]
async fn a_cap_that_the_provider_cannot_honour_is_refused() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let error = scripted(&sybra, &lab, "true").max_turns(3).start().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_eq!(sybra.list_all().await.unwrap(), []);
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_if_the_user_chose_so() {
    let lab = Lab::new().await;
    let sybra = lab
        .open_with(|settings| {
            settings.wait_for_reset = true;
            settings.outage_cooldown = Duration::from_secs(3);
        })
        .await;
    let session = chat(&sybra, "@unavailable").start().await.unwrap();
    settles_as(&session, Status::Idle).await;
    let events = history(&session).await;
    assert!(events.contains(&EventKind::Status { status: Status::Queued }));
    assert_eq!(events.iter().filter(|event| matches!(event, EventKind::Init { .. })).count(), 2);
}

#[tokio::test]
async fn the_days_cap_holds_across_sessions_providers_and_processes() {
    let lab = Lab::new().await;
    let open = || lab.open_with(|settings| settings.daily_cost_cap = Some(Usd::nanos(1)));
    let first = open().await.conversation("Hello").start().await.unwrap();
    assert_eq!(settles_as(&first, Status::Idle).await.usage.turns, 1);

    let second = open().await.conversation("Hello").provider("codex").start().await.unwrap();
    escalates(&second, Escalation::BudgetExhausted).await;
    assert_eq!(lab.model().requests().len(), 1);
    second.resume().await.unwrap();
    assert_eq!(settles_as(&second, Status::Idle).await.usage.turns, 1);
}
