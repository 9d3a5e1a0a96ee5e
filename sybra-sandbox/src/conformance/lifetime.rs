//! How a jail starts, and how its processes end.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use sybra_core::backend::{Command, Signal};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::scene::{Bench, Scene, Session, until};
use super::{Outcome, Stop, ensure};

/// Leaves a daemon that has no parent, is in a session of its own where it can be, and ignores
/// polite signals. It holds the pipe `lifeline` open for as long as it lives.
const DAEMON: &str = r#"mkfifo lifeline
($(command -v setsid) sh -c 'trap "" HUP INT TERM; exec 3<>lifeline; echo ready; read -r _ <&3' &)
read -r _"#;

pub(super) async fn the_probe_passes(bench: &Bench) -> Outcome {
    Ok(bench.sandbox.probe().await?)
}

pub(super) async fn a_missing_backend_runs_nothing(bench: &Bench) -> Outcome {
    let mut session = bench.session()?;
    session.sandbox = (bench.make)(&bench.env.clone().with("PATH", session.path("outside")));
    let Err(error) = session.sandbox.probe().await else {
        return Err(Stop::Skipped("the sandbox needs nothing on `PATH`".into()));
    };
    ensure!(error.hint().is_some(), "`{error}` comes with no remedy");
    let marker = session.path("tree/ran");
    let ran = async { session.open().await?.run(": > ran").await }.await;
    ensure!(ran.is_err() && !marker.exists(), "a command ran although the probe fails");
    Ok(())
}

pub(super) async fn a_signal_reaches_every_process(bench: &Bench) -> Outcome {
    // The parent outlasts the signal, and reports how its child ended.
    let script = "trap : INT TERM; sh -c 'echo ready; exec cat'; exit $?";
    for (signal, code) in [(Signal::Terminate, 143), (Signal::Interrupt, 130)] {
        let scene = bench.scene().await?;
        let commands = [scene.start_and_hear(script).await?, scene.start_and_hear(script).await?];
        scene.jail.signal(signal).await?;
        for (process, _) in &commands {
            let seen = process.wait().await;
            ensure!(seen == code, "after {signal:?} the exit code is {seen}");
        }
    }
    Ok(())
}

pub(super) async fn closing_ends_every_command(bench: &Bench) -> Outcome {
    let script = "trap '' HUP INT TERM; echo ready; read -r _";
    let scene = bench.scene().await?;
    let commands = [scene.start_and_hear(script).await?, scene.start_and_hear(script).await?];
    scene.jail.close().await?;
    scene.jail.close().await?;
    for (process, _) in &commands {
        ensure!(process.wait().await != 0, "a command that was killed reports success");
    }
    ensure!(scene.jail.accept().await.is_err(), "a closed jail still accepts");
    ensure!(
        scene.start(Command::new("true")).await.is_err(),
        "a closed jail still starts commands"
    );
    Ok(scene.session.sandbox.reap(&scene.session.spec.control_dir).await?)
}

pub(super) async fn closing_ends_daemons(bench: &Bench) -> Outcome {
    bench.needs_shared_files()?;
    let scene = bench.scene().await?;
    let _process = scene.start_and_hear(DAEMON).await?;
    ensure!(daemon_lives(&scene.session), "the daemon did not start");
    scene.jail.close().await?;
    ensure!(!daemon_lives(&scene.session), "the daemon outlived its jail");
    Ok(())
}

/// The owner is a runtime that is torn down without the jail being closed or even dropped.
pub(super) async fn daemons_do_not_outlive_their_owner(bench: &Bench) -> Outcome {
    bench.needs_shared_files()?;
    let session = bench.session()?;
    let owned = session.clone();
    on_a_thread(move || {
        Builder::new_current_thread().enable_all().build()?.block_on(async {
            let scene = owned.open().await?;
            let process = scene.start_and_hear(DAEMON).await?;
            ensure!(daemon_lives(&scene.session), "the daemon did not start");
            std::mem::forget((scene, process));
            Ok(())
        })
    })
    .await?;
    session.sandbox.reap(&session.spec.control_dir).await?;
    ensure!(!daemon_lives(&session), "the daemon outlived its owner and a reaping");
    Ok(())
}

pub(super) async fn a_command_outlives_the_thread_that_started_it(bench: &Bench) -> Outcome {
    let (session, runtime) = (bench.session()?, Handle::current());
    let (_scene, process): (Scene, _) = on_a_thread(move || {
        runtime.block_on(async {
            let scene = session.open().await?;
            let (process, _) = scene.start_and_hear("echo ready; cat").await?;
            Ok((scene, process))
        })
    })
    .await?;
    let output = process.output(b"alive", 1 << 10).await?;
    ensure!(output.success() && output.text() == "alive", "it died with the thread: {output:?}");
    Ok(())
}

/// A pipe can be opened for writing without waiting only while something reads it.
fn daemon_lives(session: &Session) -> bool {
    let lifeline = session.path("tree/lifeline");
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(lifeline).is_ok()
}

/// Runs `work` on a new thread, and returns once that thread has ended.
async fn on_a_thread<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    let (done, outcome) = oneshot::channel();
    let thread = std::thread::spawn(move || drop(done.send(work())));
    until(async || thread.is_finished()).await;
    thread.join().ok();
    outcome.await?
}
