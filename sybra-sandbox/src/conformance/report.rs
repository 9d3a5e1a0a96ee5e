//! What a conformance suite found.

use std::fmt;

/// What became of each case. `Display` gives a line for each.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report {
    cases: Vec<(&'static str, CaseOutcome)>,
}

/// What became of one case.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CaseOutcome {
    /// The backend did as it must.
    Passed,
    /// The case does not apply, for this reason.
    Skipped(String),
    /// The backend did not, or the case could not tell.
    Failed(String),
}

impl Report {
    /// Whether some case ran and none failed.
    pub fn passed(&self) -> bool {
        let outcomes = || self.cases.iter().map(|(_, outcome)| outcome);
        outcomes().any(|outcome| *outcome == CaseOutcome::Passed)
            && !outcomes().any(|outcome| matches!(outcome, CaseOutcome::Failed(_)))
    }

    /// Each case's name and outcome, in the order that they ran.
    pub fn cases(&self) -> impl Iterator<Item = (&str, &CaseOutcome)> {
        self.cases.iter().map(|(name, outcome)| (*name, outcome))
    }
}

impl FromIterator<(&'static str, CaseOutcome)> for Report {
    fn from_iter<I: IntoIterator<Item = (&'static str, CaseOutcome)>>(cases: I) -> Self {
        Self { cases: cases.into_iter().collect() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cases().try_for_each(|(name, outcome)| match outcome {
            CaseOutcome::Passed => writeln!(f, "passed   {name}"),
            CaseOutcome::Skipped(reason) => writeln!(f, "skipped  {name}: {reason}"),
            CaseOutcome::Failed(reason) => writeln!(f, "FAILED   {name}: {reason}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_in_which_nothing_ran_fails() {
        let skipped = ("a", CaseOutcome::Skipped(String::new()));
        assert!(!Report { cases: vec![skipped.clone()] }.passed());
        assert!(Report { cases: vec![skipped, ("b", CaseOutcome::Passed)] }.passed());
    }
}
