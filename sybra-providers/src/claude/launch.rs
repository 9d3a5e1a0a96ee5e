//! The command, variables and settings that Claude Code starts with, in any mode.

use std::path::{Path, PathBuf};

use serde_json::json;
use sybra_core::backend::{AgentLaunch, Billing, Command, RepoFile, RunContext, RunSpec};
use sybra_core::{Error, Mode, Result};

use super::{API_KEY, OAUTH_TOKEN, instructions, interactive, tools};
use crate::TOOL_SERVER;
use crate::bundle::Bundle;

/// The folder in the agent's home that holds what it saves.
pub(super) const STATE: &str = ".claude";

/// The parts of the settings folder that Claude Code must be able to write.
const SAVED: &[&str] =
    &["plans", "projects", "session-env", "sessions", "shell-snapshots", "tasks"];

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

/// About 23 days: a request can be held at a cap, and a host tool can wait for a person.
pub(super) const PATIENCE_MS: u32 = 2_000_000_000;

/// Takes the state folder, the folders to make in it, a conversation and the command. Claude Code
/// exits when told to resume a conversation that it lacks, and only the jail may look for it.
const PROLOGUE: &str = r#"
(mkdir -p "$1" && cd "$1" && mkdir -p $2) || exit
state=$1 id=$3
shift 3
[ -n "$id" ] && grep -qs '"type":"user"' "$state"/projects/*/"$id".jsonl && exec "$@" --resume="$id"
exec "$@"
"#;

const SWITCHES: [(&str, &str); 9] = [
    ("API_FORCE_IDLE_TIMEOUT", "0"),
    // Every command starts in the tree, which is what a request says of it.
    ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
    ("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    // A result then means that nothing is left running.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_EAGER_FLUSH", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "3"),
    ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
];

/// The read-only settings folder.
pub(super) fn settings_folder(spec: &RunSpec) -> PathBuf {
    spec.assets.join("claude")
}

/// Writes the settings folder, and gives the command that a mode adds its own arguments to.
pub(super) async fn prepare(cx: &dyn RunContext) -> Result<AgentLaunch> {
    let spec = cx.spec();
    let folder = settings_folder(spec);
    let key = if spec.billing == Some(Billing::Subscription) { OAUTH_TOKEN } else { API_KEY };
    let claude = arguments(spec, &folder)?
        .dir(&spec.workdir)
        .env("CLAUDE_CONFIG_DIR", &folder)
        .env("ANTHROPIC_BASE_URL", &spec.model_url)
        .env(key, &spec.placeholder_key)
        .env("API_TIMEOUT_MS", PATIENCE_MS.to_string())
        .env("CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS", PATIENCE_MS.to_string())
        .envs(SWITCHES);
    Bundle::install(cx, &folder, instructions::is_wanted, fill).await?;
    let prologue = Command::shell(PROLOGUE)
        .arg(spec.home.join(STATE))
        .arg(SAVED.join(" "))
        .arg(spec.resume.as_deref().unwrap_or_default());
    Ok(AgentLaunch::new(claude.wrapped_in(prologue)))
}

fn arguments(spec: &RunSpec, folder: &Path) -> Result<Command> {
    // The `ask` rule outranks every allow rule and permission mode.
    let is_headless = spec.mode != Mode::Interactive;
    let asked = if is_headless { vec!["*"] } else { interactive::asked_tools(spec) };
    let settings = json!({
        "permissions": { "ask": asked },
        "disableAllHooks": is_headless,
        "disableSkillShellExecution": true,
        "skipWebFetchPreflight": true,
        "useAutoModeDuringPlan": false,
    });
    let mut command = Command::new(&spec.install.program)
        .args(["--setting-sources=user".into(), format!("--settings={settings}")])
        .arg("--add-dir")
        .arg(&spec.workdir)
        .arg("--strict-mcp-config")
        .arg(format!("--tools={}", tools::offered(spec).join(",")))
        .args(["--permission-mode", if spec.plan { "plan" } else { "default" }])
        .args(spec.model.iter().map(|model| format!("--model={model}")));
    if let Some(effort) = spec.effort.as_deref().map(str::to_ascii_lowercase) {
        if !EFFORTS.contains(&effort.as_str()) {
            return Err(Error::invalid(format!("`{effort}` is not an effort that claude knows"))
                .with_hint(format!("use one of: {}", EFFORTS.join(", "))));
        }
        command = command.arg(format!("--effort={effort}"));
    }
    if spec.instructions.is_some() {
        command = command.arg("--append-system-prompt-file").arg(folder.join("instructions.md"));
    }
    if let Some(url) = &spec.tools_url {
        let server = json!({ "type": "http", "url": url, "timeout": PATIENCE_MS });
        command = command
            .arg(format!("--mcp-config={}", json!({ "mcpServers": { TOOL_SERVER: server } })));
    }
    Ok(command)
}

fn fill(bundle: &mut Bundle, spec: &RunSpec, repo: &[RepoFile]) {
    bundle.link(&spec.home.join(STATE), SAVED);
    bundle.add("settings.json", "{}");
    bundle.add(".claude.json", json!({ "hasCompletedOnboarding": true }).to_string());
    if let Some(text) = &spec.instructions {
        bundle.add("instructions.md", text.as_str());
    }
    instructions::add(bundle, &spec.host_env, repo);
    if spec.mode == Mode::Interactive {
        interactive::fill(bundle, spec);
    }
}
