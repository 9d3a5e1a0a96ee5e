//! The life of an owner's process: take a job, report on it, and stay until nothing is left to do.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::mpsc;

use serde_json::Value;
use sybra::automation::Automation;
use sybra::{Builder, HostEnv, Progress, Result, Session, Sybra};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::notify::Notifier;
use super::{Job, Report, log};
use crate::app::App;
use crate::failure::{Outcome, io_error};
use crate::output::Out;
use crate::terminal::Signals;

/// What a [`Job`] is done with.
pub(crate) struct Owner {
    pub app: App,
    reports: mpsc::Sender<Report>,
    /// Each library that was opened. Any of them may own a session.
    opened: std::sync::Mutex<Vec<Automation>>,
    /// What must finish before the process ends.
    chores: TaskTracker,
    /// Cancelled once no session is owned any more.
    drained: CancellationToken,
}

pub(crate) fn main() -> ExitCode {
    let Ok((job, mut pipe)) = take_pipes() else { return ExitCode::FAILURE };
    let (reports, queue) = mpsc::channel();
    // A command that is suspended or gone must not hold up the run, so a thread does the writing.
    let reporter = std::thread::spawn(move || {
        for report in queue {
            let line = serde_json::to_string(&report).unwrap_or_default() + "\n";
            if pipe.write_all(line.as_bytes()).is_err() || matches!(report, Report::Done(_)) {
                return;
            }
        }
    });
    let owner = Owner {
        app: App::new(HostEnv::capture(), None, Out::new(true)),
        reports,
        opened: Default::default(),
        chores: TaskTracker::new(),
        drained: CancellationToken::new(),
    };
    let outcome = crate::block_on(owner.serve(job));
    reporter.join().ok();
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Reads the job, and moves the pipe for reports to where no child inherits it.
fn take_pipes() -> io::Result<(Job, File)> {
    let job = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let pipe = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok((job, pipe.into()))
}

impl Owner {
    /// Opens the library. The process stays for as long as it owns a session.
    pub async fn open(&self, builder: Builder) -> Result<Sybra> {
        Ok(self.keep(self.app.open(builder).await?).sybra().clone())
    }

    /// Has the process stay for as long as `automation` owns a session.
    pub fn keep(&self, automation: Automation) -> Automation {
        self.opened.lock().expect("nothing panics with the lock").push(automation.clone());
        automation
    }

    /// A function that passes progress on to the command.
    pub fn progress(&self) -> impl Fn(Progress) + Send + Sync + use<> {
        let reports = self.reports.clone();
        move |progress| drop(reports.send(Report::Progress(progress)))
    }

    /// Does `chore` in the background. The command does not wait for it, but the process does.
    pub fn then(&self, chore: impl Future<Output = Result<()>> + Send + 'static) {
        self.chores.spawn(async { chore.await.inspect_err(|error| tracing::warn!("{error:#}")) });
    }

    /// Notifies the user of the session's requests, from event number `seq` on.
    pub fn announce(&self, session: &Session, seq: u64) -> Result<()> {
        self.app.touch(session);
        if let Some(notifier) = Notifier::new(&self.app.config()?.notification, &self.app.env) {
            self.then(notifier.watch(session.clone(), seq, self.drained.clone()));
        }
        Ok(())
    }

    async fn serve(self, job: Job) -> Outcome {
        let done = |result: Result<Value>| drop(self.reports.send(Report::Done(result)));
        let signals = log::start(&self.app).and_then(|()| Signals::listen());
        let mut signals = signals.inspect_err(|error| done(Err(error.clone())))?;
        let work = async {
            done(job.perform(&self).await);
            for sybra in self.opened() {
                sybra.drained().await;
            }
            self.app.close().await;
            self.drained.cancel();
            self.chores.close();
            self.chores.wait().await;
        };
        tokio::select! {
            () = work => return Ok(()),
            _ = signals.next() => tracing::info!("shutting down on a signal"),
        }
        done(Err(io_error("go on")(io::Error::other("the background process was told to end"))));
        for sybra in self.opened() {
            sybra.shutdown(sybra.settings().stop_grace).await;
        }
        self.app.close().await;
        Ok(())
    }

    fn opened(&self) -> Vec<Sybra> {
        let opened = self.opened.lock().expect("nothing panics with the lock");
        opened.iter().map(|automation| automation.sybra().clone()).collect()
    }
}
