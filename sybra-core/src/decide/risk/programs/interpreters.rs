//! Programs that run text as code. Shell code is followed; other languages are not.

use super::options::Flags;
use super::{Access, Level, Shell, Word};

impl Shell<'_> {
    /// Judges `name` if it runs code.
    pub(super) fn interpreter(&mut self, name: &str, args: &[Word]) -> bool {
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "zsh" | "dash" | "ash" | "ksh" | "mksh" | "fish" | "csh" | "tcsh" => {
                self.in_child(|shell| shell.child_shell(name, args));
            }
            _ if name == "source" || name == "." => {
                self.perhaps(|shell| shell.script_file(name, Flags::NONE.parse_leading(args).1));
            }
            "eval" => self.perhaps(|shell| shell.script_of(Flags::NONE.parse_leading(args).1)),
            "trap" => {
                let (_, operands) = Flags::NONE.parse_leading(args);
                self.perhaps(|shell| shell.script_of(operands.first()));
            }
            "alias" => {
                for (_, body) in args.iter().filter_map(|arg| arg.text.split_once('=')) {
                    self.perhaps(|shell| shell.script(body));
                }
            }
            "awk" | "gawk" | "mawk" => self.awk(name, args),
            "python" | "pypy" => self.language(name, Flags("c:m:W:X:", ""), args),
            "node" | "ruby" | "perl" | "php" | "lua" => {
                self.language(name, Flags("e:E:r:", "eval: print:"), args);
            }
            _ => return false,
        }
        self.runs(name);
        true
    }

    /// Follows `words`, joined by spaces, as a script.
    pub(super) fn script_of<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        let texts = words.into_iter().map(|word| &*word.text);
        let texts: Vec<&str> = texts.take_while(|text| self.spend_on(text)).collect();
        self.script(&texts.join(" "));
    }

    fn child_shell(&mut self, name: &str, args: &[Word]) {
        // `+e` is a flag as much as `-e` is.
        let as_flag =
            |arg: &Word| arg.text.strip_prefix('+').map(|rest| arg.part(&format!("-{rest}")));
        let args: Vec<Word> =
            args.iter().map(|arg| as_flag(arg).unwrap_or_else(|| arg.clone())).collect();
        let (options, operands) = Flags("o:O:", "rcfile< init-file< command!").parse_leading(&args);
        self.runs(name);
        self.flags(name, &options);
        if options.has(Flags("c", "")) {
            self.script_of(operands.first());
            self.unknown_arguments(operands.iter().skip(1), Access::Write);
        } else if options.has(Flags("s", "")) {
            self.script_file(name, &[]);
        } else {
            self.script_file(name, operands);
        }
    }

    /// Judges a shell that reads the file in `operands`, or else its input.
    fn script_file(&mut self, name: &str, operands: &[Word]) {
        if self.reads_code_from_input(name, operands)
            && let Some(script) = self.input.text.take()
        {
            self.script(&script);
        }
    }

    fn language(&mut self, name: &str, flags: Flags, args: &[Word]) {
        let (options, operands) = flags.parse_leading(args);
        self.runs(name);
        if let Some(module) = options.values(Flags("m", "")).next() {
            let command: Vec<Word> = [module].into_iter().chain(operands).cloned().collect();
            match &*module.text {
                "pip" | "twine" | "uv" => self.run(&command),
                _ => self.unknown_arguments(operands, Access::Write),
            }
        } else if options.has(Flags("ceErp", "eval print version")) {
            let code = usize::from(name == "node" && options.has(Flags("p", "")));
            self.unknown_arguments(operands.iter().skip(code), Access::Write);
        } else {
            self.reads_code_from_input(name, operands);
        }
    }

    /// Judges a script and its arguments, and tells whether the script is the standard input.
    fn reads_code_from_input(&mut self, name: &str, operands: &[Word]) -> bool {
        let script = operands.first().map_or("-", |word| &word.text);
        let is_input = matches!(script, "-" | "/dev/stdin") || script.starts_with("/dev/fd/");
        if script == Word::PIPE || (is_input && self.input.is_piped) {
            self.survey.found(Level::Red, name, "runs whatever is piped into it");
        }
        if let Some((script, args)) = operands.split_first() {
            self.path(script, Access::Read);
            self.unknown_arguments(args, Access::Write);
        }
        is_input
    }
}
