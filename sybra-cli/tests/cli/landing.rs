//! Reviewing, landing and cleaning up work that was done with `exec`.

use serde_json::json;

use crate::machine::{Machine, assert_has, assert_keys, text, until};

#[test]
fn only_what_was_seen_lands() {
    let machine = Machine::new([]);
    let id = &machine.session_with("echo 1 >one; git add one; git commit -qm One; mkdir -p .github/workflows; echo x >.github/workflows/ci.yml");
    assert_has(
        &machine.ok(&["review", id]),
        &["1 commit", "One", "2 files +2 -0", "ci.yml  uncommitted  ! ci"],
    );
    machine.ok(&["exec", id, "--", "sh", "-c", "echo 2 >two"]);
    assert_has(
        &machine.run(&["merge", id]).exits(1).stderr,
        &["has changed since", "sybra review"],
    );

    assert_eq!(machine.json(&["review", id, "--since-seen"])["files"].as_array().unwrap().len(), 1);
    let patch = machine.ok(&["diff", id, "--file", "two"]);
    assert!(patch.ends_with("+2\n") && !patch.contains("one"), "{patch}");
    machine.sh("git branch other");
    machine.commit("newer", "");
    assert_eq!(machine.json(&["merge", id, "--rebase", "--into", "main"])["branch"], "main");
    assert_eq!(machine.sh("cat one two; git rev-list --merges --count HEAD"), "1\n2\n0");

    assert_eq!(machine.json(&["gc", "--dry-run"])["removed"], json!([id]));
    assert_eq!(machine.json(&["show", id])["status"], "merged");
    assert_has(
        &machine.ok(&["gc", "--reclaim"]),
        &[&format!("Removed session {id}"), "Disk in use"],
    );
}

#[test]
fn a_push_goes_to_any_branch_but_the_default() {
    let mut machine = Machine::new([]);
    machine.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
    let id = &machine.session_with("echo 1 >one");
    assert_eq!(machine.run(&["push", id, "--json"]).exits(1).error()["kind"], "unreviewed");
    assert_eq!(
        machine.run(&["push", id, "-y", "--branch", "main", "--json"]).exits(1).error()["kind"],
        "protected_branch"
    );
    machine.ok(&["push", id, "--branch", "topic", "--remote", "origin"]);
    assert_eq!(machine.sh("git -C ../remote.git show topic:one"), "1");

    let gh = r#"echo "$@" >>~/gh; case $2 in list) echo '[]' ;; create) cat >>~/gh; echo https://forge.test/pull/1 ;; esac"#;
    machine.install("gh", gh);
    let pr = machine.json(&["pr", id, "--title", "A title", "--body", "- a body", "--draft"]);
    assert_eq!(pr["url"], "https://forge.test/pull/1");
    assert_has(&machine.sh("cat ~/gh"), &["A title", "- a body", "--draft"]);

    machine.sh("git fetch -q origin");
    let continued = &machine.id(&["new", "More", "--branch", "topic"]);
    assert_eq!(machine.ok(&["exec", continued, "--", "cat", "one"]), "1\n");
}

#[test]
fn sessions_warn_of_each_other() {
    let machine = Machine::new([]);
    let [a, b] = ["a", "b"].map(|text| machine.session_with(&format!("echo {text} >README.md")));
    let conflict = &machine.json(&["show", &a])["conflicts"][0];
    assert_keys(conflict, "with paths");
    assert_eq!(text(&conflict["with"]), b);

    machine.ok(&["merge", &b, "--yes"]);
    assert_has(&machine.run(&["merge", &a, "--yes"]).exits(1).stderr, &["sybra sync"]);
    assert_has(&machine.run(&["sync", &a]).exits(1).stderr, &["no agent", "sybra run --session"]);
}

#[test]
fn a_forced_removal_is_undone_by_restore() {
    let machine = Machine::new([]);
    machine.commit(".gitignore", "cache\n");
    let id = &machine.session_with("echo 1 >work; echo 2 >cache");
    assert_has(&machine.run(&["rm", id]).exits(1).stderr, &["work", "--force"]);
    assert_has(&machine.ok(&["rm", id, "--force"]), &["Ignored files are not kept: cache"]);
    until("an empty trash", || machine.sh(r#"ls "$SYBRA_HOME/trash""#).is_empty().then_some(()));
    assert_has(&machine.run(&["path", id]).exits(1).stderr, &["sybra restore"]);
    machine.ok(&["restore", id]);
    assert_eq!(machine.ok(&["exec", id, "--", "cat", "work"]), "1\n");
}
