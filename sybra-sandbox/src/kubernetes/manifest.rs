//! The objects that Sybra makes in a cluster: a pod for each jail, and one network policy.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sybra_core::backend::{Access, JailSpec, Mount};
use sybra_core::{Error, ErrorKind, Result};

use super::kubectl::Kubectl;
use super::pod::Note;
use crate::tunnel::{self, LABEL, RELAY, Relay};

/// The container that is filled with the relay and the mounts before the jail starts.
pub(super) const LOADER: &str = "load";

/// The container that commands run in.
pub(super) const JAIL: &str = "jail";

const POLICY: &str = "sybra-closed";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const USER: u32 = 1000;

/// The loader waits for its owner, but not for ever.
const WAIT: &str = r#"left=9000
until [ -e /.sybra/ready ]; do
    [ $((left -= 1)) -gt 0 ] || exit 1
    sleep 0.2 || sleep 1
done"#;

/// What the settings say about every pod.
#[derive(Clone, Debug, Default)]
pub(super) struct Template {
    pub image: Option<String>,
    pub pull_policy: Option<String>,
    pub node_selector: BTreeMap<String, String>,
    pub requests: BTreeMap<String, String>,
    pub limits: BTreeMap<String, String>,
}

impl Template {
    /// The loader sees one volume whole. The jail sees each part of it in the place of a mount,
    /// which is how a copy can be read-only.
    pub fn pod(
        &self,
        note: &Note,
        image: &str,
        relay: &Relay,
        spec: &JailSpec,
        mounts: &[Mount],
    ) -> Value {
        let container = |name, command: &[&str], mounts: Vec<Value>| {
            json!({
                "name": name,
                "image": image,
                "imagePullPolicy": self.pull_policy,
                "command": command,
                "workingDir": "/",
                "volumeMounts": mounts,
                "resources": { "requests": self.requests, "limits": self.limits_for(spec) },
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "capabilities": { "drop": ["ALL"] },
                    "readOnlyRootFilesystem": true,
                },
            })
        };
        let mut nodes = BTreeMap::from([("kubernetes.io/os", "linux")]);
        nodes.extend(relay.architecture().map(|name| ("kubernetes.io/arch", name)));
        nodes.extend(self.node_selector.iter().map(|(label, value)| (&**label, &**value)));
        let low_ports = json!({ "name": "net.ipv4.ip_unprivileged_port_start", "value": "0" });
        let whole = json!({ "name": "files", "mountPath": "/.sybra" });
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": { "name": note.name(), "labels": { MANAGED_BY: "sybra", LABEL: note.id } },
            "spec": {
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": 1,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "nodeSelector": nodes,
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": USER,
                    "runAsGroup": USER,
                    "seccompProfile": { "type": "RuntimeDefault" },
                    "sysctls": tunnel::needs_low_ports(spec).then_some([low_ports]),
                },
                "volumes": [{ "name": "files", "emptyDir": {} }],
                "initContainers": [container(LOADER, &["sh", "-c", &WAIT.replace('$', "$$")], vec![whole])],
                "containers": [container(JAIL, &[RELAY, "init"], parts(mounts))],
            },
        })
    }

    fn limits_for(&self, JailSpec { limits, .. }: &JailSpec) -> BTreeMap<String, String> {
        let mut all = self.limits.clone();
        all.extend(limits.memory.map(|bytes| ("memory".into(), bytes.to_string())));
        all.extend(limits.millicores.map(|share| ("cpu".into(), format!("{share}m"))));
        all
    }
}

/// The copy of each mount is named by its number.
fn parts(mounts: &[Mount]) -> Vec<Value> {
    let own = [
        (RELAY, "relay", Access::Read),
        ("/etc/passwd", "passwd", Access::Read),
        ("/tmp", "tmp", Access::Write),
        ("/var/tmp", "var-tmp", Access::Write),
    ];
    let mut places =
        BTreeMap::from(own.map(|(at, part, access)| (at.into(), (part.into(), access))));
    let copies = mounts.iter().enumerate();
    places.extend(copies.map(|(at, it)| (it.inner.to_string_lossy(), (at.to_string(), it.access))));
    let describe = |(at, (part, access)): (_, (String, _))| json!({ "name": "files", "mountPath": at, "subPath": part, "readOnly": access == Access::Read });
    places.into_iter().map(describe).collect()
}

/// Makes the policy that lets nothing in or out of Sybra's pods, or checks the one that is there.
pub(super) async fn ensure_policy(kubectl: &Kubectl) -> Result<()> {
    let spec = json!({
        "podSelector": { "matchLabels": { MANAGED_BY: "sybra" } },
        "policyTypes": ["Ingress", "Egress"],
    });
    let mut found = kubectl.get("networkpolicy", POLICY).await?;
    if found.is_null() {
        let policy = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": { "name": POLICY },
            "spec": spec,
        });
        let created = kubectl.create("close the network of pods", &policy).await;
        // Another owner can have made it meanwhile.
        found = kubectl.get("networkpolicy", POLICY).await?;
        created.or_else(|error| if found.is_null() { Err(error) } else { Ok(()) })?;
    }
    if found["spec"] == spec {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Sandbox, format!("the network policy {POLICY} has been changed"))
        .with_hint("put it back as dist/rbac.yaml has it"))
}
