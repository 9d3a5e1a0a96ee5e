//! Sessions on the user's tmux server: joining them, and leaving none behind.

use super::{Bench, eventually, soon, until_gone, until_shown};
use crate::backend::{Launch, Runner};
use crate::model::{ErrorKind, HostEnv};
use crate::process::{Pty, Tmux};

/// A session of the user's own, whose name starts like the runner's.
const USERS_SESSION: &str = "new-session -d -s sybra-1f3a-mine /bin/sh -i \\; \
    set destroy-unattached off \\; set -s exit-unattached off";

const STUBBORN: &str = "trap '' HUP TERM; echo $$ ready; exec sleep 100";

#[tokio::test]
async fn the_users_sessions_and_settings_are_left_alone() {
    let bench = Bench::new();
    bench.tmux(USERS_SESSION).await;
    let tmux = Tmux::new(&bench.env);
    tmux.reap("sybra-1f3a").await.unwrap();
    let (process, terminal) = bench.start(&tmux, "read _").await;
    assert_eq!(bench.sessions().await, "sybra-1f3a\nsybra-1f3a-mine");

    let twin = bench.try_start(&tmux, bench.shell("true")).await.unwrap_err();
    assert!(twin.message().contains("duplicate session"), "{twin}");
    bench.tmux("split-window -t =sybra-1f3a: /bin/sleep 100").await;
    terminal.write(b"\r").await.unwrap();
    assert_eq!(soon(process.wait()).await, 0);
    assert_eq!(bench.sessions().await, "sybra-1f3a-mine");
    assert_eq!(
        bench.tmux("show -gv destroy-unattached \\; show -gv remain-on-exit").await,
        "on\non"
    );
}

#[tokio::test]
async fn a_person_attaches_from_a_plain_terminal() {
    let bench = Bench::new();
    std::fs::write(bench.dir.path().join(".tmux.conf"), "set -g destroy-unattached on").unwrap();
    let script = "echo ready; read line; echo $line $(stty size) >heard";
    let (process, terminal) = bench.start(&Tmux::new(&bench.env), script).await;
    let attach = terminal.attach().unwrap().env("TERM", "xterm").env("TMUX", "/another/server,1,0");
    let client = bench.try_start(&Pty, attach).await.unwrap();
    let theirs = client.terminal.clone().unwrap();
    until_shown(&*theirs, "ready").await;
    theirs.write(b"hello\r").await.unwrap();
    assert_eq!(soon(process.wait()).await, 0);
    assert_eq!(bench.read("heard"), b"hello 29 120\n", "the pane fits above the status line");
    soon(client.wait()).await;
}

#[tokio::test]
async fn a_person_inside_tmux_is_switched_over_and_back() {
    let bench = Bench::new();
    std::fs::write(bench.dir.path().join(".tmux.conf"), "").unwrap();
    bench.tmux(USERS_SESSION).await;
    let users = bench.shell("exec tmux attach").envs(bench.env.iter());
    let client = bench.try_start(&Pty, users).await.unwrap();
    let theirs = client.terminal.clone().unwrap();
    let is_in = async |name| bench.tmux("list-clients -F '#S'").await == name;
    eventually(async || is_in("sybra-1f3a-mine").await).await;

    let (process, terminal) = bench.start(&Tmux::new(&bench.env), "stty size; read _").await;
    assert_eq!(until_shown(&*terminal, " ").await, "30 120", "the user's client sets no size yet");
    std::fs::write(bench.dir.path().join("attach"), terminal.attach().unwrap().to_string())
        .unwrap();
    bench.tmux("send-keys -t =sybra-1f3a-mine: 'sh ~/attach' Enter").await;
    eventually(async || is_in("sybra-1f3a").await).await;
    theirs.write(b"\r").await.unwrap();
    assert_eq!(soon(process.wait()).await, 0);
    eventually(async || is_in("sybra-1f3a-mine").await).await;
}

#[tokio::test]
async fn killing_the_server_or_reaping_the_session_ends_the_process() {
    let bench = Bench::new();
    let tmux = Tmux::new(&bench.env);
    for by_server in [true, false] {
        let (process, terminal) = bench.start(&tmux, STUBBORN).await;
        let frame = until_shown(&*terminal, "ready").await;
        if by_server {
            bench.tmux("kill-server").await;
        } else {
            tmux.reap("sybra-1f3a").await.unwrap();
        }
        assert_eq!(soon(process.wait()).await, 137);
        assert_eq!(terminal.frame().await.unwrap(), frame);
        until_gone(frame.trim_end_matches("ready")).await;
    }
}

/// Dropping the owner's runtime closes its descriptors and runs nothing else, as its death would.
#[test]
fn the_owners_death_leaves_no_session_and_no_process() {
    let bench = Bench::new();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let frame = runtime().block_on(async {
        let (_process, terminal) = bench.start(&Tmux::new(&bench.env), STUBBORN).await;
        bench.tmux("new-window -d -t =sybra-1f3a: /bin/sleep 100").await;
        until_shown(&*terminal, "ready").await
    });
    runtime().block_on(async {
        until_gone(frame.trim_end_matches("ready")).await;
        eventually(async || bench.sessions().await.is_empty()).await;
    });
}

#[tokio::test]
async fn a_missing_tmux_and_an_unusable_label_are_named() {
    let bench = Bench::new();
    let missing = Tmux::new(&HostEnv::default());
    let error = bench.try_start(&missing, bench.shell("true")).await.unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Unsupported, "tmux is not installed"));
    missing.reap("sybra-1f3a").await.unwrap();

    let launch = Launch { label: "a:b".into(), ..bench.launch(bench.shell("true")) };
    let error = Tmux::new(&bench.env).start(launch).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
