//! The sandbox whose jails are pods.

mod archive;
mod kubectl;
mod manifest;
mod pod;
mod status;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sybra_core::backend::{Access, Jail, JailSpec, Sandbox, SandboxCapabilities};
use sybra_core::{Error, ErrorKind, HostEnv, Result};
use tokio::sync::OnceCell;

use self::kubectl::{Cluster, Kubectl};
use self::manifest::Template;
use self::pod::{Note, Pod};
use crate::failure::off_runtime;
use crate::probe;
use crate::tunnel::{self, Relay, TunnelJail};

const NOTE: &str = "pod.json";

/// The [`Sandbox`] named `kubernetes`. It runs `kubectl`, and so uses the user's kubeconfig.
///
/// Each jail is one pod of an image that has `sh`, `git` and the agent. The pod meets the
/// `restricted` security standard, holds no token, and gets copies of its mounts. All traffic goes
/// through the API server, so the owner needs no inbound port. The session's worktree stays on the
/// host, where the platform's own sandbox looks after it.
///
/// ```
/// # use sybra_core::HostEnv;
/// let sandbox = sybra_sandbox::Kubernetes::new(&HostEnv::capture())
///     .image("registry.example/agents:1")
///     .namespace("sybra")
///     .node_selector("pool", "agents")
///     .request("cpu", "2")
///     .limit("memory", "8Gi");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Kubernetes {
    env: HostEnv,
    context: Option<String>,
    namespace: Option<String>,
    template: Template,
    relay: Option<PathBuf>,
    start_timeout: Duration,
    is_network_closed: bool,
    companion: Arc<dyn Sandbox>,
    known: Arc<Known>,
}

/// What is found out once. A clone that is given another setting starts afresh.
#[derive(Default)]
struct Known {
    cluster: OnceCell<Cluster>,
    works: OnceCell<()>,
}

impl Kubernetes {
    /// A sandbox that finds `kubectl` through `env`, and runs it with those variables.
    pub fn new(env: &HostEnv) -> Self {
        Self {
            env: env.clone(),
            context: None,
            namespace: None,
            template: Template::default(),
            relay: None,
            start_timeout: Duration::from_secs(300),
            is_network_closed: false,
            companion: crate::native(env),
            known: Arc::default(),
        }
    }

    /// The image. There is no default, and no jail opens without one.
    pub fn image(self, image: impl Into<String>) -> Self {
        self.with(|it| it.template.image = Some(image.into()))
    }

    /// `Always`, `IfNotPresent` or `Never`. The default is the cluster's.
    pub fn image_pull_policy(self, policy: impl Into<String>) -> Self {
        self.with(|it| it.template.pull_policy = Some(policy.into()))
    }

    /// The context of the kubeconfig. The default is the one that is current at the first jail.
    pub fn context(self, name: impl Into<String>) -> Self {
        self.with(|it| it.context = Some(name.into()))
    }

    /// The namespace. The default is the context's.
    pub fn namespace(self, name: impl Into<String>) -> Self {
        self.with(|it| it.namespace = Some(name.into()))
    }

    /// Adds a label that a pod's node must have. It must always be Linux on the relay's processor.
    pub fn node_selector(self, label: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|it| set(&mut it.template.node_selector, label, value))
    }

    /// Has each pod request a resource, such as `500m` of `cpu`. The default is none.
    pub fn request(self, resource: impl Into<String>, quantity: impl Into<String>) -> Self {
        self.with(|it| set(&mut it.template.requests, resource, quantity))
    }

    /// Limits each pod's use of a resource, such as `4Gi` of `memory`. A limit in the
    /// [`JailSpec`] takes precedence. The default is none.
    pub fn limit(self, resource: impl Into<String>, quantity: impl Into<String>) -> Self {
        self.with(|it| set(&mut it.template.limits, resource, quantity))
    }

    /// How long a pod may wait for a node and its image. The default is five minutes.
    pub fn start_timeout(self, timeout: Duration) -> Self {
        self.with(|it| it.start_timeout = timeout)
    }

    /// Vouches that the cluster enforces network policies, and that no other policy opens these
    /// pods. Sybra cannot confirm either, so by default it reports the network as a gap.
    pub fn network_policy_is_enforced(self) -> Self {
        self.with(|it| it.is_network_closed = true)
    }

    /// A prebuilt relay, for a host that is not Linux or nodes with another processor. The default
    /// is the built-in one.
    pub fn relay(self, file: impl Into<PathBuf>) -> Self {
        self.with(|it| it.relay = Some(file.into()))
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        Self { known: Arc::default(), ..self }
    }
}

fn set(map: &mut BTreeMap<String, String>, name: impl Into<String>, value: impl Into<String>) {
    map.insert(name.into(), value.into());
}

impl std::fmt::Debug for Kubernetes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Kubernetes")
            .field("context", &self.context)
            .field("namespace", &self.namespace)
            .field("template", &self.template)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Sandbox for Kubernetes {
    fn name(&self) -> &str {
        "kubernetes"
    }

    fn capabilities(&self) -> SandboxCapabilities {
        let mut can = tunnel::capabilities();
        can.confines_network = self.is_network_closed;
        can.asks_to_confine_network = true;
        can.copies_files = true;
        can
    }

    fn companion(&self) -> Option<Arc<dyn Sandbox>> {
        Some(self.companion.clone())
    }

    /// A pod takes seconds, so one success stands for all later probes.
    async fn probe(&self) -> Result<()> {
        let trial = || async {
            probe::run(self, Some(8080)).await?;
            self.companion.probe().await
        };
        self.known.works.get_or_try_init(trial).await.map(drop)
    }

    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>> {
        let image = tunnel::require_image(self.name(), self.template.image.as_deref())?;
        if spec.limits.processes.is_some() {
            return Err(Error::new(ErrorKind::Unsupported, "a pod cannot limit its processes")
                .with_hint("leave that limit out, and set `podPidsLimit` on the nodes"));
        }
        let find = || Cluster::find(&self.env, self.context.as_deref(), self.namespace.as_deref());
        let cluster = self.known.cluster.get_or_try_init(find).await?.clone();
        let (relay, placed) = (Relay::load(self.relay.as_deref()).await?, spec.clone());
        let mounts = off_runtime(move || {
            let mut mounts = tunnel::places(&placed)?;
            mounts.retain(|mount| mount.access == Access::Write || mount.host.exists());
            Ok(mounts)
        })
        .await?;

        let note = Note { cluster, id: tunnel::new_id() };
        let kubectl = Kubectl::new(&self.env, &note.cluster);
        manifest::ensure_policy(&kubectl).await?;
        tunnel::write_note(&spec.control_dir.join(NOTE), &note).await?;
        let manifest = self.template.pod(&note, image, &relay, &spec, &mounts);
        let pod = Arc::new(Pod { kubectl, note, mounts, timeout: self.start_timeout });
        let jail = TunnelJail::new(pod.clone(), &relay, &spec)?;
        let created = pod.create(&manifest, &relay).await;
        let created = created.map(|variables| jail.learn_variables(&variables));
        jail.keep_if(created).await
    }

    async fn reap(&self, control_dir: &Path) -> Result<()> {
        match tunnel::read_note::<Note>(&control_dir.join(NOTE)).await {
            Some(note) => note.delete(&Kubectl::new(&self.env, &note.cluster), None).await,
            None => self.companion.reap(control_dir).await,
        }
    }
}
