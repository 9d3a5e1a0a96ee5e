//! What holds for all automation in one state folder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::TaskStatus;

/// The folders and limits of an [`Automation`](super::Automation). Those of its agents are the
/// builder's [`Settings`](crate::Settings).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AutomationSettings {
    /// The most tasks that `serve` works on at once. Default: 3.
    pub max_concurrent: Option<u32>,
    /// The repository of tasks that name none. Default: none.
    pub repository: Option<PathBuf>,
    /// The IANA time zone of schedules that name none, or `local` for the machine's. Default: UTC.
    pub time_zone: Option<String>,
    /// Whether `serve` recovers lost agents and comments on stalled work. Default: yes.
    pub monitor: bool,
    /// How often `serve` looks for stalled work, and at pull requests. Default: 5 minutes.
    pub monitor_interval: Duration,
    /// How long a task can stand in a status before it counts as stalled. In a status that is not
    /// here it never does. Default: 4 hours in `plan-review`, 6 in `in-progress`, 8 in
    /// `human-required`, and 12 in the other statuses of work that has begun.
    pub stalled_after: BTreeMap<TaskStatus, Duration>,
    /// Whether `serve` flags a task that keeps being stopped or failing. Default: yes.
    pub self_monitor: bool,
    /// Whether `serve` follows the pull requests of tasks, through `gh`. Default: yes.
    pub watch_pull_requests: bool,
    /// Default: `tasks` in the state folder.
    pub tasks_dir: Option<PathBuf>,
    /// Default: `projects` in the state folder.
    pub projects_dir: Option<PathBuf>,
    /// Where remote projects are cloned. Default: `clones` in the state folder.
    pub clones_dir: Option<PathBuf>,
    /// Default: `loop-agents` in the state folder.
    pub loops_dir: Option<PathBuf>,
    /// Holds the text of each `/name` in a loop's prompt. Default: `skills` in the state folder.
    pub skills_dir: Option<PathBuf>,
}

impl Default for AutomationSettings {
    fn default() -> Self {
        let hours = [
            (TaskStatus::PlanReview, 4),
            (TaskStatus::InProgress, 6),
            (TaskStatus::HumanRequired, 8),
            (TaskStatus::Planning, 12),
            (TaskStatus::InReview, 12),
            (TaskStatus::Testing, 12),
            (TaskStatus::TestPlanReview, 12),
        ];
        Self {
            max_concurrent: Some(3),
            repository: None,
            time_zone: None,
            monitor: true,
            monitor_interval: Duration::from_mins(5),
            stalled_after: hours
                .map(|(status, hours)| (status, Duration::from_hours(hours)))
                .into(),
            self_monitor: true,
            watch_pull_requests: true,
            tasks_dir: None,
            projects_dir: None,
            clones_dir: None,
            loops_dir: None,
            skills_dir: None,
        }
    }
}
