//! What subscribers to a pseudo-terminal's output get.

use futures::StreamExt;

use super::{Bench, soon, until_shown};
use crate::process::Pty;

#[tokio::test]
async fn a_slow_first_subscriber_gets_every_byte() {
    let bench = Bench::new();
    let (process, terminal) = bench.start(&Pty, "seq 150000").await;
    until_shown(&*terminal, "\n").await;
    let slow = terminal.output().unwrap().then(async |bytes| {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        bytes
    });
    let expected: String = (1..=150_000).map(|line| format!("{line}\r\n")).collect();
    assert!(soon(slow.concat()).await == expected.as_bytes());
    assert_eq!(process.wait().await, 0);
}

#[tokio::test]
async fn stuck_subscribers_do_not_block_the_process_and_skip_to_the_screen() {
    let bench = Bench::new();
    let (process, terminal) = bench.start(&Pty, "seq 150000; echo done").await;
    let stuck = [terminal.output().unwrap(), terminal.output().unwrap()];
    assert_eq!(soon(process.wait()).await, 0);
    for output in stuck {
        let bytes = output.concat().await;
        assert!(bytes.len() < 4096 && String::from_utf8_lossy(&bytes).contains("done"));
    }
}

#[tokio::test]
async fn a_later_subscriber_gets_the_screen_and_then_what_follows() {
    let bench = Bench::new();
    let script = r"printf 'gone\033[2J\033[Hshown'; read _; echo after";
    let (_process, terminal) = bench.start(&Pty, script).await;
    drop(terminal.output());
    until_shown(&*terminal, "shown").await;
    let mut output = terminal.output().unwrap();
    let drawing = String::from_utf8(soon(output.next()).await.unwrap()).unwrap();
    assert!(drawing.contains("shown") && !drawing.contains("gone"), "{drawing:?}");
    terminal.write(b"\r").await.unwrap();
    assert_eq!(soon(output.concat()).await, b"\r\nafter\r\n");
}

#[tokio::test]
async fn the_output_ends_with_the_process_though_a_child_keeps_writing() {
    let bench = Bench::new();
    let (process, terminal) = bench.start(&Pty, "trap '' HUP; echo first; yes &").await;
    assert!(soon(terminal.output().unwrap().concat()).await.starts_with(b"first"));
    assert_eq!(process.wait().await, 0);
}

#[tokio::test]
async fn an_endless_escape_sequence_is_cut_off() {
    let bench = Bench::new();
    let script = r"printf '\033]0;'; head -c 1100000 /dev/zero | tr '\0' x; echo; echo visible";
    let (process, terminal) = bench.start(&Pty, script).await;
    drop(terminal.output());
    soon(process.wait()).await;
    assert!(terminal.frame().await.unwrap().ends_with("visible"));
}
