//! The life of a run: what each thing that happens does to its status.

use crate::backend::Outcome;
use crate::model::{Error, ErrorKind, Escalation, Mode, Outage, Status};

/// Where one run stands. The owner reports what happens, and acts on the phase and the ending.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lifecycle {
    mode: Mode,
    phase: Phase,
    escalation: Option<Escalation>,
    ending: Option<Ending>,
    /// How many messages the current process has been handed.
    handed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// There is no process, and none is wanted. This is the status unless the run is escalated.
    Over(Status),
    /// A process is wanted.
    Queued,
    Working,
    /// An interactive agent is alive and has nothing to do.
    Resting,
}

/// Why the process is to end.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    Finished,
    Failed(Error),
    Unavailable(Outage),
    Stopped,
    /// The owner is leaving, or another command needs the session to itself.
    Released,
    /// The jail was taken away.
    Lost,
}

impl Lifecycle {
    /// A run as its record left it, with no process.
    pub fn at_rest(mode: Mode, status: Status, escalation: Option<Escalation>) -> Self {
        let is_cut = !status.is_settled() || status == Status::Escalated;
        let phase = Phase::Over(if is_cut { Status::Interrupted } else { status });
        let escalation = escalation.filter(|_| status == Status::Escalated);
        Self { mode, phase, escalation, ending: None, handed: 0 }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn escalation(&self) -> Option<Escalation> {
        self.escalation
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Over(_)) && self.ending.is_none()
    }

    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Working | Phase::Resting)
    }

    /// Whether a model request may be considered at all.
    pub fn admits(&self) -> bool {
        self.is_live() && self.escalation.is_none() && self.ending.is_none()
    }

    /// The status, given whether any request waits for a person.
    pub fn status(&self, asking: bool) -> Status {
        match self.phase {
            _ if self.escalation.is_some() => Status::Escalated,
            Phase::Over(status) => status,
            Phase::Queued => Status::Queued,
            _ if asking => Status::AwaitingInput,
            Phase::Working => Status::Running,
            Phase::Resting => Status::Idle,
        }
    }

    /// A person has sent a message. That answers any escalation but a cap.
    pub fn messaged(&mut self) {
        if !self.escalation.is_some_and(Escalation::is_cap) {
            self.resume();
        }
    }

    /// A person has said to go on.
    pub fn resume(&mut self) {
        self.escalation = None;
        if let Phase::Over(_) = self.phase {
            self.phase = Phase::Queued;
        }
    }

    /// A process has been started.
    pub fn launched(&mut self) {
        (self.phase, self.handed) = (Phase::Working, 0);
    }

    /// The process has been handed a message.
    pub fn handed(&mut self) {
        self.handed += 1;
        self.working();
    }

    pub fn working(&mut self) {
        if self.phase == Phase::Resting {
            self.phase = Phase::Working;
        }
    }

    /// The agent has shown a sign of life, so it has not stalled after all.
    pub fn stirred(&mut self) {
        self.escalation.take_if(|reason| *reason == Escalation::Stalled);
    }

    /// The first reason stands until it is answered.
    pub fn escalate(&mut self, reason: Escalation) {
        if self.ending.is_none() {
            self.escalation.get_or_insert(reason);
        }
    }

    /// The agent has nothing left to do for the first `taken` messages. Returns whether that
    /// settles the run, which it does not while another message is on its way.
    pub fn settled(&mut self, outcome: &Outcome, taken: u64) -> bool {
        if !self.is_live() || self.ending.is_some() {
            return false;
        }
        match (outcome, self.mode) {
            (Outcome::Unavailable(outage), _) => self.end(Ending::Unavailable(*outage)),
            (Outcome::Failed(error), Mode::Headless) => self.end(Ending::Failed(error.clone())),
            _ if taken < self.handed => return false,
            (_, mode) => {
                // Finished work needs no more money or time, but a failure still wants a look.
                self.escalation.take_if(|reason| reason.is_cap() || *reason == Escalation::Stalled);
                self.phase = Phase::Resting;
                if mode == Mode::Headless {
                    self.end(Ending::Finished);
                }
            }
        }
        true
    }

    /// The provider's driver has returned. A person may quit an interactive agent at any time.
    pub fn exited(&mut self, result: Result<(), Error>) {
        self.end(match (result, self.phase, self.mode) {
            (_, Phase::Resting, _) | (Ok(()), _, Mode::Interactive) => Ending::Finished,
            (Err(error), ..) => Ending::Failed(error),
            (Ok(()), ..) => Ending::Failed(
                Error::new(ErrorKind::Agent, "the agent exited before it had finished")
                    .with_hint("read the session's log, then continue it"),
            ),
        });
    }

    /// Asks for the end. The first reason stands, except that a stop overrides all.
    pub fn end(&mut self, ending: Ending) {
        if ending == Ending::Stopped {
            (self.ending, self.escalation) = (Some(ending), None);
        } else {
            self.ending.get_or_insert(ending);
        }
    }

    /// The jail has turned out to be gone, which is the true cause of any ending but a stop.
    pub fn lost(&mut self) -> Ending {
        self.ending.take_if(|ending| *ending != Ending::Stopped);
        self.ending.get_or_insert(Ending::Lost).clone()
    }

    /// The process is gone and the work is saved.
    pub fn ended(&mut self) {
        let Some(ending) = self.ending.take() else { return };
        self.phase = Phase::Over(match (ending, self.phase) {
            (Ending::Stopped, _) => Status::Stopped,
            (Ending::Failed(_), _) => Status::Failed,
            (Ending::Released, Phase::Over(status)) => status,
            (Ending::Finished, _) | (Ending::Released, Phase::Resting) => Status::Idle,
            (Ending::Released | Ending::Unavailable(_) | Ending::Lost, _) => Status::Interrupted,
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::decide::seeded;

    fn working(mode: Mode) -> Lifecycle {
        let mut life = Lifecycle::at_rest(mode, Status::Created, None);
        life.messaged();
        life.launched();
        life.handed();
        life
    }

    #[test]
    fn a_message_on_its_way_keeps_the_run_going() {
        let mut life = working(Mode::Headless);
        life.handed();
        assert!(!life.settled(&Outcome::Finished("first".into()), 1));
        assert_eq!((life.status(false), life.ending()), (Status::Running, None));
        assert!(life.settled(&Outcome::Finished("second".into()), 2));
        life.ended();
        assert_eq!(life.status(false), Status::Idle);
    }

    #[test]
    fn an_agent_that_dies_at_a_cap_stays_escalated() {
        let mut life = working(Mode::Headless);
        life.escalate(Escalation::TurnsExhausted);
        life.exited(Ok(()));
        life.ended();
        life.messaged();
        assert_eq!(life.status(false), Status::Escalated);
        life.resume();
        assert_eq!(life.status(false), Status::Queued);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_order_of_events_keeps_the_rules(
            interactive: bool,
            steps in prop::collection::vec((0..14, 0..3_u64), 0..60),
        ) {
            let mut life = working(if interactive { Mode::Interactive } else { Mode::Headless });
            for (step, number) in steps {
                let before = life.clone();
                match step {
                    0 => life.messaged(),
                    1 => life.resume(),
                    2 if life.phase() == Phase::Queued => life.launched(),
                    3 if life.is_live() => life.handed(),
                    4 => life.stirred(),
                    5 if life.is_live() => life.escalate(Escalation::BudgetExhausted),
                    6 if life.is_live() => life.escalate(Escalation::RepeatedFailure),
                    7 => drop(life.settled(&Outcome::Finished(String::new()), number)),
                    8 => drop(life.settled(&Outcome::Unavailable(Outage::Down), number)),
                    9 if life.is_live() => life.exited(Ok(())),
                    10 => life.end(Ending::Stopped),
                    11 => life.end(Ending::Released),
                    _ => life.ended(),
                }
                let status = life.status(false);
                prop_assert_eq!(status == Status::Escalated, life.escalation().is_some());
                prop_assert!(!life.admits() || matches!(status, Status::Running | Status::Idle));
                prop_assert!(!life.is_over() || status.is_settled());
                if before.ending() == Some(&Ending::Stopped) && life.ending().is_none() {
                    prop_assert_eq!(status, Status::Stopped);
                }
                if before.escalation() == Some(Escalation::BudgetExhausted) && life.admits() {
                    prop_assert!(matches!(step, 1 | 7), "only a person or the end lifts a cap");
                }
                if step == 7 && number < before.handed {
                    prop_assert_eq!(&life, &before);
                }
            }
        }
    }
}
