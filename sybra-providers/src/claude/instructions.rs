//! Gathers the user's and the repository's instructions, skills, commands and subagents.
//!
//! Claude Code is not allowed the repository's `.claude` folder, whose settings could run commands
//! and answer approvals. What is harmless there is offered as if it were the user's. The root
//! `CLAUDE.md` and `.claude/rules` load from the tree.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value, json};
use sybra_core::HostEnv;
use sybra_core::backend::RepoFile;

use crate::bundle::{self, Bundle, text};

const FOLDERS: [&str; 3] = ["agents", "commands", "skills"];

/// Where a repository keeps skills for every agent. Its `.claude/skills` is often a link to this.
const SHARED_SKILLS: &str = ".agents/skills";

/// A folder's instructions are in the first of these that it has.
const MEMORY_FILES: [&str; 2] = ["CLAUDE.md", "AGENTS.md"];

const SETTINGS_FILES: [&str; 3] =
    [".claude/settings.json", ".claude/settings.local.json", ".mcp.json"];

/// How many files one file can bring in, directly or not.
const IMPORT_LIMIT: usize = 64;

pub(super) fn user_folder(env: &HostEnv) -> Option<PathBuf> {
    bundle::user_folder(env, "CLAUDE_CONFIG_DIR", ".claude")
}

pub(super) fn is_wanted(path: &Path) -> bool {
    let offered = |rest: &Path| FOLDERS.iter().any(|folder| rest.starts_with(folder));
    MEMORY_FILES.iter().any(|name| path.ends_with(name))
        || SETTINGS_FILES.iter().any(|file| path == Path::new(file))
        || path.starts_with(SHARED_SKILLS)
        || path.strip_prefix(".claude").is_ok_and(offered)
}

pub(super) fn add(bundle: &mut Bundle, env: &HostEnv, repo: &[RepoFile]) {
    if let Some(user) = user_folder(env) {
        let read = |path: &Path| bundle.read_text(path);
        if let Some(text) = with_imports(user.join("CLAUDE.md"), env.home(), read) {
            bundle.add("CLAUDE.md", text);
        }
        for folder in FOLDERS.iter().chain(&["rules"]) {
            bundle.copy(&user.join(folder), Path::new(folder));
        }
    }
    for folder in FOLDERS {
        bundle.copy_repo(repo, &Path::new(".claude").join(folder), Path::new(folder));
    }
    bundle.copy_repo(repo, Path::new(SHARED_SKILLS), Path::new("skills"));
    for (number, file) in repo.iter().enumerate() {
        if SETTINGS_FILES.iter().any(|name| file.path == Path::new(name)) {
            bundle.ignore(describe(file));
        } else if let Some(rule) = rule(file, repo) {
            bundle.add(format!("rules/repository-{number}.md"), rule);
        }
    }
}

/// A folder's instructions, as a rule that loads when a file in that folder is touched.
fn rule(file: &RepoFile, repo: &[RepoFile]) -> Option<String> {
    let find = |path: &Path| repo.iter().find(|file| file.path == path);
    let folder = file.path.parent().filter(|folder| !folder.starts_with(".claude"))?;
    let first = MEMORY_FILES.iter().find_map(|name| find(&folder.join(name)))?;
    if first.path != file.path || file.path == Path::new("CLAUDE.md") {
        return None;
    }
    let body = with_imports(file.path.clone(), None, |path| Some(text(&find(path)?.bytes)))?;
    let scope = match folder.to_str()? {
        "" => String::new(),
        folder => format!("---\npaths: {}\n---\n", json!([format!("{folder}/**")])),
    };
    Some(format!("{scope}From {} in the repository:\n\n{body}", file.path.display()))
}

/// The text of `file`, then that of each file that it imports with `@path`. An import that is found
/// or not is quoted, so that Claude Code does not follow it in the jail.
fn with_imports(
    file: PathBuf,
    home: Option<&Path>,
    mut read: impl FnMut(&Path) -> Option<String>,
) -> Option<String> {
    let (mut files, mut next, mut all) = (vec![file], 0, None::<String>);
    while let Some(file) = files.get(next).filter(|_| next <= IMPORT_LIMIT).cloned() {
        next += 1;
        let Some(text) = read(&file) else { continue };
        let quoted = quote_imports(&text, |import| {
            let path = match (import.strip_prefix("~/"), home) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => normalize(&file.with_file_name(import)),
            };
            if files.len() <= IMPORT_LIMIT && !files.contains(&path) {
                files.push(path);
            }
        });
        all = Some(match all {
            Some(all) => format!("{all}\n\nContents of {}:\n\n{quoted}", file.display()),
            None => quoted,
        });
    }
    all
}

/// `text` with backticks round each word outside code that starts with `@`.
fn quote_imports(text: &str, mut found: impl FnMut(&str)) -> String {
    let (mut quoted, mut is_fenced) = (String::with_capacity(text.len()), false);
    for line in text.split_inclusive('\n') {
        is_fenced ^= line.trim_start().starts_with("```");
        let mut is_code = false;
        for piece in line.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end().trim_end_matches(['.', ',', ';', ':', ')']);
            match word.strip_prefix('@').filter(|path| !path.is_empty() && !is_fenced && !is_code) {
                Some(path) => {
                    found(path);
                    quoted.extend(["`", word, "`", &piece[word.len()..]]);
                }
                None => quoted.push_str(piece),
            }
            is_code ^= piece.matches('`').count() % 2 == 1;
        }
    }
    quoted
}

fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.pop() => {}
            part => normal.push(part),
        }
    }
    normal
}

/// A settings file's name, and what it sets.
fn describe(file: &RepoFile) -> String {
    let settings: Map<String, Value> = serde_json::from_str(&text(&file.bytes)).unwrap_or_default();
    let keys: Vec<_> =
        settings.keys().map(String::as_str).filter(|key| *key != "$schema").collect();
    match &keys[..] {
        [] => file.path.display().to_string(),
        keys => format!("{} ({})", file.path.display(), keys.join(", ")),
    }
}
