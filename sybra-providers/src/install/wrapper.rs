//! Looks through a shell script that only starts an agent.
//!
//! Such a script is not run in the jail: it expects the user's home, and it may hold a key.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sybra_core::HostEnv;

/// How much of a script is read.
const SCRIPT_LIMIT: u64 = 64 << 10;

/// How scripts speak of their own folder.
const OWN_FOLDER: [&str; 4] = [r#"$(dirname "$0")"#, "$(dirname $0)", "${0%/*}", "$basedir"];

/// The start of `file`, if it is a script.
pub(super) fn script(file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(file).ok()?.take(SCRIPT_LIMIT).read_to_end(&mut bytes).ok()?;
    bytes.starts_with(b"#!").then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// The file that the wrapper `file` passes its arguments to, if its path names `command`.
pub(super) fn target(file: &Path, command: &str, env: &HostEnv) -> Option<PathBuf> {
    // A wrapper in the Nix store is part of its package, and finds the libraries for it.
    let file = file.canonicalize().ok().filter(|file| !file.starts_with("/nix/store"))?;
    let text = script(&file)?.replace("\\\n", " ");
    let text = OWN_FOLDER.iter().fold(text, |text, phrase| text.replace(phrase, "${0}"));
    let mut variables = HashMap::from([("0".to_owned(), file.parent()?.to_str()?.to_owned())]);
    for words in text.lines().filter_map(shlex::split) {
        let passes_arguments = words.iter().any(|word| word == "$@");
        for word in &words {
            let (name, value) = word.split_once('=').unwrap_or(("", word));
            let lookup = |name: &str| variables.get(name).map(String::as_str).or(env.get(name));
            let Some(value) = substitute(value, lookup) else { continue };
            let path = Path::new(&value);
            if !name.is_empty() {
                variables.insert(name.to_owned(), value);
            } else if passes_arguments && names(path, command) && path != file {
                return Some(path.to_owned());
            }
        }
    }
    None
}

fn names(path: &Path, command: &str) -> bool {
    let mut last_parts = path.iter().rev().take(3).map(|part| part.to_string_lossy());
    path.is_absolute() && last_parts.any(|part| part.contains(command)) && path.is_file()
}

/// `word` with `~`, `$NAME` and `${NAME}` replaced, or `None` if one is unknown.
fn substitute<'a>(word: &str, lookup: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let word = word.strip_prefix("~/").map_or(word.to_owned(), |rest| format!("$HOME/{rest}"));
    let mut parts = word.split('$');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (name, rest) = match part.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => {
                let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                part.split_at(end.unwrap_or(part.len()))
            }
        };
        text = text + lookup(name)? + rest;
    }
    Some(text)
}
