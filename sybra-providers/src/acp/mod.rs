//! Any agent that speaks the Agent Client Protocol.

mod calls;
mod dialogue;
mod launch;
mod opening;
mod rpc;
#[cfg(test)]
mod tests;
mod turn;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use sybra_core::backend::{
    Billing, Command, Credentials, Install, ModelRoute, Provider, ProviderCapabilities, RunContext,
};
use sybra_core::{Error, ErrorKind, HostEnv, Prices, Result};

use self::launch::Recipe;
use crate::install::Package;
use crate::stream::drive;
use crate::{Claude, Codex};

/// An agent that speaks version 1 of the Agent Client Protocol on its standard streams.
///
/// The protocol promises neither that an agent asks nor how it reaches its model, so both are
/// declared here. Until they are, a run that asks or is capped is refused.
///
/// ```
/// use sybra_core::backend::{Command, Provider};
/// use sybra_providers::{Acp, ModelApi};
///
/// let command = Command::new("my-agent").arg("--acp");
/// let command = command.env("BASE_URL", "${model_url}").env("API_KEY", "${model_key}");
/// let agent = Acp::new("mine", command).model_api(ModelApi::Anthropic).asks_before_tools();
/// assert!(agent.capabilities().metered);
/// ```
///
/// These are replaced in the command's arguments and variables, and in [files](Self::file):
///
/// | Placeholder | Becomes |
/// |---|---|
/// | `${model_url}` | the gateway's address, in place of [the API's own](ModelApi) |
/// | `${model_key}` | what the agent sends in place of the real key |
/// | `${files}` | the read-only folder that holds the files |
/// | `${tree}` | the folder that it works in |
///
/// Whatever else is in the command, a real key too, can be read inside the sandbox.
#[derive(Clone, Debug)]
#[must_use]
pub struct Acp {
    name: String,
    recipe: Recipe,
    api: Option<ModelApi>,
    mode: Option<String>,
    asks: bool,
    settings: Vec<String>,
}

/// A model API that the gateway can add the key to, and count the cost of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelApi {
    /// The Messages API, with the API key of [`Claude`]. `${model_url}` stands for
    /// `https://api.anthropic.com`.
    Anthropic,
    /// The Responses API, with the key of [`Codex`]. `${model_url}` stands for
    /// `https://api.openai.com/v1`.
    OpenAi,
}

impl ModelApi {
    /// The provider whose route and prices these are.
    fn vendor(self) -> &'static dyn Provider {
        match self {
            Self::Anthropic => &Claude,
            Self::OpenAi => &Codex,
        }
    }
}

impl Acp {
    /// The provider `name`, which starts `command` in the session's tree. Its program is an absolute
    /// path, or is looked up on the host's `PATH`.
    pub fn new(name: impl Into<String>, command: Command) -> Self {
        Self {
            name: name.into(),
            recipe: Recipe::new(command),
            api: None,
            mode: None,
            asks: false,
            settings: Vec::new(),
        }
    }

    /// Declares that it sends every model request to `${model_url}`, in this API. That makes it
    /// metered. By default it is given no route to a model.
    pub fn model_api(self, api: ModelApi) -> Self {
        Self { api: Some(api), ..self }
    }

    /// Declares that, as it is set up here, it asks before every tool call.
    pub fn asks_before_tools(self) -> Self {
        Self { asks: true, ..self }
    }

    /// Puts each conversation in this session mode before the first message. If the agent refuses,
    /// the run fails. The default is the agent's own.
    pub fn session_mode(self, id: impl Into<String>) -> Self {
        Self { mode: Some(id.into()), ..self }
    }

    /// Names a file or folder that holds the agent's settings in a repository, such as `.my-agent`.
    /// Writing one is red, and review flags it.
    pub fn settings_name(mut self, name: impl Into<String>) -> Self {
        self.settings.push(name.into());
        self
    }

    /// Adds a file at `path` under `${files}`, where the agent cannot change it.
    pub fn file(mut self, path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        self.recipe.files.insert(path.into(), text.into());
        self
    }
}

#[async_trait]
impl Provider for Acp {
    fn name(&self) -> &str {
        &self.name
    }

    fn capabilities(&self) -> ProviderCapabilities {
        let mut can = ProviderCapabilities::default();
        (can.asks_before_tools, can.metered, can.resumes) = (self.asks, self.api.is_some(), true);
        can
    }

    fn credential_names(&self) -> Vec<&str> {
        self.api.map(|api| api.vendor().credential_names()).unwrap_or_default()
    }

    fn settings_names(&self) -> Vec<&str> {
        self.settings.iter().map(String::as_str).collect()
    }

    fn locate(&self, env: &HostEnv) -> Result<Install> {
        Package { command: self.program(), npm: None, native: |_| None }.locate(env)
    }

    fn program(&self) -> &str {
        self.recipe.command.program.to_str().unwrap_or_default()
    }

    async fn route(
        &self,
        env: &HostEnv,
        credentials: &dyn Credentials,
    ) -> Result<Option<Arc<dyn ModelRoute>>> {
        self.recipe.check(&self.name, self.api.is_some())?;
        let Some(vendor) = self.api.map(ModelApi::vendor) else { return Ok(None) };
        // A subscription is for the vendor's own agent.
        match vendor.route(env, credentials).await {
            Ok(Some(route)) if route.billing() == Billing::Tokens => Ok(Some(route)),
            Err(error) if error.kind() != ErrorKind::Credentials => Err(error),
            _ => {
                let (variable, login) = (vendor.credential_names()[0], vendor.name());
                let message = format!("there is no API key for {}", self.name);
                Err(Error::new(ErrorKind::Credentials, message).with_hint(format!(
                    "set {variable}, or run `sybra login {login}` and paste one"
                )))
            }
        }
    }

    fn prices(&self) -> Prices {
        self.api.map(|api| api.vendor().prices()).unwrap_or_default()
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()> {
        let process = cx.spawn(self.recipe.prepare(cx.spec()).await?).await?;
        let setup = opening::Setup::new(self, cx.spec());
        drive(&self.name, &*cx, process, dialogue::Client::new(setup)).await
    }
}
