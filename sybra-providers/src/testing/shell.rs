//! The one shell that a scripted agent runs its calls in.

use sybra_core::backend::{AgentLaunch, Command, Process, Reader, RunContext};
use sybra_core::{Error, ErrorKind, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// How much of a call's output is kept. The start is what is dropped.
const OUTPUT_LIMIT: usize = 16 << 20;

/// Defines `end`, which kills a process and its descendants.
const PRELUDE: &str = r#"end() {
    kill -STOP "$1"
    for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do end "$child"; done
    kill -KILL "$1"
} 2>/dev/null
"#;

pub(super) struct Shell {
    process: Process,
    stdout: Reader,
}

impl Shell {
    pub(super) async fn spawn(cx: &dyn RunContext) -> Result<Self> {
        let command = Command::new("/bin/sh").dir(&cx.spec().workdir);
        let mut process = cx.spawn(AgentLaunch::new(command)).await?;
        let stdout = process.stdout.take().unwrap_or_else(|| Box::new(tokio::io::empty()));
        let mut shell = Self { process, stdout };
        shell.write(PRELUDE).await;
        Ok(shell)
    }

    /// Runs `script` in a subshell, and gives all that it printed and its exit code.
    pub(super) async fn run(&mut self, script: &str) -> Result<(String, i32)> {
        let script = shlex::try_quote(script)
            .map_err(|_| Error::invalid("a shell script cannot hold a NUL character"))?;
        let mark = uuid::Uuid::new_v4().to_string();
        let report = format!("printf '{mark}%03d' $?");
        self.write(&format!("{{ (eval {script}) </dev/null 2>&1; {report}; }} &\n")).await;

        let (mut output, mut searched) = (Vec::with_capacity(1 << 16), 0);
        loop {
            if !self.stdout.read_buf(&mut output).await.is_ok_and(|read| read > 0) {
                return Err(self.death().await);
            }
            let found = memchr::memmem::find(&output[searched..], mark.as_bytes());
            if let Some(end) = found.map(|at| searched + at)
                && let Some(code) = output[end + mark.len()..].get(..3)
            {
                let text = String::from_utf8_lossy(&output[..end]).trim_end().to_owned();
                return Ok((text, String::from_utf8_lossy(code).parse().unwrap_or(-1)));
            }
            if output.len() > 2 * OUTPUT_LIMIT {
                output.drain(..OUTPUT_LIMIT);
            }
            searched = output.len().saturating_sub(mark.len() + 3);
        }
    }

    /// Kills the latest script, if it still runs.
    pub(super) async fn interrupt(&mut self) {
        self.write("[ -z \"$!\" ] || end $!\n").await;
    }

    pub(super) async fn crash(&mut self) -> Error {
        self.write("kill -KILL $$\n").await;
        self.death().await
    }

    /// Closes the shell's input and waits for it to leave.
    pub(super) async fn close(mut self) {
        self.process.stdin = None;
        self.process.wait().await;
    }

    /// Waits for the shell to end, and says so.
    pub(super) async fn death(&self) -> Error {
        let code = self.process.wait().await;
        Error::new(ErrorKind::Agent, format!("the scripted agent exited with code {code}"))
            .with_hint("send a message to start it again")
    }

    async fn write(&mut self, text: &str) {
        if let Some(stdin) = &mut self.process.stdin {
            // A shell that has died is noticed by whoever next reads from it.
            stdin.write_all(text.as_bytes()).await.ok();
        }
    }
}
