//! Makes any text safe to show: nothing in it can act on a terminal, or hide or reorder the rest.

use std::borrow::Cow;
use std::fmt::Write;

/// `text` on one line, with each control, bidirectional or invisible character spelt out, as in
/// `\x1b` or `\u{202e}`, and each tab as spaces.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    replace_unsafe(text, |c, safe| match c {
        '\t' => safe.write_str("    "),
        '\n' | '\r' => write!(safe, "{}", c.escape_default()),
        ..='\u{7f}' => write!(safe, "\\x{:02x}", u32::from(c)),
        _ => write!(safe, "{}", c.escape_unicode()),
    })
}

/// The same JSON value, with those characters of its strings written as `\uXXXX`.
pub(super) fn escape_json(json: &str) -> Cow<'_, str> {
    replace_unsafe(json, |c, safe| match c {
        '\n' => safe.write_char(c),
        _ => c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(safe, "\\u{unit:04x}")),
    })
}

fn replace_unsafe(text: &str, spell: fn(char, &mut String) -> std::fmt::Result) -> Cow<'_, str> {
    // With no early exit, the compiler tests many bytes at once.
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let (mut safe, mut previous) = (String::with_capacity(text.len()), ' ');
    for c in text.chars() {
        if is_unsafe(c, previous) {
            spell(c, &mut safe).expect("a string can be written to");
            previous = ' ';
        } else {
            safe.push(c);
            previous = c;
        }
    }
    safe.into()
}

fn is_unsafe(c: char, previous: char) -> bool {
    match c {
        // Joiners and variation selectors are part of emoji and of several scripts, never of ASCII.
        '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' => previous.is_ascii(),
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}' => {
            true
        }
        '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => true,
        '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}' => true,
        _ => c.is_control(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_act_or_hide_is_spelt_out() {
        assert_eq!(escape("a\x1b[2J\r\n\x07\x7f"), r"a\x1b[2J\r\n\x07\x7f");
        assert_eq!(escape("\u{9b}2J\u{202e}txt\u{200b}"), r"\u{9b}2J\u{202e}txt\u{200b}");
        assert_eq!(escape("r\u{200d}\u{200d}m"), r"r\u{200d}\u{200d}m");
    }

    #[test]
    fn ordinary_text_is_unchanged() {
        for text in ["naïve 日本語", "👩\u{200d}💻 ❤\u{fe0f}", "می\u{200c}خواهم"] {
            assert_eq!(escape(text), text);
        }
    }

    #[test]
    fn json_keeps_its_value() {
        let text = "\x1b\x7f\u{9b}\u{202e}\u{e0041}\n";
        let json = serde_json::to_string_pretty(&[text]).unwrap();
        let safe = escape_json(&json);
        assert!(safe.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{safe}");
        assert_eq!(serde_json::from_str::<[String; 1]>(&safe).unwrap(), [text]);
    }
}
