//! Expands words as far as the script's own text allows.

use std::rc::Rc;

use super::lift::{MARK, Piece};
use super::{Access, Level, Shell};

/// Stands for text that is only known when the script runs. No real argument can hold it.
pub(in crate::decide::risk) const UNKNOWN: char = '\0';

/// One argument, without its quotes.
#[derive(Clone, Debug, Default)]
pub(in crate::decide::risk) struct Word {
    pub text: String,
    /// Some of it was quoted or escaped.
    pub is_quoted: bool,
    /// It has an unquoted wildcard.
    pub is_glob: bool,
    /// The text is a guess, or has [`UNKNOWN`] in it.
    pub is_unsure: bool,
    /// It may become any number of arguments.
    pub is_list: bool,
}

impl Word {
    /// The file that `<(...)` stands for.
    pub const PIPE: &str = "<(…)";

    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The arguments that `xargs` or `find` fills in, as part of `text`.
    pub fn list(text: impl Into<String>) -> Self {
        Self { is_unsure: true, is_list: true, ..Self::literal(text) }
    }

    /// A part of this word, such as the value in `--name=value`.
    pub fn part(&self, text: &str) -> Self {
        Self { text: text.into(), ..*self }
    }

    /// Whether a file's name could turn this into a flag.
    pub fn may_become_flag(&self) -> bool {
        self.is_glob && self.text.starts_with(['*', '?', '['])
    }
}

/// Whether an expansion's value is split into words.
#[derive(Clone, Copy, PartialEq)]
enum Split {
    AtBlanks,
    Never,
}

impl Shell<'_> {
    /// The arguments that one word of a skeleton becomes.
    pub(super) fn expand(&mut self, raw: &str, pieces: &[Piece]) -> Vec<Word> {
        let mut words = Vec::new();
        let mut todo = vec![raw.to_owned()];
        while let Some(next) = todo.pop() {
            let Some((before, choices, after)) = innermost_choice(&next) else {
                words.extend(self.fill(&next, pieces, Split::AtBlanks));
                continue;
            };
            for choice in choices.rsplit(',') {
                if !self.spend_on(&next) {
                    return words;
                }
                todo.push([before, choice, after].concat());
            }
        }
        words.retain(|word| word.is_quoted || !word.text.is_empty());
        if has_intricate_braces(raw) {
            words.iter_mut().for_each(|word| (word.is_unsure, word.is_list) = (true, true));
        }
        words
    }

    /// A word in a place where it is not split, such as an assignment.
    pub(super) fn whole(&mut self, raw: &str, pieces: &[Piece]) -> Word {
        Word { is_glob: false, ..self.fill(raw, pieces, Split::Never).pop().unwrap_or_default() }
    }

    /// Records `name=value`. A variable given two values is unknown, since either may hold.
    pub fn assign(&mut self, assignment: &Word) {
        let Some((name, value)) = assignment.text.split_once('=') else { return };
        self.survey.found(Level::Yellow, name, "is set");
        let bare = name.split(['+', '[']).next().unwrap_or(name);
        let is_known = bare == name && self.variables.get(name).is_none_or(|old| **old == *value);
        self.variables.insert(bare.into(), if is_known { value } else { "\0" }.into());
    }

    /// Judges `name=value` as part of a program's environment.
    pub fn export(&mut self, assignment: &Word) {
        let Some((name, value)) = assignment.text.split_once('=') else { return };
        if ["PAGER", "EDITOR", "_COMMAND", "_DIFF"].iter().any(|end| name.ends_with(end)) {
            self.in_child(|shell| shell.script(value));
        } else if !name.ends_with("PATH") {
            self.possible_path(&assignment.part(value), Access::Read);
        }
    }

    fn fill(&mut self, raw: &str, pieces: &[Piece], split: Split) -> Vec<Word> {
        let mut words = vec![Word::default()];
        for (position, part) in raw.split(MARK).enumerate() {
            if position % 2 == 0 {
                let word = last(&mut words);
                word.text.push_str(part);
                word.is_glob |= part.contains(['*', '?']) || (part.contains('[') && raw != "[");
            } else if let Some(piece) = part.parse().ok().and_then(|at: usize| pieces.get(at)) {
                self.piece(piece, split, &mut words);
            }
        }
        words
    }

    fn piece(&mut self, piece: &Piece, split: Split, words: &mut Vec<Word>) {
        match piece {
            Piece::Text(text) | Piece::Encoded(text) => {
                if matches!(piece, Piece::Encoded(_)) {
                    self.survey.note(Level::Yellow, "has encoded text");
                }
                let word = last(words);
                word.is_quoted = true;
                word.is_unsure |= text.contains(UNKNOWN);
                if self.spend_on(text) {
                    word.text.push_str(text);
                }
            }
            Piece::Quoted(inner) => inner.iter().for_each(|p| self.piece(p, Split::Never, words)),
            Piece::Variable(name) if name == "?" => last(words).text.push('0'),
            Piece::Variable(name) => {
                let value = self.variable(name);
                self.substitute(value.as_deref(), split, words);
            }
            Piece::Output(script) => {
                self.survey.note(Level::Framing, "uses the output of a command");
                self.nested(|shell| shell.in_child(|shell| shell.lifted(script)));
                self.substitute((script.skeleton == "pwd").then_some("."), split, words);
            }
            Piece::Computed(inner) => {
                self.survey.note(Level::Yellow, "evaluates an expression");
                inner.iter().for_each(|p| self.piece(p, Split::Never, &mut Vec::new()));
                self.substitute(None, split, words);
            }
        }
    }

    fn variable(&self, name: &str) -> Option<Rc<str>> {
        self.variables.get(name).cloned().or_else(|| match name {
            "HOME" => Some("~".into()),
            "PWD" => Some(".".into()),
            "IFS" => Some(" ".into()),
            "TMPDIR" => self.scope.scratch.first().map(|dir| dir.to_string_lossy().into()),
            _ => None,
        })
    }

    fn substitute(&mut self, value: Option<&str>, split: Split, words: &mut Vec<Word>) {
        let value = value.filter(|value| self.spend_on(value)).unwrap_or("\0");
        let splits = split == Split::AtBlanks;
        for (index, field) in value.split(|c| splits && " \t\n".contains(c)).enumerate() {
            if index > 0 {
                if !self.spend(1) {
                    return;
                }
                words.push(Word::default());
            }
            let word = last(words);
            word.text.push_str(field);
            word.is_unsure = true;
            word.is_glob |= splits && field.contains(['*', '?', '[']);
            word.is_list |= splits && field.contains(UNKNOWN);
        }
    }
}

fn last(words: &mut Vec<Word>) -> &mut Word {
    if words.is_empty() {
        words.push(Word::default());
    }
    let index = words.len() - 1;
    &mut words[index]
}

/// Splits `a{b,c}d` at the first braces that hold a comma and no other brace.
fn innermost_choice(raw: &str) -> Option<(&str, &str, &str)> {
    raw.match_indices('{').find_map(|(open, _)| {
        let inside = &raw[open + 1..];
        let (choices, rest) = inside.split_at(inside.find(['{', '}'])?);
        Some((&raw[..open], choices, rest.strip_prefix('}')?)).filter(|_| choices.contains(','))
    })
}

/// Whether braces may expand, in any way but as a single list of choices.
fn has_intricate_braces(raw: &str) -> bool {
    let inside = raw.split_once('{').and_then(|(_, rest)| rest.rsplit_once('}'));
    inside.is_some_and(|(inside, _)| match inside.contains(',') {
        true => inside.contains(['{', '}']),
        false => inside.contains(".."),
    })
}
