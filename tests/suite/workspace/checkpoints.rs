//! Snapshots, and going back to one.

use sybra::{ErrorKind, Merge};

use super::Bench;

#[tokio::test]
async fn a_rewind_puts_files_and_head_back_and_can_be_undone() {
    let bench = Bench::new().await;
    bench.commit(".gitignore", "cache\n").await;
    let job = bench.session().await;
    job.turn("echo 1 >a; git add a; git commit -qm One; echo draft >b").await;
    job.turn("echo 2 >a; git rm -q README.md; git commit -qam Two; rm b; ln -s a c; touch cache")
        .await;
    job.outside("echo late >d").await;

    let listed = job.checkpoints().await.unwrap();
    let summary: Vec<_> = listed.iter().map(|it| (it.number, &*it.subject, it.files)).collect();
    assert_eq!(summary, [(1, "One", 2), (2, "Two", 3)]);

    assert_eq!(job.rewind(1).await.unwrap(), 3);
    let state = "git log -1 --format=%s; git status --porcelain; cat a; LC_ALL=C ls";
    assert_eq!(job.inside(state).await, "One\n?? b\n1\nREADME.md\na\nb\ncache");
    assert_eq!(job.outside(state).await, job.inside(state).await);
    job.rewind(3).await.unwrap();
    assert_eq!(job.inside(state).await, "Two\n?? c\n?? d\n2\na\nc\ncache\nd");
}

#[tokio::test]
async fn a_rewind_is_refused_for_an_unknown_number_or_a_live_run() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.turn("touch a").await;
    for number in [0, 2] {
        assert_eq!(job.rewind(number).await.unwrap_err().kind(), ErrorKind::NotFound);
    }
    job.send("@stall").await.unwrap();
    assert!(job.rewind(1).await.is_err());
    job.stop().await.unwrap();
}

#[tokio::test]
async fn a_rewind_ends_a_rebase_that_is_stuck() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.turn("echo mine >README.md; git commit -qam Mine").await;
    bench.commit("README.md", "theirs\n").await;
    assert!(!job.attempt("git rebase main").await.success());
    job.rewind(1).await.unwrap();
    assert_eq!(
        job.inside("git status -sb; cat README.md").await,
        format!("## {}\nmine", job.branch)
    );
    assert_eq!(
        job.review().await.unwrap().patch().await.map(|it| it.ends_with(b"-# Sample\n+mine\n")),
        Ok(true)
    );
}

#[tokio::test]
async fn a_rewind_past_a_merge_shows_as_undoing_it() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.turn("touch a").await;
    job.turn("touch b").await;
    job.land(Merge::squash()).await;
    job.rewind(1).await.unwrap();
    assert_eq!(job.changed().await, ["b"]);
}

#[tokio::test]
async fn a_file_that_becomes_ignored_drops_out() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.inside("mkdir out; touch out/big").await;
    assert_eq!(job.changed().await, ["out/big"]);
    job.inside("echo out >.gitignore").await;
    assert_eq!(job.changed().await, [".gitignore"]);
}

#[tokio::test]
async fn an_edit_of_the_same_size_in_the_same_second_is_seen() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    for digit in 0..5 {
        std::fs::write(job.tree.join("README.md"), format!("# Sampl{digit}\n")).unwrap();
        let patch = job.review().await.unwrap().patch().await.unwrap();
        assert!(patch.ends_with(format!("{digit}\n").as_bytes()));
    }
}

#[tokio::test]
async fn a_snapshot_holds_any_name_and_survives_the_agents_gc() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.turn(r#"for name in -rf 'a b' 'q"\' "$(printf 'new\nline')"; do echo x >"./$name"; done; git add -A; git commit -qm x"#).await;
    job.inside("git reset -q main; git reflog expire --expire=now --all; git gc -q --prune=now")
        .await;
    assert_eq!(job.changed().await.len(), 4);
    job.inside("git clean -qf").await;
    job.rewind(1).await.unwrap();
    assert_eq!(job.inside("git status --porcelain; git ls-files | wc -l | tr -d ' '").await, "5");
}

#[tokio::test]
async fn a_stopped_session_with_no_work_gives_up_its_worktree_until_it_is_needed() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.turn("true").await;
    job.send("@stall").await.unwrap();
    job.stop().await.unwrap();
    assert_eq!((job.tree.exists(), job.info().await.unwrap().worktree), (false, None));
    assert!(job.changed().await.is_empty());

    job.turn("touch work").await;
    job.send("@stall").await.unwrap();
    job.stop().await.unwrap();
    assert_eq!(job.outside("git status --porcelain").await, "?? work");
}

#[tokio::test]
async fn a_stop_keeps_an_ignored_file_that_nothing_can_make_again() {
    let bench = Bench::new().await;
    bench.lab.commit(".gitignore", "target/\n*.csv\n").await;
    for (script, is_kept) in [("mkdir target; touch target/a", false), ("touch a.csv", true)] {
        let job = bench.session().await;
        job.turn(script).await;
        job.stop().await.unwrap();
        assert_eq!(job.tree.exists(), is_kept, "{script}");
    }
}
