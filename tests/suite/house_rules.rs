//! The rules of `ARCHITECTURE.md` that can be read off the source.

use std::fs;
use std::path::{Path, PathBuf};

use sybra::backend::Command;
use sybra::{HostEnv, Piped};

/// The modules of `sybra-core`, top first. A module imports only from its own line and those below.
const LAYERS: [&[&str]; 6] = [
    &["api"],
    &["session"],
    &["workspace", "review", "run"],
    &["process", "store", "git", "gateway"],
    &["decide", "backend"],
    &["model"],
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn sources(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let found = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The lines under `dir` that are neither comments nor tests and that `breaks_rule`.
fn offences(dir: &str, breaks_rule: impl Fn(&Path, &str) -> bool) -> Vec<String> {
    let dir = root().join(dir);
    let files = sources(&dir);
    assert!(!files.is_empty(), "there are no sources in {}", dir.display());
    let mut found = Vec::new();
    for file in files {
        let (name, text) = (file.strip_prefix(&dir).unwrap(), fs::read_to_string(&file).unwrap());
        if name.iter().any(|part| part == "tests" || part == "tests.rs") {
            continue;
        }
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
        let broken = lines.filter(|line| breaks_rule(name, line));
        found.extend(broken.map(|line| format!("{}: {}", name.display(), line.trim())));
    }
    found
}

#[test]
fn imports_in_the_core_go_only_downward() {
    let depth = |file: &Path| {
        LAYERS.iter().position(|layer| layer.iter().any(|name| file.starts_with(name)))
    };
    let upward = offences("sybra-core/src", |file, line| {
        let Some(depth) = depth(file) else { return file != Path::new("lib.rs") };
        LAYERS[..depth].concat().iter().any(|above| line.contains(&format!("crate::{above}")))
    });
    assert_eq!(upward, [""; 0]);
}

#[test]
fn each_library_is_used_by_one_module_of_the_core() {
    let homes = [
        ("gix::", "git"),
        ("rusqlite::", "store"),
        ("hyper::", "gateway"),
        ("portable_pty::", "process"),
    ];
    let strays = offences("sybra-core/src", |file, line| {
        homes.iter().any(|(library, home)| line.contains(library) && !file.starts_with(home))
    });
    assert_eq!(strays, [""; 0]);
}

#[test]
fn no_crate_names_what_it_must_not_know() {
    let agents = ["claude", "anthropic", "codex", "openai"];
    let sandboxes = ["bubblewrap", "bwrap", "seatbelt", "sandbox-exec"];
    for (dir, unknown) in [
        ("sybra-core/src", [agents, sandboxes].concat()),
        ("sybra-sandbox/src", agents.to_vec()),
        ("sybra-providers/src", vec!["gix::", "rusqlite::"]),
    ] {
        let named =
            offences(dir, |_, line| unknown.iter().any(|name| line.to_lowercase().contains(name)));
        assert_eq!(named, [""; 0], "in {dir}");
    }
}

#[test]
fn every_test_file_is_a_module_of_its_binary() {
    for dir in ["tests", "sybra-cli/tests", "sybra-sandbox/tests"].map(|dir| root().join(dir)) {
        let files = sources(&dir);
        let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        for file in
            files.iter().filter(|file| !file.ends_with("main.rs") && file.parent() != Some(&dir))
        {
            let module = if file.ends_with("mod.rs") { file.parent().unwrap() } else { file };
            let declaration = format!("mod {};", module.file_stem().unwrap().display());
            assert!(text.contains(&declaration), "{} is left out", file.display());
        }
    }
}

#[tokio::test]
async fn no_dependencys_licence_binds_a_program_that_embeds_sybra() {
    const ACCEPTED: &str = "0BSD Apache-2.0 BSD-2-Clause BSD-3-Clause BSL-1.0 CC0-1.0 \
        ISC MIT MIT-0 MPL-2.0 Unicode-3.0 Unlicense Zlib";
    let tree = Command::new(env!("CARGO")).envs(HostEnv::capture().iter()).dir(root());
    let tree = tree.args(["tree", "--frozen", "--workspace", "--all-features", "--edges=no-dev"]);
    let tree = Piped::output(tree.args(["--prefix=none", "--format={l}|{p}"]), b"").await.unwrap();
    let is_accepted = |licence: &str| {
        spdx::Expression::parse_mode(licence, spdx::ParseMode::LAX).is_ok_and(|terms| {
            terms.evaluate(|it| ACCEPTED.split(' ').any(|name| it.license.to_string() == name))
        })
    };
    assert!(is_accepted("MIT OR GPL-3.0-only") && !is_accepted("MIT AND GPL-3.0-only"));
    assert!(tree.success(), "{}", tree.stderr);
    let listing = tree.text();
    let crates = listing.lines().filter_map(|line| line.split_once('|'));
    assert_eq!(Vec::from_iter(crates.filter(|(licence, _)| !is_accepted(licence))), []);
}
