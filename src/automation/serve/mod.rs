//! The scheduler: it sleeps until something changes or falls due, and starts the jobs that calls for.
//!
//! It keeps no state of its own. All that it has done is in the files and the sessions, so it can be
//! killed at any moment.

mod dispatch;
mod monitor;
mod pulls;
mod watch;
mod work;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{Id, JoinSet};

use self::watch::Signals;
use super::files::Lock;
use super::tasks::{RunState, dead_ends};
use super::{Automation, Problem, SYBRA, Task, TaskStatus, WorkflowState};
use crate::{AuditEntry, Error, ErrorKind, Mode, Result, Timestamp};

/// How long a burst of changes is given to end.
const SETTLE: Duration = Duration::from_millis(30);

/// How long a job that failed is left alone.
const REST: Duration = Duration::from_secs(5);

/// The longest sleep. A timer does not count the time that the machine is suspended.
const NAP: Duration = Duration::from_secs(30);

impl Automation {
    /// Dispatches tasks, drives workflows, runs loops and the monitors, and briefs the orchestrator,
    /// until `shutdown` resolves.
    ///
    /// Only one runs for a state folder: a second fails with [`ErrorKind::Busy`]. A broken file is
    /// reported in the trace and the audit log, and stops nothing else.
    ///
    /// The agents that it started run on after it returns. To end them too, call
    /// [`Sybra::shutdown`](crate::Sybra::shutdown); the next `serve` resumes them, as it does after a
    /// crash. Dropping the future is like a crash of the scheduler alone.
    pub async fn serve(&self, shutdown: impl Future) -> Result<()> {
        let _alone = Lock::try_take(self.private("serve.lock")).await?.ok_or_else(|| {
            let dir = self.sybra().state_dir().display();
            Error::new(ErrorKind::Busy, format!("another `serve` is running for {dir}"))
                .with_hint("stop that one first")
        })?;
        let (signals, shared) = (Arc::new(Signals::default()), &self.0);
        let orchestrator = self.orchestrator().file().with_file_name("");
        let folders =
            [shared.tasks.dir(), shared.workflows.dir(), shared.loops.dir(), &orchestrator];
        let _watcher = signals.watch(folders.map(Into::into).into()).await?;
        let listener = signals.listen(self).await?;
        let tasks = self.tasks();
        tasks.follow_all(&tasks.folder().list().await?.items).await?;
        tracing::info!("serving {}", self.sybra().state_dir().display());

        let mut server = Server::new(self.clone());
        let ended = tokio::select! {
            biased;
            _ = shutdown => Ok(()),
            failed = listener => failed,
            () = server.run(&signals) => Ok(()),
        };
        server.jobs.shutdown().await;
        ended
    }
}

/// What a job is about. There is at most one of each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Topic {
    Task(String),
    Loop(String),
    Notes,
    Sweep,
}

struct Server {
    automation: Automation,
    jobs: JoinSet<Result<()>>,
    topics: HashMap<Id, Topic>,
    /// Until when each topic that failed is left alone, and why it failed.
    resting: HashMap<Topic, (Timestamp, String)>,
    reported: HashSet<Problem>,
    next_sweep: Timestamp,
    now: Timestamp,
}

impl Server {
    fn new(automation: Automation) -> Self {
        let (jobs, topics, resting, reported, next_sweep, now) = Default::default();
        Self { automation, jobs, topics, resting, reported, next_sweep, now }
    }

    async fn run(&mut self, signals: &Signals) {
        loop {
            self.now = Timestamp::now();
            let due = Box::pin(self.pass(signals)).await.unwrap_or_else(|error| {
                tracing::warn!("{error:#}");
                Timestamp::now() + REST
            });
            tokio::select! {
                () = signals.wake.notified() => tokio::time::sleep(SETTLE).await,
                Some(ended) = self.jobs.join_next_with_id() => self.note_end(ended),
                () = sleep_until(due) => {}
            }
        }
    }

    /// Starts whatever is called for, and returns when to look again if nothing else happens.
    async fn pass(&mut self, signals: &Signals) -> Result<Timestamp> {
        let automation = self.automation.clone();
        let (board, changed) = (automation.tasks(), signals.take_sessions());
        let mut tasks = board.folder().list().await?;
        let is_behind = |task: &&Arc<Task>| {
            task.was_moved() || task.agent_session.as_ref().is_some_and(|id| changed.contains(id))
        };
        if board.follow_all(&Vec::from_iter(tasks.items.iter().filter(is_behind).cloned())).await? {
            tasks = board.folder().list().await?;
        }
        let (workflows, loops) =
            (automation.workflows().all().await?, automation.loops().list().await?);
        let problems =
            [tasks.problems, dead_ends(&tasks.items).await?, workflows.problems, loops.problems];
        self.report(problems.concat()).await?;

        self.watch_over(&tasks.items);
        let busy = self.topics.values().filter_map(|topic| match topic {
            Topic::Task(id) => Some(id.as_str()),
            _ => None,
        });
        let limits =
            [automation.settings().max_concurrent, automation.sybra().settings().max_concurrent];
        let (busy, limit) = (busy.collect(), limits.into_iter().flatten().min());
        let is_resting =
            |id: &str| !self.resting.is_empty() && self.is_resting(&Topic::Task(id.into()));
        for Task { id, .. } in
            dispatch::plan(&tasks.items, &workflows.items, &busy, is_resting, limit)
        {
            self.start(Topic::Task(id.clone()), work::take_up(automation.clone(), id.clone()));
        }

        let ticks = loops.items.iter().filter_map(|found| Some((found.next_run_at?, &found.id)));
        let ticks = ticks.filter(|(_, id)| !self.is_resting(&Topic::Loop(id.to_string())));
        let is_free = !self.topics.values().any(|topic| matches!(topic, Topic::Loop(_)));
        let mut next_tick = ticks.min().filter(|_| is_free);
        if let Some((_, id)) = next_tick.take_if(|(due, _)| *due <= Timestamp::now()) {
            let (loops, id) = (automation.loops(), id.clone());
            self.start(Topic::Loop(id.clone()), async move { loops.run_if_due(&id).await });
        }
        if let Err(error) = automation.orchestrator().brief(&tasks.items).await {
            tracing::warn!("cannot brief the orchestrator: {error:#}");
        }
        let rests =
            self.resting.values().map(|(until, _)| *until).filter(|until| *until > self.now);
        Ok(rests.chain(next_tick.map(|(due, _)| due)).fold(self.next_sweep, Timestamp::min))
    }

    /// Starts what the monitors call for.
    fn watch_over(&mut self, tasks: &[Arc<Task>]) {
        let (automation, now) = (self.automation.clone(), self.now);
        let settings = automation.settings();
        let is_lost = |task: &&Arc<Task>| {
            let is_interrupted = task.seen.session == Some(RunState::Interrupted);
            let is_wanted =
                task.status == TaskStatus::InProgress && task.agent_mode == Mode::Headless;
            settings.monitor && is_interrupted && is_wanted && !task.is_in(WorkflowState::Running)
        };
        for task in tasks.iter().filter(is_lost) {
            self.start(
                Topic::Task(task.id.clone()),
                work::recover(automation.clone(), task.id.clone()),
            );
        }
        for task in tasks.iter().filter(|task| task.status.is_closed() && task.has_agent()) {
            self.start(
                Topic::Task(task.id.clone()),
                work::dismiss(automation.clone(), task.clone()),
            );
        }
        let noted = tasks.iter().filter(|task| monitor::note(task, settings, now).is_some());
        let noted = Vec::from_iter(noted.cloned());
        if !noted.is_empty() {
            self.start(Topic::Notes, work::inspect(automation.clone(), noted));
        }
        let interval = settings.monitor_interval.max(Duration::from_secs(1));
        if now >= self.next_sweep || self.next_sweep.since(now) > interval {
            self.next_sweep = now + interval;
            self.start(Topic::Sweep, work::sweep(automation.clone()));
        }
    }

    fn start(&mut self, topic: Topic, job: impl Future<Output = Result<()>> + Send + 'static) {
        if !self.is_resting(&topic) && !self.topics.values().any(|running| *running == topic) {
            self.topics.insert(self.jobs.spawn(job).id(), topic);
        }
    }

    fn is_resting(&self, topic: &Topic) -> bool {
        self.resting
            .get(topic)
            .is_some_and(|(until, _)| *until > self.now && until.since(self.now) <= REST)
    }

    fn note_end(&mut self, ended: Result<(Id, Result<()>), tokio::task::JoinError>) {
        let (id, failure) = match ended {
            Ok((id, result)) => (id, result.err().map(|error| format!("{error:#}"))),
            Err(error) => (error.id(), Some(error.to_string())),
        };
        let Some(topic) = self.topics.remove(&id) else { return };
        let earlier = self.resting.remove(&topic).map(|(_, why)| why);
        if let Some(why) = failure {
            if earlier.as_ref() != Some(&why) {
                tracing::warn!("{}", why.escape_debug());
            }
            self.resting.insert(topic, (Timestamp::now() + REST, why));
        }
    }

    /// Reports each problem once, for as long as it lasts.
    async fn report(&mut self, problems: Vec<Problem>) -> Result<()> {
        for problem in problems.iter().filter(|problem| !self.reported.contains(problem)) {
            tracing::warn!("{}", problem.to_string().escape_debug());
            let entry = AuditEntry::new("file.broken", SYBRA, problem.to_string());
            self.automation.sybra().record(entry).await?;
        }
        self.reported = problems.into_iter().collect();
        Ok(())
    }
}

/// Sleeps until `due` by the system's clock, or until that clock has been set back.
async fn sleep_until(due: Timestamp) {
    let start = Timestamp::now();
    while (start..due).contains(&Timestamp::now()) {
        tokio::time::sleep(due.since(Timestamp::now()).min(NAP)).await;
    }
}
