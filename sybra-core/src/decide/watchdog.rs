//! Notices a run that is going nowhere: silent, out of time, or failing the same way.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use crate::model::{Escalation, EventKind};

const REPEATS: u32 = 3;

/// An error shorter than this, such as a bare exit code, says too little to match another call's.
const TELLING: usize = 24;

/// The most calls that are remembered while they wait for their results.
const OPEN_CALLS: usize = 1024;

/// Watches the time that a run spends working. Waiting for a person is not such time.
#[derive(Debug)]
pub(crate) struct Watchdog {
    stall_after: Option<Duration>,
    silent_for: Duration,
    /// A hash of each open call, by a hash of its id.
    calls: HashMap<u64, u64>,
    /// A hash of the latest error, and how many results in a row were that error.
    streak: (u64, u32),
}

/// What an event says about tool calls, small enough to pass on once the event itself is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToolStep {
    Called { id: u64, call: u64 },
    Succeeded { id: u64 },
    Failed { id: u64, error: u64, telling: bool },
}

impl ToolStep {
    pub fn of(event: &EventKind) -> Option<Self> {
        Some(match event {
            EventKind::ToolUse { call } => {
                Self::Called { id: hash(&call.id), call: hash(call.summary()) }
            }
            EventKind::ToolResult { id, is_error: false, .. } => Self::Succeeded { id: hash(id) },
            EventKind::ToolResult { id, output, .. } => {
                let error = output.trim();
                Self::Failed { id: hash(id), error: hash(error), telling: error.len() >= TELLING }
            }
            _ => return None,
        })
    }
}

impl Watchdog {
    pub fn new(stall_after: Option<Duration>) -> Self {
        Self { stall_after, silent_for: Duration::ZERO, calls: HashMap::new(), streak: (0, 0) }
    }

    /// Notes that the run has worked for `span` more.
    pub fn worked(&mut self, span: Duration) {
        self.silent_for = self.silent_for.saturating_add(span);
    }

    /// Notes a sign of life, which came `ago`.
    pub fn stirred(&mut self, ago: Duration) {
        self.silent_for = self.silent_for.min(ago);
    }

    /// Forgets what has gone wrong so far, since a person has stepped in.
    pub fn reset(&mut self) {
        (self.silent_for, self.streak) = (Duration::ZERO, (0, 0));
    }

    /// The working time after which the run escalates unless something happens, and the reason.
    pub fn next_alarm(&self, time_left: Option<Duration>) -> Option<(Duration, Escalation)> {
        let stall = self.stall_after.map(|limit| limit.saturating_sub(self.silent_for));
        [(time_left, Escalation::TimedOut), (stall, Escalation::Stalled)]
            .into_iter()
            .filter_map(|(after, reason)| Some((after?, reason)))
            .min_by_key(|(after, _)| *after)
    }

    /// Follows a tool call, and says whether the same error has now come three times running.
    pub fn repeats(&mut self, step: ToolStep) -> bool {
        match step {
            ToolStep::Called { id, call } if self.calls.len() < OPEN_CALLS => {
                self.calls.insert(id, call);
            }
            ToolStep::Called { .. } => {}
            ToolStep::Succeeded { id } => {
                self.calls.remove(&id);
                self.streak = (0, 0);
            }
            ToolStep::Failed { id, error, telling } => {
                let error = hash((error, self.calls.remove(&id).filter(|_| !telling)));
                self.streak = (error, if self.streak.0 == error { self.streak.1 + 1 } else { 1 });
                return self.streak.1 >= REPEATS;
            }
        }
        false
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Action, ToolCall};

    /// Whether the last of these calls, each with its error if it has one, escalates.
    fn escalates(calls: &[(&str, Option<&str>)]) -> bool {
        let mut watchdog = Watchdog::new(None);
        let events = calls.iter().flat_map(|(command, error)| {
            let call = ToolCall::new("1", "Bash", (*command).into(), Action::Other);
            let (output, is_error) = (error.unwrap_or("ok").into(), error.is_some());
            [
                EventKind::ToolUse { call },
                EventKind::ToolResult { id: "1".into(), output, is_error },
            ]
        });
        events.fold(false, |_, event| watchdog.repeats(ToolStep::of(&event).unwrap()))
    }

    #[test]
    fn only_the_same_error_three_times_running_escalates() {
        let (long, bare) = (Some("error: linker `cc` not found"), Some("Exit code 1"));
        assert!(escalates(&[("a", long), ("b", long), ("c", long)]));
        assert!(escalates(&[("a", bare), ("a", bare), ("a", bare)]));
        assert!(!escalates(&[("a", bare), ("b", bare), ("c", bare)]));
        assert!(!escalates(&[("a", long), ("a", long), ("edit", None), ("a", long)]));
    }

    #[test]
    fn the_nearer_of_stall_and_timeout_sounds_first() {
        let minutes = |n: u64| Duration::from_secs(60 * n);
        let mut watchdog = Watchdog::new(Some(minutes(15)));
        watchdog.worked(minutes(10));
        assert_eq!(watchdog.next_alarm(Some(minutes(8))), Some((minutes(5), Escalation::Stalled)));
        watchdog.stirred(minutes(1));
        assert_eq!(watchdog.next_alarm(Some(minutes(8))), Some((minutes(8), Escalation::TimedOut)));
    }
}
