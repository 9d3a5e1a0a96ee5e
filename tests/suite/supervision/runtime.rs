//! The library on a runtime of one thread, which it must share with its caller.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use futures::TryStreamExt;
use sybra::testing::Lab;
use sybra::{Ask, Merge};

/// A filter that tells when it has started, and holds a checkout up until it is let go.
const SLOW_FILTER: &str = "
    echo 'README.md filter=slow' >.gitattributes; git add .; git commit -qm Filter
    touch ~/hold
    git config filter.slow.smudge 'touch ~/started; while [ -e ~/hold ]; do sleep 0.02; done; cat'";

/// Each wait here is ended by another task of the same thread, so a call that blocked would hang.
#[test]
fn a_session_lives_on_one_thread_and_never_blocks_it() {
    let (done, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(live());
        done.send(())
    });
    ended.recv_timeout(Duration::from_secs(180)).expect("it neither fails nor hangs");
}

async fn live() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    lab.sh(SLOW_FILTER).await;
    let (session, _) = tokio::join!(
        sybra.session(lab.repo(), "Some work").create(),
        lab.sh("until [ -e ~/started ]; do sleep 0.02; done; rm ~/hold"),
    );
    let session = session.unwrap();
    let journal = lab.state_dir().join(format!("state/journals/{}.ndjson", session.id()));
    let workspace = lab.state_dir().join(format!("sessions/{}/workspace.lock", session.id()));

    let run = session.run("echo new >new").provider("scripted").ask(Ask::Never);
    while_locked(&journal, run.start()).await.unwrap();
    let events: Vec<_> = while_locked(&journal, session.events().try_collect()).await.unwrap();
    assert!(!events.is_empty());
    let review = while_locked(&workspace, session.review()).await.unwrap();
    let approved = review.approve_as("tester").await.unwrap();
    while_locked(&workspace, session.merge(&approved, Merge::squash())).await.unwrap();
    while_locked(&workspace, session.remove()).await.unwrap();
    assert_eq!(lab.sh("cat new").await, "new");
}

/// Makes a call that needs the lock on `path`, which another task holds for a while.
async fn while_locked<T>(path: &Path, call: impl Future<Output = T>) -> T {
    let file = File::open(path).unwrap();
    file.lock().unwrap();
    let release = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        file.unlock().unwrap();
    };
    tokio::join!(call, release).0
}

/// Nothing runs: that this compiles is the test.
#[expect(dead_code, reason = "it is checked by the compiler")]
fn handles_and_futures_can_move_between_threads(
    sybra: &sybra::Sybra,
    session: &sybra::Session,
    review: &sybra::Review,
    approved: &sybra::Approved,
) {
    fn shared<T: Send + Sync + 'static>() {}
    fn sent(_: impl Send) {}
    shared::<(sybra::Sybra, sybra::Session, sybra::Review, sybra::Approved, sybra::Execution)>();
    shared::<(sybra::Repository, sybra::Error, sybra::automation::Automation)>();
    sent((sybra.session(".", "").start(), sybra.gc(sybra::Gc::default()), sybra.events()));
    sent((session.events(), session.settled(), session.review(), session.remove()));
    sent((review.judge(), session.merge(approved, Merge::squash())));
}
