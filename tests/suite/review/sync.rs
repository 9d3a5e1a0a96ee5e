//! Sessions whose target moves on.

use sybra::{ErrorKind, Flag};

use super::*;

#[tokio::test]
async fn a_review_lists_only_the_sessions_work_however_the_target_comes_in() {
    let bench = Bench::new().await;
    let script = "echo own >own.txt; save Own";
    let sessions =
        [bench.session(script).await, bench.session(script).await, bench.session(script).await];
    bench.lab.commit("up.txt", "up\n").await;
    assert_eq!(changed(&sessions[0]).await, ["own.txt"]);

    let main = sessions[0].sync().await.unwrap().commit;
    work(&sessions[1], &format!("git rebase -q {main}")).await;
    work(&sessions[2], &format!("git merge -q --no-edit {main}")).await;
    for session in &sessions {
        let review = session.review().await.unwrap();
        assert_eq!((paths(&review), review.base()), (vec!["own.txt".into()], &main));
        assert!(review.commits().iter().all(|commit| commit.history_only.is_empty()));
        assert_eq!(work(session, "git status --porcelain; cat up.txt").await, "up");
    }
}

#[tokio::test]
async fn the_targets_commits_stay_its_first_parents_after_a_sync() {
    let bench = Bench::new().await;
    let session = bench.session("touch own.txt; save Own").await;
    bench.sh("touch up.txt; git add .; git commit -qm Theirs").await;
    session.sync().await.unwrap();
    land(&session, Merge::default()).await;
    assert_eq!(bench.sh("git log -1 --format=%s main^").await, "Theirs");
    assert_eq!(bench.sh("git diff --name-only main^ main").await, "own.txt");
}

#[tokio::test]
async fn merging_one_session_leaves_anothers_review_alone() {
    let bench = Bench::new().await;
    let (one, other) =
        (bench.session("touch one; save One").await, bench.session("touch other").await);
    let before = other.review().await.unwrap();
    before.mark_seen().await.unwrap();
    land(&one, Merge::default()).await;
    assert_eq!(serde_json::json!(other.seen().await.unwrap()), serde_json::json!(before));
    assert_eq!(changed(&other).await, ["other"]);
}

#[tokio::test]
async fn uncommitted_work_stays_uncommitted() {
    for (script, commits) in [("true", 0), ("touch own.txt; save Own", 2)] {
        let bench = Bench::new().await;
        let session = bench.session(&format!("{script}; sed -i 1d a.txt; touch new.txt")).await;
        assert!(session.sync().await.unwrap().up_to_date);
        bench.sh("echo up >>a.txt; git commit -qam Up").await;

        let synced = session.sync().await.unwrap();
        assert!(!synced.up_to_date && synced.prompt().is_none());
        let look = "git diff HEAD --name-only -- a.txt; sed -n '1p;$p' a.txt; ls new.txt";
        assert_eq!(work(&session, look).await, "a.txt\n2\nup\nnew.txt");
        assert_eq!(session.review().await.unwrap().commits().len(), commits);
        assert!(session.sync().await.unwrap().up_to_date);
    }
}

#[tokio::test]
async fn a_conflict_is_completed_by_the_agents_next_commit() {
    for how in every_strategy() {
        let bench = Bench::new().await;
        let session = bench.session("touch one.txt; save One; echo ours >>a.txt").await;
        bench.sh("echo theirs >>a.txt; touch up.txt; git add .; git commit -qm Theirs").await;

        let synced = session.sync().await.unwrap();
        assert_eq!(synced.conflicts, [std::path::Path::new("a.txt")]);
        assert!(synced.prompt().unwrap().contains("a.txt"));
        assert_eq!(work(&session, "git status --porcelain").await, "UU a.txt\nA  up.txt");
        let review = session.review().await.unwrap();
        assert_eq!(review.files()[0].flags, [Flag::ConflictMarkers]);
        assert_eq!(session.sync().await.unwrap_err().kind(), ErrorKind::WrongState);

        work(&session, "sed -i '/^[<=>]/d' a.txt; git add a.txt; git commit -q --no-edit").await;
        assert_eq!(changed(&session).await, ["a.txt", "one.txt"]);
        land(&session, how).await;
        assert_eq!(bench.sh("git status --porcelain; tail -2 a.txt").await, "ours\ntheirs");
    }
}

#[tokio::test]
async fn aborting_the_merge_loses_nothing() {
    let bench = Bench::new().await;
    let session = bench.session("echo ours >>a.txt; touch new.txt").await;
    bench.sh("echo theirs >>a.txt; touch up.txt; git add .; git commit -qm Theirs").await;
    let before = session.review().await.unwrap();
    session.sync().await.unwrap();
    assert_eq!(changed(&session).await, ["a.txt", "new.txt"]);
    assert_eq!(work(&session, "git merge --abort; tail -1 a.txt").await, "ours");
    let after = session.review().await.unwrap();
    assert_eq!((after.base(), paths(&after)), (before.base(), paths(&before)));
}

#[tokio::test]
async fn a_conflict_that_is_resolved_and_not_committed_lands_as_the_sessions_work() {
    let parents = [2, 1, 1];
    for (how, parents) in every_strategy().into_iter().zip(parents) {
        let bench = Bench::new().await;
        let session = bench.session("touch one.txt; save One; echo ours >>a.txt").await;
        bench.sh("echo theirs >>a.txt; touch up.txt; git add .; git commit -qm Theirs").await;
        session.sync().await.unwrap();
        let error = refusal(&session, how.clone()).await;
        assert!(
            error.kind() == ErrorKind::Conflict && error.message().contains("a.txt"),
            "{error}"
        );

        work(&session, "sed -i '/^[<=>]/d' a.txt; git add a.txt").await;
        assert_eq!(changed(&session).await, ["a.txt", "one.txt"]);
        land(&session, how).await;
        assert_eq!(bench.sh("git status --porcelain; tail -2 a.txt").await, "ours\ntheirs");
        assert_eq!(bench.sh("git log -1 --format=%P").await.split(' ').count(), parents);
        assert_eq!(
            bench.sh("git log --full-history --no-merges --format=%s -- up.txt").await,
            "Theirs"
        );
        work(&session, "git commit -q --no-edit; touch later").await;
        assert_eq!(changed(&session).await, ["later"]);
    }
}

#[tokio::test]
async fn a_rewind_returns_to_the_middle_of_a_merge() {
    let bench = Bench::new().await;
    let session = bench.session("echo ours >>a.txt").await;
    bench.sh("echo theirs >>a.txt; touch up.txt; git add .; git commit -qm Theirs").await;
    session.sync().await.unwrap();
    let middle = session.rewind(1).await.unwrap();
    assert_eq!(work(&session, "git status --porcelain").await, " M a.txt");
    session.rewind(middle).await.unwrap();
    assert_eq!(work(&session, "git status --porcelain").await, "UU a.txt\nA  up.txt");
    assert_eq!(changed(&session).await, ["a.txt"]);
}

#[tokio::test]
async fn a_target_that_was_rewritten_can_be_taken_in() {
    let bench = Bench::new().await;
    let session = bench.session("touch own.txt; save Own").await;
    bench.sh("git rm -q b.txt; git commit -q --amend -m Rewritten").await;
    session.sync().await.unwrap();
    assert_eq!(changed(&session).await, ["own.txt"]);
    land(&session, Merge::default()).await;
    assert_eq!(bench.sh("ls").await, "README.md\na.txt\nown.txt");
}

#[tokio::test]
async fn conflicts_are_found_by_real_merges() {
    let bench = Bench::new().await;
    let session = bench.session("sed -i 's/^1$/ours/' a.txt; echo ours >>b.txt").await;
    let apart = bench.session("sed -i 's/^20$/apart/' a.txt; save Apart").await;
    assert_eq!(session.conflicts().await.unwrap(), []);

    bench.sh("echo theirs >>b.txt; git commit -qam Theirs").await;
    let rival = bench.session("sed -i 's/^1$/rival/' a.txt").await;
    let found = serde_json::json!(session.conflicts().await.unwrap());
    let expected = serde_json::json!([
        { "with": "main", "session": null, "paths": ["b.txt"] },
        { "with": rival.id(), "session": rival.id(), "paths": ["a.txt"] },
    ]);
    assert_eq!(found, expected);
    assert_eq!(rival.conflicts().await.unwrap().len(), 1);
    assert_eq!(apart.conflicts().await.unwrap(), []);
}

#[tokio::test]
async fn a_session_that_has_landed_moves_to_the_target() {
    for how in every_strategy() {
        let bench = Bench::new().await;
        let session = bench.session("touch one; save One; touch two").await;
        let merged = land(&session, how).await;
        session.sync().await.unwrap();
        let look = "git status --porcelain; git rev-parse HEAD";
        assert_eq!(work(&session, look).await, merged.commit.as_str());
    }
}
