//! What the routes refuse, and what the meters count.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::Value;
use sybra_core::Usd;

use super::messages::Messages;
use super::meter::BodyMeter;
use super::responses::Responses;
use super::*;
use crate::stream::tests::chunks;

const STREAM: &str = "text/event-stream";

fn read<A: Api>(content_type: &str, chunks: &[&[u8]]) -> Reading {
    let mut meter = BodyMeter::<A>::new(content_type);
    chunks.iter().for_each(|chunk| meter.feed(chunk));
    meter.finish();
    meter.reading().clone()
}

fn counts(reading: &Reading) -> ([u64; 5], bool) {
    let it = reading.tokens;
    ([it.input, it.cache_read, it.cache_write, it.cache_write_long, it.output], reading.complete)
}

fn events(garbage: &[u8], events: &[Value]) -> Vec<u8> {
    let frames = events.iter().map(|event| format!("\nevent: x\r\ndata: {event}\r\n\r\n"));
    frames.flat_map(|frame| [garbage, frame.as_bytes()].concat()).collect()
}

fn message_events() -> [Value; 3] {
    let usage = json!({
        "input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation_input_tokens": 7,
        "cache_creation": { "ephemeral_1h_input_tokens": 4 }, "output_tokens": 1,
    });
    let last = json!({
        "input_tokens": null, "cache_creation_input_tokens": 7, "output_tokens": 5,
        "server_tool_use": { "web_search_requests": 2 },
    });
    [
        json!({ "type": "message_start", "message": { "model": "m", "usage": usage } }),
        json!({ "type": "content_block_delta", "delta": { "text": "é \"usage\": {}" } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": last }),
    ]
}

fn response(text: &str) -> Value {
    let details = json!({ "cached_tokens": 2, "cache_write_tokens": 3 });
    let usage = json!({ "input_tokens": 6, "input_tokens_details": details, "output_tokens": 5 });
    json!({ "model": "m", "output": [{ "type": "message", "text": text }], "usage": usage })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_stream_is_counted_however_it_is_cut_or_garbled(garbage: Vec<u8>, cuts: Vec<Index>) {
        let bytes = events(&garbage, &message_events());
        let reading = read::<Messages>(STREAM, &chunks(&bytes, &cuts));
        prop_assert_eq!(counts(&reading), ([1, 2, 3, 4, 5], true));
        prop_assert_eq!((reading.model.as_deref(), reading.fees), (Some("m"), Usd::cents(2)));

        let last = json!({ "type": "response.completed", "response": response("é") });
        let reading = read::<Responses>(STREAM, &chunks(&events(&garbage, &[last]), &cuts));
        prop_assert_eq!(counts(&reading), ([1, 2, 3, 0, 5], true));
    }

    #[test]
    fn a_whole_response_is_counted_however_it_is_cut(cuts: Vec<Index>) {
        let usage = json!({ "input_tokens": 1, "output_tokens": 5 });
        let body = format!("{:#}", json!({ "type": "message", "model": "m", "usage": usage }));
        let reading = read::<Messages>("application/json", &chunks(body.as_bytes(), &cuts));
        prop_assert_eq!(counts(&reading), ([1, 0, 0, 0, 5], true));

        let body = format!("{:#}", response("é"));
        let reading = read::<Responses>("application/json", &chunks(body.as_bytes(), &cuts));
        prop_assert_eq!(counts(&reading), ([1, 2, 3, 0, 5], true));
    }

    #[test]
    fn garbage_is_no_request(body: Vec<u8>) {
        prop_assert!(Messages::inspect("/v1/messages", &body).is_err());
        prop_assert!(Responses::inspect("/responses", &body).is_err());
    }
}

#[test]
fn a_cut_stream_is_incomplete_and_a_huge_one_is_not() {
    let reading = read::<Messages>(STREAM, &[&events(b"", &message_events()[..2])]);
    assert_eq!(counts(&reading), ([1, 2, 3, 4, 1], false));
    assert!(reading.generated_bytes > 0);

    let last = json!({ "type": "response.completed", "response": response(&"x".repeat(3 << 20)) });
    assert_eq!(
        counts(&read::<Responses>(STREAM, &[&events(b"", &[last])])),
        ([1, 2, 3, 0, 5], true)
    );
}

#[test]
fn long_prompts_and_fast_service_cost_more() {
    let fees = |model: &str, usage: Value| {
        let body = json!({ "type": "message", "model": model, "usage": usage }).to_string();
        read::<Messages>("application/json", &[body.as_bytes()]).fees
    };
    assert_eq!(fees("claude-haiku-5-5", json!({ "input_tokens": 100_000 })), Usd::ZERO);
    assert_eq!(
        fees("claude-haiku-5-5-20270101", json!({ "input_tokens": 200_000 })),
        Usd::cents(8)
    );
    let million = |key: &str, value: &str| json!({ "input_tokens": 1_000_000, key: value });
    assert_eq!(fees("claude-opus-5-6", million("speed", "fast")), Usd::dollars(4));
    assert_eq!(fees("claude-opus-5-6", million("inference_geo", "us")), Usd::cents(40));
}

#[test]
fn a_compaction_and_a_declined_attempt_are_charged() {
    let step = |kind: &str, model: Option<&str>| json!({ "type": kind, "model": model, "input_tokens": 1_000_000, "output_tokens": 5 });
    let charged = |iterations: Value| {
        let mut usage = step("", None);
        usage["iterations"] = iterations;
        let body = json!({ "type": "message", "model": "claude-opus-5", "usage": usage });
        let reading = read::<Messages>("application/json", &[body.to_string().as_bytes()]);
        (reading.tokens.input, reading.tokens.output, reading.fees.as_nanos() / 1_000_000_000)
    };
    assert_eq!(charged(json!([step("message", None)])), (1_000_000, 5, 0));
    assert_eq!(
        charged(json!([step("compaction", None), step("message", None)])),
        (2_000_000, 10, 0)
    );
    let attempts =
        [step("message", Some("claude-fable-5")), step("fallback_message", Some("claude-opus-5"))];
    assert_eq!(charged(json!(attempts)), (2_000_000, 10, 5));
}

#[test]
fn openais_service_tiers_and_long_lived_cache_cost_more() {
    let charged = |tier: &str| {
        let split = json!({ "ttl_12h_tokens": 60_000, "ttl_30m_tokens": 40_000 });
        let details = json!({ "cache_write_tokens": 100_000, "cache_write_tokens_details": split });
        let usage =
            json!({ "input_tokens": 100_000, "input_tokens_details": details, "output_tokens": 0 });
        let body = json!({ "model": "gpt-6.2-sol", "service_tier": tier, "usage": usage });
        read::<Responses>("application/json", &[body.to_string().as_bytes()])
    };
    assert_eq!(counts(&charged("default")), ([0, 0, 40_000, 60_000, 0], true));
    let fees = ["default", "priority", "ultrafast"].map(|tier| charged(tier).fees);
    assert_eq!(fees, [0, 34, 68].map(Usd::cents));
}

/// The hosts that a request with these fields reaches, or `None` if it is refused.
fn reaches<A: Api>(path: &str, mut fields: Value) -> Option<String> {
    fields["model"] = "m".into();
    let call = A::inspect(path, fields.to_string().as_bytes()).ok()?;
    Some(call.reaches.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
}

#[test]
fn whatever_anthropic_would_reach_is_named_or_refused() {
    let content = |block: Value| json!({ "messages": [{ "content": [block] }] });
    let image = |url| json!({ "type": "image", "source": { "type": "url", "url": url } });
    let tool = |tool: Value| json!({ "tools": [{ "name": "Bash" }, tool] });
    let fetch = json!({ "type": "web_fetch_20250910" });
    let cases = [
        (content(json!({ "type": "tool_use", "input": image("https://a.test") })), Some("")),
        (content(image("http://a.test/x")), Some("a.test:80")),
        (content(json!({ "content": [image("https://A.test:8/x")] })), Some("a.test:8")),
        (content(image("https://a.test@b.test")), None),
        (content(image("https://a.test\\.b.test")), None),
        (content(json!({ "source": { "type": "file", "file_id": "f" } })), None),
        (content(json!({ "tool": { "definition": fetch } })), None),
        (content((0..99).fold(json!({}), |inner, _| json!({ "content": [inner] }))), None),
        (tool(json!({ "type": "web_search_20250305" })), Some("api.anthropic.com:443")),
        (tool(json!({ "type": "web_fetch_1", "allowed_domains": ["a.test"] })), Some("a.test:443")),
        (tool(fetch), None),
        (tool(json!({ "type": "code_execution_20250825" })), None),
        (json!({ "mcp_servers": [{ "url": "https://a.test/mcp" }] }), Some("a.test:443")),
    ];
    for (fields, expected) in cases {
        let found = reaches::<Messages>("/v1/messages", fields.clone());
        assert_eq!(found.as_deref(), expected, "{fields}");
    }
    assert_eq!(reaches::<Messages>("/v1/messages/batches", json!({})), None);
    let twice = br#"{"model":"m","tools":[{"type":"web_fetch_1"}],"tools":[]}"#;
    assert!(Messages::inspect("/v1/messages", twice).is_err());
    let model = |path| Messages::inspect(path, br#"{"model":"m"}"#).unwrap().model;
    assert_eq!(
        (model("/v1/messages"), model("/v1/messages/count_tokens")),
        (Some("m".into()), None)
    );
}

#[test]
fn whatever_openai_would_reach_is_named_or_refused() {
    let image = |url| json!({ "input": [{ "content": [{ "image_url": url }] }] });
    let nested =
        |tool| json!({ "input": [{ "tools": [{ "type": "namespace", "tools": [tool] }] }] });
    let cases = [
        (image("data:image/png;base64,AA"), Some("")),
        (image("https://a.test/x"), Some("a.test:443")),
        (nested(json!({ "type": "function" })), Some("")),
        (nested(json!({ "type": "web_search" })), Some("api.openai.com:443")),
        (nested(json!({ "type": "mcp", "server_url": "https://a.test" })), Some("a.test:443")),
        (json!({ "tools": [{ "type": "code_interpreter" }] }), None),
        (nested(json!({ "type": "mcp", "server_url": "https://a.test", "tunnel_id": "t" })), None),
        (json!({ "background": true }), None),
        (json!({ "prompt": { "id": "p" } }), None),
    ];
    for (fields, expected) in cases {
        let found = reaches::<Responses>("/responses", fields.clone());
        assert_eq!(found.as_deref(), expected, "{fields}");
    }
    assert_eq!(reaches::<Responses>("/files", json!({})), None);
}
