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
use sybra::{Ask, EventKind, Request, Session, SessionBuilder, Status, Sybra};

pub use crate::waiting::*;

/// A session of the scripted agent that asks for nothing.
fn scripted(sybra: &Sybra, lab: &Lab, script: &str) -> SessionBuilder {
    sybra.session(lab.repo(), script).provider("scripted").ask(Ask::Never)
}

/// The same with no repository, which is quicker where the test needs none.
fn chat(sybra: &Sybra, script: &str) -> SessionBuilder {
    sybra.conversation(script).provider("scripted").ask(Ask::Never)
}

pub async fn next_request(session: &Session) -> Request {
    let info = soon("a request", session.paused()).await.unwrap();
    assert!(info.status.needs_person(), "{:#?}", history(session).await);
    session.requests().await.unwrap().remove(0)
}

pub async fn inside(session: &Session, script: &str) -> String {
    session.exec(Command::shell(script)).output().await.unwrap().text()
}

pub async fn has_file(session: &Session, name: &str) -> bool {
    inside(session, &format!("test -e {name} && echo yes")).await == "yes"
}
