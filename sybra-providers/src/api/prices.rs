//! List prices, as of 2 January 2027.
//!
//! The figures are those of the `genai-prices` package, version 0.4.2. Anthropic's agree with what
//! Claude Code 2.1.358 charges, which is also the source of the rates for fast and regional service.

use sybra_core::backend::Reading;
use sybra_core::{Price, Prices, Tokens, Usd};

const SEARCH_FEE: Usd = Usd::cents(1);
const REGIONAL_PERCENT: u64 = 110;

/// It doubles on 1 March 2027.
const ULTRAFAST_PERCENT: u64 = 300;

const OVER_100K: Long = Long { over: 100_000, input_percent: 500, output_percent: 500 };
const OVER_272K: Long = Long { over: 272_000, input_percent: 200, output_percent: 150 };

pub(crate) const ANTHROPIC: &[Rates] = &[
    Rates::new("claude-fable-5", [10_000, 1_000, 12_500, 20_000, 50_000]),
    Rates::new("claude-fable-5-1", [10_000, 250, 12_500, 20_000, 50_000]),
    Rates::new("claude-fable-5-2", [8_000, 200, 10_000, 16_000, 40_000]),
    Rates::new("claude-haiku-4-5", [1_000, 100, 1_250, 2_000, 5_000]),
    Rates::new("claude-haiku-5-5", [100, 10, 125, 200, 500]).long(OVER_100K),
    Rates::new("claude-mythos-5-2", [8_000, 200, 10_000, 16_000, 40_000]),
    Rates::new("claude-opus-4-0", [15_000, 1_500, 18_750, 30_000, 75_000]),
    Rates::new("claude-opus-4", [15_000, 1_500, 18_750, 30_000, 75_000]),
    Rates::new("claude-opus-4-1", [15_000, 1_500, 18_750, 30_000, 75_000]),
    Rates::new("claude-opus-4-5", [5_000, 500, 6_250, 10_000, 25_000]),
    Rates::new("claude-opus-4-6", [5_000, 500, 6_250, 10_000, 25_000]).fast(600),
    Rates::new("claude-opus-4-7", [5_000, 500, 6_250, 10_000, 25_000]).fast(600),
    Rates::new("claude-opus-4-8", [5_000, 500, 6_250, 10_000, 25_000]),
    Rates::new("claude-opus-5", [5_000, 500, 6_250, 10_000, 25_000]),
    Rates::new("claude-opus-5-5", [4_000, 200, 5_000, 8_000, 20_000]),
    Rates::new("claude-opus-5-6", [4_000, 200, 5_000, 8_000, 20_000]),
    Rates::new("claude-sonnet-4-0", [3_000, 300, 3_750, 6_000, 15_000]),
    Rates::new("claude-sonnet-4", [3_000, 300, 3_750, 6_000, 15_000]),
    Rates::new("claude-sonnet-4-5", [3_000, 300, 3_750, 6_000, 15_000]),
    Rates::new("claude-sonnet-4-6", [3_000, 300, 3_750, 6_000, 15_000]),
    Rates::new("claude-sonnet-5", [2_000, 200, 2_500, 4_000, 10_000]),
    Rates::new("claude-sonnet-5-5", [2_000, 100, 2_500, 4_000, 10_000]),
    Rates::new("claude-sonnet-5-6", [2_000, 100, 2_500, 4_000, 10_000]),
];

pub(crate) const OPENAI: &[Rates] = &[
    Rates::new("gpt-4.1", [2_000, 500, 2_000, 2_000, 8_000]).fast(175),
    Rates::new("gpt-4.1-mini", [400, 100, 400, 400, 1_600]).fast(175),
    Rates::new("gpt-4.1-nano", [100, 25, 100, 100, 400]),
    Rates::new("gpt-5", [1_250, 125, 1_250, 1_250, 10_000]),
    Rates::new("gpt-5-codex", [1_250, 125, 1_250, 1_250, 10_000]),
    Rates::new("gpt-5-mini", [250, 25, 250, 250, 2_000]).fast(180),
    Rates::new("gpt-5-nano", [50, 5, 50, 50, 400]),
    Rates::new("gpt-5-pro", [15_000, 15_000, 15_000, 15_000, 120_000]),
    Rates::new("gpt-5.1", [1_250, 125, 1_250, 1_250, 10_000]),
    Rates::new("gpt-5.1-codex", [1_250, 125, 1_250, 1_250, 10_000]),
    Rates::new("gpt-5.1-codex-max", [1_250, 125, 1_250, 1_250, 10_000]),
    Rates::new("gpt-5.1-codex-mini", [250, 25, 250, 250, 2_000]),
    Rates::new("gpt-5.2", [1_750, 175, 1_750, 1_750, 14_000]),
    Rates::new("gpt-5.2-codex", [1_750, 175, 1_750, 1_750, 14_000]),
    Rates::new("gpt-5.2-pro", [21_000, 21_000, 21_000, 21_000, 168_000]),
    Rates::new("gpt-5.3", [1_750, 175, 1_750, 1_750, 14_000]),
    Rates::new("gpt-5.3-codex", [1_750, 175, 1_750, 1_750, 14_000]),
    Rates::new("gpt-5.4", [2_500, 250, 2_500, 2_500, 15_000]).long(OVER_272K),
    Rates::new("gpt-5.4-mini", [750, 75, 750, 750, 4_500]),
    Rates::new("gpt-5.4-nano", [200, 20, 200, 200, 1_250]),
    Rates::new("gpt-5.4-pro", [30_000, 30_000, 30_000, 30_000, 180_000]).long(OVER_272K),
    Rates::new("gpt-5.5", [5_000, 500, 5_000, 5_000, 30_000]).fast(250).long(OVER_272K),
    Rates::new("gpt-5.5-cyber", [12_500, 1_250, 12_500, 12_500, 75_000]),
    Rates::new("gpt-5.5-pro", [30_000, 30_000, 30_000, 30_000, 180_000]).long(OVER_272K),
    Rates::new("gpt-5.6-cyber", [12_500, 1_250, 15_625, 15_625, 75_000]),
    Rates::new("gpt-5.6-luna", [200, 20, 250, 250, 1_200]).long(OVER_272K),
    Rates::new("gpt-5.6-sol", [5_000, 500, 6_250, 6_250, 30_000]).long(OVER_272K),
    Rates::new("gpt-5.6-terra", [2_000, 200, 2_500, 2_500, 12_000]).long(OVER_272K),
    Rates::new("gpt-6-astra", [10_000, 1_000, 12_500, 12_500, 50_000]).long(OVER_272K),
    Rates::new("gpt-6-cyber", [20_000, 2_000, 25_000, 25_000, 100_000]).long(OVER_272K),
    Rates::new("gpt-6-luna", [100, 10, 125, 125, 500]).long(OVER_272K),
    Rates::new("gpt-6-sol", [2_000, 200, 2_500, 2_500, 10_000]).long(OVER_272K),
    Rates::new("gpt-6.1-sol", [2_000, 100, 2_500, 2_500, 10_000]).long(OVER_272K),
    Rates::new("gpt-6.1-terra", [1_000, 50, 1_250, 2_000, 5_000]).long(OVER_272K),
    Rates::new("gpt-6.2-astra", [8_000, 400, 10_000, 16_000, 40_000]).long(OVER_272K),
    Rates::new("gpt-6.2-cyber", [40_000, 2_000, 50_000, 50_000, 200_000]).long(OVER_272K),
    Rates::new("gpt-6.2-sol", [2_000, 100, 2_500, 4_000, 10_000]).long(OVER_272K),
    Rates::new("gpt-6.3-astra", [8_000, 400, 10_000, 16_000, 40_000]).long(OVER_272K),
    Rates::new("o3", [2_000, 500, 2_000, 2_000, 8_000]).fast(175),
    Rates::new("o4-mini", [1_100, 275, 1_100, 1_100, 4_400]),
];

/// What one model costs.
pub(crate) struct Rates {
    model: &'static str,
    /// Thousandths of a dollar for a million tokens of: input, cache reads, cache writes, cache
    /// writes for an extended time, output.
    mills: [u64; 5],
    long: Option<Long>,
    fast_percent: u64,
}

/// The higher rates of a whole response whose input is over a threshold.
#[derive(Clone, Copy)]
struct Long {
    over: u64,
    input_percent: u64,
    output_percent: u64,
}

/// What a response is billed for besides its tokens at the usual rates.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    pub searches: u64,
    pub speed: Speed,
    pub is_regional: bool,
    /// For the tokens of dearer models than the one that answers.
    pub surcharge: Usd,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Speed {
    #[default]
    Usual,
    Fast,
    Ultrafast,
}

impl Rates {
    const fn new(model: &'static str, mills: [u64; 5]) -> Self {
        Self { model, mills, long: None, fast_percent: 200 }
    }

    const fn long(self, long: Long) -> Self {
        Self { long: Some(long), ..self }
    }

    const fn fast(self, fast_percent: u64) -> Self {
        Self { fast_percent, ..self }
    }

    fn price(&self, input_percent: u64, output_percent: u64) -> Price {
        let rate = |mills: u64, percent| Usd::nanos(mills * 10_000 * percent);
        let [inputs @ .., output] = self.mills;
        let [input, read, write, write_long] = inputs.map(|mills| rate(mills, input_percent));
        let mut price = Price::new(input, rate(output, output_percent));
        (price.cache_read, price.cache_write, price.cache_write_long) = (read, write, write_long);
        price
    }

    /// Whether `name` is this model or one of its dated releases.
    fn covers(&self, name: &str) -> bool {
        name.starts_with(self.model) && list(std::slice::from_ref(self)).get(name).is_some()
    }
}

/// The usual rates.
pub(crate) fn list(table: &[Rates]) -> Prices {
    let mut prices = Prices::default();
    table.iter().for_each(|rates| prices.set(rates.model, rates.price(100, 100)));
    prices
}

/// What a response costs beyond its tokens at the usual rates.
pub(super) fn fees(table: &[Rates], reading: &Reading, extras: Extras) -> Usd {
    let flat = Usd::nanos(SEARCH_FEE.as_nanos().saturating_mul(extras.searches)) + extras.surcharge;
    let model = reading.model.as_deref().unwrap_or_default();
    let Some(rates) = table.iter().find(|rates| rates.covers(model)) else { return flat };

    let long = rates.long.filter(|long| reading.tokens.all_input() > long.over);
    let (input, output) = long.map_or((100, 100), |long| (long.input_percent, long.output_percent));
    let speed = match extras.speed {
        Speed::Usual => 100,
        Speed::Fast => rates.fast_percent,
        Speed::Ultrafast => ULTRAFAST_PERCENT,
    };
    let region = if extras.is_regional { REGIONAL_PERCENT } else { 100 };
    let raised = |percent: u64| percent * speed * region / 10_000;
    let cost = rates.price(raised(input), raised(output)).cost(&reading.tokens);
    flat + cost.saturating_sub(rates.price(100, 100).cost(&reading.tokens))
}

/// How much more `tokens` cost on the model that `ran` than on the one that `answers`.
pub(super) fn surcharge(table: &[Rates], ran: &str, answers: &str, tokens: &Tokens) -> Usd {
    if ran == answers {
        return Usd::ZERO;
    }
    let prices = list(table);
    let cost = |model| prices.get(model).unwrap_or_else(|| prices.highest()).cost(tokens);
    cost(ran).saturating_sub(cost(answers))
}
