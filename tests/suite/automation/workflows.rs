//! Checking workflows, and each kind of step.

use async_trait::async_trait;
use sybra::Verdict;
use sybra::backend::{Command, ReviewContext, Reviewer};
use sybra::testing::ScriptedAgent;

use super::*;

const WRONG: &str = "\
trigger:
  on: task.created
  conditions:
    - {field: task.stauts, operator: equals, value: todo}
    - {field: task.status, operator: contains, value: todo}
steps:
  - id: one
    type: run_agent
    position: {x: 1, y: 2}
    config:
      max_retries: 11
      promt: hello
    next:
      - goto: tow
  - id: two
    type: shell
    config:
      command: |
        true
        echo {{shellquote .Task.Title}}
";

#[tokio::test]
async fn each_mistake_is_reported_at_its_line() {
    let office = Office::new().await;
    let file = office.write("workflows/wrong.yaml", WRONG);
    let problems = office.workflows().check("wrong").await.unwrap();
    let expected = [
        (4, "write `task.status`"),
        (5, "use `equals`"),
        (10, "needs `prompt`"),
        (11, "at most 10"),
        (12, "write `prompt`"),
        (14, "write `two`"),
        (20, "write `{{ Task.Title | shellquote }}`"),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, (line, advice)) in problems.iter().zip(expected) {
        assert!(problem.line == line && problem.message.contains(advice), "{problem}");
    }
    assert_eq!(office.workflows().check(file).await.unwrap(), problems);
    let listing = office.workflows().list().await.unwrap();
    assert_eq!(
        listing.items.iter().map(|it| &*it.id).collect::<Vec<_>>(),
        ["implement", "repair-pr"]
    );
}

#[tokio::test]
async fn agents_and_commands_share_one_jailed_tree() {
    let other = |builder: Builder, settings: &mut Settings, _: &mut _| {
        settings.disabled_providers = vec!["claude".into(), "codex".into()];
        builder.provider(ScriptedAgent::new().named("other"))
    };
    let office = Office::with(Lab::new().await, other).await;
    let secret = office.lab.home().join("secret");
    std::fs::write(&secret, "").unwrap();
    let workflow = format!(
        r#"
- id: first
  type: run_agent
  config: {{needs_worktree: true, prompt: "touch a; git add a; git commit -qm First; echo {{{{ Task.ID }}}}"}}
  next: [{{goto: second}}]
- id: second
  type: run_agent
  config: {{provider: cross, role: review, prompt: "git log -1 --format=%s-{{{{ prev.output }}}}"}}
  next: [{{goto: echo}}]
- id: echo
  type: shell
  config:
    command: |
      printf '%s|' {{{{ task.title }}}} "{{{{ task.title }}}}" '{{{{ task.title }}}}' "$SYBRA_TASK_TITLE"; ls
  next: [{{goto: jailed}}]
- {{id: jailed, type: shell, config: {{command: "cat {}"}}, next: [{{goto: slow}}]}}
- {{id: slow, type: shell, config: {{command: sleep 600, timeout_sec: 1}}, next: [{{goto: verify}}]}}
- {{id: verify, type: verify_commits}}
"#,
        secret.display()
    );
    let title = r#"'; touch b; "; touch c; $(touch d) `touch e`"#;
    let task = office.run(&workflow, NewTask::new(title)).await;
    assert_eq!(
        (task.status, &*steps(&task)),
        (TaskStatus::InReview, "first second echo jailed! slow! verify")
    );
    assert_eq!(output(&task, "second"), format!("First-{}", task.id));
    assert_eq!(output(&task, "echo"), format!("{title}|").repeat(4) + "README.md\na");
    let second = &task.agent_runs[1];
    assert_eq!((&*second.provider, second.role.as_deref()), ("other", Some("review")));
}

#[tokio::test]
async fn a_guard_or_a_failure_hands_the_task_to_a_person() {
    let office = Office::new().await;
    for (step, taken, reason) in [
        ("verify_commits", "a!", "changed nothing"),
        ("require_sidecar, config: {sidecar: code_review}", "a!", "code_review is empty"),
        ("run_agent, config: {prompt: '@fail no luck', max_retries: 1}", "a! a!", "no luck"),
        ("run_agent, config: {prompt: '{{ vars.unset }}'}", "", "undefined"),
        ("run_agent, config: {prompt: go, provider: nobody}", "", "nobody"),
    ] {
        let task = office.run(&format!("- {{id: a, type: {step}}}"), NewTask::new("Try")).await;
        assert_eq!(
            (task.status, state(&task), &*steps(&task)),
            (TaskStatus::HumanRequired, Some(WorkflowState::Failed), taken)
        );
        assert!(task.status_reason.as_ref().unwrap().contains(reason), "{task:#?}");
    }
}

/// Takes the place of the reviewer `agent`, and passes any work that has the file `good`.
struct Picky;

#[async_trait]
impl Reviewer for Picky {
    fn name(&self) -> &str {
        "agent"
    }

    async fn review(&self, cx: &dyn ReviewContext) -> sybra::Result<Verdict> {
        let is_good = cx.content("good".as_ref()).await?.is_some();
        Ok(if is_good { Verdict::pass("fine") } else { Verdict::fail("touch good") })
    }
}

async fn picky() -> Office {
    Office::with(Lab::new().await, |builder, _, _| builder.reviewer(Picky)).await
}

#[tokio::test]
async fn only_an_approved_revision_lands() {
    let office = picky().await;
    let work = "- {id: work, type: shell, config: {command: 'touch {{ task.title }}'}, next: [{goto: next}]}\n";
    let review = "- {id: next, type: review, config: {reviewers: [agent]}, next: [{goto: more}]}\n";
    let more = |command| {
        format!(
            "- {{id: more, type: shell, config: {{command: '{command}'}}, next: [{{goto: land}}]}}\n"
        )
    };
    let land = "- {id: land, type: merge, config: {squash: true, message: 'Add {{ task.title }}'}}";
    for (title, middle, status) in [
        (
            "unjudged",
            "- {id: next, type: condition, next: [{goto: land}]}\n".into(),
            TaskStatus::HumanRequired,
        ),
        ("bad", review.to_owned() + &more("true"), TaskStatus::HumanRequired),
        ("good", review.to_owned() + &more("touch after"), TaskStatus::HumanRequired),
        ("good", review.to_owned() + &more("true"), TaskStatus::Done),
    ] {
        assert_eq!(office.lab.sh("ls").await, "README.md");
        let task = office.run(&[work, &middle, land].concat(), NewTask::new(title)).await;
        assert_eq!(task.status, status, "{task:#?}");
    }
    assert_eq!(office.lab.sh("ls; git log -1 --format=%s").await, "README.md\ngood\nAdd good");
}

#[tokio::test]
async fn the_built_in_fixes_what_is_found_and_waits_for_a_person() {
    let office = picky().await;
    let (id, workflows) = (office.add("touch work").await, office.workflows());
    let task = workflows.run("implement", &id).await.unwrap();
    assert_eq!(steps(&task), "implement check review! rounds fix check review");
    assert!(
        task.status == TaskStatus::InReview && task.reviewed && task.status_reason.is_none(),
        "{task:#?}"
    );
    assert!(workflows.act(&id, "merje", []).await.unwrap_err().message().contains("write `merge`"));

    let task =
        workflows.act(&id, "revise", [("note".into(), "touch revised".into())]).await.unwrap();
    assert_eq!(state(&task), Some(WorkflowState::Waiting));
    let session = office.session(&id).await;
    session.exec(Command::shell("touch unseen")).output().await.unwrap();
    assert_eq!(workflows.act(&id, "merge", []).await.unwrap_err().kind(), ErrorKind::Unreviewed);
    session.review().await.unwrap().mark_seen().await.unwrap();
    office.lab.sh("echo mine >work").await;
    let refused = workflows.act(&id, "merge", []).await.unwrap();
    assert_eq!(state(&refused), Some(WorkflowState::Waiting));
    assert!(refused.status_reason.unwrap().contains("work"));
    office.lab.sh("rm work").await;
    assert_eq!(workflows.act(&id, "merge", []).await.unwrap().status, TaskStatus::Done);
    assert_eq!(office.lab.sh("echo *").await, "README.md good revised unseen work");
    assert_eq!(workflows.act(&id, "merge", []).await.unwrap_err().kind(), ErrorKind::WrongState);
}

#[tokio::test]
async fn a_person_can_take_a_task_out_of_its_workflow() {
    let office = picky().await;
    let (id, workflows) = (office.add(WAIT).await, office.workflows());
    let kill = async {
        office.waiting_tree(&id).await;
        office.session(&id).await.kill().await.unwrap();
    };
    let task = tokio::join!(workflows.run("implement", &id), kill).0.unwrap();
    assert_eq!(
        (task.status, state(&task)),
        (TaskStatus::HumanRequired, Some(WorkflowState::Failed))
    );

    let id = office.add("touch good").await;
    workflows.run("implement", &id).await.unwrap();
    let session = office.session(&id).await;
    let approved = session.review().await.unwrap().approve_as("tester").await.unwrap();
    session.merge(&approved, sybra::Merge::default()).await.unwrap();
    let task = office.task(&id).await;
    assert_eq!((task.status, state(&task)), (TaskStatus::Done, Some(WorkflowState::Completed)));
}
