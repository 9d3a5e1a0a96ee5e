//! The command, variables and settings that Codex's server starts with.

use std::path::PathBuf;

use sybra_core::Result;
use sybra_core::backend::{AgentLaunch, Command, RepoFile, RunContext, RunSpec};
use toml::toml;

use super::instructions;
use crate::TOOL_SERVER;
use crate::bundle::Bundle;

/// The folder in the agent's home that holds what it saves.
pub(super) const STATE: &str = ".codex";

/// The parts of the settings folder that Codex must be able to write.
const SAVED_FOLDERS: &[&str] = &["log", "sessions", "skills", "thread-writer-locks", "tmp"];
const SAVED_FILES: &[&str] = &["installation_id", ".sandbox_migration"];

const KEY_VARIABLE: &str = "SYBRA_MODEL_PLACEHOLDER";

/// About 23 days: a call can wait for a person.
const PATIENCE_MS: u32 = 2_000_000_000;

/// Takes the state folder, the folders to make in it and the command.
const PROLOGUE: &str = r#"(mkdir -p "$1" && cd "$1" && mkdir -p $2) && shift 2 && exec "$@""#;

/// The read-only settings folder.
pub(super) fn settings_folder(spec: &RunSpec) -> PathBuf {
    spec.assets.join("codex")
}

/// The command that serves on standard input and output.
pub(super) fn server(spec: &RunSpec) -> Command {
    Command::new(&spec.install.program).arg("app-server")
}

/// Writes the settings folder, and gives `codex` what it needs to use it.
pub(super) async fn prepare(cx: &dyn RunContext, codex: Command) -> Result<AgentLaunch> {
    let spec = cx.spec();
    let folder = settings_folder(spec);
    Bundle::install(cx, &folder, instructions::is_wanted, fill).await?;
    let codex =
        codex.dir(&spec.workdir).env("CODEX_HOME", folder).env(KEY_VARIABLE, &spec.placeholder_key);
    let prologue = Command::shell(PROLOGUE).arg(spec.home.join(STATE)).arg(SAVED_FOLDERS.join(" "));
    Ok(AgentLaunch::new(codex.wrapped_in(prologue)))
}

fn fill(bundle: &mut Bundle, spec: &RunSpec, repo: &[RepoFile]) {
    bundle.link(&spec.home.join(STATE), &[SAVED_FOLDERS, SAVED_FILES].concat());
    bundle.add("config.toml", config(spec).to_string());
    instructions::add(bundle, &spec.host_env, repo);
}

fn config(spec: &RunSpec) -> toml::Table {
    let state = spec.home.join(STATE).to_string_lossy().into_owned();
    let model_url = spec.model_url.as_str();
    let mut config = toml! {
        model_provider = "sybra"
        sqlite_home = state
        check_for_update_on_startup = false
        suppress_unstable_features_warning = true
        analytics = { enabled = false }
        // A login shell would replace the jail's `PATH`.
        allow_login_shell = false
        web_search = "disabled"

        [features]
        default_mode_request_user_input = true
        // Each of these acts without asking, or answers in the user's place.
        apps = false
        goals = false
        guardian_approval = false
        hooks = false
        image_generation = false
        plugins = false
        skill_mcp_dependency_install = false
        tool_suggest = false
        unified_exec_tty = false
        view_image = false
        // A message joins a turn between responses, and abandons none that is paid for.
        instant_interrupt = false
        daemon_auto_start = false
        shell_snapshot = false
        unbounded_connection_retries = false
        code_mode = { default_exec_yield_time_ms = PATIENCE_MS }

        [model_providers.sybra]
        name = "sybra"
        base_url = model_url
        env_key = KEY_VARIABLE
        request_max_retries = 1
        stream_max_retries = 2
    };
    if let Some(url) = spec.tools_url.as_deref() {
        let server = toml! {
            url = url
            required = true
            default_tools_approval_mode = "approve"
            tool_timeout_sec = (PATIENCE_MS / 1000)
        };
        let servers = toml::Table::from_iter([(TOOL_SERVER.into(), server.into())]);
        config.insert("mcp_servers".into(), servers.into());
    }
    config
}
