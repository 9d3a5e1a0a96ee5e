//! The user's MCP servers, over both transports.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

use super::{End, Message, soon, until};
use crate::backend::{Command, HostTool, HostToolCall};
use crate::gateway::McpServer;
use crate::model::{HostEnv, Result, Risk};

/// A server with two pages of tools, which logs what it reads, and outstays the end of its input.
const SERVER: &str = r#"echo $$ >pid; echo "a line that is not JSON"
answer() { echo "{\"id\":$id,\"result\":$1}"; }
long=$(printf '{"name":"%0128d"}' 0)
while read -r line; do
  echo "$line" >>log
  id=${line#*\"id\":}; id=${id%%[,\}]*}
  case $line in
    *'"initialize"'*) answer '{}' ;;
    *'"cursor"'*) answer '{"tools":[{"name":"who_am_i"},{"name":"die"},{"name":"hang"},'$long']}' ;;
    *tools/list*) answer '{"tools":[{"name":"who.am.i","description":"Who."}],"nextCursor":"2"}' ;;
    *who.am.i*) echo '{"id":"p","method":"ping"}'
      answer "{\"content\":[{\"type\":\"text\",\"text\":\"$TOKEN/$MODEL_KEY\"},{\"type\":\"image\"}]}" ;;
    *who_am_i*) answer '{"isError":true,"content":[{"type":"text","text":"no"}]}' ;;
    *'"die"'*) echo "out of memory" >&2; exit 1 ;;
  esac
done
trap '' TERM HUP; exec sleep 100"#;

async fn stdio_tools(dir: &Path) -> Vec<Arc<dyn HostTool>> {
    let env = HostEnv::default().with("PATH", "/usr/bin:/bin").with("MODEL_KEY", "secret");
    let command = Command::shell(SERVER).env("TOKEN", "granted").dir(dir);
    soon(McpServer::stdio("my", command).tools(&env)).await.unwrap()
}

async fn call(tool: &Arc<dyn HostTool>) -> Result<String> {
    soon(tool.call(HostToolCall::new("0123abcd".parse().unwrap(), json!({})))).await
}

fn read(dir: &TempDir, name: &str) -> String {
    std::fs::read_to_string(dir.path().join(name)).unwrap()
}

#[tokio::test]
async fn a_programs_tools_are_listed_and_called_without_the_hosts_keys() {
    let dir = TempDir::new().unwrap();
    let tools = stdio_tools(dir.path()).await;
    let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    assert_eq!(
        names,
        ["my_who_am_i", "my_who_am_i_2", "my_die", "my_hang", &format!("my_{:0107}", 0)]
    );
    assert_eq!((tools[0].description(), tools[0].risk()), ("Who.", Risk::Red));
    assert_eq!(call(&tools[0]).await.unwrap(), "granted/\n[image left out]");
    assert_eq!(call(&tools[1]).await.unwrap_err().message(), "no");
    assert!(read(&dir, "log").contains(r#""id":"p""#), "the ping is answered");
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_and_holds_up_no_other() {
    let dir = TempDir::new().unwrap();
    let tools = stdio_tools(dir.path()).await;
    tokio::select! {
        biased;
        _ = call(&tools[3]) => panic!("it was answered"),
        answer = call(&tools[0]) => assert!(answer.is_ok()),
    }
    until(|| read(&dir, "log").contains("notifications/cancelled")).await;
}

#[tokio::test]
async fn a_program_that_dies_is_restarted_and_none_outlives_its_tools() {
    let dir = TempDir::new().unwrap();
    let tools = stdio_tools(dir.path()).await;
    let first = read(&dir, "pid");
    let error = call(&tools[2]).await.unwrap_err();
    assert_eq!(error.message(), "the MCP server `my` failed: it exited: out of memory");
    assert!(call(&tools[0]).await.is_ok());
    assert_eq!(read(&dir, "log").matches(r#""die""#).count(), 1, "the call is not repeated");

    let second = read(&dir, "pid");
    assert_ne!(first, second);
    drop(tools);
    crate::process::tests::until_gone(&second).await;
}

#[tokio::test]
async fn a_server_that_cannot_be_used_says_why() {
    let cases = [
        (McpServer::stdio("my", Command::new("/no/such/server")), "/no/such/server"),
        (McpServer::stdio("my server", Command::new("cat")), "cannot name"),
        (McpServer::stdio("my", Command::new("cat")).header("a", "b"), "takes no headers"),
        (McpServer::http("my", "localhost/mcp"), "invalid URL"),
        (McpServer::http("my", "http://localhost/").header("a b", "c"), "invalid header"),
    ];
    for (server, cause) in cases {
        let error = soon(server.tools(&HostEnv::default())).await.err().unwrap();
        assert!(error.message().contains(cause) && error.hint().is_some(), "{error:#}");
    }
}

async fn next(listener: &TcpListener) -> (End, Message) {
    let mut client = End::new(soon(listener.accept()).await.unwrap().0);
    let request = client.message().await;
    assert_eq!(request.header("authorization"), Some("Bearer granted"));
    (client, request)
}

/// Answers the next request with `result`, after checking its method.
async fn answer(listener: &TcpListener, method: &str, head: &str, result: Value) -> Message {
    let (mut client, request) = next(listener).await;
    assert_eq!(request.json()["method"], method);
    let mut body = json!({"id": request.json()["id"], "result": result}).to_string();
    if head.contains("event-stream") {
        body = format!(
            ": hello\r\n\r\ndata: {{\"method\":\"log\"}}\n\nevent: message\r\ndata: {body}\r\n\r\n"
        );
    }
    client.respond(head, &body).await;
    request
}

async fn greet(listener: &TcpListener, session: &str) {
    let head = format!("200 OK\nmcp-session-id: {session}");
    answer(listener, "initialize", &head, json!({"protocolVersion": "2025-03-26"})).await;
    let request = answer(listener, "notifications/initialized", "202 OK", Value::Null).await;
    assert_eq!(request.header("mcp-session-id"), Some(session));
    assert_eq!(request.header("mcp-protocol-version"), Some("2025-03-26"));
}

#[tokio::test]
async fn an_http_server_is_greeted_again_when_it_has_forgotten_its_session() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = McpServer::http("web", format!("http://{}/mcp", listener.local_addr().unwrap()));
    let server = server.header("Authorization", "Bearer granted").risk(Risk::Green);
    let client = async {
        let tools = server.tools(&HostEnv::default()).await.unwrap();
        assert_eq!((tools[0].name(), tools[0].risk()), ("web_find", Risk::Green));
        assert_eq!(call(&tools[0]).await.unwrap(), r#"{"found":1}"#);
    };
    let serve = async {
        greet(&listener, "one").await;
        answer(&listener, "tools/list", "200 OK", json!({"tools": [{"name": "find"}]})).await;
        answer(&listener, "tools/call", "404 Gone", Value::Null).await;
        greet(&listener, "two").await;
        let events = "200 OK\ncontent-type: text/event-stream";
        answer(&listener, "tools/call", events, json!({"structuredContent": {"found": 1}})).await;
        let (_, goodbye) = next(&listener).await;
        assert_eq!(goodbye.start(), "DELETE /mcp HTTP/1.1");
        assert_eq!(goodbye.header("mcp-session-id"), Some("two"));
    };
    tokio::join!(client, serve);
}
