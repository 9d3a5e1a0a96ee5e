//! A `Runner` of your own. This one starts agents at a low priority, so that they do not slow the
//! user's machine. A runner is given a command that is already confined.

use sybra::backend::{Command, Launch, Process, Runner, RunnerCapabilities, async_trait};
use sybra::testing::Lab;
use sybra::{Ask, Piped, Result};

struct Background;

#[async_trait]
impl Runner for Background {
    fn name(&self) -> &str {
        "background"
    }

    fn capabilities(&self) -> RunnerCapabilities {
        Piped.capabilities()
    }

    async fn start(&self, mut launch: Launch) -> Result<Process> {
        launch.command =
            launch.command.wrapped_in(Command::new("/usr/bin/nice").args(["-n", "19"]));
        Piped.start(launch).await
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let lab = Lab::new().await;
    let sybra = lab.builder().runner(Background).open().await?;
    let session = sybra.conversation("nice").provider("scripted").runner("background");
    let done = session.ask(Ask::Never).start().await?.settled().await?.into_result()?;

    let niceness = done.result.unwrap_or_default();
    println!("The agent ran at niceness {}.", niceness.trim());
    assert_eq!(niceness.trim(), "19");
    Ok(())
}
