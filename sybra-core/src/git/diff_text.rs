//! Which lines differ between two files, and the encodings of a git patch.

use std::io::Write;
use std::ops::Range;

use gix::diff::blob::{Algorithm, InternedInput, diff_with_slider_heuristics};

/// Old lines that give way to new ones. Both are counted from 0, and either can be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The edits that turn `old` into `new`, in order. A line ends with its `\n`, if it has one.
pub(crate) fn edits(old: &[u8], new: &[u8]) -> Vec<Edit> {
    let widen = |lines: Range<u32>| lines.start as usize..lines.end as usize;
    let diff = diff_with_slider_heuristics(Algorithm::Histogram, &InternedInput::new(old, new));
    diff.hunks().map(|hunk| Edit { old: widen(hunk.before), new: widen(hunk.after) }).collect()
}

/// A name as git writes it: in quotes and with escapes, unless it is plain ASCII.
pub(crate) fn quoted(name: &[u8]) -> String {
    gix::quote::ansi_c::quote(name.into()).to_string()
}

/// The part of a binary patch that holds a whole file: deflated, in lines of base 85.
pub(crate) fn binary_literal(content: &[u8]) -> Vec<u8> {
    const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

    let mut deflater =
        gix::zlib::stream::deflate::Write::new(Vec::new(), gix::zlib::Compression::BEST_SPEED);
    deflater.write_all(content).and_then(|()| deflater.flush()).expect("a vector takes any write");

    let mut text = format!("literal {}\n", content.len()).into_bytes();
    for line in deflater.into_inner().chunks(LENGTHS.len()) {
        text.push(LENGTHS[line.len() - 1]);
        for group in line.chunks(4) {
            let word = u32::from_be_bytes(std::array::from_fn(|i| *group.get(i).unwrap_or(&0)));
            text.extend((0..5).rev().map(|place| DIGITS[(word / 85u32.pow(place) % 85) as usize]));
        }
        text.push(b'\n');
    }
    text.push(b'\n');
    text
}
