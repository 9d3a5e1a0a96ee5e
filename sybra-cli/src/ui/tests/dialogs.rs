//! Typing, pasting, and keeping what was typed.

use sybra::Error;

use super::{Bench, session};
use crate::ui::message::Message;

#[test]
fn the_box_starts_a_session_with_pasted_text_as_it_is() {
    let mut bench = Bench::new(Vec::new(), Vec::new());
    bench.shows(&["No sessions yet.", "n new"]);
    bench.press("n\n");
    bench.shows(&["type something first"]);
    bench.paste("日本語 q\r\n\x1b[2J");
    bench.shows(&["› 日本語 q", r"\x1b[2J"]);
    bench.press("\t  \t\t\t2.50\n");
    let given = bench.given();
    for part in
        [r#""日本語 q\n\u{1b}[2J""#, r#"provider: Some("codex")"#, "mode: None", "2500000000"]
    {
        assert!(given.contains(part), "{given}");
    }
}

#[test]
fn the_cursor_follows_wide_and_wrapped_text() {
    let mut bench = Bench::new(vec![session(1, "Work", "idle")], Vec::new());
    bench.press("m");
    bench.paste(&format!("{}{}", "line\n".repeat(30), "語".repeat(40)));
    let cursor = bench.terminal.get_cursor_position().unwrap();
    assert_eq!((cursor.x, cursor.y), (4 + 8, 20), "{}", bench.screen());
}

#[test]
fn text_outlives_a_cancel_and_a_failure() {
    let mut bench = Bench::new(vec![session(1, "Work", "idle")], Vec::new());
    bench.press("mAdd tests\x1b");
    bench.hides("Add tests");
    bench.press("m\n");
    bench.shows(&["Sending…"]);
    let ticket = Box::new(bench.orders.remove(0));
    bench.send(Message::Done(ticket, Err(Error::invalid("no key").with_hint("log in"))));
    bench.hit("j");
    bench.shows(&["error: no key", "hint: log in"]);
    bench.press("m");
    bench.shows(&["Add tests"]);
}
