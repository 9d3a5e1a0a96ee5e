//! What bubblewrap does beyond the conformance suite.

use sybra_core::backend::{Command, Launch, Mount, Runner, Sandbox, Stdio, TerminalSize};
use sybra_core::{ErrorKind, Piped, Pty, Tmux};
use sybra_sandbox::{Bubblewrap, Seatbelt, Unconfined};

use crate::rig::{Rig, until};

#[tokio::test]
async fn a_bwrap_that_fails_runs_nothing_and_names_the_remedy() {
    for (said, remedy) in [
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns-restrict"),
        ("bwrap: setting up uid map: Permission denied", "AppArmor"),
        ("bwrap: Unknown option --perms", "0.5 or later"),
        ("bwrap: No permissions to create new namespace", "user namespaces"),
    ] {
        let rig = Rig::new();
        rig.program("stub/bwrap", &format!("echo '{said}' >&2; exit 1"));
        let sandbox = Bubblewrap::new(&rig.env(&["stub"]));
        let started = rig.start(&*rig.open(&sandbox).await, ": > ran").await;
        for error in [sandbox.probe().await.unwrap_err(), started.unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Sandbox);
            assert!(error.message().contains(said), "{error}");
            assert!(error.hint().unwrap().contains(remedy), "{error:#}");
        }
        assert!(!rig.path("tree/ran").exists());
    }
}

#[tokio::test]
async fn a_sandbox_that_is_not_there_says_what_to_do() {
    let env = Rig::new().env(&[]).without("PATH");
    let error = Bubblewrap::new(&env).probe().await.unwrap_err();
    assert!(error.hint().unwrap().contains("apt install bubblewrap"), "{error:#}");
    let error = Seatbelt::new(&env).probe().await.unwrap_err();
    assert!(error.message().contains("needs macOS"), "{error:#}");
}

#[tokio::test]
async fn a_setup_that_fails_late_is_an_error_and_not_an_exit_code() {
    let rig = Rig::new();
    let mut spec = rig.spec();
    spec.mounts.push(Mount::read(rig.path("gone")));
    spec.gateway_port = Some(4000);
    let jail = Bubblewrap::new(&rig.env(&[])).open(spec).await.unwrap();
    let error = rig.start(&*jail, "true").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Sandbox && error.message().contains("gone"), "{error}");
}

#[tokio::test]
async fn the_system_works_inside() {
    let rig = Rig::new();
    let env = rig.env(&[]).with("USER", "ada");
    let jail = rig.open(&Bubblewrap::new(&env)).await;
    let text = async |script| rig.text(&*jail, script).await;
    let name = if rustix::process::getuid().is_root() { "root" } else { "ada" };
    assert_eq!(text("id -un").await, name);
    text(r#"getent passwd "$(id -u)" | grep -qF ":$HOME:""#).await;
    text("getent hosts localhost && getent hosts $(uname -n) && awk 'BEGIN {}' && mktemp -p /tmp")
        .await;
    text("git init -q && git -c user.name=a -c user.email=a@b commit -qm a --allow-empty").await;
    assert_eq!(text("printf é | LANG=C.UTF-8 wc -m").await, "1");
    for shown in ["/etc/ssl/certs/ca-certificates.crt", "/etc/localtime"] {
        assert_eq!(
            rig.run(&*jail, &format!("test -s {shown}")).await.success(),
            std::fs::exists(shown).unwrap()
        );
    }
    if std::fs::exists("/usr/share/zoneinfo/Asia/Tokyo").unwrap() {
        assert_eq!(text("TZ=Asia/Tokyo date +%z").await, "+0900");
    }
    text("for at in / /etc /etc/passwd /usr /usr/bin /usr/src; do ! test -w $at || exit; done")
        .await;
    text("! test -e /etc/shadow && ! test -e /etc/ssl/private && ! unshare -r true").await;
}

#[tokio::test]
async fn mounts_go_parents_first_and_the_later_of_two_wins() {
    let rig = Rig::new();
    for name in ["tmp", "first", "second"] {
        rig.file(&format!("{name}/name"), name);
    }
    rig.link("linked", "second");
    let mut spec = rig.spec();
    spec.mounts.extend([
        Mount::write(rig.path("tmp")).at("/tmp"),
        Mount::read(rig.path("first")).at("/etc/agent"),
        Mount::read(rig.path("second")).at("/etc/agent"),
        Mount::read(rig.path("first/name")).at("/run/sybra/name"),
        Mount::read(rig.path("linked")),
        Mount::read("/bin/sh"),
    ]);
    let jail = Bubblewrap::new(&rig.env(&[])).open(spec).await.unwrap();
    let script = ": > new; cat /tmp/name /etc/agent/name /run/sybra/name ../linked/name";
    assert_eq!(rig.text(&*jail, script).await, "tmpsecondfirstsecond");
    assert!(rig.path("tree/new").exists());
}

#[tokio::test]
async fn the_control_folder_can_be_deep_and_stays_hidden_within_a_mount() {
    let rig = Rig::new();
    let deep = format!("home/{}", "it's a long name ".repeat(12));
    rig.file(&format!("{deep}/planted"), "");
    let mut spec = rig.spec();
    spec.control_dir = rig.path(&deep);
    let jail = Bubblewrap::new(&rig.env(&[])).open(spec).await.unwrap();
    assert_eq!(rig.text(&*jail, "find ~ -mindepth 2").await, "");
}

#[tokio::test]
async fn a_variable_that_no_process_could_have_is_refused() {
    let rig = Rig::new();
    let jail = rig.open(&Bubblewrap::new(&rig.env(&[]))).await;
    for (name, value) in [("A=B", ""), ("", "x"), ("A", "x\0y")] {
        let refused = jail.confine(Command::new("true").env(name, value), Stdio::Pipes).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    let odd = Launch::new(
        Command::new("printenv").arg("a'\\ ${b}#").env("a'\\ ${b}#", "c\nd"),
        Stdio::Pipes,
    );
    let output = jail.start(&Piped, odd).await.unwrap().output(b"", 100).await.unwrap();
    assert_eq!(output.text(), "c\nd");
}

#[tokio::test]
async fn a_command_that_is_never_released_never_runs() {
    let rig = Rig::new();
    let env = rig.env(&[]);
    for sandbox in [&Bubblewrap::new(&env) as &dyn Sandbox, &Unconfined::new(&env)] {
        let jail = rig.open(sandbox).await;
        let confined = jail.confine(rig.shell(": > ran"), Stdio::Pipes).await.unwrap();
        let process = Piped.start(Launch::new(confined.command, Stdio::Pipes)).await.unwrap();
        drop(confined.release);
        assert_eq!(process.wait().await, 137);
        assert!(!rig.path("tree/ran").exists());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_short_commands_at_once_all_keep_their_exit_codes() {
    let rig = Rig::new();
    let mut spec = rig.spec();
    (spec.gateway_port, spec.host_ports) = (Some(4000), vec![80, 4000]);
    let jail = Bubblewrap::new(&rig.env(&[])).open(spec).await.unwrap();
    let run = async |code| rig.run(&*jail, &format!("exit {code}")).await.code;
    assert_eq!(futures::future::join_all((0..40).map(run)).await, Vec::from_iter(0..40));
}

#[tokio::test]
async fn a_dropped_jail_ends_its_commands() {
    let rig = Rig::new();
    let process = rig.start(&*rig.open(&Bubblewrap::new(&rig.env(&[]))).await, "cat").await;
    assert_eq!(process.as_ref().unwrap().wait().await, 137);
}

#[tokio::test]
async fn either_terminal_passes_on_interrupts_and_exit_codes() {
    let rig = Rig::new();
    let env = rig.env(&[]).with("TMUX_TMPDIR", rig.path("user"));
    for sandbox in [&Bubblewrap::new(&env) as &dyn Sandbox, &Unconfined::new(&env)] {
        for runner in [&Pty as &dyn Runner, &Tmux::new(&env)] {
            let script = "trap 'rm up; exit 9' INT; : > up; while :; do sleep 0.05; done";
            let mut launch =
                Launch::new(rig.shell(script), Stdio::Terminal(TerminalSize::default()));
            launch.scratch = Some(rig.path("user"));
            let jail = rig.open(sandbox).await;
            let process = jail.start(runner, launch).await.unwrap();
            until("the command is up", || rig.path("tree/up").exists()).await;
            process.terminal.as_ref().unwrap().write(b"\x03").await.unwrap();
            assert_eq!(process.wait().await, 9, "{} on {}", sandbox.name(), runner.name());
            jail.close().await.unwrap();
        }
    }
}
