//! Gives each tool call a risk class.
//!
//! Green comes only from allowlists, red is searched for everywhere, and the worst part decides.
//! The class only says whether a person is asked: the sandbox is what contains the call.

mod place;
mod programs;
mod shell;
mod survey;
pub(super) mod wildcard;

use std::path::PathBuf;

use crate::model::{Action, Risk, ToolCall};
use place::Access;
pub(super) use place::resolve;
use survey::Level;
pub(super) use survey::Survey;

/// The class of `call`, and why.
pub(crate) fn assess(call: &ToolCall, scope: &Scope) -> Assessment {
    survey(call, scope).into_assessment()
}

/// What a session may treat as its own. Paths are absolute, as the sandbox sees them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    /// The session's tree.
    pub tree: PathBuf,
    /// Private temp folders. Using one is yellow, though it is outside the tree.
    pub scratch: Vec<PathBuf>,
    /// Branches that may never be pushed to, besides `main` and `master`.
    pub protected_branches: Vec<String>,
    /// Names of files or folders that hold agent settings. Writing them is red.
    pub settings: Vec<String>,
}

/// The verdict on one call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Assessment {
    /// The class of its worst part.
    pub risk: Risk,
    /// A few words on that part, for a person.
    pub reason: String,
    /// Why the call is refused without asking, if it is.
    pub refusal: Option<String>,
}

/// Everything that `call` would do.
pub(super) fn survey(call: &ToolCall, scope: &Scope) -> Survey {
    let mut survey = Survey::default();
    match &call.action {
        Action::Exec { command, dir } => return shell::survey(command, dir, scope),
        Action::Read { paths } => survey_files(&mut survey, paths, Access::Read, scope),
        Action::Edit { paths } => {
            survey_files(&mut survey, paths, Access::Write, scope);
            survey.note(Level::Yellow, "changes files");
        }
        Action::Fetch { .. } => survey.found(Level::Red, &call.tool, "reaches the network"),
        Action::Internal => survey.note(Level::Green, "changes only the agent's own state"),
        Action::Other => survey.found(Level::Yellow, &call.tool, "may do more than read"),
        Action::Unknown => survey.found(Level::Red, &call.tool, "could do anything"),
    }
    survey
}

fn survey_files(survey: &mut Survey, paths: &[PathBuf], access: Access, scope: &Scope) {
    for path in paths {
        if let Some((level, why)) = place::judge(&resolve(&scope.tree, path), access, scope) {
            survey.found(level, &path.to_string_lossy(), why);
        }
    }
}

#[cfg(test)]
pub(super) mod tests;
