//! The command and files that an agent starts with, once their placeholders are filled.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Component, PathBuf};

use sybra_core::backend::{AgentLaunch, Command, RunSpec};
use sybra_core::{Error, Result};

use crate::bundle::Bundle;

const MODEL_URL: &str = "${model_url}";
const MODEL_KEY: &str = "${model_key}";
const FILES: &str = "${files}";
const TREE: &str = "${tree}";

#[derive(Clone)]
pub(super) struct Recipe {
    pub command: Command,
    pub files: BTreeMap<PathBuf, String>,
}

impl Recipe {
    pub fn new(command: Command) -> Self {
        Self { command, files: BTreeMap::new() }
    }

    /// Refuses one that could not work as it is declared.
    pub fn check(&self, agent: &str, has_api: bool) -> Result<()> {
        let words = self.command.args.iter().chain(self.command.env.values());
        let mut texts =
            words.filter_map(|word| word.to_str()).chain(self.files.values().map(|t| &**t));
        let is_told = texts.any(|text| text.contains(MODEL_URL));
        let is_plain = |path: &PathBuf| {
            path.file_name().is_some()
                && path.components().all(|it| matches!(it, Component::Normal(_)))
        };
        let (fault, hint) = match self.files.keys().find(|path| !is_plain(path)) {
            Some(path) => (
                format!("has the file {path:?}, which is not inside {FILES}"),
                "give it a relative path with no `..`".into(),
            ),
            None if has_api && !is_told => (
                "has a model API, but is never told the gateway's address".into(),
                format!("put {MODEL_URL} in one of its arguments, variables or files"),
            ),
            None if is_told && !has_api => (
                format!("is given {MODEL_URL}, but has no model API"),
                "say which API it speaks: anthropic or openai".to_owned(),
            ),
            None => return Ok(()),
        };
        Err(Error::invalid(format!("the provider `{agent}` {fault}")).with_hint(hint))
    }

    /// Writes the files, and gives the command.
    pub async fn prepare(&self, spec: &RunSpec) -> Result<AgentLaunch> {
        let folder = spec.assets.join("files");
        let fill = |text: &str| {
            let text =
                text.replace(MODEL_URL, &spec.model_url).replace(MODEL_KEY, &spec.placeholder_key);
            text.replace(FILES, &folder.to_string_lossy())
                .replace(TREE, &spec.workdir.to_string_lossy())
        };
        let word = |word: &OsString| word.to_str().map_or(word.clone(), |text| fill(text).into());
        let command = Command::new(&spec.install.program)
            .args(self.command.args.iter().map(word))
            .envs(self.command.env.iter().map(|(name, value)| (name, word(value))))
            .dir(&spec.workdir);

        let mut bundle = Bundle::default();
        self.files.iter().for_each(|(path, text)| bundle.add(path, fill(text)));
        Bundle::save(&folder, || bundle).await?;
        Ok(AgentLaunch::new(command))
    }
}

/// Leaves out what the files hold, which can be secret.
impl fmt::Debug for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, files } = self;
        f.debug_struct("Recipe").field("command", command).field("files", &files.keys()).finish()
    }
}
