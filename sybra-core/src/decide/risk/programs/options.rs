//! Splits arguments into flags and operands, by a list of the flags that a program is known to take.

use super::{Access, Level, Shell, Word};

/// A program's known flags, much as `getopt` takes them: letters, then long names.
///
/// A mark after a flag says that it takes a value: `:` text, `<` a file that is read or a number,
/// `>` a file that is written, `!` a command, `?` text only if it is attached. `#` among the letters
/// allows `-20`.
#[derive(Clone, Copy)]
pub(super) struct Flags(pub &'static str, pub &'static str);

/// Arguments, sorted out.
#[derive(Default)]
pub(super) struct Options<'w> {
    pub flags: Vec<Flag<'w>>,
    pub operands: Vec<&'w Word>,
    /// A glob could add flags, or a flag's value could be taken for something else.
    pub is_doubtful: bool,
}

pub(super) struct Flag<'w> {
    pub name: &'w str,
    pub value: Option<Word>,
    is_long: bool,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Switch,
    Attached,
    Text,
    File(Access),
    Command,
    Unknown,
}

impl Flags {
    pub const NONE: Self = Self("", "");

    /// Sorts out all of `args`, where flags may follow operands.
    pub fn parse(self, mut args: &[Word]) -> Options<'_> {
        let mut options = Options::default();
        while let Some((word, rest)) = args.split_first() {
            if word.text == "--" {
                options.operands.extend(rest);
                break;
            }
            args = self.take_flag(args, &mut options).unwrap_or_else(|| {
                options.is_doubtful |= word.may_become_flag();
                options.operands.push(word);
                rest
            });
        }
        options
    }

    /// Sorts out all of `args`, for a program that takes no flag after an operand.
    pub fn parse_in_order(self, args: &[Word]) -> Options<'_> {
        let (options, operands) = self.parse_leading(args);
        Options { operands: operands.iter().collect(), ..options }
    }

    /// The flags before the first operand, and the arguments from there on.
    pub fn parse_leading(self, mut args: &[Word]) -> (Options<'_>, &[Word]) {
        let mut options = Options::default();
        while let Some(word) = args.first() {
            if word.text == "--" {
                return (options, &args[1..]);
            }
            let Some(rest) = self.take_flag(args, &mut options) else { break };
            args = rest;
        }
        (options, args)
    }

    /// If `args` starts with flags, records them and returns what follows.
    fn take_flag<'w>(self, args: &'w [Word], options: &mut Options<'w>) -> Option<&'w [Word]> {
        let (word, rest) = args.split_first()?;
        let body = word.text.strip_prefix('-').filter(|body| !body.is_empty())?;
        let mut flag = match body.strip_prefix('-') {
            Some(long) => {
                let (name, value) =
                    long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
                let value = value.map(|value| word.part(value));
                Flag { name, value, is_long: true, kind: self.long(name) }
            }
            None => self.cluster(word, body, options),
        };
        let takes_next = flag.value.is_none()
            && matches!(flag.kind, Kind::Text | Kind::File(_) | Kind::Command)
            && !rest.is_empty();
        if takes_next {
            let next = &rest[0];
            let is_flag = next.text.starts_with('-') && next.text.contains(char::is_alphabetic);
            options.is_doubtful |=
                next.is_glob || (is_flag && !matches!(flag.name, "e" | "regexp"));
            flag.value = Some(next.clone());
        }
        options.flags.push(flag);
        Some(&rest[usize::from(takes_next)..])
    }

    /// Records all but the last flag of `-abc`, and returns that.
    fn cluster<'w>(self, word: &Word, mut letters: &'w str, options: &mut Options<'w>) -> Flag<'w> {
        loop {
            let (name, rest) = letters.split_at(letters.ceil_char_boundary(1));
            let mut flag = Flag { name, value: None, is_long: false, kind: self.short(name) };
            let goes_on = match flag.kind {
                Kind::Switch => !rest.is_empty(),
                Kind::Unknown => rest.starts_with(char::is_alphanumeric),
                _ => false,
            };
            if !goes_on {
                flag.value = (!rest.is_empty()).then(|| word.part(rest));
                return flag;
            }
            options.flags.push(flag);
            letters = rest;
        }
    }

    fn short(self, letter: &str) -> Kind {
        match self.0.split_once(letter) {
            Some((_, after)) if letter.starts_with(char::is_alphanumeric) => Kind::marked(after),
            _ if letter.starts_with(|c: char| c.is_ascii_digit()) && self.0.contains('#') => {
                Kind::Switch
            }
            _ => Kind::Unknown,
        }
    }

    fn long(self, name: &str) -> Kind {
        let mut marks =
            self.1.split_ascii_whitespace().filter_map(|known| known.strip_prefix(name));
        marks
            .find(|mark| matches!(*mark, "" | ":" | "<" | ">" | "!"))
            .map_or(Kind::Unknown, Kind::marked)
    }
}

impl Kind {
    fn marked(mark: &str) -> Self {
        match mark.chars().next() {
            Some(':') => Self::Text,
            Some('?') => Self::Attached,
            Some('<') => Self::File(Access::Read),
            Some('>') => Self::File(Access::Write),
            Some('!') => Self::Command,
            _ => Self::Switch,
        }
    }
}

impl Options<'_> {
    /// Whether any of the `wanted` flags was given. Their marks are left out.
    pub fn has(&self, wanted: Flags) -> bool {
        self.flags.iter().any(|flag| flag.is(wanted))
    }

    /// The values of the `wanted` flags.
    pub fn values(&self, wanted: Flags) -> impl Iterator<Item = &Word> {
        self.flags.iter().filter(move |flag| flag.is(wanted)).filter_map(|flag| flag.value.as_ref())
    }

    pub fn has_only(&self, wanted: Flags) -> bool {
        self.flags.iter().all(|flag| flag.is(wanted))
    }

    pub fn has_unknown(&self) -> bool {
        self.flags.iter().any(|flag| flag.kind == Kind::Unknown)
    }
}

impl Flag<'_> {
    /// An unknown long flag may be the short form of a longer one, as `--recur` is.
    fn is(&self, wanted: Flags) -> bool {
        if !self.is_long {
            return wanted.0.contains(self.name);
        }
        wanted.1.split_ascii_whitespace().any(|name| {
            name == self.name || (self.kind == Kind::Unknown && name.starts_with(self.name))
        })
    }
}

impl Shell<'_> {
    /// Judges the flags given to `program`, and their values.
    pub(super) fn flags(&mut self, program: &str, options: &Options) {
        for flag in &options.flags {
            if matches!(flag.kind, Kind::Unknown | Kind::Command) {
                let dashes = if flag.is_long { "--" } else { "-" };
                self.runs(&format!("{program} {dashes}{}", flag.name));
            }
            let Some(value) = &flag.value else { continue };
            match flag.kind {
                Kind::File(access) => self.path(value, access),
                Kind::Command => self.in_child(|shell| shell.script(&value.text)),
                Kind::Unknown => self.possible_path(value, Access::Write),
                Kind::Switch | Kind::Attached | Kind::Text => {}
            }
        }
    }

    /// Keeps `program` from being green if it may not read its arguments as they are read here.
    pub(super) fn doubt(&mut self, program: &str, options: &Options) {
        if options.is_doubtful {
            self.survey.found(Level::Yellow, program, "could take an argument for a flag");
        }
    }

    /// Judges an argument that is not a path, though as a glob it would list some.
    pub(super) fn text(&mut self, word: &Word) {
        if word.is_glob {
            self.path(word, Access::Read);
        }
    }
}
