//! What a loop is, and its file.

use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::schedule::{self, Schedule};
use crate::automation::Problem;
use crate::automation::files::fields::{self, list, number, optional, time, word};
use crate::automation::files::{Document, Editable, Source, yaml};
use crate::{Result, Timestamp, Usd};

const SHORTEST_INTERVAL: u64 = 60;

const KEYS: &[&str] = &[
    "id",
    "name",
    "prompt",
    "interval_sec",
    "cron",
    "timezone",
    "allowed_tools",
    "require_permissions",
    "provider",
    "model",
    "enabled",
    "last_tick_at",
    "last_run_at",
    "last_run_id",
    "last_run_cost",
    "created_at",
    "updated_at",
];

/// An agent that runs on a schedule. The fields up to `updated_at` are the keys of its file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Loop {
    /// The name of its file, without `.yaml`.
    #[serde(default, deserialize_with = "word")]
    pub id: String,
    /// What to call it.
    #[serde(default, deserialize_with = "word")]
    pub name: String,
    /// What each run is told. A `/name` at its start stands for the text of that skill.
    #[serde(default, deserialize_with = "word")]
    pub prompt: String,
    /// The seconds between runs, from 60 up. A `cron` overrules it.
    #[serde(default, deserialize_with = "number")]
    pub interval_sec: Option<u64>,
    /// The minutes, hours, days, months and weekdays of its runs, such as `0 9 * * 1-5`.
    #[serde(default, alias = "schedule", deserialize_with = "optional")]
    pub cron: Option<String>,
    /// The IANA time zone of `cron`. The default is that of the settings.
    #[serde(default, alias = "time_zone", deserialize_with = "optional")]
    pub timezone: Option<String>,
    /// The tools and patterns that it may use. An empty list grants nothing.
    #[serde(default, deserialize_with = "list")]
    pub allowed_tools: Vec<String>,
    /// As for a task, except that what would wait for a person is denied.
    pub require_permissions: Option<bool>,
    /// The provider, if not the default.
    #[serde(default, deserialize_with = "optional")]
    pub provider: Option<String>,
    /// The model, if not the default.
    #[serde(default, deserialize_with = "optional")]
    pub model: Option<String>,
    /// Whether it runs on its schedule.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// What its schedule counts from. A run by hand does not move it.
    #[serde(default, deserialize_with = "time")]
    pub last_tick_at: Option<Timestamp>,
    /// When its last run started.
    #[serde(default, deserialize_with = "time")]
    pub last_run_at: Option<Timestamp>,
    /// The session of that run.
    #[serde(default, deserialize_with = "optional")]
    pub last_run_id: Option<String>,
    /// What that run cost.
    pub last_run_cost: Option<Usd>,
    /// When it was made.
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Timestamp>,
    /// When it was last enabled or disabled.
    #[serde(default, deserialize_with = "time")]
    pub updated_at: Option<Timestamp>,
    /// When it is next due, if it is enabled.
    #[serde(skip_deserializing)]
    pub next_run_at: Option<Timestamp>,
    /// Its file.
    #[serde(skip_deserializing)]
    pub file: PathBuf,
    #[serde(skip)]
    modified: Timestamp,
    #[serde(flatten, skip_serializing)]
    #[cfg_attr(feature = "schema", schemars(skip))]
    unknown: yaml::Unknown,
}

fn yes() -> bool {
    true
}

/// A loop to be [created](super::Loops::create). It needs an interval or a cron schedule.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewLoop(pub(super) Loop);

impl NewLoop {
    /// An enabled loop.
    pub fn new(name: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self(Loop { name: name.into(), prompt: prompt.into(), enabled: true, ..Loop::default() })
    }

    /// Runs it this often, which is at most once a minute.
    pub fn every(self, interval: Duration) -> Self {
        Self(Loop { interval_sec: Some(interval.as_secs()), ..self.0 })
    }

    /// Runs it at the times of a cron pattern.
    pub fn cron(self, pattern: impl Into<String>) -> Self {
        Self(Loop { cron: Some(pattern.into()), ..self.0 })
    }

    /// Reads the pattern in this IANA time zone.
    pub fn time_zone(self, name: impl Into<String>) -> Self {
        Self(Loop { timezone: Some(name.into()), ..self.0 })
    }

    /// Lets it use these tools and patterns.
    pub fn allowed_tools(self, rules: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Loop { allowed_tools: fields::tidy(rules), ..self.0 })
    }

    /// See [`Loop::require_permissions`].
    pub fn require_permissions(self, all: bool) -> Self {
        Self(Loop { require_permissions: Some(all), ..self.0 })
    }

    /// Chooses the provider by name.
    pub fn provider(self, name: impl Into<String>) -> Self {
        Self(Loop { provider: Some(name.into()), ..self.0 })
    }

    /// Chooses the model.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self(Loop { model: Some(name.into()), ..self.0 })
    }

    /// Keeps it from running until it is enabled.
    pub fn disabled(self) -> Self {
        Self(Loop { enabled: false, ..self.0 })
    }
}

impl Loop {
    /// Its schedule, or the key that is wrong and how.
    pub(super) fn schedule(&self, default_zone: Option<&str>) -> Result<Schedule, (&str, String)> {
        let own = self.timezone.as_deref().map(schedule::zone).transpose();
        let zone =
            own.map_err(|why| ("timezone", why))?.or_else(|| schedule::zone(default_zone?).ok());
        let zone = zone.unwrap_or(TimeZone::UTC);
        match (&self.cron, self.interval_sec) {
            (Some(pattern), _) => Schedule::cron(pattern, zone).map_err(|why| ("cron", why)),
            (None, Some(seconds @ SHORTEST_INTERVAL..)) => {
                Ok(Schedule::Every(Duration::from_secs(seconds)))
            }
            _ => {
                let why = format!(
                    "a loop needs an `interval_sec` of at least {SHORTEST_INTERVAL}, or a `cron`"
                );
                Err(("interval_sec", why))
            }
        }
    }

    /// What its schedule counts from.
    pub(super) fn last_tick(&self, schedule: &Schedule) -> Timestamp {
        let recorded = self.last_tick_at.or(self.last_run_at).or(self.created_at);
        recorded.unwrap_or_else(|| schedule.origin(self.modified))
    }

    fn mistake(&self, id: &str) -> Option<(&str, String)> {
        let blank =
            [("name", &self.name), ("prompt", &self.prompt)].into_iter().find(|it| it.1.is_empty());
        if let Some((key, _)) = blank {
            return Some((key, format!("a loop needs a `{key}`")));
        }
        if !self.id.is_empty() && self.id != id {
            return Some(("id", format!("the id `{}` differs from the name of the file", self.id)));
        }
        self.schedule(None).err()
    }
}

impl Document for Loop {
    const NOUN: &str = "loop";

    fn parse(source: &Source) -> Result<Self, Vec<Problem>> {
        let (text, id) = (&source.text, source.stem());
        let found: Self = yaml::parse(source, text).map_err(|problem| vec![problem])?;
        yaml::refuse_slips(source, text, &found.unknown, KEYS).map_err(|problem| vec![problem])?;
        match found.mistake(&id) {
            Some((key, why)) => Err(vec![source.problem(yaml::Outline::line(text, key), why)]),
            None => Ok(Self { id, file: source.path.clone(), modified: source.modified, ..found }),
        }
    }
}

impl Editable for Loop {
    fn rewrite(&self, old: Option<&Self>, source: &Source) -> Result<String> {
        yaml::patch(&source.text, old, self, KEYS)
    }
}
