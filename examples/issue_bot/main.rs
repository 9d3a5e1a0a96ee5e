//! A service that turns issues into reviewed pull requests, with a live page for approvals.
//!
//! Run it in a repository that `gh` can open pull requests on, with a key for an agent set:
//!
//! ```text
//! export BOT_TOKEN=$(openssl rand -hex 16)
//! issue_bot ~/.issue-bot
//! ```
//!
//! The argument is its state folder. With `SYBRA_HOME` set to that, `sybra trust` approves the
//! repository's checks, and the other commands see the bot's sessions.

mod bot;
mod web;

use std::path::Path;

use axum::Router;
use sybra::{Error, HostEnv, Result, Settings};

#[tokio::main]
async fn main() -> Result<()> {
    let state = std::env::args_os().nth(1).ok_or(Error::invalid("usage: issue_bot STATE_DIR"))?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:8700").await?;
    let service = service(state.as_ref(), ".".as_ref(), HostEnv::capture()).await?;
    println!("Open http://{} and enter BOT_TOKEN.", listener.local_addr()?);
    Ok(axum::serve(listener, service).await?)
}

/// The bot for `repo`, behind the token in `BOT_TOKEN`.
pub async fn service(state: &Path, repo: &Path, env: HostEnv) -> Result<Router> {
    let token = env.get("BOT_TOKEN").filter(|token| token.len() >= 16).map(str::to_owned);
    let token = token.ok_or(Error::invalid("set BOT_TOKEN to 16 or more random characters"))?;

    let mut settings = Settings::default();
    settings.reviewers = vec!["checks".into(), "agent".into()];
    settings.max_concurrent = Some(3);
    let sybra = sybra::builder(state, env).settings(settings).open().await?;
    Ok(web::routes(bot::Bot::start(sybra, repo).await?, &token))
}
