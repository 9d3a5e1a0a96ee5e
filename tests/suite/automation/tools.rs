//! What the orchestrator and a task's agent can and cannot do, with the real agent.

use serde_json::{Value, json};
use sybra::automation::Priority;

use super::*;

async fn with_real_agent(script: Script) -> Office {
    let real = |builder, settings: &mut Settings, _: &mut _| {
        settings.provider = None;
        builder
    };
    Office::with(Lab::with_script(script).await, real).await
}

/// The host tools that the model was last offered.
fn offered(office: &Office) -> String {
    let request = office.lab.model().requests().pop().unwrap();
    let names =
        request.body["tools"].as_array().unwrap().iter().filter_map(|tool| tool["name"].as_str());
    let mut names: Vec<_> = names.filter_map(|name| Some(name.rsplit_once("__")?.1)).collect();
    names.sort();
    names.join(" ")
}

fn task_file(office: &Office, id: &str, keys: &str) {
    office.write(&format!("tasks/{id}.md"), format!("---\ntitle: Task {id}\n{keys}\n---\n"));
}

#[tokio::test]
async fn the_orchestrator_is_silent_until_there_is_news_and_then_dispatches() {
    let triage = json!({ "id": "a", "status": "todo", "priority": "high", "tags": ["small"] });
    let script = Script::new([])
        .on("Task a is new", [Turn::host_tool("task_update", triage)])
        .on("Why?", [Turn::text("It was clear.")]);
    let office = with_real_agent(script).await;
    office.write(
        "workflows/note.yaml",
        "trigger: {on: task.status_changed}\nsteps: [{id: a, type: condition}]",
    );
    let orchestrator = office.orchestrator();
    assert_eq!(orchestrator.say("Hello").await.unwrap_err().kind(), ErrorKind::WrongState);
    let session = orchestrator.start().await.unwrap();
    let serving = office.serve();
    task_file(&office, "other", "");
    office.reaches("other", TaskStatus::InReview).await;
    assert!(
        office.lab.model().requests().is_empty() && session.info().await.unwrap().runs.is_empty()
    );

    task_file(&office, "a", "status: new");
    assert_eq!(office.reaches("a", TaskStatus::InReview).await.priority, Some(Priority::High));
    assert_eq!(session.settled().await.unwrap().owner_pid, None);
    orchestrator.stop().await.unwrap();
    assert!(orchestrator.session().await.unwrap().is_none());

    assert_eq!(orchestrator.start().await.unwrap().id(), session.id());
    let reply = orchestrator.say("Why?").await.unwrap().settled().await.unwrap();
    assert_eq!(reply.result.as_deref(), Some("It was clear."));
    let last = office.lab.model().requests().pop().unwrap().body.to_string();
    assert_eq!(last.matches("Task a is new").count(), 1);
    serving.stop().await;
}

/// Makes each call, and checks whether it is accepted.
fn attempts(calls: &[(&str, Value, bool)]) -> (Script, Vec<bool>) {
    let turns = calls.iter().map(|(tool, input, _)| Turn::host_tool(*tool, input.clone()));
    (Script::new(turns), calls.iter().map(|(.., is_accepted)| *is_accepted).collect())
}

async fn assert_accepts(session: &Session, expected: &[bool]) {
    session.settled().await.unwrap().into_result().unwrap();
    let results = tool_results(session).await;
    assert_eq!(Vec::from_iter(results.iter().map(|(failed, _)| !failed)), expected, "{results:#?}");
}

#[tokio::test]
async fn the_orchestrator_can_loosen_and_land_nothing() {
    let update = |input| ("task_update", input, false);
    let (script, expected) = attempts(&[
        update(json!({ "id": "new", "require_permissions": false })),
        update(json!({ "id": "new", "status": "done" })),
        update(json!({ "id": "new", "tags": ["small", "noreview"] })),
        update(json!({ "id": "new", "tags": ["large"] })),
        update(json!({ "id": "trusted", "title": "Something else" })),
        update(json!({ "id": "capped", "status": "todo" })),
        ("task_update", json!({ "id": "trusted", "priority": "low" }), true),
        ("task_create", json!({ "title": "More", "allowed_tools": ["Bash"] }), false),
        (
            "task_create",
            json!({ "title": "More\nrequire_permissions: false", "body": "---\n{{ 1 }}" }),
            true,
        ),
        ("pr_merge", json!({ "number": 1 }), false),
    ]);
    let office = with_real_agent(script).await;
    task_file(&office, "new", "status: new\ntags: [small]");
    task_file(&office, "trusted", "status: new\nrequire_permissions: false");
    task_file(&office, "capped", "status: human-required");
    let before = office.lab.sh("cd ../state/tasks; cat new.md capped.md").await;

    office.orchestrator().start().await.unwrap();
    assert_accepts(&office.orchestrator().say("Try").await.unwrap(), &expected).await;
    let tools = "audit_log pr_checks pr_list session_get session_list session_stop task_create task_get task_list task_update";
    assert_eq!(offered(&office), tools);
    assert_eq!(office.lab.sh("cd ../state/tasks; cat new.md capped.md").await, before);
    let made = office.tasks().list().await.unwrap().items.pop().unwrap();
    assert_eq!((made.status, made.require_permissions), (TaskStatus::New, None));
}

#[tokio::test]
async fn a_tasks_agent_reports_on_its_own_task_and_no_more() {
    let (script, expected) = attempts(&[
        ("task_report", json!({ "status": "done" }), false),
        ("task_report", json!({ "status": "todo" }), false),
        (
            "task_report",
            json!({ "plan": "Do it", "status": "human-required", "status_reason": "Which?" }),
            true,
        ),
        ("task_create", json!({ "title": "Follow up" }), true),
    ]);
    let office = with_real_agent(script).await;
    let named =
        ["task_report", "task_create", "task_update", "pr_merge", "pr_approve", "session_stop"];
    let new = NewTask::new("Work").require_permissions(true).allowed_tools(named);
    let id = office.tasks().create(new).await.unwrap().id;
    assert_accepts(&office.tasks().start(&id).await.unwrap(), &expected).await;
    assert_eq!(offered(&office), "task_create task_report");
    let task = office.task(&id).await;
    assert_eq!((task.status, task.plan.as_deref()), (TaskStatus::HumanRequired, Some("Do it")));
    assert!(task.cost() > sybra::Usd::ZERO);
    assert_eq!(office.tasks().list().await.unwrap().items[1].require_permissions, Some(true));

    office.lab.model().set(Script::new([]));
    office.sybra().conversation("Hello").start().await.unwrap().settled().await.unwrap();
    assert_eq!(offered(&office), "");
}

#[tokio::test]
async fn a_step_ends_when_its_agent_reports_the_awaited_status() {
    let report =
        Turn::host_tool("task_report", json!({ "plan": "A plan", "status": "plan-review" }));
    let office = with_real_agent(Script::new([report, Turn::text("thinking").stall()])).await;
    let workflow = "\
        - {id: plan, type: run_agent, config: {prompt: Plan, wait_for_status: plan-review}, next: [{goto: has}]}\n\
        - {id: has, type: require_sidecar, config: {sidecar: plan}}";
    let task = office.run(workflow, NewTask::new("Think")).await;
    assert_eq!((task.status, &*steps(&task)), (TaskStatus::PlanReview, "plan has"));
}
