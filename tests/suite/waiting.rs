//! Waiting for a session, with a limit that turns a hang into a failure.
#![allow(clippy::unwrap_used, reason = "these are parts of tests")]

use std::time::Duration;

use futures::TryStreamExt;
use sybra::{EventKind, Session, SessionInfo, Status};

pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    let limited = tokio::time::timeout(Duration::from_secs(300), future).await;
    limited.unwrap_or_else(|_| panic!("{what}: it never happened"))
}

/// Asks less often as time passes, since asking can take a process.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    soon(what, async {
        let mut pause = Duration::from_millis(10);
        while !holds().await {
            pause = (pause * 5 / 4).min(Duration::from_millis(250));
            tokio::time::sleep(pause).await;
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

pub async fn history(session: &Session) -> Vec<EventKind> {
    session.history(1).map_ok(|event| event.kind).try_collect().await.unwrap()
}
