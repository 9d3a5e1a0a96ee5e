//! Values as people and other programs write them.

use std::fmt;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};

use crate::Timestamp;

/// Gives an enum of plain variants one spelling. Reading forgives letter case and separators.
macro_rules! words {
    ($name:ident, $what:literal { $($variant:ident = $word:literal),+ $(,)? }) => {
        impl $name {
            pub(crate) const WORDS: &[&str] = &[$($word),+];

            /// The word for this value, as in files and on the command line.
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
                use $crate::automation::files::yaml::{fold, unknown};
                let folded = fold(text.trim());
                let found = [$(Self::$variant),+].into_iter().find(|it| fold(it.as_str()) == folded);
                found.ok_or_else(|| $crate::Error::invalid(unknown(text, $what, Self::WORDS)))
            }
        }

        #[cfg(feature = "schema")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn schema_id() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "enum": Self::WORDS })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use words;

/// A value that may be null.
pub(crate) fn or_default<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// A word that may be null or blank.
pub(crate) fn optional<'de, D, T>(from: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    let text: String = or_default(from)?;
    let parsed = Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose();
    parsed.map_err(|error| de::Error::custom(format_args!("{error:#}")))
}

/// The same, where a blank stands for the default.
pub(crate) fn word<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display> + Default,
{
    Ok(optional(from)?.unwrap_or_default())
}

/// A whole number, where zero stands for none.
pub(crate) fn number<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    let Some(text) = optional::<_, String>(from)? else { return Ok(None) };
    match text.trim_start_matches('#').parse() {
        Ok(number) => Ok(Some(number).filter(|number| *number > 0)),
        Err(_) => Err(de::Error::custom(format_args!("`{text}` is not a whole number"))),
    }
}

/// A time, or a date. Without an offset it is in UTC, and the year 1 stands for none.
pub(crate) fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    let Some(text) = optional::<_, String>(from)? else { return Ok(None) };
    let in_utc =
        |_| text.parse::<DateTime>()?.to_zoned_datetime(TimeZone::UTC).map(|it| it.timestamp());
    let time = text.parse::<jiff::Timestamp>().or_else(in_utc).map_err(|_| {
        de::Error::custom(format_args!(
            "`{text}` is not a time; write it like 2027-01-31T09:00:00Z"
        ))
    })?;
    Ok(Some(Timestamp::from_unix_millis(time.as_millisecond())).filter(|_| time.as_second() > 0))
}

/// A list of words, or one text with commas between them.
pub(crate) fn list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    from.deserialize_any(List).map(tidy)
}

/// `words` without blanks or repeats.
pub(crate) fn tidy(words: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let words = words.into_iter().map(|word| word.into().trim().to_owned());
    words.filter(|word| !word.is_empty() && seen.insert(word.clone())).collect()
}

struct List;

impl<'de> Visitor<'de> for List {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list, such as [one, two]")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(vec![number.to_string()])
    }

    /// A comma in brackets, as in `Bash(echo a,b)`, divides nothing.
    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        let mut depth = 0;
        let divides = |c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth <= 0
        };
        Ok(text.split(divides).map(str::to_owned).collect())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut words = Vec::new();
        while let Some(word) = items.next_element::<Option<String>>()? {
            words.extend(word);
        }
        Ok(words)
    }
}
