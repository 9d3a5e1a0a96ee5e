//! The reviewer that runs commands on the revision.

use std::time::Duration;

use async_trait::async_trait;

use crate::backend::{Command, ReviewContext, Reviewer};
use crate::model::{Result, Verdict};

/// How much of the end of a failed command's output its verdict quotes, in bytes.
const QUOTED_OUTPUT: usize = 8 << 10;

/// The [`Reviewer`] named `checks`: it passes a revision on which every command exits with 0.
///
/// The commands run in a sandboxed copy of the revision. By default they are the `checks` of the
/// repository's trusted configuration, which the agent cannot change. With none, it abstains.
#[derive(Clone, Debug)]
#[must_use]
pub struct Checks {
    name: String,
    commands: Option<Vec<String>>,
    timeout: Duration,
}

impl Default for Checks {
    fn default() -> Self {
        Self { name: "checks".into(), commands: None, timeout: Duration::from_secs(30 * 60) }
    }
}

impl Checks {
    /// Runs these shell commands in place of the repository's.
    pub fn new(commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { commands: Some(commands.into_iter().map(Into::into).collect()), ..Self::default() }
    }

    /// Gives it another name, so that it can be registered beside the default one.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// How long each command may take before it counts as failed. The default is 30 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

#[async_trait]
impl Reviewer for Checks {
    fn name(&self) -> &str {
        &self.name
    }

    async fn review(&self, cx: &dyn ReviewContext) -> Result<Verdict> {
        let commands = self.commands.as_deref().unwrap_or(cx.checks());
        if commands.is_empty() {
            return Ok(Verdict::abstain("the repository has no `checks` in .sybra/config.toml"));
        }
        let mut failures = Vec::new();
        for command in commands {
            let running = cx.exec(Command::shell(format!("exec 2>&1\n{command}")));
            let Ok(output) = tokio::time::timeout(self.timeout, running).await else {
                failures.push(format!("`{command}` did not finish within {:?}", self.timeout));
                break;
            };
            let output = output?;
            if !output.success() {
                let end = &output.stdout[output.stdout.len().saturating_sub(QUOTED_OUTPUT)..];
                let said = String::from_utf8_lossy(end) + output.stderr.as_str();
                failures.push(format!(
                    "`{command}` exited with {}\n{}",
                    output.code,
                    said.trim_end()
                ));
            }
        }
        if failures.is_empty() {
            return Ok(Verdict::pass(format!("`{}` passed", commands.join("`, `"))));
        }
        Ok(Verdict::fail(failures.join("\n\n").trim_end()))
    }
}
