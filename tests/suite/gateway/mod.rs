//! What a sandbox can reach through its gateway, and what can reach into it.

mod caches;
mod hosts;
mod packages;
#[cfg(target_os = "linux")]
mod ports;
mod site;
#[cfg(target_os = "linux")]
mod tools;

use sybra::backend::{Advice, Approver, Command, async_trait};
use sybra::testing::Lab;
use sybra::{Request, Session, Subject, Sybra};

use crate::supervision::soon;

/// Leaves only hosts and host tools for a person to decide.
struct AllowsShell;

#[async_trait]
impl Approver for AllowsShell {
    async fn advise(&self, request: &Request) -> sybra::Result<Advice> {
        let is_shell = matches!(&request.subject, Subject::Tool { call } if call.tool == "Bash");
        Ok(if is_shell { Advice::Allow } else { Advice::Abstain })
    }
}

/// Commits a `.sybra/config.toml`, and trusts it.
async fn configure(lab: &Lab, sybra: &Sybra, config: &str) {
    lab.commit(".sybra/config.toml", config).await;
    sybra.repository(lab.repo()).await.unwrap().trust().await.unwrap();
}

/// What a script prints in the session's sandbox. It must succeed.
async fn inside(session: &Session, script: &str) -> String {
    let output = session.exec(Command::shell(format!("set -e\n{script}"))).output();
    let output = soon("the command's end", output).await.unwrap();
    assert!(output.success(), "{}\n{}", output.text(), output.stderr);
    output.text()
}
