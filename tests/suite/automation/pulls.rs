//! A task's pull request, from opening it to its merge, through the real `gh`.

use super::forge::Forge;
use super::*;

#[tokio::test]
async fn a_pull_request_is_opened_repaired_once_and_followed_until_it_is_merged() {
    let mut lab = Lab::new().await;
    let forge = Forge::behind(&mut lab).await;
    let office = Office::with(lab, |builder, _, own| {
        own.monitor_interval = Duration::from_secs(1);
        builder
    });
    let office = office.await;
    let issue = "http://github.localhost/acme/app/issues/3";
    let new = NewTask::new("Add a file").body("touch work").tags(["noreview"]).issue(issue);
    let (id, workflows) = (office.tasks().create(new).await.unwrap().id, office.workflows());
    let branch = workflows.run("implement", &id).await.unwrap().branch.unwrap();
    forge.set(7, "ada", "not opened yet", "CLOSED", "SUCCESS");
    let task = workflows.act(&id, "pr", []).await.unwrap();
    assert_eq!((task.status, task.pr_number), (TaskStatus::InReview, Some(7)), "{task:#?}");
    assert_eq!(forge.changes().last().unwrap().1["body"], format!("Some text\n\nCloses {issue}"));

    forge.set(7, "ada", &branch, "OPEN", "FAILURE");
    let serving = office.serve();
    let task = office.when(&id, |task| state(task) == Some(WorkflowState::Waiting)).await;
    let repair = task.agent_runs.last().unwrap();
    assert!(
        repair.role.as_deref() == Some("pr-fix")
            && repair.prompt.as_ref().unwrap().contains("- tests")
    );
    assert_eq!(workflows.act(&id, "pr", []).await.unwrap().status, TaskStatus::InReview);
    assert_eq!(
        office.lab.sh(&format!("git -C ../remote.git ls-tree --name-only {branch}")).await,
        "README.md\nwork"
    );

    forge.set(7, "ada", &branch, "MERGED", "FAILURE");
    assert_eq!(office.reaches(&id, TaskStatus::Done).await.agent_runs.len(), 2);
    serving.stop().await;
}

#[tokio::test]
async fn a_pull_request_that_an_agent_mentions_is_linked_only_if_it_is_of_its_branch() {
    let mut lab = Lab::new().await;
    let forge = Forge::behind(&mut lab).await;
    let office = Office::with(lab, |builder, _, _| builder).await;
    let steps = "steps:
  - id: work
    type: run_agent
    config: {needs_worktree: true, prompt: 'echo https://forge.test/a/b/pull/12'}
    next: [{goto: link}]
  - {id: link, type: link_pr_and_review}";
    office.write("workflows/link.yaml", steps);
    let (id, workflows) = (office.add("").await, office.workflows());
    forge.set(12, "ada", "of-another", "CLOSED", "SUCCESS");
    let task = workflows.run("link", &id).await.unwrap();
    assert_eq!(task.pr_number, None);

    forge.set(12, "ada", &task.branch.unwrap(), "CLOSED", "SUCCESS");
    assert_eq!(workflows.run("link", &id).await.unwrap().pr_number, Some(12));
}
