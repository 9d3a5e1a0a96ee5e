//! Identifiers. All are hexadecimal, so they are safe in paths, refs and arguments.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{Error, Result, as_text};

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $lengths:pat) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as lower-case hexadecimal digits.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                if matches!(text.len(), $lengths) && text.bytes().all(|b| b.is_ascii_hexdigit()) {
                    return Ok(Self(text.to_ascii_lowercase().into()));
                }
                Err(Error::invalid(format!("{text:.80?} is not {}", $what)))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        as_text!($name, "pattern": "^[0-9a-f]+$");
    };
}

hex_id! {
    /// Names a session within one state folder.
    SessionId, "a session id", 8
}

hex_id! {
    /// Names a request within one state folder.
    RequestId, "a request id", 12
}

hex_id! {
    /// The full id of a git object, in a SHA-1 or a SHA-256 repository.
    ObjectId, "a git object id", 40 | 64
}

impl SessionId {
    pub(crate) fn random() -> Self {
        Self(random_hex(8))
    }
}

impl RequestId {
    pub(crate) fn random() -> Self {
        Self(random_hex(12))
    }
}

impl ObjectId {
    /// The first ten digits, for people to read.
    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

/// The first twelve digits of a version 4 UUID are all random.
fn random_hex(digits: usize) -> Arc<str> {
    uuid::Uuid::new_v4().simple().to_string()[..digits].into()
}
