//! What a key can be, and how it is kept, shown and stored.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use smol_str::{SmolStr, ToSmolStr};

use crate::store::url;

/// A longer key is kept as its digest, which bounds the memory of each.
const LONGEST_KEPT: usize = 200;
const LONGEST_LABEL: usize = 200;

/// What is percent-encoded in the name and the namespace of a stored id.
pub(crate) const ESCAPED_IN_NAMES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
const ESCAPED_IN_LABELS: &AsciiSet =
    &ESCAPED_IN_NAMES.remove(b':').remove(b'=').remove(b'+').remove(b',');

/// A string or an integer that picks one of a breaker's keys. `7` and `"7"` are the same key.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a breaker's key",
    label = "a key is a string or an integer",
    note = "borrow its text, as in `url.as_str()`, or make some, as in `addr.to_string()`"
)]
pub trait Key {
    /// Lends the key's text to `with`.
    fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R;
}

impl Key for str {
    #[inline]
    fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R {
        with(self)
    }
}

macro_rules! through_deref {
    ($([$($generics:tt)*] $pointer:ty),*) => {$(
        impl<$($generics)*> Key for $pointer {
            #[inline]
            fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R {
                (**self).with_text(with)
            }
        }
    )*};
}

through_deref!(
    [] String,
    [] Cow<'_, str>,
    [K: Key + ?Sized] &K,
    [K: Key + ?Sized] &mut K,
    [K: Key + ?Sized] Box<K>,
    [K: Key + ?Sized] Rc<K>,
    [K: Key + ?Sized] Arc<K>
);

macro_rules! in_decimal {
    ($($integer:ty),*) => {$(
        impl Key for $integer {
            #[inline]
            fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R {
                with(itoa::Buffer::new().format(*self))
            }
        }
    )*};
}

in_decimal!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

/// A key as its breaker holds it. It has no `Debug`, as it may hold a secret.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct KeyName {
    /// The whole key, or else its [`StoredKey`].
    text: SmolStr,
    is_whole: bool,
}

impl KeyName {
    pub fn new(key: &str) -> Self {
        let is_whole = key.len() <= LONGEST_KEPT;
        Self { text: if is_whole { key.into() } else { StoredKey::of(key).to_smolstr() }, is_whole }
    }

    /// A key of this key.
    pub fn join(&self, key: &str) -> Self {
        let own = self.stored();
        let joined = StoredKey {
            label: cut(format!("{}/{}", own.label, label(key))),
            digest: digest(&format!("{own}\n{key}")),
        };
        Self { text: joined.to_smolstr(), is_whole: false }
    }

    /// What it is looked up by: its text, and whether that is the whole key.
    #[inline]
    pub fn parts(&self) -> (&str, bool) {
        (&self.text, self.is_whole)
    }

    pub fn label(&self) -> String {
        if self.is_whole { label(&self.text) } else { self.stored().label }
    }

    pub fn stored(&self) -> StoredKey {
        let kept = if self.is_whole { None } else { StoredKey::parse(&self.text) };
        kept.unwrap_or_else(|| StoredKey::of(&self.text))
    }
}

/// The threshold and the failure rate that a factory was asked for when it made a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyOverrides(NonZeroU32, u64);

impl KeyOverrides {
    /// `None` for a threshold of 0, which no key has.
    #[inline]
    pub fn new(threshold: u32, failure_rate: f64) -> Option<Self> {
        Some(Self(NonZeroU32::new(threshold)?, failure_rate.to_bits()))
    }
}

/// All that a store knows of a key. It displays as its part of an id, `<label>#<digest>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredKey {
    /// The key without its user-info and query, percent-encoded and cut. It holds no `#`.
    pub label: String,
    /// 128 bits of the whole key's SHA-256, in hex, which tell apart keys with one label.
    pub digest: String,
}

impl StoredKey {
    pub(crate) fn of(key: &str) -> Self {
        Self { label: label(key), digest: digest(key) }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (label, digest) = text.split_once('#')?;
        Some(Self { label: label.to_owned(), digest: digest.to_owned() })
    }

    /// Its label with enough of its digest to tell it from other keys with that label.
    pub fn distinct(&self) -> String {
        Self { label: self.label.clone(), digest: format!("{:.8}", self.digest) }.to_string()
    }
}

impl fmt::Display for StoredKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.label, self.digest)
    }
}

fn label(key: &str) -> String {
    let redacted = url::redact(key);
    let encoded = utf8_percent_encode(&redacted, ESCAPED_IN_LABELS).flat_map(str::chars);
    cut(encoded.take(LONGEST_LABEL).collect())
}

/// Cuts a label to its limit, between escapes.
fn cut(mut label: String) -> String {
    label.truncate(LONGEST_LABEL);
    if let Some(cut_escape) = label.rfind('%').filter(|at| at + 3 > label.len()) {
        label.truncate(cut_escape);
    }
    label
}

pub(crate) fn digest(key: &str) -> String {
    let hash = hmac_sha256::Hash::hash(key.as_bytes());
    format!("{:032x}", hash[..16].iter().fold(0u128, |sum, &byte| sum << 8 | u128::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_no_user_info_query_or_fragment() {
        for (key, shown) in [
            ("https://ann:secret@api.test/v1?token=secret#secret", "https://api.test/v1"),
            ("ann:secret@api.test:8080/v1", "api.test:8080/v1"),
            ("https://secret@api.test", "https://api.test"),
            ("https://ann:se@cret@api.test/", "https://api.test/"),
            ("https://ann:se/cret@api.test/", "https://api.test/"),
            ("https://ann:se?cret@api.test/", "https://"),
            ("https://api.test/p?mail=a@b.test&token=secret", "https://api.test/p"),
            ("api.test/p?next=https://secret", "api.test/p"),
            ("https://api.test:443/@ann", "https://api.test:443/%40ann"),
            ("http://[::1]:80/@ann", "http://%5B::1%5D:80/%40ann"),
            ("tenant:eu", "tenant:eu"),
            ("", ""),
        ] {
            assert_eq!(label(key), shown, "{key}");
        }
    }

    #[test]
    fn a_label_is_escaped_and_cut_between_escapes() {
        assert_eq!(label("a\n{b}\u{1b}é"), "a%0A%7Bb%7D%1B%C3%A9");
        assert_eq!(label(&"x".repeat(5_000)).len(), 200);
        assert_eq!(label(&"\n".repeat(5_000)), "%0A".repeat(66));
    }

    #[test]
    fn the_digest_is_the_first_half_of_sha_256() {
        assert_eq!(digest("abc"), "ba7816bf8f01cfea414140de5dae2223");
    }
}
