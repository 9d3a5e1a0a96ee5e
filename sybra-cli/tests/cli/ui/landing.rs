//! Pull requests, squashing and removal from the dashboard.

use super::Dashboard;
use crate::machine::{Machine, assert_has};

#[test]
fn a_change_is_published_squashed_and_only_then_removed() {
    let mut machine = Machine::new([]);
    machine.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
    let gh = r#"echo "$@" >>~/gh; case $2 in list) echo '[]' ;; create) echo https://forge.test/1 ;; esac"#;
    machine.install("gh", gh);
    machine.session_with(
        "seq 40 >numbers; git add .; git commit -qm Count; echo Counted >README.md; echo '*' >.gitattributes",
    );
    let ui = Dashboard::open(&machine);
    ui.shows("Some work");
    ui.press("D y");
    ui.capture("refused", "error: ");

    ui.press("d");
    ui.capture("commits", "0 of 3 files seen");
    ui.press("j j");
    ui.shows("+ Counted");
    ui.press("P");
    ui.capture("pr", "Flagged: .gitattributes");
    ui.enter("A title");
    ui.shows("https://forge.test/1");
    assert_has(&machine.sh("cat ~/gh"), &["A title"]);

    ui.resize(140, 30);
    ui.press("d");
    ui.shows("0 of 3 files seen");
    ui.press("G Enter");
    ui.capture("wide-review", "+ 20");
    ui.press("S");
    ui.enter("All in one");
    ui.shows("Merged into main");
    assert_eq!(machine.sh("git log --format=%s"), "All in one\nAdd the README");
    ui.shows("✓ merged");
    ui.press("D y");
    ui.shows("No sessions yet");
}
