//! Scripted turns in the words of the Messages API and of the tools that the agent offers.

use serde_json::{Value, json};

use super::model::{Reply, id, items, texts};
use super::script::{Part, Said, Turn};

pub(super) fn conversation(request: &Value) -> Vec<Said<'_>> {
    let mut said = Vec::new();
    for message in items(&request["messages"]) {
        if message["role"] == "assistant" {
            said.push(Said::Reply);
        } else {
            said.extend(texts(&message["content"]));
        }
    }
    said
}

/// Whether an agent asks for something beside its conversation, such as a title.
pub(super) fn is_aside(request: &Value) -> bool {
    request.get("system").is_some() && items(&request["tools"]).is_empty()
}

pub(super) fn reply(turn: &Turn, request: &Value) -> Reply {
    let content: Vec<_> = turn.parts.iter().map(|part| block(part, request)).collect();
    let calls = content.iter().any(|block| block["type"] == "tool_use");
    let stop_reason = if calls { "tool_use" } else { "end_turn" };
    let tokens = turn.tokens;
    let usage = json!({
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write + tokens.cache_write_long,
        "cache_creation": {
            "ephemeral_5m_input_tokens": tokens.cache_write,
            "ephemeral_1h_input_tokens": tokens.cache_write_long,
        },
    });
    let mut message = json!({
        "id": id("msg"), "type": "message", "role": "assistant", "model": request["model"],
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
    });
    message["usage"]["output_tokens"] = 1.into();
    let mut opening = vec![json!({ "type": "message_start", "message": message })];
    opening.extend(content.iter().enumerate().flat_map(|(index, block)| stream(index, block)));

    // The last block is left open, so that a faulty stream starts no tool.
    let mut closing = Vec::from_iter(opening.pop_if(|event| event["type"] == "content_block_stop"));
    let mut totals = usage.clone();
    totals.as_object_mut().map(|totals| totals.remove("cache_creation"));
    let delta = json!({ "stop_reason": stop_reason, "stop_sequence": null });
    closing.push(json!({ "type": "message_delta", "delta": delta, "usage": totals }));
    closing.push(json!({ "type": "message_stop" }));

    message["content"] = content.into();
    message["stop_reason"] = stop_reason.into();
    message["usage"] = usage;
    Reply { whole: message, opening, closing }
}

/// Tools are called as Claude Code has them, unless the request offers opencode's.
fn block(part: &Part, request: &Value) -> Value {
    let offered = |wanted: &str| {
        let mut names = items(&request["tools"]).iter().filter_map(|tool| tool["name"].as_str());
        names.find(|name| *name == wanted)
    };
    let (name, input) = match part {
        Part::Text(text) => return json!({ "type": "text", "text": text }),
        Part::Shell(command) => {
            (offered("bash").unwrap_or("Bash").into(), json!({ "command": command }))
        }
        Part::Write { path, content } if offered("write").is_some() => {
            ("write".into(), json!({ "filePath": path, "content": content }))
        }
        Part::Write { path, content } => {
            ("Write".into(), json!({ "file_path": path, "content": content }))
        }
        Part::Question { text, options } => {
            let options: Vec<_> =
                options.iter().map(|label| json!({ "label": label, "description": "" })).collect();
            let question = json!({
                "question": text, "header": "Question", "options": options, "multiSelect": false,
            });
            ("AskUserQuestion".into(), json!({ "questions": [question] }))
        }
        Part::HostTool { name, input } => {
            let short = offered(&format!("sybra_{name}")).map(Into::into);
            (short.unwrap_or(format!("mcp__sybra__{name}")), input.clone())
        }
        Part::Tool { name, input } => (name.clone(), input.clone()),
    };
    json!({ "type": "tool_use", "id": id("toolu"), "name": name, "input": input })
}

fn stream(index: usize, block: &Value) -> [Value; 3] {
    let mut empty = block.clone();
    let delta = if block["type"] == "text" {
        empty["text"] = "".into();
        json!({ "type": "text_delta", "text": block["text"] })
    } else {
        empty["input"] = json!({});
        json!({ "type": "input_json_delta", "partial_json": block["input"].to_string() })
    };
    [
        json!({ "type": "content_block_start", "index": index, "content_block": empty }),
        json!({ "type": "content_block_delta", "index": index, "delta": delta }),
        json!({ "type": "content_block_stop", "index": index }),
    ]
}
