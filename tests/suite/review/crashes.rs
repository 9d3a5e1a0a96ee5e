//! A merge that is killed is finished or undone by the next command.
//!
//! The merge runs in a second copy of this program. A `git` on its `PATH` does the killing.

use std::os::unix::fs::PermissionsExt;

use sybra::{HostEnv, Piped, Status};

use super::*;

const CHANGE: &str =
    "echo more >>a.txt; rm b.txt; rm -r dir; echo file >dir; mkdir -p m/n; seq 99 >m/n/new
    ln -s a.txt link; save Change; echo data >x.dat; echo last >z.txt";

const OWN_WORK: &str =
    "echo staged >>README.md; git add README.md; echo unstaged >>README.md; echo u >untracked";

/// A session that is ready to merge, beside uncommitted work of the user's.
async fn prepare() -> (Bench, Session) {
    let bench =
        Bench::with("mkdir dir; touch dir/old; echo '*.dat filter=stop' >.gitattributes").await;
    let session = bench.session(CHANGE).await;
    bench.lab.commit("up.txt", "up\n").await;
    bench.sh(OWN_WORK).await;
    (bench, session)
}

/// Merges in another process, whose `git` runs `script` with the real one as `$GIT` and that process
/// as `$VICTIM`. Returns whether the merge got to its end.
async fn merge_elsewhere(bench: &Bench, session: &Session, script: &str) -> bool {
    let (bin, env) = (bench.lab.root().join("bin"), bench.lab.env().clone());
    let git = env.which("git").unwrap();
    std::fs::create_dir_all(&bin).unwrap();
    let wrapper = format!(
        "#!/bin/sh\nGIT={git:?}\nif [ -n \"$VICTIM\" ]; then\n{script}\nfi\nexec $GIT \"$@\"\n"
    );
    std::fs::write(bin.join("git"), wrapper).unwrap();
    std::fs::set_permissions(bin.join("git"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", bin.display(), env.get("PATH").unwrap());
    let command = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "review::crashes::a_kill_at_any_step_leaves_all_or_nothing"])
        .envs(env.with("PATH", path).with("SESSION_TO_MERGE", session.id().as_str()).iter());
    let output = Piped::output(command, &[]).await.unwrap();
    assert!(matches!(output.code, 0 | 137), "{}", output.text());
    output.success()
}

async fn be_the_victim(session: &str) {
    let env = HostEnv::capture().with("VICTIM", std::process::id().to_string());
    let sybra = sybra::builder(env.get("SYBRA_HOME").unwrap(), env.clone()).open().await.unwrap();
    land(&sybra.get(session).await.unwrap(), Merge::default()).await;
}

async fn assert_merged(bench: &Bench, session: &Session) {
    let look = "git status --porcelain; git fsck --no-dangling 2>&1; find .git -name '*.lock' -o -type f -name 'sybra-*'
        cat dir x.dat z.txt; tail -2 README.md";
    assert_eq!(
        bench.sh(look).await,
        "MM README.md\n?? untracked\nfile\ndata\nlast\nstaged\nunstaged"
    );
    assert_eq!(session.info().await.unwrap().status, Status::Merged);
}

#[tokio::test]
async fn a_kill_at_any_step_leaves_all_or_nothing() {
    if let Ok(session) = std::env::var("SESSION_TO_MERGE") {
        return be_the_victim(&session).await;
    }
    let (mut bench, mut session) = prepare().await;
    let (mut undone, mut finished) = (0, 0);
    for step in 1.. {
        let before = bench.state().await;
        let script = format!(
            r#"tick() {{ echo >>~/ticks-{step}; [ $(wc -l <~/ticks-{step}) -lt {step} ] || {{ kill -9 $VICTIM; exit 1; }}; }}
            tick; $GIT "$@"; code=$?; tick; exit $code"#
        );
        if merge_elsewhere(&bench, &session, &script).await {
            break;
        }
        bench.lab.open().await;
        if bench.state().await == before {
            undone += 1;
        } else {
            assert_merged(&bench, &session).await;
            finished += 1;
            (bench, session) = prepare().await;
        }
    }
    assert_merged(&bench, &session).await;
    assert!(undone > 10 && finished > 0, "{undone} undone, {finished} finished");
}

/// Kills the merge when it has written the files, and takes the last of them away again.
async fn stop_halfway(bench: &Bench, session: &Session) {
    assert!(
        !merge_elsewhere(
            bench,
            session,
            "[ ! -e z.txt ] || [ ! -e .git ] || { kill -9 $VICTIM; exit 1; }"
        )
        .await
    );
    bench.sh("rm x.dat z.txt").await;
}

#[tokio::test]
async fn half_written_files_are_put_back() {
    let (bench, session) = prepare().await;
    let before = bench.state().await;
    stop_halfway(&bench, &session).await;
    bench.sh("truncate -s 7 m/n/new; truncate -s 0 a.txt").await;
    bench.lab.open().await;
    assert_eq!(bench.state().await, before);
    land(&session, Merge::default()).await;
    assert_merged(&bench, &session).await;
}

#[tokio::test]
async fn recovery_waits_for_a_git_that_outlived_the_merge() {
    let (bench, session) = prepare().await;
    let before = bench.state().await;
    bench.sh("git config filter.stop.smudge 'kill -9 $VICTIM; sleep 1; touch ~/late; cat'").await;
    assert!(!merge_elsewhere(&bench, &session, ":").await);
    bench.lab.open().await;
    assert!(bench.lab.home().join("late").exists());
    assert_eq!(bench.state().await, before);
}

#[tokio::test]
async fn what_the_user_did_after_the_crash_is_kept() {
    let (bench, session) = prepare().await;
    stop_halfway(&bench, &session).await;
    bench.sh("rm .git/index.lock; echo mine >>a.txt; echo mine >z.txt; git add link").await;
    bench.lab.open().await;
    let expected = "MM README.md\n M a.txt\nA  link\n?? untracked\n?? z.txt\nmine\nmine";
    assert_eq!(bench.sh("git status --porcelain; tail -qn1 a.txt z.txt").await, expected);
}

#[tokio::test]
async fn the_locks_of_a_killed_ref_update_are_freed_by_the_next_merge() {
    let (bench, session) = prepare().await;
    let script = r#"case "$*" in *"update-ref -m sybra: merge"*)
        touch $GIT_DIR/HEAD.lock $GIT_DIR/refs/heads/main.lock; kill -9 $VICTIM; exit 1
    esac"#;
    assert!(!merge_elsewhere(&bench, &session, script).await);
    land(&session, Merge::default()).await;
    assert_merged(&bench, &session).await;
}

#[tokio::test]
async fn a_merge_is_finished_even_if_the_user_removed_its_lock() {
    let (bench, session) = prepare().await;
    let script =
        r#"case "$*" in *"update-ref -m sybra: merge"*) $GIT "$@"; kill -9 $VICTIM; exit 1; esac"#;
    assert!(!merge_elsewhere(&bench, &session, script).await);
    bench.sh("rm .git/index.lock").await;
    bench.lab.open().await;
    assert_merged(&bench, &session).await;
}

#[tokio::test]
async fn recovery_runs_no_filter_among_the_agents_files() {
    for (undone, removes_lock) in [(true, false), (false, true)] {
        let (bench, session) = prepare().await;
        let filter = "[ ! -e m/n/new ] || touch ~/ran; cat";
        bench
            .sh(&format!(
                "for step in clean smudge; do git config filter.stop.$step '{filter}'; done"
            ))
            .await;
        let run = if undone { ":" } else { r#"$GIT "$@""# };
        let script = format!(
            r#"case "$*" in *"update-ref -m sybra: merge"*) {run}; kill -9 $VICTIM; exit 1; esac"#
        );
        assert!(!merge_elsewhere(&bench, &session, &script).await);
        if removes_lock {
            bench.sh("rm .git/index.lock").await;
        }
        bench.lab.open().await;
        assert_eq!(bench.lab.repo().join("x.dat").exists(), !undone);
        assert!(!bench.lab.home().join("ran").exists());
    }
}
