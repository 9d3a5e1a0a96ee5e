//! Holds a run to its caps: turns and cost as the gateway reports them, and time.

use std::time::Duration;

use tokio::time::Instant;

use super::{Open, Owner};
use crate::decide::budget::{Admission, Day, TurnId};
use crate::decide::lifecycle::Phase;
use crate::model::{Charge, Escalation, EventKind, Result, Status, Timestamp};

impl Owner {
    /// Gives turns to the model requests that wait, in order, as far as the caps allow.
    pub(super) async fn admit_held(&mut self) -> Result<()> {
        self.held.retain(|request| !request.is_closed());
        while self.life.admits() && !self.held.is_empty() {
            let day = self.day().await?;
            match self.budget.admit(&self.run.usage, &self.run.caps, day) {
                Admission::Admitted(turn) => {
                    let ticket = self.link.ticket(turn);
                    self.held.pop_front().map(|request| request.send(ticket));
                }
                Admission::Wait => break,
                Admission::Exhausted(reason) => self.escalate(reason, self.exhausted(reason, day)),
            }
        }
        Ok(())
    }

    fn exhausted(&self, reason: Escalation, day: Option<Day>) -> String {
        let (usage, cap) = (&self.run.usage, self.run.caps.max_cost.unwrap_or_default());
        match day.filter(|day| day.is_spent()) {
            _ if reason == Escalation::TurnsExhausted => {
                format!("it has reached its cap on turns, {}", usage.turns)
            }
            Some(Day { spent, cap }) => format!("all sessions have spent {spent} of today's {cap}"),
            None => format!("it has spent {} of {cap}", usage.cost),
        }
    }

    pub(super) async fn book(&mut self, turn: TurnId, total: Charge) -> Result<()> {
        let before = self.run.usage.cost;
        self.budget.book(&mut self.run.usage, turn, total);
        if self.run.usage.cost == before {
            return Ok(());
        }
        self.engine.store.spend(Timestamp::now(), before, self.run.usage.cost).await
    }

    pub(super) fn end_turn(&mut self, turn: TurnId) {
        if self.budget.end(&mut self.run.usage, turn) {
            self.emit(EventKind::Usage { usage: self.run.usage });
        }
    }

    async fn day(&self) -> Result<Option<Day>> {
        let Some(cap) = self.engine.settings.daily_cost_cap else { return Ok(None) };
        let (spent, raised) = self.engine.store.spent_today(Timestamp::now()).await?;
        Ok(Some(Day { spent, cap: cap.max(raised.unwrap_or_default()) }))
    }

    /// Raises today's cap, if that is what the run has escalated on.
    pub(super) async fn raise_daily_cap(&self) -> Result<()> {
        match self.day().await? {
            Some(day)
                if day.is_spent()
                    && self.life.escalation() == Some(Escalation::BudgetExhausted) =>
            {
                self.engine.store.raise_daily_cap(Timestamp::now(), day.raised()).await
            }
            _ => Ok(()),
        }
    }

    /// Counts the time since the last call as work, if the run was running.
    pub(super) fn count_time(&mut self) {
        let span = std::mem::replace(&mut self.clock, Instant::now()).elapsed();
        if self.record.status == Status::Running {
            self.run.worked += span;
            self.watchdog.worked(span);
            self.watchdog.stirred(self.link.quiet_for());
        }
    }

    /// How long until something is due.
    pub(super) fn next_alarm(&self) -> Option<Duration> {
        let launch = self.not_before.filter(|_| self.life.phase() == Phase::Queued);
        // The wall clock can jump, or run on while the machine sleeps, so look at it again soon.
        let launch = launch.map(|time| time.since(Timestamp::now()).min(Duration::from_secs(60)));
        let watchdog = self.watchdog_alarm().map(|(after, _)| after);
        self.open.iter().filter_map(Open::time_left).chain(watchdog).chain(launch).min()
    }

    pub(super) async fn sound_alarms(&mut self) -> Result<()> {
        if let Some((Duration::ZERO, reason)) = self.watchdog_alarm() {
            let (what, span) = match reason {
                Escalation::Stalled => ("been silent", self.engine.settings.stall_after),
                _ => ("worked", self.run.caps.timeout),
            };
            let span = jiff::SignedDuration::try_from(span.unwrap_or_default()).unwrap_or_default();
            self.escalate(reason, format!("the agent has {what} for {span:#}"));
        }
        self.deny_overdue().await
    }

    fn watchdog_alarm(&self) -> Option<(Duration, Escalation)> {
        let time_left = self.run.caps.timeout.map(|cap| cap.saturating_sub(self.run.worked));
        self.watchdog.next_alarm(time_left).filter(|_| self.status() == Status::Running)
    }
}
