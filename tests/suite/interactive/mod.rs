//! The real agents in their own interfaces, under a real tmux. Only the model is scripted.

mod approvals;
mod lifecycle;
mod messages;

use std::sync::Arc;

use sybra::backend::Terminal;
use sybra::testing::{Hold, Lab, Script, Turn};
use sybra::{Answer, Ask, EventKind, Mode, Session, SessionBuilder, Status};

use crate::providers::{Agent, Bench, assert_nothing_unusual, rested};
use crate::supervision::{
    has_file, history, inside, next_request, result, settles_as, soon, until,
};

/// An interactive run, as the person in front of it has it.
struct Pane {
    session: Session,
    terminal: Arc<dyn Terminal>,
}

impl Pane {
    async fn open(run: SessionBuilder) -> Self {
        let session = run.mode(Mode::Interactive).start().await.unwrap();
        Self { terminal: session.terminal().await.unwrap(), session }
    }

    async fn press(&self, keys: &str) {
        self.terminal.write(keys.as_bytes()).await.unwrap();
    }

    /// Types `text` and waits for it to appear, since an Enter that comes with text is a line break.
    async fn enter(&self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~")).await;
        self.shows(text).await;
        self.press("\r").await;
    }

    async fn shows(&self, text: &str) -> String {
        self.frame_where(text, |frame| frame.contains(text)).await
    }

    async fn hides(&self, text: &str) {
        self.frame_where(&format!("the end of {text}"), |frame| !frame.contains(text)).await;
    }

    async fn frame_where(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let mut frame = String::new();
        for _ in 0..600 {
            frame = self.terminal.frame().await.unwrap();
            if holds(&frame) {
                return frame;
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        panic!("`{what}` never came:\n{frame}\n{:#?}", history(&self.session).await);
    }

    /// Presses a key in the dialog that shows `text`. A dialog ignores keys for its first moments.
    async fn choose(&self, text: &str, key: &str) {
        let request = next_request(&self.session).await;
        self.shows(text).await;
        until("the answer", async || {
            self.press(key).await;
            let closed = until("its end", async || {
                !self.session.requests().await.unwrap().contains(&request)
            });
            tokio::time::timeout(std::time::Duration::from_secs(3), closed).await.is_ok()
        })
        .await;
    }

    /// Waits for a turn that the person began to end in `text`.
    async fn replies(&self, text: &str) {
        self.shows(text).await;
        until(text, async || self.session.info().await.unwrap().result.as_deref() == Some(text))
            .await;
        settles_as(&self.session, Status::Idle).await;
    }

    async fn finish(self) {
        assert_nothing_unusual(&self.session).await;
        self.session.stop().await.unwrap();
    }
}

/// What an agent's dialog for a command says.
fn dialog(agent: Agent) -> &'static str {
    agent.pick("Do you want to proceed?", "Would you like to run")
}

/// How each request was settled, and by whom, oldest first.
async fn verdicts(bench: &Bench) -> Vec<String> {
    let entries = bench.sybra.audit(Default::default()).await.unwrap().into_iter();
    let settled =
        entries.filter(|it| it.kind.starts_with("request.") && it.kind != "request.opened");
    settled.map(|it| format!("{} by {}", &it.kind["request.".len()..], it.by)).collect()
}
