//! Pushing to a bare remote.

use sybra::{ErrorKind, Push, Pushed};

use super::*;

/// A bench whose `origin` has `main`, and has `trunk` as its default branch.
pub(super) async fn with_remote() -> Bench {
    let bench = Bench::new().await;
    let script = "git init -q --bare -b trunk ../remote.git; git remote add origin ../remote.git
        git push -q -u origin main main:trunk";
    bench.sh(script).await;
    bench
}

async fn push(session: &Session, to: Push) -> sybra::Result<Pushed> {
    session.push(&approve(session).await, to).await
}

async fn remote_refs(bench: &Bench) -> String {
    bench.sh("git -C ../remote.git for-each-ref").await
}

#[tokio::test]
async fn exactly_the_approved_revision_is_pushed() {
    let bench = with_remote().await;
    let settings = "git config push.default upstream; git config push.followTags true
        git config remote.origin.push +HEAD:refs/heads/main; git config remote.origin.mirror true
        git tag -am Tag v1";
    bench.sh(settings).await;
    let session = bench.session("touch one; save One; touch two").await;
    let (before, approved) = (remote_refs(&bench).await, approve(&session).await);
    work(&session, "touch late; save Late").await;

    let Pushed { branch, commit, .. } = session.push(&approved, Push::default()).await.unwrap();
    assert_eq!(Some(&branch), session.info().await.unwrap().branch.as_ref());
    let added = format!("{commit} commit\trefs/heads/{branch}\n");
    assert_eq!(remote_refs(&bench).await.replace(&added, ""), before);
    assert_eq!(
        bench.sh(&format!("git -C ../remote.git diff --name-only main {branch}")).await,
        "one\ntwo"
    );
}

#[tokio::test]
async fn protected_branches_are_refused_under_every_spelling() {
    let bench = with_remote().await;
    bench.sh("git -C ../remote.git symbolic-ref refs/heads/alias refs/heads/main").await;
    let session = bench.session("touch one").await;
    let (before, approved) = (remote_refs(&bench).await, approve(&session).await);
    let spellings = [
        "main",
        "master",
        "MAIN",
        " main",
        "+main",
        "heads/main",
        "refs/heads/master",
        "x:main",
        "HEAD:refs/heads/main",
        "origin/main",
        "refs/remotes/origin/main",
        "HEAD",
        "@",
        "trunk",
        "Trunk",
        "refs/heads/trunk",
        "origin/trunk",
        "alias",
    ];
    for name in spellings {
        let error = session.push(&approved, Push::default().branch(name)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ProtectedBranch, "{name}: {error}");
    }
    for name in ["", "--mirror", "a:b", "*", "main^{}", "main/", "refs/tags/v1", "@{u}", "a\nmain"]
    {
        let error = session.push(&approved, Push::default().branch(name)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{name}: {error}");
    }
    for name in [".", "../remote.git", "--all"] {
        let error = session.push(&approved, Push::default().remote(name)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound, "{name}: {error}");
    }
    assert_eq!(remote_refs(&bench).await, before);
    session.push(&approved, Push::default().branch("fix/main")).await.unwrap();
}

#[tokio::test]
async fn the_default_branch_is_that_of_where_the_push_goes() {
    let bench = with_remote().await;
    let session = bench.session("touch one").await;
    bench.sh("git init -q --bare -b unborn ../other.git; git config remote.origin.pushurl ../other.git").await;
    let error = push(&session, Push::default().branch("unborn")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ProtectedBranch);
    push(&session, Push::default().branch("topic")).await.unwrap();

    bench.sh("git -C ../other.git symbolic-ref HEAD refs/heads/topic").await;
    assert_eq!(
        push(&session, Push::default()).await.unwrap_err().kind(),
        ErrorKind::ProtectedBranch
    );
}

#[tokio::test]
async fn a_push_replaces_the_sessions_own_commits_and_nobody_elses() {
    let bench = with_remote().await;
    let session = bench.session("touch one").await;
    push(&session, Push::default().branch("topic")).await.unwrap();
    work(&session, "touch two; save Both").await;
    let pushed = push(&session, Push::default()).await.unwrap();
    assert_eq!(
        (&*pushed.branch, pushed.commit.as_str()),
        ("topic", &*work(&session, "git rev-parse HEAD").await)
    );

    bench.sh("cd ../remote.git; git update-ref refs/heads/topic $(git commit-tree -p topic -m Theirs topic^{tree})").await;
    bench.sh("git fetch -q").await;
    let before = remote_refs(&bench).await;
    work(&session, "touch three; save Three").await;
    assert_eq!(push(&session, Push::default()).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(remote_refs(&bench).await, before);

    bench.sh("git -C ../remote.git branch -qD topic").await;
    push(&session, Push::default()).await.unwrap();
}

#[tokio::test]
async fn signed_commits_keep_their_ids_from_push_to_push_and_merge() {
    let bench = with_remote().await;
    bench.sh(SIGN).await;
    let session = bench.session("touch one; save One").await;
    let first = push(&session, Push::default()).await.unwrap().commit;
    work(&session, "touch two; save Two").await;
    let second = push(&session, Push::default()).await.unwrap().commit;
    assert_eq!(
        bench.sh(&format!("git log --format='%G? %H' main..{second}")).await,
        format!("G {second}\nG {first}")
    );
    assert_eq!(land(&session, Merge::default()).await.commit, second);
}

#[tokio::test]
async fn an_existing_branch_is_continued() {
    let bench = with_remote().await;
    let theirs = "git switch -qc topic; touch theirs; git add .; git commit -qm Theirs; git push -q origin topic
        git switch -q main; git branch -qD topic; git rev-parse origin/topic";
    let theirs = bench.sh(theirs).await;
    bench.sh(SIGN).await;
    let session = bench
        .sybra
        .session(bench.lab.repo(), "Go on")
        .continue_branch("topic")
        .create()
        .await
        .unwrap();
    work(&session, "touch ours; save Ours").await;
    assert_eq!(push(&session, Push::default()).await.unwrap().branch, "topic");
    assert_eq!(bench.sh("git -C ../remote.git rev-parse topic~").await, theirs);
}

#[tokio::test]
async fn an_amended_base_is_not_published() {
    let bench = with_remote().await;
    let session = bench.session("touch one; git add .; git commit -q --amend -m Amended").await;
    let commit = push(&session, Push::default()).await.unwrap().commit;
    assert_eq!(bench.sh(&format!("git diff --name-only main...{commit}")).await, "one");
}

#[tokio::test]
async fn large_files_are_pushed_too() {
    let bench = with_remote().await;
    bench.sh("git remote set-url origin file://$PWD/../remote.git; git lfs install --local; git lfs track '*.bin'").await;
    bench.sh("git add .; git commit -qm Track").await;
    let session = bench.session("echo large >one.bin").await;
    push(&session, Push::default()).await.unwrap();
    assert_eq!(bench.sh("find ../remote.git/lfs/objects -type f -exec cat {} +").await, "large");
}

#[tokio::test]
async fn without_a_remote_or_a_change_nothing_is_pushed() {
    let session = Bench::new().await;
    let error = push(&session.session("touch one").await, Push::default()).await.unwrap_err();
    assert!(error.hint().unwrap().contains("git remote add"), "{error:#}");
    let bench = with_remote().await;
    let error = push(&bench.session("true").await, Push::default()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WrongState);
}

#[tokio::test]
async fn history_that_was_squashed_away_is_not_published_later() {
    let bench = with_remote().await;
    let session = bench.session("echo TOKEN >one; save Try; echo one >one; save Tidy").await;
    land(&session, Merge::squash()).await;
    work(&session, "touch two; save Two").await;
    let commit = push(&session, Push::default()).await.unwrap().commit;
    let log = bench.sh(&format!("git -C ../remote.git log -p {commit}")).await;
    assert!(log.contains("Two") && !log.contains("TOKEN"), "{log}");
}
