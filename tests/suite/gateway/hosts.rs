//! Asking for hosts, and what each answer then allows.

use futures::StreamExt;
use sybra::backend::Command;
use sybra::testing::Lab;
use sybra::{Answer, Ask, EventKind, Grant, Risk, Session, Subject, Sybra};

use super::site::Site;
use super::{AllowsShell, configure, inside};
use crate::supervision::{history, next_request, result, soon};

/// An address reserved for documentation. It counts as public, and only [`Site`] is dialled for it.
const FETCH: &str = "curl -s http://203.0.113.7/";

async fn setup() -> (Lab, Site, Sybra) {
    let mut lab = Lab::new().await;
    let site = Site::start(&mut lab).await;
    let sybra = lab.builder().approver(AllowsShell).open().await.unwrap();
    (lab, site, sybra)
}

async fn times_asked(session: &Session) -> usize {
    history(session).await.iter().filter(|kind| matches!(kind, EventKind::Request { .. })).count()
}

async fn denials(session: &Session) -> Vec<String> {
    let denial = |kind| match kind {
        EventKind::Denied { summary, reason } => Some(format!("{summary}: {reason}")),
        _ => None,
    };
    history(session).await.into_iter().filter_map(denial).collect()
}

#[tokio::test]
async fn a_host_is_one_request_however_often_the_client_retries() {
    let (lab, site, sybra) = setup().await;
    let script = format!(
        "for try in 1 2 3; do {FETCH} --max-time 0.3 & done; wait\n\
         @say gave up\n{FETCH} && {FETCH} --proxytunnel"
    );
    let session = sybra.session(lab.repo(), script).provider("scripted").start().await.unwrap();
    let mut events = session.events_from(1);
    while !matches!(
        soon("an event", events.next()).await.unwrap().unwrap().kind,
        EventKind::Assistant { .. }
    ) {}

    let request = next_request(&session).await;
    assert_eq!(request.subject, Subject::Host { host: "203.0.113.7:80".parse().unwrap() });
    assert_eq!((request.risk, site.requests().len()), (Risk::Red, 0));
    sybra.answer(&request.id, Answer::approve()).await.unwrap();
    assert_eq!(result(&session).await, "hellohello");
    assert_eq!(times_asked(&session).await, 1);
    assert_eq!(site.requests(), ["GET http://203.0.113.7/", "CONNECT 203.0.113.7:80", "GET /"]);
}

#[tokio::test]
async fn an_approval_lasts_for_the_process_the_run_or_the_repository() {
    for (grant, asks_on_resuming, asks_in_another) in
        [(Grant::Once, true, true), (Grant::Run, false, true), (Grant::Repository, false, false)]
    {
        let (lab, _site, sybra) = setup().await;
        let finish = async |session: &Session, asks: bool| {
            if asks {
                let request = next_request(session).await;
                sybra.answer(&request.id, Answer::approve().remember(grant)).await.unwrap();
            }
            soon("a pause", session.paused()).await.unwrap();
            assert_eq!(session.requests().await.unwrap(), [], "{grant:?}");
            assert_eq!(result(session).await, "hello");
        };
        let start =
            async || sybra.session(lab.repo(), FETCH).provider("scripted").start().await.unwrap();

        let session = start().await;
        finish(&session, true).await;
        soon("the owner's end", sybra.drained()).await;
        session.send(FETCH).await.unwrap();
        finish(&session, asks_on_resuming).await;
        finish(&start().await, asks_in_another).await;
    }
}

#[tokio::test]
async fn a_rejection_reaches_the_client_with_its_reason_and_is_not_asked_again() {
    let (lab, site, sybra) = setup().await;
    let run = sybra.session(lab.repo(), format!("{FETCH}; {FETCH}")).provider("scripted");
    let session = run.start().await.unwrap();
    let request = next_request(&session).await;
    sybra.answer(&request.id, Answer::reject("use the vendored copy")).await.unwrap();
    let said = result(&session).await;
    assert_eq!(said.matches("use the vendored copy").count(), 2, "{said}");
    assert!(said.contains("--allow-host 203.0.113.7:80"), "{said}");
    assert_eq!((times_asked(&session).await, site.requests().len()), (1, 0));
}

#[tokio::test]
async fn a_run_that_never_asks_reaches_only_what_it_was_granted() {
    let (lab, site, sybra) = setup().await;
    let script = "curl -s http://granted.test/ http://other.test/ http://other.test/";
    let run = sybra.session(lab.repo(), script).provider("scripted").ask(Ask::Never);
    let session = run.allow_host("granted.test".parse().unwrap()).start().await.unwrap();
    let said = result(&session).await;
    assert!(said.starts_with("hello") && said.contains("--allow-host"), "{said}");
    assert_eq!(site.requests(), ["GET http://granted.test/"]);
    assert_eq!(times_asked(&session).await, 0);
    let denials = denials(&session).await;
    assert!(matches!(&denials[..], [denial] if denial.contains("other.test:80")), "{denials:?}");
}

#[tokio::test]
async fn the_hosts_loopback_is_reached_by_a_name_that_the_user_wrote_and_not_by_approval() {
    let (lab, site, sybra) = setup().await;
    let host = format!("127.0.0.1:{}", site.port);
    let fetch = format!("curl -s --noproxy none http://{host}/");
    let session = sybra.session(lab.repo(), &fetch).provider("scripted").start().await.unwrap();
    sybra.answer(&next_request(&session).await.id, Answer::approve()).await.unwrap();
    assert!(result(&session).await.contains("127.0.0.1 is not a public address"));
    assert_eq!((denials(&session).await.len(), site.requests().len()), (1, 0));

    configure(&lab, &sybra, &format!("hosts = ['{host}']")).await;
    let named = sybra.session(lab.repo(), "named").create().await.unwrap();
    assert_eq!(inside(&named, &fetch).await, "hello");
}

#[tokio::test]
async fn a_command_is_denied_unasked_and_the_denial_is_an_event() {
    let (lab, site, sybra) = setup().await;
    let session = sybra.session(lab.repo(), "exec").create().await.unwrap();
    assert!(inside(&session, FETCH).await.contains("--allow-host"));
    assert_eq!((denials(&session).await.len(), site.requests().len()), (1, 0));

    let allowed = session.exec(Command::shell(FETCH));
    let output = allowed.allow_host("203.0.113.7".parse().unwrap()).output().await.unwrap();
    assert_eq!(output.text(), "hello");
}
