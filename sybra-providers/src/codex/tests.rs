//! The parts of Codex's protocol that the real program cannot be made to show on demand.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;
use sybra_core::backend::Outcome;
use sybra_core::{Action, EventKind};

use super::dialogue::AppServer;
use super::wire::command_call;
use crate::stream::tests::{chunks, garbled, hear, replay};
use crate::stream::{Dialogue, Effect};

/// A dialogue whose main thread is `t`.
fn opened() -> AppServer {
    let mut codex = AppServer::default();
    codex.open(&mut Vec::new());
    for id in 1..=4 {
        hear(&mut codex, json!({ "id": id, "result": { "thread": { "id": "t" } } }));
    }
    codex
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn neither_chunks_nor_garbage_change_what_is_heard(garbage: Vec<Vec<u8>>, cuts: Vec<Index>) {
        let turn = |method: &str, thread: &str, status: &str| {
            json!({ "method": method, "params": { "threadId": thread, "turn": { "id": "u", "status": status } } })
        };
        let item = json!({ "type": "agentMessage", "text": "é😀" });
        let lines = [
            turn("turn/started", "t", "inProgress"),
            turn("turn/started", "subagent", "inProgress"),
            json!({ "method": "item/completed", "params": { "threadId": "t", "item": item } }),
            turn("turn/completed", "t", "completed"),
            json!({ "method": "warning", "params": { "message": "still working" } }),
            turn("turn/completed", "subagent", "failed"),
        ];
        let out = replay(&mut opened(), &chunks(&garbled(&lines, &garbage), &cuts));
        let expected = [
            Effect::Emit(EventKind::Assistant { text: "é😀".into() }),
            Effect::notice("still working"),
            Effect::Settle(Outcome::Finished("é😀".into())),
        ];
        prop_assert_eq!(out, expected);
    }
}

#[test]
fn a_request_that_cannot_be_shown_is_refused() {
    for method in ["item/fileChange/requestApproval", "item/permissions/requestApproval"] {
        let params = json!({ "threadId": "t", "itemId": "unseen" });
        let out = hear(&mut opened(), json!({ "id": 0, "method": method, "params": params }));
        assert!(matches!(&out[..], [Effect::Send(it)] if it["error"].is_object()), "{out:?}");
    }
}

#[test]
fn a_moved_file_is_named_at_both_ends() {
    let change = json!({ "path": "/w/a", "kind": { "type": "update", "move_path": "/b" } });
    let item = json!({ "type": "fileChange", "id": "i", "changes": [change] });
    let out = hear(&mut opened(), json!({ "method": "item/started", "params": { "item": item } }));
    let [Effect::Emit(EventKind::ToolUse { call })] = &out[..] else { panic!("{out:?}") };
    assert_eq!(call.action, Action::Edit { paths: vec!["/w/a".into(), "/b".into()] });
}

#[test]
fn only_the_systems_shell_is_left_out_of_a_command() {
    let shown = |line: &str| command_call(String::new(), line, "/".into()).summary();
    assert_eq!(shown(r#"/bin/bash -lc "echo 'a b'""#), "Bash: echo 'a b'");
    for line in ["./bash -c ls", "/w/bin/sh -c ls", "/bin/../w/sh -c ls", "/bin/sh -c ls x"] {
        assert_eq!(shown(line), format!("Bash: {line}"));
    }
}
