//! The conformance suite, on the built-in sandboxes and on one that lies.

use std::path::Path;
use std::sync::Arc;

use sybra_core::backend::{Jail, JailSpec, Sandbox, SandboxCapabilities, async_trait};
use sybra_core::{HostEnv, Result};
use sybra_sandbox::conformance::{self, CaseOutcome, Report};
use sybra_sandbox::{Seatbelt, Unconfined};

async fn run(make: fn(&HostEnv) -> Arc<dyn Sandbox>) -> Report {
    // The system's own Python starts faster than a version manager's.
    let host = HostEnv::capture();
    let path = std::env::join_paths([Path::new("/usr/bin").into()].into_iter().chain(host.path()));
    let report = conformance::run(&HostEnv::default().with("PATH", path.unwrap()), make).await;
    println!("{report}");
    report
}

#[tokio::test(flavor = "multi_thread")]
async fn the_native_sandbox_conforms() {
    assert!(run(sybra_sandbox::native).await.passed());
}

#[tokio::test]
async fn unconfined_conforms() {
    assert!(run(|env| Arc::new(Unconfined::new(env))).await.passed());
}

/// Confines nothing, and claims what Seatbelt does.
struct Boastful(Unconfined);

#[async_trait]
impl Sandbox for Boastful {
    fn name(&self) -> &str {
        "boastful"
    }

    fn capabilities(&self) -> SandboxCapabilities {
        Seatbelt::new(&HostEnv::default()).capabilities()
    }

    async fn probe(&self) -> Result<()> {
        self.0.probe().await
    }

    async fn open(&self, spec: JailSpec) -> Result<Box<dyn Jail>> {
        self.0.open(spec).await
    }

    async fn reap(&self, control_dir: &Path) -> Result<()> {
        self.0.reap(control_dir).await
    }
}

#[tokio::test]
async fn a_sandbox_that_claims_too_much_fails() {
    let report = run(|env| Arc::new(Boastful(Unconfined::new(env)))).await;
    for case in [
        "nothing_else_takes_writes",
        "links_and_dots_lead_nowhere",
        "outside_files_keep_their_attributes",
        "the_users_secrets_are_unreadable",
        "a_siblings_files_are_unreadable",
        "the_git_pointer_stays_put",
        "planted_links_mislead_no_later_jail",
        "host_processes_are_out_of_reach",
    ] {
        let (_, outcome) = report.cases().find(|(name, _)| *name == case).unwrap();
        assert!(matches!(outcome, CaseOutcome::Failed(_)), "{case}: {outcome:?}");
    }
}
