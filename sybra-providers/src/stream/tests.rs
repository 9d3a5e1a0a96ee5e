//! Lines under any chunking, and what every dialogue must survive.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use super::*;

/// `bytes`, cut at these places.
pub(crate) fn chunks<'a>(bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut places: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len() + 1)).collect();
    places.extend([0, bytes.len()]);
    places.sort_unstable();
    places.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
}

/// What `dialogue` does with this output, leaving out the lines that it only keeps.
pub(crate) fn replay(dialogue: &mut impl Dialogue, chunks: &[&[u8]]) -> Effects {
    let (mut lines, mut out) = (Lines::new(1 << 20), Effects::new());
    chunks.iter().for_each(|chunk| lines.feed(chunk, |line| dialogue.line(line, &mut out)));
    out.retain(|effect| !matches!(effect, Effect::Emit(EventKind::Unknown { .. })));
    out
}

pub(crate) fn hear(dialogue: &mut impl Dialogue, line: Value) -> Effects {
    replay(dialogue, &[format!("{line}\n").as_bytes()])
}

/// `lines`, with one of `garbage` before each.
pub(crate) fn garbled(lines: &[Value], garbage: &[Vec<u8>]) -> Vec<u8> {
    let pieces = lines.iter().enumerate().map(|(at, line)| {
        [garbage.get(at).cloned().unwrap_or_default(), format!("\n{line}\r\n").into()].concat()
    });
    pieces.collect::<Vec<_>>().concat()
}

fn split(limit: usize, chunks: &[&[u8]]) -> Vec<(Option<Value>, bool)> {
    let (mut lines, mut all) = (Lines::new(limit), Vec::new());
    for chunk in chunks {
        lines.feed(chunk, |line| {
            assert!(line.bytes.len() <= limit + 4);
            all.push((line.parse(&mut String::new()), line.is_abridged));
        });
    }
    all
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_overlong_line_keeps_its_shape(unit in "[a\"\\\\\n\u{1}é😀]{1,6}", cuts: Vec<Index>) {
        let long = unit.repeat(2000);
        let text = format!("{}\n[1]\n", json!({ "a": long, "b": ["kept", long], "c": 7 }));
        let lines = split(2048, &chunks(text.as_bytes(), &cuts));
        let [(Some(first), true), second] = &lines[..] else { panic!("{lines:?}") };
        prop_assert!(long.starts_with(first["a"].as_str().unwrap().strip_suffix('…').unwrap()));
        prop_assert_eq!((&first["b"][0], &first["c"]), (&json!("kept"), &json!(7)));
        prop_assert_eq!(second, &(Some(json!([1])), false));
    }

    #[test]
    fn garbage_costs_only_its_own_line(garbage: Vec<u8>, cuts: Vec<Index>) {
        let bytes = [&garbage.repeat(9)[..], b"\n[\"\xc3\xa9\"]\n"].concat();
        let lines = split(128, &chunks(&bytes, &cuts));
        prop_assert_eq!(lines.last(), Some(&(Some(json!(["é"])), false)));
        prop_assert_eq!(lines, split(128, &[&bytes]));
    }
}

#[test]
fn broken_text_is_mended() {
    let lines = split(128, &[b"[\"a\\ud83d\", \"\\ud83d\\ude00 \\\\ud83d\", \"\xff\"]\n"]);
    assert_eq!(lines, [(Some(json!(["a\u{fffd}", "😀 \\ud83d", "\u{fffd}"])), false)]);
}

#[test]
fn only_the_tested_series_passes_without_a_notice() {
    let is_noted = |version| Effect::if_untested("agent", version, [2, 1, 5]).is_some();
    assert_eq!(["2.1.5", "2.1.90"].map(is_noted), [false; 2]);
    assert_eq!(["2.1.4", "2.2.5", "3.1.5", "2.1", "next"].map(is_noted), [true; 5]);
}
