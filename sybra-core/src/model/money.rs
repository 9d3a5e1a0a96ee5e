//! Exact amounts of money.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, Result, schema};

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;

/// An amount of US dollars, held as a whole number of billionths. Arithmetic saturates.
///
/// In JSON it is a number of dollars.
///
/// ```
/// # use sybra_core::Usd;
/// assert_eq!("$2.50".parse::<Usd>()?, Usd::cents(250));
/// assert_eq!(Usd::cents(250).to_string(), "$2.50");
/// assert_eq!(Usd::nanos(1_200_000).to_string(), "$0.0012");
/// # Ok::<(), sybra_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usd(u64);

impl Usd {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// Whole dollars.
    pub const fn dollars(dollars: u64) -> Self {
        Self(dollars.saturating_mul(NANOS_PER_DOLLAR))
    }

    /// Whole cents.
    pub const fn cents(cents: u64) -> Self {
        Self(cents.saturating_mul(NANOS_PER_DOLLAR / 100))
    }

    /// Billionths of a dollar.
    pub const fn nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// The amount in billionths of a dollar.
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The difference, or zero where `other` is larger.
    #[must_use]
    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Rounds to cents; below ten cents it keeps two more digits, so that a small cost is not zero.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fine = *self < Self::cents(10) && !self.0.is_multiple_of(Self::cents(1).0);
        let (digits, per_dollar) = if fine { (4, 10_000) } else { (2, 100) };
        let step = NANOS_PER_DOLLAR / per_dollar;
        let steps = self.0.saturating_add(step / 2) / step;
        f.pad(&format!("${}.{:0digits$}", steps / per_dollar, steps % per_dollar))
    }
}

impl FromStr for Usd {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().trim_start_matches('$');
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let is_decimal = whole.len() + fraction.len() > 0
            && whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit());
        match format!("{whole}{fraction:0<9.9}").parse() {
            Ok(nanos) if is_decimal => Ok(Self(nanos)),
            _ => Err(Error::invalid(format!("`{text}` is not an amount of dollars"))
                .with_hint("write it like 5 or 0.25")),
        }
    }
}

schema!(Usd, "description": "US dollars.", "type": "number", "minimum": 0);

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_f64(self.0 as f64 / NANOS_PER_DOLLAR as f64)
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let dollars = f64::deserialize(from)?;
        if !dollars.is_finite() || dollars < 0.0 {
            return Err(serde::de::Error::custom("an amount of dollars cannot be negative"));
        }
        Ok(Self((dollars * NANOS_PER_DOLLAR as f64).round() as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_decimals_are_amounts() {
        assert_eq!(".5".parse(), Ok(Usd::cents(50)));
        assert_eq!("0.000000001".parse(), Ok(Usd::nanos(1)));
        for text in ["", ".", "-1", "+1", "1e3", "1,5", "NaN", "1.2.3", "99999999999999"] {
            assert!(text.parse::<Usd>().is_err(), "{text}");
        }
    }

    #[test]
    fn json_keeps_every_billionth() {
        for nanos in [0, 1, 1_234_567, 5_000_000_000, 99_999_999_999_999] {
            let json = serde_json::to_string(&Usd::nanos(nanos)).unwrap();
            assert_eq!(serde_json::from_str::<Usd>(&json).unwrap(), Usd::nanos(nanos));
        }
    }
}
