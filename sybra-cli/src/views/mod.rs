//! What the library's data looks like to a person. Nothing here prints.

pub(crate) mod change;
pub(crate) mod request;
pub(crate) mod session;
pub(crate) mod stream;

use std::path::Path;

use jiff::tz::TimeZone;
use sybra::Timestamp;

use crate::output::Line;
use crate::output::style::{DIM, GREEN};

/// `1 file`, `2 files`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// How long ago `time` was, in its largest unit.
pub(crate) fn age(time: Timestamp) -> String {
    match Timestamp::now().since(time).as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `time` on the local clock.
pub(crate) fn clock(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_millisecond(time.unix_millis()).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

/// The heading of a table.
pub(crate) fn heading<const N: usize>(names: [&str; N]) -> [Line; N] {
    names.map(|name| Line::new(DIM, name))
}

/// The paths, with commas between.
pub(crate) fn list(paths: &[impl AsRef<Path>]) -> String {
    paths.iter().map(|path| path.as_ref().to_string_lossy()).collect::<Vec<_>>().join(", ")
}

/// A line that reports success.
pub(crate) fn done(text: impl std::fmt::Display) -> Line {
    Line::new(GREEN, "✓ ").plain(text)
}
