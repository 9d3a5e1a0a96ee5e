//! Turns what a meter reads into what a turn is charged.

use super::{Charge, Model, Turn};
use crate::backend::{Meter, Reading};

/// What an estimate assumes.
const BYTES_PER_TOKEN: u64 = 4;

/// The most input that an estimate assumes. A request that is larger is mostly images and
/// documents, whose size says little about their tokens.
const ESTIMATED_INPUT_LIMIT: u64 = 200_000;

/// The account of one admitted request.
pub(super) struct Bill {
    turn: Box<dyn Turn>,
    model: Model,
    /// The model that the request named.
    requested: String,
    request_bytes: u64,
    meter: Option<Box<dyn Meter>>,
    booked: Option<Charge>,
}

impl Bill {
    pub(super) fn new(turn: Box<dyn Turn>, model: Model, requested: String, size: usize) -> Self {
        Self { turn, model, requested, request_bytes: size as u64, meter: None, booked: None }
    }

    /// Notes that the upstream has accepted the request, which makes it a turn.
    pub(super) async fn open(&mut self, content_type: &str) {
        self.meter = Some(self.model.route.meter(content_type));
        self.book(Charge::default()).await;
    }

    /// Counts the next bytes of the reply, and returns once they count against the caps.
    pub(super) async fn count(&mut self, bytes: &[u8]) {
        self.turn.progress();
        let Some(meter) = &mut self.meter else { return };
        meter.feed(bytes);
        let reading = meter.reading();
        if reading.complete || reading.tokens != Default::default() {
            let charge = charge(&self.model, &self.requested, reading);
            self.book(charge).await;
        }
    }

    /// Books the final count, or an estimate if the reply never gave one.
    pub(super) async fn close(mut self) {
        let mut reading = self.meter.take().map_or_else(Reading::default, |mut meter| {
            meter.finish();
            meter.reading().clone()
        });
        let tokens = &mut reading.tokens;
        if !reading.complete {
            if tokens.all_input() == 0 {
                tokens.input = estimate(self.request_bytes).min(ESTIMATED_INPUT_LIMIT);
            }
            tokens.output = tokens.output.max(estimate(reading.generated_bytes));
        }
        let mut charge = charge(&self.model, &self.requested, &reading);
        charge.estimated |= !reading.complete;
        self.book(charge).await;
    }

    async fn book(&mut self, charge: Charge) {
        if self.booked.replace(charge) != Some(charge) {
            self.turn.book(charge).await;
        }
    }
}

fn charge(model: &Model, requested: &str, reading: &Reading) -> Charge {
    let mut names = reading.model.as_deref().into_iter().chain([requested]);
    let price = names.find_map(|name| model.prices.get(name));
    let cost = price.unwrap_or_else(|| model.prices.highest()).cost(&reading.tokens);
    Charge { tokens: reading.tokens, cost: cost + reading.fees, estimated: price.is_none() }
}

fn estimate(bytes: u64) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN)
}
