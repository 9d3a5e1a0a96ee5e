//! The flags that set a task's fields.

use std::path::PathBuf;

use clap::Args;
use sybra::automation::{Priority, TaskChange, TaskStatus, TaskType};
use sybra::{Mode, Result};

use crate::values::{parsed, text_file, text_or_stdin};

#[derive(Debug, Args)]
pub(super) struct Fields {
    /// The work, in Markdown, or `-` to read it from standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// new, todo, planning, plan-review, in-progress, in-review, testing, test-plan-review,
    /// human-required, done or cancelled
    #[arg(long, value_parser = parsed::<TaskStatus>)]
    status: Option<TaskStatus>,
    /// Why it has that status
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    status_reason: Option<String>,
    /// headless or interactive
    #[arg(long, value_parser = parsed::<Mode>)]
    mode: Option<Mode>,
    /// normal, debug, research or chat
    #[arg(long = "type", value_name = "TYPE", value_parser = parsed::<TaskType>)]
    kind: Option<TaskType>,
    /// low, medium, high or urgent; empty for none
    #[arg(long, value_parser = priority)]
    priority: Option<Blank<Priority>>,
    /// All its tags, with commas between
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tags: Option<Vec<String>>,
    /// All the tasks that must be done first, with commas between
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    depends_on: Option<Vec<String>>,
    /// A tool or pattern that its agent may use unasked; repeatable, and replaces the list
    #[arg(long, value_name = "RULE", visible_alias = "allowed-tools")]
    allow: Option<Vec<String>>,
    /// Whether every tool call waits for a person (true), or none does (false)
    #[arg(long, value_name = "BOOL")]
    require_permissions: Option<bool>,
    /// The project that it is done in
    #[arg(long, value_name = "OWNER/REPO")]
    pub project: Option<String>,
    /// An existing branch for its work to continue
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Its pull request
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// The issue that it answers
    #[arg(long, value_name = "URL")]
    issue: Option<String>,
    /// The plan, which its agent is given
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    plan: Option<String>,
    /// The same from a file
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    plan_file: Option<PathBuf>,
    /// A critique of the plan
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    plan_critique: Option<String>,
    /// The same from a file
    #[arg(long, value_name = "FILE", conflicts_with = "plan_critique")]
    plan_critique_file: Option<PathBuf>,
    /// A review of its work
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    code_review: Option<String>,
    /// The same from a file
    #[arg(long, value_name = "FILE", conflicts_with = "code_review")]
    code_review_file: Option<PathBuf>,
}

/// A value, or an empty argument that clears it.
#[derive(Clone, Debug)]
struct Blank<T>(Option<T>);

fn priority(text: &str) -> Result<Blank<Priority>, String> {
    Some(text).filter(|text| !text.is_empty()).map(parsed).transpose().map(Blank)
}

impl Fields {
    pub async fn into_change(self, title: Option<String>) -> Result<TaskChange> {
        type C = TaskChange;
        let text = async |given: Option<String>, file: Option<PathBuf>| match file {
            Some(file) => text_file(&file).await.map(Some),
            None => Ok(given),
        };
        let mut it = title.into_iter().fold(C::default(), C::title);
        if let Some(body) = self.body {
            it = it.body(text_or_stdin(body).await?);
        }
        it = self.status.into_iter().fold(it, C::status);
        it = self.status_reason.into_iter().fold(it, C::status_reason);
        it = self.mode.into_iter().fold(it, C::mode);
        it = self.kind.into_iter().fold(it, C::task_type);
        it = self.priority.map(|it| it.0).into_iter().fold(it, C::priority);
        it = self.tags.into_iter().fold(it, C::tags);
        it = self.depends_on.into_iter().fold(it, C::depends_on);
        it = self.allow.into_iter().fold(it, C::allowed_tools);
        it = self.require_permissions.into_iter().fold(it, C::require_permissions);
        it = self.project.into_iter().fold(it, C::project);
        it = self.branch.into_iter().fold(it, C::branch);
        it = self.pr.into_iter().fold(it, C::pr_number);
        it = self.issue.into_iter().fold(it, C::issue);
        it = text(self.plan, self.plan_file).await?.into_iter().fold(it, C::plan);
        it = text(self.plan_critique, self.plan_critique_file)
            .await?
            .into_iter()
            .fold(it, C::plan_critique);
        Ok(text(self.code_review, self.code_review_file)
            .await?
            .into_iter()
            .fold(it, C::code_review))
    }
}
