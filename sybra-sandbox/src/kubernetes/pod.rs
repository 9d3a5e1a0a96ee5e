//! The life of one pod: made, loaded, entered and deleted.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sybra_core::backend::{Command, Launch, Mount, Output, Runner, Stdio};
use sybra_core::{Error, ErrorKind, Piped, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::io::SyncIoBridge;

use super::archive;
use super::kubectl::{Cluster, Kubectl, failure};
use super::manifest::{JAIL, LOADER};
use super::status::{self, Progress};
use crate::failure::{closed, off_runtime};
use crate::tunnel::{Engine, LABEL, RELAY, Relay, last_line};

/// Reads the relay, gives the pod's user a name, and prints the image's variables.
const INSTALL: &str = r#"cd /.sybra && cat >relay && chmod +x relay && mkdir tmp var-tmp || exit
{ cat /etc/passwd; echo 'sybra:x:1000:1000::/tmp:/bin/sh'; } >passwd
exec ./relay env"#;

/// Reads the copies of the mounts, and lets the jail start.
const UNPACK: &str = "cd /.sybra && ./relay unpack && : >ready";

/// What finds a pod again.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    pub cluster: Cluster,
    pub id: String,
}

impl Note {
    pub fn name(&self) -> String {
        format!("sybra-{:.12}", self.id)
    }

    /// Deletes whatever has this jail's label. Unless the relay has left cleanly, it gives the node
    /// some time to end the processes: a node that is down never says that it has.
    pub async fn delete(&self, kubectl: &Kubectl, exit: Option<i32>) -> Result<()> {
        let (attempt, label) =
            (format!("delete the pod {}", self.name()), format!("--selector={LABEL}={}", self.id));
        let delete =
            ["delete", "pods", &label, "--ignore-not-found", "--wait=false", "--output=name"];
        if !kubectl.run(&attempt, &delete, &[]).await?.is_empty() && exit != Some(0) {
            let wait = ["wait", "pods", &label, "--for=delete", "--timeout=20s"];
            kubectl.run(&attempt, &wait, &[]).await.ok();
        }
        Ok(())
    }
}

pub(super) struct Pod {
    pub kubectl: Kubectl,
    pub note: Note,
    pub mounts: Vec<Mount>,
    pub timeout: Duration,
}

impl Pod {
    /// Makes the pod and brings the relay in. Returns the image's variables as the relay lists them.
    pub async fn create(&self, manifest: &Value, relay: &Relay) -> Result<Vec<u8>> {
        self.kubectl.create("create a pod", manifest).await?;
        self.running(LOADER).await?;
        let output = Piped::output(self.in_loader(INSTALL), &relay.0).await?;
        if output.success() { Ok(output.stdout) } else { Err(self.refusal(&output)) }
    }

    async fn copy_mounts(&self) -> Result<()> {
        let mut process = Piped.start(Launch::new(self.in_loader(UNPACK), Stdio::Pipes)).await?;
        let (input, mounts) = (process.stdin.take().ok_or_else(closed)?, self.mounts.clone());
        let input = SyncIoBridge::new(input);
        let pack = off_runtime(move || archive::pack(&mounts, input));
        let (packed, output) = tokio::join!(pack, process.output(&[], 1 << 10));
        let output = output?;
        packed?;
        if output.success() { Ok(()) } else { Err(failure("copy files to the pod", &output)) }
    }

    /// Waits until a container runs, or gives the cluster's reason why it does not.
    async fn running(&self, container: &str) -> Result<()> {
        let watch = ["get", "pod", &self.note.name(), "--watch", "--output-watch-events"];
        let watch = self.kubectl.command(watch).arg(r#"--output=jsonpath={@}{"\n"}"#);
        let mut process = Piped.start(Launch::new(watch, Stdio::Pipes)).await?;
        let _watcher = Watcher(Box::new(process.aborter()));
        let mut events = BufReader::new(process.stdout.take().ok_or_else(closed)?).lines();
        let mut reason = "the cluster gave no reason".to_owned();
        let follow = async {
            while let Ok(Some(event)) = events.next_line().await {
                match status::progress(&serde_json::from_str(&event).unwrap_or_default(), container)
                {
                    Progress::Running => return Ok(()),
                    Progress::Waiting(why) => reason = why.unwrap_or_else(|| reason.clone()),
                    Progress::Failed(why) => return Err(not_started("", &why)),
                }
            }
            Err(failure("watch the pod", &process.output(&[], 0).await?))
        };
        let followed = tokio::time::timeout(self.timeout, follow).await;
        followed
            .unwrap_or_else(|_| Err(not_started(&format!(" within {:?}", self.timeout), &reason)))
    }

    fn in_loader(&self, script: &str) -> Command {
        self.enter(LOADER, Stdio::Pipes).args(["sh", "-c", script])
    }

    fn enter(&self, container: &str, stdio: Stdio) -> Command {
        let terminal = matches!(stdio, Stdio::Terminal(_)).then_some("--tty");
        let exec = self.kubectl.command(["exec", "--quiet", "--stdin"]).args(terminal);
        exec.args([&self.note.name(), "--container", container, "--"])
    }
}

/// Ends a watch when it is dropped.
struct Watcher(Box<dyn Fn() + Send + Sync>);

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0();
    }
}

fn not_started(when: &str, reason: &str) -> Error {
    Error::new(ErrorKind::Sandbox, format!("the pod did not start{when}: {reason}")).with_hint(
        "check `sandbox.image`, and the node selector and requests under `sandbox.kubernetes`",
    )
}

#[async_trait]
impl Engine for Pod {
    async fn relay(&self) -> Result<Command> {
        self.copy_mounts().await?;
        self.running(JAIL).await?;
        Ok(self.exec(Stdio::Pipes).arg(RELAY))
    }

    fn exec(&self, stdio: Stdio) -> Command {
        self.enter(JAIL, stdio)
    }

    fn refusal(&self, output: &Output) -> Error {
        failure("start the relay in the pod", output)
    }

    async fn obituary(&self, output: &Output) -> String {
        let name = self.note.name();
        let fate = match self.kubectl.get("pod", &name).await {
            Ok(pod) => status::fate(&pod).unwrap_or_else(|| last_line(output)),
            Err(error) => error.to_string(),
        };
        format!("the pod {name} was lost: {fate}")
    }

    async fn remove(&self, exit: Option<i32>) -> Result<()> {
        self.note.delete(&self.kubectl, exit).await
    }
}
