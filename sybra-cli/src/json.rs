//! What `--json` prints where that is not simply one of the library's types. The doc comments here
//! are the descriptions in `sybra schema output`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::Serialize;
use sybra::automation::{Activity, Problem};
use sybra::{
    ConfigFile, Conflict, Error, Finding, Gap, ObjectId, Review, SessionId, SessionInfo, Status,
    Timestamp, Usd, Verdict,
};

/// A line on standard error.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Complaint<'a> {
    /// Why the command failed.
    Error(&'a Error),
    /// The broken files that a listing leaves out.
    Problems(&'a [Problem]),
}

/// A session that has been started or steered.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Started<'a> {
    #[serde(flatten)]
    pub session: &'a SessionInfo,
    /// The promises that its sandbox or its agent does not keep.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub dropped_promises: &'a [Gap],
}

/// A session, and what its work would conflict with.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Inspected {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub conflicts: Vec<Conflict>,
    /// Why `conflicts` could not be looked for. A damaged session is still shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflicts_error: Option<Error>,
}

/// A command that has run in a sandbox.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Executed<'a> {
    pub exit_code: i32,
    pub stdout: &'a str,
    pub stderr: &'a str,
}

/// The screen of an interactive run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Frame<'a> {
    pub session: &'a SessionId,
    pub frame: &'a str,
}

/// A port of a sandbox, and where it is on the host.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Published<'a> {
    pub session: &'a SessionId,
    pub port: u16,
    pub host_port: u16,
    pub address: SocketAddr,
    pub url: &'a str,
}

/// The totals of a stretch of the audit log.
#[derive(Serialize, JsonSchema)]
pub(crate) struct AuditSummary<'a> {
    pub period: String,
    pub entries: usize,
    pub by_type: BTreeMap<&'a str, usize>,
    /// The runs that were started in the period.
    pub agent_runs: usize,
    /// What those have cost.
    pub total_cost_usd: Usd,
}

/// An entry of the audit log, also under the names that the Go Sybra gives its fields.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TaskActivity<'a> {
    pub ts: Timestamp,
    pub agent_id: &'a Option<SessionId>,
    #[serde(flatten)]
    pub activity: &'a Activity,
}

/// How to resume a conversation outside Sybra.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Exported<'a> {
    /// `dir` and `argv` as one line for a shell.
    pub command: &'a str,
    pub argv: Vec<Cow<'a, str>>,
    pub dir: Option<Cow<'a, str>>,
}

/// A review, and what the reviewers that were asked make of it.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Judged<'a> {
    #[serde(flatten)]
    pub review: &'a Review,
    pub verdicts: &'a [Verdict],
}

/// A change, in git's format.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Patch<'a> {
    pub base: &'a ObjectId,
    pub revision: &'a ObjectId,
    pub patch: &'a str,
}

/// What a command did, and the status that it left the session in.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Session")]
pub(crate) struct Done<'a, T> {
    #[serde(flatten)]
    pub what: &'a T,
    pub status: Status,
}

/// A session that is back at a checkpoint.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Rewound<'a> {
    pub session: &'a SessionId,
    pub checkpoint: u32,
    /// The checkpoint that undoes this.
    pub undo: u32,
}

/// A task, project or loop that is gone.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Deleted<'a> {
    /// Its id.
    pub deleted: &'a str,
}

/// The scheduler or the orchestrator has ended.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Stopped {
    pub stopped: bool,
}

/// Whether a repository's configuration is trusted now.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Trust<'a> {
    pub repo: &'a str,
    pub trusted: bool,
    /// The files that were approved.
    pub files: &'a [ConfigFile],
    /// The saved approvals that were withdrawn.
    pub revoked: &'a [String],
}

/// A credential that has been stored.
#[derive(Serialize, JsonSchema)]
pub(crate) struct LoggedIn<'a> {
    pub provider: &'a str,
    /// `api_key` or `setup_token`.
    pub kind: &'a str,
    pub variable: &'a str,
}

/// The credentials that are no longer stored.
#[derive(Serialize, JsonSchema)]
pub(crate) struct LoggedOut<'a> {
    /// The provider of each.
    pub forgotten: Vec<&'a str>,
}

/// The state of this machine.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Diagnosis<'a> {
    /// Whether a run with the default settings can work.
    pub ok: bool,
    pub findings: &'a [Finding],
    pub dropped_promises: &'a [Gap],
}

/// A script or a page.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Text<'a> {
    pub text: &'a str,
}

/// Where pages were written.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Written<'a> {
    pub dir: &'a str,
}
