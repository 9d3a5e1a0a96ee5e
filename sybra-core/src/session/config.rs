//! A repository's configuration and setup script, read from the pinned base, and the trust that the
//! configuration needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Engine;
use crate::decide::approvals::digest;
use crate::model::{Error, ErrorKind, Host, Result};
use crate::store::RepoConfig;
use crate::workspace::{CONFIG_FOLDERS, Origin};

const INCLUDE_FILE: &str = ".worktreeinclude";

/// Variables that let their holder act on a forge, or reach the user's keys.
const FORGE_VARIABLES: [&str; 6] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "SSH_AUTH_SOCK",
];

/// The configuration of one commit.
pub(crate) struct LoadedConfig {
    pub config: RepoConfig,
    /// The files that grant something, and so need trust.
    pub sources: Vec<ConfigSource>,
    /// What was asked for and is not given, in words.
    pub left_out: Vec<String>,
}

pub(crate) struct ConfigSource {
    pub path: String,
    pub text: String,
}

const KEYS: [&str; 8] =
    ["env", "hosts", "host_ports", "read", "copy", "services", "checks", "provider"];

/// What the sessions of a repository may use.
#[derive(Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RepositoryConfig {
    /// The names of the user's variables to pass in.
    env: Vec<String>,
    /// Hosts that can be reached without asking.
    hosts: Vec<Host>,
    /// Ports of the user's loopback to make reachable.
    host_ports: Vec<std::num::NonZeroU16>,
    /// Files and folders to make readable.
    read: Vec<PathBuf>,
    /// Untracked files to copy into each worktree, as `.gitignore` patterns.
    copy: Vec<String>,
    /// Shell commands to run beside every agent.
    services: Vec<String>,
    /// The commands of the `checks` reviewer.
    checks: Vec<String>,
    /// The provider of runs that name none.
    provider: Option<String>,
}

impl LoadedConfig {
    /// What trust is recorded under: the files' content, and where each `read` path leads.
    pub fn hash(&self) -> String {
        let files: Vec<_> =
            self.sources.iter().map(|source| (&source.path, &source.text)).collect();
        let links: Vec<_> = self.config.read.iter().filter(|(named, real)| named != real).collect();
        digest(format!("{files:?} {links:?}").as_bytes())
    }
}

impl Engine {
    /// Reads both files from the first folder that has either.
    pub async fn load_config(&self, origin: &Origin) -> Result<LoadedConfig> {
        let (mut file, mut setup) = (None, None);
        for folder in CONFIG_FOLDERS {
            file = read(origin, format!("{folder}/config.toml")).await?;
            setup = read(origin, format!("{folder}/setup.sh")).await?;
            if file.is_some() || setup.is_some() {
                break;
            }
        }
        let (file, include) = (file.map(tidy), read(origin, INCLUDE_FILE.into()).await?.map(tidy));
        let mut asked = file.as_ref().map(parse).transpose()?.unwrap_or_default();
        asked.copy.extend(include.iter().flat_map(|include| include.text.lines()).map(Into::into));
        let (withheld, env): (Vec<_>, _) =
            asked.env.into_iter().partition(|name| self.is_withheld(name));
        let config = RepoConfig {
            env,
            hosts: asked.hosts,
            host_ports: asked.host_ports.into_iter().map(Into::into).collect(),
            read: self.resolve_reads(origin.repo(), asked.read)?,
            copy: asked.copy,
            services: asked.services,
            checks: asked.checks,
            provider: asked.provider,
            setup: setup.map(setup_arguments).unwrap_or_default(),
        };
        let left_out =
            |name| format!("{name} is not passed in: credentials stay outside the sandbox");
        let left_out = withheld.into_iter().map(left_out).collect();
        Ok(LoadedConfig { config, sources: file.into_iter().chain(include).collect(), left_out })
    }

    /// The configuration, if it grants nothing or the user has trusted it as it is.
    pub async fn trusted_config(&self, origin: &Origin) -> Result<LoadedConfig> {
        let loaded = self.load_config(origin).await?;
        if loaded.sources.is_empty() {
            return Ok(loaded);
        }
        let trusted = self.store.trusted(origin.repo()).await?;
        if trusted.contains(&loaded.hash()) {
            return Ok(loaded);
        }
        let files: Vec<_> = loaded.sources.iter().map(|source| &*source.path).collect();
        let state = if trusted.is_empty() {
            "is not trusted yet"
        } else {
            "has changed since it was trusted"
        };
        let message = format!("the repository's configuration ({}) {state}", files.join(", "));
        Err(Error::new(ErrorKind::Untrusted, message).with_hint("read it, then run `sybra trust`"))
    }

    fn is_withheld(&self, name: &str) -> bool {
        let mut of_agents = self.plugins.providers.iter().flat_map(|p| p.credential_names());
        FORGE_VARIABLES.contains(&name) || of_agents.any(|known| known == name)
    }

    fn resolve_reads(
        &self,
        repo: &Path,
        paths: Vec<PathBuf>,
    ) -> Result<BTreeMap<PathBuf, PathBuf>> {
        let state = self.store.paths().root();
        let resolve = |path: PathBuf| {
            let named = match (path.strip_prefix("~"), self.env.home()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => repo.join(&path),
            };
            let real = named.canonicalize().unwrap_or_else(|_| named.clone());
            if real.starts_with(state) || state.starts_with(&real) {
                return Err(Error::invalid(format!(
                    "`read` names {}, which would expose Sybra's own state",
                    path.display()
                ))
                .with_hint("grant a narrower path"));
            }
            let has_dots = named.components().any(|part| part == std::path::Component::ParentDir);
            Ok((if has_dots { real.clone() } else { named.components().collect() }, real))
        };
        paths.into_iter().map(resolve).collect()
    }
}

async fn read(origin: &Origin, path: String) -> Result<Option<ConfigSource>> {
    let Some(bytes) = origin.read(&path).await? else { return Ok(None) };
    let text = String::from_utf8(bytes).map_err(|_| {
        Error::invalid(format!("{path} is not UTF-8 text"))
            .with_hint("save it as UTF-8, and commit it")
    })?;
    Ok(Some(ConfigSource { path, text }))
}

/// Drops a byte order mark and carriage returns, so that how a file was saved changes nothing.
fn tidy(source: ConfigSource) -> ConfigSource {
    ConfigSource {
        text: source.text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        ..source
    }
}

fn parse(source: &ConfigSource) -> Result<RepositoryConfig> {
    toml::from_str(&source.text).map_err(|fault: toml::de::Error| {
        let span = fault.span().unwrap_or_default();
        let line = source.text.get(..span.start).unwrap_or_default().matches('\n').count() + 1;
        let word = source.text.get(span).unwrap_or_default().to_lowercase();
        let nearest =
            KEYS.into_iter().find(|key| strsim::damerau_levenshtein(key, &word) <= key.len() / 3);
        let remedy = nearest.map_or("correct it".into(), |key| format!("write `{key}`"));
        Error::invalid(format!("{} as committed, line {line}: {}", source.path, fault.message()))
            .with_hint(format!("{remedy}, commit the file, then run `sybra trust`"))
    })
}

/// The script runs under the interpreter of its `#!` line, whatever its mode. One that was saved
/// with a byte order mark or carriage returns is passed as text, without them.
fn setup_arguments(script: ConfigSource) -> Vec<String> {
    let saved = script.text.clone();
    let ConfigSource { path, text } = tidy(script);
    let interpreter =
        text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or("/bin/sh");
    let mut arguments: Vec<_> = interpreter.split_whitespace().map(String::from).collect();
    if text != saved {
        arguments.extend(["-c".into(), text]);
    }
    arguments.push(path);
    arguments
}
