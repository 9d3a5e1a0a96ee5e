//! Allow patterns, such as `Read`, `Bash(cargo test *)` and `Edit(src/**)`.

mod pattern;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::risk::{self, Scope, wildcard};
use crate::model::{Action, Error, Result, ToolCall};
use pattern::Pattern;

/// The longest rule, in bytes.
const MAX_LENGTH: usize = 4096;

/// A tool, or some of its calls.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    /// The rule as it was written.
    text: String,
    /// The tool's name in lower case. It may have wildcards.
    tool: String,
    pattern: Option<Pattern>,
}

/// Whether `rules` together allow all of `call`. The caller has already excluded red calls.
pub(crate) fn covers(rules: &[Rule], call: &ToolCall, scope: &Scope) -> bool {
    let mut patterns = Vec::new();
    for rule in rules.iter().filter(|rule| rule.applies_to(call)) {
        match &rule.pattern {
            Some(pattern) => patterns.push(pattern),
            None => return true,
        }
    }
    if patterns.is_empty() {
        return false;
    }
    match &call.action {
        Action::Exec { .. } => risk::survey(call, scope)
            .is_within(|words| patterns.iter().any(|pattern| pattern.fits_command(words))),
        Action::Read { paths } | Action::Edit { paths } => {
            let fits = |path: &Path| patterns.iter().any(|pattern| pattern.fits_path(path, scope));
            !paths.is_empty() && paths.iter().all(|path| fits(path))
        }
        Action::Fetch { url } => patterns.iter().any(|pattern| pattern.fits_url(url)),
        Action::Internal | Action::Other | Action::Unknown => false,
    }
}

impl Rule {
    /// Whether this is exactly `tool`, with no wildcard or pattern.
    pub fn names(&self, tool: &str) -> bool {
        !self.text.contains(['*', '(']) && self.tool == tool.to_lowercase()
    }

    /// Whether `call`, or any command or path in it, matches.
    pub fn concerns(&self, call: &ToolCall, scope: &Scope) -> bool {
        self.applies_to(call)
            && self.pattern.as_ref().is_none_or(|pattern| match &call.action {
                Action::Exec { .. } => {
                    risk::survey(call, scope).has_command(|words| pattern.fits_command(words))
                }
                Action::Read { paths } | Action::Edit { paths } => {
                    paths.iter().any(|path| pattern.fits_path(path, scope))
                }
                Action::Fetch { url } => pattern.fits_url(url),
                Action::Internal | Action::Other | Action::Unknown => false,
            })
    }

    /// Five names stand for an action, whatever an agent calls its tool for that.
    fn applies_to(&self, call: &ToolCall) -> bool {
        match (&*self.tool, &call.action) {
            ("bash", Action::Exec { .. })
            | ("read", Action::Read { .. })
            | ("edit" | "write", Action::Edit { .. })
            | ("webfetch", Action::Fetch { .. }) => true,
            ("read", Action::Edit { .. } | Action::Exec { .. }) => false,
            (tool, _) => wildcard::text(tool, &call.tool.to_lowercase()),
        }
    }
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        parse(text).map_err(|Mistake(cause, hint)| {
            let start: String = text.chars().take(100).collect();
            Error::invalid(format!("{start:?} is not an allow pattern: {cause}")).with_hint(hint)
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// What is wrong with a rule, and what to write instead.
struct Mistake(&'static str, &'static str);

fn parse(text: &str) -> Result<Rule, Mistake> {
    const EXAMPLES: &str =
        "write a tool or a pattern, like Read, Bash(cargo test *) or Edit(src/**)";
    if text.len() > MAX_LENGTH {
        return Err(Mistake("it is longer than 4096 bytes", "end a shorter one with *"));
    }
    let (tool, pattern) = match text.split_once('(') {
        Some((tool, rest)) => {
            let inside =
                rest.strip_suffix(')').ok_or(Mistake("it does not end with `)`", EXAMPLES))?;
            (tool.trim_end(), Some(inside.trim()))
        }
        None => (text, None),
    };
    if tool.is_empty() || !tool.chars().all(|c| c.is_alphanumeric() || "_-.:/*".contains(c)) {
        return Err(Mistake("it does not start with one tool's name", EXAMPLES));
    }
    let tool = tool.to_lowercase();
    let pattern = match (&*tool, pattern) {
        (_, None | Some("*")) => None,
        (_, Some("")) => return Err(Mistake("its brackets are empty", EXAMPLES)),
        ("bash", Some(command)) => Some(Pattern::command(command)?),
        ("read" | "edit" | "write", Some(path)) => Some(Pattern::path(path)?),
        ("webfetch", Some(domain)) => Some(Pattern::domain(domain)?),
        (_, Some(_)) => {
            let cause = "only Bash, Read, Edit, Write and WebFetch take a pattern";
            return Err(Mistake(cause, "name the tool alone, or use one of those"));
        }
    };
    Ok(Rule { text: text.into(), tool, pattern })
}

#[cfg(test)]
mod tests;
