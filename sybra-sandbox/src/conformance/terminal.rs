//! Commands on a terminal.

use sybra_core::Pty;
use sybra_core::backend::{Command, Launch, Process, Runner, Stdio, Terminal, TerminalSize};

use super::scene::{Bench, Scene, python, until};
use super::{Outcome, Stop, ensure};

const SIZE: TerminalSize = TerminalSize { columns: 80, rows: 24 };

pub(super) async fn a_terminal_behaves_as_any_other(bench: &Bench) -> Outcome {
    let script = r#"trap 'echo resized $(stty size)' WINCH; trap 'echo interrupted; stopped=1' INT
        echo size $(stty size) > /dev/tty; read -r line < /dev/tty; echo "heard $line"
        until [ "$stopped" ]; do sleep 0.05; done; exit 9"#;
    let scene = bench.scene().await?;
    let process = scene.jail.start(&Pty, launch(&scene, scene.session.shell(script))).await?;
    let terminal = shows(&process, "size 24 80").await?;
    terminal.write(b"typing\r").await?;
    shows(&process, "heard typing").await?;
    terminal.resize(TerminalSize { columns: 100, rows: 30 }).await?;
    shows(&process, "resized 30 100").await?;
    terminal.write(b"\x03").await?;
    shows(&process, "interrupted").await?;
    let code = process.wait().await;
    ensure!(code == 9, "the exit code is {code}");
    Ok(())
}

pub(super) async fn keys_cannot_be_pushed_into_the_terminal(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    scene.needs_python().await?;
    let push = scene
        .session
        .shell(&python(r#"import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b"x")"#));
    let control = Pty.start(launch(&scene, scene.session.unconfined(push.clone()))).await?;
    if control.wait().await != 0 {
        return Err(Stop::Skipped("this machine refuses it with no sandbox".into()));
    }
    let inside = scene.jail.start(&Pty, launch(&scene, push)).await?;
    ensure!(inside.wait().await != 0, "`TIOCSTI` succeeded inside");
    Ok(())
}

fn launch(scene: &Scene, command: Command) -> Launch {
    let mut launch = Launch::new(command, Stdio::Terminal(SIZE));
    launch.scratch = Some(scene.session.path("outside"));
    launch
}

/// Waits for `text` to be on the screen, or for the process to end without it.
async fn shows<'a>(process: &'a Process, text: &str) -> Outcome<&'a dyn Terminal> {
    let terminal = process.terminal.as_deref().ok_or(Stop::Failed("no terminal".into()))?;
    tokio::select! {
        () = until(async || terminal.frame().await.is_ok_and(|frame| frame.contains(text))) => {}
        _ = process.wait() => {}
    }
    let frame = terminal.frame().await?;
    ensure!(frame.contains(text), "{text:?} is not on the screen: {frame:?}");
    Ok(terminal)
}
