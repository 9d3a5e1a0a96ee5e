//! Blocks of the Go Sybra's `config.yaml` that have no effect here. Their keys are still checked.

macro_rules! inert {
    ($($name:ident { $($key:ident)+ })+) => {$(
        #[derive(Debug, Default, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            $($key: serde::de::IgnoredAny),+
        }
    )+};
}

inert! {
    Switch { enabled }
    HealthCheck { enabled interval_seconds }
    Audit { enabled retention_days }
    Orchestrator { auto_triage auto_plan }
    Triage { enabled poll_seconds model }
    Renovate { enabled author }
    Todoist { enabled api_token project_id default_project_id poll_seconds }
    Monitor {
        enabled interval_seconds model dispatch_limit lost_agent_minutes stuck_human_hours
        failure_rate_threshold issue_cooldown_minutes issue_label issue_repo bottleneck_hours
    }
    SelfMonitor {
        enabled dry_run interval_hours judge_model synthesizer_model judge_parallelism
        max_cost_per_tick_usd max_issues_per_run max_auto_actions_per_day auto_act_categories
        issue_cooldown_hours issue_label suppression_days suppression_threshold
    }
}
