//! Caps: which model requests are admitted, and how a cap is raised.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::{Caps, Charge, Error, Escalation, Result, Usage, Usd};

/// The model requests that are in flight, each with what it has been charged so far.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    in_flight: BTreeMap<TurnId, Option<Charge>>,
    admitted: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TurnId(u64);

/// What all sessions have spent today, and may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Day {
    pub spent: Usd,
    pub cap: Usd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Admitted(TurnId),
    /// The last turns are reserved by requests that may yet fail and give them back.
    Wait,
    Exhausted(Escalation),
}

impl Budget {
    /// Reserves a turn for one request, if the caps allow.
    pub fn admit(&mut self, usage: &Usage, caps: &Caps, day: Option<Day>) -> Admission {
        if caps.max_cost.is_some_and(|cap| usage.cost >= cap) || day.is_some_and(Day::is_spent) {
            return Admission::Exhausted(Escalation::BudgetExhausted);
        }
        let reserved = self.in_flight.values().filter(|charge| charge.is_none()).count();
        match caps.max_turns.map(|cap| cap.saturating_sub(usage.turns) as usize) {
            Some(0) => Admission::Exhausted(Escalation::TurnsExhausted),
            Some(left) if left <= reserved => Admission::Wait,
            _ => {
                self.admitted += 1;
                self.in_flight.insert(TurnId(self.admitted), None);
                Admission::Admitted(TurnId(self.admitted))
            }
        }
    }

    /// Replaces a request's charge in `usage`. Its first charge makes it a turn.
    pub fn book(&mut self, usage: &mut Usage, turn: TurnId, total: Charge) {
        let Some(charge) = self.in_flight.get_mut(&turn) else { return };
        usage.turns = usage.turns.saturating_add(charge.is_none().into());
        let before = charge.replace(total).unwrap_or_default();
        let replace = |sum: &mut u64, count: fn(&Charge) -> u64| {
            *sum = sum.saturating_sub(count(&before)).saturating_add(count(&total));
        };
        replace(&mut usage.input_tokens, |charge| charge.tokens.all_input());
        replace(&mut usage.cached_tokens, |charge| charge.tokens.cache_read);
        replace(&mut usage.output_tokens, |charge| charge.tokens.output);
        usage.cost = usage.cost.saturating_sub(before.cost) + total.cost;
    }

    /// Ends a request, and says whether it was a turn.
    pub fn end(&mut self, usage: &mut Usage, turn: TurnId) -> bool {
        let charge = self.in_flight.remove(&turn).flatten();
        usage.cost_estimated |= charge.is_some_and(|charge| charge.estimated);
        charge.is_some()
    }
}

impl Day {
    pub fn is_spent(self) -> bool {
        self.spent >= self.cap
    }

    /// The cap after a person has said to continue.
    pub fn raised(self) -> Usd {
        more_money(self.cap.max(self.spent))
    }
}

/// Each exhausted cap, raised to one and a half times the larger of cap and use.
pub(crate) fn raised(caps: Caps, usage: &Usage, worked: Duration) -> Caps {
    fn raise<T: Ord + Copy>(cap: Option<T>, used: T, more: fn(T) -> T) -> Option<T> {
        cap.map(|cap| if used >= cap { more(used) } else { cap })
    }
    Caps {
        max_cost: raise(caps.max_cost, usage.cost, more_money),
        max_turns: raise(caps.max_turns, usage.turns, |n| n.saturating_add(n.div_ceil(2).max(1))),
        timeout: raise(caps.timeout, worked, |time| time.saturating_add(time / 2)),
    }
}

/// Refuses a new cap that is already used up.
pub(crate) fn check_room(caps: Caps, usage: &Usage, worked: Duration) -> Result<()> {
    let used = if caps.max_cost.is_some_and(|cap| cap <= usage.cost) {
        format!("spent {}", usage.cost)
    } else if caps.max_turns.is_some_and(|cap| cap <= usage.turns) {
        format!("taken {} turns", usage.turns)
    } else if caps.timeout.is_some_and(|cap| cap <= worked) {
        format!("worked for {} seconds", worked.as_secs())
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the run has already {used}, so that limit leaves no room"))
        .with_hint("a limit counts from the start of the run: give a higher one"))
}

fn more_money(amount: Usd) -> Usd {
    if amount == Usd::ZERO {
        Usd::cents(1)
    } else {
        amount + Usd::nanos(amount.as_nanos().div_ceil(2))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::decide::seeded;

    #[test]
    fn only_exhausted_caps_rise() {
        let caps = Caps::default().max_cost(Usd::cents(10)).max_turns(20);
        let usage = Usage { cost: Usd::dollars(1), turns: 3, ..Usage::default() };
        assert_eq!(raised(caps, &usage, Duration::ZERO), caps.max_cost(Usd::cents(150)));
        assert_eq!(raised(caps.max_turns(3), &usage, Duration::ZERO).max_turns, Some(5));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_order_of_requests_passes_a_cap(
            max_turns in 0..8_u32,
            max_cents in 0..200_u64,
            steps in prop::collection::vec((0..3, any::<prop::sample::Index>(), 0..60_u64), 0..80),
        ) {
            let caps = Caps::default().max_cost(Usd::cents(max_cents)).max_turns(max_turns);
            let (mut budget, mut usage) = (Budget::default(), Usage::default());
            let (mut open, mut charged) = (Vec::new(), BTreeMap::new());
            for (step, which, cents) in steps {
                if step == 0 || open.is_empty() {
                    let has_room = usage.cost < Usd::cents(max_cents) && usage.turns < max_turns;
                    match budget.admit(&usage, &caps, None) {
                        Admission::Admitted(turn) => {
                            prop_assert!(has_room);
                            open.push(turn);
                        }
                        Admission::Wait => prop_assert!(has_room && !open.is_empty()),
                        Admission::Exhausted(_) => prop_assert!(!has_room),
                    }
                } else if step == 1 {
                    let (turn, cost) = (*which.get(&open), Usd::cents(cents));
                    budget.book(&mut usage, turn, Charge { cost, ..Charge::default() });
                    charged.insert(turn, cost);
                } else {
                    let turn = open.swap_remove(which.index(open.len()));
                    prop_assert_eq!(budget.end(&mut usage, turn), charged.contains_key(&turn));
                }
                prop_assert!(usage.turns <= max_turns);
                prop_assert_eq!(usage.turns as usize, charged.len());
                prop_assert_eq!(usage.cost, charged.values().copied().sum());
            }
            let more = raised(caps, &usage, Duration::ZERO);
            prop_assert!(check_room(more, &usage, Duration::ZERO).is_ok());
        }
    }
}
