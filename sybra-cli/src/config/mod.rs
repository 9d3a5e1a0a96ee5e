//! `config.yaml`: the settings of this machine.

mod acp;
mod automation;
mod engines;
mod file;
mod inert;
mod scalars;
#[cfg(test)]
mod tests;

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;
use std::time::Duration;

use serde_saphyr::{MessageFormatter, UserMessageFormatter};
use sybra::backend::Command;
use sybra::{Ask, Error, HostEnv, KeyCommand, McpServer, Result, Settings};

use self::file::{Agent, Provider};
pub(crate) use self::file::{Config, Notification};
use crate::failure::io_error;
use crate::keys::Vendor;

const SIZE_LIMIT: u64 = 1 << 20;
const DAY: u64 = 24 * 60 * 60;

impl Config {
    /// Reads the file at `path`. If there is none, every setting has its default.
    pub fn load(path: &Path) -> Result<Self> {
        let file = match std::fs::File::open(path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
                return Ok(Self::default());
            }
            file => file.map_err(io_error(format_args!("read {}", path.display())))?,
        };
        if file.metadata().is_ok_and(|file| file.len() > SIZE_LIMIT) {
            return Err(Error::invalid(format!("{} is over 1 MiB", path.display()))
                .with_hint("keep only settings in it"));
        }
        Self::read(file, &path.display().to_string())
    }

    fn read(source: impl std::io::Read, name: &str) -> Result<Self> {
        // A number can be quoted, and a block can have all its keys commented out.
        let options = serde_saphyr::options! { coerce_quoted_scalars: true, null_as_string: true };
        let config: Option<Self> = serde_saphyr::from_reader_with_options(source, options)
            .map_err(|error| explain(&error, name))?;
        let config = config.unwrap_or_default();
        match (config.agent.ask, config.agent.required_ask()) {
            (Some(ask), Some(required)) if ask != required => Err(Error::invalid(format!(
                "{name}: `agent.ask` is {ask}, but `agent.require_permissions` means {required}"
            ))
            .with_hint("remove one of the two")),
            _ => Ok(config),
        }
    }

    pub fn settings(&self) -> Settings {
        let Self { providers, sandbox, review, .. } = self;
        let mut settings = Settings::default();
        self.agent.apply(&mut settings);

        set(&mut settings.auto_failover, providers.auto_failover);
        set(&mut settings.wait_for_reset, providers.wait_for_reset);
        let disabled = self.providers().filter(|(_, provider)| provider.enabled == Some(false));
        settings.disabled_providers = disabled.map(|(vendor, _)| vendor.name().into()).collect();
        let cooldowns = self.providers().filter_map(|(_, it)| it.rate_limit_cooldown_seconds);
        set(&mut settings.outage_cooldown, cooldowns.max().and_then(seconds));

        settings.sandbox.clone_from(&sandbox.name);
        settings.hosts.clone_from(&sandbox.hosts);
        settings.limits.memory = sandbox.memory.and_then(|size| nonzero(size.0));
        settings.limits.millicores = sandbox.cpus.and_then(|cores| nonzero(cores.0));
        settings.limits.processes = sandbox.processes.and_then(nonzero);

        set(&mut settings.reviewers, review.reviewers.clone());
        settings.required_reviewers.clone_from(&review.required);
        let days = self.retention_days.map(|days| nonzero(days).unwrap_or(u32::MAX));
        set(&mut settings.retention, days.and_then(|days| seconds(u64::from(days) * DAY)));
        settings.history = self.history_depth.and_then(nonzero);
        set(&mut settings.spare_limit, self.spare_gib.map(|gib| u64::from(gib) << 30));
        self.prices.iter().for_each(|(model, rates)| settings.prices.set(model, rates.price()));
        settings
    }

    pub fn key_commands(&self, env: &HostEnv) -> impl Iterator<Item = KeyCommand> {
        self.providers().filter_map(move |(vendor, provider)| {
            let command = Command::shell(provider.key_command.as_ref()?).envs(env.iter());
            let variable = provider.key_variable.as_deref().unwrap_or(vendor.variables()[0]);
            Some(KeyCommand::new(variable, command))
        })
    }

    pub fn mcp_servers(&self) -> impl Iterator<Item = McpServer> {
        self.mcp_servers.iter().map(|(name, server)| server.named(name))
    }

    fn providers(&self) -> impl Iterator<Item = (Vendor, &Provider)> {
        Vendor::ALL.into_iter().zip([&self.providers.claude, &self.providers.codex])
    }
}

impl Agent {
    fn apply(&self, settings: &mut Settings) {
        settings.provider.clone_from(&self.provider);
        settings.model.clone_from(&self.model);
        set(&mut settings.mode, self.mode);
        set(&mut settings.ask, self.ask.or(self.required_ask()));
        settings.allow.clone_from(&self.allowed_tools);
        if let Some(cap) = self.max_cost_usd {
            (settings.caps.max_cost, settings.billed_cost_cap) = (nonzero(cap), None);
        }
        set(&mut settings.caps.max_turns, self.max_turns.map(nonzero));
        settings.caps.timeout = self.timeout_seconds.and_then(seconds);
        settings.daily_cost_cap = self.max_daily_cost_usd.and_then(nonzero);
        settings.max_concurrent = self.max_concurrent.and_then(nonzero);
        settings.approval_timeout = self.approval_timeout_seconds.and_then(seconds);
        set(&mut settings.stall_after, self.stall_seconds.map(seconds));
        let max_output = self.max_output.map(|size| nonzero(size.0).unwrap_or(u64::MAX));
        set(&mut settings.max_output, max_output);
        set(&mut settings.stop_grace, self.stop_grace_seconds.map(Duration::from_secs));
    }

    fn required_ask(&self) -> Option<Ask> {
        self.require_permissions.map(|required| if required { Ask::All } else { Ask::Never })
    }
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}

/// A limit of zero is no limit.
fn nonzero<T: Default + PartialEq>(limit: T) -> Option<T> {
    (limit != T::default()).then_some(limit)
}

fn seconds(limit: u64) -> Option<Duration> {
    nonzero(limit).map(Duration::from_secs)
}

/// The mistake on one line, with its place in the file.
fn explain(error: &serde_saphyr::Error, name: &str) -> Error {
    let error = error.without_snippet();
    let place = error.location().map_or(name.into(), |at| format!("{name}, line {}", at.line()));
    let serde_saphyr::Error::SerdeUnknownField { field, expected, .. } = error else {
        return Error::invalid(format!("{place}: {}", UserMessageFormatter.format_message(error)))
            .with_hint("correct it; docs/configuration.md lists every key");
    };
    let likeness = |key: &str| strsim::jaro_winkler(&field.to_lowercase(), key);
    let nearest = expected.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match nearest.filter(|key| likeness(key) > 0.75) {
        Some(key) => format!("did you mean `{key}`?"),
        None => format!("the keys here are {}", expected.join(", ")),
    };
    Error::invalid(format!("{place}: unknown key `{field}`")).with_hint(hint)
}
