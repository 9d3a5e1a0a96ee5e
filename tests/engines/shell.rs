//! An interactive agent that is only a shell.

use std::sync::Arc;

use sybra::backend::{
    AgentLaunch, Command, Credentials, Install, ModelRoute, Outcome, Provider,
    ProviderCapabilities, RunContext, async_trait,
};
use sybra::{Error, HostEnv, Result};

pub struct Shell;

#[async_trait]
impl Provider for Shell {
    fn name(&self) -> &str {
        "sh"
    }

    fn capabilities(&self) -> ProviderCapabilities {
        let mut can = ProviderCapabilities::default();
        can.interactive = true;
        can
    }

    fn locate(&self, _: &HostEnv) -> Result<Install> {
        Err(Error::invalid("it is only in the image"))
    }

    async fn route(&self, _: &HostEnv, _: &dyn Credentials) -> Result<Option<Arc<dyn ModelRoute>>> {
        Ok(None)
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()> {
        let shell = Command::new(&cx.spec().install.program)
            .args(["-c", "read -r line; eval \"$line\"; cat"]);
        let _process = cx.spawn(AgentLaunch::new(shell)).await?;
        while cx.next_input().await.is_some() {
            cx.settle(Outcome::Finished(String::new())).await;
        }
        Ok(())
    }
}
