//! What holds for every runner of terminals.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Bench, soon, until_gone, until_shown};
use crate::backend::{Command, Launch, Stdio, TerminalSize};
use crate::model::ErrorKind;

#[tokio::test]
async fn the_exit_code_and_the_last_frame_outlast_the_process() {
    let bench = Bench::new();
    for runner in bench.runners() {
        let script =
            r"seq 5000; printf '\033[2J\033[Hlast \033[31mwords é\n' >/dev/tty; stty size; exit 7";
        let (process, terminal) = bench.start(&*runner, script).await;
        assert_eq!(soon(process.wait()).await, 7);
        assert_eq!(terminal.frame().await.unwrap(), "last words é\n30 120", "{}", runner.name());
        assert_eq!(terminal.write(b"x").await.unwrap_err().kind(), ErrorKind::WrongState);

        let (process, terminal) = bench.start(&*runner, "kill -TERM $$").await;
        assert_eq!(soon(process.wait()).await, 143);
        assert_eq!(terminal.frame().await.unwrap(), "");
        assert_eq!(bench.sessions().await, "");
    }
}

#[tokio::test]
async fn the_process_gets_exactly_its_environment_arguments_and_three_descriptors() {
    let bench = Bench::new();
    for runner in bench.runners() {
        let env = Command::new("/usr/bin/env").env("EMPTY", "").env("ODD.'NAME", "a 'b' $c;");
        let process = bench.try_start(&*runner, env).await.unwrap();
        soon(process.wait()).await;
        assert_eq!(process.terminal.unwrap().frame().await.unwrap(), "EMPTY=\nODD.'NAME=a 'b' $c;");

        let argument = [b"it's \"$(x)\" #{y}\n\\ \xff;".as_slice(), &[b';'; 40_000]].concat();
        let script = r#"printf %s "$1" >argument; exec ls /dev/fd/ >descriptors"#;
        let command = bench.shell(script).arg(OsStr::from_bytes(&argument));
        assert_eq!(soon(bench.try_start(&*runner, command).await.unwrap().wait()).await, 0);
        assert!(bench.read("argument") == argument);
        assert_eq!(bench.read("descriptors"), b"0\n1\n2\n3\n", "the fourth is the listing's own");
    }
}

#[tokio::test]
async fn every_byte_is_typed_as_it_is() {
    let bench = Bench::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(50_000).collect();
    for runner in bench.runners() {
        let script = "stty raw -echo; echo ready; head -c 50000 >typed";
        let (process, terminal) = bench.start(&*runner, script).await;
        until_shown(&*terminal, "ready").await;
        bench.tmux("copy-mode -t sybra-1f3a").await;
        soon(terminal.write(&bytes)).await.unwrap();
        soon(process.wait()).await;
        assert!(bench.read("typed") == bytes, "{}", runner.name());
    }
}

#[tokio::test]
async fn resizing_and_ctrl_c_reach_the_process() {
    let bench = Bench::new();
    for runner in bench.runners() {
        let script =
            "trap 'stty size' WINCH; trap 'exit 3' INT; echo ready; while :; do sleep 0.05; done";
        let (process, terminal) = bench.start(&*runner, script).await;
        until_shown(&*terminal, "ready").await;
        terminal.resize(TerminalSize { columns: 90, rows: 40 }).await.unwrap();
        until_shown(&*terminal, "40 90").await;
        terminal.write(b"\x03").await.unwrap();
        assert_eq!(soon(process.wait()).await, 3, "{}", runner.name());
    }
}

#[tokio::test]
async fn aborting_kills_the_whole_group() {
    let bench = Bench::new();
    for runner in bench.runners() {
        let script = "trap '' HUP TERM; sleep 100 & echo $! ready; wait";
        let (process, terminal) = bench.start(&*runner, script).await;
        let frame = until_shown(&*terminal, "ready").await;
        process.aborter()();
        assert_eq!(soon(process.wait()).await, 137);
        assert_eq!(bench.sessions().await, "");
        until_gone(frame.trim_end_matches("ready")).await;
    }
}

#[tokio::test]
async fn what_cannot_start_is_an_error() {
    let bench = Bench::new();
    for runner in bench.runners() {
        for command in [Command::new("no-such-program"), bench.shell("true").dir("/no/such/dir")] {
            let error = bench.try_start(&*runner, command).await.unwrap_err();
            assert!(error.message().starts_with("cannot start"), "{error}");
        }
        let piped = runner.start(Launch::new(bench.shell("true"), Stdio::Pipes)).await;
        assert_eq!(piped.unwrap_err().kind(), ErrorKind::Unsupported);
        assert_eq!(bench.sessions().await, "");
    }
}
