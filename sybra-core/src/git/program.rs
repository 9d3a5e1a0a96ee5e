//! The host's `git` program, run so that nothing but its arguments picks the repository.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::backend::{Command, Launch, Output, Process, Runner, Stdio};
use crate::model::{Error, ErrorKind, HostEnv, ObjectId, Result};
use crate::process::Piped;

/// Variables that would redirect a command, as they do when Sybra is started from a git hook.
const REDIRECTING: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DEFAULT_HASH",
    "GIT_DEFAULT_REF_FORMAT",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Settings that keep git from running a repository's programs, or leaving any of its own behind.
const INERT: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("diff.external", ""),
    ("submodule.recurse", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

/// The `git` program, aimed at one repository.
///
/// It runs in `/` with the user's environment and settings, so that their filters, signing and
/// credentials work. Hooks, the file system monitor, external diffs and replace refs are off.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Git(Command);

impl Git {
    /// Git for the repository whose git directory is `git_dir`.
    pub fn new(env: &HostEnv, git_dir: &Path) -> Result<Self> {
        Ok(Self::unaimed(env)?.env("GIT_DIR", git_dir))
    }

    /// Git for whichever repository is around `dir`. Only for finding the user's repository.
    pub fn around(env: &HostEnv, dir: &Path) -> Result<Self> {
        Ok(Self(Self::unaimed(env)?.0.dir(dir)))
    }

    /// The command so far, for arguments to be added to.
    pub fn into_command(self) -> Command {
        self.0
    }

    fn unaimed(env: &HostEnv) -> Result<Self> {
        let program = env.which("git").ok_or_else(|| {
            Error::new(ErrorKind::Git, "git is not on PATH").with_hint("install git")
        })?;
        let kept = env.iter().filter(|(name, _)| !REDIRECTING.iter().any(|known| name == known));
        let command = Command::new(program)
            .envs(kept)
            .env("PATH", std::env::join_paths(env.path()).unwrap_or_default())
            .envs([("GIT_NO_REPLACE_OBJECTS", "1"), ("GIT_OPTIONAL_LOCKS", "0")])
            .envs([("GIT_GRAFT_FILE", "/dev/null/none"), ("LANGUAGE", "C")]);
        Ok(INERT.iter().fold(Self(command), |git, (key, value)| git.config(key, value)))
    }

    /// Ignores the user's and the system's settings, as suits a store that Sybra made.
    pub fn without_user_settings(self) -> Self {
        self.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_COUNT", "0")
    }

    /// Runs in a checkout. It must be one that no agent has been able to write.
    pub fn work_tree(self, tree: &Path) -> Self {
        Self(self.0.dir(tree)).env("GIT_WORK_TREE", tree)
    }

    /// Runs in `dir`, from which relative paths in the user's settings are then taken.
    pub fn dir(self, dir: &Path) -> Self {
        Self(self.0.dir(dir))
    }

    /// Has `wrapper` start each command, which follows as its last arguments.
    pub fn through(self, wrapper: Command) -> Self {
        Self(self.0.wrapped_in(wrapper))
    }

    /// Uses another index file than the repository's.
    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    /// Overrides a setting.
    pub fn config(self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut setting = OsString::from(format!("{key}="));
        setting.push(value);
        Self(self.0.arg("-c").arg(setting))
    }

    /// Sets a variable.
    pub fn env(self, name: &str, value: impl Into<OsString>) -> Self {
        Self(self.0.env(name, value))
    }

    /// One command, such as `git.call("rev-parse").arg("HEAD").id().await`.
    pub fn call(&self, subcommand: &'static str) -> Call {
        let command = self.0.clone().arg(subcommand);
        Call { command, subcommand, input: Vec::new(), attended: false }
    }
}

/// One git command that has yet to run. Dropping one of its futures lets the command finish.
#[derive(Debug)]
#[must_use]
pub(crate) struct Call {
    command: Command,
    subcommand: &'static str,
    input: Vec<u8>,
    attended: bool,
}

impl Call {
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command = self.command.args(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.command = self.command.env(name, value);
        self
    }

    /// Sets standard input.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Lets it ask for a passphrase on the user's terminal, as signing and pushing may.
    pub fn attended(self) -> Self {
        Self { attended: true, ..self }
    }

    /// Runs it to its end, whatever its exit code.
    pub async fn output(self) -> Result<Output> {
        if self.attended {
            return Piped::attended(self.command, &self.input).await;
        }
        Piped::output(self.command, &self.input).await
    }

    /// Runs it. A failure is an error that carries git's message.
    pub async fn run(self) -> Result<Output> {
        let subcommand = self.subcommand;
        let output = self.output().await?;
        if output.success() { Ok(output) } else { Err(failure(subcommand, &output.stderr)) }
    }

    /// Runs a command that answers "no" with exit code 1, such as `rev-parse --verify --quiet`.
    pub async fn optional(self) -> Result<Option<Output>> {
        let subcommand = self.subcommand;
        let output = self.output().await?;
        match output.code {
            0 => Ok(Some(output)),
            1 => Ok(None),
            _ => Err(failure(subcommand, &output.stderr)),
        }
    }

    /// Runs it for its output, as text without the last line break.
    pub async fn text(self) -> Result<String> {
        Ok(self.run().await?.text())
    }

    /// Runs it for the object id that it prints.
    pub async fn id(self) -> Result<ObjectId> {
        self.text().await?.parse()
    }

    /// Starts it on pipes, for input or output that is too large to hold.
    pub async fn start(self) -> Result<Process> {
        Piped.start(Launch::new(self.command, Stdio::Pipes)).await
    }
}

/// The error for a git command that failed: the last few lines that it wrote, as one.
pub(crate) fn failure(subcommand: &str, stderr: &str) -> Error {
    let lines: Vec<_> = stderr
        .lines()
        .map(|line| line.trim().trim_start_matches("fatal: ").trim_start_matches("error: "))
        .filter(|line| !line.is_empty() && !line.starts_with("hint:"))
        .collect();
    if lines.is_empty() {
        let message = format!("git {subcommand} was killed, or failed without a word");
        return Error::new(ErrorKind::Git, message).with_hint("try again");
    }
    let said = lines[lines.len().saturating_sub(4)..].join("; ");
    let error = Error::new(ErrorKind::Git, format!("git {subcommand} failed: {said:.1000}"));
    // Git often leaves out why a write failed.
    if said.contains("unable to write") {
        return error.with_hint("check that the disk has free space, and try again");
    }
    error
}
