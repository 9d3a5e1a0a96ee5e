//! Gathers the user's and the repository's instructions, skills, prompts and subagents.
//!
//! The repository is never marked as trusted, so its `.codex` settings stay inert. Its root
//! `AGENTS.md` and its skills load from the tree.

use std::path::{Path, PathBuf};

use serde_json::json;
use sybra_core::HostEnv;
use sybra_core::backend::RepoFile;

use crate::bundle::{self, Bundle, text};
use crate::install::expand;

/// Where the user's skills are in the settings folder. Codex writes its own to `skills`.
pub(super) const SKILLS: &str = "user-skills";

/// The most of the nested instructions that every request carries. The rest are only named.
const NESTED_LIMIT: usize = 16 << 10;

/// What a subagent's file may set. Any other key could change how calls are approved.
const ROLE_KEYS: [&str; 5] =
    ["name", "description", "developer_instructions", "model", "model_reasoning_effort"];

pub(super) fn user_folder(env: &HostEnv) -> Option<PathBuf> {
    bundle::user_folder(env, "CODEX_HOME", ".codex")
}

pub(super) fn is_wanted(path: &Path) -> bool {
    path.ends_with("AGENTS.md")
        || (path.starts_with(".codex") && !path.starts_with(".codex/skills"))
}

pub(super) fn add(bundle: &mut Bundle, env: &HostEnv, repo: &[RepoFile]) {
    let mut instructions =
        user_folder(env).and_then(|user| add_users(bundle, &user)).unwrap_or_default();
    if let Some(home) = env.home() {
        bundle.copy(&home.join(".agents/skills"), Path::new(SKILLS));
    }
    let mut room = NESTED_LIMIT;
    for RepoFile { path, bytes, .. } in repo {
        if path.starts_with(".codex/agents") {
            add_role(bundle, path, &text(bytes));
        } else if path.starts_with(".codex") {
            bundle.ignore(path.display().to_string());
        } else if let Some(folder) = path.parent().filter(|folder| *folder != Path::new("")) {
            let body = match room.checked_sub(bytes.len()) {
                Some(left) => {
                    room = left;
                    text(bytes)
                }
                None => format!("Read {} first.", path.display()),
            };
            instructions += &format!("\n\n# Only for files under {}/\n\n{body}", folder.display());
        }
    }
    if !instructions.is_empty() {
        bundle.add("AGENTS.md", instructions);
    }
}

/// Adds what is in the user's settings folder, and returns their instructions.
fn add_users(bundle: &mut Bundle, user: &Path) -> Option<String> {
    bundle.copy(&user.join("skills"), Path::new(SKILLS));
    for file in expand(user, "agents/*") {
        if let Some(role) = bundle.read_text(&file) {
            add_role(bundle, &file, &role);
        }
    }
    for file in expand(user, "prompts/*") {
        add_prompt(bundle, &file);
    }
    ["AGENTS.override.md", "AGENTS.md"].iter().find_map(|name| bundle.read_text(&user.join(name)))
}

fn add_role(bundle: &mut Bundle, file: &Path, role: &str) {
    let path = Path::new("agents").join(file.file_name().unwrap_or_default());
    let is_role = file.extension().is_some_and(|it| it == "toml") && !bundle.has(&path);
    if is_role && let Ok(mut role) = role.parse::<toml::Table>() {
        role.retain(|key, _| ROLE_KEYS.contains(&key));
        bundle.add(path, role.to_string());
    }
}

/// Codex's server knows no prompts, so each becomes a skill that is used only when it is named.
fn add_prompt(bundle: &mut Bundle, file: &Path) -> Option<()> {
    let name = file.file_name()?.to_str()?.strip_suffix(".md").filter(|it| !it.starts_with('.'))?;
    let folder = Some(Path::new(SKILLS).join(name)).filter(|folder| !bundle.has(folder))?;
    let prompt = bundle.read_text(file)?;
    let description = format!("Use only when the user writes /{name}. What follows is $ARGUMENTS.");
    let head = format!("name: {}\ndescription: {}", json!(name), json!(description));
    bundle.add(folder.join("SKILL.md"), format!("---\n{head}\n---\n{prompt}"));
    Some(())
}
