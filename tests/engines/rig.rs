//! A scratch machine whose sessions run on one engine.
#![allow(clippy::unwrap_used, reason = "these are parts of tests")]

use std::ops::Deref;
use std::sync::Arc;

use sybra::backend::{Command, Sandbox};
use sybra::testing::{Lab, Script};
use sybra::{Ask, Builder, EventKind, HostEnv, Session, SessionBuilder, Status, Sybra};

pub use crate::waiting::*;

pub const IMAGE: &str = "localhost/sybra-test:1";

/// What differs between the engines.
pub struct Engine<S> {
    /// The sandbox, given its image.
    pub sandbox: fn(&HostEnv, &str) -> S,
    /// A command that lists the jails with the label that follows it.
    pub list: &'static str,
    /// The same for those whose processes run.
    pub running: &'static str,
    /// A command that takes away the jail whose name follows it.
    pub remove: &'static str,
    /// What the engine says about an image that it lacks.
    pub no_image: &'static str,
}

pub struct Rig<S> {
    pub engine: Engine<S>,
    lab: Lab,
}

impl<S> Deref for Rig<S> {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl<S: Sandbox> Engine<S> {
    /// `builder`, with this engine as the default sandbox.
    pub async fn open(&self, builder: Builder, env: &HostEnv) -> Sybra {
        open(builder, (self.sandbox)(env, IMAGE)).await
    }

    pub fn make(&self) -> impl Fn(&HostEnv) -> Arc<dyn Sandbox> + use<S> {
        let sandbox = self.sandbox;
        move |env| Arc::new(sandbox(env, IMAGE))
    }
}

pub async fn open(builder: Builder, sandbox: impl Sandbox) -> Sybra {
    let mut settings = sybra::Settings::default();
    (settings.sandbox, settings.max_concurrent) = (Some(sandbox.name().into()), None);
    builder.sandbox(sandbox).settings(settings).open().await.unwrap()
}

impl<S: Sandbox> Rig<S> {
    pub async fn new(engine: Engine<S>) -> Self {
        Self::with_script(engine, Script::new([])).await
    }

    /// The host's own agents are not on its `PATH`.
    pub async fn with_script(engine: Engine<S>, script: Script) -> Self {
        let mut lab = Lab::with_script(script).await;
        for name in ["PATH", "KUBECONFIG", "ADMIN_KUBECONFIG"] {
            lab.set_env(name, std::env::var_os(name).unwrap_or_default());
        }
        Self { engine, lab }
    }

    /// Each call is like another process.
    pub async fn sybra(&self) -> Sybra {
        self.engine.open(self.builder(), self.env()).await
    }

    /// A session whose prompt is a shell script, and that asks for nothing.
    pub fn scripted(&self, sybra: &Sybra, script: &str) -> SessionBuilder {
        sybra.session(self.repo(), script).provider("scripted").ask(Ask::Never)
    }

    /// Commits the repository's files for Sybra, and trusts them.
    pub async fn configure(&self, sybra: &Sybra, files: &[(&str, &str)]) {
        for (name, content) in files {
            self.commit(&format!(".sybra/{name}"), content).await;
        }
        sybra.repository(self.repo()).await.unwrap().trust().await.unwrap();
    }

    /// The label of the one jail that is open on the engine, which there must be.
    pub async fn label(&self) -> String {
        let find = r#"cat ../state/sessions/*/jails/*/control/*.json 2>/dev/null |
            sed -n 's/.*"id":"\([0-9a-f]*\)".*/sybra.jail=\1/p'"#;
        let label = self.sh(find).await;
        assert_eq!(label.lines().count(), 1, "{label}");
        label
    }

    /// The names of what the engine has with this label.
    pub async fn listed(&self, label: &str) -> String {
        self.sh(&format!("{}{label}", self.engine.list)).await
    }
}

pub async fn notices(session: &Session) -> String {
    let notice = |event| match event {
        EventKind::Notice { message } => Some(message + "\n"),
        _ => None,
    };
    history(session).await.into_iter().filter_map(notice).collect()
}

/// What a script that must succeed writes in the session's sandbox.
pub async fn inside(session: &Session, script: &str) -> String {
    let output = session.exec(Command::new("sh").args(["-ec", script])).output().await.unwrap();
    assert!(output.success(), "`{script}` failed: {}", output.stderr);
    output.text()
}

/// The files that a review would show now.
pub async fn changed(session: &Session) -> String {
    let review = session.review().await.unwrap();
    let names: Vec<_> = review.files().iter().map(|file| file.path.to_string_lossy()).collect();
    names.join(" ")
}

/// Waits until a review shows exactly these files, while the run goes on.
pub async fn until_changed(session: &Session, files: &str) {
    until(files, async || {
        let info = session.info().await.unwrap();
        assert_ne!(info.status, Status::Failed, "{:?}", info.error);
        changed(session).await == files
    })
    .await;
}
