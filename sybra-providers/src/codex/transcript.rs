//! Carries a thread over to the user's own `codex`.

use std::path::Path;

use sybra_core::HostEnv;
use sybra_core::backend::{Command, Transcript};
use toml::{Table, Value, toml};

use super::{NAME, instructions, launch};
use crate::bundle::Bundle;

/// The settings of a model provider that hold no secret, and so can go on a command line.
const PUBLIC_KEYS: [&str; 5] =
    ["name", "base_url", "env_key", "env_http_headers", "requires_openai_auth"];

/// A thread can never change its model provider, so the command makes that name mean the user's own.
pub(super) fn describe(thread: &str, workdir: &Path, env: &HostEnv) -> Option<Transcript> {
    let user = instructions::user_folder(env)?;
    let provider = own_provider(&user).unwrap_or_else(|| {
        toml! {
            name = "OpenAI"
            requires_openai_auth = true
        }
    });
    let definition = format!("model_providers.sybra={}", Value::Table(provider));
    let arguments = ["resume", thread, "-c", "model_provider=sybra", "-c", &definition];
    Some(Transcript::new(
        Path::new(launch::STATE).join("sessions"),
        format!("{thread}.jsonl"),
        user.join("sessions"),
        Command::new(NAME).args(arguments).dir(workdir),
    ))
}

/// The model provider that the user's settings define and choose.
fn own_provider(user: &Path) -> Option<Table> {
    let config: Table = Bundle::default().read_text(&user.join("config.toml"))?.parse().ok()?;
    let name = config.get("model_provider")?.as_str()?;
    let mut provider = config.get("model_providers")?.get(name)?.as_table()?.clone();
    provider.retain(|key, _| PUBLIC_KEYS.contains(&key));
    Some(provider)
}
