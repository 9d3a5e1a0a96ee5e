//! What `gc` takes, and all that it must leave.

use std::time::Duration;

use sybra::{ErrorKind, Gc, GcReport, Merge, Status};

use super::{Bench, names};

async fn gc(bench: &Bench, options: Gc) -> GcReport {
    let report = bench.sybra.gc(options).await.unwrap();
    assert_eq!(report.errors, []);
    report
}

async fn without_retention() -> Bench {
    Bench::with(|settings| settings.retention = Duration::ZERO).await
}

#[tokio::test]
async fn age_never_removes_work() {
    let bench = without_retention().await;
    bench.sh("git config status.showUntrackedFiles no").await;
    let mut jobs = Vec::new();
    for work in [
        "touch a; git add a; git commit -qm a",
        "touch a",
        "git checkout -q --detach; touch a; git add a; git commit -qm a",
    ] {
        let job = bench.session().await;
        job.turn(work).await;
        job.turn("true").await;
        job.stop().await.unwrap();
        jobs.push(job);
    }
    let report = gc(&bench, Gc::default()).await;
    assert_eq!((report.removed, report.expired, report.orphans), (vec![], vec![], vec![]));
    for job in jobs {
        assert_eq!(job.changed().await, ["a"]);
    }
}

#[tokio::test]
async fn the_ignored_files_that_go_with_a_session_are_named() {
    let bench = Bench::new().await;
    bench.lab.commit(".gitignore", ".env\n").await;
    let job = bench.session().await;
    job.turn("touch work .env").await;
    let approved = job.review().await.unwrap().approve_as("ada").await.unwrap();
    job.merge(&approved, sybra::Merge::default()).await.unwrap();
    for options in [Gc::default().dry_run(), Gc::default()] {
        assert_eq!(bench.sybra.gc(options).await.unwrap().ignored[job.id()], [".env"]);
    }
}

#[tokio::test]
async fn only_sessions_whose_work_is_all_merged_go() {
    let bench = Bench::new().await;
    let [fresh, squashed, by_hand, went_on, copied] = [
        bench.session().await,
        bench.session().await,
        bench.session().await,
        bench.session().await,
        bench.session().await,
    ];
    for (job, file) in [(&squashed, "a"), (&by_hand, "b"), (&went_on, "c"), (&copied, "d")] {
        job.commit(file).await;
    }
    squashed.land(Merge::squash()).await;
    went_on.land(Merge::squash()).await;
    went_on.outside("touch more").await;
    bench
        .sh(&format!(
            "git merge -q --squash {}; git commit -qm b; git branch keep {}",
            by_hand.branch, copied.branch
        ))
        .await;
    fresh.inside("git merge -q main").await;
    let live = bench.session().await;
    live.run("@stall").provider("scripted").start().await.unwrap();

    let going = [squashed.id().clone(), by_hand.id().clone()];
    assert_eq!(gc(&bench, Gc::default().dry_run()).await.removed, going);
    assert!(squashed.tree.exists() && by_hand.tree.exists());
    assert_eq!(gc(&bench, Gc::default()).await.removed, going);
    assert_eq!(bench.sybra.list().await.unwrap().len(), 4);
    assert!(live.tree.exists() && live.status().await == Status::Running);
    bench.sh(&format!("git rev-parse --verify {}", live.branch)).await;
    live.stop().await.unwrap();
    assert!(fresh.tree.exists() && went_on.has("more") && !squashed.tree.exists());
    by_hand.restore().await.unwrap();
    assert!(by_hand.has("b"));
}

#[tokio::test]
async fn an_expired_session_goes_with_its_objects_and_its_siblings_keep_theirs() {
    let bench = without_retention().await;
    let (gone, stays) = (bench.session().await, bench.session().await);
    let blob = gone.inside("echo private >draft; git hash-object draft").await;
    stays.turn("echo first >draft").await;
    gone.discard().await.unwrap();
    let stored = format!("git --git-dir \"$(echo ../state/repos/*/work.git)\" cat-file -e {blob}");
    bench.sh(&stored).await;

    assert_eq!(gc(&bench, Gc::default().dry_run()).await.expired, [gone.id().clone()]);
    assert_eq!(gone.status().await, Status::Removed);
    assert_eq!(gc(&bench, Gc::default()).await.expired, [gone.id().clone()]);
    assert_eq!(gone.restore().await.unwrap_err().kind(), ErrorKind::NotFound);
    bench.sh(&format!("! {stored}")).await;
    stays.inside("rm draft").await;
    stays.rewind(1).await.unwrap();
    assert_eq!(stays.read("draft"), "first\n");

    stays.discard().await.unwrap();
    gc(&bench, Gc::default()).await;
    assert_eq!(
        bench.sh("cd ../state; find sessions trash repos -mindepth 1 ! -name '*.lock'").await,
        ""
    );
    bench.assert_no_trace().await;
    bench.session().await.live_a_life().await;
}

#[tokio::test]
async fn what_sybra_did_not_make_is_left_alone() {
    let bench = without_retention().await;
    bench.session().await.discard().await.unwrap();
    bench
        .sh("git branch sybra/mine-abc123; git worktree add -q ../sybra-12345678; git worktree add -q ../gone
             rm -rf ../gone ../sybra-12345678; mkdir ../state/sessions/notes ../state/sessions/abcdef12 ../state/repos/mine")
        .await;
    let other_state =
        sybra::builder(bench.root().join("other"), bench.env().clone()).open().await.unwrap();
    other_state.session(bench.repo(), "Elsewhere").create().await.unwrap();
    let look = "git for-each-ref; git worktree list; ls -d ../state/*/notes ../state/*/mine ../state/*/abcdef12";
    let before = bench.sh(look).await;
    assert_eq!(gc(&bench, Gc::default()).await.orphans, [""; 0]);
    assert_eq!(bench.sh(look).await, before);
}

#[tokio::test]
async fn a_worktree_that_was_deleted_by_hand_is_unlisted_and_its_work_kept() {
    let bench = Bench::new().await;
    let (empty, busy) = (bench.session().await, bench.session().await);
    busy.commit("work").await;
    bench.sh(&format!("rm -rf {} {}", empty.tree.display(), busy.tree.display())).await;
    let report = gc(&bench, Gc::default()).await;
    assert_eq!((report.removed, report.orphans.len()), (vec![empty.id().clone()], 2));
    assert_eq!(bench.sh("git worktree list | wc -l").await.trim(), "1");
    assert_eq!(busy.inside("cat work").await, "work");
}

#[tokio::test]
async fn a_removal_that_was_cut_short_is_finished() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    let lock = format!(".git/refs/heads/{}.lock", job.branch);
    bench.sh(&format!("touch {lock}")).await;
    assert!(job.remove().await.is_err());
    bench.sh(&format!("rm {lock}")).await;
    assert_eq!(gc(&bench, Gc::default()).await.orphans.len(), 1);
    bench.assert_no_trace().await;
}

#[tokio::test]
async fn a_session_whose_creator_died_is_undone() {
    let bench = Bench::new().await;
    bench.commit(".sybra/setup.sh", "echo started; sleep 600").await;
    let (state, env, repo) = (bench.state_dir(), bench.env().clone(), bench.repo());
    let (started, mut has_started) = tokio::sync::mpsc::unbounded_channel();
    let creator = tokio::runtime::Runtime::new().unwrap();
    creator.spawn(async move {
        let sybra = sybra::builder(state, env).open().await?;
        let report = move |step| {
            if let sybra::Progress::Output(_) = step {
                started.send(()).ok();
            }
        };
        sybra.session(repo, "Doomed").on_progress(report).create().await
    });
    has_started.recv().await.unwrap();
    assert_eq!(gc(&bench, Gc::default()).await.abandoned, []);

    tokio::task::spawn_blocking(move || drop(creator)).await.unwrap();
    assert_eq!(gc(&bench, Gc::default()).await.abandoned.len(), 1);
    assert!(names(&bench.state_dir().join("sessions")).is_empty());
    bench.assert_no_trace().await;
}

#[tokio::test]
async fn reclaiming_frees_build_folders_and_keeps_the_rest() {
    let bench = Bench::new().await;
    bench.commit(".gitignore", "target\nnode_modules\n.env\ndata\n").await;
    bench.commit("build/tracked", "source\n").await;
    let mut jobs = Vec::new();
    for folder in ["target", "node_modules", "web/node_modules", "target", "a/b/target"] {
        let job = bench.session().await;
        job.inside(&format!(
            "mkdir -p {folder} data; head -c 1000000 /dev/urandom >{folder}/big; ln -s $PWD/data {folder}/link
             echo rows >data/db; echo key >.env; echo edit >README.md; ln -s ../data build/target"
        ))
        .await;
        jobs.push((job, folder));
    }
    let before = gc(&bench, Gc::default().reclaim().dry_run()).await;
    assert!(before.sessions.len() == 5 && before.sessions.iter().all(|it| it.bytes > 1_000_000));
    assert!(before.reclaimed.len() == 5 && before.reclaimed.iter().all(|it| it.bytes > 1_000_000));
    assert_eq!(gc(&bench, Gc::default()).await.reclaimed, []);

    let after = gc(&bench, Gc::default().reclaim()).await;
    assert_eq!(after.reclaimed, before.reclaimed);
    assert!(after.sessions.iter().all(|it| it.bytes < 1_000_000));
    for (job, folder) in jobs {
        assert!(!job.has(folder));
        assert_eq!(
            job.inside("cat README.md .env build/target/db build/tracked").await,
            "edit\nkey\nrows\nsource"
        );
    }
}

#[tokio::test]
async fn many_packs_are_joined_and_every_checkpoint_survives() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.turn("echo first >n").await;
    for n in 0..25 {
        std::fs::write(job.tree.join("n"), n.to_string()).unwrap();
        job.review().await.unwrap();
    }
    gc(&bench, Gc::default()).await;
    let packs = bench.sh("ls ../state/repos/*/work.git/objects/pack/*.pack").await;
    assert!(packs.lines().count() < 5, "{packs}");
    job.rewind(1).await.unwrap();
    assert_eq!(job.read("n"), "first\n");
}
