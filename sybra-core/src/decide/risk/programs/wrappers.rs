//! Programs that run the command in their arguments.

use super::options::{Flags, Options};
use super::{Access, Level, Shell, UNKNOWN, Word};

struct Wrapper {
    flags: Flags,
    /// How many operands come before the command.
    operands: usize,
    /// [`Level::Framing`] if allowing the command should be enough.
    level: Level,
}

const XARGS: Flags = Flags(
    "0oprtxa<d:E:I:J:L:n:P:s:e?i?l?",
    "null no-run-if-empty verbose arg-file< delimiter: max-args: max-procs: max-chars: replace",
);

/// The wrapper that `name` and perhaps a subcommand make, and the arguments after them.
fn lookup<'w>(name: &str, args: &'w [Word]) -> Option<(Wrapper, &'w [Word])> {
    let framing = |flags, operands| Wrapper { flags, operands, level: Level::Framing };
    let other = |flags, operands| Wrapper { flags, operands, level: Level::Yellow };
    let wrapper = match name {
        "timeout" => framing(Flags("vk:s:", "foreground preserve-status kill-after: signal:"), 1),
        "nice" => framing(Flags("#n:", "adjustment:"), 0),
        "time" => framing(Flags("alpvf:o>", "verbose format: output>"), 0),
        "stdbuf" => framing(Flags("i:o:e:", "input: output: error:"), 0),
        "command" => framing(Flags("pvV", ""), 0),
        "env" => other(Flags("0ivu:C<S:", "ignore-environment unset: chdir< split-string:"), 0),
        "xargs" | "parallel" => other(XARGS, 0),
        "exec" => other(Flags("cla:", ""), 0),
        "ionice" => other(Flags("tc:n:", ""), 0),
        "watch" => other(Flags("bcdegtxn:", "interval:"), 0),
        "strace" | "ltrace" => other(Flags("cfqe:s:o>", ""), 0),
        "sudo" | "doas" | "pkexec" => other(Flags("EHinSsu:g:", "user:"), 0),
        "npx" | "bunx" | "pnpx" => other(Flags("yp:c!", "yes package: call!"), 0),
        "su" | "runuser" | "script" => other(Flags("lqec!", "command!"), 1),
        "flock" => other(Flags("nsxuw:E:", "nonblock timeout:"), 1),
        "taskset" | "chrt" | "chroot" => other(Flags("abcfior", ""), 1),
        "builtin" | "nohup" | "setsid" | "busybox" | "toybox" | "unshare" | "caffeinate"
        | "unbuffer" | "chronic" | "xvfb-run" | "valgrind" | "noglob" => other(Flags::NONE, 0),
        _ => {
            let (subcommand, args) = args.split_first()?;
            let wrapper = match (name, &*subcommand.text) {
                ("uv" | "poetry" | "pdm" | "pipenv" | "conda" | "micromamba", "run")
                | ("bundle" | "npm" | "pnpm" | "yarn", "exec") => {
                    other(Flags("n:p<c!", "with: python< project< directory< extra: group:"), 0)
                }
                ("rustup", "run") | ("direnv", "exec") => other(Flags::NONE, 1),
                _ => return None,
            };
            return Some((wrapper, args));
        }
    };
    Some((wrapper, args))
}

impl Shell<'_> {
    /// Judges `name` if it is a wrapper.
    pub(super) fn wrapper(&mut self, name: &str, args: &[Word]) -> bool {
        let Some((wrapper, args)) = lookup(name, args) else { return false };
        let (options, rest) = wrapper.flags.parse_leading(args);
        if name == "command" && options.has(Flags("vV", "")) && !options.has_unknown() {
            rest.iter().for_each(|program| self.text(program));
            return true;
        }
        let (own, command) = rest.split_at(wrapper.operands.min(rest.len()));
        self.flags(name, &options);
        self.doubt(name, &options);
        self.unknown_arguments(own, Access::Read);
        if own.iter().any(|word| word.is_glob) {
            self.runs(name);
        }
        let follow = |shell: &mut Self| {
            shell.wrapped(name, &options, command);
            // An unknown flag may have taken the first word as its value.
            if options.has_unknown() && command.get(1).is_some_and(is_bare_name) {
                shell.wrapped(name, &options, &command[1..]);
            }
        };
        match name {
            "command" | "builtin" => self.perhaps(follow),
            _ => self.in_child(follow),
        }
        self.survey.found(wrapper.level, name, "runs another command");
        true
    }

    fn wrapped(&mut self, name: &str, options: &Options, command: &[Word]) {
        match (name, command) {
            ("env" | "sudo", _) => self.env(options, command),
            ("xargs" | "parallel", [_, ..]) => self.xargs(options, command),
            ("watch", _) => self.script_of(command),
            ("flock" | "su" | "runuser" | "script", [flag, script, ..]) if flag.text == "-c" => {
                self.script(&script.text);
            }
            _ => self.run(command),
        }
    }

    fn env(&mut self, options: &Options, words: &[Word]) {
        options.values(Flags("C", "chdir")).for_each(|dir| self.change_dir(dir));
        if let Some(line) = options.values(Flags("S", "split-string")).next() {
            return self.script_of([&Word::literal("env"), line].into_iter().chain(words));
        }
        let count = words.iter().take_while(|w| w.text == "-" || w.text.contains('=')).count();
        for assignment in &words[..count] {
            self.assign(assignment);
            self.export(assignment);
        }
        self.run(&words[count..]);
    }

    fn xargs(&mut self, options: &Options, command: &[Word]) {
        const REPLACE: Flags = Flags("IJi", "replace");
        let unknown = UNKNOWN.to_string();
        let words: Vec<Word> = if options.has(REPLACE) {
            let placeholder = options.values(REPLACE).next().map_or("{}", |word| &word.text);
            command.iter().filter_map(|word| self.filled_in(word, placeholder, &unknown)).collect()
        } else {
            command.iter().cloned().chain([Word::list(unknown)]).collect()
        };
        self.run(&words);
    }
}

fn is_bare_name(word: &Word) -> bool {
    word.text.starts_with(char::is_alphabetic) && !word.is_glob && !word.is_unsure
}
