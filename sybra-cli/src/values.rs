//! Reads the values of arguments: spans of time, moments, caps and texts.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, civil};
use sybra::{Caps, Error, ErrorKind, Escalation, Result, Timestamp, Usd};
use tokio::io::AsyncReadExt;

use crate::failure::io_error;

/// The most that is read from standard input or a file that an argument names.
const INPUT_LIMIT: u64 = 64 << 20;

/// One of the library's types, with its hint kept in the message.
pub(crate) fn parsed<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error| format!("{error:#}"))
}

/// Seconds, or a span such as `90s`, `10m`, `1h30m` or `7d`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let span = || {
        let span: Span = text.trim().parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    let seconds = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds.or_else(span).ok_or_else(|| "write seconds, or a span like 90s, 10m or 2h".into())
}

/// A span before now, a timestamp, or a date or time on the local clock.
pub(crate) fn moment(text: &str) -> Result<Timestamp, String> {
    let local = || {
        let time =
            text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?;
        Some(Timestamp::from_unix_millis(time.timestamp().as_millisecond()))
    };
    let ago = duration(text).ok().map(|span| Timestamp::now() - span);
    let moment = ago.or_else(|| text.parse().ok()).or_else(local);
    moment.ok_or_else(|| "write a span like 24h or 7d, or a date like 2027-01-31".into())
}

/// The cap that answers an escalation.
pub(crate) fn cap(reason: Option<Escalation>, typed: &str) -> Result<Caps, String> {
    Ok(match reason {
        Some(Escalation::TurnsExhausted) => Caps::default().max_turns(turn_cap(typed)?),
        Some(Escalation::TimedOut) => Caps::default().timeout(time_cap(typed)?),
        _ => Caps::default().max_cost(cost_cap(typed)?),
    })
}

pub(crate) fn cost_cap(text: &str) -> Result<Usd, String> {
    above_zero(parsed(text)?)
}

pub(crate) fn turn_cap(text: &str) -> Result<u32, String> {
    above_zero(text.trim().parse().map_err(|_| "write a whole number")?)
}

pub(crate) fn time_cap(text: &str) -> Result<Duration, String> {
    above_zero(duration(text)?)
}

fn above_zero<T: Default + PartialEq>(cap: T) -> Result<T, String> {
    if cap == T::default() { Err("a cap of zero would allow nothing".into()) } else { Ok(cap) }
}

/// `argument`, or all of standard input if it is `-`.
pub(crate) async fn text_or_stdin(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    read_text(tokio::io::stdin(), "standard input").await
}

/// The JSON in a file.
pub(crate) async fn json_file(path: &Path) -> Result<serde_json::Value> {
    let name = path.display().to_string();
    serde_json::from_str(&text_file(path).await?).map_err(|cause| {
        Error::invalid(format!("{name} is not JSON: {cause}")).with_hint("correct the file")
    })
}

/// The text in a file, without any byte order mark.
pub(crate) async fn text_file(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let file = tokio::fs::File::open(path).await.map_err(io_error(format_args!("read {name}")));
    let text = read_text(file.map_err(|error| error.with_hint("check the path"))?, &name).await?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

async fn read_text(source: impl AsyncReadExt + Unpin, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    let read = source.take(INPUT_LIMIT + 1).read_to_end(&mut bytes).await;
    if read.map_err(io_error(format_args!("read {name}")))? as u64 > INPUT_LIMIT {
        return Err(Error::new(ErrorKind::TooLarge, format!("{name} is over 64 MiB"))
            .with_hint("put long text in a file of the repository, and name that"));
    }
    String::from_utf8(bytes).map_err(|_| {
        Error::invalid(format!("{name} is not UTF-8 text")).with_hint("convert it with `iconv`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_seconds_or_a_span() {
        for (text, seconds) in [
            ("90", 90.0),
            ("0.5", 0.5),
            ("90s", 90.0),
            ("10m", 600.0),
            ("1h30m", 5400.0),
            ("1d", 86400.0),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "-1", "-5m", "soon", "inf", "NaN", "1 month"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_moment_is_a_span_a_date_or_a_timestamp() {
        assert_eq!(moment("1970-01-01T00:00:01Z"), Ok(Timestamp::from_unix_millis(1000)));
        assert!(moment("2020-01-31").unwrap() < moment("7d").unwrap());
        assert!(moment("31/01/2020").is_err());
    }
}
