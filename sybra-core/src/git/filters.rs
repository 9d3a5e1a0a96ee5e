//! Keeping the user's filters away from files that an agent has written.
//!
//! Git runs a filter's command in the tree that it is writing, so a command such as `sh clean.sh`
//! would run the version in that tree, and whatever that loads.

use std::path::Path;

use super::{Git, GitSettings};

/// The settings of a filter that hold a command.
pub(crate) const FILTER_STEPS: [&str; 3] = ["clean", "smudge", "process"];

/// Goes ahead of a filter's command.
const GO_HOME: &str = r#"cd "$SYBRA_FILTER_HOME" || exit
export GIT_WORK_TREE="$SYBRA_FILTER_HOME"; unset GIT_INDEX_FILE
"#;

impl Git {
    /// Runs the filters of `settings` in the user's `checkout`, whichever tree is being written.
    pub fn filtering_in(self, checkout: &Path, settings: &GitSettings) -> Self {
        let commands = keys(settings, &FILTER_STEPS)
            .filter_map(|key| Some((format!("{GO_HOME}{}", settings.get(&key)?), key)));
        let git = self.env("SYBRA_FILTER_HOME", checkout);
        commands.fold(git, |git, (command, key)| git.config(&key, command))
    }

    /// Runs none of the filters of `settings`.
    pub fn without_filters(self, settings: &GitSettings) -> Self {
        let all = keys(settings, &FILTER_STEPS).chain(keys(settings, &["required"]));
        all.fold(self, |git, key| git.config(&key, ""))
    }
}

fn keys(settings: &GitSettings, names: &[&str]) -> impl Iterator<Item = String> {
    let filters = settings.subsections("filter").into_iter();
    filters.flat_map(move |filter| names.iter().map(move |name| format!("filter.{filter}.{name}")))
}
