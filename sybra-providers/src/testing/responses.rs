//! Scripted turns in the words of the Responses API and of Codex's tools.

use serde_json::{Value, json};

use super::model::{Reply, id, items, texts};
use super::script::{Part, Said, Turn};

/// Starts the id of a call that is not the first item of its response.
const LATER_CALL: &str = "call_also";

/// The tool with which newer models ask without waiting for the answer.
const ASK_ASYNC: &str = "request_user_input_async";

pub(super) fn conversation(request: &Value) -> Vec<Said<'_>> {
    let mut said = Vec::from_iter(request["input"].as_str().map(Said::User));
    let mut replying = false;
    for item in items(&request["input"]) {
        let is_call = item["type"] == "function_call" || item["type"] == "custom_tool_call";
        let is_reply = is_call || item["role"] == "assistant";
        let is_later = item["call_id"].as_str().is_some_and(|id| id.starts_with(LATER_CALL));
        if item["role"] == "user" {
            said.extend(texts(&item["content"]));
        } else if item["type"] == "agent_message" {
            // This is how a subagent gets its task.
            let parts = items(&item["content"]).iter();
            said.extend(
                parts.filter_map(|part| part["encrypted_content"].as_str()).map(Said::User),
            );
        } else if is_reply && !replying && !is_later {
            said.push(Said::Reply);
        }
        replying = is_reply;
    }
    said
}

pub(super) fn reply(turn: &Turn, request: &Value) -> Reply {
    let mut output: Vec<_> = turn.parts.iter().map(|part| item(part, request)).collect();
    let calls = output.iter().any(|item| item["type"] != "message");
    for (index, item) in output.iter_mut().enumerate() {
        if item["type"] == "message" {
            item["phase"] = if calls { "commentary" } else { "final_answer" }.into();
        } else {
            item["call_id"] = id(if index == 0 { "call" } else { LATER_CALL }).into();
        }
    }
    let mut response = json!({ "id": id("resp"), "object": "response", "model": request["model"] });
    let mut opening = vec![json!({ "type": "response.created", "response": response })];
    opening.extend(output.iter().flat_map(stream));

    // The last item is left open, so that a faulty stream starts no tool.
    let mut closing = Vec::from_iter(opening.pop_if(|event| event.get("item").is_some()));
    let tokens = turn.tokens;
    response["status"] = "completed".into();
    response["output"] = output.into();
    response["usage"] = json!({
        "input_tokens": tokens.all_input(),
        "input_tokens_details": {
            "cached_tokens": tokens.cache_read,
            "cache_write_tokens": tokens.cache_write + tokens.cache_write_long,
        },
        "output_tokens": tokens.output,
        "output_tokens_details": { "reasoning_tokens": 0 },
        "total_tokens": tokens.all_input() + tokens.output,
    });
    closing.push(json!({ "type": "response.completed", "response": response }));
    Reply { whole: response, opening, closing }
}

fn item(part: &Part, request: &Value) -> Value {
    let (name, input) = match part {
        Part::Text(text) => {
            let content = [json!({ "type": "output_text", "text": text })];
            return json!({
                "type": "message", "id": id("msg"), "role": "assistant", "content": content,
            });
        }
        Part::Shell(command) => ("exec_command".into(), json!({ "cmd": command })),
        Part::Write { path, content } => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
            ("apply_patch".into(), patch.into())
        }
        Part::Question { text, options } if offers(request, ASK_ASYNC) => {
            (ASK_ASYNC.into(), json!({ "questions": [{ "title": text, "options": options }] }))
        }
        Part::Question { text, options } => {
            let options: Vec<_> =
                options.iter().map(|label| json!({ "label": label, "description": "" })).collect();
            let question =
                json!({ "id": "q", "header": "Question", "question": text, "options": options });
            ("request_user_input".into(), json!({ "questions": [question] }))
        }
        Part::HostTool { name, input } => (format!("mcp__sybra__{name}"), input.clone()),
        Part::Tool { name, input } => (name.clone(), input.clone()),
    };
    if let Some((namespace, name)) = name.split_once('.') {
        let mut call = call(name, &input);
        call["namespace"] = namespace.into();
        return call;
    }
    // Newer models are offered one tool that runs JavaScript, and call the others from there.
    if offers(request, "exec") && !offers(request, &name) {
        return call("exec", &format!("text(await tools.{name}({input}));").into());
    }
    call(&name, &input)
}

fn call(name: &str, input: &Value) -> Value {
    if input.is_string() {
        return json!({ "type": "custom_tool_call", "id": id("ctc"), "name": name, "input": input });
    }
    json!({ "type": "function_call", "id": id("fc"), "name": name, "arguments": input.to_string() })
}

/// Tools are listed in the request, in an item of its input, or in a namespace within either.
fn offers(holder: &Value, name: &str) -> bool {
    items(&holder["tools"]).iter().any(|tool| tool["name"] == name || offers(tool, name))
        || items(&holder["input"]).iter().any(|item| offers(item, name))
}

fn stream(item: &Value) -> Vec<Value> {
    let mut events = Vec::new();
    if let Some(text) = item["content"][0].get("text") {
        let mut empty = item.clone();
        empty["content"] = json!([]);
        events.push(json!({ "type": "response.output_item.added", "item": empty }));
        events.push(
            json!({ "type": "response.output_text.delta", "item_id": item["id"], "delta": text }),
        );
    }
    events.push(json!({ "type": "response.output_item.done", "item": item }));
    events
}
