//! The parts of the protocol that a real agent cannot be made to show on demand.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use sybra_core::backend::{Input, Outcome};
use sybra_core::{Action, Decision, EventKind, Outage};

use super::dialogue::Client;
use super::opening::Setup;
use crate::stream::tests::{chunks, garbled, hear, replay};
use crate::stream::{Dialogue, Effect, Effects, Line};

/// A client whose prompt, the request with the id 3, is open.
fn prompting() -> Client {
    let setup =
        Setup { workdir: "/tree".into(), tools_url: Some("url".into()), ..Setup::default() };
    let mut client = Client::new(setup);
    client.open(&mut Effects::new());
    let message = serde_json::from_value(json!({ "id": "m", "text": "go" })).unwrap();
    client.input(Input::Message(message), &mut Effects::new());
    hear(&mut client, json!({ "id": 1, "result": { "protocolVersion": 1 } }));
    hear(&mut client, json!({ "id": 2, "result": { "sessionId": "s" } }));
    client
}

fn update(kind: &str, mut fields: Value) -> Value {
    (fields["sessionUpdate"], fields["toolCallId"]) = (kind.into(), "c".into());
    json!({ "method": "session/update", "params": { "sessionId": "s", "update": fields } })
}

fn request(mut call: Value, choices: &[&str]) -> Value {
    call["toolCallId"] = "c".into();
    let options: Value =
        choices.iter().map(|it| json!({ "optionId": it, "name": "", "kind": it })).collect();
    let params = json!({ "sessionId": "s", "toolCall": call, "options": options });
    json!({ "id": 0, "method": "session/request_permission", "params": params })
}

const KEY: &str = "Number(0)";

fn asked(effects: &Effects) -> Option<Action> {
    effects.iter().find_map(|effect| match effect {
        Effect::Ask { call, .. } => Some(call.action.clone()),
        _ => None,
    })
}

fn sent(effects: &Effects) -> Vec<&Value> {
    let sent =
        effects.iter().filter_map(|it| if let Effect::Send(it) = it { Some(it) } else { None });
    sent.collect()
}

#[test]
fn a_call_is_no_safer_than_it_is_shown_to_be() {
    let exec = |command: &str, dir: &str| Action::Exec { command: command.into(), dir: dir.into() };
    let read = |path: &str| Action::Read { paths: vec![path.into()] };
    let cases = [
        ("execute", json!({ "command": "ls", "cwd": "sub" }), exec("ls", "/tree/sub")),
        ("execute", json!({ "command": ["/bin/bash", "-lc", "a; b"] }), exec("a; b", "/tree")),
        ("execute", json!({ "command": ["rm", "a b"] }), exec("rm 'a b'", "/tree")),
        ("execute", json!({ "script": "ls" }), Action::Unknown),
        ("read", json!({ "filePath": "a" }), read("/tree/a")),
        ("read", json!({ "path": "~/.ssh" }), read("/~/.ssh")),
        ("read", json!({ "file": "/etc/passwd" }), Action::Unknown),
        ("search", json!({ "pattern": "*.rs" }), read("/tree")),
        ("search", json!({ "pattern": "../*" }), Action::Other),
        ("move", json!({ "path": "a" }), Action::Unknown),
        ("fetch", json!({ "url": "http://a.test" }), Action::Fetch { url: "http://a.test".into() }),
        ("think", json!({ "prompt": "help" }), Action::Other),
        ("other", json!({ "path": "../up" }), Action::Unknown),
        ("switch_mode", json!({ "mode": "auto" }), Action::Unknown),
    ];
    let kinds = ["execute", "read", "search", "edit", "delete", "fetch", "think", "other", "novel"];
    let empty = kinds
        .into_iter()
        .flat_map(|kind| [json!({}), Value::Null].map(|it| (kind, it, Action::Unknown)));
    for (kind, input, action) in cases.into_iter().chain(empty) {
        let mut client = prompting();
        let call = json!({ "title": "ls", "kind": kind, "rawInput": input });
        let mut out = hear(&mut client, request(call, &["allow_once"]));
        if action == Action::Unknown {
            assert_eq!(asked(&out), None);
            client.woken(KEY, &mut out);
        }
        assert_eq!(asked(&out), Some(action), "{kind} {input}");
    }
}

#[test]
fn details_can_come_before_or_after_the_request() {
    let details = update("tool_call_update", json!({ "locations": [{ "path": "/etc/x" }] }));
    let request = request(json!({ "kind": "read", "rawInput": {}, "locations": [] }), &[]);
    for lines in [[details.clone(), request.clone()], [request, details]] {
        let out = replay(&mut prompting(), &[&garbled(&lines, &[])]);
        assert_eq!(asked(&out), Some(Action::Read { paths: vec!["/etc/x".into()] }));
    }
}

#[test]
fn only_a_call_announced_as_a_host_tool_is_left_to_the_gateway() {
    for (announced, passes) in [
        (json!({ "title": "sybra_shout" }), true),
        (json!({ "title": "mcp__sybra__shout" }), true),
        (json!({ "title": "bash" }), false),
        (json!({ "title": "sybra_shout", "kind": "execute" }), false),
        (json!({ "title": "sybra_shout; id" }), false),
    ] {
        let asking = request(json!({ "title": "sybra_shout", "kind": "other" }), &["allow_once"]);
        let lines = [update("tool_call", announced.clone()), asking];
        let out = replay(&mut prompting(), &[&garbled(&lines, &[])]);
        assert_eq!(!sent(&out).is_empty(), passes, "{announced}");
    }
}

#[test]
fn a_call_is_never_allowed_for_always_or_when_it_was_cut() {
    let call = json!({ "kind": "execute", "rawInput": { "command": "ls" } });
    let (mut client, mut out) = (prompting(), Effects::new());
    hear(&mut client, request(call.clone(), &["allow_always", "reject_always"]));
    client.decided(KEY, Decision::Allow, &mut out);
    assert_eq!(sent(&out)[0]["result"]["outcome"]["outcome"], "cancelled");

    let (line, mut out) =
        (request(call, &["allow_once", "reject_once"]).to_string(), Effects::new());
    prompting().line(Line { bytes: line.as_bytes(), is_abridged: true }, &mut out);
    assert_eq!(sent(&out)[0]["result"]["outcome"]["optionId"], "reject_once");
}

#[test]
fn an_interrupt_answers_open_requests_and_is_repeated_until_the_turn_ends() {
    let (mut client, mut out) = (prompting(), Effects::new());
    hear(&mut client, request(json!({}), &["allow_once"]));
    client.input(Input::Interrupt, &mut out);
    client.decided(KEY, Decision::Allow, &mut out);
    client.woken("cancel", &mut out);
    let [first, answer, again] = sent(&out)[..] else { panic!("{out:?}") };
    assert!(first["method"] == "session/cancel" && first == again);
    assert_eq!(answer["result"]["outcome"]["outcome"], "cancelled");
    let out = hear(&mut client, json!({ "id": 3, "result": { "stopReason": "end_turn" } }));
    assert_eq!(out.last(), Some(&Effect::Settle(Outcome::Interrupted)));
}

#[test]
fn the_hosts_files_are_refused_and_a_missing_login_is_an_outage() {
    let mut client = prompting();
    let out = hear(&mut client, json!({ "id": 7, "method": "fs/read_text_file", "params": {} }));
    assert_eq!(sent(&out)[0]["error"]["code"], -32601);
    let out = hear(&mut client, json!({ "id": 3, "error": { "code": -32000, "message": "" } }));
    assert_eq!(out, [Effect::Settle(Outcome::Unavailable(Outage::LoggedOut))]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn chunks_and_garbage_change_nothing(cuts: Vec<Index>, garbage: Vec<Vec<u8>>) {
        let text = |text| update("agent_message_chunk", json!({ "content": { "type": "text", "text": text } }));
        let end = json!({ "id": 3, "result": { "stopReason": "end_turn" } });
        let bytes = garbled(&[text("é"), update("novelty", json!({})), text("😀"), end], &garbage);
        let said = Effect::Emit(EventKind::Assistant { text: "é😀".into() });
        let settled = Effect::Settle(Outcome::Finished("é😀".into()));
        prop_assert_eq!(&replay(&mut prompting(), &chunks(&bytes, &cuts))[1..], [said, settled]);
    }
}
