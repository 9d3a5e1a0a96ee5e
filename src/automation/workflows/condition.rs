//! The tests that triggers and branches make.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::automation::files::fields::{word, words};
use crate::automation::files::yaml::{fold, unknown};
use crate::automation::{Priority, Task, TaskStatus, TaskType};

/// A workflow's variables.
pub(crate) type Variables = BTreeMap<String, String>;

/// The variable that holds what is the matter with a pull request.
pub(crate) const PULL_ISSUE: &str = "pr.issue_kind";

/// Each field, with its values if it has only a few.
const FIELDS: [(&str, &[&str]); 12] = [
    ("task.id", &[]),
    ("task.title", &[]),
    ("task.status", TaskStatus::WORDS),
    ("task.tags", &[]),
    ("task.agent_mode", &["headless", "interactive"]),
    ("task.task_type", TaskType::WORDS),
    ("task.priority", Priority::WORDS),
    ("task.project_id", &[]),
    ("task.branch", &[]),
    ("task.pr_number", &[]),
    ("task.reviewed", &["true", "false"]),
    (PULL_ISSUE, &["conflict", "ci_failure", "ready_to_merge"]),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Condition {
    pub field: String,
    operator: Operator,
    #[serde(default, deserialize_with = "word")]
    #[cfg_attr(feature = "schema", schemars(extend("type" = ["string", "number", "boolean"])))]
    value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equals,
    NotEquals,
    Contains,
    NotContains,
    In,
    NotIn,
    Exists,
}

words!(Operator, "an operator" {
    Equals = "equals",
    NotEquals = "not_equals",
    Contains = "contains",
    NotContains = "not_contains",
    In = "in",
    NotIn = "not_in",
    Exists = "exists",
});

impl Condition {
    pub fn holds(&self, task: &Task, variables: &Variables) -> bool {
        let actual = self.read(task, variables).unwrap_or_default();
        let is_word = self.words().is_some_and(|words| !words.is_empty());
        let is_one = || {
            self.values().any(|it| if is_word { fold(it) == fold(&actual) } else { it == actual })
        };
        match self.operator {
            Operator::Equals | Operator::In => is_one(),
            Operator::NotEquals | Operator::NotIn => !is_one(),
            Operator::Contains => actual.contains(&self.value),
            Operator::NotContains => !actual.contains(&self.value),
            Operator::Exists => !actual.is_empty(),
        }
    }

    /// The key that is wrong, and how.
    pub fn mistake(&self) -> Option<(&'static str, String)> {
        let Self { field, operator, .. } = self;
        let words = match self.words() {
            None if field.starts_with("vars.") => return None,
            None => return Some(("field", unknown(field, "a field", &FIELDS.map(|it| it.0)))),
            Some([]) => return None,
            Some(words) => words,
        };
        if matches!(operator, Operator::Contains | Operator::NotContains) {
            return Some(("operator", format!("`{field}` is one word; use `equals` or `in`")));
        }
        let is_known =
            |value: &&str| value.is_empty() || words.iter().any(|it| fold(it) == fold(value));
        let wrong =
            self.values().find(|value| *operator != Operator::Exists && !is_known(value))?;
        Some(("value", unknown(wrong, &format!("a value of `{field}`"), words)))
    }

    fn words(&self) -> Option<&'static [&'static str]> {
        FIELDS.iter().find(|(field, _)| *field == self.field).map(|(_, words)| *words)
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        let is_list = matches!(self.operator, Operator::In | Operator::NotIn);
        self.value.split(move |c| is_list && c == ',').map(str::trim)
    }

    fn read(&self, task: &Task, variables: &Variables) -> Option<String> {
        Some(match &*self.field {
            "task.id" => task.id.clone(),
            "task.title" => task.title.clone(),
            "task.status" => task.status.to_string(),
            "task.tags" => task.tags.join(","),
            "task.agent_mode" => task.agent_mode.to_string(),
            "task.task_type" => task.task_type.to_string(),
            "task.priority" => task.priority?.to_string(),
            "task.project_id" => task.project_id.clone()?,
            "task.branch" => task.branch.clone()?,
            "task.pr_number" => task.pr_number?.to_string(),
            "task.reviewed" => task.reviewed.to_string(),
            field => variables.get(field.strip_prefix("vars.").unwrap_or(field))?.clone(),
        })
    }
}
