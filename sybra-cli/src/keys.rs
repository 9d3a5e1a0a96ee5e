//! Which variable holds which provider's key.

use sybra::{Error, Result};

/// A provider that a key can be stored for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Vendor {
    Claude,
    Codex,
}

/// Holds what `claude setup-token` prints, which is billed to a subscription.
pub(crate) const SETUP_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// Every variable that can hold its credential, that of an API key first.
    pub fn variables(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", SETUP_TOKEN],
            Self::Codex => &["OPENAI_API_KEY"],
        }
    }

    /// The vendor that issued `key`, if its prefix tells.
    pub fn of(key: &str) -> Option<Self> {
        let prefixes =
            [("sk-ant-", Self::Claude), ("sk-proj-", Self::Codex), ("sk-svcacct-", Self::Codex)];
        prefixes.into_iter().find(|(prefix, _)| key.starts_with(prefix)).map(|(_, vendor)| vendor)
    }

    /// The variable that `key` belongs in. Another vendor's key would be sent to this one, so it is
    /// refused.
    pub fn variable_for(self, key: &str) -> Result<&'static str> {
        if let Some(other) = Self::of(key).filter(|other| *other != self).map(Self::name) {
            return Err(Error::invalid(format!("that is a key for {other}, not {}", self.name()))
                .with_hint(format!("run `sybra login {other}`")));
        }
        Ok(if key.starts_with("sk-ant-oat") { SETUP_TOKEN } else { self.variables()[0] })
    }
}
