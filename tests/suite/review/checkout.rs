//! What a merge does to the user's checkouts.

use sybra::ErrorKind;

use super::*;

#[tokio::test]
async fn the_users_own_changes_survive() {
    for how in every_strategy() {
        let bench = Bench::with("echo .env >.gitignore").await;
        let session = bench.session("echo new >new.txt; echo more >>README.md; save New").await;
        bench.sh("echo staged >>a.txt; git add a.txt; echo unstaged >>b.txt; echo u >untracked; echo i >.env").await;
        let look =
            "git status --porcelain --ignored; git diff; git diff --cached; cat untracked .env";
        let before = bench.sh(look).await;
        land(&session, how).await;
        assert_eq!(bench.sh(look).await, before);
        assert_eq!(bench.sh("cat new.txt; tail -1 README.md").await, "new\nmore");
    }
}

#[tokio::test]
async fn whatever_is_in_the_way_is_named_and_nothing_changes() {
    let cases = [
        ("echo agent >>a.txt", "sed -i 1d a.txt", "a.txt"),
        ("echo agent >>a.txt", "sed -i 1d a.txt; git add a.txt", "a.txt"),
        ("echo agent >>a.txt", "rm a.txt", "a.txt"),
        (
            "echo agent >>a.txt",
            "git update-index --assume-unchanged a.txt; sed -i 1d a.txt",
            "a.txt",
        ),
        ("echo agent >>a.txt", "git update-index --skip-worktree a.txt; sed -i 1d a.txt", "a.txt"),
        ("rm a.txt", "sed -i 1d a.txt", "a.txt"),
        ("echo agent >new", "echo mine >new", "new"),
        ("echo agent >new", "echo mine >new; git add new; rm new", "new"),
        ("echo agent >.env; git add -f .env; git commit -qm Env", "echo mine >.env", ".env"),
        ("rm .gitignore; mkdir .env; touch .env/x", "echo mine >.env", ".env"),
        (
            "rm .gitignore; touch build",
            "mkdir -p build/deep; touch build/deep/out",
            "build/deep/out",
        ),
        ("rm -r dir; touch dir", "echo mine >dir/.env", "dir/.env"),
        ("mkdir link; touch link/x", "ln -s ~ link", "link"),
    ];
    for (agent, user, named) in cases {
        let bench =
            Bench::with("printf '.env\\nbuild\\n' >.gitignore; mkdir dir; touch dir/kept").await;
        let session = bench.session(&format!("echo more >>README.md; {agent}")).await;
        bench.sh(user).await;
        let before = bench.state().await;
        let error = refusal(&session, Merge::default()).await;
        assert_eq!(error.kind(), ErrorKind::Conflict, "{user}: {error}");
        let checkout = bench.lab.repo().display().to_string();
        assert!(error.message().contains(named) && error.message().contains(&checkout), "{error}");
        assert_eq!(bench.state().await, before, "{user}");
    }
}

#[tokio::test]
async fn files_and_folders_can_change_places() {
    let bench = Bench::with("mkdir dir; touch dir/kept").await;
    let session =
        bench.session("rm -r dir a.txt; echo file >dir; mkdir a.txt; echo inner >a.txt/x").await;
    bench.sh("touch -d 2001-01-01 a.txt dir/kept").await;
    land(&session, Merge::default()).await;
    assert_eq!(bench.sh("git status --porcelain; cat dir a.txt/x").await, "file\ninner");
}

#[tokio::test]
async fn modes_and_links_land_and_the_index_knows_the_new_files() {
    let bench = Bench::with("ln -s a.txt link").await;
    let session = bench
        .session("chmod +x a.txt; rm b.txt link; ln -s ~ b.txt; mkdir link; touch link/x")
        .await;
    land(&session, Merge::default()).await;
    bench.sh("git diff-files --quiet; test -x a.txt -a -L b.txt -a ! -L link -a -f link/x").await;
}

#[tokio::test]
async fn the_branch_can_be_checked_out_here_elsewhere_or_nowhere() {
    let places = [
        ("true", Some(".")),
        ("git switch -q -c aside; git worktree add -q ../linked main", Some("../linked")),
        (
            "git symbolic-ref refs/heads/alias refs/heads/main; git symbolic-ref HEAD refs/heads/alias",
            Some("."),
        ),
        ("git switch -q -c aside", None),
    ];
    for (arrange, holder) in places {
        let bench = Bench::new().await;
        let session = bench.session("echo new >new.txt; save New").await;
        bench.sh(arrange).await;
        land(&session, Merge::default()).await;
        assert_eq!(bench.sh("git show main:new.txt; git status --porcelain").await, "new");
        assert_eq!(bench.lab.repo().join("new.txt").exists(), holder == Some("."));
        if let Some(holder) = holder {
            assert_eq!(
                bench.sh(&format!("cd {holder}; git status --porcelain; cat new.txt")).await,
                "new"
            );
        }
    }
}

#[tokio::test]
async fn a_checkout_that_cannot_follow_refuses_the_merge() {
    let cases = [
        (
            "git switch -qc side; git commit -q --allow-empty -m S; git switch -q main; git merge -q --no-ff --no-commit side",
            "merge",
        ),
        ("git rebase -q --exec false HEAD~ || true", "rebase"),
        ("git worktree add -qf ../twice main", "elsewhere too"),
        ("git switch -qc aside; git worktree add -q ../gone main; rm -r ../gone", "missing"),
    ];
    for (arrange, said) in cases {
        let bench = Bench::new().await;
        let session = bench.session("touch new.txt").await;
        let main = bench.sh(&format!("{arrange}\ngit rev-parse main")).await;
        let error = refusal(&session, Merge::default()).await;
        assert!(error.kind() == ErrorKind::WrongState && error.message().contains(said), "{error}");
        assert!(main.ends_with(&bench.sh("git rev-parse main").await));
    }
}

#[tokio::test]
async fn another_sessions_worktree_is_never_merged_into() {
    let bench = Bench::new().await;
    let (session, other) = (bench.session("touch one").await, bench.session("touch other").await);
    let error =
        refusal(&session, Merge::default().onto(other.info().await.unwrap().branch.unwrap())).await;
    assert!(error.message().contains("session's worktree"), "{error}");
    let own = Merge::default().onto(session.info().await.unwrap().branch.unwrap());
    assert_eq!(refusal(&session, own).await.kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn a_lock_of_someone_elses_is_respected() {
    let bench = Bench::new().await;
    let session = bench.session("touch new.txt").await;
    bench.sh("touch .git/index.lock").await;
    let before = bench.state().await;
    assert_eq!(refusal(&session, Merge::default()).await.kind(), ErrorKind::Busy);
    assert_eq!(bench.state().await, before);
}

#[tokio::test]
async fn a_sparse_checkout_stays_sparse() {
    let bench = Bench::with("mkdir in out; touch in/x out/x").await;
    let session = bench.session("echo 1 | tee in/x out/x out/y").await;
    bench.sh("git sparse-checkout set in").await;
    land(&session, Merge::default()).await;
    assert_eq!(
        bench.sh("git status --porcelain; test ! -e out; cat in/x; git show main:out/y").await,
        "1\n1"
    );
}

#[tokio::test]
async fn a_filter_that_fails_halfway_leaves_the_checkout_as_it_was() {
    let bench = Bench::with("echo '*.dat filter=broken' >.gitattributes").await;
    let session =
        bench.session("echo more >>a.txt; rm b.txt; mkdir m; touch m/new; echo 1 >z.dat").await;
    bench.sh("git config filter.broken.smudge false; git config filter.broken.required true; echo mine >>README.md").await;
    let before = bench.state().await;
    assert_eq!(refusal(&session, Merge::default()).await.kind(), ErrorKind::Git);
    assert_eq!(bench.state().await, before);
}
