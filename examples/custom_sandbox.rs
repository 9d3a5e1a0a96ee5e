//! A `Sandbox` of your own. This one adds a read-only folder to every jail of the platform's, and
//! is held to the same conformance suite as those that are built in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sybra::backend::{Command, Jail, JailSpec, Mount, Sandbox, SandboxCapabilities, async_trait};
use sybra::sandboxes::{conformance, native};
use sybra::testing::Lab;
use sybra::{HostEnv, Result};

struct WithDatasets {
    inner: Arc<dyn Sandbox>,
    datasets: PathBuf,
}

impl WithDatasets {
    fn new(env: &HostEnv, datasets: &Path) -> Self {
        Self { inner: native(env), datasets: datasets.to_owned() }
    }
}

#[async_trait]
impl Sandbox for WithDatasets {
    fn name(&self) -> &str {
        "with-datasets"
    }

    fn capabilities(&self) -> SandboxCapabilities {
        self.inner.capabilities()
    }

    async fn probe(&self) -> Result<()> {
        self.inner.probe().await
    }

    async fn open(&self, mut spec: JailSpec) -> Result<Box<dyn Jail>> {
        spec.mounts.push(Mount::read(&self.datasets));
        self.inner.open(spec).await
    }

    async fn reap(&self, control_dir: &Path) -> Result<()> {
        self.inner.reap(control_dir).await
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let lab = Lab::new().await;
    lab.sh("mkdir ../datasets && echo 1,2,3 >../datasets/small.csv").await;
    let datasets = lab.root().join("datasets");

    let sybra = lab.builder().sandbox(WithDatasets::new(lab.env(), &datasets)).open().await?;
    let session = sybra.session(lab.repo(), "Explore").sandbox("with-datasets").create().await?;
    let read = session.exec(Command::new("cat").arg(datasets.join("small.csv"))).output().await?;
    assert_eq!(read.text(), "1,2,3");

    let report =
        conformance::run(lab.env(), move |env| Arc::new(WithDatasets::new(env, &datasets))).await;
    println!("{report}");
    assert!(report.passed());
    Ok(())
}
