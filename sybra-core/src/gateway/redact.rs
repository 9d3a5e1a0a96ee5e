//! Keeps the real credential out of whatever the model's upstream sends back.

use std::borrow::Cow;

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use memchr::memmem;

use crate::model::Secret;

const MASK: &[u8] = b"[redacted]";

/// Anything shorter is a stand-in for a server that needs no key.
const SHORTEST_KEY: usize = 4;

/// Local servers take a word such as their own name for a key. Masking that in the model's output
/// would corrupt the code that it writes.
const SHORTEST_KEY_IN_OUTPUT: usize = 12;

/// Masks keys in a stream that is split anywhere. It holds back only bytes that could begin one.
pub(super) struct Redactor {
    keys: Vec<Secret>,
    held: Vec<u8>,
}

impl Redactor {
    /// For the keys in these headers, without a scheme such as `Bearer`.
    pub(super) fn new(credentials: &[(String, Secret)]) -> Self {
        let keys = credentials.iter().filter_map(|(_, value)| value.expose().rsplit(' ').next());
        let keys = keys.filter(|key| key.len() >= SHORTEST_KEY).map(Secret::new).collect();
        Self { keys, held: Vec::new() }
    }

    /// The same, for text that the model wrote.
    pub(super) fn for_output(mut self) -> Self {
        self.keys.retain(|key| key.expose().len() >= SHORTEST_KEY_IN_OUTPUT);
        self
    }

    pub(super) fn headers(&self, headers: &HeaderMap) -> HeaderMap {
        let is_clean = |name: &str| !self.keys.iter().any(|key| name.contains(key.expose()));
        (headers.iter().filter(|(name, _)| is_clean(name.as_str())))
            .filter_map(|(name, value)| {
                Some((name.clone(), HeaderValue::from_bytes(&self.mask(value.as_bytes())).ok()?))
            })
            .collect()
    }

    /// What can be passed on, now that `chunk` has arrived.
    pub(super) fn feed(&mut self, mut chunk: Bytes) -> Bytes {
        if !self.held.is_empty() {
            chunk = [&self.held[..], &chunk].concat().into();
        }
        if let Cow::Owned(masked) = self.mask(&chunk) {
            chunk = masked.into();
        }
        let unsure = self.keys.iter().map(|key| begun(key.expose().as_bytes(), &chunk)).max();
        self.held = chunk.split_off(chunk.len() - unsure.unwrap_or(0)).into();
        chunk
    }

    /// What was held back when the stream ended.
    pub(super) fn finish(self) -> Bytes {
        self.held.into()
    }

    fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::Borrowed(bytes);
        for key in self.keys.iter().map(Secret::expose) {
            let (mut masked, mut copied) = (Vec::new(), 0);
            for at in memmem::find_iter(&bytes, key) {
                masked.extend([&bytes[copied..at], MASK].concat());
                copied = at + key.len();
            }
            if copied > 0 {
                masked.extend(&bytes[copied..]);
                bytes = masked.into();
            }
        }
        bytes
    }
}

/// The length of the longest end of `bytes` that is the start of `key`.
fn begun(key: &[u8], bytes: &[u8]) -> usize {
    (1..key.len()).rev().find(|length| bytes.ends_with(&key[..*length])).unwrap_or(0)
}
