//! The plain data that every other layer speaks: ids, money, events, requests and errors.

mod action;
mod audit;
mod change;
mod env;
mod error;
mod event;
mod host;
mod id;
mod money;
mod request;
mod session;
mod settings;
mod time;
mod usage;
mod verdict;
mod workspace;

pub use action::{Action, Risk, ToolCall};
pub use audit::AuditEntry;
pub use change::{Commit, FileChange, FileMode, FileStatus, Flag, Hunk, HunkLine, LineKind};
pub(crate) use change::{path_text, serialize_paths};
pub use env::{HostEnv, Secret};
pub(crate) use error::Context;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventKind};
pub use host::Host;
pub use id::{ObjectId, RequestId, SessionId};
pub use money::Usd;
pub use request::{Answer, Decision, Escalation, Grant, Inquiry, Question, Request, Subject};
pub use session::{Ask, Mode, Outage, RunInfo, SessionInfo, Status};
pub use settings::{ResourceLimits, Settings};
pub use time::Timestamp;
pub(crate) use usage::Charge;
pub use usage::{Caps, Price, Prices, Tokens, Usage};
pub use verdict::{Comment, Ruling, Verdict};
pub use workspace::{Checkpoint, DiskUse, GcReport, Progress, Reclaimed, Removal};

/// Gives an enum of plain variants one spelling for JSON, `Display` and `FromStr`.
macro_rules! words {
    ($name:ident, $what:literal { $($variant:ident = $word:literal),+ $(,)? }) => {
        impl $name {
            /// The word for this value, as in JSON and on the command line.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::Error::invalid(format!("`{text}` is not {}", $what))
                        .with_hint(format!("use one of: {}", [$($word),+].join(", ")))),
                }
            }
        }

        $crate::model::as_text!($name, "enum": [$($word),+]);
    };
}

/// Stores a type as the text that its `Display` writes and its `FromStr` reads. Any further
/// arguments are keywords of its JSON Schema.
macro_rules! as_text {
    ($name:ident $(, $($keywords:tt)+)?) => {
        $crate::model::schema!($name, "type": "string" $(, $($keywords)+)?);

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(
                &self,
                to: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(
                from: D,
            ) -> std::result::Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(|error: $crate::Error| {
                    serde::de::Error::custom(format_args!("{error:#}"))
                })
            }
        }
    };
}

/// Gives a type that is serialised by hand the JSON Schema with these keywords.
macro_rules! schema {
    ($name:ident, $($keywords:tt)+) => {
        #[cfg(feature = "schema")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ $($keywords)+ })
            }
        }
    };
}

pub(crate) use {as_text, schema, words};
