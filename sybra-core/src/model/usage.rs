//! Tokens, what they cost, and the caps on both.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Usd;

/// The tokens of one model response, by the rate at which they are billed. No kind includes
/// another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tokens {
    /// Input that was neither read from nor written to the cache.
    pub input: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache for the default time.
    pub cache_write: u64,
    /// Input written to the cache for an extended time.
    pub cache_write_long: u64,
    /// Output, reasoning included.
    pub output: u64,
}

impl Tokens {
    /// All input, cached or not.
    pub fn all_input(&self) -> u64 {
        [self.cache_read, self.cache_write, self.cache_write_long]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }
}

/// What a million tokens of each kind cost on one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Price {
    /// The rate for [`Tokens::input`].
    pub input: Usd,
    /// The rate for [`Tokens::cache_read`].
    pub cache_read: Usd,
    /// The rate for [`Tokens::cache_write`].
    pub cache_write: Usd,
    /// The rate for [`Tokens::cache_write_long`].
    pub cache_write_long: Usd,
    /// The rate for [`Tokens::output`].
    pub output: Usd,
}

impl Price {
    /// A price at which cached input costs the same as any other. Set the fields that differ.
    pub const fn new(input: Usd, output: Usd) -> Self {
        Self { input, cache_read: input, cache_write: input, cache_write_long: input, output }
    }

    /// What `tokens` cost, rounded up.
    pub fn cost(&self, tokens: &Tokens) -> Usd {
        let millionths = [
            (self.input, tokens.input),
            (self.cache_read, tokens.cache_read),
            (self.cache_write, tokens.cache_write),
            (self.cache_write_long, tokens.cache_write_long),
            (self.output, tokens.output),
        ]
        .into_iter()
        .map(|(rate, count)| u128::from(rate.as_nanos()) * u128::from(count))
        .fold(0, u128::saturating_add);
        Usd::nanos(millionths.div_ceil(1_000_000).try_into().unwrap_or(u64::MAX))
    }
}

/// Prices by model name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// Sets the price of `model` and of its dated releases, such as `model-20270131`.
    pub fn set(&mut self, model: impl Into<String>, price: Price) {
        self.0.insert(model.into(), price);
    }

    /// The price of `model`, if it is known.
    pub fn get(&self, model: &str) -> Option<Price> {
        let is_date =
            |rest: &str| rest.len() >= 8 && rest.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        let undated = model
            .match_indices(['-', '@'])
            .find(|(at, _)| model[at + 1..].starts_with("20") && is_date(&model[at + 1..]));
        self.0.get(model).or_else(|| self.0.get(&model[..undated?.0])).copied()
    }

    /// The highest known rate for each kind of token: what an unpriced model is charged.
    pub fn highest(&self) -> Price {
        self.0.values().fold(Price::default(), |a, b| Price {
            input: a.input.max(b.input),
            cache_read: a.cache_read.max(b.cache_read),
            cache_write: a.cache_write.max(b.cache_write),
            cache_write_long: a.cache_write_long.max(b.cache_write_long),
            output: a.output.max(b.output),
        })
    }

    /// These prices, with `overrides` taking the place of any for the same model.
    pub(crate) fn with(mut self, overrides: &Self) -> Self {
        self.0.extend(overrides.0.clone());
        self
    }
}

/// What one model response has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Charge {
    pub tokens: Tokens,
    pub cost: Usd,
    /// The model has no price, or the reply was cut before its final count.
    pub estimated: bool,
}

/// What a run has used so far, as counted at the gateway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Usage {
    /// The cost at list prices.
    #[serde(rename = "cost_usd")]
    pub cost: Usd,
    /// Whether part of the cost is a guess: a model had no price, or a reply was cut short.
    pub cost_estimated: bool,
    /// Model responses, those of subagents included.
    pub turns: u32,
    /// All input tokens, cached ones included.
    pub input_tokens: u64,
    /// The part of the input that was read from the cache.
    pub cached_tokens: u64,
    /// Output tokens, reasoning included.
    pub output_tokens: u64,
}

/// The limits of one run. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Caps {
    /// No model request is admitted once the run has cost this much.
    #[serde(rename = "max_cost_usd")]
    pub max_cost: Option<Usd>,
    /// No model request is admitted once the run has had this many responses.
    pub max_turns: Option<u32>,
    /// How long the run may work. Time spent idle, queued or waiting for a person is not counted.
    #[serde(rename = "timeout_seconds", with = "super::time::seconds")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<f64>"))]
    pub timeout: Option<Duration>,
}

impl Caps {
    /// Sets [`max_cost`](Self::max_cost).
    #[must_use]
    pub fn max_cost(self, cost: Usd) -> Self {
        Self { max_cost: Some(cost), ..self }
    }

    /// Sets [`max_turns`](Self::max_turns).
    #[must_use]
    pub fn max_turns(self, turns: u32) -> Self {
        Self { max_turns: Some(turns), ..self }
    }

    /// Sets [`timeout`](Self::timeout).
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Each of these caps that is set, and otherwise that of `fallback`.
    pub(crate) fn or(self, fallback: Self) -> Self {
        Self {
            max_cost: self.max_cost.or(fallback.max_cost),
            max_turns: self.max_turns.or(fallback.max_turns),
            timeout: self.timeout.or(fallback.timeout),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_covers_dated_releases_but_not_other_versions() {
        let price = Price::new(Usd::dollars(3), Usd::dollars(15));
        let mut prices = Prices::default();
        prices.set("model-4", price);
        for known in ["model-4", "model-4-20250514", "model-4-2025-05-14", "model-4@20250514"] {
            assert_eq!(prices.get(known), Some(price), "{known}");
        }
        for unknown in ["model-4-5", "model-4-5-20250514", "model-4-pro", "model"] {
            assert_eq!(prices.get(unknown), None, "{unknown}");
        }
    }
}
