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
}
