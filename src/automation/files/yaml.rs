//! YAML with line numbers, and rewriting only the keys that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};
use serde_saphyr::path_map::{PathKey, PathMap};
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use super::{Problem, Source};
use crate::{Error, Result};

/// The keys of a mapping that its type does not know.
pub(crate) type Unknown = BTreeMap<String, IgnoredAny>;

/// Reads `text`, which starts on the first line of `source`.
pub(crate) fn parse<T: DeserializeOwned>(source: &Source, text: &str) -> Result<T, Problem> {
    let options = serde_saphyr::options! { coerce_quoted_scalars: true, emit_comments: false, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line().max(1));
        let message = match error.original_error() {
            serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                unknown(field, "a key here", expected).into()
            }
            error => UserMessageFormatter.format_message(error),
        };
        let mut message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.lines().nth(line as usize - 1).is_some_and(|line| line.contains('\u{a0}')) {
            message += "; this line has a no-break space, which YAML does not take for a space";
        }
        source.problem(line as u32, message)
    })
}

/// Where the keys of a text are.
pub(crate) struct Outline {
    values: Map<String, Value>,
    places: PathMap,
}

impl Outline {
    /// The outline of a mapping.
    pub fn of(text: &str) -> Option<Self> {
        let read = serde_saphyr::with_deserializer_from_str(text, |yaml| {
            yaml.deserialize_with_path_map::<Option<Map<String, Value>>>()
        });
        read.ok().map(|(values, places)| Self { values: values.unwrap_or_default(), places })
    }

    /// The line of what is at `path`, such as `steps/0/id`, or of the nearest thing around it.
    pub fn line(text: &str, path: &str) -> u32 {
        Self::of(text).map_or(1, |outline| outline.line_of(path))
    }

    /// See [`line`](Self::line).
    pub fn line_of(&self, path: &str) -> u32 {
        let key = path.split('/').fold(PathKey::new(), |key, part| match part.parse() {
            Ok(index) => key.join_index(index),
            Err(_) => key.join_key(part),
        });
        let place = self.places.key_locations_exact(&key);
        let place = place.or_else(|| self.places.locations_exact_or_ancestor(&key));
        place.map_or(1, |place| place.reference_location.line().max(1) as u32)
    }

    /// The lines of each top-level key, in order, without the comments that follow them.
    fn blocks(&self, text: &str) -> Option<Vec<(&str, Range<usize>)>> {
        let mut blocks = Vec::new();
        for key in self.values.keys() {
            let place = self.places.key_locations_exact(&PathKey::from(key))?;
            let start = place.reference_location.span().byte_offset()? as usize;
            blocks.push((&**key, text.get(..start)?.rfind('\n').map_or(0, |end| end + 1)..0));
        }
        blocks.sort_by_key(|(_, block)| block.start);
        let mut next = text.len();
        for (_, block) in blocks.iter_mut().rev() {
            let lines = text[block.start..next].split_inclusive('\n').rev();
            let after = lines.take_while(|line| line.starts_with('#') || line.trim().is_empty());
            (block.end, next) = (next - after.map(str::len).sum::<usize>(), block.start);
        }
        Some(blocks)
    }
}

/// Refuses an unknown key that is a slip for a known one, since ignoring it would quietly
/// lose a setting. Any other unknown key is the user's own.
pub(crate) fn refuse_slips(
    source: &Source,
    text: &str,
    unknown: &Unknown,
    known: &[&str],
) -> Result<(), Problem> {
    for key in unknown.keys() {
        let is_near = |known: &&&str| is_slip(&fold(key), &fold(known));
        let Some(meant) = known.iter().filter(|_| key.len() < 40).find(is_near) else { continue };
        let Some(outline) = Outline::of(text) else { continue };
        if !outline.values.contains_key(*meant) {
            let message = format!("`{key}` is not a key; write `{meant}`");
            return Err(source.problem(outline.line_of(key), message));
        }
    }
    Ok(())
}

/// One letter makes another word of a short one, unless it is only doubled or swapped.
fn is_slip(word: &str, meant: &str) -> bool {
    let letters = |word: &str| BTreeSet::from_iter(word.chars());
    match strsim::damerau_levenshtein(word, meant) {
        0 => true,
        1 => meant.len() > 5 || letters(word) == letters(meant),
        distance => distance == 2 && meant.len() > 10,
    }
}

/// Says that `word` is not `what`, and names the nearest word that is.
pub(crate) fn unknown(word: &str, what: &str, known: &[&str]) -> String {
    let word = format!("{word:.60}");
    let distance = |known: &&str| strsim::damerau_levenshtein(&fold(&word), &fold(known));
    match known.iter().copied().min_by_key(distance).filter(|nearest| distance(nearest) <= 2) {
        Some(nearest) => format!("`{word}` is not {what}; write `{nearest}`"),
        None if known.is_empty() => format!("`{word}` is not {what}"),
        None => format!("`{word}` is not {what}; use one of: {}", known.join(", ")),
    }
}

/// A word without its letter case and separators.
pub(crate) fn fold(word: &str) -> String {
    word.chars().filter(|c| !"-_ ".contains(*c)).flat_map(char::to_lowercase).collect()
}

/// `text`, with those of `keys` that differ between `old` and `new` replaced. Comments, order and
/// every other key stay as they are. An empty value is written by leaving its key out.
pub(crate) fn patch<T: Serialize>(
    text: &str,
    old: Option<&T>,
    new: &T,
    keys: &[&str],
) -> Result<String> {
    let refusal = || {
        Error::invalid("the file cannot be rewritten without losing some of it")
            .with_hint("write its keys plainly, one below the other")
    };
    let value = |of: Option<&T>| serde_json::to_value(of).map(without_blanks).unwrap_or_default();
    let (old, new) = (value(old), value(Some(new)));
    let changed: Vec<_> = keys.iter().copied().filter(|key| old[key] != new[key]).collect();
    let outline = Outline::of(text).ok_or_else(refusal)?;
    let mut wanted = outline.values.clone();
    wanted.retain(|key, _| !changed.contains(&&**key));
    wanted.extend(changed.iter().filter_map(|key| Some((key.to_string(), new.get(key)?.clone()))));
    // The same order whether or not some crate turns on serde_json's `preserve_order`.
    wanted.sort_keys();

    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let in_place = |style: Style| {
        let entry =
            |key: &str| wanted.get(key).map(|value| style(key, value).replace('\n', ending));
        let (mut patched, mut copied) = (String::new(), 0);
        for (key, block) in outline.blocks(text)?.into_iter().filter(|it| changed.contains(&it.0)) {
            patched.extend([text.get(copied..block.start)?, &entry(key).unwrap_or_default()]);
            copied = block.end;
        }
        patched.push_str(&text[copied..]);
        if !patched.is_empty() && !patched.ends_with('\n') {
            patched.push_str(ending);
        }
        let added = changed.iter().filter(|key| !outline.values.contains_key(**key));
        patched.extend(added.filter_map(|key| entry(key)));
        Some(patched)
    };
    // A mapping in braces, say, has no line of its own for each key.
    let afresh = |style: Style| {
        let opening = if text.starts_with("---") { "---\n" } else { "" };
        let entries: String = wanted.iter().map(|(key, value)| style(key, value)).collect();
        format!("{opening}{entries}").replace('\n', ending)
    };
    let styles: [Style; 2] = [readable, quoted];
    let mut attempts =
        styles.into_iter().filter_map(in_place).chain(styles.into_iter().map(afresh));
    attempts
        .find(|text| Outline::of(text).is_some_and(|it| it.values == wanted))
        .ok_or_else(refusal)
}

/// A way to write one key and its value.
type Style = fn(&str, &Value) -> String;

fn readable(key: &str, value: &Value) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&BTreeMap::from([(key, value)]), options)
        .unwrap_or_default()
}

fn quoted(key: &str, value: &Value) -> String {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.into(),
    };
    format!("{}: {value}\n", Value::from(key)).chars().map(escape).collect()
}

fn without_blanks(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => items.iter_mut().for_each(|it| *it = without_blanks(it.take())),
        Value::Object(map) => map.retain(|_, it| {
            *it = without_blanks(it.take());
            !it.is_null()
                && !it.as_array().is_some_and(Vec::is_empty)
                && !it.as_object().is_some_and(Map::is_empty)
        }),
        _ => {}
    }
    value
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn set(text: &str, key: &str, value: Value) -> String {
        patch(text, Some(&json!({ key: "?" })), &json!({ key: value }), &[key]).unwrap()
    }

    #[test]
    fn only_the_changed_key_is_touched() {
        let text = "# mine\nid:  007\ntags:\n- a\n- b\n\n# why\nsize: {x: 1}  # big\n";
        assert_eq!(set(text, "tags", json!("c")), text.replace("tags:\n- a\n- b", "tags: c"));
        assert_eq!(set(text, "tags", Value::Null), text.replace("tags:\n- a\n- b\n", ""));
        assert_eq!(set("a: é\r\nb: 2", "c", json!(3)), "a: é\r\nb: 2\r\nc: 3\r\n");
        assert_eq!(set("---\n{a: 1, b: 2}\n", "a", json!(3)), "---\na: 3\nb: 2\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_stays_one_value(text in "(\n---\n|\r|\n| |#|: |b: 1|\u{85}|\u{2028}|\t|(?s).){0,12}") {
            let patched = set("a: 1\n\nb: 2\n", "a", json!([{ "said": text }]));
            let values = Outline::of(&patched).unwrap().values;
            prop_assert_eq!(json!(values), json!({ "a": [{ "said": text }], "b": 2 }));
            prop_assert!(!patched.lines().any(|line| line.starts_with("---")));
        }
    }
}
