//! Hooks, host tools, the token and the limits.

use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Rig, soon};
use crate::backend::{HostTool, HostToolCall};
use crate::gateway::body::{MESSAGE_LIMIT, MODEL_LIMIT};
use crate::gateway::server::CONNECTION_LIMIT;
use crate::gateway::{Address, Reach};
use crate::model::{Error, Result, Risk};

struct Echo(&'static str, Risk);

#[async_trait]
impl HostTool for Echo {
    fn name(&self) -> &str {
        self.0
    }

    fn description(&self) -> &str {
        "Says it back."
    }

    fn input_schema(&self) -> Value {
        json!({"type": "object"})
    }

    fn risk(&self) -> Risk {
        self.1
    }

    async fn call(&self, call: HostToolCall) -> Result<String> {
        match call.input["say"].as_str() {
            Some("panic") => panic!("as asked"),
            Some(text) => Ok(format!("{} said {text}", call.session)),
            None => Err(Error::invalid("nothing to say").with_hint("pass `say`")),
        }
    }
}

fn with_tools() -> Rig {
    Rig::with(&[], |gateway| {
        gateway.tools =
            vec![Arc::new(Echo("echo", Risk::Yellow)), Arc::new(Echo("red", Risk::Red))];
    })
}

fn rpc(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

fn call(tool: &str, arguments: Value) -> String {
    rpc("tools/call", json!({"name": tool, "arguments": arguments}))
}

#[tokio::test]
async fn a_hook_is_answered_by_the_provider_and_fails_if_it_is_not() {
    let (sender, mut hooks) = mpsc::channel(1);
    let rig = Rig::with(&[], |gateway| gateway.hooks = Some(sender));

    let mut client = rig.request("POST /hook", r#"{"event":"stop"}"#).await;
    let hook = soon(hooks.recv()).await.unwrap();
    assert_eq!(hook.body, json!({"event": "stop"}));
    hook.reply.send(json!({"ok": true})).unwrap();
    assert_eq!(client.message().await.json(), json!({"ok": true}));

    let mut client = rig.request("POST /hook", "{}").await;
    drop(soon(hooks.recv()).await);
    assert_eq!(client.message().await.status(), 500);

    let client = rig.request("POST /hook", "{}").await;
    let mut hook = soon(hooks.recv()).await.unwrap();
    drop(client);
    soon(hook.reply.closed()).await;

    assert_eq!(rig.fetch("POST /hook", "not json").await.status(), 400);
}

#[tokio::test]
async fn the_tools_speak_mcp() {
    let rig = with_tools();
    let ask = async |message: &str| rig.fetch("POST /tools", message).await;
    let hello = ask(&rpc("initialize", json!({"protocolVersion": "2025-06-18"}))).await.json();
    assert_eq!(hello["result"]["protocolVersion"], "2025-06-18");
    assert_eq!(ask(r#"{"method":"notifications/initialized"}"#).await.status(), 202);
    assert_eq!(
        ask(&rpc("tools/list", Value::Null)).await.json()["result"]["tools"][0],
        json!({"name": "echo", "description": "Says it back.", "inputSchema": {"type": "object"}})
    );
    assert_eq!(rig.fetch("GET /tools", "").await.status(), 405);
    let wrong = [
        (rpc("server/discover", Value::Null), -32601),
        (call("missing", json!({})), -32602),
        (call("echo", json!([1])), -32602),
        (rpc("tools/call", json!("echo")), -32602),
        ("[]".into(), -32600),
    ];
    for (message, code) in wrong {
        assert_eq!(ask(&message).await.json()["error"]["code"], code, "{message}");
    }
    assert!(rig.gate.log().asked.is_empty());
}

#[tokio::test]
async fn every_call_is_asked_about_and_every_failure_is_a_result() {
    let rig = with_tools();
    let cases = [
        ("red", json!({"say": "hi"}), true, "too risky"),
        ("echo", Value::Null, true, "nothing to say; pass `say`"),
        ("echo", json!({"say": "panic"}), true, "the tool `echo` crashed"),
        ("echo", json!({"say": "hi"}), false, "0123abcd said hi"),
    ];
    for (tool, arguments, is_error, text) in cases {
        let answer = rig.fetch("POST /tools", &call(tool, arguments)).await.json();
        let expected = json!({"isError": is_error, "content": [{"type": "text", "text": text}]});
        assert_eq!(answer["result"], expected);
    }
    assert_eq!(rig.gate.log().asked.len(), 4);
    assert_eq!(rig.gate.log().asked[0], r#"red red: {"say":"hi"}"#);
}

#[tokio::test]
async fn a_call_is_withdrawn_when_its_own_client_leaves_or_cancels() {
    let rig = with_tools();
    let held = rig.gate.hold.write().await;
    let say = call("echo", json!({"say": "hi"}));
    let leaves = rig.request("POST /tools\nmcp-session-id: a", &say).await;
    let mut cancels = rig.request("POST /tools\nmcp-session-id: b", &say).await;
    let mut stays = rig.request("POST /tools\nmcp-session-id: c", &say).await;
    rig.gate.until_pending(3).await;
    drop(leaves);
    let cancel = r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#;
    rig.fetch("POST /tools\nmcp-session-id: b", cancel).await;
    assert_eq!(cancels.message().await.json()["result"]["isError"], true);
    rig.gate.until_pending(1).await;
    drop(held);
    assert_eq!(stays.message().await.json()["result"]["isError"], false);
}

#[tokio::test]
async fn nothing_inside_can_answer_a_question() {
    let rig = with_tools();
    let _held = rig.gate.hold.write().await;
    let _asking = rig.request("POST /tools", &call("red", json!({}))).await;
    rig.gate.until_pending(1).await;
    let approval = r#"{"jsonrpc":"2.0","id":1,"result":{"decision":"allow"}}"#;
    for path in ["/", "/approve", "/hook", "/control", "/model", "/tools/approve"] {
        assert_eq!(rig.fetch(&format!("POST {path}"), approval).await.status(), 404, "{path}");
    }
    assert_eq!(rig.fetch("POST /tools", approval).await.status(), 202);
    rig.gate.until_pending(1).await;
}

#[tokio::test]
async fn on_a_shared_loopback_every_request_needs_the_token() {
    let rig = Rig::with(&[], |gateway| gateway.address = Address::new(false).unwrap());
    rig.gate.grant("pkg.test", Reach::Public);
    rig.wire.answer("pkg.test", &[super::PUBLIC_IP]);
    let (ping, sibling) = (rpc("ping", Value::Null), Address::new(false).unwrap());
    let path =
        |address: &Address| address.tools_url().parse::<hyper::Uri>().unwrap().path().to_owned();
    let connect = |address: &Address| {
        let url = &address.proxy_env()[0].1;
        let login = base64::prelude::BASE64_STANDARD.encode(&url[7..url.find('@').unwrap()]);
        format!("CONNECT pkg.test:443\nproxy-authorization: Basic {login}")
    };

    for path in ["/tools", "/model/chat", "/hook", &path(&sibling)] {
        assert_eq!(rig.fetch(&format!("POST {path}"), &ping).await.status(), 403, "{path}");
    }
    for head in ["CONNECT pkg.test:443", "GET http://pkg.test/", &connect(&sibling)] {
        assert_eq!(rig.fetch(head, "").await.status(), 407, "{head}");
    }
    assert!(rig.gate.log().asked.is_empty());

    for target in [path(&rig.address), rig.address.tools_url()] {
        assert_eq!(rig.fetch(&format!("POST {target}"), &ping).await.status(), 200);
    }
    assert_eq!(rig.fetch(&connect(&rig.address), "").await.status(), 200);
}

#[tokio::test]
async fn connections_past_the_limit_are_turned_away_until_one_closes() {
    let rig = Rig::new();
    let mut open: Vec<_> = (0..CONNECTION_LIMIT).map(|_| rig.connect(rig.address.port())).collect();
    for _ in 0..2 {
        assert_eq!(rig.connect(rig.address.port()).head().await.status(), 503);
    }
    assert_eq!(rig.gate.log().refused.len(), 1);

    let mut last = open.pop().unwrap();
    last.send("garbage\r\n\r\n").await;
    assert!(last.rest().await.starts_with("HTTP/1.1 400"));
    assert_eq!(rig.fetch("GET /", "").await.status(), 404);
}

#[tokio::test]
async fn sizes_past_the_limits_are_refused() {
    let rig = with_tools();
    let announce =
        |path, length| format!("POST {path}\nexpect: 100-continue\ncontent-length: {length}");
    assert_eq!(rig.fetch(&announce("/tools", MESSAGE_LIMIT + 1), "").await.status(), 413);
    assert_eq!(rig.fetch(&format!("GET /\nx: {}", "x".repeat(70 << 10)), "").await.status(), 431);
    assert_eq!(rig.fetch("POST /tools", &"[".repeat(1000)).await.status(), 400);
    assert_eq!(rig.fetch("POST /tools", &"[0,".repeat(2 << 20)).await.status(), 503);

    let mut endless = rig.request("POST /tools\ntransfer-encoding: chunked", "").await;
    endless.send(format!("{:x}\r\n{}", u32::MAX, " ".repeat(MESSAGE_LIMIT + 1))).await;
    assert_eq!(endless.head().await.status(), 413);

    let mut waiting = Vec::new();
    for expected in [100, 100, 100, 100, 503] {
        let mut client = rig.request(&announce("/model/chat", MODEL_LIMIT), "").await;
        assert_eq!(client.head().await.status(), expected);
        waiting.push(client);
    }
    drop(waiting);
    soon(async { while rig.fetch("POST /tools", "{}").await.status() != 202 {} }).await;
}
