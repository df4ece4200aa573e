//! What a key can be, and how it is kept, shown and stored.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;

use smol_str::{SmolStr, ToSmolStr};

use crate::label::{cut, label, without_logins};

/// A longer key is kept as its digest, which bounds the memory of each.
const LONGEST_KEPT: usize = 200;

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
    /// The whole key, or else its [`StoredKey`] as release 0.1 has it.
    text: SmolStr,
    is_whole: bool,
}

impl KeyName {
    pub fn new(key: &str) -> Self {
        let is_whole = key.len() <= LONGEST_KEPT;
        Self {
            text: if is_whole { key.into() } else { StoredKey::released(key).to_smolstr() },
            is_whole,
        }
    }

    /// A key of this key.
    pub fn join(&self, key: &str) -> Self {
        let own = self.released();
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
        without_logins(self.released_label())
    }

    pub fn stored(&self) -> StoredKey {
        self.released().renamed()
    }

    /// Whether release 0.1 stored it under another id.
    pub fn is_renamed(&self) -> bool {
        self.label() != self.released_label()
    }

    fn released_label(&self) -> String {
        if self.is_whole { label(&self.text) } else { self.released().label }
    }

    fn released(&self) -> StoredKey {
        let kept = if self.is_whole { None } else { StoredKey::parse(&self.text) };
        kept.unwrap_or_else(|| StoredKey::released(&self.text))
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
        Self::released(key).renamed()
    }

    /// As release 0.1 stored it, with a label that may hold a password.
    fn released(key: &str) -> Self {
        Self { label: label(key), digest: digest(key) }
    }

    /// As it is shown and stored now. Nearly every key is its own result.
    pub(crate) fn renamed(&self) -> Self {
        Self { label: without_logins(self.label.clone()), digest: self.digest.clone() }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (label, digest) = text.split_once('#')?;
        Some(Self { label: label.to_owned(), digest: digest.to_owned() })
    }

    /// Its label with enough of its digest to tell it from other keys with that label.
    pub fn distinct(&self) -> String {
        Self { digest: format!("{:.8}", self.digest), ..self.renamed() }.to_string()
    }
}

impl fmt::Display for StoredKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.label, self.digest)
    }
}

pub(crate) fn digest(key: &str) -> String {
    let hash = hmac_sha256::Hash::hash(key.as_bytes());
    format!("{:032x}", hash[..16].iter().fold(0u128, |sum, &byte| sum << 8 | u128::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_the_first_half_of_sha_256() {
        assert_eq!(digest("abc"), "ba7816bf8f01cfea414140de5dae2223");
    }
}
