//! Collects what the parts of a call would do, and keeps the worst.

use std::fmt::Display;

use super::Assessment;
use crate::model::Risk;

/// The most characters of the agent's text that a reason quotes.
const MAX_QUOTE: usize = 60;

/// The findings on one call.
#[derive(Debug, Default)]
pub(in crate::decide) struct Survey {
    worst: Option<(Level, String)>,
    refusal: Option<String>,
    /// The words of every command found, wrapped ones included.
    commands: Vec<Vec<String>>,
    /// The commands now being looked into, outermost first.
    open: Vec<usize>,
    /// For each finding that needs permission, the commands that it is part of.
    needs: Vec<Vec<usize>>,
}

/// How serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Green,
    /// Yellow, but with no effect of its own to allow: an `if`, or `timeout` around a command.
    Framing,
    Yellow,
    Red,
}

impl Survey {
    /// Whether `test` holds for the words of any command.
    pub fn has_command(&self, test: impl Fn(&[String]) -> bool) -> bool {
        self.commands.iter().any(|words| test(words))
    }

    /// Whether some command is `allowed`, and all that happens outside such commands is green.
    pub fn is_within(&self, allowed: impl Fn(&[String]) -> bool) -> bool {
        let allowed: Vec<bool> = self.commands.iter().map(|words| allowed(words)).collect();
        allowed.contains(&true)
            && self.needs.iter().all(|commands| commands.iter().any(|&index| allowed[index]))
    }

    /// Findings up to the matching [`leave`](Self::leave) are part of this command.
    pub(super) fn enter(&mut self, words: Vec<String>) {
        self.open.push(self.commands.len());
        self.commands.push(words);
    }

    pub(super) fn leave(&mut self) {
        self.open.pop();
    }

    /// Records a finding. The first at the worst level gives the reason.
    pub(super) fn note(&mut self, level: Level, reason: impl Display) {
        if level >= Level::Yellow && self.needs.last() != Some(&self.open) {
            self.needs.push(self.open.clone());
        }
        if self.worst.as_ref().is_none_or(|(worst, _)| level > *worst) {
            self.worst = Some((level, reason.to_string()));
        }
    }

    /// Records a finding about `subject`, which is the agent's own text.
    pub(super) fn found(&mut self, level: Level, subject: &str, predicate: &str) {
        self.note(level, format_args!("`{}` {predicate}", Quote(subject)));
    }

    /// Records a push that no answer can allow.
    pub(super) fn refuse_push(&mut self, branch: &str) {
        let refusal = format!("pushing to the protected branch `{branch}` is never allowed");
        self.note(Level::Red, &refusal);
        self.refusal.get_or_insert(refusal);
    }

    pub(super) fn into_assessment(self) -> Assessment {
        let (level, reason) =
            self.worst.unwrap_or_else(|| (Level::Green, "only reads inside the tree".into()));
        let risk = match level {
            Level::Green => Risk::Green,
            Level::Framing | Level::Yellow => Risk::Yellow,
            Level::Red => Risk::Red,
        };
        Assessment { risk, reason, refusal: self.refusal }
    }
}

/// The start of a text, on one line.
struct Quote<'a>(&'a str);

impl Display for Quote<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.chars().take(MAX_QUOTE + 1).enumerate().try_for_each(|(index, c)| {
            if index == MAX_QUOTE || c.is_control() { '…' } else { c }.fmt(f)
        })
    }
}
