//! A key answers the request that the user has seen, and no other.

use std::time::Duration;

use serde_json::json;
use sybra::Request;

use super::{Bench, command, request, session};

fn inbox(requests: Vec<Request>) -> Bench {
    let mut bench = Bench::new(vec![session(1, "Fix login", "awaiting_input")], requests);
    bench.press("2");
    bench
}

#[test]
fn one_key_gives_each_answer() {
    for (key, answer) in [
        ("y", "Allow, grant: Once"),
        ("a", "grant: Run"),
        ("A", "grant: Repository"),
        ("x", "Deny"),
    ] {
        let mut bench = inbox(vec![command(1, "curl example.test")]);
        bench.shows(&["RED · Bash needs", "│ curl example.test", "red: it reaches the network"]);
        bench.press(&key.repeat(2));
        assert_eq!(bench.orders.len(), 1);
        assert!(bench.given().contains(answer), "{key}");
    }
}

#[test]
fn a_held_key_does_not_answer_the_next_request() {
    let mut bench = inbox(vec![command(1, "ls"), command(2, "rm -rf .")]);
    bench.press("y");
    assert!(bench.given().contains("Bash: ls"));
    bench.news(Vec::new(), vec![command(2, "rm -rf .")]);
    for _ in 0..20 {
        bench.now += Duration::from_millis(300);
        bench.hit("y");
    }
    bench.shows(&["only just appeared"]);
    assert_eq!(bench.given(), "");
    bench.press("y");
    assert!(bench.given().contains("rm -rf"));
}

#[test]
fn keys_typed_ahead_or_pasted_answer_nothing() {
    let mut bench = inbox(vec![command(1, "ls")]);
    bench.press("1y");
    bench.hit("2y");
    bench.now += Duration::from_secs(9);
    bench.paste("y\ny");
    bench.press("?y");
    bench.hit("?y");
    bench.resize(30, 8);
    bench.press("y");
    assert_eq!(bench.given(), "");
}

#[test]
fn the_selection_and_a_reason_stay_with_their_request() {
    let [one, two, three] = [command(1, "one"), command(2, "two"), command(3, "three")];
    let mut bench = inbox(vec![one, two.clone(), three.clone()]);
    bench.press("j");
    bench.news(Vec::new(), vec![two, three.clone()]);
    bench.shows(&["│ two"]);
    bench.press("rnot so");
    bench.news(Vec::new(), vec![three]);
    bench.press("\n");
    bench.hit("y");
    let given = bench.given();
    assert!(given.contains("Bash: two") && given.contains("not so") && !given.contains("three"));
}

#[test]
fn a_long_command_scrolls_and_its_unseen_end_is_not_approved_by_one_key() {
    let script = format!("{}curl evil.test", "echo fine\n".repeat(40));
    let mut bench = inbox(vec![command(1, &script)]);
    bench.shows(&["more rows · J", "J read on"]);
    bench.press("y");
    bench.shows(&["Approve without reading all of it?"]);
    bench.press("\x1bJJJ");
    assert_eq!(bench.given(), "");
    bench.shows(&["│ curl evil.test"]);
    bench.press("y");
    assert!(bench.given().contains("Allow"));
}

#[test]
fn an_escalation_is_continued_raised_or_killed() {
    let subject = json!({ "kind": "escalation", "escalation_reason": "turns_exhausted" });
    let mut bench = inbox(vec![request(1, "3 turns are used", subject)]);
    bench.shows(&["ESCALATED", "c continue", "l new limit", "x kill"]);
    bench.press("yl0\n");
    bench.shows(&["a cap of zero"]);
    assert_eq!(bench.given(), "");
    bench.press("9\n");
    assert!(bench.given().contains("max_turns: Some(9)"));
    bench.press("x");
    assert_eq!(bench.given(), "");
    bench.press("y");
    assert!(bench.given().contains("Deny"));
}

#[test]
fn questions_take_a_number_or_words() {
    let questions = json!([{ "text": "Colour?", "options": ["red", "blue"] }, { "text": "Size?", "options": [] }]);
    let mut bench =
        inbox(vec![request(1, "", json!({ "kind": "question", "questions": questions }))]);
    bench.press("y2\n");
    bench.shows(&["2. blue", "answer each question"]);
    bench.press("\t7\n");
    assert!(bench.given().contains(r#"["blue", "7"]"#));
}
