//! The keys of `config.yaml`. Each is optional, and one that is not listed is a mistake.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use sybra::backend::Command;
use sybra::{Ask, Host, McpServer, Mode, Price, Risk, Usd};
use tracing::level_filters::LevelFilter;

use super::acp::{AcpAgent, Name};
use super::automation::{Github, Monitor, SelfMonitor};
use super::inert::{self, Ignored};
use super::scalars::{Cores, Size, unless_blank};

/// The settings of one machine, in `config.yaml`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(super) agent: Agent,
    pub(super) providers: Providers,
    pub(super) sandbox: Sandbox,
    pub(super) review: Review,
    pub(super) retention_days: Option<u32>,
    pub(super) history_depth: Option<u32>,
    pub(super) spare_gib: Option<u32>,
    pub(super) prices: BTreeMap<String, Rates>,
    pub(super) mcp_servers: BTreeMap<String, Server>,
    pub notification: Notification,
    pub logging: Logging,
    pub(super) monitor: Monitor,
    pub(super) self_monitor: SelfMonitor,
    pub(super) github: Github,
    #[serde(deserialize_with = "unless_blank")]
    pub(super) tasks_dir: Option<PathBuf>,
    #[serde(deserialize_with = "unless_blank")]
    pub(super) skills_dir: Option<PathBuf>,
    #[serde(deserialize_with = "unless_blank")]
    pub(super) projects_dir: Option<PathBuf>,
    #[serde(deserialize_with = "unless_blank")]
    pub(super) clones_dir: Option<PathBuf>,
    #[serde(deserialize_with = "unless_blank")]
    pub(super) loop_agents_dir: Option<PathBuf>,

    audit: inert::Audit,
    orchestrator: inert::Orchestrator,
    triage: inert::Triage,
    metrics: inert::Switch,
    renovate: inert::Renovate,
    todoist: inert::Todoist,
    project_types: Ignored,
    repo_dir: Ignored,
    worktrees_dir: Ignored,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Agent {
    #[serde(deserialize_with = "unless_blank")]
    pub provider: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    pub model: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    pub mode: Option<Mode>,
    #[serde(deserialize_with = "unless_blank")]
    pub ask: Option<Ask>,
    pub require_permissions: Option<bool>,
    pub allowed_tools: Vec<String>,
    pub max_cost_usd: Option<Usd>,
    pub max_turns: Option<u32>,
    pub timeout_seconds: Option<u64>,
    pub max_daily_cost_usd: Option<Usd>,
    pub max_concurrent: Option<u32>,
    pub approval_timeout_seconds: Option<u64>,
    pub stall_seconds: Option<u64>,
    pub stop_grace_seconds: Option<u64>,
    #[serde(deserialize_with = "unless_blank")]
    pub max_output: Option<Size>,

    max_log_events: Ignored,
    log_retention_days: Ignored,
    research_machine_dir: Ignored,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Providers {
    pub auto_failover: Option<bool>,
    pub wait_for_reset: Option<bool>,
    pub claude: Provider,
    pub codex: Provider,
    pub acp: BTreeMap<Name, AcpAgent>,

    health_check: inert::HealthCheck,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Provider {
    pub enabled: Option<bool>,
    pub rate_limit_cooldown_seconds: Option<u64>,
    #[serde(deserialize_with = "unless_blank")]
    pub key_command: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    pub key_variable: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sandbox {
    #[serde(deserialize_with = "unless_blank")]
    pub name: Option<String>,
    pub hosts: Vec<Host>,
    #[serde(deserialize_with = "unless_blank")]
    pub image: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    pub engine: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    pub relay: Option<std::path::PathBuf>,
    #[serde(deserialize_with = "unless_blank")]
    pub memory: Option<Size>,
    #[serde(deserialize_with = "unless_blank")]
    pub cpus: Option<Cores>,
    pub processes: Option<u32>,
    pub kubernetes: super::engines::Cluster,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Review {
    pub reviewers: Option<Vec<String>>,
    pub required: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Notification {
    pub desktop: Option<bool>,
    #[serde(deserialize_with = "unless_blank")]
    pub command: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Logging {
    #[serde(deserialize_with = "unless_blank")]
    #[schemars(with = "Option<String>")]
    pub level: Option<LevelFilter>,

    dir: Ignored,
    max_size_mb: Ignored,
    max_files: Ignored,
}

/// Dollars for a million tokens.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rates {
    input: Usd,
    output: Usd,
    cache_read: Option<Usd>,
    cache_write: Option<Usd>,
    cache_write_long: Option<Usd>,
}

impl Rates {
    pub fn price(&self) -> Price {
        let mut price = Price::new(self.input, self.output);
        price.cache_read = self.cache_read.unwrap_or(self.input);
        price.cache_write = self.cache_write.unwrap_or(self.input);
        price.cache_write_long = self.cache_write_long.unwrap_or(price.cache_write);
        price
    }
}

/// An MCP server that is either a program or an address.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "ServerKeys")]
pub(super) struct Server(ServerKeys);

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ServerKeys {
    command: String,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: String,
    headers: BTreeMap<String, String>,
    risk: Option<Risk>,
}

impl TryFrom<ServerKeys> for Server {
    type Error = &'static str;

    fn try_from(keys: ServerKeys) -> Result<Self, Self::Error> {
        let is_program = !keys.command.is_empty() && keys.url.is_empty() && keys.headers.is_empty();
        let is_address = !keys.url.is_empty()
            && (keys.command.is_empty() && keys.args.is_empty() && keys.env.is_empty());
        (is_program || is_address).then_some(Self(keys)).ok_or(
            "an MCP server has either `command`, with `args` and `env`, or `url`, with `headers`",
        )
    }
}

impl Server {
    pub fn named(&self, name: &str) -> McpServer {
        let ServerKeys { command, args, env, url, headers, risk } = &self.0;
        let mut server = match url.is_empty() {
            true => McpServer::stdio(name, Command::new(command).args(args).envs(env)),
            false => McpServer::http(name, url),
        };
        for (name, value) in headers {
            server = server.header(name, value);
        }
        risk.iter().copied().fold(server, McpServer::risk)
    }
}
