//! What the interface needs besides the headless settings: the plugin, its hooks and no dialogs.

use serde_json::json;
use sybra_core::backend::{Command, RunSpec};

use super::front_matter;
use crate::bundle::Bundle;
use crate::claude::launch::{self, PATIENCE_MS};
use crate::claude::tools;

/// The plugin's folder, within the settings folder.
const PLUGIN: &str = "sybra";

/// The prompt that the plugin turns into the first message. Only a turn that starts from such a
/// prompt tells the model of its folder, its skills and plan mode.
const STARTER: &str = "Starting";

/// What only the interface saves.
const SAVED: &[&str] = &["history.jsonl"];

/// How much of a key Claude Code remembers it by.
const KEY_TAIL: usize = 20;

pub(super) fn adapt(claude: Command, spec: &RunSpec) -> Command {
    claude
        .arg("--plugin-dir")
        .arg(launch::settings_folder(spec).join(PLUGIN))
        .arg(STARTER)
        // The model would be asked for a title.
        .env("CLAUDE_CODE_DISABLE_TERMINAL_TITLE", "1")
        .env("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1")
}

/// The tools that get an `ask` rule. A plan asks without one, and with one no hook can approve it.
pub(in crate::claude) fn asked_tools(spec: &RunSpec) -> Vec<&'static str> {
    tools::offered(spec).into_iter().filter(|tool| *tool != tools::EXIT_PLAN).collect()
}

/// Completes a settings folder that has everything else in it.
pub(in crate::claude) fn fill(bundle: &mut Bundle, spec: &RunSpec) {
    bundle.rewrite(front_matter::without_hooks);
    bundle.link(&spec.home.join(launch::STATE), SAVED);
    add_plugin(bundle, &spec.hook_url);

    let key = &spec.placeholder_key;
    let key_tail = &key[key.ceil_char_boundary(key.len().saturating_sub(KEY_TAIL))..];
    let answered = json!({
        "hasCompletedOnboarding": true,
        "projects": { spec.workdir.to_string_lossy(): { "hasTrustDialogAccepted": true } },
        "customApiKeyResponses": { "approved": [key_tail], "rejected": [] },
    });
    bundle.add(".claude.json", answered.to_string());

    // Each of these uses the model unasked, answers in the person's place, or leaves the terminal.
    let settings = json!({
        "awaySummaryEnabled": false,
        "promptSuggestionEnabled": false,
        "disableAutoMode": "disable",
        "disableAgentView": true,
    });
    bundle.add("settings.json", settings.to_string());
}

fn add_plugin(bundle: &mut Bundle, url: &str) {
    let timeout = PATIENCE_MS / 1000;
    let hooks = json!({
        "modules": ["./plugin.js"],
        "hooks": {
            "PreToolUse": [{ "hooks": [
                { "type": "http", "url": url, "timeout": timeout, "onFailure": "block" },
            ]}],
            "PermissionRequest": [{ "hooks": [{ "type": "http", "url": url, "timeout": timeout }] }],
        },
    });
    let manifest = json!({ "name": PLUGIN, "version": env!("CARGO_PKG_VERSION") });
    for (path, content) in [
        (".claude-plugin/plugin.json", manifest.to_string()),
        ("hooks/hooks.json", hooks.to_string()),
        ("hooks/plugin.js", include_str!("plugin.js").into()),
        ("hooks/run.js", format!("export const HOOK_URL = {url:?}, STARTER = {STARTER:?};")),
    ] {
        bundle.add(format!("{PLUGIN}/{path}"), content);
    }
}
