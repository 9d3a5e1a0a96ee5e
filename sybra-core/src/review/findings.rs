//! What verdicts add up to, and how they and line comments are put to an agent.

use std::fmt::Write;

use crate::model::{Comment, Error, ErrorKind, Result, Ruling, Verdict};
use crate::store::ReviewRecord;

/// Passes if every required reviewer passed, and each of the others passed or abstained.
pub(crate) fn check_verdicts(verdicts: &[Verdict], required: &[String]) -> Result<()> {
    let excused = |v: &Verdict| v.ruling == Ruling::Abstained && !required.contains(&v.reviewer);
    let Some(verdict) = verdicts.iter().find(|verdict| !verdict.passed() && !excused(verdict))
    else {
        return Ok(());
    };
    let (what, hint) = match verdict.ruling {
        Ruling::Failed => {
            ("rejects the change", "send the findings to the agent, then review again")
        }
        Ruling::Abstained => ("is required and cannot judge", "give it something to judge by"),
        _ => ("broke, which is not a pass", "fix the cause, then review again"),
    };
    let why = verdict.summary.lines().next().unwrap_or_default();
    let message = format!("the reviewer `{}` {what}: {why:.500}", verdict.reviewer);
    Err(Error::new(ErrorKind::Rejected, message).with_hint(hint))
}

/// The message that asks an agent to fix what reviewers found, if any of them failed the change.
pub(crate) fn findings_message(verdicts: &[Verdict]) -> Option<String> {
    let mut found = String::new();
    for verdict in verdicts.iter().filter(|verdict| verdict.ruling == Ruling::Failed) {
        let Verdict { reviewer, summary, comments, .. } = verdict;
        write!(found, "\n\n## {reviewer}\n\n{summary}\n{}", bullets(comments)).ok();
    }
    (!found.is_empty())
        .then(|| format!("Your change did not pass review. Fix the following.{found}"))
}

/// Empties the queue of line comments into one batch of text, if it has any.
pub(crate) fn drain_comments(record: &mut ReviewRecord) -> Option<String> {
    let comments = std::mem::take(&mut record.comments);
    (!comments.is_empty())
        .then(|| format!("Review comments on your change:\n{}", bullets(&comments)))
}

fn bullets(comments: &[Comment]) -> String {
    comments
        .iter()
        .map(|comment| format!("\n- {}", comment.to_string().replace('\n', "\n  ")))
        .collect()
}
