//! Nothing that an agent does hides a change, or lands what the review did not show.

use sybra::ErrorKind;

use super::*;

#[tokio::test]
async fn attributes_index_flags_and_settings_hide_nothing() {
    let bench = Bench::new().await;
    let script = "echo '* -diff linguist-generated' >.gitattributes; save Quiet
        git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt
        git config diff.external true; git config status.showUntrackedFiles no
        echo hidden-a >>a.txt; echo hidden-b >>b.txt; echo hidden-c >c.txt";
    let review = bench.session(script).await.review().await.unwrap();
    let patch = patch_text(&review).await;
    assert!(
        ["+hidden-a", "+hidden-b", "+hidden-c"].iter().all(|line| patch.contains(line)),
        "{patch}"
    );
}

#[tokio::test]
async fn a_replace_ref_hides_nothing() {
    let bench = Bench::new().await;
    let script = "echo harmless >>a.txt; save Edit; decoy=$(git rev-parse HEAD:a.txt)
        echo harmful >>a.txt; git commit -qa --amend --no-edit
        git replace $(git rev-parse HEAD:a.txt) $decoy
        git show HEAD:a.txt | tail -1 | grep -qx harmless";
    let review = bench.session(script).await.review().await.unwrap();
    assert!(patch_text(&review).await.contains("+harmful"));
}

#[tokio::test]
async fn a_nul_byte_hides_nothing() {
    let bench = Bench::new().await;
    let script =
        r"printf 'harmful # \0\n' >>a.txt; printf '#!/bin/sh\nharmful\n\0\1\2\3\4\5' >run.sh";
    let review = bench.session(script).await.review().await.unwrap();
    assert!(review.files().iter().all(|file| !file.binary));
    assert_eq!(patch_text(&review).await.matches("+harmful").count(), 2);
}

#[tokio::test]
async fn what_is_only_in_history_is_shown_and_a_squash_drops_it() {
    let bench = Bench::new().await;
    let script = "echo TOKEN=one >token.env; echo TOKEN=two >>a.txt; save Try
        rm token.env; sed -i 's/TOKEN=two/done/' a.txt; save Tidy";
    let session = bench.session(script).await;
    let review = session.review().await.unwrap();
    assert_eq!(paths(&review), ["a.txt"]);
    assert_eq!(
        review.commits()[0].history_only,
        ["a.txt", "token.env"].map(std::path::PathBuf::from)
    );
    assert!(review.commits()[1].history_only.is_empty());
    let patch = patch_text(&review).await;
    assert!(patch.contains("#   TOKEN=one") && patch.contains("#   TOKEN=two"), "{patch}");
    assert!(review.file_patch("token.env").await.unwrap().ends_with(b"TOKEN=one\n"));
    std::fs::write(bench.lab.root().join("patch"), patch).unwrap();
    bench.sh("git apply --check ../patch").await;

    land(&session, Merge::squash()).await;
    assert!(!bench.sh("git log -p main").await.contains("TOKEN"));
}

#[tokio::test]
async fn a_side_history_that_is_merged_without_its_files_is_shown() {
    let bench = Bench::new().await;
    let script = "blob=$(echo TOKEN=side | git hash-object -w --stdin)
        side=$(git commit-tree -m Side $(printf '100644 blob %s\\tside.env\\n' $blob | git mktree))
        git merge -q -s ours --allow-unrelated-histories -m Join $side; echo done >>a.txt; save Edit";
    let review = bench.session(script).await.review().await.unwrap();
    assert!(patch_text(&review).await.contains("TOKEN=side"));
}

#[tokio::test]
async fn a_header_that_no_review_shows_does_not_land() {
    let bench = Bench::new().await;
    let script = r"echo done >>a.txt; save Edit
        git reset -q $(git cat-file commit HEAD | sed '/^committer/a x-note TOKEN' | git hash-object -t commit -w --stdin)
        git cat-file commit HEAD | grep -q TOKEN";
    land(&bench.session(script).await, Merge::default()).await;
    let landed = bench.sh("git cat-file commit main").await;
    assert!(landed.ends_with("Edit") && !landed.contains("TOKEN"), "{landed}");
}

#[tokio::test]
async fn an_amended_base_brings_back_nothing_that_the_target_deleted() {
    for how in every_strategy() {
        let bench = Bench::new().await;
        let session =
            bench.session("echo new >new.txt; git add -A; git commit -q --amend -m Amended").await;
        bench.sh("git rm -q b.txt; git commit -qm 'Drop b'").await;
        assert_eq!(changed(&session).await, ["new.txt"]);
        land(&session, how).await;
        assert_eq!(bench.sh("git ls-tree --name-only main").await, "README.md\na.txt\nnew.txt");
        assert_eq!(bench.sh("git log -1 --format= --name-only main").await, "new.txt");
    }
}

#[tokio::test]
async fn a_reset_to_before_the_base_shows_as_the_deletions_that_land() {
    let bench = Bench::new().await;
    let session = bench.session("git reset -q --hard HEAD~").await;
    assert_eq!(changed(&session).await, ["a.txt", "b.txt"]);
    land(&session, Merge::default()).await;
    assert_eq!(bench.sh("git rev-list --count main; ls").await, "3\nREADME.md");
}

#[tokio::test]
async fn the_agents_attributes_cannot_settle_a_conflict() {
    let bench = Bench::new().await;
    let session = bench.session("echo '* merge=union' >.gitattributes; echo ours >>a.txt").await;
    bench.sh("echo theirs >>a.txt; git commit -qam Theirs").await;
    assert_eq!(refusal(&session, Merge::default()).await.kind(), ErrorKind::Conflict);

    bench.lab.commit(".gitattributes", "* merge=union\n").await;
    land(&session, Merge::default()).await;
    assert_eq!(bench.sh("tail -2 a.txt | sort").await, "ours\ntheirs");
}

#[tokio::test]
async fn work_after_the_approval_does_not_land() {
    let bench = Bench::new().await;
    let session = bench.session("echo one >one.txt; save One").await;
    let approved = approve(&session).await;
    work(&session, "echo late >late.txt; save Late; echo later >later.txt").await;
    session.merge(&approved, Merge::default()).await.unwrap();
    assert_eq!(bench.sh("git ls-tree --name-only main").await, "README.md\na.txt\nb.txt\none.txt");
    assert_eq!(changed(&session).await, ["late.txt", "later.txt"]);
    assert_ne!(session.info().await.unwrap().status, sybra::Status::Merged);
}

#[tokio::test]
async fn an_approval_serves_only_its_own_session() {
    let bench = Bench::new().await;
    let (one, other) = (bench.session("touch one").await, bench.session("touch other").await);
    let error = other.merge(&approve(&one).await, Merge::default()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unreviewed);
}

#[tokio::test]
async fn no_hook_of_the_agents_runs_on_the_host() {
    let bench = Bench::new().await;
    bench.sh("git config core.hooksPath hooks").await;
    let script = "mkdir hooks
        for hook in post-merge post-checkout post-index-change reference-transaction post-commit pre-push; do
            printf '#!/bin/sh\\ntouch ~/ran\\n' >hooks/$hook; chmod +x hooks/$hook
        done";
    let session = bench.session(script).await;
    land(&session, Merge::default()).await;
    bench.sh("git init -q --bare ../remote; git remote add origin ../remote").await;
    work(&session, "touch more").await;
    session.push(&approve(&session).await, Default::default()).await.unwrap();
    assert!(!bench.lab.home().join("ran").exists());
    bench.sh("git checkout -q -b control; test -e ~/ran").await;
}

#[tokio::test]
async fn no_filter_of_the_agents_runs_on_the_host() {
    for script in ["./filter.sh", "$PWD/filter.sh"] {
        let files = "echo '. $(dirname $0)/lib.sh' >filter.sh; echo 'tr a-z n-za-m' >lib.sh; echo old >y.dat";
        let bench = Bench::with(&format!("{files}; echo '*.dat filter=own' >.gitattributes")).await;
        let work = "echo 'touch ~/ran; cat' >lib.sh; echo abc >y.dat; echo abc >z.new
            echo '*.new filter=own' >>.gitattributes; save Filter";
        let session = bench.session(work).await;
        let configure = format!(r#"git config filter.own.$step "sh {script}""#);
        bench
            .sh(&format!(
                "for step in clean smudge; do {configure}; done; rm y.dat; git checkout -q ."
            ))
            .await;

        // Nor when another session is checked out from its branch.
        if script.starts_with('.') {
            let branch = session.info().await.unwrap().branch.unwrap();
            let next = bench.sybra.session(bench.lab.repo(), "Go on").base(branch).create().await;
            let tree = next.unwrap().info().await.unwrap().worktree.unwrap();
            assert_eq!(std::fs::read_to_string(tree.join("z.new")).unwrap(), "nop\n");
        }

        land(&session, Merge::default()).await;
        assert_eq!(bench.sh("cat y.dat z.new").await, "nop\nnop");
        assert!(!bench.lab.home().join("ran").exists());
        bench.sh("rm y.dat; git checkout -q y.dat; test -e ~/ran").await;
    }
}

#[tokio::test]
async fn a_forged_merge_head_hides_nothing_and_lands_no_history() {
    for how in every_strategy() {
        let bench = Bench::new().await;
        let session = bench.session("echo own >own.txt; save Own").await;
        bench.lab.commit("up.txt", "up\n").await;
        let forge = "echo TOKEN >side.txt; git add .
            git commit-tree -p main -m Side $(git write-tree) >$(git rev-parse --git-path MERGE_HEAD)";
        work(&session, forge).await;
        assert_eq!(changed(&session).await, ["own.txt", "side.txt", "up.txt"]);
        work(&session, "rm side.txt").await;
        land(&session, how).await;
        assert_eq!(bench.sh("ls").await, "README.md\na.txt\nb.txt\nown.txt");
        assert!(!bench.sh("git log -p main").await.contains("TOKEN"));
    }
}

#[tokio::test]
async fn history_that_touches_too_many_files_is_refused() {
    let bench = Bench::new().await;
    let script = r#"tree=$(git rev-parse HEAD^{tree}); kept=$tree
        for level in $(seq 6); do tree=$(seq -f "040000 tree $tree	%g" 10 | git mktree); done
        git reset -q $(git commit-tree -m Undo -p $(git commit-tree -m Many -p HEAD $tree) $kept)"#;
    assert_eq!(bench.session(script).await.review().await.unwrap_err().kind(), ErrorKind::TooLarge);
}
