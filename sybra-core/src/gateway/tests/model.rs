//! The model route: the credential, admission, streaming and what is booked.

use futures::FutureExt;
use proptest::prelude::*;

use super::{End, KEY, MODEL_IP, Rig, model};
use crate::gateway::body::MODEL_LIMIT;
use crate::gateway::redact::Redactor;
use crate::gateway::{Charge, Reach};
use crate::model::{Secret, Tokens, Usd};

/// Seventeen bytes, which are estimated at five tokens.
const SMALL: &str = r#"{"model":"small"}"#;

fn exact(input: u64, output: u64) -> Charge {
    let tokens = Tokens { input, output, ..Tokens::default() };
    Charge { tokens, cost: Usd::nanos(1000 * input + 2000 * output), estimated: false }
}

fn estimated(input: u64, output: u64) -> Charge {
    Charge { estimated: true, ..exact(input, output) }
}

/// The client's end and the upstream's, once the request has arrived.
async fn sent(rig: &Rig, body: &str) -> (End, End) {
    let client = rig.request("POST /model/chat", body).await;
    let mut upstream = rig.wire.accept().await;
    assert!(upstream.message().await.body == body);
    (client, upstream)
}

/// The same, once `first` has been streamed from one to the other.
async fn streaming(rig: &Rig, first: &str) -> (End, End) {
    let (mut client, mut upstream) = sent(rig, SMALL).await;
    upstream.start_stream().await;
    assert_eq!(client.head().await.status(), 200);
    upstream.send_chunk(first).await;
    assert_eq!(client.chunk().await.unwrap(), first);
    (client, upstream)
}

#[tokio::test]
async fn the_real_key_replaces_every_credential_and_goes_to_the_fixed_upstream() {
    let rig = Rig::new();
    let head = format!(
        "POST /model/chat?beta=true\nhost: elsewhere.test\nauthorization: Bearer mine\n\
         x-api-key: mine\ncookie: mine\nx-other-key: {}\naccept-encoding: gzip\n\
         connection: authorization\nx-feature: kept",
        rig.address.placeholder_key()
    );
    let mut client = rig.request(&head, SMALL).await;
    let mut upstream = rig.wire.accept().await;
    let request = upstream.message().await;
    let mut lines: Vec<_> = request.head.lines().collect();
    lines.sort_unstable();
    let expected = [
        "POST /base/chat?beta=true HTTP/1.1",
        "accept-encoding: identity",
        &format!("authorization: Bearer {KEY}"),
        "content-length: 17",
        "host: model.test",
        "x-feature: kept",
    ];
    assert_eq!(lines, expected);
    assert_eq!(rig.wire.log().dialled, [format!("{MODEL_IP}:80")]);

    upstream.respond("200 OK\nx-ratelimit-left: 9", "in 5\nout 7").await;
    let reply = client.message().await;
    assert_eq!((reply.header("x-ratelimit-left"), &*reply.body), (Some("9"), "in 5\nout 7"));
    assert_eq!(rig.gate.log().turns[0].last(), Some(&exact(5, 7)));
}

#[tokio::test]
async fn a_turn_is_booked_at_its_start_its_input_and_before_its_last_event() {
    let rig = Rig::new();
    let (mut client, mut upstream) = streaming(&rig, "in 100\n").await;
    assert_eq!(rig.gate.log().turns, [[Charge::default(), exact(100, 0)]]);
    for byte in ["t", "r", "i", "c", "k", "l", "e", "\n"] {
        upstream.send_chunk(byte).await;
        assert_eq!(client.chunk().await.unwrap(), byte);
    }

    let held = rig.gate.hold.write().await;
    upstream.send_chunk("out 40\n").await;
    rig.gate.until_pending(1).await;
    assert!(client.chunk().now_or_never().is_none(), "the last event went ahead of its booking");
    drop(held);
    assert_eq!(client.chunk().await.unwrap(), "out 40\n");
    upstream.send_chunk("").await;
    assert_eq!(client.chunk().await.unwrap(), "");
    assert_eq!(rig.gate.log().turns, [[Charge::default(), exact(100, 0), exact(100, 40)]]);
}

#[tokio::test]
async fn a_reply_that_the_upstream_cuts_is_estimated_and_reaches_the_client_as_cut() {
    let rig = Rig::new();
    let (mut client, upstream) = streaming(&rig, "in 100\ntwelve_bytes\n").await;
    drop(upstream);
    assert_eq!(client.chunk().await, None);
    assert_eq!(rig.gate.charge().await, Some(estimated(100, 3)));
}

#[tokio::test]
async fn a_client_that_leaves_mid_reply_ends_the_upstream_request_and_still_pays() {
    let rig = Rig::new();
    let (client, upstream) = streaming(&rig, "twelve_bytes\n").await;
    drop(client);
    assert_eq!(upstream.rest().await, "");
    assert_eq!(rig.gate.charge().await, Some(estimated(5, 3)));
}

#[tokio::test]
async fn a_client_that_leaves_before_any_answer_pays_for_what_it_sent() {
    let rig = Rig::new();
    let (client, _upstream) = sent(&rig, SMALL).await;
    drop(client);
    assert_eq!(rig.gate.charge().await, Some(estimated(5, 0)));
}

#[tokio::test]
async fn a_request_that_never_left_is_free() {
    let rig = Rig::new();
    rig.wire.log().silent.push(MODEL_IP);
    let client = rig.request("POST /model/chat", SMALL).await;
    super::until(|| !rig.wire.log().dialled.is_empty()).await;
    drop(client);
    assert_eq!(rig.gate.charge().await, None);
}

#[tokio::test]
async fn closing_the_jail_ends_a_stalled_reply_and_books_it_first() {
    let rig = Rig::new();
    let (client, upstream) = streaming(&rig, "in 100\ntwelve_bytes\n").await;
    let gate = rig.close().await;
    assert_eq!(gate.log().turns[0].last(), Some(&estimated(100, 3)));
    assert_eq!(gate.log().ended_turns, 1);
    client.rest().await;
    upstream.rest().await;
}

#[tokio::test]
async fn an_upstream_error_is_passed_on_without_the_key_and_books_nothing() {
    let rig = Rig::new();
    let (mut client, mut upstream) = sent(&rig, SMALL).await;
    let head = format!("429 {KEY}\nretry-after: 2\nx-echo: Bearer {KEY}\n{KEY}: 1");
    upstream.respond(&head, &format!("bad key {KEY}; sk")).await;
    let reply = client.message().await;
    assert_eq!((reply.status(), reply.header("retry-after")), (429, Some("2")));
    assert_eq!(reply.body, "bad key [redacted]; sk");
    assert!(!reply.head.contains(KEY), "{reply:?}");
    assert_eq!(rig.gate.charge().await, None);
}

#[tokio::test]
async fn a_key_in_a_reply_is_masked_but_a_word_that_stands_in_for_one_is_not() {
    for (key, expected) in [(KEY, "use [redacted]\n"), ("ollama", "use ollama\n")] {
        let rig = Rig::with(&[], |gateway| gateway.model = Some(model("http://model.test", key)));
        let (mut client, mut upstream) = sent(&rig, SMALL).await;
        upstream.respond("200 OK", &format!("use {key}\n")).await;
        assert_eq!(client.message().await.body, expected);
    }
}

proptest! {
    #![proptest_config(crate::decide::seeded())]

    #[test]
    fn a_key_is_masked_wherever_the_stream_is_split(text in "(abab|abac|a|b|c|\n){0,20}", size in 1..9usize) {
        let mut redactor = Redactor::new(&[("key".into(), Secret::new("abac"))]);
        let mut passed = Vec::new();
        for chunk in text.as_bytes().chunks(size) {
            passed.extend(redactor.feed(chunk.to_vec().into()));
        }
        passed.extend(redactor.finish());
        prop_assert_eq!(String::from_utf8(passed).unwrap(), text.replace("abac", "[redacted]"));
    }
}

#[tokio::test]
async fn an_upstream_that_cannot_be_used_is_a_bad_gateway() {
    let cases = [
        ("", None),
        ("\0\u{1}garbage\r\n\r\n", None),
        ("HTTP/1.1 307 Go\r\nlocation: http://elsewhere.test/\r\ncontent-length: 0\r\n\r\n", None),
        ("HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n", Some(estimated(5, 0))),
    ];
    for (answer, charge) in cases {
        let rig = Rig::new();
        let (mut client, mut upstream) = sent(&rig, SMALL).await;
        upstream.send(answer).await;
        drop(upstream);
        let reply = client.message().await;
        assert_eq!((reply.status(), reply.header("location")), (502, None), "{answer}");
        assert_eq!(rig.gate.charge().await, charge, "{answer}");
        assert_eq!(rig.wire.log().resolved, ["model.test"]);
    }

    let rig = Rig::new();
    rig.wire.log().refusing.push(MODEL_IP);
    let reply = rig.fetch("POST /model/chat", SMALL).await;
    assert_eq!(reply.status(), 502);
    assert_eq!(
        reply.json()["error"]["message"],
        "sybra: cannot reach model.test: connection refused"
    );
    assert_eq!(rig.gate.charge().await, None);
}

#[tokio::test]
async fn the_price_is_that_of_the_model_that_answers_and_the_highest_if_it_has_none() {
    let tenfold = Charge { cost: exact(10, 10).cost, ..exact(1, 1) };
    let cases = [
        (SMALL, "model large\nin 1\nout 1", tenfold),
        (r#"{"model":"new"}"#, "in 1\nout 1", Charge { estimated: true, ..tenfold }),
        (SMALL, "<html>eight", estimated(5, 3)),
    ];
    for (request, answer, charge) in cases {
        let rig = Rig::new();
        let (mut client, mut upstream) = sent(&rig, request).await;
        upstream.respond("200 OK", answer).await;
        assert_eq!(client.message().await.body, answer);
        assert_eq!(rig.gate.charge().await, Some(charge));
    }
}

#[tokio::test]
async fn a_free_request_is_no_turn() {
    let rig = Rig::new();
    rig.gate.log().admission_refusal = Some("at the cap".into());
    let (mut client, mut upstream) = sent(&rig, "{}").await;
    upstream.respond("200 OK", "in 5").await;
    assert_eq!(client.message().await.body, "in 5");
}

#[tokio::test]
async fn a_held_request_goes_on_when_admitted_and_is_dropped_if_its_client_leaves() {
    let rig = Rig::new();
    let held = rig.gate.hold.write().await;
    let leaves = rig.request("POST /model/chat", r#"{"model":"large"}"#).await;
    let _stays = rig.request("POST /model/chat", SMALL).await;
    rig.gate.until_pending(2).await;
    drop(leaves);
    rig.gate.until_pending(1).await;
    assert!(rig.wire.log().dialled.is_empty());
    drop(held);
    assert_eq!(rig.wire.accept().await.message().await.body, SMALL);
    assert_eq!(rig.gate.log().turns.len(), 1);
}

#[tokio::test]
async fn a_refused_request_gets_the_routes_own_error_and_never_leaves() {
    let rig = Rig::new();
    rig.gate.log().admission_refusal = Some("the run was stopped".into());
    let search = r#"{"model":"small","reach":"search.test"}"#;
    let oversized = format!("POST /model/chat\ncontent-length: {}", MODEL_LIMIT + 1);
    let cases = [
        ("POST /model/keys", SMALL, "that path is closed"),
        ("POST /model/../chat", SMALL, "that path is closed"),
        ("POST /model/chat\ncontent-encoding: zstd", SMALL, "compressed"),
        (&oversized, "", "larger than 128 MiB"),
        ("POST /model/chat", search, "--allow-host search.test"),
        ("POST /model/chat", SMALL, "the run was stopped"),
    ];
    for (head, body, reason) in cases {
        let reply = rig.fetch(head, body).await;
        assert_eq!(reply.status(), 402);
        assert!(reply.body.contains(reason), "{reply:?}");
    }
    assert_eq!(rig.gate.log().refused.len(), 4, "the gate reports its own two");
    assert!(rig.wire.log().dialled.is_empty());

    rig.gate.log().admission_refusal = None;
    rig.gate.grant("search.test", Reach::Public);
    sent(&rig, search).await;
}

#[tokio::test]
async fn a_request_of_tens_of_megabytes_arrives_whole_and_is_not_estimated_by_its_size() {
    let rig = Rig::new();
    let body = format!(r#"{{"model":"small","image":"{}"}}"#, "A".repeat(40 << 20));
    let (client, _upstream) = sent(&rig, &body).await;
    drop(client);
    assert_eq!(rig.gate.charge().await, Some(estimated(200_000, 0)));
}
