//! Keeps known secrets out of what is stored.

use std::sync::{PoisonError, RwLock};

use memchr::memmem::Finder;
use serde::Serialize;
use serde_json::Value;

use crate::model::HostEnv;

const MASK: &str = "[redacted]";

/// Anything shorter is more likely to be an ordinary word than a secret.
const SHORTEST: usize = 8;

/// A variable holds a secret if one of the words of its name is among these.
const SECRET_WORDS: [&str; 8] =
    ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PGPASSWORD", "CREDENTIALS"];

/// These keys of a stored object hold Sybra's own words, which must stay readable.
const STRUCTURAL: [&str; 8] =
    ["type", "kind", "status", "risk", "decision", "session", "time", "created_at"];

/// The known secrets: those in the host's environment, and every credential fetched since.
pub(crate) struct Redactor(RwLock<Vec<Known>>);

/// The JSON of a value.
pub(super) enum Encoded {
    Whole(Vec<u8>),
    /// It reads back as another value.
    Altered(Vec<u8>),
}

struct Known {
    text: String,
    /// Finds the text as it is spelled inside a JSON string.
    in_json: Finder<'static>,
}

impl Redactor {
    pub fn new(env: &HostEnv) -> Self {
        let redactor = Self(RwLock::default());
        for (name, value) in env.iter() {
            let (name, value) = (name.to_string_lossy().to_uppercase(), value.to_string_lossy());
            if name.split('_').any(|word| SECRET_WORDS.contains(&word)) && !value.starts_with('/') {
                redactor.learn(value.trim());
            } else if let Some(password) = url_password(&value) {
                redactor.learn(password);
            }
        }
        redactor
    }

    pub fn learn(&self, secret: &str) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= SHORTEST && known.iter().all(|known| known.text != secret) {
            let quoted = Value::from(secret).to_string();
            let in_json = Finder::new(&quoted[1..quoted.len() - 1]).into_owned();
            known.push(Known { text: secret.to_owned(), in_json });
            // The longest first, in case one contains another.
            known.sort_by_key(|known| std::cmp::Reverse(known.text.len()));
        }
    }

    pub fn text(&self, text: &str) -> String {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        known.iter().fold(text.to_owned(), |text, secret| {
            if text.contains(&secret.text) { text.replace(&secret.text, MASK) } else { text }
        })
    }

    /// `value` as JSON, with the secrets in its strings masked.
    pub fn json(&self, value: &impl Serialize) -> String {
        let (Encoded::Whole(json) | Encoded::Altered(json)) = self.encode(value, 128);
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    /// The same, and whether anything was masked. Having no secret costs one scan. `size` is a
    /// guess at the length.
    pub(super) fn encode(&self, value: &impl Serialize, size: usize) -> Encoded {
        let mut json = Vec::with_capacity(size);
        if let Err(cause) = serde_json::to_writer(&mut json, value) {
            let stand_in = serde_json::json!({"type": "unknown", "raw": cause.to_string()});
            return Encoded::Altered(stand_in.to_string().into());
        }
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if known.iter().all(|secret| secret.in_json.find(&json).is_none()) {
            return Encoded::Whole(json);
        }
        drop(known);
        let mut tree = serde_json::to_value(value).unwrap_or_default();
        for (key, field) in tree.as_object_mut().into_iter().flatten() {
            if !STRUCTURAL.contains(&key.as_str()) {
                self.mask(field);
            }
        }
        Encoded::Altered(tree.to_string().into())
    }

    /// Masks every string in `value`.
    pub fn mask(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask(field)),
            _ => {}
        }
    }
}

/// The password in `scheme://user:password@host`, unless it only repeats the scheme or the user.
fn url_password(value: &str) -> Option<&str> {
    let (scheme, rest) = value.split_once("://")?;
    let (user, password) = rest.split('/').next()?.rsplit_once('@')?.0.split_once(':')?;
    (password != user && password != scheme).then_some(password)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_masked_and_other_values_are_not() {
        let redactor = Redactor::new(&HostEnv::from_iter([
            ("GH_TOKEN", "dummy\"token-1"),
            ("DATABASE_URL", "postgres://app:dummy-password@db/app"),
            ("KEYBOARD", "international"),
            ("SSH_KEY", "/home/me/.ssh/id"),
            ("ODD_SECRET", "assistant"),
        ]));
        let text = "dummy\"token-1 dummy-password international /home/me/.ssh/id";
        let stored = redactor.json(&json!({"type": "assistant", "deep": [{"text": text}]}));
        let expected = "[redacted] [redacted] international /home/me/.ssh/id";
        assert_eq!(
            serde_json::from_str::<Value>(&stored).unwrap(),
            json!({"type": "assistant", "deep": [{"text": expected}]})
        );
    }
}
