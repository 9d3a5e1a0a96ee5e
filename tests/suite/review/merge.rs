//! The history that a merge leaves.

use sybra::{AuditQuery, ErrorKind, Status};

use super::*;

const TWO_COMMITS_AND_MORE: &str =
    "echo 1 >one.txt; save One; echo 2 >two.txt; save Two; echo 3 >three.txt";

async fn subjects(bench: &Bench) -> String {
    bench.sh("git log --topo-order --format=%s main | sed '/Add the/d' | tr '\\n' ,").await
}

#[tokio::test]
async fn the_default_moves_forward_where_it_can() {
    let bench = Bench::new().await;
    let session = bench.session(TWO_COMMITS_AND_MORE).await;
    let head = work(&session, "git rev-parse HEAD").await;
    let merged = land(&session, Merge::default()).await;

    assert_eq!(subjects(&bench).await, "Do the task,Two,One,");
    assert_eq!(bench.sh("git rev-parse main~").await, head);
    assert_eq!(
        bench.sh("git log -1 --format='%H %an'").await,
        format!("{} Test User", merged.commit)
    );
    assert_eq!(
        bench.sh("git status --porcelain; cat three.txt; git fsck --no-dangling 2>&1").await,
        "3"
    );
    assert_eq!(session.info().await.unwrap().status, Status::Merged);
    assert!(changed(&session).await.is_empty());

    let log = bench.sybra.audit(AuditQuery::default()).await.unwrap();
    let by_ada: Vec<_> =
        log.iter().filter(|entry| entry.by == "ada").map(|entry| &*entry.kind).collect();
    assert_eq!(by_ada, ["review.approved", "session.merged"]);
}

#[tokio::test]
async fn each_strategy_shapes_history_and_lands_the_same_files() {
    let cases = [
        (Merge::default(), "Merge: Do the task,Do the task,Two,One,Write up.txt,"),
        (Merge::default().message("-Mine"), "-Mine,Do the task,Two,One,Write up.txt,"),
        (Merge::rebase(), "Do the task,Two,One,Write up.txt,"),
        (Merge::squash(), "Do the task,Write up.txt,"),
        (Merge::squash().message("All of it"), "All of it,Write up.txt,"),
    ];
    for (how, expected) in cases {
        let bench = Bench::new().await;
        let session = bench.session(TWO_COMMITS_AND_MORE).await;
        bench.lab.commit("up.txt", "up\n").await;
        land(&session, how).await;
        assert_eq!(subjects(&bench).await, expected);
        assert_eq!(
            bench.sh("git status --porcelain; cat one.txt two.txt three.txt up.txt").await,
            "1\n2\n3\nup"
        );
    }
}

#[tokio::test]
async fn a_session_can_go_on_and_land_again() {
    for how in every_strategy() {
        let bench = Bench::new().await;
        let session = bench.session(TWO_COMMITS_AND_MORE).await;
        let first = approve(&session).await;
        let merged = session.merge(&first, how.clone()).await.unwrap();
        let repeated = session.merge(&first, how.clone()).await.unwrap();
        assert_eq!((&repeated.previous, &repeated.commit), (&merged.commit, &merged.commit));
        assert_eq!(refusal(&session, how.clone()).await.kind(), ErrorKind::WrongState);

        bench.sh("git rm -q one.txt; git commit -qm 'Drop one'").await;
        work(&session, "echo 4 >>three.txt; save Four").await;
        assert_eq!(changed(&session).await, ["three.txt"]);
        land(&session, how).await;
        assert_eq!(
            bench.sh("git diff --name-only main~ main; cat three.txt").await,
            "three.txt\n3\n4"
        );
    }
}

#[tokio::test]
async fn a_conflict_changes_nothing_and_suggests_sync() {
    let bench = Bench::new().await;
    let session = bench.session("echo ours >>a.txt; touch new.txt; save Ours").await;
    bench.sh("echo theirs >>a.txt; git commit -qam Theirs").await;
    let before = bench.state().await;
    for how in every_strategy() {
        let error = refusal(&session, how).await;
        assert_eq!(error.kind(), ErrorKind::Conflict);
        assert!(error.message().contains("a.txt") && error.hint().unwrap().contains("sybra sync"));
        assert_eq!(bench.state().await, before);
    }
}

#[tokio::test]
async fn a_branch_that_lacks_the_base_gets_only_the_sessions_work() {
    let bench = Bench::new().await;
    bench.sh("git branch release; echo unreleased >>b.txt; git commit -qam Unreleased").await;
    let session = bench.session("echo fix >>a.txt; save Fix").await;
    land(&session, Merge::default().onto("release")).await;
    assert_eq!(
        bench.sh("git log --format=%s main..release; git log --format=%s release..main").await,
        "Fix\nUnreleased"
    );
    assert_eq!(bench.sh("git diff --name-only release~ release").await, "a.txt");
}

#[tokio::test]
async fn a_target_that_is_missing_is_named() {
    let bench = Bench::new().await;
    bench.sh("git switch -q --detach").await;
    let session = bench.session("touch new.txt").await;
    assert_eq!(refusal(&session, Merge::default()).await.kind(), ErrorKind::InvalidInput);
    for name in ["nope", "ma*", "--all", "HEAD"] {
        assert_eq!(
            refusal(&session, Merge::default().onto(name)).await.kind(),
            ErrorKind::NotFound
        );
    }
    assert_eq!(land(&session, Merge::default().onto("refs/heads/main")).await.branch, "main");
}

#[tokio::test]
async fn concurrent_merges_take_turns() {
    let bench = Bench::new().await;
    let mut merges = Vec::new();
    for number in 0..5 {
        let session = bench.session(&format!("echo {number} >{number}.new; save {number}")).await;
        let session = bench.lab.open().await.get(session.id()).await.unwrap();
        let approved = approve(&session).await;
        merges.push(async move { session.merge(&approved, Merge::default()).await });
    }
    futures::future::try_join_all(merges).await.unwrap();
    assert_eq!(bench.sh("git status --porcelain; cat *.new").await, "0\n1\n2\n3\n4");
}

#[tokio::test]
async fn a_merge_that_is_dropped_runs_to_its_end() {
    let bench = Bench::new().await;
    let session = bench.session("echo new >new.txt").await;
    let approved = approve(&session).await;
    assert!(futures::FutureExt::now_or_never(session.merge(&approved, Merge::default())).is_none());
    bench.sybra.drained().await;
    assert_eq!(bench.sh("git status --porcelain; cat new.txt").await, "new");
}

#[tokio::test]
async fn where_the_user_signs_every_commit_that_lands_is_signed() {
    for how in every_strategy() {
        let bench = Bench::new().await;
        bench.sh(SIGN).await;
        let session = bench.session(TWO_COMMITS_AND_MORE).await;
        bench.lab.commit("up.txt", "up\n").await;
        let merged = land(&session, how).await;
        let marks =
            bench.sh(&format!("git log --format=%G? {}..main | sort -u", merged.previous)).await;
        assert_eq!(marks, "G");
    }
}

#[tokio::test]
async fn a_key_that_does_not_work_lands_nothing() {
    let bench = Bench::new().await;
    bench.sh(&format!("{SIGN}; rm ~/key ~/key.pub")).await;
    let session = bench.session("echo 1 >one.txt; save One").await;
    let before = bench.state().await;
    assert_eq!(refusal(&session, Merge::default()).await.kind(), ErrorKind::Git);
    assert_eq!(bench.state().await, before);
}

#[tokio::test]
async fn unusual_repositories_take_a_merge() {
    let clones = [
        "git clone -q --bare . ../other",
        "git clone -q --depth 1 file://$PWD ../other",
        "git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../other",
        "git clone -q --separate-git-dir ../elsewhere . ../other",
        "git init -q -b main --object-format=sha256 ../other; cd ../other; seq 3 >a.txt; git add .; git commit -qm A",
    ];
    for clone in clones {
        let bench = Bench::new().await;
        bench.sh(clone).await;
        let session =
            bench.sybra.session(bench.lab.root().join("other"), "Task").create().await.unwrap();
        work(&session, "echo last >>a.txt; save Edit; echo new >new.txt").await;
        bench
            .sh("cd ../other; git update-ref HEAD $(git commit-tree -p HEAD -m Empty HEAD^{tree})")
            .await;
        land(&session, Merge::default()).await;
        let check = "cd ../other; git fsck --no-dangling 2>&1; git show main:new.txt; git status --porcelain || true";
        assert_eq!(bench.sh(check).await, "new", "{clone}");
    }
}

#[tokio::test]
async fn large_files_that_the_agent_added_land_too() {
    let bench =
        Bench::with("git lfs install --local; git lfs track '*.bin'; echo old >old.bin").await;
    let session =
        bench.session("echo committed >one.bin; save One; echo uncommitted >two.bin").await;
    land(&session, Merge::default()).await;
    assert!(bench.sh("git show main:two.bin").await.starts_with("version https://git-lfs"));
    assert_eq!(
        bench.sh("git status --porcelain; cat one.bin two.bin").await,
        "committed\nuncommitted"
    );
}
