//! Splits a stream into lines of JSON, in bounded memory.

use memchr::{memchr, memchr2};
use serde::Deserialize;

/// A line may be this many times as long as a string in an abridged one.
const STRINGS_PER_LINE: usize = 64;

/// Splits bytes into lines. A line over the limit is abridged: each long string in it loses its end,
/// so that it is still JSON of the same shape. What is over the limit even then is cut off.
#[derive(Debug)]
pub(crate) struct Lines {
    limit: usize,
    partial: Vec<u8>,
    abridger: Option<Abridger>,
}

/// One line, without its line break.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    pub bytes: &'a [u8],
    pub is_abridged: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), abridger: None }
    }

    /// Gives `take` each line that `bytes` completes, except blank ones.
    pub fn feed(&mut self, mut bytes: &[u8], mut take: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr(b'\n', bytes) {
            if self.partial.is_empty() && end <= self.limit {
                give(Line { bytes: &bytes[..end], is_abridged: false }, &mut take);
            } else {
                self.extend(&bytes[..end]);
                self.finish(&mut take);
            }
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    /// Adds to the current line, whatever `bytes` holds.
    pub fn extend(&mut self, bytes: &[u8]) {
        if self.abridger.is_none() && self.partial.len() + bytes.len() > self.limit {
            let so_far = std::mem::take(&mut self.partial);
            self.abridger.insert(Abridger::default()).copy(&so_far, &mut self.partial, self.limit);
        }
        match &mut self.abridger {
            Some(abridger) => abridger.copy(bytes, &mut self.partial, self.limit),
            None => self.partial.extend_from_slice(bytes),
        }
    }

    /// Ends the current line.
    pub fn finish(&mut self, mut take: impl FnMut(Line<'_>)) {
        let bytes = std::mem::take(&mut self.partial);
        give(Line { bytes: &bytes, is_abridged: self.abridger.take().is_some() }, &mut take);
    }
}

fn give(line: Line<'_>, take: &mut impl FnMut(Line<'_>)) {
    let bytes = line.bytes.trim_ascii();
    if !bytes.is_empty() {
        take(Line { bytes, ..line });
    }
}

impl<'a> Line<'a> {
    /// Decodes the line. Broken text, such as half of a surrogate pair, is mended in `spare` rather
    /// than costing the whole message.
    pub fn parse<T: Deserialize<'a>>(self, spare: &'a mut String) -> Option<T> {
        if let Ok(text) = str::from_utf8(self.bytes)
            && let Ok(value) = serde_json::from_str(text)
        {
            return Some(value);
        }
        *spare = without_lone_surrogates(&String::from_utf8_lossy(self.bytes));
        serde_json::from_str(spare).ok()
    }
}

fn without_lone_surrogates(mut json: &str) -> String {
    let unit =
        |text: &str, at| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    while let Some(at) = json.find('\\') {
        mended.push_str(&json[..at]);
        json = &json[at..];
        let (kept, length) = match (unit(json, 0), unit(json, 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&json[..12], 12),
            (Some(0xd800..0xe000), _) => ("\u{fffd}", 6),
            _ if json.starts_with(r"\\") => (r"\\", 2),
            _ => (r"\", 1),
        };
        mended.push_str(kept);
        json = &json[length..];
    }
    mended + json
}

/// Where the copying of an overlong line has got to.
#[derive(Debug, Default)]
struct Abridger {
    /// The length of the string that is open.
    string: Option<usize>,
    /// How many bytes of an escape are still to come, if one is open.
    escape: Escape,
    is_skipping: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Escape {
    #[default]
    None,
    Begun,
    Digits(u8),
}

impl Abridger {
    fn copy(&mut self, mut bytes: &[u8], to: &mut Vec<u8>, limit: usize) {
        while let Some((&byte, rest)) = bytes.split_first()
            && to.len() < limit
        {
            bytes = rest;
            let is_between = self.escape == Escape::None && byte & 0xc0 != 0x80;
            if is_between && !self.is_skipping && self.string > Some(limit / STRINGS_PER_LINE) {
                self.is_skipping = true;
                to.extend_from_slice("…".as_bytes());
            }
            self.step(byte);
            if !self.is_skipping {
                to.push(byte);
            } else if self.escape == Escape::None {
                bytes = &bytes[memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len())..];
            }
        }
    }

    fn step(&mut self, byte: u8) {
        let Some(length) = &mut self.string else {
            self.string = (byte == b'"').then_some(0);
            return;
        };
        *length += 1;
        match (self.escape, byte) {
            (Escape::None, b'"') => *self = Self::default(),
            (Escape::None, b'\\') => self.escape = Escape::Begun,
            (Escape::Begun, b'u') => self.escape = Escape::Digits(4),
            (Escape::Digits(left @ 2..), _) => self.escape = Escape::Digits(left - 1),
            _ => self.escape = Escape::None,
        }
    }
}
