//! The manual and the schemas say what the binary does.

mod examples;
mod reference;
pub mod schemas;

use std::path::{Path, PathBuf};

const BLESS: &str = "SYBRA_BLESS=1 cargo test --workspace --all-features --test cli generated";

/// A file of the project.
fn path(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

fn read(name: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

/// Fails unless a generated file is as expected, or with `SYBRA_BLESS` writes it.
#[track_caller]
fn assert_current(name: &str, expected: &str) {
    if std::env::var_os("SYBRA_BLESS").is_some() {
        std::fs::write(path(name), expected).unwrap();
    }
    assert!(read(name) == expected, "{name} is stale. Run: {BLESS}");
}

/// The subcommands that the help lists.
fn listed(parent: &clap::Command) -> impl Iterator<Item = &clap::Command> {
    parent.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help")
}
