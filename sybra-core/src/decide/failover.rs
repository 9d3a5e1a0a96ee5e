//! What a run does when its provider is unavailable.

use std::time::Duration;

use crate::model::{Outage, Settings, Timestamp};

/// The least that a run waits, so that a reset time in the past cannot make it spin.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Remedy<T> {
    HandOver(T),
    WaitUntil(Timestamp),
    Escalate,
}

/// `stand_in` is another provider that is healthy and could honour the run.
pub(crate) fn remedy<T>(
    outage: Outage,
    stand_in: Option<T>,
    settings: &Settings,
    now: Timestamp,
) -> Remedy<T> {
    match (stand_in, outage) {
        (Some(other), _) if settings.auto_failover => Remedy::HandOver(other),
        (_, Outage::RateLimited { .. }) if settings.wait_for_reset => {
            Remedy::WaitUntil(lifts_at(outage, settings, now))
        }
        _ => Remedy::Escalate,
    }
}

/// When the provider is worth trying again.
pub(crate) fn lifts_at(outage: Outage, settings: &Settings, now: Timestamp) -> Timestamp {
    match outage {
        Outage::RateLimited { resets_at: Some(time) } if time > now => {
            time.max(now + SHORTEST_WAIT)
        }
        _ => now + settings.outage_cooldown.max(SHORTEST_WAIT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handing_over_comes_first_and_only_a_rate_limit_is_waited_out() {
        let now = Timestamp::from_unix_millis(1_000_000);
        let reset = now + Duration::from_secs(60);
        let limited = Outage::RateLimited { resets_at: Some(reset) };
        let all = Settings { auto_failover: true, wait_for_reset: true, ..Settings::default() };
        assert_eq!(remedy(limited, Some("other"), &Settings::default(), now), Remedy::Escalate);
        assert_eq!(remedy(limited, Some("other"), &all, now), Remedy::HandOver("other"));
        assert_eq!(remedy(limited, None::<()>, &all, now), Remedy::WaitUntil(reset));
        assert_eq!(remedy(Outage::LoggedOut, None::<()>, &all, now), Remedy::Escalate);
    }
}
