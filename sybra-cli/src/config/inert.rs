//! Blocks of the Go Sybra's `config.yaml` that have no effect here. Their keys are still checked.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// A key of the Go Sybra's, which has no effect.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[schemars(with = "serde_json::Value", extend("deprecated" = true))]
pub(super) struct Ignored(IgnoredAny);

macro_rules! inert {
    ($($name:ident { $($key:ident)+ })+) => {$(
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            $($key: Ignored),+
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
