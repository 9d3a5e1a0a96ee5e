//! `sed` and `awk`, whose first operand is a program. Only `sed` scripts that just print are green.

use super::options::Flags;
use super::{Access, Shell, Word};

const SED: Flags = Flags(
    "nErsuze:f<i?I?",
    "quiet silent regexp-extended separate null-data expression: file< in-place",
);
const AWK: Flags = Flags("F:v:f<e:i:", "field-separator: assign: file< source: include:");

impl Shell<'_> {
    pub(super) fn sed(&mut self, args: &[Word]) {
        let options = SED.parse(args);
        let edits = options.has(Flags("iI", "in-place"));
        // BSD's `-i ''` leaves an empty operand.
        let mut operands =
            options.operands.iter().copied().filter(|w| !edits || !w.text.is_empty());
        let mut scripts: Vec<&Word> = options.values(Flags("e", "expression")).collect();
        let has_script_file = options.has(Flags("f", "file"));
        // BSD takes the first operand for the script even if `-e` follows it.
        let is_ambiguous =
            !scripts.is_empty() && !SED.parse_leading(args).0.has(Flags("e", "expression"));
        if scripts.is_empty() && !has_script_file {
            scripts.extend(operands.next());
        }
        operands.for_each(|file| self.path(file, if edits { Access::Write } else { Access::Read }));
        self.flags("sed", &options);
        self.doubt("sed", &options);
        let prints = scripts.iter().all(|script| !script.is_glob && only_prints(&script.text));
        if edits || has_script_file || is_ambiguous || !prints {
            self.runs("sed");
        }
    }

    pub(super) fn awk(&mut self, name: &str, args: &[Word]) {
        let options = AWK.parse(args);
        self.runs(name);
        self.flags(name, &options);
        let access = if options.has(Flags("i", "include")) { Access::Write } else { Access::Read };
        let scripts = usize::from(!options.has(Flags("fe", "file source")));
        options.operands.iter().skip(scripts).for_each(|file| self.path(file, access));
    }
}

/// Whether `script` has only addresses, printing commands and plain substitutions.
fn only_prints(mut script: &str) -> bool {
    while !script.is_empty() {
        let Some(rest) = after_step(script) else { return false };
        script = rest;
    }
    true
}

/// What follows one harmless element. No command among these takes an argument that could hide
/// another, so their order does not matter.
fn after_step(script: &str) -> Option<&str> {
    let mut chars = script.chars();
    match chars.next()? {
        '/' => after_pattern(chars.as_str(), '/'),
        's' => {
            let delimiter = chars.next().filter(|c| "/|#,:@!%_".contains(*c))?;
            after_replacement(after_pattern(chars.as_str(), delimiter)?, delimiter)
        }
        c if c.is_ascii_digit() || " \n;,$!+~{}=pPdDqQnNgGhHxI".contains(c) => Some(chars.as_str()),
        _ => None,
    }
}

/// Versions of `sed` differ on a delimiter inside `[...]`, so that is not accepted.
fn after_pattern(text: &str, delimiter: char) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == delimiter => return Some(chars.as_str()),
            '\\' => drop(chars.next()?),
            '\n' => return None,
            '[' => {
                let (class, rest) = split_class(chars.as_str())?;
                if class.contains([delimiter, '\n']) || class.ends_with('\\') {
                    return None;
                }
                chars = rest.chars();
            }
            _ => {}
        }
    }
}

/// The inside of a bracket expression whose `[` has been read, and what follows its `]`.
fn split_class(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('^').unwrap_or(text);
    let mut rest = rest.strip_prefix(']').unwrap_or(rest);
    loop {
        rest = &rest[rest.find(['[', ']'])?..];
        match rest.strip_prefix(']') {
            Some(after) => return Some((&text[..text.len() - rest.len()], after)),
            None => {
                let named = rest.strip_prefix("[:")?;
                rest = named.trim_start_matches(char::is_alphabetic).strip_prefix(":]")?;
            }
        }
    }
}

fn after_replacement(text: &str, delimiter: char) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == delimiter => return Some(chars.as_str()),
            '\\' => drop(chars.next()?),
            '\n' => return None,
            _ => {}
        }
    }
}
