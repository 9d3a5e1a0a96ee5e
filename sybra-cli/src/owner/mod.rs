//! Detached owners, so that closing a terminal stops nothing.
//!
//! A call that can start an agent makes its process the session's owner. So no command makes one
//! itself: it hands a [`Job`] to a new process of this program, which has a session of its own and
//! no terminal. The job goes in on one pipe, progress and the result come back on another, and the
//! process stays until its agents have ended.

mod job;
pub(crate) mod log;
mod notify;
mod process;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sybra::backend::{Command, Launch, Runner, Stdio};
use sybra::{Error, ErrorKind, Piped, Progress, Result};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

pub(crate) use self::job::{Job, Place, Start, Started, SyncReport};
pub(crate) use self::notify::while_notifying;
pub(crate) use self::process::{Owner, main};
use crate::app::App;
use crate::failure::io_error;

/// The one argument of an owner's process.
const ARGUMENT: &str = "--detached-owner";

/// One line from an owner to the command that started it.
#[derive(Serialize, Deserialize)]
enum Report {
    Progress(Progress),
    Done(Result<Value>),
}

pub(crate) fn is_this_process() -> bool {
    std::env::args_os().skip(1).eq([ARGUMENT])
}

/// Has `job` done in a new process, and returns its result, whose type each [`Job`] names. Once the
/// process has the job, dropping the future does not stop it.
pub(crate) async fn call<T: DeserializeOwned>(
    app: &App,
    job: &Job,
    mut on_progress: impl FnMut(Progress),
) -> Result<T> {
    let (home, program) = (app.home()?, std::env::current_exe().map_err(io_error("find sybra"))?);
    let job = serde_json::to_vec(job).map_err(|cause| {
        Error::invalid(format!("cannot use that: {cause}")).with_hint("rename it in UTF-8")
    })?;
    let command = Command::new(program).arg(ARGUMENT).envs(app.env.iter()).env("SYBRA_HOME", &home);
    let mut process = Piped.start(Launch::new(command, Stdio::Pipes)).await?;
    let lost = || {
        Error::new(ErrorKind::Io, "the background process ended before it reported")
            .with_hint(format!("see {}, then run `sybra ls`", log::path(&home).display()))
    };

    let (mut input, output) = process.stdin.take().zip(process.stdout.take()).ok_or_else(lost)?;
    // An owner that cannot start says why without reading its job.
    input.write_all(&job).await.ok();
    drop(input);
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match serde_json::from_str(&line).map_err(|_| lost())? {
            Report::Progress(progress) => on_progress(progress),
            Report::Done(result) => return serde_json::from_value(result?).map_err(|_| lost()),
        }
    }
    Err(lost())
}

/// [`call`], for a job that reports no progress.
pub(crate) async fn order<T: DeserializeOwned>(app: &App, job: &Job) -> Result<T> {
    call(app, job, drop).await
}
