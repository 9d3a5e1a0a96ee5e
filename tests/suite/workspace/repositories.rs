//! Repositories as people have them.

use sybra::{ErrorKind, Merge};

use super::Bench;

const COUNT: &str = "git rev-list --count HEAD";

/// Adds five commits, each of which changes `file` and a file in each of two folders.
async fn deepen(bench: &Bench) {
    bench
        .sh("mkdir -p in out; for n in 1 2 3 4 5; do
                 for file in file in/a out/b; do echo $file $n >>$file; done; git add .; git commit -qm $n
             done; git config uploadpack.allowFilter true")
        .await;
}

/// Takes a session of the repository that `script` makes through its whole life.
async fn life_in(script: &str, folder: &str) {
    let bench = Bench::new().await;
    deepen(&bench).await;
    bench.sh(script).await;
    bench.session_in(folder).await.live_a_life().await;
    let look = format!(
        "cd '../{folder}'; git fsck --no-dangling; git show HEAD:two; git branch --list 'sybra/*'"
    );
    assert_eq!(bench.sh(&look).await, "two");
}

#[tokio::test]
async fn a_subfolder() {
    life_in("true", "repo/in").await;
}

#[tokio::test]
async fn a_bare_repository() {
    life_in("git clone -q --bare . ../bare.git", "bare.git").await;
}

#[tokio::test]
async fn a_linked_worktree() {
    life_in("git worktree add -q ../linked", "linked").await;
}

#[tokio::test]
async fn a_git_directory_that_is_elsewhere_under_an_odd_name() {
    life_in(r#"git clone -q --separate-git-dir '../a: "dir"' . '../my clone'"#, "my clone").await;
}

#[tokio::test]
async fn a_clone_that_borrows_its_objects() {
    life_in("git clone -q --shared . ../clone", "clone").await;
}

#[tokio::test]
async fn a_shallow_clone() {
    life_in("git clone -q --depth 2 file://$PWD ../clone", "clone").await;
}

#[tokio::test]
async fn a_clone_without_blobs() {
    life_in("git clone -q --filter=blob:none file://$PWD ../clone", "clone").await;
}

#[tokio::test]
async fn a_sparse_clone_without_trees() {
    life_in("git clone -q --sparse --filter=tree:0 file://$PWD ../clone", "clone").await;
}

#[tokio::test]
async fn a_sha256_repository() {
    life_in("git init -q -b main --object-format=sha256 ../new; git fast-export main | git -C ../new fast-import --quiet; git -C ../new reset -q --hard", "new").await;
}

#[tokio::test]
async fn refs_in_a_reftable_where_git_has_them() {
    life_in("git clone -q --ref-format=reftable . ../clone || git clone -q . ../clone", "clone")
        .await;
}

#[tokio::test]
async fn a_default_branch_with_another_name() {
    life_in("git branch -m trunk; git clone -q . ../clone", "clone").await;
}

#[tokio::test]
async fn unusual_settings() {
    let settings = "for pair in core.splitIndex=true core.untrackedCache=true feature.manyFiles=true \
        core.ignoreStat=true core.abbrev=4 color.ui=always diff.noprefix=true core.quotePath=true \
        diff.external=false log.showSignature=true branch.autoSetupMerge=always init.defaultBranch=x \
        transfer.fsckObjects=true protocol.file.allow=never core.logAllRefUpdates=false; do
            git config --global ${pair%=*} ${pair#*=}
        done; git config extensions.worktreeConfig true
        for hook in post-checkout reference-transaction; do
            printf '#!/bin/sh\nexit 1\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook
        done";
    life_in(settings, "repo").await;
}

#[tokio::test]
async fn line_endings_are_the_users() {
    let bench = Bench::new().await;
    bench.sh("git config --global core.autocrlf true").await;
    let job = bench.session().await;
    assert_eq!(job.read("README.md"), "# Sample\r\n");
    job.inside(r"touch README.md; printf 'a\r\n' >new").await;
    assert_eq!(job.changed().await, ["new"]);
    job.land(Merge::squash()).await;
    assert_eq!(bench.sh("git cat-file -s HEAD:new").await, "2");
}

#[tokio::test]
async fn a_detached_head_has_no_target_until_one_is_named() {
    let bench = Bench::new().await;
    bench.sh("git checkout -q --detach").await;
    let job = bench.session().await;
    assert_eq!(job.info().await.unwrap().target, None);
    job.commit("work").await;
    job.land(Merge::squash().onto("main")).await;
    job.remove().await.unwrap();
    assert_eq!(bench.sh("git show main:work").await, "work");
}

#[tokio::test]
async fn a_sparse_checkout_stays_sparse_and_deletes_nothing() {
    let bench = Bench::new().await;
    deepen(&bench).await;
    bench.commit(".sybra/notes", "x").await;
    bench.sh("git sparse-checkout set --sparse-index in").await;
    let job = bench.session().await;
    assert!(job.has("in/a") && job.has(".sybra/notes") && !job.has("out"));
    job.commit("work").await;

    bench.sh("git sparse-checkout add out; echo more >>out/b; touch out/c; git add .; git commit -qm Out").await;
    job.sync().await.unwrap();
    assert_eq!(job.changed().await, ["work"]);
    assert_eq!(job.inside("git status --porcelain; test ! -e out").await, "");
    assert_eq!(job.outside("git status --porcelain").await, "");

    job.inside("git sparse-checkout set out; echo mine >out/c").await;
    assert_eq!(job.changed().await, ["out/c", "work"]);
    job.discard().await.unwrap();
    job.restore().await.unwrap();
    assert_eq!(job.changed().await, ["out/c", "work"]);
}

#[tokio::test]
async fn a_partial_clone_whose_remote_is_away_is_refused_before_anything_is_made() {
    let bench = Bench::new().await;
    deepen(&bench).await;
    bench.sh("git clone -q --sparse --filter=blob:none file://$PWD ../clone; git -C ../clone remote set-url origin /nowhere").await;
    let error = bench.sybra.session(bench.root().join("clone"), "x").create().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.hint().unwrap().contains("partial clone")),
        (ErrorKind::Git, true)
    );
    assert_eq!(bench.sh("ls ../state/sessions; git -C ../clone branch").await, "* main");
}

#[tokio::test]
async fn bounded_history_grows_to_connect_what_is_taken_in() {
    let bench = Bench::with(|settings| settings.history = Some(2)).await;
    deepen(&bench).await;
    let job = bench.session().await;
    assert_eq!(job.inside(COUNT).await, "2");
    job.commit("work").await;

    // A side branch from before the boundary is merged, and another session starts far ahead.
    bench.sh("git checkout -qb side main~4; touch side; git add side; git commit -qm Side; git checkout -q main; git merge -q -m Merge side").await;
    deepen(&bench).await;
    let later = bench.session().await;
    assert_eq!(later.inside(COUNT).await, "2");
    job.inside("git rebase -q main; git fsck --no-dangling; git gc -q").await;
    assert_eq!(job.changed().await, ["work"]);
    job.land(Merge::default()).await;
    later.live_a_life().await;
    bench.sh("git fsck --no-dangling; for store in ../state/repos/*/*.git; do git --git-dir $store fsck --no-dangling; done").await;
}

#[tokio::test]
async fn replace_refs_do_not_change_what_is_checked_out() {
    let bench = Bench::new().await;
    bench.commit("file", "real\n").await;
    bench.sh("git replace HEAD HEAD~").await;
    assert_eq!(bench.session().await.inside("cat file; git status --porcelain").await, "real");
}
