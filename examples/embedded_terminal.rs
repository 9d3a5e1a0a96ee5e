//! An agent's native interface on a terminal that your program holds: bytes out, keys in, a size,
//! and the frame. Status and approvals work as in a headless run.

use futures::StreamExt;
use sybra::backend::TerminalSize;
use sybra::testing::{Lab, Script, Turn};
use sybra::{Mode, Result};

const GREETING: &str = "Hello from inside the sandbox.";

#[tokio::main]
async fn main() -> Result<()> {
    let lab = Lab::with_script(Script::new([Turn::text(GREETING)])).await;
    let sybra = lab.open().await;
    let session = sybra.session(lab.repo(), "Say hello").mode(Mode::Interactive).runner("pty");
    let session = session.start().await?;

    let terminal = session.terminal().await?;
    terminal.resize(TerminalSize { columns: 100, rows: 24 }).await?;
    // A widget would draw these bytes, and pass the user's keys to `terminal.write`.
    let mut output = terminal.output().expect("a pty can be watched");
    while !terminal.frame().await?.contains(GREETING) {
        output.next().await.expect("the agent is still drawing");
    }

    session.settled().await?.into_result()?;
    println!("{}", terminal.frame().await?);
    session.stop().await
}
