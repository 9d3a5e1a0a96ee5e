//! The scripts that work on a tree from inside a jail, which has no network.

use std::path::PathBuf;
use std::time::Duration;

use super::Site;
use crate::backend::{Access, Command, Mount, Output};
use crate::git::{Range, failure, relay};
use crate::model::{Error, ErrorKind, ObjectId, Result};
use crate::process::Cell;

/// How long a script may take. A file that never ends, such as a named pipe, would hold it for ever.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// Settings that override the agent's own, for every git that a script runs.
const OVERRIDES: &[(&str, &str)] = &[
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.quotePath", "false"),
    ("core.splitIndex", "false"),
    ("protocol.allow", "never"),
    ("submodule.recurse", "false"),
];

impl Site<'_> {
    /// What every jail that runs git for this workspace must be able to read.
    pub(super) fn shared_paths(&self) -> Vec<PathBuf> {
        let programs = self.record.borrowed.programs.iter().filter(|path| path.exists()).cloned();
        programs.chain([self.stores.base(), self.layout.settings()]).collect()
    }

    /// A command that runs `body` in the tree, after `scripts/prelude.sh`.
    pub(super) fn script(&self, body: &str) -> Command {
        let shadow = self.layout.shadow(Access::Read).inner;
        script(body)
            .dir(self.layout.tree())
            .envs([("HOME", &shadow), ("TMPDIR", &shadow), ("SHADOW", &shadow)])
            .env("PRIVATE", self.layout.private(Access::Read).inner)
            .env("STORE", self.stores.base())
    }

    /// A jail that can change the tree and both git directories.
    pub(super) async fn writing_cell(&self) -> Result<Cell> {
        let mut mounts = self.layout.working_mounts();
        mounts.push(self.layout.shadow(Access::Write));
        self.cell(self.layout.paths.jails(), mounts).await
    }

    /// A jail that can change only the shadow.
    pub(super) async fn reading_cell(&self) -> Result<Cell> {
        let layout = &self.layout;
        let mounts = [
            Mount::read(layout.tree()),
            layout.private(Access::Read),
            layout.shadow(Access::Write),
        ];
        self.cell(layout.paths.jails(), mounts.into()).await
    }

    /// A jail with `mounts`, and with what the repository's filters may need.
    pub(super) async fn cell(&self, jails: PathBuf, mounts: Vec<Mount>) -> Result<Cell> {
        let granted = self.config.readable().map(|(_, real)| real.clone());
        let readable = granted.chain(self.shared_paths()).map(Mount::read);
        let mounts = readable.chain(mounts).collect();
        Cell::open(&*self.workspace.keeper(), jails, |spec| spec.mounts = mounts).await
    }

    /// Runs a script to its end, and closes its jail.
    pub(super) async fn run(&self, cell: Cell, script: Command, input: &[u8]) -> Result<Output> {
        run(cell, script, input).await
    }

    /// The same for a script that reads a pack, which holds what a jail lacks of `commits`.
    pub(super) async fn deliver(
        &self,
        cell: Cell,
        script: Command,
        commits: &[&ObjectId],
    ) -> Result<Output> {
        let shared = [&self.record.start].into_iter().chain(&self.record.offered);
        let range = Range::of(commits.iter().copied()).without(shared);
        let output = patiently(async {
            let reader = cell.start(script).await?;
            relay(self.stores.work_git(self.env())?.pack(range, &["--local"]).await?, reader).await
        })
        .await;
        cell.close().await.and(output).and_then(succeeded)
    }
}

/// A command that runs `body` after `scripts/prelude.sh`, with git deaf to everyone's settings.
pub(super) fn script(body: &str) -> Command {
    let settings = OVERRIDES.iter().enumerate().flat_map(|(at, (key, value))| {
        [(format!("GIT_CONFIG_KEY_{at}"), *key), (format!("GIT_CONFIG_VALUE_{at}"), *value)]
    });
    Command::shell([include_str!("scripts/prelude.sh"), body].concat())
        .envs(settings)
        .env("GIT_CONFIG_COUNT", OVERRIDES.len().to_string())
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_NO_REPLACE_OBJECTS", "1")])
        .envs([("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")])
}

/// Runs a script to its end, and closes its jail.
pub(super) async fn run(cell: Cell, script: Command, input: &[u8]) -> Result<Output> {
    let output = patiently(cell.output(script, input)).await;
    cell.close().await.and(output).and_then(succeeded)
}

pub(super) async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| {
        Err(Error::new(ErrorKind::TimedOut, "git worked on the session's files for 30 minutes")
            .with_hint("look in the worktree for huge files that are not ignored"))
    })
}

/// The value of a script's variable that is either set or not.
pub(super) fn flag(is_set: bool) -> &'static str {
    if is_set { "yes" } else { "" }
}

pub(super) fn succeeded(output: Output) -> Result<Output> {
    if output.success() { Ok(output) } else { Err(script_failure(&output.stderr)) }
}

pub(super) fn script_failure(stderr: &str) -> Error {
    let error = failure("in the sandbox", stderr);
    if !stderr.contains("filter") {
        return error;
    }
    error.with_hint(
        "a filter of yours cannot run in the sandbox: undo the change to that file, or let new \
         sessions `read` what the filter needs in .sybra/config.toml",
    )
}
