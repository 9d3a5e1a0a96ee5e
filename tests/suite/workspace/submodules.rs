//! Submodules are filled from the user's checkout, and what is done in them is work.

use std::sync::{Arc, Mutex};

use sybra::{ErrorKind, Merge, Progress};

use super::Bench;

/// A repository with the submodule `lib`, which has the submodule `deep`.
async fn bench() -> Bench {
    let bench = Bench::new().await;
    bench
        .sh("git config --global protocol.file.allow always
             for name in deep lib; do
                 git init -q ../$name; echo $name >../$name/code; git -C ../$name add .; git -C ../$name commit -qm 1
             done
             git -C ../lib submodule -q add ../deep; git -C ../lib commit -qm Deep
             git submodule -q add ../lib; git submodule -q update --init --recursive; git commit -qm Lib")
        .await;
    bench
}

#[tokio::test]
async fn they_are_filled_and_a_clean_tree_is_removed_without_force() {
    let bench = bench().await;
    let job = bench.session().await;
    let look =
        "cat lib/code lib/deep/code; git -C lib log -1 --format=%s; git -C lib status --porcelain";
    assert_eq!(job.inside(look).await, "lib\ndeep\nDeep");
    assert_eq!(job.outside(look).await, "lib\ndeep\nDeep");
    assert!(job.inside("git submodule status").await.starts_with(' '));
    job.live_a_life().await;
    bench.assert_no_trace().await;
    assert_eq!(bench.sh("git status --porcelain").await, "");
}

#[tokio::test]
async fn one_that_the_user_lacks_is_left_empty_with_a_note() {
    let bench = bench().await;
    bench.sh("git submodule -q deinit lib").await;
    let steps = Arc::new(Mutex::new(Vec::new()));
    let seen = steps.clone();
    let job =
        bench.create(bench.plan().on_progress(move |step| seen.lock().unwrap().push(step))).await;
    let is_note =
        |step: &Progress| matches!(step, Progress::Output(it) if it.contains("lib is left empty"));
    assert!(steps.lock().unwrap().iter().any(is_note));
    assert!(job.changed().await.is_empty());
    job.inside("touch lib/file").await;
    job.assert_holds("files in the submodule lib").await;
}

#[tokio::test]
async fn work_inside_one_blocks_removal_and_comes_back() {
    let bench = bench().await;
    let commit = "cd lib; echo new >code; git commit -qam New";
    for (work, named, look) in [
        (commit, "commits in the submodule lib", "git -C lib show HEAD:code"),
        (
            &format!("{commit}; git checkout -q HEAD~"),
            "commits in the submodule lib",
            "git -C lib show HEAD@{1}:code",
        ),
        ("echo new >lib/code", "changes in the submodule lib", "cat lib/code"),
        ("echo new >lib/deep/file", "changes in the submodule lib/deep", "cat lib/deep/file"),
    ] {
        let job = bench.session().await;
        job.inside(work).await;
        job.assert_holds(named).await;
        job.discard().await.unwrap();
        bench.sybra.empty_trash().await.unwrap();
        job.restore().await.unwrap();
        assert_eq!(job.inside(look).await, "new");
    }
}

#[tokio::test]
async fn a_commit_inside_one_lands_only_once_the_user_has_it() {
    let bench = bench().await;
    let job = bench.session().await;
    job.inside("cd lib; echo new >code; git commit -qam New").await;
    let approved = job.review().await.unwrap().approve_as("tester").await.unwrap();
    let error = job.merge(&approved, Merge::squash()).await.unwrap_err();
    assert!(error.kind() == ErrorKind::UnlandedWork && error.message().contains("submodule lib"));
    assert_eq!(bench.sh("git log -1 --format=%s").await, "Lib");

    bench.sh(error.hint().unwrap().split('`').nth(1).unwrap()).await;
    job.merge(&approved, Merge::squash()).await.unwrap();
    assert_eq!(bench.sh("git submodule -q update; cat lib/code").await, "new");
    assert!(job.changed().await.is_empty());
    job.remove().await.unwrap();
}

#[tokio::test]
async fn one_that_exists_only_in_the_session_does_not_land() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.inside(
        "git init -q own; git -C own -c user.name=A -c user.email=a@b commit -q --allow-empty -m 1; git submodule -q add ./own",
    )
    .await;
    let approved = job.review().await.unwrap().approve_as("tester").await.unwrap();
    let error = job.merge(&approved, Merge::squash()).await.unwrap_err();
    assert!(error.message().contains("submodule own"), "{error}");
}

#[tokio::test]
async fn they_follow_a_state_folder_that_is_moved() {
    let bench = bench().await;
    let id = bench.session().await.id().clone();
    bench.sh("mv ../state ../moved").await;
    let moved = sybra::builder(bench.root().join("moved"), bench.env().clone());
    let session = moved.open().await.unwrap().get(id).await.unwrap();
    let work = "cd lib/deep; git commit -q --allow-empty -m 2; git log --format=%s; git -C .. log -1 --format=%s";
    let output = session.exec(sybra::backend::Command::shell(work)).output().await.unwrap();
    assert_eq!(output.text(), "2\n1\nDeep", "{}", output.stderr);
}

#[tokio::test]
async fn what_upstream_does_to_one_is_not_the_sessions_change() {
    let bench = bench().await;
    let (synced, rebased) = (bench.session().await, bench.session().await);
    synced.commit("work").await;
    rebased.commit("work").await;
    bench.sh("echo newer >lib/code; git -C lib commit -qam Newer; git commit -qam Bump").await;
    synced.sync().await.unwrap();
    rebased.inside("git rebase -q main").await;
    assert_eq!(synced.read("lib/code"), "newer\n");
    assert_eq!(synced.changed().await, ["work"]);
    assert_eq!(rebased.changed().await, ["work"]);

    bench.sh("git rm -q lib; git commit -qm Drop").await;
    synced.sync().await.unwrap();
    assert_eq!(synced.changed().await, ["work"]);
}

#[tokio::test]
async fn a_reviewers_copy_has_them_with_the_large_and_the_copied_files() {
    let bench = bench().await;
    bench.sh("git lfs install; git lfs track '*.bin'; git add .; git commit -qm Large; echo key >.env").await;
    let check = r#"test "$(cat lib/deep/code a.bin b.bin .env | xargs)" = "deep a b key" && git log -1 | grep A"#;
    bench.configure(&format!("copy = ['.env']\nchecks = ['{check}']")).await;
    let job = bench.session().await;
    job.inside("echo a >a.bin; git add .; git commit -qm A; echo b >b.bin").await;
    let _approved = job.review().await.unwrap().judge().await.unwrap();
    job.inside("echo other >b.bin").await;
    assert!(job.review().await.unwrap().judge().await.is_err());
}
