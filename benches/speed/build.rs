//! What it costs to depend on Sybra.

use std::collections::HashSet;

use tokio::process::Command;

use crate::rig::{output, run};
use crate::table::Samples;

pub async fn clean() {
    for choice in ["-p sybra", "-p sybra -F automation", "-p sybra-cli"] {
        let tree = output(&mut cargo(&format!("tree {choice} -e no-dev --prefix none"))).await;
        let others = tree.lines().filter(|line| !line.starts_with("sybra"));
        let crates: HashSet<_> = others.map(|line| line.trim_end_matches(" (*)")).collect();
        println!("| `{choice}` | {} other crates |", crates.len());
    }
    let (dir, mut time) = (tempfile::tempdir().expect("a folder"), Samples::default());
    let places = ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, dir.path()));
    time.time(run(cargo("build -p sybra").envs(places))).await;
    println!("| A clean `cargo build -p sybra` | {:.0} s |", time.median() / 1000.0);
}

#[expect(clippy::disallowed_methods, reason = "it needs this process's environment")]
fn cargo(words: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args(words.split(' '));
    cargo
}
