//! Tasks, workflows, loops and the orchestrator. The scripted agent runs a task's body as a script.

mod files;
pub mod forge;
mod loops;
mod pulls;
mod serve;
mod tasks;
mod tools;
mod workflows;

use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use futures::TryStreamExt;
use sybra::automation::{
    Automation, AutomationSettings, NewTask, Task, TaskChange, TaskStatus, WorkflowState,
};
use sybra::testing::{Lab, Script, Turn};
use sybra::{Ask, Builder, ErrorKind, EventKind, Session, Settings, Status};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// A lab whose default agent is the scripted one, which asks for nothing.
struct Office {
    lab: Lab,
    automation: Automation,
}

impl Deref for Office {
    type Target = Automation;

    fn deref(&self) -> &Automation {
        &self.automation
    }
}

/// A running `serve`.
struct Serving(oneshot::Sender<()>, JoinHandle<sybra::Result<()>>);

impl Serving {
    async fn stop(self) {
        drop(self.0);
        self.1.await.unwrap().unwrap();
    }
}

impl Office {
    async fn new() -> Self {
        Self::with(Lab::new().await, |builder, _, _| builder).await
    }

    async fn with(
        lab: Lab,
        change: impl FnOnce(Builder, &mut Settings, &mut AutomationSettings) -> Builder,
    ) -> Self {
        let (mut settings, mut own) = (Settings::default(), AutomationSettings::default());
        (settings.provider, settings.ask) = (Some("scripted".into()), Ask::Never);
        own.repository = Some(lab.repo());
        let builder = change(lab.builder(), &mut settings, &mut own).settings(settings);
        Self { automation: Automation::open(builder, own).await.unwrap(), lab }
    }

    /// Ends this process's agents in good order, and comes back as another process.
    async fn restart(self) -> Self {
        self.sybra().shutdown(Duration::ZERO).await;
        Self::with(self.lab, |builder, _, _| builder).await
    }

    fn serve(&self) -> Serving {
        let (automation, (stop, stopped)) = (self.automation.clone(), oneshot::channel());
        Serving(stop, tokio::spawn(async move { automation.serve(stopped).await }))
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.lab.state_dir().join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        // A file appears whole, so that no test reads half of one.
        let draft = file.with_file_name(".draft");
        std::fs::write(&draft, content).and_then(|()| std::fs::rename(draft, &file)).unwrap();
        file
    }

    async fn add(&self, script: &str) -> String {
        self.tasks().create(NewTask::new("Some work").body(script)).await.unwrap().id
    }

    async fn task(&self, id: &str) -> Task {
        self.tasks().get(id).await.unwrap()
    }

    async fn set(&self, id: &str, status: TaskStatus) -> Task {
        self.tasks().update(id, TaskChange::default().status(status)).await.unwrap()
    }

    async fn session(&self, id: &str) -> Session {
        self.sybra().get(self.task(id).await.agent_session.unwrap()).await.unwrap()
    }

    async fn when(&self, id: &str, holds: impl Fn(&Task) -> bool) -> Task {
        let found = poll(async || Some(self.task(id).await).filter(&holds)).await;
        match found {
            Some(task) => task,
            None => panic!("it stayed at {:#?}", self.task(id).await),
        }
    }

    async fn reaches(&self, id: &str, status: TaskStatus) -> Task {
        self.when(id, |task| task.status == status && state(task) != Some(WorkflowState::Running))
            .await
    }

    /// Runs a workflow with these steps on a new task.
    async fn run(&self, steps: &str, task: NewTask) -> Task {
        self.write("workflows/w.yaml", format!("steps:\n{steps}"));
        let task = self.tasks().create(task).await.unwrap();
        self.workflows().run("w", task.id).await.unwrap()
    }
}

async fn poll<T>(mut find: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let search = async {
        loop {
            match find().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(120), search).await.ok()
}

fn state(task: &Task) -> Option<WorkflowState> {
    task.workflow.as_ref().map(|run| run.state)
}

/// The ids of the steps taken, with `!` after each that failed.
fn steps(task: &Task) -> String {
    let history = &task.workflow.as_ref().unwrap().step_history;
    let mark = |failed| if failed { "!" } else { "" };
    let ids =
        history.iter().map(|it| format!("{}{}", it.step_id, mark(it.status.as_str() == "failed")));
    ids.collect::<Vec<_>>().join(" ")
}

fn output(task: &Task, step: &str) -> String {
    task.workflow.as_ref().unwrap().variables[&format!("step.{step}.output")].clone()
}

/// Whether each of a session's tool calls failed, and what it returned.
async fn tool_results(session: &Session) -> Vec<(bool, String)> {
    let events: Vec<_> = session.history(1).try_collect().await.unwrap();
    let result = |event: sybra::Event| match event.kind {
        EventKind::ToolResult { output, is_error, .. } => Some((is_error, output)),
        _ => None,
    };
    events.into_iter().filter_map(result).collect()
}

/// A script that says it has begun, and then waits for the file `go` in its tree.
const WAIT: &str = "echo >>begun; until test -e go; do sleep 0.1; done";

impl Office {
    /// The tree of a task whose [`WAIT`] has begun.
    async fn waiting_tree(&self, id: &str) -> PathBuf {
        self.when(id, |task| !task.agent_runs.is_empty()).await;
        let tree = self.session(id).await.info().await.unwrap().worktree.unwrap();
        poll(async || tree.join("begun").exists().then_some(())).await.unwrap();
        tree
    }

    async fn release(&self, id: &str) {
        std::fs::write(self.waiting_tree(id).await.join("go"), "").unwrap();
    }
}
