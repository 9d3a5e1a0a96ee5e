//! Claude Code.

mod headless;
mod instructions;
mod interactive;
mod launch;
#[cfg(test)]
mod tests;
mod tools;
mod wire;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use sybra_core::backend::{
    Billing, Command, Credentials, Install, ModelRoute, Provider, ProviderCapabilities, RunContext,
    Transcript,
};
use sybra_core::{Error, ErrorKind, HostEnv, Mode, Prices, Result};

use crate::api::messages::Messages;
use crate::api::{self, Api, Key, prices};
use crate::install::Package;
use crate::stream::drive;

const NAME: &str = "claude";

/// The oldest version in the tested range.
const TESTED: [u32; 3] = [2, 1, 358];

const API_KEY: &str = "ANTHROPIC_API_KEY";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";

const PACKAGE: Package<'_> =
    Package { command: NAME, npm: Some("@anthropic-ai/claude-code"), native: |_| None };

/// Claude Code, as the provider `claude`.
///
/// Its credential is the first of `ANTHROPIC_API_KEY`, `ANTHROPIC_AUTH_TOKEN` and
/// `CLAUDE_CODE_OAUTH_TOKEN`, and `ANTHROPIC_BASE_URL` names another endpoint. Claude Code's own
/// login is never read.
///
/// The user's and the repository's instructions, skills, commands and subagents load. Hooks,
/// permissions, variables, plugins and MCP servers do not, nor does the shell inside a command file.
/// A message is literal text unless it starts with the name of one of those skills or commands, or
/// with `/compact`, `/context`, `/init`, `/code-review`, `/security-review` or `/simplify`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Claude;

impl Claude {
    /// The provider.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Provider for Claude {
    fn name(&self) -> &str {
        NAME
    }

    fn capabilities(&self) -> ProviderCapabilities {
        crate::capabilities()
    }

    fn credential_names(&self) -> Vec<&str> {
        vec![API_KEY, AUTH_TOKEN, OAUTH_TOKEN, Messages::BASE_VARIABLE]
    }

    fn settings_names(&self) -> Vec<&str> {
        vec![".claude", ".mcp.json"]
    }

    fn locate(&self, env: &HostEnv) -> Result<Install> {
        PACKAGE.locate(env)
    }

    async fn route(
        &self,
        env: &HostEnv,
        credentials: &dyn Credentials,
    ) -> Result<Option<Arc<dyn ModelRoute>>> {
        for name in [API_KEY, AUTH_TOKEN, OAUTH_TOKEN] {
            let Some(secret) = credentials.get(name).await? else { continue };
            // A subscription's token works only as one, whichever variable it was put in.
            let key = if name == OAUTH_TOKEN || secret.expose().starts_with("sk-ant-oat") {
                Key::bearer(&secret, Billing::Subscription)
            } else if name == AUTH_TOKEN {
                Key::bearer(&secret, Billing::Tokens)
            } else {
                Key::header("x-api-key", secret)
            };
            return api::route::<Messages>(env, key).map(Some);
        }
        Err(Error::new(ErrorKind::Credentials, "there is no key for claude").with_hint(format!(
            "set {API_KEY}, or run `sybra login claude` and paste a key or a token from `claude setup-token`"
        )))
    }

    fn prices(&self) -> Prices {
        prices::list(prices::ANTHROPIC)
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()> {
        let mut launch = launch::prepare(&*cx).await?;
        if cx.spec().mode == Mode::Interactive {
            return interactive::run(&*cx, launch).await;
        }
        launch.command = launch.command.args(headless::ARGUMENTS);
        let process = cx.spawn(launch).await?;
        drive(NAME, &*cx, process, headless::Headless::new(cx.spec().into())).await
    }

    fn transcript(&self, conversation: &str, workdir: &Path, env: &HostEnv) -> Option<Transcript> {
        Some(Transcript::new(
            Path::new(launch::STATE).join("projects"),
            format!("{conversation}.jsonl"),
            instructions::user_folder(env)?.join("projects"),
            Command::new(NAME).args(["--resume", conversation]).dir(workdir),
        ))
    }
}
