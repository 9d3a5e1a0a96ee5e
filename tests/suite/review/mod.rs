//! Reviewing a session's work, and landing it.

mod checkout;
mod crashes;
mod diff;
mod hiding;
mod merge;
mod parity;
mod pull_request;
mod push;
mod reviewers;
mod sync;

use sybra::backend::Command;
use sybra::testing::Lab;
use sybra::{Approved, Error, Merge, Merged, Review, Session, Sybra};

/// A repository with `a.txt` and `b.txt`, of twenty lines each, and a `Sybra` to work on it.
struct Bench {
    lab: Lab,
    sybra: Sybra,
}

impl Bench {
    async fn new() -> Self {
        Self::with("true").await
    }

    /// The same, after `script` has run in the repository and its changes have been committed.
    async fn with(script: &str) -> Self {
        let lab = Lab::new().await;
        let files = "seq 1 20 >a.txt; seq 101 120 >b.txt";
        lab.sh(&format!("{files}\n{script}\ngit add -A; git commit -qm 'Add the files'")).await;
        Self { sybra: lab.open().await, lab }
    }

    /// A session in which `script` has run, as its agent would run it.
    async fn session(&self, script: &str) -> Session {
        let session = self.sybra.session(self.lab.repo(), "Do the task").create().await.unwrap();
        work(&session, script).await;
        session
    }

    async fn sh(&self, script: &str) -> String {
        self.lab.sh(script).await
    }

    /// All that a merge could harm in the checkout: the branch, the index and every file.
    async fn state(&self) -> String {
        self.sh(STATE).await
    }
}

const STATE: &str = "git rev-parse HEAD; git ls-files --stage -t; git status --porcelain --ignored
    find . -path ./.git -prune -o -type f -exec cksum {} + | sort
    find . -path ./.git -prune -o ! -type f -print | sort
    find .git -name '*.lock' -o -type f -name 'sybra-*'";

/// Runs `script` in the session's sandbox, and returns its output.
async fn work(session: &Session, script: &str) -> String {
    let save = r#"save() { git add -A; git commit -qm "$1"; }"#;
    let output = session.exec(Command::shell(format!("set -e; {save}\n{script}"))).output();
    let output = output.await.unwrap();
    assert!(output.success(), "`{script}` failed: {}{}", output.text(), output.stderr);
    output.text()
}

async fn approve(session: &Session) -> Approved {
    session.review().await.unwrap().approve_as("ada").await.unwrap()
}

async fn land(session: &Session, how: Merge) -> Merged {
    session.merge(&approve(session).await, how).await.unwrap()
}

async fn refusal(session: &Session, how: Merge) -> Error {
    session.merge(&approve(session).await, how).await.unwrap_err()
}

fn paths(review: &Review) -> Vec<String> {
    review.files().iter().map(|file| file.path.to_string_lossy().into_owned()).collect()
}

async fn changed(session: &Session) -> Vec<String> {
    paths(&session.review().await.unwrap())
}

async fn patch_text(review: &Review) -> String {
    String::from_utf8_lossy(&review.patch().await.unwrap()).into_owned()
}

fn every_strategy() -> [Merge; 3] {
    [Merge::default(), Merge::squash(), Merge::rebase()]
}

/// Has the user sign commits with a key that is made here.
const SIGN: &str = r#"ssh-keygen -q -t ed25519 -N '' -f ~/key
    echo "test@example.test $(cat ~/key.pub)" >~/signers
    git config gpg.format ssh; git config user.signingKey ~/key
    git config gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgSign true"#;
