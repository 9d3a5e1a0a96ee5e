//! `kubectl`, held to one context and namespace.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sybra_core::backend::{Command, Output};
use sybra_core::{Error, ErrorKind, HostEnv, Piped, Result};

use crate::failure::off_runtime;
use crate::tunnel::last_line;

/// Where pods are made. It is settled once, so switching contexts strands none of them.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cluster {
    program: PathBuf,
    context: Option<String>,
    namespace: Option<String>,
}

impl Cluster {
    pub async fn find(
        env: &HostEnv,
        context: Option<&str>,
        namespace: Option<&str>,
    ) -> Result<Self> {
        let searched = env.clone();
        let program = off_runtime(move || {
            searched.which("kubectl").ok_or_else(|| {
                Error::new(ErrorKind::Sandbox, "kubectl is not on PATH")
                    .with_hint("install it, and check that `kubectl get pods` works")
            })
        })
        .await?;
        let (context, namespace) = (context.map(Into::into), namespace.map(Into::into));
        let mut cluster = Self { program, context, namespace };

        // Inside a cluster there is no kubeconfig, and so nothing that could change.
        let view = ["config", "view", "--minify", "--output=jsonpath={.contexts[0]}"];
        let view = Piped::output(Kubectl::new(env, &cluster).command(view), &[]).await?;
        let current: Value = serde_json::from_slice(&view.stdout).unwrap_or_default();
        if let Some(name) = current["name"].as_str() {
            cluster.context = Some(name.into());
            let usual = current["context"]["namespace"].as_str().unwrap_or("default");
            cluster.namespace.get_or_insert_with(|| usual.into());
        }
        Ok(cluster)
    }
}

pub(super) struct Kubectl(Command);

impl Kubectl {
    pub fn new(env: &HostEnv, Cluster { program, context, namespace }: &Cluster) -> Self {
        let context = context.iter().map(|name| format!("--context={name}"));
        let namespace = namespace.iter().map(|name| format!("--namespace={name}"));
        // A user's preferences could make it prompt, or change what it prints.
        let command = Command::new(program).envs(env.iter()).env("KUBERC", "off");
        Self(command.args(context.chain(namespace)))
    }

    pub fn command<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        self.0.clone().args(args)
    }

    /// Runs it to its end. `attempt` completes the sentence "cannot ...".
    pub async fn run(&self, attempt: &str, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = Piped::output(self.command(args.iter().copied()), input).await?;
        if output.success() { Ok(output.stdout) } else { Err(failure(attempt, &output)) }
    }

    /// An object, or null if there is none.
    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        let get = ["get", kind, name, "--ignore-not-found", "--output=json"];
        let found = self.run(&format!("read the {kind} {name}"), &get, &[]).await?;
        Ok(serde_json::from_slice(&found).unwrap_or_default())
    }

    pub async fn create(&self, attempt: &str, object: &Value) -> Result<()> {
        let create = ["create", "--validate=false", "--filename=-"];
        self.run(attempt, &create, object.to_string().as_bytes()).await.map(drop)
    }
}

pub(super) fn failure(attempt: &str, output: &Output) -> Error {
    let hint = if output.stderr.contains("cannot ") && output.stderr.contains("orbidden") {
        "have an administrator apply dist/rbac.yaml, and use its namespace"
    } else {
        "check the `sandbox` settings, and that `kubectl get pods` works"
    };
    Error::new(ErrorKind::Sandbox, format!("cannot {attempt}: {}", last_line(output)))
        .with_hint(hint)
}
