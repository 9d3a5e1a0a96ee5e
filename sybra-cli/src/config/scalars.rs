//! Values of `config.yaml` that are read from their text.

use std::fmt::Display;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

/// Reads a value that is unset when it is null or an empty string.
pub(super) fn unless_blank<'de, D, T>(from: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    let text = Option::<String>::deserialize(from)?.unwrap_or_default();
    let value = Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose();
    value.map_err(|error| de::Error::custom(format_args!("{error:#}")))
}

/// Bytes, written like `512M`, `4G` or `1.5GiB`. A unit is 1024 times the one before.
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(with = "String", extend("type" = ["string", "integer"]))]
pub(super) struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_ascii_lowercase();
        let size = lower.trim_end_matches('b').trim_end_matches('i');
        let mut units = ['k', 'm', 'g', 't'].into_iter().zip(1..);
        let bytes = units.find_map(|(unit, power)| {
            Some(quantity(size.strip_suffix(unit)?)? * 1024_f64.powi(power))
        });
        // A bare number could mean bytes or megabytes, unless it is zero.
        let bytes = bytes.or(quantity(text).filter(|bytes| *bytes == 0.0));
        let wrong = || format!("`{text}` is not a size; write it like 512M or 4G");
        bytes.map(|bytes| Self(bytes.ceil() as u64)).ok_or_else(wrong)
    }
}

/// Thousandths of a core, written in cores.
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(with = "f64", description = "A number of cores, such as 2 or 0.5.")]
pub(super) struct Cores(pub u32);

impl FromStr for Cores {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not a number of cores; write it like 2 or 0.5");
        quantity(text).map(|cores| Self((cores * 1000.0).ceil() as u32)).ok_or_else(wrong)
    }
}

fn quantity(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}
