//! `git`: its global flags, and the subcommands that do more than read.

use super::hazards::NETWORK;
use super::options::{Flags, Options};
use super::{Access, Level, Shell, UNKNOWN, Word};

const GLOBAL: Flags = Flags(
    "PC:c:",
    "no-pager no-optional-locks literal-pathspecs version git-dir< work-tree< namespace: config-env:",
);
const PLAIN_GLOBAL: Flags = Flags("PC", "no-pager no-optional-locks literal-pathspecs version");

/// A `-c key=value`, with the key in lower case.
pub(super) type Setting<'w> = (String, &'w str);

impl Shell<'_> {
    pub(super) fn git(&mut self, args: &[Word]) {
        let (options, rest) = GLOBAL.parse_leading(args);
        options.values(Flags("C", "")).for_each(|dir| self.change_dir(dir));
        let settings: Vec<Setting> = options
            .values(Flags("c", "config-env"))
            .filter_map(|setting| setting.text.split_once('='))
            .map(|(key, value)| (key.to_ascii_lowercase(), value))
            .collect();
        if let Some((command, args)) = rest.split_first() {
            if command.text.contains(UNKNOWN) || command.is_glob {
                self.survey.found(Level::Red, "git", "has a subcommand only known when it runs");
            }
            self.git_command(&command.text, args, &settings);
        }
        for (key, value) in &settings {
            self.git_setting(key, value, rest);
        }
        self.flags("git", &options);
        self.doubt("git", &options);
        if !options.has_only(PLAIN_GLOBAL) {
            self.survey.found(Level::Yellow, "git", "is given settings of its own");
        }
    }

    /// Follows a setting whose value is a command. `line` is the subcommand and its arguments.
    fn git_setting(&mut self, key: &str, value: &str, line: &[Word]) {
        const RUN: [&str; 6] = ["pager", "editor", "command", "fsmonitor", "external", "textconv"];
        if let Some(alias) = key.strip_prefix("alias.") {
            let body = value.strip_prefix('!').map_or_else(|| format!("git {value}"), Into::into);
            let is_called = line.first().is_some_and(|name| name.text.eq_ignore_ascii_case(alias));
            let args = if is_called { &line[1..] } else { &[] };
            self.script_of([&Word::literal(body)].into_iter().chain(args));
        } else if RUN.iter().any(|end| key.ends_with(end)) {
            self.script(value);
        }
    }

    pub(super) fn git_command(&mut self, command: &str, args: &[Word], settings: &[Setting]) {
        let name = format!("git {command}");
        if self.git_read(&name, args) {
            return;
        }
        let flags = match command {
            "rebase" | "difftool" => Flags("x!", "exec! extcmd!"),
            "checkout" | "switch" => Flags("b:B:c:C:", ""),
            "clean" => Flags("e:", "exclude:"),
            "config" => Flags("f>", "file>"),
            _ => Flags("m:F<", "message: file< author: trailer: format: grep:"),
        };
        let options = flags.parse(args);
        if let Some(why) = hazard(command, &options) {
            self.survey.found(Level::Red, &name, why);
        }
        self.runs(&name);
        self.flags(&name, &options);
        let action = options.operands.first().map_or("", |word| &word.text);
        let after_action = || args.iter().skip_while(|arg| arg.text != action).skip(1);
        match (command, action) {
            ("push" | "send-pack" | "http-push", _) => self.push(args, settings),
            ("subtree", _) if options.operands.iter().any(|word| word.text == "push") => {
                self.push(
                    &args.iter().filter(|w| w.text != "push").cloned().collect::<Vec<_>>(),
                    &[],
                );
            }
            ("submodule", "foreach") => {
                self.script_of(after_action().skip_while(|arg| arg.text.starts_with('-')));
            }
            ("bisect", "run") => self.run(&after_action().cloned().collect::<Vec<_>>()),
            ("checkout" | "switch", _) => {
                let created = options.values(Flags("bBcC", "")).next();
                if options.operands.len() < 2 && !args.iter().any(|arg| arg.text == "--") {
                    self.branch = Some(created.map_or(action, |word| &word.text).into());
                }
                self.unknown_arguments(options.operands.iter().copied(), Access::Write);
            }
            ("add" | "commit" | "reset", _) => {
                self.unknown_arguments(options.operands.iter().copied(), Access::Read);
            }
            _ => self.unknown_arguments(options.operands.iter().copied(), Access::Write),
        }
    }
}

/// Why a subcommand is red, if it is.
fn hazard(command: &str, options: &Options) -> Option<&'static str> {
    let has_operand = |words: &[&str]| options.operands.iter().any(|w| words.contains(&&*w.text));
    let has = |short, long| options.has(Flags(short, long));
    let is_whole_tree = has_operand(&[".", "./", ":/", "*"]);
    Some(match command {
        "push" | "send-pack" | "http-push" | "send-email" => "publishes commits",
        "fetch" | "pull" | "clone" | "ls-remote" | "fetch-pack" | "daemon" | "svn" | "p4" => {
            NETWORK
        }
        "submodule" if has_operand(&["add", "update"]) => NETWORK,
        "remote" if has_operand(&["update", "show", "prune"]) => NETWORK,
        "subtree" | "lfs" if has_operand(&["push", "pull", "fetch", "add"]) => NETWORK,
        "archive" if has("", "remote") => NETWORK,
        "clean" if !has("n", "dry-run") || has("", "no-dry-run") => "deletes many files",
        "rm" if has("r", "") && !has("", "cached") => "deletes many files",
        "reset" if has("", "hard") => "discards uncommitted work",
        "checkout" | "switch" if is_whole_tree || has("f", "force discard-changes") => {
            "discards uncommitted work"
        }
        "restore" if is_whole_tree && (!has("S", "staged") || has("W", "worktree")) => {
            "discards uncommitted work"
        }
        "filter-branch" | "filter-repo" => "rewrites all history",
        "credential" => "handles credentials",
        "config" if has("", "global system") || !has_operand(&["user.name", "user.email"]) => {
            "changes git's settings"
        }
        _ => return None,
    })
}
