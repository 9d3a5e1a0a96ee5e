//! The user's branch, the agent's `HEAD` and the base, as each of them moves.

use sybra::Merge;

use super::Bench;

#[tokio::test]
async fn the_agent_builds_on_what_the_user_commits_in_the_worktree() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.commit("first").await;
    job.outside("echo mine >mine; git add mine; git commit -qm Mine").await;
    assert_eq!(job.inside("git log -1 --format=%s; git status --porcelain").await, "Mine");
    job.commit("last").await;
    assert_eq!(
        job.outside("git log -3 --format=%s; git status -s").await,
        "Add last\nMine\nAdd first"
    );
}

#[tokio::test]
async fn the_files_follow_a_commit_that_was_added_from_outside() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    bench.sh("git checkout -q --detach; echo far >far; git add far; git commit -qm Far").await;
    bench.sh(&format!("git update-ref refs/heads/{} HEAD; git checkout -q main", job.branch)).await;
    assert_eq!(job.inside("cat far; git status --porcelain").await, "far");
    assert_eq!(job.outside("git status --porcelain").await, "");
}

#[tokio::test]
async fn a_soft_reset_by_the_user_keeps_the_files() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.commit("work").await;
    job.outside("git reset -q --soft HEAD~").await;
    assert_eq!(job.inside("git status --porcelain").await, "?? work");
}

#[tokio::test]
async fn a_branch_that_both_have_moved_is_not_overwritten() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    let script = "echo a >a; git add a; git commit -qm Agent; echo; read go";
    let (mut process, execution) =
        job.exec(sybra::backend::Command::shell(script)).start().await.unwrap();
    tokio::io::AsyncReadExt::read_u8(process.stdout.as_mut().unwrap()).await.unwrap();
    let users = job.outside("git commit -q --allow-empty -m User; git rev-parse HEAD").await;
    drop(process);
    execution.finish().await.unwrap();

    assert_eq!(job.changed().await, ["a"]);
    assert_eq!(job.outside("git rev-parse HEAD").await, users);
    job.inside(&format!("git merge -q -m Both user/{}", job.branch)).await;
    assert_eq!(job.outside("git log -1 --format=%s; git status --porcelain").await, "Both");
}

#[tokio::test]
async fn the_base_follows_whoever_takes_in_upstream_commits() {
    let bench = Bench::new().await;
    let mut jobs = Vec::new();
    for _ in 0..4 {
        jobs.push(bench.session().await);
        jobs.last().unwrap().commit("work").await;
    }
    bench.commit("upstream", "new\n").await;
    jobs[0].inside("git rebase -q main").await;
    jobs[1].inside("git merge -q -m Merge main").await;
    jobs[2].outside("git rebase -q main").await;
    jobs[3].outside("git merge -q -m Merge main").await;
    let main = bench.sh("git rev-parse main").await;
    for job in &jobs {
        assert_eq!(job.changed().await, ["work"]);
        assert_eq!(job.info().await.unwrap().base.unwrap().as_str(), main);
        assert_eq!(job.inside("cat upstream; git status --porcelain").await, "new");
    }

    jobs[1].inside("git reset -q --hard HEAD^").await;
    assert_eq!(jobs[1].changed().await, ["work"], "undoing the merge moves the base back");
}

#[tokio::test]
async fn the_agent_cannot_move_the_base_to_hide_a_change() {
    let bench = Bench::new().await;
    bench.commit("fix", "important\n").await;
    let job = bench.session().await;
    job.inside("git reset -q --hard HEAD~").await;
    assert_eq!(job.changed().await, ["fix"]);

    job.inside("git reset -q --hard main").await;
    job.commit("hidden").await;
    job.inside("git branch -f main HEAD; git update-ref refs/remotes/origin/main HEAD").await;
    job.commit("shown").await;
    assert_eq!(job.changed().await, ["hidden", "shown"]);
}

#[tokio::test]
async fn work_after_a_merge_is_reviewed_and_merged_by_itself() {
    for how in [Merge::squash, Merge::default, Merge::rebase] {
        let bench = Bench::new().await;
        let job = bench.session().await;
        job.commit("one").await;
        job.inside("echo draft >two").await;
        job.land(how()).await;
        assert!(job.changed().await.is_empty());

        job.inside("echo final >two; git add two; git commit -qm Finish").await;
        assert_eq!(job.changed().await, ["two"]);
        job.assert_holds("Finish").await;
        job.land(how()).await;
        assert_eq!(bench.sh("cat one two").await, "one\nfinal");
        job.remove().await.unwrap();
    }
}
