//! The settings of the sandboxes that run an image.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use sybra::sandboxes::{Container, Kubernetes};
use sybra::{Builder, HostEnv};

use super::Config;
use super::scalars::unless_blank;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Cluster {
    #[serde(deserialize_with = "unless_blank")]
    context: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    namespace: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    image_pull_policy: Option<String>,
    node_selector: BTreeMap<String, String>,
    requests: BTreeMap<String, String>,
    limits: BTreeMap<String, String>,
    start_timeout_seconds: Option<u64>,
    network_policy_enforced: bool,
}

impl Config {
    /// `builder`, with those sandboxes as they are set up here.
    pub fn with_engines(&self, builder: Builder, env: &HostEnv) -> Builder {
        builder.sandbox(self.container(env)).sandbox(self.kubernetes(env))
    }

    fn container(&self, env: &HostEnv) -> Container {
        let mut it = self.sandbox.image.iter().fold(Container::new(env), Container::image);
        it = self.sandbox.engine.iter().fold(it, Container::engine);
        self.sandbox.relay.iter().fold(it, Container::relay)
    }

    fn kubernetes(&self, env: &HostEnv) -> Kubernetes {
        let cluster = &self.sandbox.kubernetes;
        let mut it = self.sandbox.image.iter().fold(Kubernetes::new(env), Kubernetes::image);
        it = self.sandbox.relay.iter().fold(it, Kubernetes::relay);
        it = cluster.context.iter().fold(it, Kubernetes::context);
        it = cluster.namespace.iter().fold(it, Kubernetes::namespace);
        it = cluster.image_pull_policy.iter().fold(it, Kubernetes::image_pull_policy);
        it = cluster.node_selector.iter().fold(it, |it, (key, to)| it.node_selector(key, to));
        it = cluster.requests.iter().fold(it, |it, (key, to)| it.request(key, to));
        it = cluster.limits.iter().fold(it, |it, (key, to)| it.limit(key, to));
        let timeout = cluster.start_timeout_seconds.filter(|seconds| *seconds > 0);
        it = timeout.map(Duration::from_secs).into_iter().fold(it, Kubernetes::start_timeout);
        if cluster.network_policy_enforced { it.network_policy_is_enforced() } else { it }
    }
}
