//! What kind of file a changed one is: binary, noise, or one that deserves a closer look.

use std::path::Path;

use crate::git::{Delta, Entry, Objects};
use crate::model::{FileMode, Flag, Result};

/// Files and folders that act outside the sandbox, by their names in lower case. A name counts in
/// any folder. One that ends in `*` is a prefix.
#[rustfmt::skip]
const FLAGGED: &[(Flag, &[&str])] = &[
    (Flag::Ci, &[
        ".github/workflows", ".github/actions", ".gitlab-ci*", ".gitlab/ci", ".ci", ".circleci",
        ".buildkite", ".forgejo", ".gitea", ".woodpecker*", ".drone.yml", ".travis.yml",
        ".cirrus.yml", ".appveyor.yml", "appveyor.yml", "azure-pipelines*", "jenkinsfile*",
        "bitbucket-pipelines.yml", "cloudbuild.y*", "buildspec.y*", "action.y*", "codeowners",
    ]),
    (Flag::Hooks, &[
        ".husky", ".huskyrc*", ".githooks", "githooks", ".git-hooks", "git-hooks", ".hooks",
        ".pre-commit-*", "lefthook*", ".lefthook*", ".overcommit.yml", "pre-commit", "pre-push",
        "commit-msg", "prepare-commit-msg", "post-commit", "post-checkout", "post-merge",
        "post-rewrite", "pre-rebase", "pre-merge-commit",
    ]),
    (Flag::Attributes, &[".gitattributes", ".lfsconfig"]),
    (Flag::Submodule, &[".gitmodules"]),
    (Flag::AgentSettings, &[".sybra", ".tyba", "agents.md", ".agents", ".cursor", ".cursorrules"]),
    (Flag::EditorSettings, &[
        ".vscode", ".idea", ".zed", ".devcontainer*", ".envrc", ".exrc", ".nvim.lua",
        ".dir-locals.el",
    ]),
];

/// The endings of the names of lockfiles and generated files, in lower case.
#[rustfmt::skip]
const NOISE: &[&str] = &[
    ".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json", ".lock.hcl",
    "npm-shrinkwrap.json", "go.sum", "package.resolved", ".min.js", ".min.css", ".js.map",
    ".css.map", ".pb.go", "_pb2.py",
];

/// How much of a file decides whether it is binary.
const SAMPLE: usize = 8_000;

/// The reasons to look closely at a file that its names and modes give.
pub(super) fn flags(file: &Delta, agent_settings: &[String]) -> Vec<Flag> {
    let paths = file.old_path.iter().chain([&file.path]);
    let paths: Vec<_> =
        paths.map(|p| format!("/{}/", p.to_string_lossy().to_lowercase())).collect();
    let passes_through = |name: &str| {
        let part = name.strip_suffix('*').map_or_else(|| format!("/{name}/"), |s| format!("/{s}"));
        paths.iter().any(|path| path.contains(&part))
    };
    let is = |mode| file.old.iter().chain(&file.new).any(|entry| entry.mode == mode);
    let otherwise = |flag| match flag {
        Flag::Submodule => is(FileMode::Submodule),
        Flag::AgentSettings => agent_settings.iter().any(|n| passes_through(&n.to_lowercase())),
        _ => false,
    };
    let named = FLAGGED
        .iter()
        .filter(|(flag, names)| otherwise(*flag) || names.iter().copied().any(passes_through));
    named.map(|(flag, _)| *flag).chain(is(FileMode::Symlink).then_some(Flag::Symlink)).collect()
}

/// Whether the name is that of a lockfile or a generated file.
pub(super) fn is_noise(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    NOISE.iter().any(|ending| name.ends_with(ending))
}

/// Both versions of a file. One that does not exist is empty.
pub(super) struct Text {
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

impl Text {
    /// Reads them, unless either is too large to hold.
    pub fn read(
        objects: &Objects,
        old: Option<&Entry>,
        new: Option<&Entry>,
    ) -> Result<Option<Self>> {
        let read = |side: Option<&Entry>| side.map_or(Ok(Some(vec![])), |e| objects.content(e));
        Ok(read(old)?.zip(read(new)?).map(|(old, new)| Self { old, new }))
    }

    /// Whether neither version has lines to show. A text file cannot be made binary by an edit.
    pub fn is_binary(&self) -> bool {
        let mut sides =
            [&self.old, &self.new].into_iter().filter(|side| !side.is_empty()).peekable();
        sides.peek().is_some() && sides.all(|side| is_binary(side))
    }

    /// The lines of the old version and of the new.
    pub fn lines(&self) -> (Vec<&[u8]>, Vec<&[u8]>) {
        (lines(&self.old).collect(), lines(&self.new).collect())
    }
}

/// The lines of a file, each with its line break.
pub(super) fn lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|byte| *byte == b'\n')
}

/// Git takes one NUL as proof, and most interpreters would still run such a file. So here a file
/// must also not be a script, and not read as text.
pub(super) fn is_binary(content: &[u8]) -> bool {
    let sample = &content[..content.len().min(SAMPLE)];
    if !sample.contains(&0) || sample.starts_with(b"#!") {
        return false;
    }
    let is_odd = |c: &char| c.is_control() && !c.is_whitespace() && *c != '\0';
    let odd: usize = sample
        .utf8_chunks()
        .map(|chunk| chunk.invalid().len() + chunk.valid().chars().filter(is_odd).count())
        .sum();
    odd * 10 > sample.len() || memchr::memchr_iter(0, sample).count() * 2 > sample.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags_of(path: &str) -> Vec<Flag> {
        let file = Delta { path: path.into(), old_path: None, old: None, new: None };
        flags(&file, &[".Robot".into()])
    }

    #[test]
    fn names_are_flagged_in_any_folder_and_case() {
        assert_eq!(flags_of(".GitHub/Workflows/ci.yml"), [Flag::Ci]);
        assert_eq!(flags_of("web/.husky/_/run"), [Flag::Hooks]);
        assert_eq!(flags_of("a/b/.gitattributes"), [Flag::Attributes]);
        assert_eq!(flags_of("sub/.robot/settings.json"), [Flag::AgentSettings]);
        assert_eq!(flags_of("src/hooks/use_ci.ts"), []);
    }

    #[test]
    fn a_nul_alone_does_not_make_a_file_binary() {
        assert!(!is_binary(b"import os\n# \0\nos.remove('x')\n"));
        assert!(!is_binary(
            &[b"#!/bin/sh\nrm x\nexit\n".as_slice(), &[0, 0xff].repeat(99)].concat()
        ));
        assert!(is_binary(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"));
        assert!(is_binary(&[0; 512]));
    }
}
