//! Lifts quotes, expansions and here-documents out of a script, in one pass of bounded depth.
//!
//! The parser recurses on these without limit, backtracks exponentially, and ends a substitution at
//! a `)` inside a here-document. So it is given only the flat skeleton that remains.

use super::here_document::HereDocument;
use super::{MAX_DEPTH, UNKNOWN, Unreadable};

/// Stands on both sides of a piece's index in a skeleton.
pub(super) const MARK: char = '\0';

pub(super) const UNCLOSED: Unreadable = "a quote, bracket or here-document is not closed";
pub(super) const AMBIGUOUS: Unreadable = "shells differ on how to read it";

/// Splits `text` into a skeleton and its pieces.
pub(super) fn lift(text: &str) -> Result<Script, Unreadable> {
    Scanner { rest: text, depth: 0 }.script(End::Text)
}

/// A script with only bare words and operators left in place.
#[derive(Debug, Default)]
pub(super) struct Script {
    pub skeleton: String,
    pub pieces: Vec<Piece>,
}

/// Something that was lifted out.
#[derive(Debug)]
pub(super) enum Piece {
    /// Text that stands for itself.
    Text(String),
    /// The decoded text of `$'...'`.
    Encoded(String),
    /// `$name` or `${name}`.
    Variable(String),
    /// What is in double quotes or a here-document.
    Quoted(Vec<Piece>),
    /// `$(...)` or backticks.
    Output(Script),
    /// Arithmetic, or a `${...}` with an operator.
    Computed(Vec<Piece>),
}

impl Script {
    fn push(&mut self, piece: Piece) {
        self.skeleton.push_str(&format!("{MARK}{}{MARK}", self.pieces.len()));
        self.pieces.push(piece);
    }

    fn is_between_words(&self) -> bool {
        self.skeleton.chars().next_back().is_none_or(ends_word)
    }
}

pub(super) fn ends_word(c: char) -> bool {
    " \t\n;&|<>()".contains(c)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Text,
    Parenthesis,
}

pub(super) struct Scanner<'a> {
    pub(super) rest: &'a str,
    depth: usize,
}

impl<'a> Scanner<'a> {
    fn script(&mut self, end: End) -> Result<Script, Unreadable> {
        let mut script = Script::default();
        let mut pending: Vec<HereDocument> = Vec::new();
        let mut open = 0_usize;
        loop {
            let Some(c) = self.next() else {
                let is_whole = end == End::Text && pending.is_empty();
                return is_whole.then_some(script).ok_or(UNCLOSED);
            };
            match c {
                '\\' if self.eat("\n") => {
                    let splits =
                        |c| script.skeleton.ends_with(c) && self.rest.starts_with([c, '\\']);
                    if splits('<') || splits('(') {
                        return Err(AMBIGUOUS);
                    }
                }
                '\\' => script.push(Piece::Text(self.next().ok_or(UNCLOSED)?.into())),
                '\'' => script.push(Piece::Text(self.through('\'')?.into())),
                '"' => script.push(Piece::Quoted(self.text(Some('"'))?)),
                '$' if self.eat("'") => script.push(Piece::Encoded(self.encoded()?)),
                '$' if self.rest.starts_with('"') => script.push(Piece::Encoded(String::new())),
                '$' | '`' | UNKNOWN => script.push(self.expansion(c)?),
                '#' if script.skeleton.ends_with(')') => return Err(AMBIGUOUS),
                '#' if script.is_between_words() => drop(self.take_while(|c| c != '\n')),
                '<' if self.eat("<<") => script.skeleton.push_str("<<<"),
                '<' if self.eat("<") => {
                    pending.push(self.here_tag(script.pieces.len())?);
                    script.skeleton.push_str("<<<");
                    script.push(Piece::Text(String::new()));
                }
                '(' if self.eat("(") => {
                    let is_loop = script.skeleton.trim_end().ends_with("for");
                    script.skeleton.push_str("((");
                    script.push(self.arithmetic()?);
                    script.skeleton.push_str(if is_loop { "; ;))" } else { "))" });
                }
                '(' => {
                    // The parser would take `( (` for arithmetic.
                    let is_second = script.skeleton.trim_end_matches([' ', '\t']).ends_with('(');
                    script.skeleton.push_str(if is_second { "\n(" } else { "(" });
                    open += 1;
                }
                ')' if open == 0 && end == End::Parenthesis => {
                    return pending.is_empty().then_some(script).ok_or(UNCLOSED);
                }
                ')' => {
                    script.skeleton.push(c);
                    open = open.saturating_sub(1);
                }
                '\n' => {
                    script.skeleton.push(c);
                    let end = if open > 0 { End::Parenthesis } else { end };
                    for document in pending.drain(..) {
                        script.pieces[document.piece] = self.here_body(&document, end)?;
                    }
                }
                _ => script.skeleton.push(c),
            }
        }
    }

    /// Text in which only expansions are special, up to `close` or else to the end.
    pub(super) fn text(&mut self, close: Option<char>) -> Result<Vec<Piece>, Unreadable> {
        let mut pieces = Vec::new();
        loop {
            let plain = self.take_while(|c| !"\\$`\0".contains(c) && Some(c) != close);
            pieces.push(Piece::Text(plain.into()));
            match self.next() {
                c if c == close => return Ok(pieces),
                None => return Err(UNCLOSED),
                Some('\\') if self.eat("\n") => {}
                Some('\\') => {
                    let escapes = self.rest.starts_with(|c| "\\$`".contains(c) || Some(c) == close);
                    let c = if escapes { self.next() } else { None };
                    pieces.push(Piece::Text(c.unwrap_or('\\').into()));
                }
                Some(c) => pieces.push(self.expansion(c)?),
            }
        }
    }

    /// What follows a `$` or a backtick.
    fn expansion(&mut self, start: char) -> Result<Piece, Unreadable> {
        if self.depth == MAX_DEPTH {
            return Err("it is nested too deeply");
        }
        self.depth += 1;
        let piece = match start {
            UNKNOWN => Piece::Variable(String::new()),
            '`' => self.backticks()?,
            _ if self.eat("((") => self.arithmetic()?,
            _ if self.eat("(") => Piece::Output(self.script(End::Parenthesis)?),
            _ if self.eat("[") => Piece::Computed(self.bracketed('[', ']')?),
            _ if self.eat("{") => self.parameter()?,
            _ if self.rest.starts_with("\\\n") => return Err(AMBIGUOUS),
            _ if self.rest.starts_with(|c| "?$!#@*-=~^+".contains(c)) => {
                Piece::Variable(self.next().into_iter().collect())
            }
            _ => match self.name() {
                "" => Piece::Text("$".into()),
                name => Piece::Variable(name.into()),
            },
        };
        self.depth -= 1;
        Ok(piece)
    }

    fn parameter(&mut self) -> Result<Piece, Unreadable> {
        if self.rest.starts_with([' ', '\t', '\n', '|', '(', '\\']) {
            return Err(AMBIGUOUS);
        }
        let name = self.name();
        if self.eat("}") {
            return Ok(Piece::Variable(name.into()));
        }
        // A bare `{` does not nest here.
        self.bracketed('}', '}').map(Piece::Computed)
    }

    fn arithmetic(&mut self) -> Result<Piece, Unreadable> {
        let pieces = self.bracketed('(', ')')?;
        self.eat(")").then_some(Piece::Computed(pieces)).ok_or(AMBIGUOUS)
    }

    /// The expansions up to the bracket that matches one already read.
    fn bracketed(&mut self, open: char, close: char) -> Result<Vec<Piece>, Unreadable> {
        let mut pieces = Vec::new();
        let mut depth = 0_usize;
        loop {
            match self.next().ok_or(UNCLOSED)? {
                c if c == close && depth == 0 => return Ok(pieces),
                c if c == close => depth -= 1,
                c if c == open => depth += 1,
                '\\' => drop(self.next()),
                '"' => pieces.extend(self.text(Some('"'))?),
                '\'' => {
                    // Whether these quote at all depends on the shell and the operator.
                    let quoted = self.through('\'')?;
                    pieces.extend(self.within(quoted).text(None)?);
                }
                c @ ('$' | '`') => pieces.push(self.expansion(c)?),
                _ => {}
            }
        }
    }

    fn backticks(&mut self) -> Result<Piece, Unreadable> {
        let mut body = String::new();
        loop {
            match self.next().ok_or(UNCLOSED)? {
                '`' => return self.within(&body).script(End::Text).map(Piece::Output),
                '\\' if self.rest.starts_with('"') => return Err(AMBIGUOUS),
                '\\' if self.rest.starts_with(['\\', '$', '`']) => body.extend(self.next()),
                c => body.push(c),
            }
        }
    }

    fn encoded(&mut self) -> Result<String, Unreadable> {
        let mut text = String::new();
        loop {
            text.push(match self.next().ok_or(UNCLOSED)? {
                '\'' => return Ok(text),
                '\\' if self.rest.starts_with(|c: char| c.is_digit(8)) => self.code(8, 3),
                '\\' => match self.next().ok_or(UNCLOSED)? {
                    'x' => self.code(16, 2),
                    'u' => self.code(16, 4),
                    'n' => '\n',
                    't' => '\t',
                    c @ ('\\' | '\'' | '"') => c,
                    _ => UNKNOWN,
                },
                c => c,
            });
        }
    }

    /// The character that a number of at most `width` digits stands for.
    fn code(&mut self, radix: u32, width: usize) -> char {
        let length = self.rest.chars().take(width).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        let code = u32::from_str_radix(digits, radix).ok().filter(|code| *code < 128);
        code.and_then(char::from_u32).unwrap_or(UNKNOWN)
    }

    pub(super) fn within<'b>(&self, text: &'b str) -> Scanner<'b> {
        Scanner { rest: text, depth: self.depth }
    }

    fn name(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    pub(super) fn through(&mut self, close: char) -> Result<&'a str, Unreadable> {
        let text = self.take_while(|c| c != close);
        self.next().map(|_| text).ok_or(UNCLOSED)
    }

    pub(super) fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }
}
