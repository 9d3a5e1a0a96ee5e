//! Turning a shell step's template into a script in which every value stays text.
//!
//! No value is ever written into the script. Each goes into a variable, and the script names that
//! variable, quoted to suit the place where it stands. So even a place that is misread here cannot
//! make a value run.

use crate::{Error, ErrorKind, Result};

/// The most bytes in one value, which is what an environment variable can hold.
const VALUE_LIMIT: usize = 120 << 10;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ksh", "zsh", "su"];
const COMPARISONS: [&str; 7] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"];

/// A script, and the variables that it needs.
#[derive(Debug, Default)]
pub(super) struct Script {
    pub text: String,
    pub variables: Vec<(String, String)>,
}

/// Where in the shell's grammar a character is.
#[derive(Clone, Debug, PartialEq)]
enum Place {
    /// Among commands, until this character.
    Commands(Option<char>),
    Single,
    /// In `$'...'`.
    Escaped,
    Double,
    Comment,
    /// In `((...))`, with this many brackets open.
    Arithmetic(u32),
    Document(Document),
}

#[derive(Clone, Debug, PartialEq)]
struct Document {
    delimiter: String,
    /// Whether the delimiter was quoted. Its quotes are taken off and its text is escaped instead,
    /// so that variables work in it.
    is_literal: bool,
}

/// The character that stands for a value while the script is read.
const VALUE: char = '\0';

impl Script {
    /// From pieces that are by turns the template's own words and a value.
    pub fn new(pieces: &[String]) -> Result<Self> {
        let source = Vec::from_iter(pieces.iter().step_by(2).map(String::as_str)).join("\0");
        let mut reader = Reader { rest: &source, ..Reader::default() };
        let mut values = pieces.iter().skip(1).step_by(2);
        while let Some(next) = reader.rest.chars().next() {
            match next {
                VALUE => reader.value(values.next().map_or("", String::as_str))?,
                _ => reader.step(next),
            }
        }
        Ok(reader.script)
    }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    script: Script,
    places: Vec<Place>,
    /// The here-documents that start on the next line.
    pending: Vec<Document>,
    /// Where in the script the current simple command starts.
    command: usize,
}

impl Reader<'_> {
    fn place(&self) -> Place {
        self.places.last().cloned().unwrap_or(Place::Commands(None))
    }

    fn copy(&mut self, bytes: usize) {
        let (taken, rest) = self.rest.split_at(bytes);
        self.script.text.push_str(taken);
        self.rest = rest;
    }

    fn escape(&mut self) {
        self.script.text.push('\\');
        self.copy(1);
    }

    fn enter(&mut self, place: Place, bytes: usize) {
        self.places.push(place);
        self.copy(bytes);
    }

    fn leave(&mut self, bytes: usize) {
        self.places.pop();
        self.copy(bytes);
    }

    fn step(&mut self, next: char) {
        let (place, rest) = (self.place(), self.rest);
        let is_commands = matches!(place, Place::Commands(_));
        let starts_word = self.script.text.chars().last().is_none_or(|c| " \t\n;&|(".contains(c));
        match (&place, next) {
            (Place::Single | Place::Escaped, '\'') | (Place::Double, '"') => self.leave(1),
            (Place::Comment, '\n') => self.leave(0),
            (Place::Document(_), '\n') => self.end_line(),
            (Place::Document(Document { is_literal: true, .. }), '\\' | '$' | '`') => self.escape(),
            (Place::Single | Place::Comment, _) => self.copy(next.len_utf8()),
            (_, '\\') => match rest[1..].chars().next() {
                Some(VALUE) => self.escape(),
                escaped => self.copy(1 + escaped.map_or(0, char::len_utf8)),
            },
            (Place::Escaped, _) => self.copy(next.len_utf8()),
            (Place::Commands(Some(end)), _) if next == *end => self.leave(1),
            (Place::Arithmetic(open), '(' | ')') => {
                let open = if next == '(' { open + 1 } else { open - 1 };
                self.leave(1);
                self.places.extend((open > 0).then_some(Place::Arithmetic(open)));
            }
            _ if rest.starts_with("$((") => self.enter(Place::Arithmetic(2), 3),
            _ if rest.starts_with("$(") => self.enter(Place::Commands(Some(')')), 2),
            (_, '$') if rest[1..].starts_with(VALUE) => self.escape(),
            (_, '`') => self.enter(Place::Commands(Some('`')), 1),
            _ if !is_commands => self.copy(next.len_utf8()),
            _ if rest.starts_with("((") => self.enter(Place::Arithmetic(2), 2),
            _ if rest.starts_with("$'") => self.enter(Place::Escaped, 2),
            _ if rest.starts_with("<<<") => self.copy(3),
            _ if rest.starts_with("<<") => self.announce_document(),
            (_, '(') => self.enter(Place::Commands(Some(')')), 1),
            (_, '\'') => self.enter(Place::Single, 1),
            (_, '"') => self.enter(Place::Double, 1),
            (_, '#') if starts_word => self.enter(Place::Comment, 1),
            (_, '\n' | ';' | '&' | '|') => {
                self.command = self.script.text.len() + 1;
                if next == '\n' { self.end_line() } else { self.copy(1) }
            }
            _ => self.copy(next.len_utf8()),
        }
    }

    /// Reads `<<WORD`.
    fn announce_document(&mut self) {
        let word = self.rest[2..].trim_start_matches('-').trim_start_matches([' ', '\t']);
        self.copy(self.rest.len() - word.len());
        let end = word.find(|c| " \t\n;&|<>()\0".contains(c)).unwrap_or(word.len());
        let delimiter = word[..end].replace(['\'', '"', '\\'], "");
        self.script.text.push_str(&delimiter);
        self.pending.push(Document { is_literal: delimiter.len() < end, delimiter });
        self.rest = &word[end..];
    }

    /// Passes a line break, at which a here-document can start or end.
    fn end_line(&mut self) {
        self.copy(1);
        if !matches!(self.place(), Place::Document(_)) && !self.pending.is_empty() {
            self.places.push(Place::Document(self.pending.remove(0)));
        }
        let line = self.rest.split('\n').next().unwrap_or_default();
        if let Place::Document(Document { delimiter, .. }) = self.place()
            && line.trim_start_matches('\t') == delimiter
        {
            self.leave(line.len());
        }
    }

    fn value(&mut self, value: &str) -> Result<()> {
        self.rest = &self.rest[1..];
        if value.len() > VALUE_LIMIT {
            return Err(Error::new(ErrorKind::TooLarge, "a value in its command is over 120 KiB")
                .with_hint("shorten it with a slice, as in `task.body[:1000]`"));
        }
        let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
        if !is_plain && self.is_read_again() {
            return Err(Error::invalid("its command would run a value as code or as a sum")
                .with_hint(
                    "pass it as an argument, as in `sh -c 'echo \"$1\"' sh {{ task.title }}`",
                ));
        }
        let name = format!("SYBRA_VALUE_{}", self.script.variables.len() + 1);
        self.script.text.push_str(&match self.place() {
            Place::Commands(_) => format!("\"${{{name}}}\""),
            Place::Single => format!("'\"${{{name}}}\"'"),
            Place::Escaped => format!("'\"${{{name}}}\"$'"),
            _ => format!("${{{name}}}"),
        });
        self.script.variables.push((name, value.to_owned()));
        Ok(())
    }

    /// Whether the command around this place hands it to a shell a second time.
    fn is_read_again(&self) -> bool {
        let so_far = self.script.text.get(self.command..).unwrap_or_default();
        let words: Vec<_> =
            so_far.split([' ', '\t', '(', '`']).filter(|it| !it.is_empty()).collect();
        let is_shell = |word: &&str| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
        let is_script_flag = |word: &&str| word.starts_with('-') && word.ends_with('c');
        let is_script = words.iter().any(is_shell)
            && words.iter().find(|word| is_script_flag(word)).is_some_and(|flag| {
                // The script is the one word after the flag, so it is over once a second has begun.
                let after = so_far.split_once(&format!("{flag} ")).map_or("", |(_, after)| after);
                let closing = match self.place() {
                    Place::Single | Place::Escaped => "'",
                    Place::Double => "\"",
                    _ => "",
                };
                shlex::split(&format!("{after}x{closing}")).is_none_or(|words| words.len() < 2)
            });
        let ahead = self.rest.split(['\n', ']']).next().unwrap_or_default().split(' ');
        let is_comparison = words.contains(&"[[")
            && words.iter().copied().chain(ahead).any(|word| COMPARISONS.contains(&word));
        is_script
            || is_comparison
            || self.places.iter().any(|place| matches!(place, Place::Arithmetic(_)))
            || words.iter().any(|word| matches!(*word, "eval" | "let" | "trap"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Piped;
    use crate::backend::Command;

    const AWKWARD: &str =
        "a  b'; echo RAN; '\"; echo RAN; \"$(echo RAN) `echo RAN` \\ * $HOME\nEOF\n!x";

    fn script(template: &str, value: &str) -> Result<Script> {
        let pieces = template.split('@').flat_map(|words| [value, words]).skip(1);
        Script::new(&pieces.map(str::to_owned).collect::<Vec<_>>())
    }

    async fn output(template: &str, value: &str) -> String {
        let Script { text, variables } = script(template, value).unwrap();
        let bash =
            Command::new("bash").args(["-c", &text]).envs(variables).env("PATH", "/usr/bin:/bin");
        Piped::output(bash, &[]).await.unwrap().text()
    }

    #[tokio::test]
    async fn a_value_is_text_wherever_it_stands() {
        for (template, expected) in [
            ("printf %s @", "@"),
            ("printf %s \"<@>\"", "<@>"),
            ("printf %s '<@>' @", "<@>@"),
            ("printf %s $'\\'@\\t'", "'@\t"),
            ("printf %s \"it's @\" '\"@' \\'@", "it's @\"@'@"),
            ("printf %s \"$(printf %s @ '@' \"@\")\" \"`printf %s @`\"", "@@@@"),
            ("printf %s \\@ \"\\@\" $@", "\\@\\@$@"),
            ("# it's @\nprintf %s @", "@"),
            ("x=@; (printf %s \"$x\" '@')", "@@"),
            ("cat <<EOF\nit's \"@\"\nEOF\nprintf %s '@'", "it's \"@\"\n@"),
            ("cat <<-'EOF' | cat\n$x \\ `y` @\n\tEOF\nprintf %s @", "$x \\ `y` @\n@"),
            ("cat <<<@; echo $((1 << 2)) @", "@\n4 @"),
            ("sh -c 'printf %s \"$1\"' sh \"@\"", "@"),
        ] {
            assert_eq!(
                output(template, AWKWARD).await,
                expected.replace('@', AWKWARD),
                "{template}"
            );
        }
        assert_eq!(output("set -- @; echo $#", "").await, "1");
    }

    #[tokio::test]
    async fn a_place_that_is_read_twice_takes_only_a_plain_value() {
        for template in [
            "eval echo @",
            "sh -c 'echo @'",
            "true && /bin/bash -ec \"echo @\"",
            "sh -c echo\\ @",
            "echo $((@))",
            "[[ @ -gt 1 ]] && echo 7",
        ] {
            assert!(script(template, AWKWARD).is_err(), "{template}");
            assert_eq!(output(template, "7").await, "7", "{template}");
        }
    }
}
