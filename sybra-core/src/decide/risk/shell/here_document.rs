//! Finds where a here-document ends, as the shell would.

use super::Unreadable;
use super::lift::{AMBIGUOUS, End, Piece, Scanner, UNCLOSED, ends_word};

/// A here-document whose body starts on the next line.
pub(super) struct HereDocument {
    /// Its index among the lifted pieces.
    pub piece: usize,
    tag: String,
    is_literal: bool,
    strips_tabs: bool,
}

impl Scanner<'_> {
    /// Reads what follows `<<`.
    pub(super) fn here_tag(&mut self, piece: usize) -> Result<HereDocument, Unreadable> {
        let strips_tabs = self.eat("-");
        self.take_while(|c| c == ' ' || c == '\t');
        let is_literal = self.rest.starts_with(['\'', '"', '\\']);
        let tag = match ['\'', '"'].into_iter().find(|quote| self.rest.starts_with(*quote)) {
            Some(quote) => self.next().map_or(Err(UNCLOSED), |_| self.through(quote))?,
            None => {
                self.eat("\\");
                self.take_while(|c| !ends_word(c))
            }
        };
        let is_simple = tag.chars().all(|c| c.is_alphanumeric() || " _-.!@%+".contains(c));
        if tag.is_empty() || !is_simple || !self.rest.starts_with(ends_word) {
            return Err("a here-document has an unusual tag");
        }
        Ok(HereDocument { piece, tag: tag.into(), is_literal, strips_tabs })
    }

    /// Reads the body and its closing tag.
    pub(super) fn here_body(
        &mut self,
        document: &HereDocument,
        end: End,
    ) -> Result<Piece, Unreadable> {
        let mut body = String::new();
        loop {
            if self.rest.is_empty() {
                return Err(UNCLOSED);
            }
            if document.strips_tabs {
                self.take_while(|c| c == '\t');
            }
            let start = self.rest;
            let line = self.here_line(document);
            match line.strip_prefix(&document.tag) {
                Some("") => break,
                // Bash also ends it at `EOF)`, and reads on from the bracket.
                Some(after) if end == End::Parenthesis && after.contains(')') => {
                    let rest = start.strip_prefix(&document.tag);
                    self.rest = rest.filter(|rest| rest.starts_with(')')).ok_or(AMBIGUOUS)?;
                    break;
                }
                _ => body.extend([&line, "\n"]),
            }
        }
        let pieces = if document.is_literal {
            vec![Piece::Text(body)]
        } else {
            self.within(&body).text(None)?
        };
        Ok(Piece::Quoted(pieces))
    }

    /// The next line, joined with those that a backslash continues it on.
    fn here_line(&mut self, document: &HereDocument) -> String {
        let mut line = String::new();
        loop {
            let part = self.take_while(|c| c != '\n');
            line.push_str(part);
            let backslashes = part.len() - part.trim_end_matches('\\').len();
            if !self.eat("\n") || document.is_literal || backslashes.is_multiple_of(2) {
                return line;
            }
            line.pop();
        }
    }
}
