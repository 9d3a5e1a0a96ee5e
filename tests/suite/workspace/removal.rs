//! Removal refuses to drop work, and whatever it takes can be restored.

use sybra::backend::Command;
use sybra::{Ask, AuditQuery, ErrorKind, Merge, Status};

use super::{Bench, names};

const NESTED: &str = "git init -q lib; cd lib; echo code >code; git add code
    git -c user.name=a -c user.email=a@b commit -qm Inner";

#[tokio::test]
async fn every_kind_of_work_blocks_removal_and_comes_back_after_a_forced_one() {
    let bench = Bench::new().await;
    bench.sh("git config status.showUntrackedFiles no").await;
    let side = "git checkout -qb side; touch s; git add s; git commit -qm Side; git checkout -q -";
    let stashes = "for n in 1 2; do echo $n >README.md; git stash -q; done";
    for (work, named, look, found) in [
        (
            "git commit -q --allow-empty -m Idea",
            "1 commit (Idea)",
            "git log -1 --format=%s",
            "Idea",
        ),
        ("echo new >file", "changes to file", "cat file", "new"),
        ("rm README.md", "changes to README.md", "git status -s", " D README.md"),
        (
            "git checkout -q --detach; touch d; git add d; git commit -qm Loose",
            "Loose",
            "git log -1 --format=%s",
            "Loose",
        ),
        (side, "the branch side", "git log -1 --format=%s side", "Side"),
        (stashes, "2 stashes", "git show stash@{1}:README.md stash:README.md", "1\n2"),
        (NESTED, "repository in lib", "git -C lib log --format=%s", "Inner"),
        ("git init -q 'no \"commit'; echo x >'no \"commit/x'", "repository in", "cat no*/x", "x"),
    ] {
        let job = bench.session().await;
        job.inside(work).await;
        job.assert_holds(named).await;

        let removal = job.discard().await.unwrap();
        assert!(removal.unlanded.join("; ").contains(named), "{removal:?}");
        assert_eq!((job.status().await, job.tree.exists()), (Status::Removed, false));
        bench.sybra.gc(Default::default()).await.unwrap();
        bench.assert_no_trace().await;

        job.restore().await.unwrap();
        assert_eq!(job.inside(look).await, found);
        job.assert_holds(named).await;
        job.discard().await.unwrap();
    }
}

#[tokio::test]
async fn a_nested_repository_lands_as_its_files() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.inside(NESTED).await;
    job.land(Merge::squash()).await;
    assert_eq!(bench.sh("cat lib/code").await, "code");
    job.assert_holds("repository in lib").await;
}

#[tokio::test]
async fn a_file_that_cannot_be_read_blocks_removal() {
    let bench = Bench::new().await;
    for (work, named) in [("chmod 0 d/f", "the file 'd/f'"), ("chmod 0 d", "the folder 'd/'")] {
        let job = bench.session().await;
        job.inside(&format!("mkdir d; echo work >d/f; {work}")).await;
        job.assert_holds(named).await;
        job.discard().await.unwrap();
        job.restore().await.unwrap();
        assert_eq!(job.inside("chmod 700 d; chmod 600 d/f; cat d/f").await, "work");
    }
}

#[tokio::test]
async fn ignored_files_are_named_and_not_kept_and_links_are_not_followed() {
    let bench = Bench::new().await;
    bench.commit(".gitignore", "out\n*.log\n").await;
    let job = bench.session().await;
    let repo = bench.repo();
    job.inside(&format!(
        "mkdir -p out/ro; ln -s {} out/ro/link; chmod 500 out/ro; touch a.log",
        repo.display()
    ))
    .await;
    assert_eq!(job.remove().await.unwrap().ignored, ["a.log", "out/"]);
    bench.sybra.empty_trash().await.unwrap();
    assert!(names(&bench.state_dir().join("trash")).is_empty());
    assert_eq!(bench.sh("git status --porcelain").await, "");

    job.remove().await.unwrap();
    let error = job.exec(Command::new("true")).output().await.unwrap_err();
    assert!(error.hint().unwrap().contains("sybra restore"));
    job.restore().await.unwrap();
    assert!(job.has("README.md") && !job.has("out"));
    let log = bench.sybra.audit(AuditQuery::default()).await.unwrap();
    let kinds: Vec<_> =
        log.iter().map(|entry| &*entry.kind).filter(|it| it.starts_with("session.re")).collect();
    assert_eq!(kinds, ["session.removed", "session.restored"]);
}

#[tokio::test]
async fn work_that_the_user_landed_by_hand_does_not_block_removal() {
    for by_hand in [
        "git merge -q -m Merge $B",
        "git merge -q --squash $B; git commit -qm Squash",
        "git merge -q --squash $B; git commit -qm Squash; echo later >one; git commit -qam Later",
        "git cherry-pick $B~ $B",
        "git branch keep $B",
        "git init -q --bare ../remote; git remote add origin ../remote; git push -q origin $B:topic",
    ] {
        let bench = Bench::new().await;
        let job = bench.session().await;
        job.commit("one").await;
        job.commit("two").await;
        bench.commit("other", "x").await;
        bench.sh(&format!("B={}; {by_hand}", job.branch)).await;
        job.remove().await.unwrap_or_else(|error| panic!("{by_hand}: {error}"));
        bench.assert_no_trace().await;
    }
}

#[tokio::test]
async fn work_of_which_the_user_landed_only_a_part_does() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.commit("one").await;
    job.commit("two").await;
    bench.sh(&format!("git cherry-pick {}", job.branch)).await;
    job.assert_holds("2 commits").await;
    bench.sh(&format!("git cherry-pick {}~", job.branch)).await;
    job.inside("touch three").await;
    job.assert_holds("landed: uncommitted changes to three").await;
}

#[tokio::test]
async fn a_branch_that_the_user_has_checked_out_stays() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    bench.sh(&format!("git checkout -q --ignore-other-worktrees {}", job.branch)).await;
    assert_eq!(job.remove().await.unwrap().kept_branch, Some(job.branch.clone()));
    bench.sh("git commit -q --allow-empty -m Mine; git checkout -q main").await;
    bench.sybra.gc(Default::default()).await.unwrap();
    assert_eq!(bench.sh(&format!("git log -1 --format=%s {}", job.branch)).await, "Mine");
    job.restore().await.unwrap();
    assert_eq!(job.inside("git log -1 --format=%s").await, "Mine");
}

#[tokio::test]
async fn the_users_commit_on_a_detached_head_is_work_too() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    let commit = job
        .outside(
            "git checkout -q --detach; git commit -q --allow-empty -m Mine; git rev-parse HEAD",
        )
        .await;
    job.assert_holds("detached HEAD").await;
    job.discard().await.unwrap();
    assert_ne!(bench.sh(&format!("git branch --contains {commit}")).await, "");
}

#[tokio::test]
async fn a_live_run_or_command_blocks_removal_unless_it_is_forced() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    let (process, execution) = job.exec(Command::new("cat")).start().await.unwrap();
    assert_eq!(job.remove().await.unwrap_err().kind(), ErrorKind::Busy);
    drop(process);
    execution.finish().await.unwrap();

    job.turn("echo work >file").await;
    job.send("@stall").await.unwrap();
    assert!(job.remove().await.is_err());
    job.discard().await.unwrap();
    job.restore().await.unwrap();
    job.send("cat file").await.unwrap();
    assert!(job.settled().await.unwrap().result.unwrap().contains("work"));
}

#[tokio::test]
async fn a_session_without_a_workspace_is_removed_and_restored() {
    let bench = Bench::new().await;
    let plan = bench.sybra.conversation("echo note >note").provider("scripted").ask(Ask::Never);
    let session = plan.start().await.unwrap();
    session.settled().await.unwrap();
    session.remove().await.unwrap();
    assert!(bench.sybra.list().await.unwrap().is_empty());
    assert!(session.checkpoints().await.unwrap().is_empty());
    session.restore().await.unwrap();
    assert_eq!(session.exec(Command::shell("cat note")).output().await.unwrap().text(), "note");
}

#[tokio::test]
async fn the_setup_script_runs_again_in_a_tree_that_comes_back() {
    let bench = Bench::new().await;
    bench.commit(".gitignore", "deps\n").await;
    bench.commit(".sybra/setup.sh", "echo ran >>deps").await;
    let job = bench.session().await;
    job.remove().await.unwrap();
    job.restore().await.unwrap();
    job.inside("true").await;
    assert_eq!(job.inside("cat deps").await, "ran");
}
