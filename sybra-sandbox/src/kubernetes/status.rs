//! What a pod's status means.

use serde_json::Value;

/// The reasons for waiting that more waiting does not end.
const HOPELESS: [&str; 6] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
];

#[derive(Debug, PartialEq)]
pub(super) enum Progress {
    Running,
    /// A pod that has no node waits too, since the cluster may be growing one.
    Waiting(Option<String>),
    Failed(String),
}

/// How far `container` has got, by one event of a watch.
pub(super) fn progress(event: &Value, container: &str) -> Progress {
    let pod = &event["object"];
    let state = states(pod).find(|(name, _)| *name == container).map_or(&Value::Null, |it| it.1);
    let waiting = &state["waiting"];
    if event["type"] == "DELETED" {
        Progress::Failed(DELETED.into())
    } else if let Some(fate) = fate(pod).filter(|_| !pod.is_null()) {
        Progress::Failed(fate)
    } else if state["running"].is_object() {
        Progress::Running
    } else if HOPELESS.iter().any(|reason| waiting["reason"] == *reason) {
        Progress::Failed(words(waiting).unwrap_or_default())
    } else {
        Progress::Waiting(condition(pod, "PodScheduled", "False").or_else(|| words(waiting)))
    }
}

const DELETED: &str = "it was deleted or evicted";

/// What has ended a pod, if anything has. One that is gone is null.
pub(super) fn fate(pod: &Value) -> Option<String> {
    let is_deleted = pod.is_null() || !pod["metadata"]["deletionTimestamp"].is_null();
    let mut ends = states(pod).map(|(_, state)| &state["terminated"]);
    let crash = ends.find(|end| end["exitCode"].as_i64().is_some_and(|code| code != 0));
    condition(pod, "DisruptionTarget", "True")
        .or_else(|| is_deleted.then(|| DELETED.into()))
        .or_else(|| words(&pod["status"]))
        .or_else(|| {
            crash.map(|end| {
                format!("{} (exit code {})", words(end).unwrap_or_default(), end["exitCode"])
            })
        })
}

/// The name and state of each container.
fn states(pod: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    let lists =
        ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
    lists.into_iter().flatten().flatten().map(|it| (&it["name"], &it["state"]))
}

fn condition(pod: &Value, kind: &str, status: &str) -> Option<String> {
    let mut conditions = pod["status"]["conditions"].as_array()?.iter();
    words(conditions.find(|it| it["type"] == kind && it["status"] == status)?)
}

/// The reason and message of a part of a status, on one line.
fn words(part: &Value) -> Option<String> {
    let said: Vec<_> = ["reason", "message"].iter().filter_map(|key| part[key].as_str()).collect();
    (!said.is_empty()).then(|| said.join(": ").replace('\n', " "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_state(state: Value) -> Value {
        json!({ "status": { "containerStatuses": [{ "name": "jail", "state": state }] } })
    }

    #[test]
    fn a_failed_pull_is_final_and_a_slow_one_is_not() {
        let waiting = |why| json!({ "object": with_state(json!({ "waiting": why })) });
        let slow = waiting(json!({ "reason": "PodInitializing" }));
        assert_eq!(progress(&slow, "jail"), Progress::Waiting(Some("PodInitializing".into())));
        let failed = waiting(json!({ "reason": "ErrImagePull", "message": "not\nfound" }));
        assert_eq!(progress(&failed, "jail"), Progress::Failed("ErrImagePull: not found".into()));
        assert_eq!(progress(&Value::Null, "jail"), Progress::Waiting(None));
    }

    #[test]
    fn an_ended_pod_gives_the_clusters_reason() {
        let killed =
            with_state(json!({ "terminated": { "reason": "OOMKilled", "exitCode": 137 } }));
        assert_eq!(fate(&killed).unwrap(), "OOMKilled (exit code 137)");
        let evicted = json!({ "status": { "reason": "Evicted", "message": "Low on memory." } });
        assert_eq!(fate(&evicted).unwrap(), "Evicted: Low on memory.");
        assert_eq!(fate(&with_state(json!({ "running": {} }))), None);
    }
}
