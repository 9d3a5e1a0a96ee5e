//! Worktrees and repositories that were moved or partly deleted by hand.

use sybra::backend::Command;
use sybra::{ErrorKind, Merge};

use super::Bench;

#[tokio::test]
async fn a_worktree_without_its_git_file_never_resolves_to_a_repository_around_it() {
    let bench = Bench::new().await;
    bench.sh("cd ..; git init -q; git commit -q --allow-empty -m Parent").await;
    let job = bench.session().await;
    job.turn("echo work >file").await;
    let approved = job.review().await.unwrap().approve_as("tester").await.unwrap();
    job.outside("rm .git").await;

    let errors = [
        job.exec(Command::shell("git commit --allow-empty -m Stray")).output().await.unwrap_err(),
        async { job.send("git commit -am Stray").await.and(job.settled().await?.into_result()) }
            .await
            .unwrap_err(),
        job.review().await.unwrap_err(),
        job.merge(&approved, Merge::squash()).await.unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Repository);
        assert!(error.message().contains(".git file") && error.hint().unwrap().contains("restore"));
    }
    assert_eq!(bench.sh("git -C .. log --format=%s").await, "Parent");
    job.restore().await.unwrap();
    assert_eq!(job.outside("git status --porcelain").await, "?? file");
}

#[tokio::test]
async fn whatever_was_deleted_comes_back_from_the_last_snapshot() {
    let bench = Bench::new().await;
    for deletion in
        ["rm -rf $T", "git worktree remove -f -f $T", "rm -rf $T/../git", "rm -rf ${T%/*}"]
    {
        let job = bench.session().await;
        job.turn("echo s >README.md; git stash -q; git branch side stash; touch a; git add a; git commit -qm A; touch b").await;
        job.stop().await.unwrap();
        bench.sh(&format!("T={}; {deletion}", job.tree.display())).await;
        assert!(job.review().await.unwrap_err().message().contains("damaged"), "{deletion}");
        job.restore().await.unwrap();
        let state = "git log -1 --format=%s; git status --porcelain";
        assert_eq!(
            job.inside(&format!("{state}; git show stash:README.md side:README.md")).await,
            "A\n?? b\ns\ns"
        );
        assert_eq!(job.outside(state).await, "A\n?? b");
    }
}

#[tokio::test]
async fn a_deleted_entry_or_branch_is_made_again() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.commit("work").await;
    bench.sh(&format!("rm -rf .git/worktrees; git branch -qD {}", job.branch)).await;
    assert_eq!(job.changed().await, ["work"]);
    assert_eq!(job.outside("git status --porcelain; git log -1 --format=%s").await, "Add work");
}

#[tokio::test]
async fn a_moved_repository_is_followed() {
    for (after, then, stands_in) in [
        ("after", "true", None),
        ("home/after", "true", Some("home/after")),
        ("home/after", "git -C ../home/after worktree repair", None),
    ] {
        let bench = Bench::new().await;
        bench.sh("git clone -q . ../before").await;
        let job = bench.session_in("before").await;
        bench.sh(&format!("cp -R ../before ../a-backup; mv ../before ../{after}")).await;
        job.commit("work").await;
        assert_eq!(job.changed().await, ["work"]);

        bench.sh(then).await;
        let env = bench.env().clone().with("PWD", bench.root().join(stands_in.unwrap_or("repo")));
        let sybra = sybra::builder(bench.state_dir(), env).open().await.unwrap();
        let session = sybra.get(job.id()).await.unwrap();
        assert!(session.sync().await.unwrap().up_to_date);
        assert_eq!(job.outside("git log -1 --format=%s").await, "Add work");
        job.land(Merge::squash()).await;
        assert_eq!(job.info().await.unwrap().repo, Some(bench.root().join(after)));
        job.remove().await.unwrap();
        let look = "cat work; git branch; git worktree list | wc -l | tr -d ' '";
        assert_eq!(bench.sh(&format!("cd ../{after}; {look}")).await, "work\n* main\n1");
    }
}

#[tokio::test]
async fn a_session_outlives_its_repository() {
    let bench = Bench::new().await;
    bench.sh("git clone -q . ../clone").await;
    let job = bench.session_in("clone").await;
    job.commit("work").await;
    bench.sh("rm -rf ../clone").await;
    job.assert_holds("Add work").await;
    job.discard().await.unwrap();
    assert_eq!(bench.sybra.gc(Default::default()).await.unwrap().errors, []);
    assert_eq!(job.restore().await.unwrap_err().kind(), ErrorKind::Repository);

    bench.sh("git clone -q . ../clone").await;
    job.restore().await.unwrap();
    assert_eq!(job.outside("git log -1 --format=%s").await, "Add work");
}
