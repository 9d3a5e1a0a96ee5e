//! A task as a file: YAML between two lines of `---`, then Markdown.

use std::path::PathBuf;

use super::Task;
use crate::automation::files::{self, Document, Editable, Problem, Source, yaml};
use crate::{Result, Timestamp};

/// The keys of the front matter, in the order that a new file has them.
const KEYS: &[&str] = &[
    "id",
    "title",
    "slug",
    "status",
    "status_reason",
    "task_type",
    "agent_mode",
    "allowed_tools",
    "require_permissions",
    "priority",
    "tags",
    "depends_on",
    "project_id",
    "repo_dir",
    "branch",
    "pr_number",
    "issue",
    "reviewed",
    "due_date",
    "created_at",
    "updated_at",
    "closed_at",
    "agent_session",
    "agent_runs",
    "workflow",
    "monitor_notes",
    "sybra_seen",
];

/// How the names of the files beside a task's end: its plan, the critique of that, and its review.
const SIDECARS: [&str; 3] = ["plan", "plan-critique", "review"];

impl Document for Task {
    const NOUN: &str = "task";
    const EXTENSIONS: &[&str] = &["md"];

    fn is_named(stem: &str) -> bool {
        !stem.rsplit_once('.').is_some_and(|(_, end)| SIDECARS.contains(&end))
    }

    fn parse(source: &Source) -> Result<Self, Vec<Problem>> {
        parse(source).map_err(|problem| vec![problem])
    }
}

fn parse(source: &Source) -> Result<Task, Problem> {
    let [head, _, body] = split(source)?;
    let mut task: Task = yaml::parse::<Option<_>>(source, head)?.unwrap_or_default();
    yaml::refuse_slips(source, head, &task.unknown, KEYS)?;
    let id = source.stem();
    if !task.id.is_empty() && task.id != id {
        let message = format!("the id `{}` differs from the name of the file", task.id);
        return Err(source.problem(yaml::Outline::line(head, "id"), message));
    }
    if task.title.is_empty() {
        return Err(source.problem(yaml::Outline::line(head, "title"), "it needs a `title`"));
    }
    if task.slug.is_empty() {
        task.slug = slug(&task.title);
    }
    (task.id, task.body) = (id, tidy(body));
    (task.file, task.modified) = (source.path.clone(), source.modified);
    Ok(task)
}

impl Editable for Task {
    fn rewrite(&self, old: Option<&Self>, source: &Source) -> Result<String> {
        let Some(old) = old else {
            let head = yaml::patch("", None, self, KEYS)?;
            return Ok(format!("---\n{head}---\n{}", as_body(&self.body)));
        };
        let [head, fence, body] = split(source)?;
        let head = yaml::patch(head, Some(old), self, KEYS)?;
        if self.body == old.body {
            return Ok([&head, fence, body].concat());
        }
        let rest = format!("---\n{}", as_body(&self.body));
        Ok(head + &if fence.contains('\r') { rest.replace('\n', "\r\n") } else { rest })
    }
}

/// The front matter with its opening line, its closing line, and the body.
fn split(source: &Source) -> Result<[&str; 3], Problem> {
    let text = &source.text;
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line))
    });
    let is_fence = |(_, line): &(usize, &str)| line.trim_end() == "---";
    if !lines.find(|(_, line)| !line.trim().is_empty()).is_some_and(|line| is_fence(&line)) {
        return Err(source.problem(1, "a task starts with a line of `---`, and then its keys"));
    }
    let unclosed = || source.problem(1, "no second line of `---` ends the keys that start here");
    let (start, fence) = lines.find(is_fence).ok_or_else(unclosed)?;
    Ok([&text[..start], fence, &text[start + fence.len()..]])
}

/// Text without Windows line ends, or blank lines around it.
pub(super) fn tidy(text: &str) -> String {
    text.replace("\r\n", "\n").trim_start_matches('\n').trim_end().to_owned()
}

fn as_body(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{text}\n") }
}

pub(super) fn slug(title: &str) -> String {
    match format!("{:.40}", slug::slugify(title)).trim_end_matches('-') {
        "" => "task".into(),
        slug => slug.into(),
    }
}

impl Task {
    pub(super) fn sidecars(&self) -> [PathBuf; 3] {
        SIDECARS.map(|name| self.file.with_extension(format!("{name}.md")))
    }

    /// The task with the texts of the files beside it.
    pub(super) async fn with_sidecars(mut self) -> Result<Self> {
        files::blocking(move || {
            let [plan, critique, review] = self.sidecars().map(|path| files::read(&path));
            let text = |it: Option<Source>| it.map(|it| tidy(&it.text)).filter(|it| !it.is_empty());
            (self.plan, self.plan_critique) = (text(plan?), text(critique?));
            self.code_review = text(review?);
            Ok(self)
        })
        .await
    }

    /// When it last changed, as far as is known.
    pub(crate) fn changed_at(&self) -> Timestamp {
        self.updated_at.or(self.created_at).unwrap_or(self.modified)
    }
}
