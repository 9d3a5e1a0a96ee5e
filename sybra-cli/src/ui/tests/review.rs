//! Landing is offered after a diff was shown, and for that revision.

use sybra::testing::Lab;

use super::Bench;
use crate::ui::calls::read;
use crate::ui::message::{Load, Message, Order};

#[tokio::test]
async fn only_a_revision_whose_diff_was_shown_can_land() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let session = sybra.session(lab.repo(), "Work").create().await.unwrap();
    let info = session.info().await.unwrap();
    let write = |path: &str, text: &str| {
        std::fs::write(info.worktree.as_ref().unwrap().join(path), text).unwrap()
    };
    write("Cargo.lock", "locked\n");
    write("a.txt", &format!("one\n\x1b[2J{}end\n", " ".repeat(200)));
    let serve = async |bench: &mut Bench| {
        while let Some(load) = bench.loads.pop() {
            bench.send(read(&sybra, load, tokio::time::Instant::now()).await);
        }
    };

    let mut bench = Bench::new(vec![info.clone()], Vec::new());
    bench.press("d");
    serve(&mut bench).await;
    bench.press("MSP");
    bench.shows(&["0 of 2 files seen"]);
    bench.hides("M merge");
    assert!(bench.state.dialog.is_none() && bench.orders.is_empty());

    bench.press("j");
    serve(&mut bench).await;
    bench.shows(&["enter shows it"]);
    bench.hides("M merge");
    bench.press("j\n");
    serve(&mut bench).await;
    bench.shows(&["1 + one", r"2 + \x1b[2J", "end", "M merge", "1 of 2 files seen"]);
    assert!(bench.given().starts_with("MarkSeen"));
    bench.press("jjjcWhy?\n");
    assert!(bench.given().contains(r#"path: "a.txt", line: 2, text: "Why?""#));

    let shown = session.review().await.unwrap();
    write("late.txt", "unseen\n");
    let late = read(&sybra, Load::Review(info.id.clone()), tokio::time::Instant::now()).await;
    assert!(matches!(&late, Message::Review(_, Ok((it, _))) if it.revision() != shown.revision()));
    bench.send(late);
    bench.press("M");
    bench.shows(&[shown.revision().short(), "You have not opened 1"]);
    bench.press("y");
    let Order::Land { review, .. } = &bench.orders[0].order else { panic!("{}", bench.given()) };
    assert_eq!(review.revision(), shown.revision());

    bench.press("R");
    serve(&mut bench).await;
    bench.shows(&["late.txt"]);
    bench.hides("M merge");
}
