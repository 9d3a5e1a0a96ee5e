//! Describing a new task, or a change to one.

use std::path::PathBuf;

use super::file::{slug, tidy};
use super::{Priority, Task, TaskStatus, TaskType};
use crate::automation::files::fields;
use crate::{Error, Mode, Result};

/// The most characters in a title.
const TITLE_LIMIT: usize = 500;

/// A task to be [created](super::Tasks::create). It starts as `todo`.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewTask(pub(super) TaskChange);

/// What an [update](super::Tasks::update) sets. An empty text clears its field.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct TaskChange {
    title: Option<String>,
    body: Option<String>,
    pub(super) status: Option<TaskStatus>,
    status_reason: Option<String>,
    task_type: Option<TaskType>,
    mode: Option<Mode>,
    priority: Option<Option<Priority>>,
    tags: Option<Vec<String>>,
    pub(super) depends_on: Option<Vec<String>>,
    allowed_tools: Option<Vec<String>>,
    require_permissions: Option<Option<bool>>,
    project: Option<String>,
    repo_dir: Option<PathBuf>,
    branch: Option<String>,
    pr_number: Option<u64>,
    issue: Option<String>,
    /// The plan, its critique and the review.
    pub(super) sidecars: [Option<String>; 3],
}

impl NewTask {
    /// A task with this title.
    pub fn new(title: impl Into<String>) -> Self {
        Self(TaskChange::default().title(title))
    }

    fn change(&mut self) -> &mut TaskChange {
        &mut self.0
    }
}

/// A new task with all that the change sets, which must include a title.
impl From<TaskChange> for NewTask {
    fn from(change: TaskChange) -> Self {
        Self(change)
    }
}

/// Gives both builders the same setters.
macro_rules! setters {
    ($($(#[$doc:meta])* fn $name:ident($value:ident: $type:ty) { $($field:tt)+ } = $set:expr;)+) => {
        impl NewTask {
            $($(#[$doc])* pub fn $name(mut self, $value: $type) -> Self {
                self.change().$($field)+ = Some($set);
                self
            })+
        }

        impl TaskChange {
            $($(#[$doc])* pub fn $name(mut self, $value: $type) -> Self {
                self.$($field)+ = Some($set);
                self
            })+
        }
    };
}

setters! {
    /// Sets the Markdown that describes the work.
    fn body(text: impl Into<String>) { body } = text.into();
    /// Sets the status, and clears the reason unless one is given too.
    fn status(status: TaskStatus) { status } = status;
    /// Says why the task has its status.
    fn status_reason(text: impl Into<String>) { status_reason } = text.into();
    /// Sets the kind of work.
    fn task_type(kind: TaskType) { task_type } = kind;
    /// Sets how its agent is hosted. The default is that of the settings.
    fn mode(mode: Mode) { mode } = mode;
    /// Sets or clears the priority.
    fn priority(priority: impl Into<Option<Priority>>) { priority } = priority.into();
    /// Replaces the tags.
    fn tags(tags: impl IntoIterator<Item = impl Into<String>>) { tags } = fields::tidy(tags);
    /// Replaces the tasks that must be done first. They must exist, and not lead back to this one.
    fn depends_on(ids: impl IntoIterator<Item = impl Into<String>>) { depends_on } = fields::tidy(ids);
    /// Replaces the tools and patterns that its agent may use unasked.
    fn allowed_tools(rules: impl IntoIterator<Item = impl Into<String>>) { allowed_tools }
        = fields::tidy(rules);
    /// Has every tool call wait for a person, or none. With `None` the settings decide.
    fn require_permissions(all: impl Into<Option<bool>>) { require_permissions } = all.into();
    /// Names its project.
    fn project(id: impl Into<String>) { project } = id.into();
    /// Names the repository that it is done in if it has no project.
    fn repo_dir(dir: impl Into<PathBuf>) { repo_dir } = dir.into();
    /// Names an existing branch for its work to continue.
    fn branch(name: impl Into<String>) { branch } = name.into();
    /// Links a pull request. Zero unlinks it.
    fn pr_number(number: u64) { pr_number } = number;
    /// Links an issue by its address.
    fn issue(url: impl Into<String>) { issue } = url.into();
    /// Sets the plan, which its agent is given.
    fn plan(text: impl Into<String>) { sidecars[0] } = text.into();
    /// Sets the critique of the plan.
    fn plan_critique(text: impl Into<String>) { sidecars[1] } = text.into();
    /// Sets the review of its work.
    fn code_review(text: impl Into<String>) { sidecars[2] } = text.into();
}

impl TaskChange {
    /// Sets the title.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Whether it says where the task is done.
    pub(super) fn has_place(&self) -> bool {
        self.project.is_some() || self.repo_dir.is_some()
    }

    pub(crate) fn apply(&self, task: &mut Task) -> Result<()> {
        fn set<T: Clone>(field: &mut T, value: &Option<T>) {
            value.iter().for_each(|value| field.clone_from(value));
        }
        let text = |it: &Option<String>| {
            it.as_ref().map(|it| Some(it.trim().to_owned()).filter(|it| !it.is_empty()))
        };
        let one_line = |title: &String| title.split_whitespace().collect::<Vec<_>>().join(" ");
        set(&mut task.title, &self.title.as_ref().map(one_line));
        if task.title.is_empty() {
            return Err(
                Error::invalid("a task needs a title").with_hint("say what it is in a line")
            );
        }
        if self.title.is_some() && task.title.chars().count() > TITLE_LIMIT {
            return Err(Error::invalid(format!("the title is over {TITLE_LIMIT} characters"))
                .with_hint("put the details in the body"));
        }
        if task.slug.is_empty() {
            task.slug = slug(&task.title);
        }
        if let Some(status) = self.status.filter(|status| *status != task.status) {
            task.move_to(status, None);
        }
        set(&mut task.body, &self.body.as_deref().map(tidy));
        set(&mut task.status_reason, &text(&self.status_reason));
        set(&mut task.task_type, &self.task_type);
        set(&mut task.agent_mode, &self.mode);
        set(&mut task.priority, &self.priority);
        set(&mut task.tags, &self.tags);
        set(&mut task.depends_on, &self.depends_on);
        set(&mut task.allowed_tools, &self.allowed_tools);
        set(&mut task.require_permissions, &self.require_permissions);
        set(&mut task.project_id, &text(&self.project));
        set(&mut task.repo_dir, &self.repo_dir.clone().map(|it| Some(it).filter(|it| it != "")));
        set(&mut task.branch, &text(&self.branch));
        set(&mut task.pr_number, &self.pr_number.map(|it| Some(it).filter(|it| *it > 0)));
        set(&mut task.issue, &text(&self.issue));
        Ok(())
    }
}
