//! Parses a skeleton, after checking that the parser can do so safely and soon.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};

use super::{Shell, Unreadable};

/// The most tokens in one script on which the parser may recurse.
const MAX_BLOCKS: usize = 48;
/// The most `[` in a word that could be an assignment to an array.
const MAX_SUBSCRIPTS: usize = 4;

const INVALID: Unreadable = "it is not valid shell";

impl Shell<'_> {
    pub(super) fn parse(&mut self, skeleton: &str) -> Result<Program, Unreadable> {
        let options = ParserOptions { enable_extended_globbing: false, ..Default::default() };
        let tokens =
            uncached_tokenize_str(skeleton, &options.tokenizer_options()).or(Err(INVALID))?;
        if !self.spend(worst_case_steps(&tokens)?) {
            return Err("it is too complex");
        }
        parse_tokens(&tokens, &options).or(Err(INVALID))
    }
}

/// A bound on the parser's work, which can double with each `case` and each open bracket.
fn worst_case_steps(tokens: &[Token]) -> Result<usize, Unreadable> {
    let (mut blocks, mut cases, mut open, mut most_open) = (0, 0, 0_u32, 0);
    let mut in_test = false;
    for (index, token) in tokens.iter().enumerate() {
        match token.to_str() {
            "(" => {
                (blocks, open) = (blocks + 1, open + 1);
                most_open = most_open.max(open);
            }
            ")" => open = open.saturating_sub(1),
            "case" => (blocks, cases) = (blocks + 1, cases + 1),
            "[[" => (blocks, in_test) = (blocks + 1, true),
            "{" | "if" | "for" | "while" | "until" | "coproc" | "!" => blocks += 1,
            "&&" | "||" if in_test => blocks += 1,
            word if has_deep_subscripts(word) => return Err("it is nested too deeply"),
            _ if is_huge_descriptor(token, tokens.get(index + 1)) => return Err(INVALID),
            _ => {}
        }
        if blocks > MAX_BLOCKS {
            return Err("it has too many blocks");
        }
    }
    Ok(tokens.len().saturating_mul(2_usize.saturating_pow(cases + most_open)))
}

fn has_deep_subscripts(word: &str) -> bool {
    let after_name = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    after_name.len() < word.len()
        && after_name.starts_with('[')
        && after_name.matches('[').count() > MAX_SUBSCRIPTS
}

/// The parser panics on a descriptor that overflows.
fn is_huge_descriptor(token: &Token, next: Option<&Token>) -> bool {
    let word = token.to_str();
    word.bytes().all(|byte| byte.is_ascii_digit())
        && word.parse::<i32>().is_err()
        && next.is_some_and(|next| {
            next.to_str().starts_with(['<', '>'])
                && next.location().start.index == token.location().end.index
        })
}
