//! What a new workspace is, and that a failed one leaves nothing.

use sybra::{ErrorKind, Merge, Piped};

use super::{Bench, names};

#[tokio::test]
async fn the_user_gets_a_real_worktree_on_a_new_branch() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    assert_eq!(job.outside("git branch --show-current").await, job.branch);
    assert_eq!(job.inside("git branch --show-current").await, job.branch);
    assert!(bench.sh("git worktree list").await.contains(job.tree.to_str().unwrap()));
    job.live_a_life().await;
    assert_eq!(bench.sh("cat one two; git status --porcelain").await, "one\ntwo");
    bench.assert_no_trace().await;
}

#[tokio::test]
async fn any_title_makes_a_valid_branch() {
    let bench = Bench::new().await;
    let long = "word ".repeat(60);
    for (title, slug) in [
        ("Fix the login: ../@{1}.lock", "fix-the-login-1-lock"),
        ("--force", "force"),
        ("???", "session"),
        ("Größe ändern", "grosse-andern"),
        (&long, "word-word-word-word-word-word-word-word"),
    ] {
        let job = bench.create(bench.plan().title(title)).await;
        assert_eq!(job.branch.rsplit_once('-').unwrap().0, format!("sybra/{slug}"));
    }
}

#[tokio::test]
async fn a_branch_called_sybra_is_not_in_the_way() {
    let bench = Bench::new().await;
    bench.sh("git branch sybra").await;
    assert!(bench.session().await.branch.starts_with("sybra-some-work-"));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_sessions_are_created_and_removed_at_once() {
    let bench = Bench::new().await;
    let create = async |_| bench.open().await.session(bench.repo(), "Same title").create().await;
    let sessions = futures::future::try_join_all((0..16).map(create)).await.unwrap();
    assert_eq!(bench.sh("git worktree list | wc -l").await.trim(), "17");
    futures::future::try_join_all(sessions.iter().map(|it| it.remove())).await.unwrap();
    bench.assert_no_trace().await;
}

#[tokio::test]
async fn what_cannot_be_a_base_is_refused_before_anything_is_made() {
    let bench = Bench::new().await;
    bench.sh("git init -q ../empty; mkdir ../plain").await;
    let at = |path| bench.sybra.session(bench.root().join(path), "x");
    for (plan, kind, words) in [
        (at("plain"), ErrorKind::Repository, "not in a git repository"),
        (at("missing"), ErrorKind::Repository, "missing"),
        (at("empty"), ErrorKind::Repository, "no commit"),
        (at("repo").base("nowhere"), ErrorKind::InvalidInput, "not a commit"),
        (at("repo").base("--all"), ErrorKind::InvalidInput, "not a commit"),
        (at("repo").continue_branch("nowhere"), ErrorKind::InvalidInput, "no branch"),
    ] {
        let error = plan.create().await.unwrap_err();
        assert_eq!((error.kind(), error.message().contains(words)), (kind, true), "{error}");
        assert!(error.hint().is_some());
    }
    assert!(names(&bench.state_dir().join("sessions")).is_empty());
    bench.assert_no_trace().await;
}

#[tokio::test]
async fn a_failed_setup_script_leaves_no_branch_or_folder() {
    let bench = Bench::new().await;
    bench.commit(".sybra/setup.sh", "echo x >x; git add x; git commit -qm x; exit 3").await;
    assert_eq!(bench.plan().create().await.unwrap_err().kind(), ErrorKind::Setup);
    assert!(names(&bench.state_dir().join("sessions")).is_empty());
    bench.assert_no_trace().await;
}

#[tokio::test]
async fn the_variables_of_a_git_hook_do_not_redirect_it() {
    let mut bench = Bench::new().await;
    bench.sh("git init -q ../other").await;
    let env = bench.env().clone();
    bench.lab.set_env("GIT_DIR", bench.root().join("other/.git"));
    bench.lab.set_env("GIT_INDEX_FILE", bench.root().join("other/.git/index"));
    let session = bench.open().await.session(bench.repo(), "x").create().await.unwrap();
    assert_eq!(session.info().await.unwrap().repo, Some(bench.repo()));
    let refs = sybra::backend::Command::shell("git for-each-ref; git ls-files").envs(env.iter());
    assert_eq!(Piped::output(refs.dir(bench.root().join("other")), &[]).await.unwrap().text(), "");
}

#[tokio::test]
async fn commits_are_the_users_and_work_where_there_is_no_identity() {
    let bench = Bench::new().await;
    let author = "git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'";
    bench.sh(r#"git config user.name 'A "B" \C'"#).await;
    assert_eq!(bench.session().await.inside(author).await, r#"A "B" \C <test@example.test>"#);
    bench.sh("git config --unset user.name; rm ~/.gitconfig").await;
    assert_eq!(bench.session().await.inside(author).await, "Sybra <sybra@localhost>");
}

#[tokio::test]
async fn the_users_ignore_patterns_apply_and_the_agents_own_do_not() {
    let bench = Bench::new().await;
    bench.sh("mkdir -p ~/.config/git; printf '*.swp' >~/.config/git/ignore").await;
    bench.sh("echo notes >>.git/info/exclude").await;
    let job = bench.session().await;
    job.inside(
        "touch a.swp notes later hidden; echo hidden >>$(git rev-parse --git-dir)/info/exclude",
    )
    .await;
    assert_eq!(job.changed().await, ["hidden", "later"]);
    bench.sh("echo later >>.git/info/exclude").await;
    assert_eq!(job.changed().await, ["hidden"]);
}

#[tokio::test]
async fn copied_files_are_there_and_never_land() {
    let bench = Bench::new().await;
    bench.commit(".gitignore", ".env\n").await;
    bench.configure(r#"copy = [".env", "keys/*"]"#).await;
    bench.sh("echo secret >.env; mkdir keys; echo key >'keys/a [1]'; echo no >other").await;
    let job = bench.session().await;
    assert_eq!(job.inside("cat .env keys/*; test ! -e other").await, "secret\nkey");

    job.inside("echo build >.gitignore; git add -A; git commit -qm Unignore").await;
    assert_eq!(job.changed().await, [".gitignore"]);
    job.discard().await.unwrap();
    job.restore().await.unwrap();
    assert_eq!(
        (job.read(".env"), job.changed().await),
        ("secret\n".into(), vec![".gitignore".into()])
    );
}

#[tokio::test]
async fn a_copied_file_is_not_written_through_a_link_of_the_base() {
    let bench = Bench::new().await;
    bench.sh("mkdir ../outside; ln -s \"$(cd ../outside; pwd)\" keys; git add keys").await;
    bench.configure(r#"copy = ["keys/*"]"#).await;
    bench.sh("git rm -q --cached keys; rm keys; mkdir keys; echo key >keys/a").await;
    bench.session().await;
    assert!(names(&bench.root().join("outside")).is_empty());
}

#[tokio::test]
async fn a_session_continues_a_remote_branch() {
    let bench = Bench::new().await;
    bench.sh("git checkout -qb topic; echo t >t; git add t; git commit -qm Topic; git checkout -q main").await;
    bench.sh("git clone -q . ../clone").await;
    let plan = bench.sybra.session(bench.root().join("clone"), "More").continue_branch("topic");
    let job = bench.create(plan).await;
    job.commit("more").await;
    assert_eq!(job.changed().await, ["more", "t"]);
    job.land(Merge::default()).await;
    assert_eq!(bench.sh("cd ../clone; cat t more").await, "t\nmore");
}

#[tokio::test]
async fn a_session_can_be_started_from_another_ones_worktree() {
    let bench = Bench::new().await;
    let first = bench.session().await;
    first.commit("one").await;
    let second = bench.create(bench.sybra.session(&first.tree, "Next")).await;
    assert_eq!(second.info().await.unwrap().repo, Some(bench.repo()));
    assert!(second.has("one"));
}
