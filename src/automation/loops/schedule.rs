//! When a loop is due. There is no clock here: the time is always given.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;

use crate::Timestamp;

/// A last tick that is further ahead than this shows that the clock has been set back.
const CLOCK_SLACK: Duration = Duration::from_hours(1);

#[derive(Clone, Debug)]
pub(super) enum Schedule {
    Every(Duration),
    At(Box<Cron>, TimeZone),
}

impl Schedule {
    /// Five fields, read as Vixie cron reads them. A time that the clocks skip happens when they have
    /// moved, and one that they repeat happens once.
    pub fn cron(pattern: &str, zone: TimeZone) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(pattern);
        let schedule = cron.map(|cron| Self::At(Box::new(cron), zone)).ok();
        schedule.filter(|it| it.after(Timestamp::default()).is_some()).ok_or_else(|| {
            format!("`{pattern}` is not a schedule; write minute, hour, day, month and weekday, as in `0 9 * * 1-5`")
        })
    }

    /// When the tick after the one at `last` is due, which is in the past if it was missed.
    pub fn due(&self, last: Timestamp, now: Timestamp) -> Option<Timestamp> {
        if last.since(now) > CLOCK_SLACK { Some(now) } else { self.after(last) }
    }

    /// What counts as the last tick once one has run at `now`, so that missed ticks become one and
    /// a late one shifts nothing.
    pub fn ticked(&self, last: Timestamp, now: Timestamp) -> Timestamp {
        let Self::Every(interval) = self else { return now };
        let lateness = now.since(last).as_millis() % interval.as_millis();
        now - Duration::from_millis(lateness as u64)
    }

    /// What counts as the last tick of a loop that has no history and was written at `written`.
    pub fn origin(&self, written: Timestamp) -> Timestamp {
        match self {
            Self::Every(interval) => written - *interval,
            Self::At(..) => written,
        }
    }

    fn after(&self, last: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Every(interval) => Some(last + *interval),
            Self::At(cron, zone) => {
                let last =
                    jiff::Timestamp::from_second(last.unix_millis().div_euclid(1000)).ok()?;
                let next =
                    cron.find_next_occurrence(&last.to_zoned_datetime(zone.clone()), false).ok()?;
                Some(Timestamp::from_unix_millis(next.timestamp().as_millisecond()))
            }
        }
    }
}

pub(super) fn zone(name: &str) -> Result<TimeZone, String> {
    if name.eq_ignore_ascii_case("local") {
        return Ok(TimeZone::system());
    }
    TimeZone::get(name)
        .or_else(|_| TimeZone::posix(name))
        .map_err(|_| format!("`{name}` is not a time zone; write it like Europe/Warsaw"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Timestamp {
        format!("2027-{text}:00Z").parse().unwrap()
    }

    fn warsaw(pattern: &str) -> Schedule {
        Schedule::cron(pattern, zone("Europe/Warsaw").unwrap()).unwrap()
    }

    /// The ticks of a scheduler that looks once a minute in each of the `awake` stretches.
    fn ticks(schedule: &Schedule, awake: &[(&str, &str)]) -> Vec<String> {
        let (mut last, mut ticks) = (time(awake[0].0), Vec::new());
        for (from, until) in awake {
            let mut now = time(from);
            while now < time(until) {
                if schedule.due(last, now).unwrap() <= now {
                    last = schedule.ticked(last, now);
                    ticks.push(now.to_string()[5..16].to_owned());
                }
                now = now + Duration::from_mins(1);
            }
        }
        ticks
    }

    const SPRING: [(&str, &str); 1] = [("03-26T12:00", "03-29T12:00")];
    const AUTUMN: [(&str, &str); 1] = [("10-29T12:00", "11-01T12:00")];

    #[test]
    fn nine_stays_nine_when_the_clocks_move() {
        let nine = warsaw("0 9 * * *");
        assert_eq!(ticks(&nine, &SPRING), ["03-27T08:00", "03-28T07:00", "03-29T07:00"]);
        assert_eq!(ticks(&nine, &AUTUMN), ["10-30T07:00", "10-31T08:00", "11-01T08:00"]);
    }

    #[test]
    fn a_time_that_is_skipped_or_repeated_happens_once() {
        let night = warsaw("30 2 * * *");
        assert_eq!(ticks(&night, &SPRING), ["03-27T01:30", "03-28T01:00", "03-29T00:30"]);
        assert_eq!(ticks(&night, &AUTUMN), ["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
        assert_eq!(ticks(&warsaw("0 * * * *"), &AUTUMN).len(), 71);
    }

    #[test]
    fn missed_ticks_become_one_and_shift_nothing() {
        let awake = [("01-01T00:00", "01-01T00:40"), ("01-05T10:10", "01-05T11:01")];
        let expected = ["01-01T00:30", "01-05T10:10", "01-05T10:30", "01-05T11:00"];
        assert_eq!(ticks(&Schedule::Every(Duration::from_mins(30)), &awake), expected);
        assert_eq!(ticks(&warsaw("*/30 * * * *"), &awake), expected);
    }

    #[test]
    fn a_clock_that_is_set_back_stops_nothing() {
        let awake = [("06-01T00:00", "06-01T00:31"), ("01-01T00:00", "01-01T00:31")];
        let found = ticks(&Schedule::Every(Duration::from_mins(30)), &awake);
        assert_eq!(found, ["06-01T00:30", "01-01T00:00", "01-01T00:30"]);
    }

    #[test]
    fn a_schedule_of_seconds_or_of_no_day_is_refused() {
        for pattern in ["* * * * * *", "0 9 30 2 *", "nine"] {
            assert!(Schedule::cron(pattern, TimeZone::UTC).is_err(), "{pattern}");
        }
    }
}
