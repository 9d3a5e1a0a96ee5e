//! What a review lists and shows.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;
use sybra::{Ask, Comment, ErrorKind, FileMode, FileStatus, Flag, LineKind, Merge};

use super::*;

#[tokio::test]
async fn a_review_has_commits_files_and_uncommitted_work() {
    let bench = Bench::new().await;
    let session = bench
        .session("sed -i 's/^5$/five/' a.txt; save 'Spell five'; git mv b.txt c.txt; save Move; echo new >new.txt")
        .await;
    let review = session.review().await.unwrap();

    let json = json!(review);
    assert_eq!(json["base"], bench.sh("git rev-parse main").await);
    assert_eq!(json["revision"], review.revision().as_str());
    assert_eq!(
        (&json["commits"][0]["subject"], &json["commits"][1]["subject"]),
        (&json!("Spell five"), &json!("Move"))
    );
    let keys = ["path", "old_path", "status", "added", "removed", "uncommitted", "collapsed"];
    let rows: Vec<_> =
        json["files"].as_array().unwrap().iter().map(|file| keys.map(|key| &file[key])).collect();
    let expected = json!([
        ["a.txt", null, "modified", 1, 1, false, false],
        ["c.txt", "b.txt", "renamed", 0, 0, false, false],
        ["new.txt", null, "added", 1, 0, true, false],
    ]);
    assert_eq!(json!(rows), expected);
    assert_eq!(json!(session.review().await.unwrap()), json, "a repeat review is the same");

    let hunks = review.hunks("./a.txt").await.unwrap();
    assert_eq!(hunks[0].header, "@@ -2,7 +2,7 @@");
    let lines: Vec<_> =
        hunks[0].lines[2..6].iter().map(|l| (l.kind, l.old, l.new, &*l.text)).collect();
    let expected = [
        (LineKind::Context, Some(4), Some(4), "4"),
        (LineKind::Removed, Some(5), None, "5"),
        (LineKind::Added, None, Some(5), "five"),
        (LineKind::Context, Some(6), Some(6), "6"),
    ];
    assert_eq!(lines, expected);
    assert_eq!(review.hunks("README.md").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn an_edit_from_outside_is_seen_by_the_next_review() {
    let bench = Bench::new().await;
    let session = bench.session("echo one >new.txt").await;
    assert!(patch_text(&session.review().await.unwrap()).await.contains("+one"));
    let tree = session.info().await.unwrap().worktree.unwrap();
    std::fs::write(tree.join("new.txt"), "two\n").unwrap();
    assert!(patch_text(&session.review().await.unwrap()).await.contains("+two"));
}

#[tokio::test]
async fn any_name_that_git_allows_is_shown_and_lands() {
    let names: [&[u8]; 8] = [
        b"-rf",
        b"a b",
        b"tab\there",
        b"line\nbreak",
        b"\"q\\",
        b":(glob)*",
        "é中".as_bytes(),
        b"bad\xff",
    ];
    let bench = Bench::new().await;
    let session = bench.session("true").await;
    let tree = session.info().await.unwrap().worktree.unwrap();
    for (number, name) in names.iter().enumerate() {
        std::fs::write(tree.join(OsStr::from_bytes(name)), format!("file {number}\n")).unwrap();
    }

    let review = session.review().await.unwrap();
    assert_eq!(review.files().len(), names.len());
    for (number, name) in names.iter().enumerate() {
        let hunks = review.hunks(OsStr::from_bytes(name)).await.unwrap();
        assert_eq!(hunks[0].lines[0].text, format!("file {number}"));
    }
    for file in json!(review)["files"].as_array().unwrap() {
        assert_eq!(review.hunks(file["path"].as_str().unwrap()).await.unwrap().len(), 1);
    }
    std::fs::write(bench.lab.root().join("patch"), review.full_patch().await.unwrap()).unwrap();
    let applied = bench.sh("git apply --cached ../patch; git write-tree; git reset -q").await;

    land(&session, Merge::default()).await;
    assert_eq!(bench.sh("git rev-parse HEAD^{tree}").await, applied);
    assert_eq!(bench.sh("git status --porcelain").await, "");
}

#[tokio::test]
async fn modes_links_and_binaries_are_described() {
    let bench = Bench::new().await;
    let session = bench
        .session(r"chmod +x a.txt; rm b.txt; ln -s /etc b.txt; printf '\0\1\2\377' >logo.png")
        .await;
    let review = session.review().await.unwrap();
    let [script, link, image] = review.files() else { panic!("{review:?}") };
    assert_eq!(
        (script.old_mode, script.new_mode),
        (Some(FileMode::File), Some(FileMode::Executable))
    );
    assert_eq!((link.new_mode, &link.flags[..]), (Some(FileMode::Symlink), &[Flag::Symlink][..]));
    assert_eq!((image.status, image.binary, image.added), (FileStatus::Added, true, 0));
    let patch = patch_text(&review).await;
    assert!(patch.contains("new mode 100755") && patch.contains("+/etc"), "{patch}");
    assert!(patch.contains("# logo.png: added, binary"), "{patch}");
}

#[tokio::test]
async fn lockfiles_and_generated_and_huge_files_are_collapsed_until_asked_for() {
    let bench = Bench::with("mkdir api; echo '*.rs linguist-generated' >api/.gitattributes").await;
    let session = bench
        .session("echo pinned >Cargo.lock; echo made >api/client.rs; seq 5000 >huge.txt; echo plain >main.rs")
        .await;
    let review = session.review().await.unwrap();
    let collapsed: Vec<_> = review.files().iter().map(|file| file.collapsed).collect();
    assert_eq!(collapsed, [true, true, true, false]);

    let patch = patch_text(&review).await;
    assert!(patch.starts_with("# Cargo.lock: added, +1 -0, collapsed\n"), "{patch}");
    assert!(patch.contains("+plain") && !patch.contains("+pinned"), "{patch}");
    assert!(review.file_patch("Cargo.lock").await.unwrap().ends_with(b"+pinned\n"));
    std::fs::write(bench.lab.root().join("patch"), patch).unwrap();
    assert_eq!(bench.sh("git apply ../patch; git status --porcelain").await, "?? main.rs");
}

#[tokio::test]
async fn what_acts_outside_the_sandbox_is_flagged() {
    let bench = Bench::new().await;
    let script = "mkdir -p .github/workflows .husky .sybra .vscode
        touch .gitattributes .github/workflows/ci.yml .husky/post-merge .sybra/setup.sh .vscode/tasks.json
        git add -A; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor
        mkdir vendor; git commit -qm Flagged";
    let review = bench.session(script).await.review().await.unwrap();
    let flags: Vec<_> = review.files().iter().flat_map(|file| file.flags.clone()).collect();
    let expected = [
        Flag::Attributes,
        Flag::Ci,
        Flag::Hooks,
        Flag::AgentSettings,
        Flag::EditorSettings,
        Flag::Submodule,
    ];
    assert_eq!(flags, expected);
}

#[tokio::test]
async fn only_an_unchanged_session_counts_as_seen() {
    let bench = Bench::new().await;
    let session = bench.session("echo one >one.txt").await;
    let review = session.review().await.unwrap();
    assert_eq!(session.seen().await.unwrap_err().kind(), ErrorKind::Unreviewed);
    review.mark_seen().await.unwrap();
    assert_eq!(session.seen().await.unwrap().revision(), review.revision());
    work(&session, "echo more >>one.txt").await;
    assert_eq!(session.seen().await.unwrap_err().kind(), ErrorKind::Unreviewed);
}

#[tokio::test]
async fn since_seen_has_only_the_sessions_new_work_and_cannot_be_approved() {
    let bench = Bench::new().await;
    let session = bench.session("echo one >one.txt; save One").await;
    session.review().await.unwrap().mark_seen().await.unwrap();
    bench.lab.commit("upstream.txt", "theirs\n").await;
    session.sync().await.unwrap();
    work(&session, "echo two >two.txt; save Two").await;

    let new = session.review().await.unwrap().since_seen().await.unwrap();
    assert_eq!(paths(&new), ["two.txt"]);
    assert_eq!(new.commits().last().unwrap().subject, "Two");
    assert!(new.commits().iter().all(|commit| commit.subject != "One"));
    assert_eq!(new.approve_as("ada").await.unwrap_err().kind(), ErrorKind::Unreviewed);
    assert_eq!(new.judge().await.unwrap_err().kind(), ErrorKind::Unreviewed);
}

#[tokio::test]
async fn comments_go_with_the_next_message_once() {
    let bench = Bench::new().await;
    let session = bench.session("echo one >one.txt").await;
    session.comment(Comment::new("one.txt", 1, "Too short")).await.unwrap();
    session.comment(Comment::new("./a.txt", 7, "And this")).await.unwrap();
    let unknown = session.comment(Comment::new("typo.txt", 1, "Lost")).await;
    assert_eq!(unknown.unwrap_err().kind(), ErrorKind::NotFound);
    session.send("There is no run to take this").await.unwrap_err();
    assert_eq!(session.comments().await.unwrap().len(), 2);

    session.run("true").provider("scripted").ask(Ask::Never).start().await.unwrap();
    session.settled().await.unwrap();
    session.send("cat >told.txt <<'END'").await.unwrap();
    session.settled().await.unwrap();
    let told = work(&session, "cat told.txt").await;
    assert!(told.contains("- one.txt:1: Too short\n- a.txt:7: And this"), "{told}");
    assert_eq!(session.comments().await.unwrap(), []);
}

#[tokio::test]
async fn reviewing_in_a_loop_never_gets_in_the_agents_way() {
    let bench = Bench::new().await;
    let session = bench.session("true").await;
    let commits = work(&session, "for n in $(seq 200); do echo $n >>log.txt; save $n; done");
    let watch = async {
        loop {
            session.info().await.unwrap();
            session.review().await.unwrap();
        }
    };
    tokio::select! { _ = commits => {}, () = watch => {} }
    assert_eq!(session.review().await.unwrap().commits().len(), 200);
}

#[tokio::test]
async fn a_file_too_large_to_show_is_listed() {
    let bench = Bench::new().await;
    let review = bench.session("truncate -s 65M large").await.review().await.unwrap();
    assert!(review.files()[0].collapsed && patch_text(&review).await.starts_with("# large: added"));
    assert_eq!(review.hunks("large").await.unwrap_err().kind(), ErrorKind::TooLarge);
}
