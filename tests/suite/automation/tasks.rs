//! A task follows its session, with no `serve` running.

use std::sync::Arc;

use async_trait::async_trait;
use sybra::automation::{ActivityQuery, ActivitySummary, ProjectChange, TaskType};
use sybra::backend::{
    Credentials, Input, Install, ModelRoute, Outcome, Provider, ProviderCapabilities, RunContext,
};
use sybra::{HostEnv, Merge, Mode};

use super::*;

async fn merge(session: &Session) {
    let approved = session.review().await.unwrap().approve_as("tester").await.unwrap();
    session.merge(&approved, Merge::squash()).await.unwrap();
}

#[tokio::test]
async fn the_status_follows_the_run_until_it_lands() {
    let office = Office::new().await;
    let id = office.add(&format!("{WAIT}; echo finished")).await;
    let session = office.tasks().start(&id).await.unwrap();
    assert_eq!(office.task(&id).await.status, TaskStatus::InProgress);
    assert_eq!(office.tasks().start(&id).await.unwrap_err().kind(), ErrorKind::WrongState);

    let file = office.task(&id).await.file;
    office.release(&id).await;
    let says_so = async || {
        std::fs::read_to_string(&file).unwrap().contains("status: in-review").then_some(())
    };
    poll(says_so).await.expect("the owner writes the file unasked");
    let run = office.task(&id).await.agent_runs.remove(0);
    assert_eq!((&*run.state, run.result.as_deref()), ("idle", Some("finished")));

    merge(&session).await;
    session.remove().await.unwrap();
    let task = office.task(&id).await;
    assert!(task.status == TaskStatus::Done && task.closed_at.is_some(), "{task:#?}");
    let summary =
        ActivitySummary::of(&office.tasks().activity(ActivityQuery::default()).await.unwrap());
    assert_eq!((summary.tasks_created, summary.tasks_completed, summary.agent_runs), (1, 1, 1));
}

#[tokio::test]
async fn a_setback_asks_for_a_person_and_their_word_stands() {
    let office = Office::new().await;
    let id = office.add(WAIT).await;
    let session = office.tasks().start(&id).await.unwrap();
    office.waiting_tree(&id).await;
    session.kill().await.unwrap();
    let task = office.task(&id).await;
    assert_eq!(
        (task.status, task.status_reason.as_deref()),
        (TaskStatus::HumanRequired, Some("its agent was killed"))
    );

    let again = TaskChange::default().status(TaskStatus::Todo).body("ls\n@fail no luck");
    assert_eq!(office.tasks().update(&id, again).await.unwrap().status_reason, None);
    assert_eq!(office.tasks().start(&id).await.unwrap().id(), session.id());
    let task = office.reaches(&id, TaskStatus::HumanRequired).await;
    assert_eq!(
        task.agent_runs.iter().map(|run| &*run.state).collect::<Vec<_>>(),
        ["killed", "failed"]
    );

    session.send("true").await.unwrap();
    office.reaches(&id, TaskStatus::InReview).await;
    assert_eq!(office.set(&id, TaskStatus::Testing).await.status, TaskStatus::Testing);
}

#[tokio::test]
async fn closing_a_task_stops_its_agent() {
    let office = Office::new().await;
    let id = office.add("@stall").await;
    let session = office.tasks().start(&id).await.unwrap();
    assert_eq!(office.set(&id, TaskStatus::Cancelled).await.status, TaskStatus::Cancelled);
    assert_eq!(session.info().await.unwrap().status, Status::Stopped);
}

#[tokio::test]
async fn work_on_a_deleted_task_ends_and_touches_no_other() {
    let office = Office::new().await;
    office.write("tasks/t1.md", format!("---\ntitle: One\n---\n{WAIT}"));
    let other = office.write("tasks/t10.md", "---\ntitle: Ten\n---\n");
    let (workflows, delete) = (office.workflows(), async {
        office.waiting_tree("t1").await;
        let session = office.session("t1").await;
        office.tasks().delete("t1").await.map(|()| session).unwrap()
    });
    let (ran, session) = tokio::join!(workflows.run("implement", "t1"), delete);
    assert_eq!(ran.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(session.info().await.unwrap().status, Status::Stopped);
    assert_eq!(std::fs::read_to_string(other).unwrap(), "---\ntitle: Ten\n---\n");
}

#[tokio::test]
async fn the_posture_is_the_tasks_and_an_empty_list_grants_nothing() {
    let office = Office::with(Lab::new().await, |builder, settings, _| {
        settings.ask = Ask::Yellow;
        builder
    });
    let office = office.await;
    for (script, required, allowed, asks) in [
        ("ls", Some(true), &[][..], true),
        ("ls", None, &[], false),
        ("touch a", None, &[], true),
        ("touch a", Some(true), &["Bash(touch *)"], false),
        ("touch a", Some(false), &[], false),
    ] {
        let new = NewTask::new("Ask")
            .body(format!("@next\n{script}"))
            .allowed_tools(allowed.iter().copied());
        let task = office.tasks().create(new.require_permissions(required)).await.unwrap();
        let session = office.tasks().start(&task.id).await.unwrap();
        let mut asked = false;
        while session.paused().await.unwrap().status.needs_person() {
            let request = session.requests().await.unwrap().remove(0);
            asked |= request.summary.contains(script);
            office.sybra().answer(request.id, sybra::Answer::approve()).await.unwrap();
        }
        assert_eq!(asked, asks, "{script} {required:?}");
    }
}

#[tokio::test]
async fn only_research_can_do_without_a_repository() {
    let office = Office::with(Lab::new().await, |builder, _, own| {
        own.repository = None;
        builder
    });
    let office = office.await;
    let (id, tasks) = (office.add("true").await, office.tasks());
    let refusal = tasks.start_in(&id, office.lab.home()).await.unwrap_err();
    assert_eq!(
        (refusal.kind(), office.task(&id).await.status),
        (ErrorKind::Repository, TaskStatus::Todo)
    );
    tasks.update(&id, TaskChange::default().task_type(TaskType::Research)).await.unwrap();
    assert_eq!(tasks.start(&id).await.unwrap().settled().await.unwrap().repo, None);
}

#[tokio::test]
async fn a_project_is_a_folder_or_a_clone_that_is_kept_fresh() {
    let office = Office::new().await;
    let (projects, repo) = (office.projects(), office.lab.repo());
    let local = projects.create(repo.to_str().unwrap()).await.unwrap();
    assert_eq!(local.clone_path, repo);
    projects.delete(&local.id).await.unwrap();
    assert!(projects.create(format!("file://{}/a/none", repo.display())).await.is_err());

    let project = projects.create(format!("file://{}", repo.display())).await.unwrap();
    assert!(project.id == local.id && project.clone_path.starts_with(office.lab.state_dir()));
    projects
        .update(&project.id, ProjectChange::default().setup_commands(["cp later set-up"]))
        .await
        .unwrap();
    office.lab.commit("later", "fresh").await;
    let new = NewTask::new("Read").body("cat set-up").project(project.id.to_uppercase());
    let task = office.tasks().create(new).await.unwrap();
    let session = office.tasks().start(task.id).await.unwrap();
    assert_eq!(session.settled().await.unwrap().result.unwrap().trim(), "fresh");
}

/// An interactive agent that is done with each message at once, and stays.
struct Companion;

#[async_trait]
impl Provider for Companion {
    fn name(&self) -> &str {
        "scripted"
    }

    fn capabilities(&self) -> ProviderCapabilities {
        let mut can = ProviderCapabilities::default();
        can.interactive = true;
        can
    }

    fn locate(&self, _: &HostEnv) -> sybra::Result<Install> {
        Ok(Install::new("/bin/sh", Vec::new()))
    }

    async fn route(
        &self,
        _: &HostEnv,
        _: &dyn Credentials,
    ) -> sybra::Result<Option<Arc<dyn ModelRoute>>> {
        Ok(None)
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> sybra::Result<()> {
        while let Some(Input::Message(message)) = cx.next_input().await {
            cx.delivered(&message).await;
            cx.settle(Outcome::Finished(String::new())).await;
        }
        Ok(())
    }
}

#[tokio::test]
async fn an_interactive_task_is_the_users_to_move() {
    let office = Office::with(Lab::new().await, |builder, _, _| builder.provider(Companion)).await;
    let id =
        office.tasks().create(NewTask::new("Pair up").mode(Mode::Interactive)).await.unwrap().id;
    let session = office.tasks().start(&id).await.unwrap();
    assert_eq!(session.settled().await.unwrap().status, Status::Idle);
    assert_eq!(office.task(&id).await.status, TaskStatus::InProgress);
    session.kill().await.unwrap();
    let task = office.task(&id).await;
    assert_eq!((task.status, &*task.agent_runs[0].state), (TaskStatus::InProgress, "killed"));
}
