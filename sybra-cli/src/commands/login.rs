//! `login` and `logout`: the keys that Sybra stores.

use std::io::IsTerminal;

use clap::Args;
use sybra::Secret;

use crate::app::App;
use crate::failure::Outcome;
use crate::json;
use crate::keys::{SETUP_TOKEN, Vendor};
use crate::output::Line;
use crate::output::style::BOLD;
use crate::terminal::{self, Modes, Signals};
use crate::values;
use crate::views::done;

/// Store an API key, or a token from `claude setup-token`
///
/// On a terminal it is asked for and not shown. Otherwise it is read from standard input. It is kept
/// in $SYBRA_HOME/credentials.json, which only you can read, and never enters a sandbox.
#[derive(Debug, Args)]
pub(crate) struct Login {
    /// Whose key it is [default: what the key's prefix says]
    #[arg(ignore_case = true)]
    provider: Option<Vendor>,
}

impl Login {
    pub async fn run(self, app: &App) -> Outcome {
        let (file, typed) = (app.key_file()?, Secret::new(self.read_key(app).await?));
        let key = typed.expose().trim_start_matches('\u{feff}').trim();
        let vendor = self.provider.or(Vendor::of(key)).ok_or_else(|| {
            sybra::Error::invalid("that does not look like a key of a known provider")
                .with_hint("say whose it is, with `sybra login claude` or `sybra login codex`")
        })?;
        let (name, variable) = (vendor.name(), vendor.variable_for(key)?);
        file.store(variable, &typed).await?;
        // An older credential of another kind could otherwise be preferred to this one.
        for other in vendor.variables().iter().filter(|other| **other != variable) {
            file.forget(other).await?;
        }
        let (kind, words) = match variable {
            SETUP_TOKEN => ("setup_token", "a subscription token"),
            _ => ("api_key", "an API key"),
        };
        let value = json::LoggedIn { provider: name, kind, variable };
        app.out.show(&value, || [done(format_args!("Stored {words} for {name}"))])?;
        if let Some(set) =
            vendor.variables().iter().find(|variable| app.env.get(variable).is_some())
        {
            app.out.warn(&format!("{set} is set in the environment, and is used instead"));
        }
        app.out.next([("doctor".into(), "check that everything works")]);
        Ok(())
    }

    async fn read_key(&self, app: &App) -> Outcome<String> {
        if !std::io::stdin().is_terminal() {
            return Ok(values::text_or_stdin("-".into()).await?);
        }
        let (mut signals, _modes) = (Signals::listen()?, Modes::hidden());
        let what = match self.provider {
            Some(Vendor::Codex) => "Paste an OpenAI API key",
            _ => "Paste an API key, or the token from `claude setup-token`",
        };
        app.out.prompt(&Line::new(BOLD, what).dim(" (hidden) › "));
        let key = tokio::select! {
            line = terminal::read_line() => Ok(line.unwrap_or_default()),
            exit = signals.next() => Err(exit),
        };
        // The rest of a paste must not reach the shell, and so its history.
        terminal::discard_input();
        app.out.say("");
        key
    }
}

/// Forget the keys that `sybra login` stored
#[derive(Debug, Args)]
pub(crate) struct Logout {
    /// Whose key to forget [default: every provider's]
    #[arg(ignore_case = true)]
    provider: Option<Vendor>,
}

impl Logout {
    pub async fn run(self, app: &App) -> Outcome {
        let (file, mut forgotten) = (app.key_file()?, Vec::new());
        for vendor in
            Vendor::ALL.into_iter().filter(|it| self.provider.is_none_or(|named| named == *it))
        {
            for variable in vendor.variables() {
                forgotten.extend(file.forget(variable).await?.then_some(vendor.name()));
            }
        }
        let line = match forgotten.is_empty() {
            true => "No key was stored.".into(),
            false => done(format_args!("Forgot the key for {}", forgotten.join(" and "))),
        };
        app.out.show(&json::LoggedOut { forgotten }, || [line])?;
        app.out.next([("login".into(), "store another")]);
        Ok(())
    }
}
