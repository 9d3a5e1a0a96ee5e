//! A fake Claude Code that costs next to nothing. Its prompt says what to do:
//!
//! - `mix N`: N events, half text, a quarter calls and a quarter results of 2 to 50 KB of source.
//! - `small N`: N events of a few words.
//! - `ask N`: asks for N approvals, and reports how long each took.
//! - `stream`: makes a model request, and reports how late each token was.
//! - `wait`: says one thing, and then nothing for ever.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

const SOURCE: &str = include_str!("../../sybra-core/src/store/journal.rs");

/// How many different lines a flood repeats.
const CYCLE: usize = 400;

pub fn main() {
    while let Some(message) = receive() {
        if message["type"] == "control_request" {
            let response = json!({ "subtype": "success", "request_id": message["request_id"], "response": {} });
            send(&json!({ "type": "control_response", "response": response }));
            continue;
        }
        let content = &message["message"]["content"];
        let prompt = content.as_str().or(content[0]["text"].as_str()).expect("a prompt");
        let (verb, count) = prompt.split_once(' ').unwrap_or((prompt, "0"));
        let count = count.parse().expect("a number");
        let mut times = Vec::new();
        match verb {
            "mix" => flood(count, mixed),
            "small" => {
                flood(count, |n| said(json!({ "type": "text", "text": format!("word {n} ") })))
            }
            "ask" => times.extend((0..count).map(ask)),
            "stream" => {
                let variable = |name| std::env::var(name).expect("Sybra sets it");
                times = stream(&variable("ANTHROPIC_BASE_URL"), &variable("ANTHROPIC_API_KEY"));
            }
            _ => {
                send(&said(json!({ "type": "text", "text": "waiting" })));
                continue;
            }
        }
        let result = json!(times).to_string();
        send(
            &json!({ "type": "result", "subtype": "success", "is_error": false, "result": result }),
        );
    }
}

fn flood(count: usize, event: impl Fn(usize) -> Value) {
    let lines: String = (0..CYCLE).map(|n| format!("{}\n", event(n))).collect();
    (0..count / CYCLE).for_each(|_| io::stdout().write_all(lines.as_bytes()).expect("a reader"));
}

fn mixed(n: usize) -> Value {
    let source = |length| SOURCE.chars().cycle().skip(n * 31).take(length).collect::<String>();
    let id = format!("toolu_{}", n / 4);
    match n % 4 {
        0 | 1 => said(json!({ "type": "text", "text": source(300) })),
        2 => said(
            json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": "cat src/lib.rs" } }),
        ),
        _ => {
            // Spread evenly on a logarithmic scale.
            let length = 2000.0 * 25_f64.powf((n * 37 % CYCLE) as f64 / CYCLE as f64);
            let block = json!({ "type": "tool_result", "tool_use_id": id, "content": source(length as usize) });
            message("user", block)
        }
    }
}

fn said(block: Value) -> Value {
    message("assistant", block)
}

fn message(role: &str, block: Value) -> Value {
    json!({
        "type": role, "message": { "role": role, "content": [block] }, "parent_tool_use_id": null,
        "session_id": "6f1c2d3e-0000-4000-8000-123456789abc", "uuid": "0a9b8c7d-0000-4000-8000-123456789abc",
    })
}

fn ask(n: usize) -> f64 {
    let request = json!({
        "subtype": "can_use_tool", "tool_name": "Bash", "tool_use_id": format!("toolu_{n}"),
        "input": { "command": "git status --short | head" },
    });
    let start = Instant::now();
    send(&json!({ "type": "control_request", "request_id": n.to_string(), "request": request }));
    let answer = receive().expect("an answer");
    let took = start.elapsed();
    assert_eq!(answer["response"]["response"]["behavior"], "allow");
    took.as_secs_f64() * 1000.0
}

/// How many milliseconds after it was sent each token arrives. A token is its own time of sending.
pub fn stream(url: &str, key: &str) -> Vec<f64> {
    let url = url.trim_start_matches("http://");
    let (host, path) = url.split_at(url.find('/').unwrap_or(url.len()));
    let body = r#"{"model":"claude-sonnet-4-5","max_tokens":9000,"stream":true,"messages":[]}"#;
    let request = format!(
        "POST {path}/v1/messages HTTP/1.1\r\nhost: {host}\r\nx-api-key: {key}\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut model = TcpStream::connect(host).expect("the model listens");
    model.write_all(request.as_bytes()).expect("the model reads");
    let delay = |line: String| {
        let sent = Duration::from_nanos(line.split('@').nth(1)?.parse().ok()?);
        Some(now().saturating_sub(sent).as_secs_f64() * 1000.0)
    };
    BufReader::new(model).lines().map_while(Result::ok).filter_map(delay).collect()
}

pub fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970")
}

fn send(message: &Value) {
    io::stdout().write_all(format!("{message}\n").as_bytes()).expect("a reader");
}

fn receive() -> Option<Value> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}
