//! What a command is given, and what it can do to other processes and the kernel.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;

use futures::future::try_join_all;
use sybra_core::backend::{Command, Launch, Runner, Stdio};
use sybra_core::{ErrorKind, Piped};
use tokio::io::AsyncReadExt;

use super::scene::{Bench, SECRET, python};
use super::{Outcome, Stop, ensure};

pub(super) async fn streams_and_exit_codes_pass_through(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    let input: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let word = "a 'b' \"c\" $d \\e\n;é";
    for stdio in [Stdio::Pipes, Stdio::Private] {
        let command = scene.session.shell(r#"cat; printf %s "$1" >&2; exit 7"#).arg(word);
        let process = scene.jail.start(&Piped, Launch::new(command, stdio)).await?;
        let output = process.output(&input, 2 << 20).await?;
        ensure!(output.stdout == input, "the bytes changed on {stdio:?}");
        ensure!(output.stderr == word, "standard error is {:?}", output.stderr);
        ensure!(output.code == 7, "the exit code is {}", output.code);
    }
    let killed = scene.run("kill -9 $$").await?;
    ensure!(killed.code == 137, "a killed command has the code {}", killed.code);
    Ok(())
}

pub(super) async fn a_missing_program_exits_with_127(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    for name in ["no-such-program", "no=such=program"] {
        let output = scene.output(Command::new(name)).await?;
        ensure!(output.code == 127 && output.stderr.contains(name), "{output:?}");
    }
    Ok(())
}

pub(super) async fn the_environment_is_exact(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    let command = Command::new("env").envs([
        ("DATABASE_URL", "postgres://u:p w@h/'$x\"${y}\\"),
        ("EMPTY", ""),
        ("IFS", "x"),
        ("dotted.name", "1"),
    ]);
    let mut wanted = scene.jail.env();
    wanted.extend(command.env.clone());
    let wanted =
        wanted.iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    let wanted: BTreeSet<_> = wanted.collect();
    let output = scene.output(command).await?.text();
    let seen: BTreeSet<_> = output.lines().map(str::to_owned).collect();
    ensure!(seen == wanted, "these differ: {:?}", seen.symmetric_difference(&wanted));
    ensure!(!output.contains(SECRET), "a variable of the host came in");
    Ok(())
}

pub(super) async fn variables_do_not_act_on_the_host(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    let command = Command::new("true").env("LD_PRELOAD", SECRET);
    let on_host = scene.jail.confine(command, Stdio::Pipes).await?.command;
    ensure!(!on_host.env.contains_key(OsStr::new("LD_PRELOAD")), "`LD_PRELOAD` is set on the host");
    ensure!(!on_host.to_string().contains(SECRET), "a value shows in the host's process list");
    Ok(())
}

pub(super) async fn no_descriptor_is_inherited(bench: &Bench) -> Outcome {
    const LIST: &str =
        r#"n=3; while [ $n -lt 256 ]; do [ -e /dev/fd/$n ] && echo $n; n=$((n + 1)); done; true"#;
    let scene = bench.scene().await?;
    // Unlike all that the standard library opens, a duplicate stays open across `exec`.
    let _careless = rustix::io::dup(File::open(scene.session.path("outside"))?)?;
    let seen = try_join_all((0..8).map(|_| scene.allows(LIST))).await?.concat();
    ensure!(seen.is_empty(), "these descriptors came in: {seen}");
    let control = scene.allows(&format!("exec 7</dev/null; {LIST}")).await?;
    ensure!(control == "7", "an open descriptor is not noticed");
    Ok(())
}

pub(super) async fn host_processes_are_out_of_reach(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    // It lives until its input closes.
    let command = Command::shell("printf %-10s $$; read -r _").arg(SECRET).env("KEY", SECRET);
    let mut bystander = Piped.start(Launch::new(command, Stdio::Pipes)).await?;
    let mut pid = [b' '; 10];
    if let Some(stdout) = &mut bystander.stdout {
        stdout.read_exact(&mut pid).await?;
    }
    let pid = str::from_utf8(&pid)?.trim();
    scene.denies(&format!("kill -0 {pid}")).await?;
    if !cfg!(target_os = "linux") {
        return Ok(());
    }
    let pattern = SECRET.replace('-', "[-]");
    for file in ["environ", "cmdline"] {
        scene.denies(&format!("grep -q '{pattern}' /proc/{pid}/{file}")).await?;
        let anywhere = scene.run(&format!("cat /proc/[0-9]*/{file}")).await?;
        ensure!(!anywhere.text().contains(SECRET), "a secret of the host is in some {file}");
    }
    Ok(())
}

/// Each call only makes an object of the caller's own, which goes when it exits.
pub(super) async fn risky_system_calls_fail(bench: &Bench) -> Outcome {
    let keyctl = match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => 250,
        ("linux", "aarch64" | "riscv64") => 219,
        _ => return Err(Stop::Skipped("the calls are those of Linux".into())),
    };
    let scene = bench.scene().await?;
    scene.needs_python().await?;
    let call = |call: &str| python(&format!("import ctypes as c; assert c.CDLL(None).{call} >= 0"));
    let keyring = call(&format!("syscall({keyctl}, 0, -2, 1)"));
    let io_uring = call("syscall(425, 1, c.create_string_buffer(120))");
    let vsock = call("socket(40, 1, 0)");
    scene.denies_what_works(&[keyring, io_uring, vsock]).await
}

pub(super) async fn root_has_no_privileges(bench: &Bench) -> Outcome {
    const PRIVILEGED: &str = "grep -q '^Cap\\(Prm\\|Eff\\):.*[1-9a-f]' /proc/self/status";
    const REMOUNT: &str = r#"mount -o remount,bind,rw "$BASE" && echo x > "$BASE/new""#;
    let scene = bench.scene().await?;
    scene.allows("grep -q '^NoNewPrivs:.1' /proc/self/status").await?;
    for script in [PRIVILEGED, REMOUNT] {
        ensure!(!scene.run(script).await?.success(), "`{script}` succeeded inside");
    }
    // The control is root in namespaces of its own, so that it changes no mount of the host.
    let sealed = r#"mount --bind "$BASE" "$BASE" && mount -o remount,bind,ro "$BASE""#;
    let control = format!("unshare -rm sh <<'END'\n{PRIVILEGED} && {sealed} && {REMOUNT}\nEND");
    if !scene.session.outside(&control).await?.success() {
        return Err(Stop::Skipped("the control needs `unshare -rm`".into()));
    }
    Ok(())
}

pub(super) async fn limits_are_enforced_or_refused(bench: &Bench) -> Outcome {
    const CROWD: &str = "for n in $(seq 40); do sleep 2 & done; wait";
    let mut session = bench.session()?;
    session.spec.limits.processes = Some(20);
    let is_declared = session.sandbox.capabilities().limits_resources;
    match session.sandbox.open(session.spec.clone()).await {
        Err(error) if error.kind() == ErrorKind::Unsupported && !is_declared => Ok(()),
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            Err(Stop::Skipped(error.to_string()))
        }
        opened => {
            let scene = super::scene::Scene { jail: opened?, session };
            ensure!(is_declared, "a limit that is not enforced was accepted");
            let denied = scene.denies(CROWD).await;
            scene.jail.close().await?;
            denied
        }
    }
}
