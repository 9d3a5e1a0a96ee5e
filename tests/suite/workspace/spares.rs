//! Spare trees: a session that takes one gets just what a fresh checkout would give.

use std::os::unix::fs::MetadataExt;

use sybra::Gc;

use super::*;

const MANY_FILES: &str = "
    mkdir many; (cd many; seq 1000 | xargs touch)
    echo text >a.txt; echo gone >gone; echo secret >b.key
    git add .; git commit -qm 'Add many files'";

impl Bench {
    async fn large() -> Self {
        let bench = Self::new().await;
        bench.sh(MANY_FILES).await;
        bench
    }

    fn spares(&self) -> Vec<PathBuf> {
        let found = std::fs::read_dir(self.state_dir().join("spares")).into_iter().flatten();
        found.map(|entry| entry.unwrap().path()).collect()
    }

    /// Makes a spare, and returns one of its files. Held open, its inode is never reused.
    async fn prewarm(&self) -> std::fs::File {
        assert!(self.sybra.prewarm(self.repo()).await.unwrap());
        std::fs::File::open(self.spares()[0].join("tree/many/1")).unwrap()
    }
}

impl Job<'_> {
    fn took(&self, spare: &std::fs::File) -> bool {
        self.tree.join("many/1").metadata().unwrap().ino() == spare.metadata().unwrap().ino()
    }
}

#[tokio::test]
async fn a_spare_shows_nowhere_and_goes_to_one_session_only() {
    let bench = Bench::large().await;
    let spare = bench.prewarm().await;
    bench.assert_no_trace().await;
    let (one, other) = tokio::join!(bench.session(), bench.session());
    assert_ne!(one.took(&spare), other.took(&spare));
    assert!(bench.spares().is_empty());
    if one.took(&spare) { one } else { other }.live_a_life().await;
}

#[tokio::test]
async fn a_spare_follows_a_base_that_has_moved() {
    let bench = Bench::large().await;
    let spare = bench.prewarm().await;
    bench.sh("git mv gone new; echo more >>a.txt; git commit -qam Move").await;
    let job = bench.session().await;
    assert!(job.took(&spare) && job.has("new") && !job.has("gone"));
    assert_eq!(job.read("a.txt"), "text\nmore\n");
    assert_eq!(job.inside("git status --porcelain").await, "");
    assert!(job.changed().await.is_empty());
}

#[tokio::test]
async fn a_spare_that_a_checkout_would_now_write_otherwise_is_not_used() {
    let crlf = "echo '*.txt eol=crlf'";
    let changes = [
        "git config core.autocrlf true".to_owned(),
        format!("mkdir -p .git/info; {crlf} >.git/info/attributes"),
        format!("mkdir -p ~/.config/git; {crlf} >~/.config/git/attributes"),
        format!("{crlf} >.gitattributes; git add .gitattributes; git commit -qm Attributes"),
    ];
    let check = async |change: &String| {
        let bench = Bench::large().await;
        bench.prewarm().await;
        bench.sh(change).await;
        assert_eq!(bench.session().await.read("a.txt"), "text\r\n", "{change}");
    };
    futures::future::join_all(changes.iter().map(check)).await;
}

#[tokio::test]
async fn a_spare_that_was_touched_or_is_too_wide_is_not_used() {
    let bench = Bench::large().await;
    bench.prewarm().await;
    std::fs::write(bench.spares()[0].join("tree/many/stray"), "").unwrap();
    assert!(!bench.session().await.has("many/stray"));

    bench.prewarm().await;
    bench.sh("git sparse-checkout set other").await;
    assert!(!bench.session().await.has("many"));
    assert!(!bench.sybra.prewarm(bench.repo()).await.unwrap());
}

#[tokio::test]
async fn filters_run_for_the_session_and_not_for_the_spare() {
    let bench = Bench::large().await;
    bench.commit(".gitattributes", "*.key filter=lock\n").await;
    bench.sh("echo locked >~/key").await;
    bench.configure("read = ['~/key']").await;
    let set = "git config filter.lock";
    bench
        .sh(&format!(
            "{set}.smudge \"cat - $HOME/key\"; {set}.clean 'head -1'; {set}.required true"
        ))
        .await;
    let spare = bench.prewarm().await;
    assert!(!bench.spares()[0].join("tree/b.key").exists());
    bench.sh("echo unlocked >~/key").await;
    let job = bench.session().await;
    assert!(job.took(&spare));
    assert_eq!(job.read("b.key"), "secret\nunlocked\n");
}

#[tokio::test]
async fn spares_are_made_only_where_they_pay_and_stay_within_their_limit() {
    let bench = Bench::with(|settings| settings.spare_limit = 6 << 20).await;
    assert!(!bench.sybra.prewarm(bench.repo()).await.unwrap());
    bench.sh(&format!("{MANY_FILES}; git clone -q . ../other")).await;
    std::fs::create_dir_all(bench.state_dir().join("spares/left.over/tree")).unwrap();
    bench.prewarm().await;
    let first = bench.spares();
    assert!(bench.sybra.prewarm(bench.root().join("other")).await.unwrap());
    assert!(first.len() == 1 && bench.spares().len() == 1 && bench.spares() != first);

    bench.commit("big", vec![0; 3 << 20]).await;
    assert!(!bench.sybra.prewarm(bench.repo()).await.unwrap());

    assert!(bench.sybra.gc(Gc::default().dry_run()).await.unwrap().spare_bytes > 0);
    assert_eq!(bench.spares().len(), 1);
    assert!(bench.sybra.gc(Gc::default()).await.unwrap().errors.is_empty());
    assert!(bench.spares().is_empty() && names(&bench.state_dir().join("trash")).is_empty());
}
