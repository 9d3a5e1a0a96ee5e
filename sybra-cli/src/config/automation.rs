//! The keys of `config.yaml` that concern tasks, loops and `serve`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use sybra::HostEnv;
use sybra::automation::{AutomationSettings, TaskStatus};

use super::inert::Ignored;
use super::{Config, nonzero, seconds, set};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Monitor {
    enabled: Option<bool>,
    interval_seconds: Option<u64>,
    stuck_human_hours: Option<f64>,
    bottleneck_hours: BTreeMap<Stage, f64>,

    model: Ignored,
    dispatch_limit: Ignored,
    lost_agent_minutes: Ignored,
    failure_rate_threshold: Ignored,
    issue_cooldown_minutes: Ignored,
    issue_label: Ignored,
    issue_repo: Ignored,
}

/// A status, or with `default` all of them.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Stage(Option<TaskStatus>);

impl TryFrom<String> for Stage {
    type Error = sybra::Error;

    fn try_from(name: String) -> sybra::Result<Self> {
        Some(name).filter(|name| name != "default").map(|name| name.parse()).transpose().map(Self)
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SelfMonitor {
    enabled: Option<bool>,

    dry_run: Ignored,
    interval_hours: Ignored,
    judge_model: Ignored,
    synthesizer_model: Ignored,
    judge_parallelism: Ignored,
    max_cost_per_tick_usd: Ignored,
    max_issues_per_run: Ignored,
    max_auto_actions_per_day: Ignored,
    auto_act_categories: Ignored,
    issue_cooldown_hours: Ignored,
    issue_label: Ignored,
    suppression_days: Ignored,
    suppression_threshold: Ignored,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Github {
    enabled: Option<bool>,
}

impl Config {
    /// A folder that is not given from `/` or `~` is in `home`.
    pub fn automation(&self, home: &Path, env: &HostEnv) -> AutomationSettings {
        let dir = |given: Option<&PathBuf>| {
            let in_users = |dir: &PathBuf| Some(env.home()?.join(dir.strip_prefix("~").ok()?));
            given.map(|dir| in_users(dir).unwrap_or_else(|| home.join(dir)))
        };
        let (mut settings, monitor) = (AutomationSettings::default(), &self.monitor);
        let named = env.get_os("SYBRA_TASKS_DIR").map(PathBuf::from);
        settings.tasks_dir = dir(named.as_ref().or(self.tasks_dir.as_ref()));
        settings.projects_dir = dir(self.projects_dir.as_ref());
        settings.clones_dir = dir(self.clones_dir.as_ref());
        settings.loops_dir = dir(self.loop_agents_dir.as_ref());
        settings.skills_dir = dir(self.skills_dir.as_ref());
        settings.time_zone = Some("local".into());
        set(&mut settings.max_concurrent, self.agent.max_concurrent.map(nonzero));
        set(&mut settings.monitor, monitor.enabled);
        set(&mut settings.monitor_interval, monitor.interval_seconds.and_then(seconds));
        set(&mut settings.self_monitor, self.self_monitor.enabled);
        set(&mut settings.watch_pull_requests, self.github.enabled);

        let all = Vec::from_iter(settings.stalled_after.keys().copied());
        let stuck = monitor.stuck_human_hours.map(|hours| (Some(TaskStatus::HumanRequired), hours));
        let mut limits = Vec::from_iter(stuck);
        limits.extend(monitor.bottleneck_hours.iter().map(|(stage, hours)| (stage.0, *hours)));
        limits.sort_by_key(|(status, _)| *status);
        for (status, hours) in limits {
            let limit = Duration::try_from_secs_f64(hours * 3600.0).ok().and_then(nonzero);
            let statuses = status.map_or(all.clone(), |status| vec![status]).into_iter();
            settings.stalled_after.extend(statuses.map(|it| (it, limit.unwrap_or(Duration::MAX))));
        }
        settings
    }
}
