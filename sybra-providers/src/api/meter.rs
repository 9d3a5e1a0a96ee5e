//! Finds the JSON in a response, streamed or whole, for its API to count.

use sybra_core::backend::{Meter, Reading};

use super::Api;
use crate::stream::{Line, Lines};

/// A longer event or body is abridged, which leaves its counts as they are.
const LIMIT: usize = 2 << 20;

pub(super) struct BodyMeter<A> {
    is_stream: bool,
    lines: Lines,
    api: A,
    reading: Reading,
}

impl<A: Api> BodyMeter<A> {
    pub fn new(content_type: &str) -> Self {
        Self {
            is_stream: !content_type.to_ascii_lowercase().contains("json"),
            lines: Lines::new(LIMIT),
            api: A::default(),
            reading: Reading::default(),
        }
    }
}

impl<A: Api> Meter for BodyMeter<A> {
    fn feed(&mut self, bytes: &[u8]) {
        if self.is_stream {
            self.lines.feed(bytes, |line| count(&mut self.api, line, &mut self.reading));
        } else {
            self.lines.extend(bytes);
        }
    }

    fn finish(&mut self) {
        self.lines.finish(|line| count(&mut self.api, line, &mut self.reading));
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }
}

fn count(api: &mut impl Api, line: Line<'_>, reading: &mut Reading) {
    let bytes = line.bytes.strip_prefix(b"data:").unwrap_or(line.bytes).trim_ascii_start();
    if bytes.starts_with(b"{") {
        api.count(Line { bytes, ..line }, reading);
    }
}
