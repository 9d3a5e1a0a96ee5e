//! Tool calls, in terms that hold for every agent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::words;

/// One call of a tool by a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ToolCall {
    /// The agent's id for the call, which its result repeats.
    pub id: String,
    /// The tool's name, such as `Bash`.
    pub tool: String,
    /// The arguments, as the model wrote them.
    pub input: Value,
    /// What the call does.
    pub action: Action,
}

impl ToolCall {
    /// A call of `tool`, which the provider has understood as `action`.
    pub fn new(
        id: impl Into<String>,
        tool: impl Into<String>,
        input: Value,
        action: Action,
    ) -> Self {
        Self { id: id.into(), tool: tool.into(), input, action }
    }

    /// The tool and what it is aimed at, never shortened: `Bash: cargo test`.
    pub fn summary(&self) -> String {
        let target = match &self.action {
            Action::Exec { command, .. } => command.clone(),
            Action::Fetch { url } => url.clone(),
            Action::Read { paths } | Action::Edit { paths } if !paths.is_empty() => {
                paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
            }
            _ => self.input.to_string(),
        };
        format!("{}: {target}", self.tool)
    }
}

/// What a tool call does, whichever agent makes it. Paths are as the sandbox sees them; a relative
/// one starts at the session's tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Runs a shell command.
    Exec {
        /// The whole script, without the `bash -c` that an agent may wrap it in.
        command: String,
        /// The folder it starts in.
        dir: PathBuf,
    },
    /// Reads or searches files.
    Read {
        /// The files, or the folders searched.
        paths: Vec<PathBuf>,
    },
    /// Creates, changes, moves or deletes files.
    Edit {
        /// Every path touched.
        paths: Vec<PathBuf>,
    },
    /// Loads a URL.
    Fetch {
        /// The address.
        url: String,
    },
    /// Changes only the agent's own state: it keeps a to-do list, or starts a subagent whose calls
    /// are asked about in their turn.
    Internal,
    /// Anything else.
    Other,
    /// The agent has said too little to tell. Such a call is red, and no answer to it is remembered.
    Unknown,
}

/// How much harm a call could do. The order is from safest to most dangerous, and there will be no
/// other class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Risk {
    /// Plain reading inside the tree.
    Green,
    /// Ordinary work: writing in the tree, or running a program.
    Yellow,
    /// The network, privileges, mass deletion, or paths outside the tree.
    Red,
}

words!(Risk, "a risk class" { Green = "green", Yellow = "yellow", Red = "red" });
