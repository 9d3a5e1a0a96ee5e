//! The parts of Claude Code's protocol that the real program cannot be made to show on demand.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use sybra_core::backend::Outcome;
use sybra_core::{Action, Decision, EventKind};

use super::headless::Headless;
use super::tools::Places;
use crate::stream::tests::{chunks, garbled, hear, replay};
use crate::stream::{Dialogue, Effect, Line};

fn request() -> Value {
    let request =
        json!({ "subtype": "can_use_tool", "tool_name": "Bash", "input": { "command": "ls" } });
    json!({ "type": "control_request", "request_id": "r", "request": request })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn neither_chunks_nor_garbage_change_what_is_heard(garbage: Vec<Vec<u8>>, cuts: Vec<Index>) {
        let lines = [
            json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": "é😀" }] } }),
            request(),
            json!({ "type": "novelty", "message": 3 }),
            json!({ "type": "result", "result": "é" }),
        ];
        let out = replay(&mut Headless::default(), &chunks(&garbled(&lines, &garbage), &cuts));
        let [said, Effect::Ask { .. }, settled] = &out[..] else { panic!("{out:?}") };
        prop_assert_eq!(said, &Effect::Emit(EventKind::Assistant { text: "é😀".into() }));
        prop_assert_eq!(settled, &Effect::Settle(Outcome::Finished("é".into())));
    }
}

#[test]
fn a_cancelled_request_is_withdrawn_and_never_answered() {
    let (mut claude, mut out) = (Headless::default(), Vec::new());
    hear(&mut claude, request());
    let cancel = json!({ "type": "control_cancel_request", "request_id": "r" });
    assert_eq!(hear(&mut claude, cancel), [Effect::Withdraw { key: "r".into() }]);
    claude.decided("r", Decision::Allow, &mut out);
    assert_eq!(out, []);
}

#[test]
fn a_request_that_is_abridged_or_unknown_is_refused() {
    let (mut claude, mut out) = (Headless::default(), Vec::new());
    claude.line(Line { bytes: request().to_string().as_bytes(), is_abridged: true }, &mut out);
    assert!(
        matches!(&out[..], [Effect::Send(it)] if it["response"]["response"]["behavior"] == "deny")
    );
    let out =
        hear(&mut claude, json!({ "type": "control_request", "request_id": "r", "request": 1 }));
    assert!(matches!(&out[..], [Effect::Send(it)] if it["response"]["subtype"] == "error"));
}

#[test]
fn words_make_no_outage() {
    let result =
        json!({ "type": "result", "is_error": true, "result": "API Error: 429 rate_limit" });
    let out = hear(&mut Headless::default(), result);
    assert!(matches!(&out[..], [Effect::Settle(Outcome::Failed(_))]), "{out:?}");
}

#[test]
fn an_account_that_is_refused_is_an_outage() {
    let mut claude = Headless::default();
    hear(&mut claude, json!({ "type": "assistant", "error": "account_on_hold" }));
    let out =
        hear(&mut claude, json!({ "type": "result", "is_error": true, "api_error_status": 400 }));
    assert!(matches!(&out[..], [Effect::Settle(Outcome::Unavailable(_))]), "{out:?}");
}

#[test]
fn an_action_names_all_that_a_call_touches() {
    let places = Places { workdir: "/w".into(), home: "/h".into(), settings: "/s".into() };
    let read = |paths: &[&str]| Action::Read { paths: paths.iter().map(Into::into).collect() };
    let edit = |path: &str| Action::Edit { paths: vec![path.into()] };
    let cases = [
        ("Glob", json!({ "pattern": "src/**/*.{rs,md}" }), read(&["/w"])),
        ("Glob", json!({ "pattern": "/etc/*" }), read(&["/w", "/etc/*"])),
        ("Glob", json!({ "pattern": "*/../../x" }), Action::Other),
        ("Glob", json!({ "pattern": "{a,/etc}/*" }), Action::Other),
        ("Grep", json!({ "pattern": "a..b", "path": " ~/x" }), read(&["/h/x"])),
        ("Grep", json!({ "pattern": "a", "glob": "../*" }), Action::Other),
        ("Read", json!({ "file_path": "/s/skills/a/b.md" }), Action::Internal),
        ("Read", json!({ "file_path": "/s/../etc" }), read(&["/s/../etc"])),
        ("Write", json!({ "file_path": "/s/plans/a.md" }), Action::Internal),
        ("Write", json!({ "file_path": "/s/settings.json" }), edit("/s/settings.json")),
        ("NotebookEdit", json!({ "notebook_path": "/w/a" }), edit("/w/a")),
        ("WebFetch", json!({ "url": "u" }), Action::Fetch { url: "u".into() }),
        ("Skill", json!({ "skill": "a" }), Action::Internal),
        ("Agent", json!({ "prompt": "a" }), Action::Internal),
        ("Agent", json!({ "isolation": "worktree" }), Action::Other),
        ("Bash", json!({ "command": 1 }), Action::Other),
        ("Novelty", json!({}), Action::Other),
    ];
    for (tool, input, action) in cases {
        assert_eq!(places.call("id".into(), tool.into(), input.clone()).action, action, "{input}");
    }
}
