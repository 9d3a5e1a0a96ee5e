//! Which of Claude Code's tools are offered, and what a call of each does.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use sybra_core::backend::RunSpec;
use sybra_core::{Action, Inquiry, Question, ToolCall};

use super::launch;

/// Tools that act on the world. Those that schedule work or move the session are not among them.
const ACTING: [&str; 9] =
    ["Bash", "Read", "Edit", "Write", "NotebookEdit", "Grep", "Glob", "WebFetch", "WebSearch"];

/// Tools that change only the agent's own state. A skill is only text here, since its hooks and its
/// shell are switched off.
const INTERNAL: [&str; 8] = [
    "Agent",
    "AskUserQuestion",
    "Skill",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskUpdate",
    "TodoWrite",
];

pub(super) const EXIT_PLAN: &str = "ExitPlanMode";

pub(super) fn offered(spec: &RunSpec) -> Vec<&'static str> {
    ACTING.into_iter().chain(INTERNAL).chain(spec.plan.then_some(EXIT_PLAN)).collect()
}

/// The folders that give a call's paths their meaning.
#[derive(Clone, Debug, Default)]
pub(super) struct Places {
    pub workdir: PathBuf,
    pub home: PathBuf,
    pub settings: PathBuf,
}

impl Places {
    pub fn call(&self, id: String, tool: String, input: Value) -> ToolCall {
        let action = self.action(&tool, &input).unwrap_or(Action::Other);
        ToolCall::new(id, tool, input, action)
    }

    fn action(&self, tool: &str, input: &Value) -> Option<Action> {
        let text = |key: &str| input[key].as_str();
        match tool {
            "Bash" => {
                Some(Action::Exec { command: text("command")?.into(), dir: self.workdir.clone() })
            }
            "Read" => Some(self.read(vec![self.path(text("file_path")?)])),
            "Glob" => self.search(text("path"), text("pattern")?),
            "Grep" => self.search(text("path"), text("glob").unwrap_or_default()),
            "Edit" | "Write" => Some(self.edit(self.path(text("file_path")?))),
            "NotebookEdit" => Some(self.edit(self.path(text("notebook_path")?))),
            "WebFetch" => Some(Action::Fetch { url: text("url")?.into() }),
            // Such a subagent makes a branch and a worktree, or runs elsewhere.
            "Agent" if !input["isolation"].is_null() => None,
            _ => (tool == EXIT_PLAN || INTERNAL.contains(&tool)).then_some(Action::Internal),
        }
    }

    /// Skills, plans and saved output are the agent's own to read.
    fn read(&self, paths: Vec<PathBuf>) -> Action {
        if paths.iter().all(|path| self.is_own(path, "")) {
            return Action::Internal;
        }
        Action::Read { paths }
    }

    fn edit(&self, path: PathBuf) -> Action {
        if self.is_own(&path, "plans") {
            return Action::Internal;
        }
        Action::Edit { paths: vec![path] }
    }

    /// A search of `folder` for files that match `pattern`, unless the pattern could lead anywhere.
    fn search(&self, folder: Option<&str>, pattern: &str) -> Option<Action> {
        let pattern = pattern.trim();
        let mut alternatives = pattern.split(['{', ',', ' ']).skip(1);
        if pattern.contains("..") || alternatives.any(|start| start.starts_with(['/', '~'])) {
            return None;
        }
        let folder = folder.filter(|folder| !folder.trim().is_empty());
        let mut paths = vec![folder.map_or(self.workdir.clone(), |folder| self.path(folder))];
        paths.extend(pattern.starts_with(['/', '~']).then(|| self.path(pattern)));
        Some(self.read(paths))
    }

    /// A path as Claude Code understands it.
    fn path(&self, text: &str) -> PathBuf {
        let path = Path::new(text.trim());
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    fn is_own(&self, path: &Path, folder: &str) -> bool {
        let roots = [self.settings.join(folder), self.home.join(launch::STATE).join(folder)];
        roots.iter().any(|root| path.starts_with(root))
            && !path.components().any(|part| part == Component::ParentDir)
    }
}

/// What a call wants from a person, if that is not leave to run.
pub(super) fn inquiry(call: &ToolCall) -> Option<Inquiry> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let question = |asked: &Value| {
        let options = asked["options"].as_array().into_iter().flatten();
        Question::new(text(&asked["question"]), options.map(|o| text(&o["label"])).collect())
    };
    match call.tool.as_str() {
        "AskUserQuestion" => Some(Inquiry::Questions(
            call.input["questions"].as_array()?.iter().map(question).collect(),
        )),
        EXIT_PLAN => Some(Inquiry::Plan(text(&call.input["plan"]))),
        _ => None,
    }
}

/// The input of a question's call, with the answers where Claude Code looks for them.
pub(super) fn answered(mut input: Value, answers: Vec<String>) -> Value {
    let questions = input["questions"].as_array().into_iter().flatten();
    let texts = questions.filter_map(|asked| asked["question"].as_str());
    input["answers"] = texts.zip(answers).collect();
    input
}
