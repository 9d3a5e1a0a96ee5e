//! Workspaces: creating them, keeping them apart, and cleaning up with nothing lost.

mod branch;
mod checkpoints;
mod collection;
mod creation;
mod damage;
mod filters;
mod isolation;
mod removal;
mod repeats;
mod repositories;
mod spares;
mod submodules;

use std::ops::Deref;
use std::path::{Path, PathBuf};

use sybra::backend::{Command, Output};
use sybra::testing::Lab;
use sybra::{Ask, ErrorKind, Merge, Session, SessionBuilder, Settings, Status, Sybra};

/// A lab with its state folder open.
struct Bench {
    lab: Lab,
    sybra: Sybra,
}

impl Deref for Bench {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Bench {
    async fn new() -> Self {
        Self::with(|_| {}).await
    }

    async fn with(change: impl FnOnce(&mut Settings)) -> Self {
        let lab = Lab::new().await;
        Self { sybra: lab.open_with(change).await, lab }
    }

    fn plan(&self) -> SessionBuilder {
        self.sybra.session(self.repo(), "Some work")
    }

    async fn session(&self) -> Job<'_> {
        self.create(self.plan()).await
    }

    /// A session of the repository at `path`, from the lab's root.
    async fn session_in(&self, path: &str) -> Job<'_> {
        self.create(self.sybra.session(self.root().join(path), "Some work")).await
    }

    async fn create(&self, plan: SessionBuilder) -> Job<'_> {
        let session = plan.create().await.unwrap();
        let info = session.info().await.unwrap();
        Job { bench: self, session, tree: info.worktree.unwrap(), branch: info.branch.unwrap() }
    }

    /// Commits `.sybra/config.toml` and trusts it.
    async fn configure(&self, text: &str) {
        self.commit(".sybra/config.toml", text).await;
        self.sybra.repository(self.repo()).await.unwrap().trust().await.unwrap();
    }

    /// Asserts that the repository has no trace of any session, and is sound.
    async fn assert_no_trace(&self) {
        assert_eq!(self.sh("git for-each-ref refs/heads/sybra").await, "");
        assert!(!self.repo().join(".git/worktrees").exists());
        self.sh("git fsck --no-dangling").await;
    }
}

/// A session, seen as the agent sees it and as the user does.
struct Job<'a> {
    bench: &'a Bench,
    session: Session,
    tree: PathBuf,
    branch: String,
}

impl Deref for Job<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Job<'_> {
    /// Runs a script in the sandbox, and returns its output. It must succeed.
    async fn inside(&self, script: &str) -> String {
        let output = self.attempt(script).await;
        assert!(output.success(), "`{script}` failed: {}{}", output.text(), output.stderr);
        output.text()
    }

    async fn attempt(&self, script: &str) -> Output {
        self.exec(Command::shell(format!("set -e\n{script}"))).output().await.unwrap()
    }

    /// Runs a script in the worktree, as the user.
    async fn outside(&self, script: &str) -> String {
        self.bench.sh(&format!("cd '{}'\n{script}", self.tree.display())).await
    }

    /// Has the scripted agent run a script, and waits for its run to settle.
    async fn turn(&self, script: &str) {
        self.run(script).provider("scripted").ask(Ask::Never).start().await.unwrap();
        self.settled().await.unwrap().into_result().unwrap();
    }

    /// Commits a new file inside.
    async fn commit(&self, name: &str) {
        self.inside(&format!("echo {name} >{name}; git add {name}; git commit -qm 'Add {name}'"))
            .await;
    }

    /// The files that a review lists.
    async fn changed(&self) -> Vec<String> {
        let review = self.review().await.unwrap();
        review.files().iter().map(|file| file.path.display().to_string()).collect()
    }

    async fn land(&self, how: Merge) {
        let approved = self.review().await.unwrap().approve_as("tester").await.unwrap();
        self.merge(&approved, how).await.unwrap();
    }

    /// Asserts that removal is refused for work that the message calls `named`.
    async fn assert_holds(&self, named: &str) {
        let error = self.remove().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnlandedWork, "{error}");
        assert!(error.message().contains(named), "{error}");
        assert!(self.tree.exists());
    }

    async fn status(&self) -> Status {
        self.info().await.unwrap().status
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.tree.join(path)).unwrap()
    }

    fn has(&self, path: &str) -> bool {
        self.tree.join(path).symlink_metadata().is_ok()
    }

    /// Commits, leaves a change uncommitted, lands both, is removed and comes back.
    async fn live_a_life(&self) {
        assert_eq!(self.inside("git status --porcelain").await, "");
        assert_eq!(self.outside("git status --porcelain").await, "");
        self.commit("one").await;
        self.inside("echo two >two").await;
        assert_eq!(self.changed().await, ["one", "two"]);
        assert_eq!(
            self.outside("git status --porcelain; git log -1 --format=%s").await,
            "?? two\nAdd one"
        );
        self.assert_holds("two").await;
        self.discard().await.unwrap();
        self.bench.sybra.empty_trash().await.unwrap();
        self.restore().await.unwrap();
        assert_eq!(self.inside("git status --porcelain; git fsck --no-dangling").await, "?? two");
        self.land(Merge::squash()).await;
        self.remove().await.unwrap();
        assert!(!self.tree.exists());
    }
}

fn names(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}
