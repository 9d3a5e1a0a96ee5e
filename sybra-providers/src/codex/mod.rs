//! Codex, through `codex app-server`.

mod approvals;
mod dialogue;
mod instructions;
mod interactive;
mod launch;
mod rpc;
#[cfg(test)]
mod tests;
mod transcript;
mod turns;
mod wire;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use sybra_core::backend::{
    Billing, Credentials, Install, ModelRoute, Provider, ProviderCapabilities, RunContext,
    Transcript,
};
use sybra_core::{Error, ErrorKind, HostEnv, Mode, Prices, Result};

use crate::api::responses::Responses;
use crate::api::{self, Api, Key, prices};
use crate::install::{Package, expand};
use crate::stream::drive;

const NAME: &str = "codex";

/// The oldest version in the tested range.
const TESTED: [u32; 3] = [0, 177, 4];

const API_KEY: &str = "OPENAI_API_KEY";

const PACKAGE: Package<'_> = Package { command: NAME, npm: Some("@openai/codex"), native };

/// Codex, as the provider `codex`.
///
/// Its credential is `OPENAI_API_KEY`, and `OPENAI_BASE_URL` names another endpoint. Codex's own
/// login is never read. A command is reported as the tool `Bash`, and a patch as `Edit`.
///
/// The user's and the repository's instructions, skills and subagents load, and the user's prompts
/// load as skills. A message that starts with `/name` brings in the skill of that name. Settings,
/// rules, hooks, plugins and MCP servers do not load. Viewing images and searching the web are off,
/// since Codex does not ask before either.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Codex;

impl Codex {
    /// The provider.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Provider for Codex {
    fn name(&self) -> &str {
        NAME
    }

    fn capabilities(&self) -> ProviderCapabilities {
        crate::capabilities()
    }

    fn credential_names(&self) -> Vec<&str> {
        vec![API_KEY, Responses::BASE_VARIABLE]
    }

    fn settings_names(&self) -> Vec<&str> {
        vec![".codex", ".agents"]
    }

    fn locate(&self, env: &HostEnv) -> Result<Install> {
        PACKAGE.locate(env)
    }

    async fn route(
        &self,
        env: &HostEnv,
        credentials: &dyn Credentials,
    ) -> Result<Option<Arc<dyn ModelRoute>>> {
        let secret = credentials.get(API_KEY).await?.ok_or_else(|| {
            Error::new(ErrorKind::Credentials, "there is no key for codex")
                .with_hint(format!("set {API_KEY}, or run `sybra login codex` and paste a key"))
        })?;
        api::route::<Responses>(env, Key::bearer(&secret, Billing::Tokens)).map(Some)
    }

    fn prices(&self) -> Prices {
        prices::list(prices::OPENAI)
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()> {
        if cx.spec().mode == Mode::Interactive {
            return interactive::run(&*cx).await;
        }
        let process = cx.spawn(launch::prepare(&*cx, launch::server(cx.spec())).await?).await?;
        drive(NAME, &*cx, process, dialogue::AppServer::new(cx.spec().into())).await
    }

    fn transcript(&self, conversation: &str, workdir: &Path, env: &HostEnv) -> Option<Transcript> {
        transcript::describe(conversation, workdir, env)
    }
}

/// The binary behind npm's launcher, which spares starting Node, and the helpers that come with it.
fn native(file: &Path) -> Option<Install> {
    let program = if file.ends_with("bin/codex.js") {
        let package = file.parent()?.parent()?;
        let vendor = format!("vendor/{}-*/bin/codex", std::env::consts::ARCH);
        let places = ["node_modules/@openai/codex-*", "../codex-*", "."];
        let mut found = places.iter().flat_map(|at| expand(package, &format!("{at}/{vendor}")));
        found.next()?.canonicalize().ok()?
    } else {
        file.to_owned()
    };
    let folder = program.parent()?;
    let paths = match folder.parent().filter(|root| root.join("codex-package.json").is_file()) {
        Some(root) => vec![root.to_owned()],
        None => [vec![program.clone()], expand(folder, "codex-code-mode-host*")].concat(),
    };
    Some(Install::new(program, paths))
}
