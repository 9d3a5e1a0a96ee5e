//! What an agent's tool calls do, as far as it tells.

use std::path::{Component, Path, PathBuf};

use agent_client_protocol_schema::v1::{
    self as acp, ContentBlock, ToolCallContent, ToolCallUpdateFields, ToolKind,
};
use serde_json::{Value, json};
use sybra_core::{Action, ToolCall};

use crate::TOOL_SERVER;

/// The protocol leaves a tool's arguments to the agent. These are the usual names.
const PATH_KEYS: [&str; 5] = ["path", "file_path", "filePath", "filepath", "absolute_path"];
const FOLDER_KEYS: [&str; 4] = ["workdir", "directory", "dir_path", "cwd"];

/// All that an agent has said of one call.
#[derive(Clone)]
pub(super) struct Call {
    told: acp::ToolCall,
    /// The title that it was announced with. Later ones can be the model's words.
    first_title: Option<String>,
}

impl Call {
    pub fn announced(told: acp::ToolCall) -> Self {
        Self { first_title: Some(told.title.clone()), told }
    }

    pub fn unannounced(id: acp::ToolCallId) -> Self {
        Self { told: acp::ToolCall::new(id, ""), first_title: None }
    }

    pub fn update(&mut self, fields: ToolCallUpdateFields) {
        self.told.update(fields);
    }

    /// The call as a request for permission puts it, which can leave out what was said before.
    pub fn with(&self, mut fields: ToolCallUpdateFields) -> Self {
        let mut call = self.clone();
        if let (Some(Value::Object(old)), Some(Value::Object(new))) =
            (call.told.raw_input.clone(), &mut fields.raw_input)
        {
            *new = old.into_iter().chain(std::mem::take(new)).collect();
        }
        call.told.locations.extend(fields.locations.take().into_iter().flatten());
        call.update(fields);
        call
    }

    /// Whether the gateway will ask about it.
    pub fn is_host_tool(&self) -> bool {
        let prefixes = [format!("{TOOL_SERVER}_"), format!("mcp__{TOOL_SERVER}__")];
        let is_word = |rest: &str| rest.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        let fits =
            |name: &str| prefixes.iter().any(|it| name.strip_prefix(it).is_some_and(is_word));
        self.told.kind == ToolKind::Other && self.name().is_some_and(fits)
    }

    pub fn understood(&self, tree: &Path) -> ToolCall {
        let action = self.action(tree).unwrap_or(Action::Unknown);
        let tool = match action {
            Action::Exec { .. } => "Bash",
            Action::Read { .. } => "Read",
            Action::Edit { .. } => "Edit",
            Action::Fetch { .. } => "WebFetch",
            _ => self.name().unwrap_or(&self.told.title),
        };
        let input = self.input().cloned().unwrap_or_else(|| json!({ "title": self.told.title }));
        ToolCall::new(self.told.tool_call_id.to_string(), tool, input, action)
    }

    /// What the model is shown of its result.
    pub fn output(&self) -> String {
        let texts = self.told.content.iter().filter_map(|content| match content {
            ToolCallContent::Content(content) => text_of(&content.content),
            _ => None,
        });
        match (texts.collect::<Vec<_>>().join("\n"), &self.told.raw_output) {
            (text, Some(Value::String(raw))) if text.is_empty() => raw.clone(),
            (text, Some(raw)) if text.is_empty() => raw.to_string(),
            (text, _) => text,
        }
    }

    fn name(&self) -> Option<&str> {
        self.told.name.as_deref().or(self.first_title.as_deref())
    }

    fn input(&self) -> Option<&Value> {
        self.told.raw_input.as_ref().filter(|input| !input.is_null() && **input != json!({}))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.input()?[key].as_str().filter(|text| !text.trim().is_empty())
    }

    /// `None` if too little was said to tell. A title is for people, and proves nothing.
    fn action(&self, tree: &Path) -> Option<Action> {
        let paths = self.paths(tree);
        Some(match self.told.kind {
            ToolKind::Execute => {
                let dir = FOLDER_KEYS.iter().find_map(|key| self.text(key));
                let dir = dir.map_or(tree.to_owned(), |dir| tree.join(dir));
                Action::Exec { command: self.command()?, dir }
            }
            ToolKind::Search if leaves_its_folder(self.input()?) => Action::Other,
            ToolKind::Search if paths.is_empty() => Action::Read { paths: vec![tree.to_owned()] },
            ToolKind::Read | ToolKind::Search if !paths.is_empty() => Action::Read { paths },
            ToolKind::Edit | ToolKind::Delete if !paths.is_empty() => Action::Edit { paths },
            ToolKind::Move if paths.len() > 1 => Action::Edit { paths },
            ToolKind::Fetch => Action::Fetch { url: self.text("url")?.into() },
            ToolKind::Think | ToolKind::Other if paths.iter().all(|path| is_within(path, tree)) => {
                self.input().map(|_| Action::Other)?
            }
            _ => return None,
        })
    }

    fn command(&self) -> Option<String> {
        let Some(words) = self.input()?["command"].as_array().filter(|it| !it.is_empty()) else {
            return self.text("command").map(str::to_owned);
        };
        match words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?[..] {
            [shell, "-c" | "-lc", script] if Path::new(shell).ends_with("bash") => {
                Some(script.into())
            }
            ref words => shlex::try_join(words.iter().copied()).ok(),
        }
    }

    fn paths(&self, tree: &Path) -> Vec<PathBuf> {
        let located = self.told.locations.iter().map(|location| &*location.path);
        let changed = self.told.content.iter().filter_map(|content| match content {
            ToolCallContent::Diff(diff) => Some(&*diff.path),
            _ => None,
        });
        let named = PATH_KEYS.iter().filter_map(|key| self.text(key)).map(Path::new);
        let all = located.chain(changed).chain(named);
        // The agent may take `~` for its home, which is not in the tree.
        let place =
            |path: &Path| if path.starts_with("~") { Path::new("/") } else { tree }.join(path);
        let mut paths: Vec<_> = all.map(place).collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

pub(super) fn text_of(block: &ContentBlock) -> Option<&str> {
    match block {
        ContentBlock::Text(content) => Some(&content.text),
        _ => None,
    }
}

fn is_within(path: &Path, tree: &Path) -> bool {
    path.starts_with(tree) && !path.components().any(|part| part == Component::ParentDir)
}

/// Whether an argument of a search, such as a glob, could name something outside the folder searched.
fn leaves_its_folder(input: &Value) -> bool {
    let others =
        input.as_object().into_iter().flatten().filter(|(key, _)| !PATH_KEYS.contains(&&***key));
    let mut texts = others.filter_map(|(_, value)| value.as_str());
    texts.any(|text| text.starts_with(['/', '~']) || text.contains("../"))
}
