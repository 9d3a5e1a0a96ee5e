//! The layouts that installers and version managers leave.

use std::os::unix::fs::{PermissionsExt, symlink};

use sybra_core::backend::Provider;

use super::*;
use crate::{Claude, Codex};

/// What `provider` finds in a home with these files, with `folder` on `PATH`: the program, then the
/// paths. Content that starts with `->` makes a link.
fn found(provider: impl Provider, folder: &str, files: &[(&str, &str)]) -> Result<Vec<String>> {
    let scratch = tempfile::tempdir().unwrap();
    let home = scratch.path().canonicalize().unwrap();
    for (path, content) in files {
        let path = home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if let Some(target) = content.strip_prefix("->") {
            symlink(home.join(target), path).unwrap();
        } else {
            fs::write(&path, content).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
    let env = HostEnv::from_iter([("HOME", home.clone()), ("PATH", home.join(folder))]);
    let Install { program, paths, .. } = provider.locate(&env)?;
    let relative = |path: &PathBuf| path.strip_prefix(&home).unwrap().display().to_string();
    Ok([program].iter().chain(&paths).map(relative).collect())
}

#[test]
fn links_wrappers_and_shims_lead_to_the_program_alone() {
    let native = ".local/share/claude/versions/2.1.358";
    let wrappers = [
        "->.local/share/claude/versions/2.1.358",
        "#!/bin/sh\nexport SOME_KEY=secret\nexec ~/.local/share/claude/versions/2.1.358 \"$@\"",
        "#!/bin/bash\nD=\"$HOME/.local/share\"\nexec \"${D}/claude/versions/2.1.358\" \\\n -v \"$@\"",
        "#!/bin/sh\nexec \"$(dirname \"$0\")/../.local/share/claude/versions/2.1.358\" \"$@\"",
    ];
    for content in wrappers {
        let files = [("bin/claude", content), (native, "ELF")];
        assert_eq!(found(Claude, "bin", &files).unwrap(), [native; 2], "{content}");
    }
    let off_path = [(".local/bin/claude", wrappers[0]), (native, "ELF")];
    assert_eq!(found(Claude, "bin", &off_path).unwrap(), [native; 2]);

    let managed = ".asdf/installs/nodejs/22.1.0/bin/claude";
    let files =
        [(".asdf/shims/claude", "#!/bin/sh\nexec asdf exec claude \"$@\""), (managed, "ELF")];
    assert_eq!(found(Claude, ".asdf/shims", &files).unwrap(), [managed; 2]);
}

#[test]
fn a_script_for_node_brings_its_modules() {
    let script = "lib/node_modules/@anthropic-ai/claude-code/cli.js";
    let shim =
        format!("#!/bin/sh\nbasedir=$(dirname x)\nexec node \"$basedir/../{script}\" \"$@\"");
    let files = [("bin/claude", &*shim), (script, "#!/usr/bin/env node")];
    assert_eq!(found(Claude, "bin", &files).unwrap(), [script, "lib/node_modules"]);
}

#[test]
fn codex_is_started_without_node() {
    let package = "lib/node_modules/@openai/codex";
    let arch = std::env::consts::ARCH;
    let root = format!("{package}/node_modules/@openai/codex-os/vendor/{arch}-os");
    let (launcher, program) = (format!("{package}/bin/codex.js"), format!("{root}/bin/codex"));
    let files = [
        ("bin/codex", &*format!("->{launcher}")),
        (&launcher, "#!/usr/bin/env node"),
        (&program, "ELF"),
        (&format!("{root}/codex-package.json"), "{}"),
    ];
    assert_eq!(found(Codex, "bin", &files).unwrap(), [&*program, &root]);
}

#[test]
fn a_missing_agent_comes_with_the_command_that_installs_it() {
    let error = found(Codex, "bin", &[]).unwrap_err();
    assert_eq!(error.hint(), Some("install it with `npm install -g @openai/codex`"));
}
