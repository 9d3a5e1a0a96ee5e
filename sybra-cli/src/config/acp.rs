//! The agents that speak the Agent Client Protocol.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use sybra::backend::Command;
use sybra::providers::{Acp, ModelApi};

use super::Config;
use crate::keys::Vendor;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AcpAgent {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    files: BTreeMap<PathBuf, String>,
    model_api: Option<Api>,
    #[serde(default)]
    asks_before_tools: bool,
    session_mode: Option<String>,
    #[serde(default)]
    settings_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Api {
    Anthropic,
    OpenAi,
}

/// A name that no built-in provider has.
#[derive(Debug, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub(super) struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            return Err(format!("{name:?} is not a name; use letters, digits, `-`, `_` and `.`"));
        }
        match Vendor::ALL.iter().any(|vendor| vendor.name().eq_ignore_ascii_case(&name)) {
            true => Err(format!("`{name}` is a built-in provider; choose another name")),
            false => Ok(Self(name)),
        }
    }
}

impl Config {
    pub fn acp_agents(&self) -> impl Iterator<Item = Acp> {
        self.providers.acp.iter().map(|(Name(name), agent)| agent.named(name))
    }
}

impl AcpAgent {
    fn named(&self, name: &str) -> Acp {
        let api = self.model_api.map(|api| match api {
            Api::Anthropic => ModelApi::Anthropic,
            Api::OpenAi => ModelApi::OpenAi,
        });
        let mut it = Acp::new(name, Command::new(&self.command).args(&self.args).envs(&self.env));
        it = self.files.iter().fold(it, |it, (path, text)| it.file(path, text));
        it = api.into_iter().fold(it, Acp::model_api);
        it = self.session_mode.iter().fold(it, Acp::session_mode);
        it = self.settings_names.iter().fold(it, Acp::settings_name);
        if self.asks_before_tools { it.asks_before_tools() } else { it }
    }
}
