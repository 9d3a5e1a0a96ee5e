//! What the interface may ask of the server: anything that leaves every tool call asked about.

use serde_json::{Value, json};

/// The parameters that choose who approves, trust the repository, or add tools that nobody approves.
const RESERVED: [&str; 7] = [
    "approvalPolicy",
    "approvalsReviewer",
    "config",
    "cwd",
    "dynamicTools",
    "permissions",
    "sandboxPolicy",
];

/// Whether a request's response is a thread that the interface turns to.
pub(super) fn opens_thread(method: &str) -> bool {
    matches!(method, "thread/start" | "thread/resume" | "thread/fork")
}

/// Makes a request keep the settings in `thread`, or gives the reason to show for refusing it.
pub(super) fn confine(method: &str, params: &mut Value, thread: Value) -> Result<(), &'static str> {
    let Some(params) = params.as_object_mut() else { return Ok(()) };
    let is_given = |name: &str| params.get(name).is_some_and(|value| !value.is_null());
    match method {
        "thread/settings/update" if RESERVED.into_iter().any(is_given) => {
            return Err("Sybra sets the folder and the approvals of this run");
        }
        "experimentalFeature/enablement/set" | "remoteControl/enable" => {
            return Err("Sybra sets the features of this run");
        }
        // These are for titles and summaries, which nobody asked to pay for.
        "thread/start" if params.get("ephemeral") == Some(&true.into()) => {
            return Err("Sybra starts no hidden threads");
        }
        "turn/start" | "turn/settings/update" => {}
        _ if opens_thread(method) => {}
        _ => return Ok(()),
    }
    params.retain(|name, value| !RESERVED.contains(&name.as_str()) && !value.is_null());
    if let (true, Value::Object(thread)) = (opens_thread(method), thread) {
        for (name, value) in thread {
            let is_choice = matches!(name.as_str(), "model" | "developerInstructions");
            if !is_choice || !params.contains_key(&name) {
                params.insert(name, value);
            }
        }
    }
    Ok(())
}

/// A review as an ordinary turn, since Codex's own reviewer has approval settings of its own.
pub(super) fn review_as_turn(params: &Value) -> Value {
    let text = format!("Review this, change nothing, and list what you find: {}", params["target"]);
    json!({ "threadId": params["threadId"], "input": [{ "type": "text", "text": text }] })
}

/// Takes the offers of newer models out of a list of them, since each opens a dialog at the start.
pub(super) fn without_offers(models: &mut Value) {
    let listed = models.get_mut("data").and_then(Value::as_array_mut).into_iter().flatten();
    for model in listed.filter_map(Value::as_object_mut) {
        model.extend(["upgrade", "upgradeInfo"].map(|name| (name.into(), Value::Null)));
    }
}
