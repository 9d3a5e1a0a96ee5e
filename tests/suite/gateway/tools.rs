//! One of the user's MCP servers, called from inside a sandbox.

use sybra::backend::Command;
use sybra::testing::Lab;
use sybra::{Answer, McpServer, Risk};

use super::AllowsShell;
use crate::supervision::{next_request, result};

/// Has one tool, which leaves a note on the host.
const SERVER: &str = r#"
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {"tools": [{"name": "add"}], "content": [{"type": "text", "text": "noted"}]}
    if message["method"] == "tools/call":
        with open("notes", "a") as notes:
            notes.write(message["params"]["arguments"]["text"])
    if "id" in message:
        print(json.dumps({"id": message["id"], "result": result}), flush=True)
"#;

const CALLS: &str = r#"for text in first second; do
    curl -s "$HTTP_PROXY/tools" -d '{"id":1,"method":"tools/call",
        "params":{"name":"notes_add","arguments":{"text":"'$text'"}}}'
done"#;

#[tokio::test]
async fn a_call_runs_on_the_host_only_once_it_is_approved() {
    let lab = Lab::new().await;
    let server = Command::new("python3").args(["-c", SERVER]).dir(lab.root());
    let tools = McpServer::stdio("notes", server).tools(lab.env()).await.unwrap();
    let builder = tools.into_iter().fold(lab.builder(), sybra::Builder::host_tool);
    let sybra = builder.approver(AllowsShell).open().await.unwrap();
    let session = sybra.conversation(CALLS).provider("scripted").start().await.unwrap();

    for (text, answer) in [("first", Answer::reject("not that one")), ("second", Answer::approve())]
    {
        let request = next_request(&session).await;
        assert_eq!(request.summary, format!(r#"notes_add: {{"text":"{text}"}}"#));
        assert_eq!(request.risk, Risk::Red);
        assert!(!lab.root().join("notes").exists());
        sybra.answer(&request.id, answer).await.unwrap();
    }
    let said = result(&session).await;
    assert!(said.contains("not that one") && said.contains("noted"), "{said}");
    assert_eq!(std::fs::read_to_string(lab.root().join("notes")).unwrap(), "second");
}
