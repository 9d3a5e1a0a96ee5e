//! The scheduler: what it starts, when, and after a restart.

use sybra::automation::Priority;
use sybra::{AuditQuery, Mode};

use super::*;

/// Replaces the built-in with one agent step.
const PLAIN: &str = "
id: implement
trigger: {on: task.status_changed, conditions: [{field: task.status, operator: equals, value: in-progress}]}
steps: [{id: work, type: run_agent, config: {prompt: '{{ task.body }}'}}]";

async fn plain(limit: u32) -> Office {
    let office = Office::with(Lab::new().await, |builder, _, own| {
        own.max_concurrent = Some(limit);
        builder
    });
    let office = office.await;
    office.write("workflows/implement.yaml", PLAIN);
    office
}

async fn audited(office: &Office, kind: &str) -> Vec<String> {
    let mut query = AuditQuery::default();
    query.kind = Some(kind.into());
    office.sybra().audit(query).await.unwrap().into_iter().map(|entry| entry.summary).collect()
}

#[tokio::test]
async fn ready_tasks_start_in_order_and_one_broken_file_stops_nothing() {
    let office = plain(1).await;
    let add = async |task: NewTask| office.tasks().create(task).await.unwrap().id;
    let low = add(NewTask::new("low").body("true").priority(Priority::Low)).await;
    let high = add(NewTask::new("high").body(WAIT).priority(Priority::High)).await;
    let blocked =
        add(NewTask::new("blocked").body("true").priority(Priority::Urgent).depends_on([&high]))
            .await;
    let by_hand = add(NewTask::new("by hand").mode(Mode::Interactive)).await;
    let new = add(NewTask::new("new").body("true").status(TaskStatus::New)).await;
    for broken in ["tasks/broken.md", "workflows/broken.yaml", "loop-agents/broken.yaml"] {
        office.write(broken, "---\n[\n---\n");
    }

    let serving = office.serve();
    office.waiting_tree(&high).await;
    let second = office.automation.serve(async {}).await;
    assert_eq!(
        (second.unwrap_err().kind(), office.task(&low).await.status),
        (ErrorKind::Busy, TaskStatus::Todo)
    );
    office.release(&high).await;
    office.reaches(&low, TaskStatus::InReview).await;
    office.set(&high, TaskStatus::Done).await;
    office.reaches(&blocked, TaskStatus::InReview).await;
    office.set(&new, TaskStatus::InProgress).await;
    office.reaches(&new, TaskStatus::InReview).await;
    office.write("tasks/mine.md", "---\ntitle: mine\n---\ntrue\n");
    office.reaches("mine", TaskStatus::InReview).await;
    serving.stop().await;

    assert_eq!(audited(&office, "agent.started").await, ["high", "low", "blocked", "new", "mine"]);
    assert_eq!(office.task(&by_hand).await.status, TaskStatus::Todo);
    assert_eq!(
        audited(&office, "file.broken").await.iter().filter(|it| it.contains("/broken.")).count(),
        3
    );
}

#[tokio::test]
async fn a_restart_resumes_each_lost_agent_and_starts_none_twice() {
    let office = plain(2).await;
    let (direct, stepped) = (office.add(WAIT).await, office.add(WAIT).await);
    office.tasks().start(&direct).await.unwrap();
    let serving = office.serve();
    office.waiting_tree(&direct).await;
    office.waiting_tree(&stepped).await;
    serving.stop().await;

    let office = office.restart().await;
    assert!(office.task(&direct).await.status_reason.unwrap().contains("lost"));
    let serving = office.serve();
    for id in [&direct, &stepped] {
        office.release(id).await;
        assert_eq!(office.reaches(id, TaskStatus::InReview).await.agent_runs.len(), 1);
    }
    office
        .when(&direct, |task| task.monitor_notes.iter().any(|note| note.kind == "recovered"))
        .await;
    assert!(office.task(&stepped).await.workflow.unwrap().recovered);
    assert_eq!(office.sybra().list().await.unwrap().len(), 2);
    serving.stop().await;
}

#[tokio::test]
async fn closing_a_task_in_an_editor_stops_its_agent() {
    let office = plain(2).await;
    let (direct, stepped) = (office.add(WAIT).await, office.add(WAIT).await);
    office.tasks().start(&direct).await.unwrap();
    let serving = office.serve();
    for id in [&direct, &stepped] {
        office.waiting_tree(id).await;
        let Task { file, .. } = office.when(id, |task| task.agent_runs[0].prompt.is_some()).await;
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, text.replace("\nstatus: in-progress", "\nstatus: cancelled")).unwrap();
        let is_stopped = |task: &Task| task.agent_runs[0].state == "stopped";
        let Task { file, .. } =
            poll(async || office.tasks().get(id).await.ok().filter(is_stopped)).await.unwrap();
        assert!(std::fs::read_to_string(file).unwrap().contains("\nstatus: cancelled"));
    }
    serving.stop().await;
}

#[tokio::test]
async fn workflows_hand_a_task_on_but_not_for_ever() {
    let office = Office::new().await;
    for (from, to) in [("planning", "testing"), ("testing", "planning")] {
        let trigger = format!(
            "{{on: task.status_changed, conditions: [{{field: task.status, operator: equals, value: {from}}}]}}"
        );
        let steps = format!("[{{id: move, type: set_status, config: {{status: {to}}}}}]");
        office.write(
            &format!("workflows/{from}.yaml"),
            format!("trigger: {trigger}\nsteps: {steps}"),
        );
    }
    let id = office
        .tasks()
        .create(NewTask::new("Bounce").status(TaskStatus::Planning))
        .await
        .unwrap()
        .id;
    let serving = office.serve();
    let task = office.reaches(&id, TaskStatus::HumanRequired).await;
    assert!(task.status_reason.unwrap().contains("keep starting"));
    serving.stop().await;
}

#[tokio::test]
async fn the_monitors_comment_on_stalled_and_failing_work() {
    let office = plain(2).await;
    office.write(
        "tasks/old.md",
        "---\ntitle: Old\nstatus: plan-review\nupdated_at: 2020-01-01\n---\n",
    );
    let id = office.add("@fail the disk is full").await;
    let serving = office.serve();
    let old = office.when("old", |task| !task.monitor_notes.is_empty()).await;
    assert!(old.monitor_notes[0].text.starts_with("it has been plan-review for"));

    for _ in 0..2 {
        assert_eq!(office.reaches(&id, TaskStatus::HumanRequired).await.monitor_notes, []);
        office.set(&id, TaskStatus::Todo).await;
    }
    let task = office.when(&id, |task| !task.monitor_notes.is_empty()).await;
    let note = &task.monitor_notes[0].text;
    assert!(note.contains("change its prompt") && note.contains("the disk is full"), "{note}");
    serving.stop().await;
    assert_eq!(office.task("old").await.monitor_notes.len(), 1);
}
