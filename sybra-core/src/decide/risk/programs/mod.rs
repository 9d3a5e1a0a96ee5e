//! What each program does with its arguments. One that is not known here is yellow.

mod files;
mod find;
mod git;
mod git_reads;
mod hazards;
mod interpreters;
mod options;
mod push;
mod readers;
mod sed;
mod wrappers;

use std::path::Path;

use super::Level;
use super::place::Access;
use super::shell::{Shell, UNKNOWN, Word};

impl Shell<'_> {
    /// Follows one command: a program and its arguments.
    pub(super) fn run(&mut self, words: &[Word]) {
        let Some((program, args)) = words.split_first() else { return };
        if !words.iter().all(|word| self.spend_on(&word.text)) {
            return;
        }
        self.survey.enter(words.iter().map(|word| word.text.clone()).collect());
        self.nested(|shell| shell.program(program, args));
        if words.iter().any(|word| word.is_unsure) {
            self.survey.found(
                Level::Yellow,
                &program.text,
                "has arguments only known when it runs",
            );
        }
        self.survey.leave();
    }

    fn program(&mut self, program: &Word, args: &[Word]) {
        let (folder, file) = program.text.rsplit_once('/').unwrap_or(("", &program.text));
        let is_computed = file.contains(UNKNOWN) || (program.is_list && file.contains('{'));
        if is_computed || program.is_glob {
            self.survey.note(Level::Red, "the program is only known when it runs");
            return;
        }
        // Some file systems ignore case.
        let name = file.to_ascii_lowercase();
        if name == program.text && !program.is_quoted {
            return self.named(&name, args);
        }
        self.perhaps(|shell| shell.named(&name, args));
        self.runs(&program.text);
        if file != program.text && !holds_installed_programs(folder) {
            self.path(program, Access::Read);
        }
    }

    fn named(&mut self, name: &str, args: &[Word]) {
        if let Some(why) = hazards::of(name, args) {
            self.survey.found(Level::Red, name, why);
        }
        match name {
            "cd" | "pushd" | "popd" => self.cd(name, args),
            "find" => self.find(args),
            "git" => self.in_child(|shell| shell.git(args)),
            "sed" => self.sed(args),
            "export" | "declare" | "local" | "readonly" | "typeset" => {
                for assignment in args {
                    self.assign(assignment);
                    self.export(assignment);
                }
                self.runs(name);
            }
            _ if let Some(command) = name.strip_prefix("git-") => {
                self.git_command(command, args, &[]);
                self.runs(name);
            }
            _ => {
                let is_known = self.reader(name, args)
                    || self.file_tool(name, args)
                    || self.wrapper(name, args)
                    || self.interpreter(name, args);
                if !is_known {
                    self.runs(name);
                    self.unknown_arguments(args, Access::Write);
                }
            }
        }
    }

    fn cd(&mut self, name: &str, args: &[Word]) {
        let targets: Vec<&Word> =
            args.iter().filter(|arg| !matches!(&*arg.text, "--" | "-L" | "-P")).collect();
        match targets[..] {
            [] if name == "cd" => self.change_dir(&Word::literal("~")),
            [to] if name != "popd" && !to.text.starts_with(['-', '+']) => self.change_dir(to),
            _ => {
                self.unknown_arguments(args, Access::Read);
                self.return_to_earlier_dir();
                self.survey.found(Level::Yellow, name, "goes to a folder only known when it runs");
            }
        }
    }

    fn runs(&mut self, program: &str) {
        self.survey.found(Level::Yellow, program, "may do more than read");
    }

    /// Looks for paths among arguments whose meaning is not known.
    fn unknown_arguments<'w>(&mut self, args: impl IntoIterator<Item = &'w Word>, access: Access) {
        let mut is_filter = false;
        for arg in args {
            let (key, value) = match arg.text.split_once('=') {
                Some((key, value)) if !key.contains('/') => (key, value),
                _ if arg.text.starts_with('-') => (
                    &*arg.text,
                    arg.text.trim_start_matches(|c: char| c == '-' || c.is_alphabetic()),
                ),
                _ => ("", &*arg.text),
            };
            // What `--exclude .git` names is left alone.
            let filters = key.starts_with("--exclude") || key.starts_with("--ignore");
            if !value.is_empty() {
                let access = if filters || is_filter { Access::Read } else { access };
                self.possible_path(&arg.part(value), access);
            }
            is_filter = filters && value.is_empty();
        }
    }

    /// Judges `word` as a path, unless it looks like prose, code or a pattern.
    pub(super) fn possible_path(&mut self, word: &Word, access: Access) {
        let is_label = word.text.starts_with("//") && word.text.contains([':', '.']);
        if !is_label && !word.text.contains(|c: char| c.is_whitespace() || "^$|\\(".contains(c)) {
            self.path(word, access);
        }
    }
}

/// Naming a program by its place, as in `/usr/bin/env`, is no worse than finding it on the `PATH`.
fn holds_installed_programs(folder: &str) -> bool {
    let path = Path::new(folder);
    folder.starts_with(['/', '~']) && (path.ends_with("bin") || path.ends_with("sbin"))
}
