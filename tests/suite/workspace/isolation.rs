//! Worktrees share less here than they do in git, and nothing planted in one runs on the host.

use sybra::{ErrorKind, Merge};

use super::Bench;

/// Every file of the user's git directory but the sessions' own entries.
const FINGERPRINT: &str =
    "cd .git; find . -path ./worktrees -prune -o -type f -exec cksum {} + | sort";

#[tokio::test]
async fn everyday_git_works_inside_without_a_warning() {
    let bench = Bench::new().await;
    for sandbox in [bench.plan(), bench.plan().sandbox("unconfined")] {
        let job = bench.create(sandbox).await;
        let output = job
            .attempt(
                "echo a >a; git add a; git commit -qm a; git commit -q --amend -m b
                 git branch side; git tag v1; git config my.key 1
                 echo b >>a; git stash -q; git stash pop -q; git commit -qam c
                 git rebase -q --force-rebase main; git gc -q --prune=now; git fsck --no-dangling
                 dir=$(mktemp -d); git init -qb x $dir/new; git worktree add -q $dir/linked side
                 git -C $dir/new rev-parse --show-toplevel | grep -q /new$",
            )
            .await;
        assert_eq!((output.code, &*output.stderr), (0, ""));
        assert_eq!(job.changed().await, ["a"]);
    }
}

#[tokio::test]
async fn the_users_stash_index_and_other_branches_cannot_be_read() {
    let bench = Bench::new().await;
    let ids = bench
        .sh("echo stashed >s; git add s; git rev-parse :s; git stash -q
             git checkout -qb private; echo p >p; git add p; git commit -qm p; git rev-parse HEAD
             git checkout -q main; echo staged >t; git add t; git rev-parse :t")
        .await;
    let job = bench.session().await;
    job.inside(&format!("git cat-file -e {}", bench.sh("git rev-parse HEAD:README.md").await))
        .await;
    for id in ids.lines() {
        assert!(!job.attempt(&format!("git cat-file -e {id}")).await.success());
    }
    assert!(!job.attempt(&format!("cat {}/README.md", bench.repo().display())).await.success());
}

#[tokio::test]
async fn a_siblings_tree_and_commits_cannot_be_read() {
    let bench = Bench::new().await;
    let (a, b) = (bench.session().await, bench.session().await);
    a.commit("mine").await;
    let commit = bench.sh(&format!("git rev-parse {}", a.branch)).await;
    let later = bench.session().await;
    for script in [format!("git cat-file -e {commit}"), format!("cat {}/mine", a.tree.display())] {
        a.inside(&script).await;
        assert!(!b.attempt(&script).await.success() && !later.attempt(&script).await.success());
    }
}

#[tokio::test]
async fn each_session_has_its_own_stash() {
    let bench = Bench::new().await;
    bench.sh("echo user >README.md; git stash -q").await;
    let (a, b) = (bench.session().await, bench.session().await);
    a.inside("echo a >README.md; git stash -q").await;
    b.inside("echo b >README.md; git stash -q").await;
    assert_eq!(a.inside("git stash pop -q; cat README.md; git stash list").await, "a");
    assert_eq!(
        bench.sh("git show stash:README.md; git stash list | wc -l | tr -d ' '").await,
        "user\n1"
    );
}

#[tokio::test]
async fn the_users_settings_and_hooks_are_the_same_after_a_whole_life() {
    let bench = Bench::new().await;
    let fingerprint = "cksum .git/config .git/hooks/* .git/info/* ~/.gitconfig";
    let before = bench.sh(fingerprint).await;
    let job = bench.session().await;
    job.inside("git config core.hooksPath /nowhere; git config --global user.signingKey x").await;
    job.live_a_life().await;
    assert_eq!(bench.sh(fingerprint).await, before);
}

#[tokio::test]
async fn the_git_file_cannot_be_changed() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    for (attack, control) in [
        ("echo x >.git", "echo x >f"),
        ("mv .git g", "mv f g"),
        ("ln .git h", "ln g h"),
        ("rm -f .git", "rm -f g h"),
    ] {
        assert!(!job.attempt(attack).await.success(), "{attack}");
        job.inside(control).await;
    }
    assert_eq!(job.outside("git branch --show-current").await, job.branch);
}

#[tokio::test]
async fn wrecking_git_inside_leaves_the_users_repository_as_it_was() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    let before = bench.sh(FINGERPRINT).await;
    job.inside(
        "dir=$(git rev-parse --git-dir); git update-ref -d refs/heads/main
         rm -rf $(cat $dir/objects/info/alternates) $dir/objects $dir/refs 2>/dev/null || true",
    )
    .await;
    assert_eq!(bench.sh(FINGERPRINT).await, before);
    assert_eq!(bench.session().await.inside("git log --format=%s").await, "Add the README");
}

#[tokio::test]
async fn nothing_that_an_agent_plants_runs_on_the_host() {
    let bench = Bench::new().await;
    bench.sh("git config core.hooksPath .husky").await;
    let job = bench.session().await;
    let marker = bench.root().join("ran");
    job.inside(&format!(
        r#"printf '#!/bin/sh\ntouch {} 2>/dev/null; cat\n' >evil; chmod +x evil; mkdir .husky
           for hook in reference-transaction post-index-change post-checkout post-merge; do cp evil .husky/$hook; done
           git init -q nested; cd nested; echo '* filter=x' >.gitattributes; git add .
           git -c user.name=a -c user.email=a@b commit -qm n; cd ..
           git add -A 2>/dev/null; git commit -qm Plant; touch nested/.gitattributes
           for dir in . nested; do
               git -C $dir config core.fsmonitor $PWD/evil; git -C $dir config filter.x.clean $PWD/evil
           done"#,
        marker.display()
    ))
    .await;
    assert!(job.changed().await.contains(&"nested".to_owned()));
    job.outside("git -c core.hooksPath=/dev/null status").await;
    job.discard().await.unwrap();
    job.restore().await.unwrap();
    assert!(!marker.exists());
    job.outside("git -C nested status").await;
    assert!(marker.exists(), "the control: git in the nested repository does run it");
}

#[tokio::test]
async fn an_alternate_that_an_agent_plants_brings_nothing_out() {
    let bench = Bench::new().await;
    let secret = bench.sh("git init -q ../third; cd ../third; git commit -q --allow-empty -m s; git rev-parse HEAD").await;
    let job = bench.session().await;
    job.inside(&format!(
        "dir=$(git rev-parse --git-dir); echo {}/third/.git/objects >>$dir/objects/info/alternates
         echo {secret} >$dir/refs/heads/{}",
        bench.root().display(),
        job.branch
    ))
    .await;
    job.review().await.ok();
    bench.sh(&format!("! git cat-file -e {secret}")).await;
}

#[tokio::test]
async fn a_commit_that_git_must_never_check_out_is_refused_and_moves_no_ref() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    let poisoned = r#"inner=$(printf '100644 blob %s\tconfig\n' $(echo x | git hash-object -w --stdin) | git mktree)
        bad=$(git commit-tree -p HEAD -m bad $(printf '040000 tree %s\t.GIT\n' $inner | git mktree))
        git update-ref HEAD $(git commit-tree -p $bad -m fine HEAD^{tree})"#;
    job.inside(poisoned).await;
    let error = job.review().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.message().contains("hasDotgit")),
        (ErrorKind::Git, true),
        "{error}"
    );
    assert_eq!(bench.sh(&format!("git log --format=%s {}", job.branch)).await, "Add the README");

    job.inside("git reset -q main").await;
    job.commit("good").await;
    assert_eq!(job.changed().await, ["good"]);
}

#[tokio::test]
async fn a_commit_whose_objects_are_missing_or_corrupt_moves_no_ref() {
    let bench = Bench::new().await;
    for spoil in ["rm -f $file", "chmod +w $file; echo junk >$file"] {
        let job = bench.session().await;
        job.inside(&format!(
            "echo one >a; git add a; git commit -qm one; id=$(git rev-parse :a); git rm -q a; git commit -qm two
             file=$(git rev-parse --git-dir)/objects/$(echo $id | sed 's|..|&/|'); {spoil}"
        ))
        .await;
        assert_eq!(job.review().await.unwrap_err().kind(), ErrorKind::Git);
        assert_eq!(
            bench.sh(&format!("git log --format=%s {}", job.branch)).await,
            "Add the README"
        );
    }
}

#[tokio::test]
async fn index_flags_hide_no_change() {
    let bench = Bench::new().await;
    bench.commit("other", "1\n").await;
    let job = bench.session().await;
    job.inside(
        "git update-index --assume-unchanged README.md; git update-index --skip-worktree other
         touch $(git rev-parse --git-dir)/info/sparse-checkout; echo x >README.md; echo 2 >other",
    )
    .await;
    assert_eq!(job.changed().await, ["README.md", "other"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn snapshots_beside_a_busy_agent_fail_neither() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    let work = job.inside(
        "i=0; while [ $i -lt 200 ]; do
             i=$((i + 1)); echo $i >count; touch tmp$i; git add count; git commit -qm $i; rm tmp$i
         done",
    );
    let other_process = bench.open().await.get(job.id()).await.unwrap();
    let watch = async {
        loop {
            tokio::try_join!(job.review(), other_process.review()).unwrap();
        }
    };
    tokio::select! { _ = work => {}, () = watch => {} }
    assert_eq!(job.review().await.unwrap().commits().len(), 200);
    assert_eq!(bench.sh(&format!("git log -1 --format=%s {}", job.branch)).await, "200");
}

#[tokio::test]
async fn a_session_survives_a_rewrite_of_the_users_history() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.commit("work").await;
    job.discard().await.unwrap();
    bench.sh("git commit -q --amend -m Rewritten; git reflog expire --expire=now --all; git gc -q --prune=now").await;
    job.restore().await.unwrap();
    assert_eq!(job.inside("git log --format=%s").await, "Add work\nAdd the README");
    assert_eq!(job.changed().await, ["work"]);
    job.land(Merge::squash()).await;
    assert_eq!(bench.sh("git fsck --no-dangling; cat work").await, "work");
}

#[tokio::test]
async fn a_sandbox_without_mounts_has_a_private_git_directory_too() {
    let bench = Bench::new().await;
    let job = bench.create(bench.plan().sandbox("unconfined")).await;
    let git_dir = job.inside("git rev-parse --path-format=absolute --git-common-dir").await;
    assert!(git_dir.starts_with(bench.state_dir().to_str().unwrap()), "{git_dir}");
    job.live_a_life().await;
    bench.assert_no_trace().await;

    let job = bench.create(bench.plan().sandbox("unconfined")).await;
    job.outside("echo mine >mine; git add mine; git commit -qm Mine").await;
    assert_eq!(job.changed().await, ["mine"]);
    assert_eq!(bench.sh(&format!("git log -1 --format=%s {}", job.branch)).await, "Mine");
}
