//! What is stored about a session. Renaming a field here changes the stored format.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ReviewRecord, WorkspaceRecord};
use crate::backend::Command;
use crate::model::{
    Ask, Caps, Decision, Error, Escalation, Host, Mode, SessionId, Status, Timestamp, Usage,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SessionRecord {
    pub id: SessionId,
    pub title: String,
    pub status: Status,
    /// False while it is being created. Such a session is not listed, and is undone by `gc` if its
    /// creator died.
    pub ready: bool,
    /// Whether it is a reviewer's throw-away copy, which never becomes ready.
    pub scratch: bool,
    /// For such a copy, the repository that it was made from.
    pub copy_of: Option<PathBuf>,
    /// The caller's key, which makes starting idempotent.
    pub key: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub sandbox: String,
    pub owner_pid: Option<u32>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The repository's trusted configuration, as it was at creation.
    pub config: RepoConfig,
    pub workspace: Option<WorkspaceRecord>,
    pub review: ReviewRecord,
    pub runs: Vec<RunRecord>,
}

impl SessionRecord {
    /// A session that is about to be created.
    pub fn new(title: String, sandbox: String) -> Self {
        let now = Timestamp::now();
        Self {
            id: SessionId::random(),
            title,
            status: Status::Created,
            ready: false,
            scratch: false,
            copy_of: None,
            key: None,
            labels: BTreeMap::new(),
            sandbox,
            owner_pid: None,
            created_at: now,
            updated_at: now,
            config: RepoConfig::default(),
            workspace: None,
            review: ReviewRecord::default(),
            runs: Vec::new(),
        }
    }
}

/// What a repository asks for in `.sybra/config.toml`, and its setup script.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RepoConfig {
    /// The names of the host's variables to pass in.
    pub env: Vec<String>,
    pub hosts: Vec<Host>,
    pub host_ports: Vec<u16>,
    /// What is readable inside: each path as it was named, and where it led when it was trusted.
    pub read: BTreeMap<PathBuf, PathBuf>,
    /// Patterns, as in `.gitignore`, of untracked files to copy from the user's checkout.
    pub copy: Vec<String>,
    /// Shell commands that run beside every agent.
    pub services: Vec<String>,
    /// Shell commands that the `checks` reviewer runs.
    pub checks: Vec<String>,
    pub provider: Option<String>,
    /// The arguments that run the setup script, or none.
    pub setup: Vec<String>,
}

impl RepoConfig {
    /// Has shell commands follow the setup script. The last argument names the whole in messages.
    pub fn extend_setup(&mut self, commands: &[String]) {
        if commands.is_empty() {
            return;
        }
        let script = self.setup.split_first().map(|(first, rest)| Command::new(first).args(rest));
        let steps = script.into_iter().chain(commands.iter().map(Command::shell));
        let steps = Vec::from_iter(steps.map(|step| step.to_string()));
        let name = format!("the setup, with `{}`,", commands.join("` and `"));
        self.setup = vec!["/bin/sh".into(), "-c".into(), steps.join(" && "), name];
    }

    /// The entries of `read` that exist. One that has become a link since it was trusted is left out.
    pub fn readable(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.read.iter().filter(|(_, real)| real.canonicalize().is_ok_and(|now| now == **real))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub number: u32,
    /// The number of its first event in the session's journal.
    pub first_seq: u64,
    pub options: RunOptions,
    pub caps: Caps,
    pub usage: Usage,
    /// The time that counts against the timeout.
    pub worked: Duration,
    /// The answers that hold for the rest of the run, by the key of what was asked.
    pub remembered: BTreeMap<String, Decision>,
    pub provider_session_id: Option<String>,
    pub result: Option<String>,
    pub output: Option<Value>,
    pub escalation: Option<Escalation>,
    pub error: Option<Error>,
    pub killed: bool,
    pub started_at: Timestamp,
}

impl RunRecord {
    pub fn new(number: u32, first_seq: u64, options: RunOptions, caps: Caps) -> Self {
        Self {
            number,
            first_seq,
            options,
            caps,
            usage: Usage::default(),
            worked: Duration::ZERO,
            remembered: BTreeMap::new(),
            provider_session_id: None,
            result: None,
            output: None,
            escalation: None,
            error: None,
            killed: false,
            started_at: Timestamp::now(),
        }
    }

    /// Whether the two differ in nothing but a moment of working time, which is not worth a write.
    pub fn is_close_to(&self, other: &Self) -> bool {
        self.worked.abs_diff(other.worked) < Duration::from_secs(10)
            && *self == Self { worked: self.worked, ..other.clone() }
    }
}

/// How a run was asked to be, with every default filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunOptions {
    pub provider: String,
    pub runner: String,
    pub mode: Mode,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub plan: bool,
    pub instructions: Option<String>,
    pub ask: Ask,
    pub allow: Vec<String>,
    pub require: Vec<String>,
    pub hosts: Vec<Host>,
    /// The names of the host tools on offer.
    pub tools: Vec<String>,
    /// The JSON Schema that the final message must meet.
    pub schema: Option<Value>,
    /// Whether what would wait for a person is denied instead.
    pub unattended: bool,
    /// Whether it runs without one of the limited slots.
    pub unqueued: bool,
    /// Whether no cost cap was given, so that the default follows the credential in use.
    pub default_cost_cap: bool,
}

impl RunOptions {
    /// Gives the run to another provider, to which the first one's model and effort mean nothing.
    pub fn hand_to(&mut self, provider: &str) {
        (self.provider, self.model, self.effort) = (provider.to_owned(), None, None);
    }
}
