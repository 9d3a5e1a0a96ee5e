//! The commands, files and links in the manual work. Its Rust is compiled as doctests.

use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use sybra::testing::Turn;

use super::schemas::{assert_meets, validator};
use super::{path, read};
use crate::machine::{Machine, assert_has, text};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md", "ARCHITECTURE.md", "CHANGELOG.md"].map(path));
    all.filter(|page| page.extension().unwrap() == "md").map(|it| (it.clone(), read(it))).collect()
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn prose(page: &str) -> String {
    page.split("\n```").step_by(2).collect()
}

/// The arguments of a line that runs `sybra`, up to any pipe or comment.
fn arguments(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(&line.trim().strip_prefix("sybra ")?.replace("VERB", "list"))?;
    Some(words.into_iter().take_while(|word| !["|", "&&", ">", "<"].contains(&&**word)).collect())
}

#[test]
fn every_command_that_is_quoted_exists_with_its_flags() {
    let mut checked = 0;
    for (page, text) in pages() {
        let prose = prose(&text);
        let scripts = blocks(&text).filter(|block| block.0 == "sh").flat_map(|it| it.1.lines());
        for line in scripts.chain(prose.split('`').skip(1).step_by(2)) {
            let Some(words) = arguments(line) else { continue };
            let parsed =
                sybra_cli::command().try_get_matches_from([vec!["sybra".into()], words].concat());
            // Prose leaves arguments out, or puts placeholders for them.
            let is_unknown = |error: &clap::Error| {
                matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)
            };
            let unknown = parsed.err().filter(is_unknown);
            assert!(unknown.is_none(), "{}: `{line}`: {}", page.display(), unknown.unwrap());
            checked += 1;
        }
    }
    assert!(checked > 50, "only {checked} commands were found");
}

#[test]
fn the_readmes_session_runs_as_written() {
    let machine = Machine::new([Turn::shell("echo fixed >fix"), Turn::text("Fixed.")]);
    machine.configure("agent: {ask: never}");
    let readme = read("README.md");
    let (_, script) = blocks(&readme).find(|block| block.1.starts_with("sybra run")).unwrap();
    for words in script.lines().map(|line| arguments(line).unwrap()) {
        let id = machine.json(&["ls"]).get(0).map(|session| text(&session["id"]));
        let words = words.iter().map(|word| if word == "ID" { id.as_ref().unwrap() } else { word });
        machine.ok(&Vec::from_iter(words.map(String::as_str)));
    }
    assert_eq!(machine.sh("cat fix; git branch --list 'sybra/*'"), "fixed");
}

#[test]
fn every_file_that_is_shown_is_read_without_complaint() {
    let machine = Machine::new([]);
    let try_in_state = |file: &str, text: &str, command: &[&str]| {
        let file = machine.lab.state_dir().join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, text).unwrap();
        let ran = machine.run(command).exits(0);
        std::fs::remove_file(file).unwrap();
        ran.stdout
    };
    let mut subjects = Vec::new();
    for (_, page) in pages() {
        for (language, text) in blocks(&page) {
            let is_at_top = |key: &str| text.lines().any(|line| line.starts_with(key));
            let (subject, file, command): (_, _, &[_]) = match language {
                "toml" if is_at_top("hosts") => {
                    machine.commit(".sybra/config.toml", text);
                    assert_has(&machine.ok(&["trust", "--yes"]), &["Trusted"]);
                    subjects.push("repository");
                    continue;
                }
                "markdown" => ("task", "tasks/shown.md", &["task", "get", "shown"]),
                "yaml" if is_at_top("steps") => {
                    ("workflow", "workflows/shown.yaml", &["workflow", "check"])
                }
                "yaml" if is_at_top("prompt") => {
                    ("loop", "loop-agents/shown.yaml", &["loop", "history", "shown"])
                }
                "yaml" => ("config", "config.yaml", &["ls"]),
                _ => continue,
            };
            try_in_state(file, text, command);
            let yaml = text.split("---\n").find(|part| !part.is_empty()).unwrap();
            assert_meets(&validator(subject), &serde_saphyr::from_str(yaml).unwrap());
            subjects.push(subject);
        }
    }
    assert_has(&subjects.join(" "), &["repository", "task", "workflow", "loop", "config"]);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        kept.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (page, text) in pages() {
        for link in prose(&text).split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |target: &Path| {
                read(target).lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let is_whole = target.exists() && (heading.is_empty() || has_heading(&target));
            assert!(is_whole || link.starts_with("https://"), "{}: {link}", page.display());
        }
    }
}
