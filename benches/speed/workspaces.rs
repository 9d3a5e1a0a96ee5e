//! Making, reviewing and removing workspaces, beside git.

use std::time::Duration;

use sybra::backend::Command;

use crate::rig::{Rig, installed, text};
use crate::table::Race;

pub async fn new_and_remove() {
    for (name, size, rounds) in [("small", "2,000 files", 7), ("large", "78,000 files", 3)] {
        let (rig, repo) = (Rig::new().await, installed(name));
        let (tree, mut new, mut remove) =
            (rig.root().join("tree"), Race::default(), Race::default());
        rig.session(&repo).await.remove().await.expect("it is empty");
        for _ in 0..rounds {
            rig.sybra.prewarm(&repo).await.expect("a spare");
            rig.settle().await;
            let id = new.cli.time(async {
                let id = rig.cli_session(&["new", "--repo", text(&repo), "Bench"]).await;
                rig.cli(&["exec", &id, "--", "true"]).await;
                id
            });
            let id = id.await;
            rig.settle().await;
            remove.cli.time(rig.cli(&["rm", &id])).await;
            rig.settle().await;

            let session = new.library.time(async {
                let session = rig.session(&repo).await;
                session.exec(Command::new("true")).output().await.map(|_| session)
            });
            let session = session.await.expect("it runs");
            remove.library.time(session.remove()).await.expect("it is empty");
            rig.settle().await;

            new.peer
                .time(rig.git(&repo, &["worktree", "add", "-q", "-B", "peer", text(&tree)]))
                .await;
            // As a tree in use has: written out, with an index that git trusts.
            tokio::time::sleep(Duration::from_secs(1)).await;
            rig.git(&tree, &["status"]).await;
            rig.settle().await;
            remove.peer.time(rig.git(&repo, &["worktree", "remove", text(&tree)])).await;
        }
        new.print(&format!("`new` and a first `exec`, {size}"), "`git worktree add`", "ms");
        remove.print(&format!("`rm`, {size}"), "`git worktree remove`", "ms");
    }
}

pub async fn first() {
    let (repo, mut race) = (installed("large"), Race::default());
    let fresh = async || {
        let rig = Rig::new().await;
        std::fs::write(rig.state_dir().join("config.yaml"), "spare_gib: 0").expect("a file");
        rig.settle().await;
        rig
    };
    for _ in 0..3 {
        let rig = fresh().await;
        race.peer
            .time(rig.git(rig.root(), &["clone", "-q", "--no-local", text(&repo), "clone"]))
            .await;
        drop(rig);
        let rig = fresh().await;
        let id = race.cli.time(rig.cli_session(&["new", "--repo", text(&repo), "Bench"])).await;
        rig.sybra.get(id).await.expect("it exists").remove().await.expect("it is empty");
        drop(rig);
        let rig = fresh().await;
        race.library.time(rig.session(&repo)).await.remove().await.expect("it is empty");
    }
    race.print("The first session, 78,000 files", "`git clone --no-local`", "ms");
}

pub async fn review() {
    let (rig, mut race) = (Rig::new().await, Race::default());
    let (session, mut edited) = (rig.session(&installed("large")).await, Race::default());
    let (id, tree) =
        (session.id().as_str(), session.info().await.expect("a record").worktree.expect("a tree"));
    let inside = async |script: &str| {
        assert!(session.exec(Command::shell(script)).output().await.expect("it runs").success());
    };
    let peer = async || {
        rig.git(&tree, &["log", "--oneline", "main..HEAD"]).await;
        rig.git(&tree, &["diff", "--numstat", "main..HEAD"]).await;
        rig.git(&tree, &["status", "--porcelain"]).await;
    };
    inside("git ls-files '*.c' | awk 'NR % 150 == 0' | head -200 | xargs sed -i '5a// edited' && git commit -qam Edit").await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(session.review().await.expect("a review").files().len(), 200);
    peer().await;
    rig.settle().await;
    for _ in 0..11 {
        race.peer.time(peer()).await;
        race.cli.time(rig.cli(&["review", id])).await;
        race.library.time(session.review()).await.expect("a review");
    }
    for _ in 0..5 {
        inside("echo more >>README").await;
        edited.peer.time(peer()).await;
        edited.cli.time(rig.cli(&["review", id])).await;
        inside("echo more >>README").await;
        edited.library.time(session.review()).await.expect("a review");
    }
    let git = "`git log`, `diff --numstat` and `status`";
    race.print("`review` again, 200 edited files of 78,000", git, "ms");
    edited.print("The same after one more edit", git, "ms");
    session.discard().await.expect("it goes");
}
