//! Sessions and their owners, driven by the scripted agent, whose prompt is a shell script.

mod approvals;
mod first_run;
mod lifecycle;
mod limits;
mod runtime;
mod setup;

use std::time::Duration;

use futures::TryStreamExt;
use sybra::backend::Command;
use sybra::testing::Lab;
use sybra::{Ask, EventKind, Request, Session, SessionBuilder, SessionInfo, Status, Sybra};

/// A session of the scripted agent that asks for nothing.
fn scripted(sybra: &Sybra, lab: &Lab, script: &str) -> SessionBuilder {
    sybra.session(lab.repo(), script).provider("scripted").ask(Ask::Never)
}

/// The same with no repository, which is quicker where the test needs none.
fn chat(sybra: &Sybra, script: &str) -> SessionBuilder {
    sybra.conversation(script).provider("scripted").ask(Ask::Never)
}

pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    let limited = tokio::time::timeout(Duration::from_secs(120), future).await;
    limited.unwrap_or_else(|_| panic!("{what} never happened"))
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    soon(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

pub async fn settles_as(session: &Session, status: Status) -> SessionInfo {
    let info = soon("settling", session.settled()).await.unwrap();
    assert_eq!(info.status, status, "{:?}\n{:#?}", info.error, history(session).await);
    info
}

/// The final message of a run that must end idle.
pub async fn result(session: &Session) -> String {
    settles_as(session, Status::Idle).await.result.unwrap().trim().to_owned()
}

pub async fn next_request(session: &Session) -> Request {
    let info = soon("a request", session.paused()).await.unwrap();
    assert!(info.status.needs_person(), "{:#?}", history(session).await);
    session.requests().await.unwrap().remove(0)
}

pub async fn history(session: &Session) -> Vec<EventKind> {
    session.history(1).map_ok(|event| event.kind).try_collect().await.unwrap()
}

pub async fn inside(session: &Session, script: &str) -> String {
    session.exec(Command::shell(script)).output().await.unwrap().text()
}

pub async fn has_file(session: &Session, name: &str) -> bool {
    inside(session, &format!("test -e {name} && echo yes")).await == "yes"
}
